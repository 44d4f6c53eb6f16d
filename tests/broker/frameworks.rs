//! Other people's programs, unchanged, against the real server with its default durability.

use crate::support::server::{Server, peer_program, peers_dir, scratch_dir};
use std::path::Path;
use std::process::Command;

/// Returns what it printed.
pub fn succeed(command: &mut Command) -> String {
    let output =
        command.output().unwrap_or_else(|error| panic!("{command:?}: {error}. See .ci/run"));
    let text = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    assert!(output.status.success(), "{command:?}:\n{text}");
    text
}

fn run_job(file: &str) {
    let policy = ["--group-policy", "policy:* * redeliver-after 300ms max-deliveries 3"];
    let (server, apps) = (Server::aeddy_in(&scratch_dir(), &policy), peers_dir().join("apps"));
    let program = if file.ends_with(".py") { apps.join("venv/bin/python") } else { "node".into() };
    let mut job = Command::new(program);
    job.arg(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/apps").join(file));
    job.env("NODE_PATH", apps.join("node_modules")).env("PYTHONDONTWRITEBYTECODE", "1");
    succeed(job.arg(server.port.to_string()).current_dir(server.dir.path()));
}

macro_rules! jobs {
    ($($name:ident: $file:literal,)*) => {$(
        #[test]
        #[ignore = "needs Python or Node.js, and the framework"]
        fn $name() {
            run_job($file);
        }
    )*};
}

jobs! {
    bullmq: "bullmq_app.js",
    celery: "celery_app.py",
    django_channels: "channels_redis_core_app.py",
    faststream: "faststream_app.py",
    ioredis: "ioredis_app.js",
    redis_py: "redis_py_app.py",
    redelivery_to_a_plain_worker: "redelivery_app.py",
    rq: "rq_app.py",
    socket_io: "socketio_redis_adapter_app.js",
    taskiq: "taskiq_app.py",
}

#[test]
#[ignore = "needs Redis 8.8's redis-benchmark"]
fn redis_benchmark_runs_all_its_tests() {
    let server = Server::aeddy_in(&scratch_dir(), &[]);
    let mut benchmark = Command::new(peer_program("redis-benchmark"));
    let text = succeed(benchmark.args(["--csv", "-n", "500", "-p", &server.port.to_string()]));
    assert!(text.lines().all(|line| line.starts_with('"')) && text.contains("XADD"), "{text}");
    assert_eq!(server.client().call("INFO stats").info("total_error_replies"), "0");
}
