//! The `aeddy` program: arguments, the logger and signals around a [`Broker`].

mod timeline;

use aeddy::{Broker, Config};
use signal_hook_mio::v1_0::Signals;
use std::error::Error;
use std::ffi::OsString;
use std::io::{self, Write};
use std::process::ExitCode;

const VERSION: &str = concat!("aeddy ", env!("CARGO_PKG_VERSION"));

fn main() -> ExitCode {
    let arguments: Vec<_> = std::env::args_os().skip(1).collect();
    let asks_for = |names: [&str; 2]| {
        arguments.iter().any(|argument| argument == names[0]) || arguments == [names[1]]
    };
    let result = if asks_for(["--help", "-h"]) {
        print(&help())
    } else if asks_for(["--version", "-v"]) {
        print(VERSION)
    } else if arguments.first().is_some_and(|first| first == "check") {
        check(&arguments[1..])
    } else if arguments.first().is_some_and(|first| first == "timeline") {
        timeline::convert(&arguments[1..])
            .and_then(|page| print(&format!("Wrote {}", page.display())))
    } else {
        serve(&arguments)
    };
    result.map_or_else(
        |error| {
            eprintln!("aeddy: {error}");
            ExitCode::FAILURE
        },
        |()| ExitCode::SUCCESS,
    )
}

fn serve(arguments: &[OsString]) -> Result<(), Box<dyn Error>> {
    let config = Config::from_arguments(arguments)?;
    start_logger(config.loglevel());
    raise_descriptor_limit();
    // SAFETY: this installs no handler. A file size limit then fails a write, and does not kill.
    unsafe { libc::signal(libc::SIGXFSZ, libc::SIG_IGN) };

    let mut broker = Broker::start(config)?;
    // Until here a signal ends the process at once, which a long load is safe against.
    let mut signals = Signals::new([libc::SIGTERM, libc::SIGINT])?;
    broker.stop_on(&mut signals)?;
    log::info!("{VERSION} is listening on {}", broker.addresses().join(" and "));
    log::info!("Ready to accept connections");
    broker.run()?;
    log::info!("Stopped");
    Ok(())
}

fn check(arguments: &[OsString]) -> Result<(), Box<dyn Error>> {
    let (repair, folders): (Vec<_>, Vec<_>) =
        arguments.iter().partition(|&argument| argument == "--repair");
    let [folder] = folders[..] else { return Err("usage: aeddy check DIR [--repair]".into()) };
    start_logger(log::LevelFilter::Info);
    print(&aeddy::check(folder.as_ref(), !repair.is_empty())?)
}

fn start_logger(level: log::LevelFilter) {
    env_logger::Builder::new()
        .filter_level(level)
        .format_timestamp_millis()
        .format_target(false)
        .parse_default_env()
        .init();
}

/// Shells start programs with room for about a thousand connections, though more are allowed.
fn raise_descriptor_limit() {
    let mut limit = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
    // SAFETY: both calls get a pointer to a whole `rlimit`. If either fails, the limit stays.
    unsafe {
        if libc::getrlimit(libc::RLIMIT_NOFILE, &raw mut limit) == 0 {
            limit.rlim_cur = limit.rlim_max;
            libc::setrlimit(libc::RLIMIT_NOFILE, &raw const limit);
        }
    }
}

fn help() -> String {
    let directives: String =
        Config::directives().map(|(name, syntax)| format!("  --{name} {syntax}\n")).collect();
    format!(
        "{VERSION}: a Pub/Sub and Streams broker that speaks Redis's protocol

Usage: aeddy [file.conf] [--directive value...]
       aeddy check DIR [--repair]
       aeddy timeline TRACE [PAGE]
       aeddy --help | --version

With no arguments it listens on port 6379, for this machine only, and keeps
its data in ./aeddy-log. Directives given here apply after those in the file.
`check` verifies the data in DIR. With --repair it salvages what it can, and
keeps the originals. `timeline` makes a web page of a --loop-trace file.

Directives:
{directives}
redis.conf.example explains each one. RUST_LOG overrides loglevel."
    )
}

fn print(text: &str) -> Result<(), Box<dyn Error>> {
    Ok(writeln!(io::stdout(), "{text}")?)
}
