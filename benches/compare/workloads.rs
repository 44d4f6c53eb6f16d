//! The rows of the comparison. Entries have two fields and a 64-byte body.

use crate::machine::{ALWAYS, EVERYSEC, Mode, cpu_time};
use crate::support::server::{IN_MEMORY, Server, peers_dir};
use crate::target::Target::{self, *};
use crate::{Sample, load, redis_benchmark};
use std::process::Command;
use std::time::Duration;

pub struct Workload {
    pub name: &'static str,
    pub target: Target,
    pub mode: Mode,
    /// The second argument scales the run, which is about a second long on the peers.
    pub run: fn(&Server, f64) -> Sample,
}

pub static WORKLOADS: &[Workload] = &[
    Workload {
        name: "XADD, 16 clients, pipeline 64",
        target: Cpu(4.0),
        mode: IN_MEMORY,
        run: |server, scale| xadd(server, 2e6 * scale, "-c 16 -P 64 XADD jobs"),
    },
    Workload {
        name: "XADD, 50 clients, pipeline 16",
        target: Cpu(2.5),
        mode: IN_MEMORY,
        run: |server, scale| xadd(server, 1.5e6 * scale, "-c 50 -P 16 XADD jobs"),
    },
    Workload {
        name: "XADD, 50 clients, no pipeline",
        target: NearFloor,
        mode: IN_MEMORY,
        run: |server, scale| xadd(server, 2e5 * scale, "-c 50 XADD jobs"),
    },
    Workload {
        name: "XADD MAXLEN ~ 1000, over 1,000 streams",
        target: Cpu(4.0),
        mode: IN_MEMORY,
        run: |server, scale| {
            xadd(server, 3e6 * scale, "-c 16 -P 64 -r 1000 XADD jobs:__rand_int__ MAXLEN '~' 1000")
        },
    },
    Workload {
        name: "XRANGE COUNT 100, per call",
        target: Cpu(4.0),
        mode: IN_MEMORY,
        run: |server, scale| {
            load::fill(&mut server.client(), 100_000);
            redis_benchmark::run(server, 5e4 * scale, "-c 16 -P 8 XRANGE jobs - + COUNT 100")
        },
    },
    Workload {
        name: "work queue, batches of 100, 8 workers, per entry",
        target: Cpu(5.0),
        mode: IN_MEMORY,
        run: |server, scale| load::work_queue(server, scale, 100),
    },
    Workload {
        name: "work queue, one at a time, 8 workers, per entry",
        target: Cpu(1.0),
        mode: IN_MEMORY,
        run: |server, scale| load::work_queue(server, scale, 1),
    },
    Workload {
        name: "PUBLISH 64 B to 1 subscriber, pipeline 256",
        target: Cpu(3.5),
        mode: IN_MEMORY,
        run: |server, scale| load::fan_out(server, scale, 1, 64, 256),
    },
    Workload {
        name: "64 B to 100 subscribers, pipeline 64, per delivery",
        target: Cpu(1.6),
        mode: IN_MEMORY,
        run: |server, scale| load::fan_out(server, scale, 100, 64, 64),
    },
    Workload {
        name: "16 KiB to 100 subscribers, pipeline 8, per delivery",
        target: Cpu(1.6),
        mode: IN_MEMORY,
        run: |server, scale| load::fan_out(server, scale, 100, 16 << 10, 8),
    },
    Workload {
        name: "64 B to 1,000 subscribers, no pipeline, per delivery",
        target: Cpu(1.0),
        mode: IN_MEMORY,
        run: |server, scale| load::fan_out(server, scale, 1000, 64, 1),
    },
    Workload {
        name: "PUBLISH with 10,000 patterns like `user:7:*`",
        target: Cpu(100.0),
        mode: IN_MEMORY,
        run: |server, scale| load::patterns(server, scale, "user:#:*"),
    },
    Workload {
        name: "PUBLISH with 10,000 patterns like `*.t7.done`",
        target: Cpu(100.0),
        mode: IN_MEMORY,
        run: |server, scale| load::patterns(server, scale, "*.t#.done"),
    },
    Workload {
        name: "PUBLISH with 10,000 patterns like `*.t7.*`",
        target: Cpu(1.0),
        mode: IN_MEMORY,
        run: |server, scale| load::patterns(server, scale, "*.t#.*"),
    },
    Workload {
        name: "XADD, over 100,000 streams, pipeline 64",
        target: Cpu(1.0),
        mode: IN_MEMORY,
        run: |server, scale| {
            xadd(server, 1.5e6 * scale, "-c 16 -P 64 -r 100000 XADD jobs:__rand_int__")
        },
    },
    Workload {
        name: "SET, 100,000 keys, pipeline 64",
        target: Cpu(2.0),
        mode: IN_MEMORY,
        run: |server, scale| {
            keyed(server, 2e6 * scale, &format!("SET key:__rand_int__ {}", body()))
        },
    },
    Workload {
        name: "GET, 100,000 keys, pipeline 64",
        target: Cpu(2.0),
        mode: IN_MEMORY,
        run: |server, scale| {
            keyed(server, 1e6, &format!("SET key:__rand_int__ {}", body()));
            keyed(server, 3e6 * scale, "GET key:__rand_int__")
        },
    },
    Workload {
        name: "LPUSH, pipeline 64",
        target: Cpu(2.0),
        mode: IN_MEMORY,
        run: |server, scale| keyed(server, 3e6 * scale, &format!("LPUSH list {}", body())),
    },
    Workload {
        name: "ZADD, 100,000 members, pipeline 64",
        target: Cpu(2.0),
        mode: IN_MEMORY,
        run: |server, scale| keyed(server, 1e6 * scale, "ZADD set __rand_int__ job:__rand_int__"),
    },
    Workload {
        name: "EVAL of a three-call script, pipeline 64",
        target: Cpu(1.3),
        mode: IN_MEMORY,
        run: |server, scale| {
            let script = "local id = redis.call('INCR', KEYS[1]) redis.call('HSET', KEYS[2], 'id', id, 'body', ARGV[1]) \
                          return redis.call('RPUSH', KEYS[3], id)";
            let sample = keyed(
                server,
                5e5 * scale,
                &format!("EVAL \"{script}\" 3 ids job:__rand_int__ queue {}", body()),
            );
            // The servers count a script's calls as commands too.
            Sample { operations: sample.operations / 4, elapsed: sample.elapsed / 4, ..sample }
        },
    },
    Workload {
        name: "a BullMQ job's whole life, 50 at a time",
        target: Cpu(1.0),
        mode: IN_MEMORY,
        run: bullmq,
    },
    Workload {
        name: "everysec: XADD, 16 clients, pipeline 64",
        target: Cpu(4.0),
        mode: EVERYSEC,
        run: |server, scale| xadd(server, 2e6 * scale, "-c 16 -P 64 XADD jobs"),
    },
    Workload {
        name: "everysec: work queue, batches of 100, per entry",
        target: Cpu(5.0),
        mode: EVERYSEC,
        run: |server, scale| load::work_queue(server, scale, 100),
    },
    Workload {
        name: "always: XADD, 16 clients, pipeline 64",
        target: Throughput(3.0),
        mode: ALWAYS,
        run: |server, scale| xadd(server, 2e6 * scale, "-c 16 -P 64 XADD jobs"),
    },
    Workload {
        name: "always: XADD, 50 clients, no pipeline",
        target: Throughput(1.5),
        mode: ALWAYS,
        run: |server, scale| xadd(server, 1e5 * scale, "-c 50 XADD jobs"),
    },
    Workload {
        name: "always: XADD, 1 client, no pipeline",
        target: Cpu(1.0),
        mode: ALWAYS,
        run: |server, scale| xadd(server, 5e3 * scale, "-c 1 XADD jobs"),
    },
];

fn bullmq(server: &Server, scale: f64) -> Sample {
    let (jobs, mut node) = ((5e3 * scale) as u64, Command::new("node"));
    node.arg(concat!(env!("CARGO_MANIFEST_DIR"), "/benches/compare/bullmq.js"));
    node.args([server.port.to_string(), jobs.to_string()]);
    node.env("NODE_PATH", peers_dir().join("apps/node_modules"));
    let cpu_before = cpu_time(server);
    let output = node.output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let [elapsed, latency @ ..] =
        serde_json::from_slice::<[f64; 4]>(&output.stdout).unwrap().map(Duration::from_secs_f64);
    Sample { operations: jobs, elapsed, server_cpu: cpu_time(server) - cpu_before, latency }
}

fn body() -> String {
    "x".repeat(64)
}

fn keyed(server: &Server, requests: f64, command: &str) -> Sample {
    redis_benchmark::run(server, requests, &format!("-c 16 -P 64 -r 100000 {command}"))
}

fn xadd(server: &Server, requests: f64, arguments: &str) -> Sample {
    redis_benchmark::run(server, requests, &format!("{arguments} * type job body {}", body()))
}
