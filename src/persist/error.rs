//! What is wrong with stored data, and what to do about it.

use super::FORMAT;
use std::io;
use std::path::{Path, PathBuf};

/// Why data could not be opened. Nothing on disk has been lost by trying.
#[derive(Debug, thiserror::Error)]
#[expect(missing_docs, reason = "the messages say what each variant and field is")]
pub enum DataError {
    #[error(
        "{} is damaged at offset {offset}: {problem}. Nothing was changed. {}", file.display(), advice(file))]
    Damaged { file: PathBuf, offset: u64, problem: String },

    #[error("{} is missing. Nothing was changed. {}", file.display(), advice(file))]
    Missing { file: PathBuf },

    #[error(
        "{} has format version {version} at offset 0, and this build reads up to {FORMAT}. \
         Nothing was changed. Run a newer aeddy",
        file.display()
    )]
    NewerFormat { file: PathBuf, version: u64 },

    #[error("{} uses a database that `databases` leaves out. Nothing was changed. Raise it", file.display())]
    TooFewDatabases { file: PathBuf },

    #[error(
        "{} was saved after the log in {} was started, but not from that log, so either may be the \
         data that you want. Nothing was changed. Move the other one away",
        dump.display(),
        log.display()
    )]
    TwoHistories { dump: PathBuf, log: PathBuf },

    #[error("{} is in use by another aeddy. Stop that one, or choose another --dir", dir.display())]
    InUse { dir: PathBuf },

    #[error("cannot import {}: {problem}. Nothing was changed", file.display())]
    Import { file: PathBuf, problem: String },

    #[error(transparent)]
    Io(#[from] io::Error),
}

fn advice(file: &Path) -> String {
    let log = file.parent().filter(|folder| folder.ends_with(super::folder::NAME));
    let target = log.and_then(Path::parent).unwrap_or(file);
    format!(
        "Restore a backup, or run `aeddy check {} --repair` to salvage what is left",
        target.display()
    )
}

impl DataError {
    pub(super) fn damaged(file: &Path, offset: u64, problem: impl ToString) -> Self {
        Self::Damaged { file: file.into(), offset, problem: problem.to_string() }
    }

    /// For a file that has to be there.
    pub(super) fn opening(file: &Path, error: io::Error) -> Self {
        if error.kind() == io::ErrorKind::NotFound {
            Self::Missing { file: file.into() }
        } else {
            error.into()
        }
    }

    pub(super) fn check_format(file: &Path, version: u64) -> Result<(), Self> {
        if version > FORMAT {
            Err(Self::NewerFormat { file: file.into(), version })
        } else {
            Ok(())
        }
    }
}

/// What to do on finding damage.
pub enum OnDamage<'a> {
    Stop,
    /// Write it down, and go on with whatever is left.
    Salvage(&'a mut Vec<String>),
}

impl OnDamage<'_> {
    pub fn found(&mut self, error: DataError) -> Result<(), DataError> {
        match (self, error) {
            (Self::Salvage(losses), DataError::Damaged { file, offset, problem }) => {
                losses.push(format!("{}, offset {offset}: {problem}", file.display()));
            }
            (Self::Salvage(losses), DataError::Missing { file }) => {
                losses.push(format!("{} is missing", file.display()))
            }
            (_, error) => return Err(error),
        }
        Ok(())
    }

    /// `None` if there was damage, and salvage goes on.
    pub fn tolerate<T>(&mut self, result: Result<T, DataError>) -> Result<Option<T>, DataError> {
        result.map(Some).or_else(|error| self.found(error).map(|()| None))
    }
}
