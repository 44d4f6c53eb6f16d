//! The file that SAVE writes. Its name is one that Redis uses too, so it may hold someone else's data.

use super::Access;
use super::disk::read_start;
use super::folder::Folder;
use super::snapshot::{Draft, Origin};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

#[derive(Clone)]
pub struct Dump {
    pub folder: Folder,
    pub path: PathBuf,
}

#[derive(PartialEq, Eq)]
pub enum Author {
    Nobody,
    Us,
    Another,
}

impl Dump {
    pub fn new(folder: Folder, name: &Path) -> Self {
        Self { path: folder.parent.join(name), folder }
    }

    /// Ours start with two fields of ours, so damage to one does not make a file look foreign.
    pub fn author(&self) -> io::Result<Author> {
        let file = match self.folder.disk.open(&self.path, Access::Read) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Author::Nobody),
            file => file?,
        };
        let start = read_start(file, 48)?;
        let has = |field: &[u8]| memchr::memmem::find(&start, field).is_some();
        let is_ours = has(b"\x0caeddy-format") || has(b"\x0daeddy-version");
        // Emptied, cut very short or zeroed, it may well have been ours, and must not be passed over.
        let is_wiped = b"REDIS0014\xfa\x0caeddy-format".starts_with(&start)
            || start.iter().all(|&byte| byte == 0);
        Ok(if is_ours || is_wiped { Author::Us } else { Author::Another })
    }

    /// Puts a draft in its place, and does away with a log that it outdates.
    pub fn publish(&self, draft: Draft, origin: Origin) -> io::Result<()> {
        draft.finish(|| {
            if self.author()? == Author::Another {
                self.set_aside("foreign").map(drop)
            } else {
                Ok(())
            }
        })?;
        self.folder.disk.sync_folder(&self.folder.parent)?;
        if origin.log_had_ended
            && let Err(error) = self.folder.retire()
        {
            log::warn!("Cannot remove the log that {} replaces: {error}", self.path.display());
        }
        Ok(())
    }

    /// Renames the file to a name that is free, and returns that.
    pub fn set_aside(&self, label: &str) -> io::Result<PathBuf> {
        let aside = self.folder.free_name(&self.path, label)?;
        self.folder.disk.rename(&self.path, &aside)?;
        self.folder.disk.sync_folder(&self.folder.parent)?;
        log::warn!("Moved the {label} {} to {}", self.path.display(), aside.display());
        Ok(aside)
    }
}
