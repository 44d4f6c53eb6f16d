//! Snapshots that the loop does not wait for: BGSAVE, and compacting the log.
//!
//! The loop hands copies of keys to a helper a slice at a time, and the helper does all the encoding
//! and all the file work. Compaction first has the helper add a segment to the log. The snapshot is
//! of the moment at which the log moves on to that segment, and replaces everything before it.

use super::dump::Dump;
use super::folder::Folder;
use super::helper::{Helper, Helpers};
use super::manifest::Manifest;
use super::snapshot::{Draft, Origin};
use super::writer::{LogWriter, Segment};
use crate::state::State;
use std::io;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

/// The walk waits when the helper is this many slices behind, so that copies do not pile up.
const MAX_QUEUED_SLICES: usize = 4;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    Save,
    Compaction,
}

/// What the helper does with a draft once it has every key.
type Finish = Box<dyn FnOnce(Draft) -> io::Result<Outcome> + Send>;

enum Stage {
    /// The helper is adding a segment.
    AddingSegment,
    /// The log moves on to it as soon as the present one has been written in full.
    Switching(Segment, Manifest),
    Walking(Finish),
    Finishing,
}

pub enum Outcome {
    Saved,
    Compacted { manifest: Manifest, snapshot_bytes: u64 },
}

enum News {
    SegmentAdded(Segment, Manifest),
    SliceWritten,
    Ended(io::Result<Outcome>),
}

struct Job {
    purpose: Purpose,
    stage: Stage,
    started_at: Duration,
    /// A start prefers the log to a dump taken beside it, so the log must never hold less.
    needs_synced: u64,
}

/// A job that is over.
pub struct Ended {
    pub purpose: Purpose,
    pub took: Duration,
    pub result: io::Result<Outcome>,
}

pub struct Background {
    /// Its state is the draft, or the error that ended it.
    helper: Helper<Option<io::Result<Draft>>, News>,
    job: Option<Job>,
    is_cancelled: Arc<AtomicBool>,
}

impl Background {
    pub fn new(helpers: Helpers) -> Self {
        Self {
            helper: Helper::new("aeddy-snapshot", helpers),
            job: None,
            is_cancelled: Arc::default(),
        }
    }

    /// What is under way, and the uptime at which it began.
    pub fn running(&self) -> Option<(Purpose, Duration)> {
        self.job.as_ref().map(|job| (job.purpose, job.started_at))
    }

    /// Whether [`turn`](Self::turn) has something to do without waiting for the helper.
    pub fn has_work(&self, synced: u64) -> bool {
        let is_walking =
            |job: &Job| matches!(job.stage, Stage::Walking(_)) && job.needs_synced <= synced;
        self.job.as_ref().is_some_and(is_walking) && self.helper.unanswered() < MAX_QUEUED_SLICES
    }

    pub fn start_save(&mut self, state: &mut State, dump: Dump, origin: Origin) {
        self.begin_capture(state, &dump.folder, dump.path.clone(), origin);
        let stage = Stage::Walking(Box::new(move |draft| {
            dump.publish(draft, origin).and(Ok(Outcome::Saved))
        }));
        self.job = Some(Job {
            purpose: Purpose::Save,
            stage,
            started_at: state.clock.uptime(),
            needs_synced: state.journal.binding(),
        });
    }

    pub fn start_compaction(&mut self, state: &State, folder: Folder, log: &LogWriter) {
        let manifest = Manifest { last: log.manifest.last + 1, ..log.manifest.clone() };
        self.helper.submit(move |_| match folder.add_segment(&manifest) {
            Ok(segment) => News::SegmentAdded(segment, manifest),
            Err(error) => News::Ended(Err(error)),
        });
        self.job = Some(Job {
            purpose: Purpose::Compaction,
            stage: Stage::AddingSegment,
            started_at: state.clock.uptime(),
            needs_synced: 0,
        });
    }

    fn begin_capture(&mut self, state: &mut State, folder: &Folder, path: PathBuf, origin: Origin) {
        state.keyspace.begin_capture();
        let preamble = (origin, state.keyspace.copy_schedules());
        let (disk, is_cancelled) = (folder.disk.clone(), self.is_cancelled.clone());
        self.helper.submit(move |draft| {
            *draft = Some(Draft::begin(&disk, &path, preamble, is_cancelled));
            News::SliceWritten
        });
    }

    /// Call it between steps, after the log has had its turn.
    pub fn turn(
        &mut self,
        state: &mut State,
        folder: &Folder,
        log: Option<&mut LogWriter>,
    ) -> Option<Ended> {
        let mut job = self.job.take()?;
        while let Some(news) = self.helper.take_news() {
            match news {
                News::SegmentAdded(segment, manifest) => {
                    job.stage = Stage::Switching(segment, manifest)
                }
                News::SliceWritten => {}
                News::Ended(result) => {
                    return Some(Ended {
                        purpose: job.purpose,
                        took: state.clock.uptime() - job.started_at,
                        result,
                    });
                }
            }
        }
        job.stage = match (job.stage, log) {
            (Stage::Switching(segment, manifest), Some(log)) if log.write_error.is_none() => {
                log.switch_to(segment, manifest.clone());
                self.snapshot_log(
                    state,
                    folder.clone(),
                    Manifest { position: log.written, first: manifest.last, ..manifest },
                )
            }
            (stage, Some(log)) if log.synced < job.needs_synced => {
                log.is_sync_wanted = true;
                stage
            }
            (Stage::Walking(finish), _) if self.helper.unanswered() < MAX_QUEUED_SLICES => {
                self.walk(state, finish)
            }
            (stage, _) => stage,
        };
        self.job = Some(job);
        None
    }

    /// `manifest` is what the log will be once the snapshot is whole.
    fn snapshot_log(&mut self, state: &mut State, folder: Folder, manifest: Manifest) -> Stage {
        let origin = Origin {
            log: Some(manifest.id),
            log_had_ended: false,
            saved_ms: state.clock.unix_ms(),
        };
        self.begin_capture(state, &folder, folder.snapshot(manifest.first), origin);
        Stage::Walking(Box::new(move |draft| {
            let snapshot_bytes = draft.finish(|| Ok(()))?;
            folder.commit(&manifest).and(Ok(Outcome::Compacted { manifest, snapshot_bytes }))
        }))
    }

    fn walk(&mut self, state: &mut State, finish: Finish) -> Stage {
        let (copies, is_complete) = state.keyspace.continue_capture();
        self.helper.submit(move |draft| {
            if let Some(Ok(writing)) = draft
                && let Err(error) =
                    copies.iter().try_for_each(|copy| writing.add(copy.db, &copy.key, &copy.record))
            {
                *draft = Some(Err(error));
            }
            News::SliceWritten
        });
        if !is_complete {
            return Stage::Walking(finish);
        }
        state.end_capture();
        self.helper.submit(|draft| {
            News::Ended(
                draft.take().unwrap_or(Err(io::ErrorKind::NotFound.into())).and_then(finish),
            )
        });
        Stage::Finishing
    }

    /// Ends whatever is under way, and waits until the helper has let go of the files. A compaction
    /// may have got to its commit unheard, so none may follow a cancelled one on the same log.
    pub fn cancel(&mut self, state: &mut State) -> Option<Purpose> {
        let job = self.job.take()?;
        self.is_cancelled.store(true, Ordering::Relaxed);
        self.helper.submit(|draft| {
            *draft = None;
            News::SliceWritten
        });
        while self.helper.wait_for_news().is_some() {}
        self.is_cancelled.store(false, Ordering::Relaxed);
        state.end_capture();
        Some(job.purpose)
    }
}
