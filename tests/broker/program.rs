//! Starting and stopping the `aeddy` program, and driving it with Redis's own tools.

use crate::support::server::{AEDDY, Server, peer_program};
use std::process::{Command, Output};

pub fn run(arguments: &[&str]) -> Output {
    Command::new(AEDDY)
        .args(arguments)
        .current_dir(tempfile::tempdir().unwrap().path())
        .env_remove("RUST_LOG")
        .output()
        .unwrap()
}

/// The one line with which the program refuses to start.
pub fn refusal(arguments: &[&str]) -> String {
    let output = run(arguments);
    let text = String::from_utf8(output.stderr).unwrap();
    assert!(
        output.status.code() == Some(1) && text.lines().count() == 1,
        "{}: {text}",
        output.status
    );
    text.trim_end().into()
}

#[test]
fn help_and_version() {
    let [help, version] = [["--help"], ["--version"]].map(|arguments| run(&arguments));
    assert!(
        help.status.success()
            && String::from_utf8(help.stdout).unwrap().contains("--stream-policy <key-glob>")
    );
    assert_eq!(version.stdout, concat!("aeddy ", env!("CARGO_PKG_VERSION"), "\n").as_bytes());
}

#[test]
fn a_start_that_fails_says_why_in_one_line() {
    assert_eq!(
        refusal(&["--prot", "1"]),
        r#"aeddy: command line: unknown directive "prot". Did you mean "port"?"#
    );
    assert!(refusal(&["absent.conf"]).starts_with("aeddy: absent.conf: No such file"));
    assert!(refusal(&["--port", "0"]).starts_with("aeddy: nowhere to listen"));
    let running = Server::aeddy(&[]);
    let taken = refusal(&["--port", &running.port.to_string()]);
    assert!(
        taken.starts_with(&format!(
            "aeddy: cannot listen on 127.0.0.1:{}: Address already in use",
            running.port
        )),
        "{taken}"
    );
}

#[test]
fn arguments_override_the_file() {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, "hz 20\ntimeout 30\n").unwrap();
    let with_file = || {
        let mut command = Command::new(AEDDY);
        command.arg(file.path());
        command
    };
    let server = Server::start(with_file, &["--hz", "40"]);
    assert_eq!(server.client().call("CONFIG GET hz timeout"), "['hz' '40' 'timeout' '30']");
    assert_eq!(
        server.client().call("INFO server").info("config_file"),
        file.path().to_str().unwrap()
    );
}

#[test]
fn signals_and_shutdown_stop_it_cleanly() {
    for signal in [Some(libc::SIGTERM), Some(libc::SIGINT), None] {
        let mut server = Server::aeddy(&["--unixsocket", "socket"]);
        let mut client = server.client();
        let status = signal.map(|signal| server.signal(signal)).unwrap_or_else(|| {
            client.send_bytes(b"PING\r\nSHUTDOWN\r\nPING\r\n");
            assert_eq!(client.receive().unwrap(), "+PONG");
            server.process.wait().unwrap()
        });
        assert!(
            status.success() && server.log().ends_with("Stopped\n"),
            "{status}: {}",
            server.log()
        );
        assert!(client.receive().is_err() && !server.dir.path().join("socket").exists());
    }
}

#[test]
#[ignore = "needs redis-cli and redis-benchmark"]
fn redis_cli_and_redis_benchmark_work_unchanged() {
    let server = Server::aeddy(&[]);
    let tool = |name: &str, arguments: &str| {
        let mut command = Command::new(peer_program(name));
        let output = command
            .args(["-h", "127.0.0.1", "-p", &server.port.to_string()])
            .args(arguments.split(' '))
            .output()
            .unwrap();
        assert!(
            output.status.success() && output.stderr.is_empty(),
            "{}",
            String::from_utf8_lossy(&output.stderr)
        );
        String::from_utf8(output.stdout).unwrap()
    };
    tool("redis-benchmark", "-q -n 1600 -P 16 -c 10 XADD jobs * body x");
    tool("redis-benchmark", "-q -n 1000 -t ping_inline,ping_mbulk");
    assert_eq!(tool("redis-cli", "XLEN jobs"), "1600\n");
    assert_eq!(tool("redis-cli", "-3 --scan"), "jobs\n");
    assert!(tool("redis-cli", "help xgroup").contains("key group id|$ [MKSTREAM] [ENTRIESREAD"));
}
