//! The servers, the cores that they and the load run on, and what the kernel says they used.

use crate::support::server::{AEDDY, Server, peer_program, scratch_dir, wait_until};
use std::fs;
use std::path::PathBuf;
use std::process::Command;
use std::rc::Rc;
use std::time::Duration;
use tempfile::TempDir;

pub const SERVER_CORE: &str = "0";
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

/// This program, when it is started as the [floor](crate::floor).
pub static FLOOR: Contender =
    Contender { name: "floor", program: || std::env::current_exe().unwrap() };

/// How a server keeps its data. All else is as it comes, automatic compaction included.
pub type Mode = &'static [&'static str];

pub const EVERYSEC: Mode = &["--save", "", "--appendonly", "yes", "--appendfsync", "everysec"];
pub const ALWAYS: Mode = &["--save", "", "--appendonly", "yes", "--appendfsync", "always"];

impl Contender {
    pub fn start(&self, mode: &[&str]) -> Server {
        self.start_in(&scratch_dir(), mode)
    }

    pub fn start_in(&self, dir: &Rc<TempDir>, mode: &[&str]) -> Server {
        let pinned = || {
            let mut command = Command::new("taskset");
            command.args(["--cpu-list", SERVER_CORE]).arg((self.program)());
            command
        };
        Server::start_in(dir, pinned, mode)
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

/// User and kernel time, of all the server's threads and of the children that it has reaped.
pub fn cpu_time(server: &Server) -> Duration {
    let threads = fs::read_dir(format!("/proc/{}/task", server.process.id())).unwrap();
    let times =
        threads.map(|thread| fs::read_to_string(thread.unwrap().path().join("schedstat")).unwrap());
    let own: Duration = times
        .map(|line| Duration::from_nanos(line.split(' ').next().unwrap().parse().unwrap()))
        .sum();
    let info = server.client().call("INFO cpu");
    let children = ["used_cpu_sys_children", "used_cpu_user_children"]
        .map(|field| info.info(field).parse::<f64>().unwrap());
    own + Duration::from_secs_f64(children.iter().sum())
}

pub fn follow(replica: &Server, primary: &Server) {
    replica.client().call(&format!("REPLICAOF 127.0.0.1 {}", primary.port));
    wait_until("the link is up", || {
        replica.ask("INFO replication").info("master_link_status") == "up"
    });
}

/// Lets a compaction that a run has set off come to its end, so that its cost is counted.
pub fn await_compaction(server: &Server) {
    let mut client = server.client();
    while client.call("INFO persistence").info("aof_rewrite_in_progress") == "1" {
        std::thread::sleep(Duration::from_millis(20));
    }
}

fn proc_field(path: &str, name: &str) -> String {
    let text = fs::read_to_string(path).unwrap();
    let value =
        text.lines().find_map(|line| line.strip_prefix(name)?.trim_start().strip_prefix(':'));
    value.unwrap_or("unknown").trim().into()
}
