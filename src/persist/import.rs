//! Reading the files that Redis or Valkey left in `dir`. They are never changed.

use super::disk::{Sequential, read_start};
use super::dump::{Author, Dump};
use super::progress::Progress;
use super::{Access, DataError, Disk, contents};
use crate::config::Config;
use crate::engine::{Engine, Steps};
use crate::rdb::{FileReader, Item};
use crate::resp::{parse_digits, split_words};
use crate::state::ClientId;
use std::ffi::OsStr;
use std::io::{self, BufRead, BufReader, ErrorKind};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

/// Returns the first file that was read, or `None` if there is nothing to import.
pub fn import(engine: &mut Engine, dump: &Dump) -> Result<Option<PathBuf>, DataError> {
    let disk = &*dump.folder.disk;
    let log = log_files(disk, &dump.folder.parent, engine.config())?;
    let files = match (dump.author()? == Author::Another, log.last()) {
        (false, _) => log,
        (true, Some(last)) if engine.config().appendonly && !is_outdated(engine, last, dump) => log,
        (true, last) => {
            if let Some(last) = last {
                log::warn!(
                    "Passing over {}, since Redis's snapshot is newer or appendonly is no",
                    last.display()
                );
            }
            vec![dump.path.clone()]
        }
    };
    for (index, file) in files.iter().enumerate() {
        let id = engine.connect_replayer();
        let outcome = read(engine, id, disk, file, *file != dump.path);
        engine.disconnect(id);
        match outcome.map_err(refusal(file))? {
            0 => {}
            // Redis stopped in the middle of a write, which it never confirmed.
            left if index + 1 == files.len() => {
                log::warn!(
                    "Ignoring {left} bytes of an unfinished write at the end of {}",
                    file.display()
                )
            }
            _ => return Err(refusal(file)(io::Error::other("it ends in the middle of a write"))),
        }
    }
    Ok(files.into_iter().next())
}

fn refusal(file: &Path) -> impl Fn(io::Error) -> DataError {
    |error| DataError::Import { file: file.into(), problem: error.to_string() }
}

/// The files of Redis's log, in order: those in its manifest, or the one file of Redis 6.
fn log_files(disk: &dyn Disk, dir: &Path, config: &Config) -> Result<Vec<PathBuf>, DataError> {
    let (folder, name) = (dir.join(&config.redis_log_folder), &config.redis_log_name);
    let manifest = folder.join(name).with_added_extension("manifest");
    let text = match disk.open(&manifest, Access::Read).and_then(|file| read_start(file, 1 << 20)) {
        Err(error) if error.kind() == ErrorKind::NotFound && disk.list(&folder)?.is_empty() => {
            let is_there = disk.list(dir)?.iter().any(|found| Path::new(found) == name);
            return Ok(is_there.then(|| dir.join(name)).into_iter().collect());
        }
        text => text.map_err(refusal(&manifest))?,
    };
    let mut files = Vec::new();
    for line in text
        .split(|&byte| byte == b'\n')
        .filter(|line| !matches!(line.trim_ascii(), [] | [b'#', ..]))
    {
        let words = split_words(line).unwrap_or_default();
        let value = |name: &[u8]| {
            words.as_chunks().0.iter().find(|[key, _]| **key == *name).map(|[_, value]| &**value)
        };
        let file = value(b"file").filter(|file| !file.contains(&b'/'));
        match (file.map(|file| folder.join(OsStr::from_bytes(file))), value(b"type")) {
            (Some(base), Some(b"b")) => files.insert(0, base),
            (Some(increment), Some(b"i")) => files.push(increment),
            (Some(_), Some(b"h")) => {}
            _ => return Err(refusal(&manifest)(io::Error::other("a line of it makes no sense"))),
        }
    }
    Ok(files)
}

/// Whether the snapshot was begun after the log's last write, as when the log had been turned off.
fn is_outdated(engine: &Engine, log: &Path, dump: &Dump) -> bool {
    let begun_at = || {
        let mut reader = FileReader::of_redis(Sequential::new(
            dump.folder.disk.open(&dump.path, Access::Read).ok()?,
            0,
        ));
        while let Item::Fact { name, value } =
            reader.next(engine.state.stream_defaults()).ok()??
        {
            if name == b"ctime" {
                return SystemTime::UNIX_EPOCH
                    .checked_add(Duration::from_secs(parse_digits(&value)?));
            }
        }
        None
    };
    let written_at = log.metadata().and_then(|file| file.modified()).ok();
    begun_at().zip(written_at).is_some_and(|(begun_at, written_at)| begun_at > written_at)
}

/// A file of a log holds a snapshot, commands, or the one and then the other. Returns how many bytes
/// at its end are not a whole step.
fn read(
    engine: &mut Engine,
    id: ClientId,
    disk: &dyn Disk,
    path: &Path,
    is_log: bool,
) -> io::Result<usize> {
    let file = disk.open(path, Access::Read)?;
    let input = Progress::new(path, file.size()?).reading(Sequential::new(file, 0));
    let mut input = BufReader::with_capacity(256 << 10, input);
    if !is_log || input.fill_buf()?.first().is_some_and(u8::is_ascii_uppercase) {
        let (defaults, keyspace) = (engine.state.stream_defaults(), &mut engine.state.keyspace);
        contents::load(&mut FileReader::of_redis(&mut input), keyspace, defaults, |_, _| ())?;
    }
    let mut steps = Steps::default();
    while is_log && let bytes @ [_, ..] = input.fill_buf()? {
        steps.extend(bytes);
        input.consume(input.buffer().len());
        while let Some(step) = steps.next().map_err(io::Error::other)? {
            engine.apply(id, &step).map_err(io::Error::other)?;
        }
    }
    Ok(steps.unfinished_bytes())
}
