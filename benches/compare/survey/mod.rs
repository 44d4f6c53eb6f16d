//! The wide look: every family of commands at two sizes, and a few through every interface.

mod cases;
mod interfaces;

use crate::machine::{CONTENDERS, Contender};
use crate::support::value::words;
use crate::{Options, in_turn, print_heading};
use cases::{CASES, Case};
use interfaces::{INTERFACES, Interface, Session};
use std::time::{Duration, Instant};

const MAX_PIPELINE: usize = 256;

pub fn print(options: &Options) {
    let compare = |case: &Case, n: usize, interface: Interface| {
        let run = |contender: &Contender| {
            cpu_ns(case, n, Session::open(contender, interface), options.scale)
        };
        let figures = in_turn(options.rounds, &CONTENDERS[..2], run, |&figure| figure);
        let ratio = figures[1] / figures[0];
        (figures[0], if ratio < 1.0 { format!("**{ratio:.2}x**") } else { format!("{ratio:.2}x") })
    };
    print_heading("case | n | aeddy, CPU ns | Redis ÷ aeddy | at 10 n: aeddy | Redis ÷ aeddy");
    for case in CASES.iter().filter(|case| options.wants(case.name)) {
        let cells = [case.n, 10 * case.n].map(|n| compare(case, n, Interface::Tcp));
        let cells = cells.map(|(ours, ratio)| format!("{ours:.0} | {ratio}"));
        println!("| {} | {} | {} |", case.name, case.n, cells.join(" | "));
    }
    print_heading(&format!("Redis ÷ aeddy | {}", INTERFACES.map(|(name, _)| name).join(" | ")));
    let is_wanted = |case: &&Case| options.wants(&format!("interfaces: {}", case.name));
    for case in CASES.iter().filter(|case| case.stands_for_family).filter(is_wanted) {
        let ratios = INTERFACES.map(|(_, interface)| compare(case, case.n, interface).1);
        println!("| {} | {} |", case.name, ratios.join(" | "));
    }
}

fn cpu_ns(case: &Case, n: usize, mut session: Session, scale: f64) -> f64 {
    for line in case.setup {
        let (template, count) =
            (Template::new(&[line], n), if line.contains("{i}") { n } else { 1 });
        for first in (0..count).step_by(MAX_PIPELINE) {
            session.send(&template.requests(first..count.min(first + MAX_PIPELINE)));
        }
    }
    let _crowd = case.crowd.map(|line| session.gather(Template::new(&[line], n).requests(0..n)));

    let (template, most) =
        (Template::new(case.step, n), case.most_steps.map_or(usize::MAX, |most| most(n)));
    let (cpu_before, start, mut done, mut pipeline) = (session.cpu_time(), Instant::now(), 0, 1);
    while done == 0 || (done < most && start.elapsed().as_secs_f64() < 0.12 * scale) {
        let (end, sent) = (most.min(done + pipeline), Instant::now());
        session.send(&template.requests(done..end));
        done = end;
        if sent.elapsed() < Duration::from_millis(2) {
            pipeline = MAX_PIPELINE.min(2 * pipeline);
        }
    }
    (session.cpu_time() - cpu_before).as_nanos() as f64 / done as f64
}

/// Requests with the [blanks](cases) that differ from step to step still in them.
struct Template {
    lines: Vec<Vec<String>>,
    n: usize,
}

impl Template {
    fn new(lines: &[&str], n: usize) -> Self {
        let (bytes, number) = ("x".repeat(n), n.to_string());
        let fill = |word: String| {
            word.replace("{bytes}", &bytes).replace("{n}", &number).replace("{64}", &"x".repeat(64))
        };
        Self {
            lines: lines.iter().map(|line| words(line).into_iter().map(fill).collect()).collect(),
            n,
        }
    }

    fn requests(&self, steps: std::ops::Range<usize>) -> Vec<Vec<String>> {
        // A prime that divides no size, so that `n` steps meet each number once.
        const STRIDE: usize = 611_953;
        let fill = |word: &String, step: usize| match word.contains('{') {
            true => word
                .replace("{i}", &(step + 1).to_string())
                .replace("{any}", &(step * STRIDE % self.n + 1).to_string()),
            false => word.clone(),
        };
        let requests = |step| {
            self.lines.iter().map(move |line| line.iter().map(|word| fill(word, step)).collect())
        };
        steps.flat_map(requests).collect()
    }
}
