//! Measures aeddy beside Redis and Valkey. `docs/performance.md` gives the method and the results.

#[allow(dead_code, reason = "the tests use the rest")]
#[path = "../../tests/support/mod.rs"]
mod support;

mod chart;
mod floor;
mod footprint;
mod latency;
mod load;
mod machine;
mod redis_benchmark;
mod survey;
mod target;
mod workloads;

use clap::Parser;
use machine::{CONTENDERS, Contender, FLOOR};
use std::path::PathBuf;
use std::time::Duration;
use target::Target;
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
    /// Runs the survey of all commands, sizes and interfaces, in place of the other tables.
    #[arg(long)]
    survey: bool,
    /// Draws the workloads' ratios into this SVG file.
    #[arg(long)]
    chart: Option<PathBuf>,
    /// Runs only the rows whose name contains one of these.
    only: Vec<String>,
    /// Cargo passes this.
    #[arg(long, hide = true)]
    bench: bool,
}

impl Options {
    fn wants(&self, name: &str) -> bool {
        self.only.is_empty() || self.only.iter().any(|part| name.contains(part))
    }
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
    if let Some(port) = std::env::args().skip_while(|word| word != "--port").nth(1) {
        return floor::serve(port.parse().unwrap()).unwrap();
    }
    let options = Options::parse();
    machine::pin_load();
    println!("{}", machine::describe());
    if options.survey {
        return survey::print(&options);
    }
    print_heading(
        "workload | CPU ns: aeddy | Redis | Valkey | better peer ÷ aeddy | ops/s: aeddy | ÷ better peer | p50, p95, p99 µs: aeddy | Redis | target",
    );
    let wanted = WORKLOADS.iter().filter(|workload| options.wants(workload.name));
    let bars: Vec<_> = wanted.map(|workload| print_workload(workload, &options)).collect();
    if let Some(path) = &options.chart {
        std::fs::write(path, chart::draw(&bars)).unwrap();
    }
    print_latency(&options);
    print_footprint(&options);
}

fn print_heading(columns: &str) {
    println!("\n| {columns} |\n| --- |{}", " ---: |".repeat(columns.matches('|').count()));
}

fn print_workload(workload: &Workload, options: &Options) -> chart::Bar {
    let floor = (workload.target == Target::NearFloor).then_some(&FLOOR);
    let contenders: Vec<_> = CONTENDERS.iter().chain(floor).collect();
    let run = |server: &&Contender| (workload.run)(&server.start(workload.mode), options.scale);
    let samples = in_turn(options.rounds, &contenders, run, Sample::cpu_ns);
    let [ours, redis, valkey, floor @ ..] = &samples[..] else { unreachable!() };
    let cpu_ratio = redis.cpu_ns().min(valkey.cpu_ns()) / ours.cpu_ns();
    let rate_ratio = ours.rate() / redis.rate().max(valkey.rate());
    let (goal, is_met) = match workload.target {
        Target::Cpu(ratio) => (format!("{ratio}x"), cpu_ratio >= ratio),
        Target::Throughput(ratio) => (format!("{ratio}x the ops/s"), rate_ratio >= ratio),
        Target::NearFloor => {
            let floor = floor[0].cpu_ns();
            (format!("within 10% of the floor, {floor:.0}"), ours.cpu_ns() <= 1.1 * floor)
        }
    };
    let cpu = [ours, redis, valkey].map(|sample| format!("{:.0}", sample.cpu_ns())).join(" | ");
    let latency =
        |sample: &Sample| sample.latency.map(|time| time.as_micros().to_string()).join(", ");
    println!(
        "| {} | {cpu} | **{cpu_ratio:.2}x** | {:.0} | {rate_ratio:.2}x | {} | {} | {} |",
        workload.name,
        ours.rate(),
        latency(ours),
        latency(redis),
        target::verdict(&goal, is_met)
    );
    chart::Bar { name: workload.name, ratio: cpu_ratio }
}

fn print_latency(options: &Options) {
    print_heading("publish to delivery, µs | p50 | p99 | p99.9");
    let is_wanted = |route: &&latency::Route| options.wants(&format!("latency: {}", route.name));
    let routes: Vec<_> = latency::ROUTES.iter().filter(is_wanted).collect();
    let results = latency::measure(&routes, options.rounds, options.scale);
    for (route, figures) in routes.iter().zip(results) {
        let figures = figures.map(|figure| format!("{figure:.2}"));
        println!("| {} | {} |", route.name, figures.join(" | "));
    }
}

fn print_footprint(options: &Options) {
    print_heading("memory and pauses | aeddy | Redis | Valkey | target");
    for row in footprint::ROWS.iter().filter(|row| options.wants(row.name)) {
        let figures = in_turn(options.rounds, &CONTENDERS, row.measure, |&figure| figure);
        let shown =
            |figure: &f64| if figure.is_nan() { String::new() } else { format!("{figure:.1}") };
        let cells: Vec<_> = figures.iter().map(shown).collect();
        let verdict = row.bound.judge(figures[0], figures[1].min(figures[2]));
        println!("| {} | {} | {verdict} |", row.name, cells.join(" | "));
    }
}

/// Each server's median result. They take turns, so a noisy minute falls on all alike.
fn in_turn<S, T>(
    rounds: usize,
    servers: &[S],
    run: impl Fn(&S) -> T,
    figure: impl Fn(&T) -> f64,
) -> Vec<T> {
    let mut results: Vec<_> = servers.iter().map(|_| Vec::new()).collect();
    for _ in 0..rounds.max(1) {
        servers.iter().zip(&mut results).for_each(|(server, results)| results.push(run(server)));
    }
    let median = |mut results: Vec<T>| {
        results.sort_by(|a, b| figure(a).total_cmp(&figure(b)));
        results.swap_remove(results.len() / 2)
    };
    results.into_iter().map(median).collect()
}
