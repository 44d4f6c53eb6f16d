//! The rows of the comparison. Entries have two fields and a 64-byte body.

use crate::support::server::Server;
use crate::{Sample, load, redis_benchmark};

pub struct Workload {
    pub name: &'static str,
    /// The second argument scales the run, which is about a second long on the peers.
    pub run: fn(&Server, f64) -> Sample,
}

pub static WORKLOADS: &[Workload] = &[
    Workload {
        name: "XADD, 16 clients, pipeline 64",
        run: |server, scale| xadd(server, 2e6 * scale, "-c 16 -P 64 XADD jobs"),
    },
    Workload {
        name: "XADD, 50 clients, pipeline 16",
        run: |server, scale| xadd(server, 1.5e6 * scale, "-c 50 -P 16 XADD jobs"),
    },
    Workload {
        name: "XADD, 50 clients, no pipeline",
        run: |server, scale| xadd(server, 2e5 * scale, "-c 50 XADD jobs"),
    },
    Workload {
        name: "XADD MAXLEN ~ 1000, over 1,000 streams",
        run: |server, scale| {
            xadd(server, 3e6 * scale, "-c 16 -P 64 -r 1000 XADD jobs:__rand_int__ MAXLEN '~' 1000")
        },
    },
    Workload {
        name: "XRANGE COUNT 100, per call",
        run: |server, scale| {
            load::fill(&mut server.client(), 100_000);
            redis_benchmark::run(server, 5e4 * scale, "-c 16 -P 8 XRANGE jobs - + COUNT 100")
        },
    },
    Workload {
        name: "work queue, batches of 100, 8 workers, per entry",
        run: |server, scale| load::work_queue(server, scale, 100),
    },
    Workload {
        name: "work queue, one at a time, 8 workers, per entry",
        run: |server, scale| load::work_queue(server, scale, 1),
    },
    Workload {
        name: "PUBLISH 64 B to 1 subscriber, pipeline 256",
        run: |server, scale| load::fan_out(server, scale, 1, 64, 256),
    },
    Workload {
        name: "64 B to 100 subscribers, pipeline 64, per delivery",
        run: |server, scale| load::fan_out(server, scale, 100, 64, 64),
    },
    Workload {
        name: "16 KiB to 100 subscribers, pipeline 8, per delivery",
        run: |server, scale| load::fan_out(server, scale, 100, 16 << 10, 8),
    },
    Workload {
        name: "64 B to 1,000 subscribers, no pipeline, per delivery",
        run: |server, scale| load::fan_out(server, scale, 1000, 64, 1),
    },
    Workload {
        name: "PUBLISH with 10,000 patterns like `user:7:*`",
        run: |server, scale| load::patterns(server, scale, "user:#:*"),
    },
    Workload {
        name: "PUBLISH with 10,000 patterns like `*.t7.done`",
        run: |server, scale| load::patterns(server, scale, "*.t#.done"),
    },
    Workload {
        name: "PUBLISH with 10,000 patterns like `*.t7.*`",
        run: |server, scale| load::patterns(server, scale, "*.t#.*"),
    },
];

fn xadd(server: &Server, requests: f64, arguments: &str) -> Sample {
    redis_benchmark::run(
        server,
        requests,
        &format!("{arguments} * type job body {}", "x".repeat(64)),
    )
}
