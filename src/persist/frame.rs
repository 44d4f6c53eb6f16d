//! The pieces of a segment: a header, and then one frame for each turn that changed something.

use super::disk::{Sequential, read_start};
use super::manifest::LogId;
use super::{DataError, DiskFile, FORMAT};
use std::io::{self, Read};
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

const SEGMENT_MAGIC: [u8; 8] = *b"aeddylog";
pub const SEGMENT_HEADER_BYTES: u64 = 24;

const FRAME_MAGIC: &[u8; 4] = b"\xaeDY\n";
const FRAME_HEADER_BYTES: usize = 36;

pub fn segment_header(id: LogId) -> Vec<u8> {
    [SEGMENT_MAGIC, FORMAT.to_le_bytes(), id.0.to_le_bytes()].concat()
}

/// Returns the log that the segment says it belongs to.
pub fn read_segment_header(file: &Arc<dyn DiskFile>, path: &Path) -> Result<LogId, DataError> {
    let header = read_start(file.clone(), SEGMENT_HEADER_BYTES)?;
    match header.as_chunks().0 {
        [SEGMENT_MAGIC, version, id] if u64::from_le_bytes(*version) == FORMAT => {
            Ok(LogId(u64::from_le_bytes(*id)))
        }
        _ => Err(DataError::damaged(path, 0, "it does not start as a segment of this format does")),
    }
}

/// A frame with no payload is a *mark*: it only says that more has been synced.
#[derive(Clone, Copy)]
pub struct Header {
    /// The journal's position at the start of the payload.
    pub position: u64,
    /// How far the journal was known to be synced when this was written. Unsynced pages reach the
    /// disk in any order, and this is what tells a hole among them from damage to confirmed data.
    pub synced: u64,
    pub len: u64,
    payload_checksum: u32,
}

impl Header {
    pub fn new(position: u64, synced: u64, payload: &[u8]) -> Self {
        Self {
            position,
            synced,
            len: payload.len() as u64,
            payload_checksum: crc32fast::hash(payload),
        }
    }

    pub fn encode(&self, id: LogId) -> [u8; FRAME_HEADER_BYTES] {
        let mut bytes = [0; FRAME_HEADER_BYTES];
        bytes[..4].copy_from_slice(FRAME_MAGIC);
        bytes[4..28].copy_from_slice(
            [self.position, self.synced, self.len].map(u64::to_le_bytes).as_flattened(),
        );
        bytes[28..32].copy_from_slice(&self.payload_checksum.to_le_bytes());
        let mut checksum = crc32fast::Hasher::new();
        checksum.update(&id.0.to_le_bytes());
        checksum.update(&bytes[..32]);
        bytes[32..].copy_from_slice(&checksum.finalize().to_le_bytes());
        bytes
    }

    fn decode(bytes: &[u8], id: LogId) -> Option<Self> {
        let (&[position, synced, len, ..], _) = bytes.get(4..)?.as_chunks() else { return None };
        let [position, synced, len] = [position, synced, len].map(u64::from_le_bytes);
        let header = Self {
            position,
            synced,
            len,
            payload_checksum: u32::from_le_bytes(*bytes[28..].first_chunk()?),
        };
        (header.encode(id) == *bytes).then_some(header)
    }
}

/// Goes through a segment's sound frames, stepping over whatever lies between them.
pub struct Frames {
    file: Arc<dyn DiskFile>,
    id: LogId,
    size: u64,
    /// Where the last frame ended.
    pub offset: u64,
    window: Vec<u8>,
    window_start: u64,
    /// Whether anything but zeros follows it.
    pub saw_junk: bool,
}

const WINDOW_BYTES: u64 = 1 << 20;

impl Frames {
    pub fn new(file: Arc<dyn DiskFile>, id: LogId) -> io::Result<Self> {
        Ok(Self {
            size: file.size()?,
            file,
            id,
            offset: SEGMENT_HEADER_BYTES,
            window: Vec::new(),
            window_start: 0,
            saw_junk: false,
        })
    }

    pub fn size(&self) -> u64 {
        self.size
    }

    /// The next frame's offset and header.
    pub fn next(&mut self) -> io::Result<Option<(u64, Header)>> {
        let mut at = self.offset;
        self.saw_junk = false;
        while at < self.size {
            if let Some(header) = self.sound_frame_at(at)? {
                self.offset = at + FRAME_HEADER_BYTES as u64 + header.len;
                return Ok(Some((at, header)));
            }
            // Looking for one byte of the magic means that the edge of a window hides none.
            let ahead = self.bytes(at, 4096)?;
            let skip = 1 + memchr::memchr(FRAME_MAGIC[0], &ahead[1..]).unwrap_or(ahead.len() - 1);
            self.saw_junk |= ahead[..skip].iter().fold(0, |any, byte| any | byte) != 0;
            at += skip as u64;
        }
        Ok(None)
    }

    /// Whether a power cut could have made a hole of this stretch. A sector that did not reach the
    /// disk reads as zeros from wherever the log ended when that sector last did.
    pub fn could_be_torn(&mut self, hole: Range<u64>) -> io::Result<bool> {
        /// Every size of sector is a multiple of this.
        const GRAIN: u64 = 64;
        let mut start = hole.start;
        while start < hole.end {
            let len = GRAIN - start % GRAIN;
            if self.bytes(start, len)?.iter().all(|&byte| byte == 0) {
                return Ok(true);
            }
            start += len;
        }
        Ok(false)
    }

    /// The payload of the frame that [`next`](Self::next) has just returned.
    pub fn payload(&mut self, header: &Header) -> io::Result<&[u8]> {
        self.bytes(self.offset - header.len, header.len)
    }

    fn sound_frame_at(&mut self, at: u64) -> io::Result<Option<Header>> {
        let id = self.id;
        let Some(header) = Header::decode(self.bytes(at, FRAME_HEADER_BYTES as u64)?, id) else {
            return Ok(None);
        };
        let payload = self.bytes(at + FRAME_HEADER_BYTES as u64, header.len)?;
        Ok((payload.len() as u64 == header.len
            && crc32fast::hash(payload) == header.payload_checksum)
            .then_some(header))
    }

    /// As much of a stretch as the file has.
    fn bytes(&mut self, start: u64, len: u64) -> io::Result<&[u8]> {
        let len = len.min(self.size - start);
        if start < self.window_start || start + len > self.window_start + self.window.len() as u64 {
            self.window.resize(len.max(WINDOW_BYTES).min(self.size - start) as usize, 0);
            Sequential::new(self.file.clone(), start).read_exact(&mut self.window)?;
            self.window_start = start;
        }
        Ok(&self.window[(start - self.window_start) as usize..][..len as usize])
    }
}
