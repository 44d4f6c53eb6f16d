//! The one small file that says which others make up the log. Replacing it is the only commit.

use super::{DataError, FORMAT};
use std::ops::RangeInclusive;
use std::path::Path;

/// Tells one log from every other. It is random and seeds the frames' checksums, so a client cannot
/// put something in a message that recovery would take for a frame.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LogId(pub u64);

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Manifest {
    pub id: LogId,
    pub created_ms: u64,
    /// The journal's position at the snapshot.
    pub position: u64,
    /// The number of the snapshot, and of the first segment after it.
    pub first: u64,
    pub last: u64,
}

impl Manifest {
    pub fn segments(&self) -> RangeInclusive<u64> {
        self.first..=self.last
    }

    pub fn encode(&self) -> String {
        let Self { id: LogId(id), created_ms, position, first, last } = self;
        let text = format!(
            "aeddy-log {FORMAT}\nid {id}\ncreated-ms {created_ms}\nposition {position}\nfirst {first}\nlast {last}\n"
        );
        format!("{text}crc32 {}\n", crc32fast::hash(text.as_bytes()))
    }

    pub fn decode(bytes: &[u8], file: &Path) -> Result<Self, DataError> {
        let text = String::from_utf8_lossy(bytes);
        let field = |name: &str| {
            text.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(' ')?.parse().ok())
        };
        DataError::check_format(file, field("aeddy-log").unwrap_or(FORMAT))?;
        let read = || {
            let (id, created_ms) = (LogId(field("id")?), field("created-ms")?);
            Some(Self {
                id,
                created_ms,
                position: field("position")?,
                first: field("first")?,
                last: field("last")?,
            })
        };
        let manifest =
            read().filter(|manifest| manifest.encode() == text && manifest.first <= manifest.last);
        manifest.ok_or_else(|| DataError::damaged(file, 0, "its checksum or its layout is wrong"))
    }
}
