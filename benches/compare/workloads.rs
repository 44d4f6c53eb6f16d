//! The rows of the comparison. Entries have two fields and a 64-byte body.

use crate::machine::{ALWAYS, EVERYSEC, Mode};
use crate::support::server::{IN_MEMORY, Server};
use crate::{Sample, load, redis_benchmark};

pub struct Workload {
    pub name: &'static str,
    pub mode: Mode,
    /// The second argument scales the run, which is about a second long on the peers.
    pub run: fn(&Server, f64) -> Sample,
}

pub static WORKLOADS: &[Workload] = &[
    Workload {
        name: "XADD, 16 clients, pipeline 64",
        mode: IN_MEMORY,
        run: |server, scale| xadd(server, 2e6 * scale, "-c 16 -P 64 XADD jobs"),
    },
    Workload {
        name: "XADD, 50 clients, pipeline 16",
        mode: IN_MEMORY,
        run: |server, scale| xadd(server, 1.5e6 * scale, "-c 50 -P 16 XADD jobs"),
    },
    Workload {
        name: "XADD, 50 clients, no pipeline",
        mode: IN_MEMORY,
        run: |server, scale| xadd(server, 2e5 * scale, "-c 50 XADD jobs"),
    },
    Workload {
        name: "XADD MAXLEN ~ 1000, over 1,000 streams",
        mode: IN_MEMORY,
        run: |server, scale| {
            xadd(server, 3e6 * scale, "-c 16 -P 64 -r 1000 XADD jobs:__rand_int__ MAXLEN '~' 1000")
        },
    },
    Workload {
        name: "XRANGE COUNT 100, per call",
        mode: IN_MEMORY,
        run: |server, scale| {
            load::fill(&mut server.client(), 100_000);
            redis_benchmark::run(server, 5e4 * scale, "-c 16 -P 8 XRANGE jobs - + COUNT 100")
        },
    },
    Workload {
        name: "work queue, batches of 100, 8 workers, per entry",
        mode: IN_MEMORY,
        run: |server, scale| load::work_queue(server, scale, 100),
    },
    Workload {
        name: "work queue, one at a time, 8 workers, per entry",
        mode: IN_MEMORY,
        run: |server, scale| load::work_queue(server, scale, 1),
    },
    Workload {
        name: "PUBLISH 64 B to 1 subscriber, pipeline 256",
        mode: IN_MEMORY,
        run: |server, scale| load::fan_out(server, scale, 1, 64, 256),
    },
    Workload {
        name: "64 B to 100 subscribers, pipeline 64, per delivery",
        mode: IN_MEMORY,
        run: |server, scale| load::fan_out(server, scale, 100, 64, 64),
    },
    Workload {
        name: "16 KiB to 100 subscribers, pipeline 8, per delivery",
        mode: IN_MEMORY,
        run: |server, scale| load::fan_out(server, scale, 100, 16 << 10, 8),
    },
    Workload {
        name: "64 B to 1,000 subscribers, no pipeline, per delivery",
        mode: IN_MEMORY,
        run: |server, scale| load::fan_out(server, scale, 1000, 64, 1),
    },
    Workload {
        name: "PUBLISH with 10,000 patterns like `user:7:*`",
        mode: IN_MEMORY,
        run: |server, scale| load::patterns(server, scale, "user:#:*"),
    },
    Workload {
        name: "PUBLISH with 10,000 patterns like `*.t7.done`",
        mode: IN_MEMORY,
        run: |server, scale| load::patterns(server, scale, "*.t#.done"),
    },
    Workload {
        name: "PUBLISH with 10,000 patterns like `*.t7.*`",
        mode: IN_MEMORY,
        run: |server, scale| load::patterns(server, scale, "*.t#.*"),
    },
    Workload {
        name: "everysec: XADD, 16 clients, pipeline 64",
        mode: EVERYSEC,
        run: |server, scale| xadd(server, 2e6 * scale, "-c 16 -P 64 XADD jobs"),
    },
    Workload {
        name: "everysec: work queue, batches of 100, per entry",
        mode: EVERYSEC,
        run: |server, scale| load::work_queue(server, scale, 100),
    },
    Workload {
        name: "always: XADD, 16 clients, pipeline 64",
        mode: ALWAYS,
        run: |server, scale| xadd(server, 2e6 * scale, "-c 16 -P 64 XADD jobs"),
    },
    Workload {
        name: "always: XADD, 50 clients, no pipeline",
        mode: ALWAYS,
        run: |server, scale| xadd(server, 1e5 * scale, "-c 50 XADD jobs"),
    },
    Workload {
        name: "always: XADD, 1 client, no pipeline",
        mode: ALWAYS,
        run: |server, scale| xadd(server, 5e3 * scale, "-c 1 XADD jobs"),
    },
];

fn xadd(server: &Server, requests: f64, arguments: &str) -> Sample {
    redis_benchmark::run(
        server,
        requests,
        &format!("{arguments} * type job body {}", "x".repeat(64)),
    )
}
