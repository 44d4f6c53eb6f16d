//! Workloads driven by Redis's own `redis-benchmark`.

use crate::Sample;
use crate::machine::{await_compaction, cpu_time};
use crate::support::server::{Server, peer_program};
use crate::support::value::words;
use std::process::Command;
use std::time::Duration;

/// Sends about `requests` of the command that ends `arguments`, and checks that none failed.
pub fn run(server: &Server, requests: f64, arguments: &str) -> Sample {
    let mut control = server.client();
    control.call("CONFIG RESETSTAT");
    let mut benchmark = Command::new(peer_program("redis-benchmark"));
    benchmark.args([
        "-h",
        "127.0.0.1",
        "-p",
        &server.port.to_string(),
        "--csv",
        "-n",
        &format!("{requests:.0}"),
    ]);
    let cpu_before = cpu_time(server);
    let output = benchmark.args(words(arguments)).output().unwrap();
    await_compaction(server);
    let server_cpu = cpu_time(server) - cpu_before;
    assert!(
        output.status.success() && output.stderr.is_empty(),
        "{}",
        String::from_utf8_lossy(&output.stderr)
    );

    // It rounds the count up to whole pipelines, so ask the server.
    let stats = control.call("INFO stats");
    assert_eq!(stats.info("total_error_replies"), "0");
    let operations: u64 = stats.info("total_commands_processed").parse().unwrap();
    assert!(operations as f64 >= requests);

    // The columns are test, rps, avg, min, p50, p95, p99 and max, with times in milliseconds.
    let csv = String::from_utf8(output.stdout).unwrap();
    let columns = csv.lines().last().unwrap().rsplit(',').take(7);
    let figures: Vec<f64> =
        columns.map(|column| column.trim_matches('"').parse().unwrap()).collect();
    let &[_, p99, p95, p50, _, _, rate] = &figures[..] else { panic!("unexpected output: {csv}") };
    Sample {
        operations,
        elapsed: Duration::from_secs_f64(operations as f64 / rate),
        server_cpu,
        latency: [p50, p95, p99].map(|ms| Duration::from_secs_f64(ms / 1000.0)),
    }
}
