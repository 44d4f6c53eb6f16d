//! `aeddy check`: verifying a data folder, and salvaging a damaged one.

use super::dump::Author;
use super::error::OnDamage;
use super::folder::{self, Folder};
use super::frame::{Frames, read_segment_header};
use super::keeper::Keeper;
use super::load::{keeper_for, newer_log};
use super::manifest::Manifest;
use super::recovery::recover;
use super::snapshot::Snapshot;
use super::{Access, DataError, Helpers, RealDisk};
use crate::config::{Config, MAX_DATABASES};
use crate::engine::Engine;
use crate::state::Clock;
use std::io;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::Arc;

/// Reads all the data in a folder as a start would, and returns a report for people. `path` is the
/// folder, or the snapshot in it if that has another name than `dump.rdb`.
///
/// Without `repair` it changes nothing, and damage is an error. With it, whatever can still be read
/// is written anew, and the damaged files are kept beside it.
pub fn check(path: &Path, repair: bool) -> Result<String, DataError> {
    let config = config_for(std::path::absolute(path)?);
    let new_engine = || Engine::new(config.clone(), Clock::system(), 0);
    let (mut from_log, mut from_dump) = (new_engine(), new_engine());
    let mut keeper =
        keeper_for(&from_log.state, Arc::new(RealDisk), Helpers::Stepped(Rc::new(|_| true)))?;
    keeper.lock()?;
    let (mut report, mut dump_losses, mut log_losses) = (Vec::new(), Vec::new(), Vec::new());

    let mut on_damage = if repair { OnDamage::Salvage(&mut dump_losses) } else { OnDamage::Stop };
    let mut origin = None;
    if keeper.dump.author()? == Author::Us
        && let Some(dump) =
            on_damage.tolerate(Snapshot::open(&RealDisk, &keeper.dump.path, &from_dump.state))?
    {
        origin = Some(dump.origin);
        on_damage.tolerate(dump.load(&mut from_dump.state))?;
        report.push(summary(&keeper.dump.path, &from_dump));
    }

    let mut on_damage = if repair { OnDamage::Salvage(&mut log_losses) } else { OnDamage::Stop };
    let manifest = match on_damage.tolerate(keeper.folder.read_manifest())? {
        Some(manifest) => manifest,
        None => Some(guess_manifest(&keeper.folder, &from_log)?),
    };
    (keeper.last_log, keeper.last_saved_ms) =
        (manifest.as_ref().map(|log| log.id), origin.map_or(0, |dump| dump.saved_ms));
    let log = newer_log(&keeper, manifest, origin)?;
    let has_log = log.is_some();
    if let Some(manifest) = log {
        let recovered = recover(&mut from_log, &keeper.folder, manifest, &mut on_damage)?;
        report.push(summary(&keeper.folder.path, &from_log));
        report.extend(
            recovered
                .torn_end(&keeper.folder)
                .map(|torn| format!("The log ends in {torn}, which a start cuts off")),
        );
    }
    if report.is_empty() && dump_losses.is_empty() {
        return Err(io::Error::other(format!("{} holds no data of aeddy's", path.display())).into());
    }

    if !log_losses.is_empty() {
        report.push(format!("The original log is kept in {}", copy_log(&keeper.folder)?.display()));
        keeper.create_log(&from_log.state)?.close()?;
    }
    if !dump_losses.is_empty() {
        report.push(format!(
            "The original snapshot is kept as {}",
            keep_dump(&mut keeper, (!has_log).then_some(&mut from_dump))?.display()
        ));
    }
    Ok(conclude(report, [dump_losses, log_losses].concat()))
}

fn config_for(mut dir: PathBuf) -> Config {
    let mut config = Config { databases: MAX_DATABASES, ..Config::default() };
    if dir.is_file() {
        config.dbfilename = dir.file_name().unwrap_or_default().into();
        dir.pop();
    } else if dir.ends_with(folder::NAME) && !dir.join(folder::NAME).exists() {
        dir.pop();
    }
    Config { dir, ..config }
}

fn summary(path: &Path, engine: &Engine) -> String {
    format!("{}: {} keys", path.display(), engine.state.keyspace.key_count())
}

fn conclude(mut report: Vec<String>, losses: Vec<String>) -> String {
    const MOST_SHOWN: usize = 20;
    report.extend(losses.iter().take(MOST_SHOWN).map(|loss| format!("Damage: {loss}")));
    report.push(match losses.len() {
        0 => "OK".into(),
        count => format!(
            "Repaired, after damage in {count} places. What a damaged frame held is lost. So are the keys after \
             damage in a snapshot, and if its checksum was wrong, a value may have been altered"
        ),
    });
    report.join("\n")
}

/// What the manifest must have said, going by the other files.
fn guess_manifest(folder: &Folder, engine: &Engine) -> Result<Manifest, DataError> {
    let (snapshots, segments) = (folder.numbers("rdb")?, folder.numbers("log")?);
    let first = snapshots.last().or(segments.first()).copied().unwrap_or(1);
    let from_segment = |&number: &u64| {
        let path = folder.segment(number);
        read_segment_header(&folder.disk.open(&path, Access::Read).ok()?, &path).ok()
    };
    let from_snapshot =
        || Snapshot::open(&RealDisk, &folder.snapshot(first), &engine.state).ok()?.origin.log;
    let id = segments.iter().rev().find_map(from_segment).or_else(from_snapshot);
    let id = id.ok_or_else(|| {
        io::Error::other(format!("nothing in {} can be read", folder.path.display()))
    })?;
    let first_frame = || {
        Some(
            Frames::new(folder.disk.open(&folder.segment(first), Access::Read).ok()?, id)
                .ok()?
                .next()
                .ok()??
                .1,
        )
    };
    let position = first_frame().map_or(0, |header| header.position);
    Ok(Manifest {
        id,
        created_ms: u64::MAX,
        position,
        first,
        last: segments.last().map_or(first, |&last| last.max(first)),
    })
}

fn copy_log(folder: &Folder) -> io::Result<PathBuf> {
    let copy = folder.free_name(&folder.path, "damaged")?;
    folder.disk.make_folder(&copy)?;
    for name in folder.disk.list(&folder.path)? {
        copy_file(&folder.path.join(&name), &copy.join(&name))?;
    }
    folder.disk.sync_folder(&copy)?;
    folder.disk.sync_folder(&folder.parent).and(Ok(copy))
}

/// A dump that is the only data is replaced by what was `salvaged`. One beside a log just goes.
fn keep_dump(keeper: &mut Keeper, salvaged: Option<&mut Engine>) -> io::Result<PathBuf> {
    let Some(engine) = salvaged else { return keeper.dump.set_aside("damaged") };
    let copy = keeper.folder.free_name(&keeper.dump.path, "damaged")?;
    copy_file(&keeper.dump.path, &copy)?;
    keeper.folder.disk.sync_folder(&keeper.folder.parent)?;
    keeper.save(&mut engine.state).and(Ok(copy))
}

/// The original keeps its name until its successor is whole, so a crash in between loses nothing.
fn copy_file(from: &Path, to: &Path) -> io::Result<()> {
    std::fs::copy(from, to)?;
    std::fs::File::open(to)?.sync_all()
}
