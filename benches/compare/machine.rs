//! The servers, the cores that they and the load run on, and what the kernel says they used.

use crate::support::server::{AEDDY, Server, peer_program};
use std::fs;
use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

const SERVER_CORE: &str = "0";
const LOAD_CORE: &str = "1";

pub struct Contender {
    pub name: &'static str,
    program: fn() -> PathBuf,
}

pub static CONTENDERS: [Contender; 3] = [
    Contender { name: "aeddy", program: || AEDDY.into() },
    Contender { name: "Redis", program: || peer_program("redis-server") },
    Contender { name: "Valkey", program: || peer_program("valkey-server") },
];

impl Contender {
    /// A fresh server on default settings, with persistence off.
    pub fn start(&self) -> Server {
        let pinned = || {
            let mut command = Command::new("taskset");
            command.args(["--cpu-list", SERVER_CORE]).arg((self.program)());
            command
        };
        Server::start(pinned, &[])
    }
}

/// Programs started from here, such as redis-benchmark, inherit the core.
pub fn pin_load() {
    let pid = std::process::id().to_string();
    let pinned = Command::new("taskset").args(["--cpu-list", "--pid", LOAD_CORE, &pid]).output();
    assert!(
        pinned.is_ok_and(|output| output.status.success()),
        "the benchmark needs Linux, taskset and two cores"
    );
}

pub fn describe() -> String {
    let versions = CONTENDERS.each_ref().map(|contender| {
        let output = Command::new((contender.program)()).arg("--version").output().unwrap();
        String::from_utf8_lossy(&output.stdout).split(" sha=").next().unwrap().trim().to_owned()
    });
    let kernel = fs::read_to_string("/proc/sys/kernel/osrelease").unwrap();
    format!(
        "{}; {}, Linux {}",
        versions.join(", "),
        proc_field("/proc/cpuinfo", "model name"),
        kernel.trim()
    )
}

/// User and kernel time, of all the server's threads.
pub fn cpu_time(server: &Server) -> Duration {
    let threads = fs::read_dir(format!("/proc/{}/task", server.process.id())).unwrap();
    let times =
        threads.map(|thread| fs::read_to_string(thread.unwrap().path().join("schedstat")).unwrap());
    times.map(|line| Duration::from_nanos(line.split(' ').next().unwrap().parse().unwrap())).sum()
}

pub fn resident_bytes(server: &Server) -> f64 {
    let field = proc_field(&format!("/proc/{}/smaps_rollup", server.process.id()), "Rss");
    field.trim_end_matches(" kB").parse::<f64>().unwrap() * 1024.0
}

fn proc_field(path: &str, name: &str) -> String {
    let text = fs::read_to_string(path).unwrap();
    let value =
        text.lines().find_map(|line| line.strip_prefix(name)?.trim_start().strip_prefix(':'));
    value.unwrap_or("unknown").trim().into()
}
