//! The `aeddy` program: arguments, the logger and signals around a [`Server`].

use aeddy::{Config, Server};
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
    env_logger::Builder::new()
        .filter_level(config.loglevel())
        .format_timestamp_millis()
        .format_target(false)
        .parse_default_env()
        .init();
    raise_descriptor_limit();

    let mut signals = Signals::new([libc::SIGTERM, libc::SIGINT])?;
    let mut server = Server::bind(config)?;
    server.stop_on(&mut signals)?;
    log::info!(
        "{VERSION} is listening on {}; data is in memory only",
        server.addresses().join(" and ")
    );
    log::info!("Ready to accept connections");
    server.run()?;
    log::info!("Stopped");
    Ok(())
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
       aeddy --help | --version

With no arguments it listens on port 6379, for this machine only.
Directives given here apply after those in the file.

Directives:
{directives}
redis.conf.example explains each one. RUST_LOG overrides loglevel."
    )
}

fn print(text: &str) -> Result<(), Box<dyn Error>> {
    Ok(writeln!(io::stdout(), "{text}")?)
}
