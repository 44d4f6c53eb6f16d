//! Measures aeddy beside Redis and Valkey. `docs/performance.md` gives the method and the results.

#[allow(dead_code, reason = "the tests use the rest")]
#[path = "../../tests/support/mod.rs"]
mod support;

mod footprint;
mod latency;
mod load;
mod machine;
mod redis_benchmark;
mod workloads;

use clap::Parser;
use machine::{CONTENDERS, Contender};
use std::time::Duration;
use workloads::{WORKLOADS, Workload};

/// Starts aeddy, Redis and Valkey in turn, and prints what each workload costs them.
#[derive(Parser)]
struct Options {
    /// How many times to run each workload on each server. The median run is shown.
    #[arg(long, default_value_t = 5)]
    rounds: usize,
    /// Scales the length of each run.
    #[arg(long, default_value_t = 1.0)]
    scale: f64,
    /// Runs only the rows whose name contains one of these.
    only: Vec<String>,
    /// Cargo passes this.
    #[arg(long, hide = true)]
    bench: bool,
}

/// What one run of a workload found.
pub struct Sample {
    operations: u64,
    elapsed: Duration,
    server_cpu: Duration,
    /// The median, and the 95th and 99th percentiles.
    latency: [Duration; 3],
}

impl Sample {
    fn rate(&self) -> f64 {
        self.operations as f64 / self.elapsed.as_secs_f64()
    }

    fn cpu_ns(&self) -> f64 {
        self.server_cpu.as_nanos() as f64 / self.operations as f64
    }
}

fn main() {
    let options = Options::parse();
    let is_wanted =
        |name: &str| options.only.is_empty() || options.only.iter().any(|part| name.contains(part));
    machine::pin_load();
    println!("{}\n", machine::describe());

    println!(
        "| workload | server | CPU ns/op | ops/s | p50 µs | p95 µs | p99 µs | CPU: better peer ÷ aeddy | ops/s: aeddy ÷ better peer |"
    );
    println!("| --- | --- | ---: | ---: | ---: | ---: | ---: | ---: | ---: |");
    for workload in WORKLOADS.iter().filter(|workload| is_wanted(workload.name)) {
        print_workload(workload, &options);
    }

    println!("\n| publish to delivery, µs | p50 | p99 | p99.9 |\n| --- | ---: | ---: | ---: |");
    let routes: Vec<_> = latency::ROUTES
        .iter()
        .filter(|route| is_wanted(&format!("latency: {}", route.name)))
        .collect();
    for (route, figures) in
        routes.iter().zip(latency::measure(&routes, options.rounds, options.scale))
    {
        println!(
            "| {} | {} |",
            route.name,
            figures.map(|figure| format!("{figure:.2}")).join(" | ")
        );
    }

    println!("\n| memory and pauses | aeddy | Redis | Valkey |\n| --- | ---: | ---: | ---: |");
    for row in footprint::ROWS.iter().filter(|row| is_wanted(row.name)) {
        let figures =
            in_turn(options.rounds.min(3), |contender| (row.measure)(contender), |&figure| figure);
        println!(
            "| {} | {} |",
            row.name,
            figures
                .map(|figure| if figure.is_nan() { String::new() } else { format!("{figure:.1}") })
                .join(" | ")
        );
    }
}

fn print_workload(workload: &Workload, options: &Options) {
    let run =
        |contender: &Contender| (workload.run)(&contender.start(workload.mode), options.scale);
    let samples = in_turn(options.rounds, run, Sample::cpu_ns);
    let [ours, redis, valkey] = samples.each_ref().map(Sample::cpu_ns);
    let [our_rate, redis_rate, valkey_rate] = samples.each_ref().map(Sample::rate);
    let mut heading = Some((
        workload.name,
        format!(
            "**{:.2}x** | {:.2}x",
            redis.min(valkey) / ours,
            our_rate / redis_rate.max(valkey_rate)
        ),
    ));
    for (contender, sample) in CONTENDERS.iter().zip(samples) {
        let ((name, ratio), rate) = (heading.take().unwrap_or(("", "|".into())), sample.rate());
        let latency = sample.latency.map(|time| time.as_micros().to_string()).join(" | ");
        println!(
            "| {name} | {} | {:.0} | {rate:.0} | {latency} | {ratio} |",
            contender.name,
            sample.cpu_ns()
        );
    }
}

/// Each server's median result. They take turns, so a noisy minute falls on all alike.
fn in_turn<T>(rounds: usize, run: impl Fn(&Contender) -> T, figure: impl Fn(&T) -> f64) -> [T; 3] {
    let mut results = CONTENDERS.each_ref().map(|_| Vec::new());
    for _ in 0..rounds.max(1) {
        CONTENDERS
            .iter()
            .zip(&mut results)
            .for_each(|(contender, results)| results.push(run(contender)));
    }
    results.map(|mut results| {
        results.sort_by(|a, b| figure(a).total_cmp(&figure(b)));
        results.swap_remove(results.len() / 2)
    })
}
