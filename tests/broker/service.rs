//! People's own files, and running as a service.

use crate::frameworks::succeed;
use crate::program::refusal;
use crate::support::client::Client;
use crate::support::server::{AEDDY, Server, free_port, peer_program, scratch_dir, wait_until};
use aeddy::Config;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Command;

fn with_file(file: &Path, arguments: &[&str]) -> Server {
    let program = || {
        let mut command = Command::new(AEDDY);
        command.arg(file);
        command
    };
    Server::start(program, arguments)
}

#[test]
fn debians_file_starts_a_daemon() {
    let (dir, port) = (scratch_dir(), free_port());
    let file = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/debian-redis.conf");
    let arguments = format!("--port {port} --dir . --logfile log --pidfile pid");
    let mut command = Command::new(AEDDY);
    command.arg(file).args(arguments.split(' ')).current_dir(dir.path()).env_remove("RUST_LOG");
    assert_eq!(succeed(&mut command), "");
    let mut client = Client::connect(port).unwrap();
    let (read, pid) = (
        |name| fs::read_to_string(dir.path().join(name)),
        client.call("INFO server").info("process_id"),
    );
    let (first_log, pidfile, second) =
        (read("log").unwrap(), read("pid").unwrap(), command.output().unwrap());
    fs::remove_file(dir.path().join("log")).unwrap();
    client.send(&["SHUTDOWN"]);
    wait_until("it has stopped", || read("pid").is_err());

    assert_eq!(pidfile.trim(), pid);
    assert!(
        !second.status.success()
            && String::from_utf8_lossy(&second.stderr).contains("already in use")
    );
    let inert: Vec<_> = first_log.lines().filter(|line| line.contains("no effect")).collect();
    assert!(
        matches!(inert[..], [line] if line.contains("activerehashing") && line.contains("jemalloc-bg-thread"))
    );
    assert!(read("log").unwrap().contains("Stopped"));
    assert_eq!(fs::metadata(dir.path().join("dump.rdb")).unwrap().permissions().mode() & 0o077, 0);
}

#[test]
fn systemd_is_told_when_it_is_ready() {
    let dir = scratch_dir();
    let path = dir.path().join("notify");
    let systemd = std::os::unix::net::UnixDatagram::bind(&path).unwrap();
    let supervised = || {
        let mut command = Command::new(AEDDY);
        command.env("NOTIFY_SOCKET", &path);
        command
    };
    let _server = Server::start(supervised, &["--supervised", "auto", "--daemonize", "yes"]);
    let mut message = [0; 64];
    let len = systemd.recv(&mut message).unwrap();
    assert_eq!(&message[..len], b"READY=1\n");
}

#[test]
#[ignore = "needs Redis 8.8 and Valkey"]
fn the_defaults_of_redis_and_valkey_written_out_start_it() {
    for name in ["redis-server", "valkey-server"] {
        let peer = Server::start(|| Command::new(peer_program(name)), &[]);
        let settings = peer.client().call("CONFIG GET *");
        let lines = settings
            .items()
            .chunks(2)
            .map(|pair| format!("{} \"{}\"\n", pair[0].text(), pair[1].text()));
        let file = peer.dir.path().join("defaults.conf");
        fs::write(&file, lines.collect::<String>()).unwrap();
        assert_eq!(
            with_file(&file, &[]).client().call("CONFIG GET slave-priority"),
            "['slave-priority' '100']"
        );
    }
}

