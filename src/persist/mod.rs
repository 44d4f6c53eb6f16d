//! Keeping data on disk: the log, snapshots, compaction and recovery.
//!
//! `docs/durability.md` says what each mode promises, and `docs/format.md` describes the files.

mod background;
mod check;
pub mod contents;
mod disk;
mod dump;
mod error;
mod folder;
mod frame;
mod helper;
mod import;
mod keeper;
mod load;
mod manifest;
mod orders;
mod progress;
mod recovery;
mod report;
mod schedule;
mod snapshot;
mod writer;

pub use check::check;
pub use disk::{Access, Disk, DiskFile, RealDisk};
pub use error::DataError;
pub use helper::Helpers;
pub use load::open;

/// The version of everything that is stored. A build refuses data of a higher one.
const FORMAT: u64 = 1;
