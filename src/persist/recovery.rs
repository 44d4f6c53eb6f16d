//! Reading the log back: the snapshot, then every frame in order.
//!
//! The first hole ends the replay. If any frame after it says that the log had been synced past the
//! hole, confirmed data is gone, and that is damage. So is a hole with frames after it that no power
//! cut could have made. Anything else is the torn end of unsynced writes, and is cut off.

use super::disk::Sequential;
use super::error::OnDamage;
use super::folder::Folder;
use super::frame::{self, Frames, Header, SEGMENT_HEADER_BYTES};
use super::manifest::Manifest;
use super::progress::Progress;
use super::snapshot::Snapshot;
use super::writer::{LogWriter, Segment};
use super::{Access, DataError, Helpers};
use crate::engine::{Engine, ReplayError};
use std::collections::VecDeque;
use std::io::{self, Read};
use std::path::Path;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Place {
    segment: u64,
    offset: u64,
}

/// A log that has been replayed. Nothing on disk has been touched so far.
pub struct Recovered {
    manifest: Manifest,
    snapshot_bytes: u64,
    position: u64,
    /// For each segment, where its last replayed frame ends, and its size.
    extents: Vec<(u64, u64)>,
    /// The end of the last frame that was replayed.
    end: Place,
    hole: Option<Place>,
    /// The frames not known to be synced: the position at which each ends, and its place.
    unsynced: VecDeque<(u64, Place)>,
}

pub fn recover(
    engine: &mut Engine,
    folder: &Folder,
    manifest: Manifest,
    on_damage: &mut OnDamage,
) -> Result<Recovered, DataError> {
    let path = folder.snapshot(manifest.first);
    let mut recovered = Recovered {
        snapshot_bytes: 0,
        position: manifest.position,
        extents: Vec::new(),
        end: Place { segment: manifest.first, offset: SEGMENT_HEADER_BYTES },
        hole: None,
        unsynced: VecDeque::new(),
        manifest,
    };
    if let Some(snapshot) =
        on_damage.tolerate(Snapshot::open(&*folder.disk, &path, &engine.state))?
    {
        if snapshot.origin.log != Some(recovered.manifest.id) {
            on_damage.found(DataError::damaged(&path, 0, "it belongs to another log"))?;
        }
        recovered.snapshot_bytes = snapshot.size;
        on_damage.tolerate(snapshot.load(&mut engine.state))?;
    }
    for segment in recovered.manifest.segments() {
        let result = recovered.replay_segment(engine, folder, segment, on_damage);
        on_damage.tolerate(result)?;
    }
    Ok(recovered)
}

impl Recovered {
    fn replay_segment(
        &mut self,
        engine: &mut Engine,
        folder: &Folder,
        segment: u64,
        on_damage: &mut OnDamage,
    ) -> Result<(), DataError> {
        let path = folder.segment(segment);
        let file = folder
            .disk
            .open(&path, Access::Read)
            .map_err(|error| DataError::opening(&path, error))?;
        if on_damage
            .tolerate(frame::read_segment_header(&file, &path))?
            .is_some_and(|id| id != self.manifest.id)
        {
            on_damage.found(DataError::damaged(&path, 16, "it belongs to another log"))?;
        }
        let mut frames = Frames::new(file, self.manifest.id)?;
        let (mut progress, mut end) = (Progress::new(&path, frames.size()), SEGMENT_HEADER_BYTES);

        while let Some((offset, header)) = frames.next()? {
            progress.reached(offset);
            let is_altered =
                self.hole.is_none() && offset != end && !frames.could_be_torn(end..offset)?;
            if offset != end {
                self.hole.get_or_insert(Place { segment, offset: end });
            } else if header.position != self.position {
                self.hole.get_or_insert(self.end);
            }
            if let Some(hole) = self.hole {
                if header.synced <= self.position
                    && !is_altered
                    && matches!(on_damage, OnDamage::Stop)
                {
                    continue;
                }
                let problem = "a frame is missing or fails its checksum, and it is not the last";
                on_damage.found(DataError::damaged(
                    &folder.segment(hole.segment),
                    hole.offset,
                    problem,
                ))?;
                self.hole = None;
            }
            if let Err(problem) = engine.replay(frames.payload(&header)?) {
                on_damage.found(unreplayable(&path, offset, problem))?;
            }
            end = frames.offset;
            self.note_replayed(header, Place { segment, offset }, end);
        }
        if frames.saw_junk {
            self.hole.get_or_insert(Place { segment, offset: end });
        }
        self.extents.push((end, frames.size()));
        Ok(())
    }

    fn note_replayed(&mut self, header: Header, place: Place, end: u64) {
        self.position = header.position.saturating_add(header.len);
        self.end = Place { offset: end, ..place };
        self.unsynced.push_back((self.position, place));
        while self.unsynced.pop_front_if(|(position, _)| *position < header.synced).is_some() {}
    }

    /// The torn end, if there is one, for people to read.
    pub fn torn_end(&self, folder: &Folder) -> Option<String> {
        self.hole.map(|hole| {
            format!(
                "a torn write at offset {} of {}",
                hole.offset,
                folder.segment(hole.segment).display()
            )
        })
    }

    /// Cuts off what was not replayed, and makes the rest durable, since it is about to be served.
    pub fn resume(self, folder: &Folder, helpers: Helpers) -> io::Result<LogWriter> {
        let first_unsynced = self.unsynced.front().map(|&(_, place)| place);
        let mut last = None;
        for (segment, &(end, size)) in self.manifest.segments().zip(&self.extents) {
            let path = folder.segment(segment);
            let file = folder.disk.open(&path, Access::Write)?;
            if size > end {
                match self.hole {
                    Some(hole) if hole.segment <= segment => log::warn!(
                        "Cutting a torn tail of {} bytes off {} at offset {end}",
                        size - end,
                        path.display()
                    ),
                    _ => log::info!(
                        "Cutting a zero-filled tail of {} bytes off {} at offset {end}",
                        size - end,
                        path.display()
                    ),
                }
                file.truncate(end)?;
            }
            // After a failed sync, the kernel may keep pages that read well but that it will never
            // write. Writing them again makes this sync mean what it says.
            let start = first_unsynced.filter(|place| place.segment <= segment);
            let mut offset = start.map_or(end, |place| {
                if place.segment == segment { place.offset } else { SEGMENT_HEADER_BYTES }
            });
            while offset < end {
                let mut piece = vec![0; (end - offset).min(1 << 20) as usize];
                Sequential::new(file.clone(), offset).read_exact(&mut piece)?;
                file.write_at(&[&piece], offset)?;
                offset += piece.len() as u64;
            }
            file.sync()?;
            last = Some(Segment::ending_at(file, end));
        }
        // The manifest that was read may be one whose renaming was never synced.
        folder.disk.sync_folder(&folder.path)?;
        let mut writer = LogWriter::new(
            self.manifest,
            last.ok_or(io::ErrorKind::NotFound)?,
            self.position,
            helpers,
        );
        writer.snapshot_bytes = self.snapshot_bytes;
        writer.earlier_bytes = self.extents.iter().rev().skip(1).map(|&(end, _)| end).sum();
        Ok(writer)
    }
}

/// A sound frame can fail to replay only if the settings have changed, or something before it is lost.
fn unreplayable(path: &Path, offset: u64, failure: ReplayError) -> DataError {
    match failure {
        ReplayError::NoSuchDatabase => DataError::TooFewDatabases { file: path.into() },
        ReplayError::Other(problem) => {
            DataError::damaged(path, offset, format!("a frame cannot be replayed: {problem}"))
        }
    }
}
