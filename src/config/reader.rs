//! Reads settings as redis-server does: from a file, and then from `--directive value...`.

use super::directives::HONOURED;
use super::foreign::REFUSED;
use super::{Config, Directive, Secret};
use crate::glob;
use crate::resp::{Args, quote, split_words};
use std::ffi::{OsStr, OsString};
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

const MAX_INCLUDE_DEPTH: usize = 16;

/// A setting that was refused: where it stands, and why.
#[derive(Debug, thiserror::Error)]
#[error("{place}: {reason}")]
pub struct ConfigError {
    pub(crate) place: String,
    pub(crate) reason: String,
}

/// What follows the word `user` on a line. Only the command table can say if it makes sense.
#[derive(Clone, Debug, PartialEq)]
pub struct UserLine {
    pub place: String,
    pub words: Vec<Secret>,
}

impl Config {
    /// Reads `[file.conf] [--directive value...]`, the arguments after the program's name.
    pub fn from_arguments(arguments: &[OsString]) -> Result<Self, ConfigError> {
        let mut config = Self::default();
        let mut words: Vec<_> = arguments.iter().map(|argument| argument.as_bytes()).collect();
        let is_directive = |word: &[u8]| word.starts_with(b"--");
        if words.first().is_some_and(|word| !is_directive(word)) {
            config.read_file(Path::new(&arguments[0]))?;
            words.remove(0);
        }
        for group in words.chunk_by(|_, next| !is_directive(next)) {
            let place = "command line";
            let Some(name) = group[0].strip_prefix(b"--") else {
                let reason = format!("expected --directive, found {}", quote(group[0]));
                return Err(ConfigError { place: place.into(), reason });
            };
            // Container images often pass `--port 6380` as one argument.
            let mut words = split_words(name).unwrap_or_else(|| vec![name.into()]);
            words.extend(group[1..].iter().map(|&word| word.into()));
            config.apply(&words.iter().map(AsRef::as_ref).collect::<Vec<_>>(), place, 0)?;
        }
        Ok(config)
    }

    /// Applies the directives in a file.
    fn read_file(&mut self, path: &Path) -> Result<(), ConfigError> {
        self.file = std::path::absolute(path).ok();
        self.read_contents(&read(path)?, path, 0)
    }

    /// Applies directives written as in a file, one a line.
    pub fn read_text(&mut self, text: &str) -> Result<(), ConfigError> {
        self.read_contents(text.as_bytes(), Path::new("configuration"), 0)
    }

    pub(super) fn read_contents(
        &mut self,
        text: &[u8],
        source: &Path,
        depth: usize,
    ) -> Result<(), ConfigError> {
        for_each_line(text, source, |words, place| self.apply(words, place, depth))
    }

    fn apply(&mut self, words: Args, place: &str, depth: usize) -> Result<(), ConfigError> {
        let refuse = |reason| ConfigError { place: place.into(), reason };
        let Some((name, values)) = words.split_first() else {
            return Err(refuse("a directive's name is missing".into()));
        };
        match (&name.to_ascii_lowercase()[..], values) {
            (b"user", _) => self.users.push(UserLine::new(values, place)),
            (b"include", [_]) if depth == MAX_INCLUDE_DEPTH => {
                return Err(refuse("the files include each other without end".into()));
            }
            (b"include", [pattern]) => {
                for path in self.included(pattern) {
                    let text = read(&path).map_err(|error| refuse(format!("include {error}")))?;
                    self.read_contents(&text, &path, depth + 1)?;
                }
            }
            (b"include", _) => return Err(refuse("include takes one path".into())),
            (lower, _) => {
                let directive = Directive::find(name).ok_or_else(|| refuse(unknown(lower)))?;
                directive.set_at_start(self, values).map_err(|refusal| {
                    let shown = if directive.is_secret() { &words[..1] } else { words };
                    let line: Vec<_> = shown.iter().map(|word| quote(word)).collect();
                    refuse(format!("{}: {refusal}", line.join(" ")))
                })?;
            }
        }
        Ok(())
    }

