//! INFO: which sections there are, and how their lines are written.

mod replication;
mod sections;
mod streams;

use super::parse::is;
use super::{Call, Result};
use crate::resp::Args;
use std::fmt::{Display, Write};

/// Writes a section's lines. It is told whether it was asked for by name or with `all`.
type Section = fn(&mut Report, &mut Call, bool);

const SECTIONS: &[(&str, Section)] = &[
    ("Server", |report, call, _| sections::server(report, call.state)),
    ("Clients", |report, call, _| sections::clients(report, call.state)),
    ("Memory", |report, call, _| sections::memory(report, call.state)),
    ("Persistence", |report, call, _| sections::persistence(report, call.state)),
    ("Stats", |report, call, _| sections::stats(report, call.state)),
    ("Replication", |report, call, _| replication::replication(report, call.state)),
    ("CPU", |report, _, _| sections::cpu(report)),
    ("Modules", |_, _, _| {}),
    ("Commandstats", |report, call, _| sections::commandstats(report, call)),
    ("Errorstats", |report, call, _| sections::errorstats(report, call.state)),
    ("Cluster", |report, _, _| report.line("cluster_enabled", 0)),
    ("Keyspace", |report, call, _| sections::keyspace(report, call.state)),
    ("Streams", |report, call, in_full| streams::streams(report, call.state, in_full)),
];

pub fn info(call: &mut Call, args: Args) -> Result {
    let asks_for = |name| args[1..].iter().any(|word| is(word, name));
    let wants_all = asks_for("all") || asks_for("everything");
    let wants_default = args.len() == 1 || asks_for("default");

    let mut report = Report::default();
    for &(title, write) in SECTIONS {
        let in_full = wants_all || asks_for(title);
        if in_full || (wants_default && title != "Commandstats") {
            let gap = if report.0.is_empty() { "" } else { "\r\n" };
            report.0 += &format!("{gap}# {title}\r\n");
            write(&mut report, call, in_full);
        }
    }
    call.reply.verbatim(&report.0);
    Ok(())
}

#[derive(Default)]
struct Report(String);

impl Report {
    fn line(&mut self, name: impl Display, value: impl Display) {
        // Writing to a string cannot fail.
        let _ = write!(self.0, "{name}:{value}\r\n");
    }

    /// A number of bytes, and then the same for people.
    fn size(&mut self, name: &str, bytes: usize) {
        self.line(name, bytes);
        let power = (bytes.max(1).ilog2() / 10).min(5);
        let human = match power {
            0 => format!("{bytes}B"),
            _ => format!(
                "{:.2}{}",
                bytes as f64 / 1024_f64.powf(power.into()),
                b"BKMGTP"[power as usize] as char
            ),
        };
        self.line(format_args!("{name}_human"), human);
    }
}
