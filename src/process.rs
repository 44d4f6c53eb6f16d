//! What the operating system knows about this process, and where its threads run.

use std::cell::Cell;
use std::ffi::CStr;
use std::io;
use std::mem::MaybeUninit;
use std::time::Duration;

/// The CPU time of all threads so far.
pub struct CpuTime {
    pub user: Duration,
    pub system: Duration,
}

pub fn cpu_time() -> CpuTime {
    let mut usage = MaybeUninit::<libc::rusage>::zeroed();
    // SAFETY: the pointer is to a whole `rusage`, which is valid as zeros if the call fails.
    let usage = unsafe {
        libc::getrusage(libc::RUSAGE_SELF, usage.as_mut_ptr());
        usage.assume_init()
    };
    let duration =
        |time: libc::timeval| Duration::new(time.tv_sec as u64, time.tv_usec as u32 * 1000);
    CpuTime { user: duration(usage.ru_utime), system: duration(usage.ru_stime) }
}

/// The kernel's name and release, and the kind of machine.
pub fn operating_system() -> String {
    let mut names = MaybeUninit::<libc::utsname>::zeroed();
    // SAFETY: the pointer is to a whole `utsname`, which is valid as zeros if the call fails.
    let names = unsafe {
        libc::uname(names.as_mut_ptr());
        names.assume_init()
    };
    let text = |field: &[libc::c_char]| {
        let bytes: Vec<_> = field.iter().map(|&byte| byte as u8).collect();
        CStr::from_bytes_until_nul(&bytes).unwrap_or_default().to_string_lossy().into_owned()
    };
    [text(&names.sysname), text(&names.release), text(&names.machine)].join(" ")
}

/// The memory that the process has in RAM, where `/proc` tells.
pub fn resident_bytes() -> Option<usize> {
    proc_size("/proc/self/status", "VmRSS:")
}

/// The machine's RAM, where `/proc` tells.
pub fn system_memory_bytes() -> Option<usize> {
    proc_size("/proc/meminfo", "MemTotal:")
}

fn proc_size(path: &str, label: &str) -> Option<usize> {
    let text = std::fs::read_to_string(path).ok()?;
    let kibibytes =
        text.lines().find_map(|line| line.strip_prefix(label))?.trim_end_matches("kB").trim();
    Some(kibibytes.parse::<usize>().ok()? * 1024)
}

thread_local! {
    /// The cores that this thread had before it was pinned.
    static UNPINNED: Cell<Option<libc::cpu_set_t>> = const { Cell::new(None) };
}

/// Keeps the calling thread on these cores, which must be below 1024.
pub fn pin_to(cores: &[usize]) -> io::Result<()> {
    // SAFETY: a `cpu_set_t` is valid as zeros, and each call gets a whole one and its size.
    let set = unsafe {
        let (mut old, mut set) = (std::mem::zeroed(), std::mem::zeroed());
        if UNPINNED.get().is_none()
            && libc::sched_getaffinity(0, size_of_val(&old), &raw mut old) == 0
        {
            UNPINNED.set(Some(old));
        }
        cores.iter().for_each(|&core| libc::CPU_SET(core, &mut set));
        set
    };
    set_cores(&set)
}

fn set_cores(set: &libc::cpu_set_t) -> io::Result<()> {
    // SAFETY: the call reads a whole `cpu_set_t`.
    let status = unsafe { libc::sched_setaffinity(0, size_of_val(set), set) };
    if status == 0 { Ok(()) } else { Err(io::Error::last_os_error()) }
}

/// Starts a helper thread. If the loop is pinned, it does not have to share the loop's core.
pub fn spawn_helper(name: &str, work: impl FnOnce() + Send + 'static) -> io::Result<()> {
    let unpinned = UNPINNED.get();
    let spawned = std::thread::Builder::new().name(name.into()).spawn(move || {
        // If this fails, it only stays where it is.
        let _ = unpinned.as_ref().map(set_cores);
        work();
    });
    spawned.map(drop)
}
