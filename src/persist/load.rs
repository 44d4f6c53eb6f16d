//! Starting up: finding the newest data in `dir`, whichever mode wrote it, and going on from there.

use super::dump::{Author, Dump};
use super::error::OnDamage;
use super::folder::Folder;
use super::import::import;
use super::keeper::Keeper;
use super::manifest::Manifest;
use super::recovery::recover;
use super::snapshot::{Origin, Snapshot};
use super::{DataError, Disk, Helpers};
use crate::engine::Engine;
use crate::state::State;
use std::sync::Arc;
use std::time::Instant;

/// Loads the data that the engine's settings point to, and from then on keeps it as they say.
pub fn open(engine: &mut Engine, disk: Arc<dyn Disk>, helpers: Helpers) -> Result<(), DataError> {
    engine.state.keyspace.events.wanted = Default::default();
    let (started, mut keeper) = (Instant::now(), keeper_for(&engine.state, disk, helpers)?);
    let config = engine.config().clone();
    if config.appendonly || !config.save_rules().is_empty() || keeper.finds_data()? {
        keeper.lock()?;
    }

    let author = keeper.dump.author()?;
    let dump = (author == Author::Us)
        .then(|| Snapshot::open(&*keeper.folder.disk, &keeper.dump.path, &engine.state))
        .transpose()?;
    let manifest = keeper.folder.read_manifest()?;
    let origin = dump.as_ref().map(|dump| dump.origin);
    keeper.last_saved_ms = origin.map_or(0, |origin| origin.saved_ms);
    keeper.last_log = manifest.as_ref().map(|manifest| manifest.id);

    let (mut recovered, mut imported) = (None, None);
    let source = match (newer_log(&keeper, manifest, origin)?, dump) {
        (Some(manifest), _) => {
            recovered = Some(recover(engine, &keeper.folder, manifest, &mut OnDamage::Stop)?);
            Some(&keeper.folder.path)
        }
        (None, Some(dump)) => {
            if !dump.origin.log_had_ended {
                log::warn!(
                    "{} was saved beside a log that is not here. Unless you are restoring a backup, it lacks all later writes",
                    keeper.dump.path.display()
                );
            }
            dump.load(&mut engine.state)?;
            Some(&keeper.dump.path)
        }
        (None, None) => {
            imported = import(engine, &keeper.dump)?;
            imported.as_ref()
        }
    };
    engine.forget_lapsed_keys();
    let state = &mut engine.state;
    match source {
        Some(path) => log::info!(
            "Loaded {} keys from {} in {:.1?}",
            state.keyspace.key_count(),
            path.display(),
            started.elapsed()
        ),
        None => log::info!(
            "Starting empty: {} holds no data of aeddy's",
            keeper.folder.parent.display()
        ),
    }
    if author == Author::Another && imported.is_none() {
        log::warn!(
            "Not loading {}, which aeddy did not write, since there is data of its own. It is never overwritten",
            keeper.dump.path.display()
        );
    }

    if config.appendonly {
        let log = match recovered {
            Some(recovered) => recovered.resume(&keeper.folder, keeper.helpers.clone())?,
            None => keeper.create_log(state)?,
        };
        keeper.start_logging(state, log);
    } else if let Some(torn) = recovered.and_then(|recovered| recovered.torn_end(&keeper.folder)) {
        log::warn!("Ignoring {torn}");
    }
    log::info!("{}", keeper.describe(&config));
    keeper.effects_saved = state.journal.effects();
    state.store = Some(Box::new(keeper));
    state.reset_stats();
    state.follow_config();
    Ok(())
}

pub(super) fn keeper_for(
    state: &State,
    disk: Arc<dyn Disk>,
    helpers: Helpers,
) -> Result<Keeper, DataError> {
    let folder = Folder::new(disk, &std::path::absolute(&state.config.dir)?);
    Ok(Keeper::new(Dump::new(folder, &state.config.dbfilename), helpers, state.clock.unix_ms()))
}

/// The log, unless there is none or the dump that has this `origin` is newer.
pub(super) fn newer_log(
    keeper: &Keeper,
    log: Option<Manifest>,
    origin: Option<Origin>,
) -> Result<Option<Manifest>, DataError> {
    match (&log, origin) {
        (Some(manifest), Some(dump)) if dump.log == Some(manifest.id) => {
            Ok(log.filter(|_| !dump.log_had_ended))
        }
        (Some(manifest), Some(dump)) if dump.saved_ms > manifest.created_ms => {
            Err(DataError::TwoHistories {
                dump: keeper.dump.path.clone(),
                log: keeper.folder.path.clone(),
            })
        }
        _ => Ok(log),
    }
}
