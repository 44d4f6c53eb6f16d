//! The few things that persistence asks of a file system. Tests put a simulated one here, which
//! forgets whatever was not synced.

use std::any::Any;
use std::fs::{self, DirBuilder, File, OpenOptions};
use std::io::{self, ErrorKind, IoSlice, Read};
use std::os::fd::AsRawFd;
use std::os::unix::fs::{DirBuilderExt, FileExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;

/// How a file is opened.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Access {
    /// It must exist.
    Read,
    /// It must exist.
    Write,
    /// It starts empty, whether or not it existed.
    Create,
}

/// A file system. A change to a folder is durable only once that folder has been synced.
pub trait Disk: Send + Sync {
    /// Opens a file.
    fn open(&self, path: &Path, access: Access) -> io::Result<Arc<dyn DiskFile>>;
    /// The names in a folder. One that does not exist has none.
    fn list(&self, folder: &Path) -> io::Result<Vec<String>>;
    /// Makes a folder, unless it exists.
    fn make_folder(&self, folder: &Path) -> io::Result<()>;
    /// Replaces `to` in one step.
    fn rename(&self, from: &Path, to: &Path) -> io::Result<()>;
    /// Removes a file.
    fn remove(&self, path: &Path) -> io::Result<()>;
    /// Makes a folder's names durable.
    fn sync_folder(&self, folder: &Path) -> io::Result<()>;
    /// Keeps other processes out until the result is dropped. `None` if another is in.
    fn lock(&self, folder: &Path) -> io::Result<Option<Box<dyn Any>>>;
}

/// An open file. What is written is durable only once it has been synced.
pub trait DiskFile: Send + Sync {
    /// Its length.
    fn size(&self) -> io::Result<u64>;
    /// Returns how many bytes it read, which is 0 at the end.
    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize>;
    /// Writes all of `parts`, one after another.
    fn write_at(&self, parts: &[&[u8]], offset: u64) -> io::Result<()>;
    /// Claims disk space for a stretch that reads as zeros, so that writing there cannot lack it.
    fn allocate(&self, offset: u64, len: u64) -> io::Result<()>;
    /// Cuts it to `len`.
    fn truncate(&self, len: u64) -> io::Result<()>;
    /// Makes its contents and its length durable.
    fn sync(&self) -> io::Result<()>;
}

/// The first `len` bytes of a file, or all of a shorter one.
pub fn read_start(file: Arc<dyn DiskFile>, len: u64) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    Sequential::new(file, 0).take(len).read_to_end(&mut bytes).and(Ok(bytes))
}

/// Reads a file onwards from an offset.
pub struct Sequential(Arc<dyn DiskFile>, u64);

impl Sequential {
    pub fn new(file: Arc<dyn DiskFile>, offset: u64) -> Self {
        Self(file, offset)
    }
}

impl Read for Sequential {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read_at(buffer, self.1).inspect(|&count| self.1 += count as u64)
    }
}

/// The operating system's. What it makes is private to the user, and its errors name their file.
pub struct RealDisk;

fn naming<T>(path: &Path, result: io::Result<T>) -> io::Result<T> {
    result.map_err(|error| io::Error::new(error.kind(), format!("{}: {error}", path.display())))
}

impl Disk for RealDisk {
    fn open(&self, path: &Path, access: Access) -> io::Result<Arc<dyn DiskFile>> {
        let mut options = OpenOptions::new();
        options.read(true).write(access != Access::Read).mode(0o600);
        options.create(access == Access::Create).truncate(access == Access::Create);
        Ok(Arc::new(RealFile { file: naming(path, options.open(path))?, path: path.into() }))
    }

    fn list(&self, folder: &Path) -> io::Result<Vec<String>> {
        let names = fs::read_dir(folder).and_then(|entries| {
            entries.map(|entry| Ok(entry?.file_name().to_string_lossy().into())).collect()
        });
        naming(
            folder,
            names.or_else(|error| {
                if error.kind() == ErrorKind::NotFound { Ok(Vec::new()) } else { Err(error) }
            }),
        )
    }

