//! The `aeddy` program: arguments, the logger and signals around a [`Broker`].

mod service;
mod timeline;

use aeddy::{Broker, Config};
use service::Service;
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
    let mut service = Service::prepare(&config)?;
    let started = Broker::start(config).map_err(Box::<dyn Error>::from);
    let mut broker = started.inspect_err(|error| service.log_failure(error))?;
    // Until here a signal ends the process at once, which a long load is safe against.
    let mut signals = Signals::new([libc::SIGTERM, libc::SIGINT])?;
    broker.stop_on(&mut signals)?;
    log::info!("{VERSION} is listening on {}", broker.addresses().join(" and "));
    service.announce_ready();
    broker.run().inspect_err(|error| service.log_failure(error))?;
    log::info!("Stopped");
    Ok(())
}

fn check(arguments: &[OsString]) -> Result<(), Box<dyn Error>> {
    let (repair, folders): (Vec<_>, Vec<_>) =
        arguments.iter().partition(|&argument| argument == "--repair");
    let [folder] = folders[..] else { return Err("usage: aeddy check DIR [--repair]".into()) };
    service::start_logger(log::LevelFilter::Info, None)?;
    print(&aeddy::check(folder.as_ref(), !repair.is_empty())?)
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
