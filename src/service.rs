//! What a program that runs for long owes its machine: a log, a PID file, and word that it is ready.

use aeddy::Config;
use log::LevelFilter;
use std::error::Error;
use std::fmt::Display;
use std::fs::{self, File};
use std::io::{self, PipeWriter, Read, Write};
use std::os::fd::AsRawFd;
use std::os::unix::fs::OpenOptionsExt;
use std::path::PathBuf;

pub struct Service {
    /// The process that was started, which waits for this one to be ready.
    parent: Option<PipeWriter>,
    pidfile: Option<PathBuf>,
    is_supervised: bool,
    has_logfile: bool,
    is_ready: bool,
}

impl Service {
    /// Call it before any thread is started.
    pub fn prepare(config: &Config) -> Result<Self, Box<dyn Error>> {
        start_logger(config.loglevel(), config.logfile())?;
        raise_descriptor_limit();
        // SAFETY: this installs no handler. A file size limit then fails a write, and does not kill.
        unsafe { libc::signal(libc::SIGXFSZ, libc::SIG_IGN) };
        let is_supervised = config.is_supervised() && std::env::var_os("NOTIFY_SOCKET").is_some();
        Ok(Self {
            parent: (config.daemonizes() && !is_supervised).then(go_to_background).transpose()?,
            pidfile: config.pidfile(),
            is_supervised,
            has_logfile: config.logfile().is_some(),
            is_ready: false,
        })
    }

    pub fn announce_ready(&mut self) {
        self.is_ready = true;
        if let Some(path) = &self.pidfile
            && let Err(error) = fs::write(path, format!("{}\n", std::process::id()))
        {
            log::warn!("Cannot write the pidfile {}: {error}", path.display());
            self.pidfile = None;
        }
        log::info!("Ready to accept connections");
        if self.is_supervised
            && let Err(error) = sd_notify::notify(&[sd_notify::NotifyState::Ready])
        {
            log::warn!("Cannot tell systemd: {error}");
        }
        if let Some(mut parent) = self.parent.take() {
            if let Ok(nowhere) = File::options().read(true).write(true).open("/dev/null") {
                for standard in 0..3 {
                    // SAFETY: it takes no pointers, and the standard descriptors stay open.
                    unsafe { libc::dup2(nowhere.as_raw_fd(), standard) };
                }
            }
            let _ = parent.write_all(b"!");
        }
    }

    /// The error goes to standard error anyway, which may be where nobody looks.
    pub fn log_failure(&self, error: &dyn Display) {
        if self.has_logfile {
            log::error!("{error}");
        }
    }
}

impl Drop for Service {
    fn drop(&mut self) {
        if let Some(path) = self.pidfile.as_ref().filter(|_| self.is_ready) {
            let _ = fs::remove_file(path);
        }
        // The first process must not exit before this one has said what went wrong.
        std::mem::forget(self.parent.take());
    }
}

/// Returns in a new process. The first exits when that is ready or has failed, and says which.
fn go_to_background() -> io::Result<PipeWriter> {
    let (mut reader, writer) = io::pipe()?;
    // SAFETY: there is one thread, so the copy is of a process in which no lock is held.
    match unsafe { libc::fork() } {
        -1 => Err(io::Error::last_os_error()),
        0 => {
            // SAFETY: it takes no arguments.
            unsafe { libc::setsid() };
            Ok(writer)
        }
        _ => {
            drop(writer);
            std::process::exit(reader.read_exact(&mut [0]).map_or(1, |()| 0))
        }
    }
}

/// Opens the file for each line, so that one that is rotated away needs no signal.
struct Logfile(PathBuf);

impl Write for Logfile {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        File::options().append(true).create(true).mode(0o640).open(&self.0)?.write(line)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

pub fn start_logger(level: LevelFilter, file: Option<PathBuf>) -> Result<(), Box<dyn Error>> {
    let mut builder = env_logger::Builder::new();
    builder.format_timestamp_millis().format_target(false);
    if let Some(mut file) = file.map(Logfile) {
        file.write(b"").map_err(|error| format!("logfile {}: {error}", file.0.display()))?;
        builder.target(env_logger::Target::Pipe(Box::new(file)));
    }
    if std::env::var_os("RUST_LOG").is_some() {
        builder.filter_level(level).parse_default_env().init();
    } else {
        // CONFIG SET moves the overall level, so the logger itself must let everything through.
        builder.filter_level(LevelFilter::Trace).init();
        log::set_max_level(level);
    }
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