    /// A wildcard in the last part of the path may match any number of files, taken in order.
    fn included(&self, pattern: &[u8]) -> Vec<PathBuf> {
        let path = self.dir.join(OsStr::from_bytes(pattern));
        let wildcard = path.file_name().map(OsStr::as_bytes);
        let wildcard = wildcard.filter(|name| name.iter().any(|byte| b"*?[".contains(byte)));
        let Some((wildcard, folder)) = wildcard.zip(path.parent()) else { return vec![path] };
        let entries = match folder.read_dir() {
            Err(error) if error.kind() == std::io::ErrorKind::NotFound => return Vec::new(),
            Err(_) => return vec![folder.into()],
            Ok(entries) => entries,
        };
        let is_wanted = |name: &OsString| {
            !name.as_bytes().starts_with(b".") && glob::matches(wildcard, name.as_bytes())
        };
        let names = entries.flatten().map(|entry| entry.file_name()).filter(is_wanted);
        let mut paths: Vec<_> = names.map(|name| folder.join(name)).collect();
        paths.sort();
        paths
    }

    /// The name and syntax of each directive that aeddy acts on.
    pub fn directives() -> impl Iterator<Item = (&'static str, &'static str)> {
        let own = HONOURED.iter().map(|directive| (directive.name, directive.syntax));
        own.chain([("user", "<name> <rule>..."), ("include", "<path>")])
    }
}

impl UserLine {
    fn new(words: Args, place: &str) -> Self {
        Self { place: place.into(), words: words.iter().map(|&word| Secret(word.into())).collect() }
    }

    /// The lines of an `aclfile`.
    pub fn read_all(path: &Path) -> Result<Vec<Self>, ConfigError> {
        let mut users = Vec::new();
        for_each_line(&read(path)?, path, |words, place| match words {
            [user, rest @ ..] if user.eq_ignore_ascii_case(b"user") => {
                users.push(Self::new(rest, place));
                Ok(())
            }
            _ => Err(ConfigError { place: place.into(), reason: "it must start with user".into() }),
        })?;
        Ok(users)
    }
}

fn read(path: &Path) -> Result<Vec<u8>, ConfigError> {
    fs::read(path).map_err(|error| ConfigError { place: show(path), reason: error.to_string() })
}

fn show(path: &Path) -> String {
    quote(path.as_os_str().as_bytes()).into()
}

pub(super) fn without_mark(text: &[u8]) -> &[u8] {
    text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text)
}

/// Lines may end as on any system.
pub(super) fn lines(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    let lines = text.split_inclusive(|&byte| byte == b'\n');
    let lines = lines.map(|line| line.strip_suffix(b"\n").unwrap_or(line));
    lines.flat_map(|line| line.strip_suffix(b"\r").unwrap_or(line).split(|&byte| byte == b'\r'))
}

/// Gives `take` the words of each line that is not blank or a comment, and where it stands.
fn for_each_line(
    text: &[u8],
    source: &Path,
    mut take: impl FnMut(Args, &str) -> Result<(), ConfigError>,
) -> Result<(), ConfigError> {
    if text.contains(&0) {
        let reason = "the file is UTF-16 or not text; save it as UTF-8".into();
        return Err(ConfigError { place: show(source), reason });
    }
    for (index, line) in lines(text).map(|line| without_mark(line).trim_ascii()).enumerate() {
        if !line.is_empty() && !line.starts_with(b"#") {
            let place = format!("{}, line {}", show(source), index + 1);
            let Some(words) = split_words(line) else {
                return Err(ConfigError { place, reason: "unbalanced quotes".into() });
            };
            take(&words.iter().map(AsRef::as_ref).collect::<Vec<_>>(), &place)?;
        }
    }
    Ok(())
}

fn unknown(name: &[u8]) -> String {
    if let Some((name, reason)) = REFUSED.iter().find(|(known, _)| known.as_bytes() == name) {
        return format!("{name}: {reason}");
    }
    // What follows an `=` or an odd blank is the value, which may be a password.
    let is_plain = |byte: &&u8| byte.is_ascii_alphanumeric() || b"-_.".contains(byte);
    let (typed, rest) = name.split_at(name.iter().take_while(is_plain).count());
    let typed = String::from_utf8_lossy(typed);
    if let Some(odd) = String::from_utf8_lossy(rest).chars().next() {
        return format!(
            "\"{typed}\" is followed by '{}', where a space belongs",
            odd.escape_default()
        );
    }
    let known = Directive::all().map(|directive| directive.name).chain(["user", "include"]);
    let nearest = known.map(|known| (strsim::osa_distance(&typed, known), known)).min();
    match nearest.filter(|&(distance, _)| distance <= 1 + typed.len() / 5) {
        Some((_, known)) => format!("unknown directive \"{typed}\". Did you mean \"{known}\"?"),
        None => format!("unknown directive \"{typed}\""),
    }
}
