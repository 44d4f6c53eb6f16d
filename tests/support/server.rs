//! Server processes on a free loopback port, which end when they are dropped.

use super::client::{Client, PATIENCE};
use super::value::{Value, encode, words};
use std::fs::{self, File};
use std::io::Write;
use std::net::{Ipv4Addr, TcpListener};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::rc::Rc;
use std::time::{Duration, Instant};
use tempfile::TempDir;

pub const AEDDY: &str = env!("CARGO_BIN_EXE_aeddy");

/// Where `.ci/install-peers` and `.ci/install-apps` put things.
pub fn peers_dir() -> PathBuf {
    let default = || Path::new(env!("CARGO_MANIFEST_DIR")).join("target/peers");
    std::env::var_os("AEDDY_PEERS").map_or_else(default, PathBuf::from)
}

/// A program that `.ci/install-peers` has installed, such as `redis-server` or `valkey-server`.
pub fn peer_program(name: &str) -> PathBuf {
    let program = peers_dir().join(name.split('-').next().unwrap()).join("bin").join(name);
    assert!(program.exists(), "{} is missing: run .ci/install-peers", program.display());
    program
}

pub const IN_MEMORY: &[&str] = &["--save", "", "--appendonly", "no"];

/// Under `target`, since the system's temporary folder may be in RAM, where a sync is free.
pub fn scratch_dir() -> Rc<TempDir> {
    Rc::new(TempDir::new_in(env!("CARGO_TARGET_TMPDIR")).unwrap())
}

pub fn free_port() -> u16 {
    TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap().local_addr().unwrap().port()
}

/// Polls for something that another process will soon make true.
pub fn wait_until(what: &str, mut is_so: impl FnMut() -> bool) {
    let start = Instant::now();
    while !is_so() {
        assert!(start.elapsed() < PATIENCE, "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(1));
    }
}

pub struct Server {
    pub process: Child,
    pub port: u16,
    /// Its working directory, which also holds its log.
    pub dir: Rc<TempDir>,
}

impl Server {
    /// It keeps nothing on disk, unless `arguments` say so.
    pub fn aeddy(arguments: &[&str]) -> Self {
        Self::start(|| Command::new(AEDDY), &[IN_MEMORY, arguments].concat())
    }

    /// In a folder that may hold data already, and with the default persistence.
    pub fn aeddy_in(dir: &Rc<TempDir>, arguments: &[&str]) -> Self {
        Self::start_in(dir, || Command::new(AEDDY), arguments)
    }

    /// Under a limit, given as the shell's `ulimit` takes it.
    pub fn aeddy_limited(limit: &str) -> Self {
        let limited = || {
            let mut shell = Command::new("sh");
            shell.args(["-c", &format!(r#"ulimit {limit} && exec "$0" "$@""#), AEDDY]);
            shell
        };
        Self::start(limited, &[])
    }

    pub fn redis(arguments: &[&str]) -> Self {
        Self::start(|| Command::new(peer_program("redis-server")), &[IN_MEMORY, arguments].concat())
    }

    /// `folder` is `redis`, `redis6` or `valkey`.
    pub fn peer_in(dir: &Rc<TempDir>, folder: &str, arguments: &[&str]) -> Self {
        let program = format!("{folder}/bin/{}-server", folder.trim_end_matches('6'));
        let start = ["--repl-diskless-sync-delay", "0", "--save", ""];
        Self::start_in(
            dir,
            || Command::new(peers_dir().join(&program)),
            &[&start, arguments].concat(),
        )
    }

    pub fn start(program: impl Fn() -> Command, arguments: &[&str]) -> Self {
        Self::start_in(&scratch_dir(), program, arguments)
    }

    /// `arguments` come last, so they override the address.
    pub fn start_in(dir: &Rc<TempDir>, program: impl Fn() -> Command, arguments: &[&str]) -> Self {
        loop {
            let (dir, port) = (dir.clone(), free_port());
            let log = File::create(dir.path().join("log")).unwrap();
            let mut command = program();
            command.args(["--bind", "127.0.0.1", "--port", &port.to_string()]);
            command.args(arguments).current_dir(dir.path()).env_remove("RUST_LOG");
            let process = command
                .stdin(Stdio::null())
                .stdout(log.try_clone().unwrap())
                .stderr(log)
                .spawn()
                .unwrap();
            let mut server = Self { process, port, dir };
            let is_ready = |server: &Self| server.log().contains("Ready to accept connections");
            wait_until("the server is up", || {
                is_ready(&server) || server.process.try_wait().unwrap().is_some()
            });
            if is_ready(&server) {
                return server;
            }
            // Another test may have taken the port in the meantime.
            assert!(
                server.log().contains("Address already in use"),
                "the server did not start:\n{}",
                server.log()
            );
        }
    }

    pub fn client(&self) -> Client {
        Client::connect(self.port).unwrap()
    }

    pub fn log(&self) -> String {
        fs::read_to_string(self.dir.path().join("log")).unwrap()
    }

    /// A figure of `smaps_rollup`, such as `Rss`.
    pub fn memory_bytes(&self, name: &str) -> usize {
        let text = fs::read_to_string(format!("/proc/{}/smaps_rollup", self.process.id())).unwrap();
        let line = text.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(':'));
        line.unwrap().trim_end_matches("kB").trim().parse::<usize>().unwrap() * 1024
    }

    /// For a request that only reads. A Sentinel drops a server's clients as it changes its role.
    pub fn ask(&self, line: &str) -> Value {
        let mut reply = None;
        wait_until("the server answers", || {
            let (mut client, mut request) = (self.client(), Vec::new());
            encode(&mut request, &words(line));
            reply = client.0.get_mut().write_all(&request).and_then(|()| client.receive()).ok();
            reply.is_some()
        });
        reply.unwrap()
    }

    pub fn signal(&mut self, signal: i32) -> ExitStatus {
        // SAFETY: `kill` takes no pointers, and the child has not been reaped, so the ID is still its own.
        assert_eq!(unsafe { libc::kill(self.process.id() as i32, signal) }, 0);
        self.process.wait().unwrap()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        if std::thread::panicking() {
            let log = fs::read(self.dir.path().join("log")).unwrap_or_default();
            let end = String::from_utf8_lossy(&log[log.len().saturating_sub(1500)..]);
            eprintln!("The log of the server on port {} ends:\n{end}", self.port);
        }
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}
