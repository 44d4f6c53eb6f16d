//! What this process asks of the operating system, sockets and stored data aside.

use std::cell::Cell;
use std::ffi::CStr;
use std::fs::{self, File};
use std::io::{self, Write};
use std::mem::MaybeUninit;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt, fchown};
use std::path::Path;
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

/// Undoes [`pin_to`].
pub fn unpin() {
    // If this fails, the thread only stays where it is.
    let _ = UNPINNED.take().as_ref().map(set_cores);
}

/// How many clients the limit on descriptors leaves room for, beside the broker's own files.
pub fn room_for_clients() -> usize {
    const OWN_FILES: u64 = 32;
    let mut limit = libc::rlimit { rlim_cur: libc::RLIM_INFINITY, rlim_max: 0 };
    // SAFETY: the pointer is to a whole `rlimit`, which stays as it is if the call fails.
    unsafe { libc::getrlimit(libc::RLIMIT_NOFILE, &raw mut limit) };
    limit.rlim_cur.saturating_sub(OWN_FILES).max(1) as usize
}

/// Other allocators do this by themselves.
pub fn release_free_memory() {
    #[cfg(target_env = "gnu")]
    // SAFETY: it takes no pointers, and only touches memory that is free.
    unsafe {
        libc::malloc_trim(0)
    };
}

/// Replaces a file that holds settings, so that a crash leaves the old or the new. It keeps its
/// permissions, and one that is new is private.
pub fn replace_file(path: &Path, contents: &[u8]) -> io::Result<()> {
    let path = fs::canonicalize(path).or_else(|_| std::path::absolute(path))?;
    let draft = path.with_added_extension("tmp");
    let _ = fs::remove_file(&draft);
    let mut file = File::options().write(true).create_new(true).mode(0o600).open(&draft)?;
    let mut finish = || {
        file.write_all(contents)?;
        if let Ok(old) = fs::metadata(&path) {
            // Only some may give a file away. For the others it is theirs already.
            let _ = fchown(&file, Some(old.uid()), Some(old.gid()));
            file.set_permissions(old.permissions())?;
        }
        file.sync_all()?;
        fs::rename(&draft, &path)
    };
    finish().inspect_err(|_| _ = fs::remove_file(&draft))?;
    File::open(path.parent().unwrap_or(&path))?.sync_all()
}