    fn make_folder(&self, folder: &Path) -> io::Result<()> {
        naming(folder, DirBuilder::new().recursive(true).mode(0o700).create(folder))
    }

    fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        naming(to, fs::rename(from, to))
    }

    fn remove(&self, path: &Path) -> io::Result<()> {
        #[cfg(target_os = "linux")]
        evict_gently(path);
        naming(path, fs::remove_file(path))
    }

    fn sync_folder(&self, folder: &Path) -> io::Result<()> {
        naming(folder, File::open(folder).and_then(|folder| folder.sync_all()))
    }

    /// The lock is on the folder itself, so it needs no file, and dies with the process.
    fn lock(&self, folder: &Path) -> io::Result<Option<Box<dyn Any>>> {
        let handle = naming(folder, File::open(folder))?;
        match handle.try_lock() {
            Ok(()) => Ok(Some(Box::new(handle))),
            Err(fs::TryLockError::WouldBlock) => Ok(None),
            Err(fs::TryLockError::Error(error)) => naming(folder, Err(error)),
        }
    }
}

/// Removing a large file frees all its cached pages in one long call, which on a single core holds
/// up the loop. This frees them beforehand, a little at a time. It is only advice, so it cannot fail.
#[cfg(target_os = "linux")]
fn evict_gently(path: &Path) {
    const STEP_BYTES: u64 = 2 << 20;
    let Ok(file) = File::open(path) else { return };
    for step in 0..file.metadata().map_or(0, |metadata| metadata.len() / STEP_BYTES) {
        let (offset, len) = ((step * STEP_BYTES) as libc::off_t, STEP_BYTES as libc::off_t);
        // SAFETY: the call takes no pointers, and the descriptor is open.
        unsafe { libc::posix_fadvise(file.as_raw_fd(), offset, len, libc::POSIX_FADV_DONTNEED) };
        std::thread::yield_now();
    }
}

struct RealFile {
    file: File,
    path: PathBuf,
}

impl DiskFile for RealFile {
    fn size(&self) -> io::Result<u64> {
        naming(&self.path, self.file.metadata().map(|metadata| metadata.len()))
    }

    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        naming(&self.path, self.file.read_at(buffer, offset))
    }

    fn write_at(&self, parts: &[&[u8]], mut offset: u64) -> io::Result<()> {
        let mut slices: Vec<_> =
            parts.iter().filter(|part| !part.is_empty()).map(|part| IoSlice::new(part)).collect();
        let mut rest = &mut slices[..];
        while !rest.is_empty() {
            // SAFETY: an `IoSlice` has the layout of an `iovec`, and the slices outlive the call.
            let count = unsafe {
                libc::pwritev(
                    self.file.as_raw_fd(),
                    rest.as_ptr().cast(),
                    rest.len() as i32,
                    offset as libc::off_t,
                )
            };
            match (usize::try_from(count), io::Error::last_os_error()) {
                (Ok(0), _) => return naming(&self.path, Err(ErrorKind::WriteZero.into())),
                (Ok(count), _) => {
                    IoSlice::advance_slices(&mut rest, count);
                    offset += count as u64;
                }
                (Err(_), error) if error.kind() == ErrorKind::Interrupted => {}
                (Err(_), error) => return naming(&self.path, Err(error)),
            }
        }
        Ok(())
    }

    #[cfg(target_os = "linux")]
    fn allocate(&self, offset: u64, len: u64) -> io::Result<()> {
        // SAFETY: the call takes no pointers, and the descriptor is open.
        match unsafe {
            libc::posix_fallocate(self.file.as_raw_fd(), offset as libc::off_t, len as libc::off_t)
        } {
            0 => Ok(()),
            code => naming(&self.path, Err(io::Error::from_raw_os_error(code))),
        }
    }

    #[cfg(not(target_os = "linux"))]
    fn allocate(&self, offset: u64, len: u64) -> io::Result<()> {
        self.write_at(&[&vec![0; len as usize]], offset)
    }

    fn truncate(&self, len: u64) -> io::Result<()> {
        naming(&self.path, self.file.set_len(len))
    }

    fn sync(&self) -> io::Result<()> {
        naming(&self.path, self.file.sync_data())
    }
}