#[test]
fn what_cannot_be_honoured_stops_the_start_and_names_the_place() {
    let dir = scratch_dir();
    let (main, other) = (dir.path().join("main.conf"), dir.path().join("other.conf"));
    fs::write(&main, format!("hz 5\ninclude {}", other.display())).unwrap();
    for (line, cause) in [
        ("cluster-enabled yes", "cluster-enabled yes: aeddy has no cluster mode"),
        ("LoadModule x.so", "loadmodule: aeddy has no modules"),
        ("maxmemroy 1gb", r#"unknown directive "maxmemroy". Did you mean "maxmemory"?"#),
        ("requirepass hunter 2", "requirepass: wrong number of arguments, expected <password>"),
        ("requirepass=hunter2", r#""requirepass" is followed by '=', where a space belongs"#),
        ("user u +gett", "user u: rule 1 (+gett): Unknown command or category name in ACL"),
        (&format!("include {}", other.display()), "the files include each other without end"),
    ] {
        fs::write(&other, format!("# Mine.\n{line}\n")).unwrap();
        let arguments =
            [main.to_str().unwrap(), "--bind", "127.0.0.1", "--port", &free_port().to_string()];
        assert_eq!(refusal(&arguments), format!("aeddy: {}, line 2: {cause}", other.display()));
    }
    assert!(refusal(&["--dir", "absent"]).starts_with("aeddy: dir absent: No such file"));
}

#[test]
fn includes_take_wildcards_in_order() {
    let dir = scratch_dir();
    for (name, text) in [("2.conf", "hz 2"), ("1.conf", "hz 1\ntimeout 1"), ("3.conf~", "hz 3")] {
        fs::write(dir.path().join(name), text).unwrap();
    }
    let read = |text: &str| Config::default().with(text).unwrap();
    assert_eq!(read(&format!("include {}/*.conf", dir.path().display())), read("hz 2\ntimeout 1"));
}

#[test]
fn a_rewritten_file_gives_the_same_settings_and_cannot_be_forged() {
    let dir = scratch_dir();
    let file = dir.path().join("my.conf");
    fs::write(
        &file,
        "# Mine.\r\nTimeout 7\r\nhz 20\r\nlua-time-limit 9\r\nstream-policy a max-len 1\r\n",
    )
    .unwrap();
    let server = with_file(&file, &["--dir", dir.path().to_str().unwrap()]);
    let (mut client, forged) = (server.client(), "x\nprotected-mode no\n\"");
    client.send(&[
        "CONFIG",
        "SET",
        "requirepass",
        forged,
        "hz",
        "30",
        "busy-reply-threshold",
        "8",
        "stream-policy",
        r#""b\nhz 1" max-age 1h"#,
        "save",
        "",
        "lazyfree-lazy-expire",
        forged,
    ]);
    assert_eq!(client.receive().unwrap(), "+OK");
    client.call("ACL SETUSER u on >p ~'#' +get");
    assert_eq!(client.call("CONFIG REWRITE"), "+OK");
    let text = fs::read_to_string(&file).unwrap();
    assert!(
        text.starts_with("# Mine.\r\nTimeout 7\r\n# Generated by CONFIG REWRITE\r\n"),
        "{text}"
    );
    client.call("CONFIG REWRITE");
    assert_eq!(fs::read_to_string(&file).unwrap(), text);

    let describe =
        |client: &mut Client| [client.call("CONFIG GET [^p]* pr*"), client.call("ACL LIST")];
    let before = describe(&mut client);
    drop(server);
    let again = with_file(&file, &[]);
    let mut client = again.client();
    client.send(&["AUTH", forged]);
    assert_eq!(client.receive().unwrap(), "+OK");
    assert_eq!(describe(&mut client), before);
    for name in
        ["dir", "dbfilename", "logfile", "pidfile", "aclfile", "tls-key-file", "appenddirname"]
    {
        assert!(client.call(&format!("CONFIG SET {name} x")).text().ends_with("protected config"));
    }
}

#[test]
fn loglevel_changes_at_run_time() {
    let server = Server::aeddy(&[]);
    let mut client = server.client();
    client.call("CONFIG SET loglevel warning");
    client.call("SAVE");
    assert!(!server.log().contains("Saved"));
    client.call("CONFIG SET loglevel notice");
    client.call("SAVE");
    assert!(server.log().contains("Saved"));
}

#[test]
#[ignore = "needs git, and builds the crate twice"]
fn it_installs_from_git_and_from_its_package() {
    let (root, dir) = (env!("CARGO_MANIFEST_DIR"), tempfile::tempdir().unwrap());
    let target = Path::new(env!("CARGO_TARGET_TMPDIR")).join("install");
    let cargo = |arguments: &str| {
        let mut command = Command::new(env!("CARGO"));
        succeed(
            command
                .args(arguments.split(' '))
                .current_dir(dir.path())
                .env("CARGO_TARGET_DIR", &target),
        )
    };
    let package = concat!("aeddy-", env!("CARGO_PKG_VERSION"));
    cargo(&format!("package --allow-dirty --no-verify --manifest-path {root}/Cargo.toml"));
    succeed(
        Command::new("tar")
            .arg("xf")
            .arg(target.join(format!("package/{package}.crate")))
            .current_dir(dir.path()),
    );
    for source in [format!("--git file://{root} aeddy"), format!("--path {package}")] {
        cargo(&format!("install --locked --debug --force --root . {source}"));
        let server = Server::start(|| Command::new(dir.path().join("bin/aeddy")), &[]);
        assert_eq!(
            server.client().call("EVAL \"return redis.call('XADD', 's', 1, 'f', 'v')\" 0"),
            "'1-0'"
        );
    }
}
