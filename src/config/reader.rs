//! Reads settings as redis-server does: from a file, and then from `--directive value...`.

use super::{Config, DIRECTIVES, Directive};
use crate::resp::{Args, quote, split_words};
use std::ffi::OsString;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

/// A setting that was refused: where it stands, and why.
#[derive(Debug, thiserror::Error)]
#[error("{place}: {reason}")]
pub struct ConfigError {
    place: String,
    reason: String,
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
            let refuse = |reason| ConfigError { place: "command line".into(), reason };
            let Some(name) = group[0].strip_prefix(b"--") else {
                return Err(refuse(format!("expected --directive, found {}", quote(group[0]))));
            };
            // Container images often pass `--port 6380` as one argument.
            let mut words = split_words(name).unwrap_or_else(|| vec![name.into()]);
            words.extend(group[1..].iter().map(|&word| word.into()));
            config.apply(&words.iter().map(AsRef::as_ref).collect::<Vec<_>>()).map_err(refuse)?;
        }
        Ok(config)
    }

    /// Applies the directives in a file.
    pub fn read_file(&mut self, path: &Path) -> Result<(), ConfigError> {
        let place = quote(path.as_os_str().as_bytes());
        let text = fs::read(path)
            .map_err(|error| ConfigError { place: place.to_string(), reason: error.to_string() })?;
        self.file = std::path::absolute(path).ok();
        self.read_lines(&text, &place)
    }

    /// Applies directives written as in a file, one a line.
    pub fn read_text(&mut self, text: &str) -> Result<(), ConfigError> {
        self.read_lines(text.as_bytes(), "configuration")
    }

    fn read_lines(&mut self, text: &[u8], source: &str) -> Result<(), ConfigError> {
        if text.contains(&0) {
            let reason = "the file is UTF-16 or not text; save it as UTF-8".into();
            return Err(ConfigError { place: source.into(), reason });
        }
        let text = text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text);
        for (index, line) in text.split(|&byte| byte == b'\n').enumerate() {
            let refuse =
                |reason| ConfigError { place: format!("{source}, line {}", index + 1), reason };
            for line in line.split(|&byte| byte == b'\r').map(<[u8]>::trim_ascii) {
                if !line.is_empty() && !line.starts_with(b"#") {
                    let words =
                        split_words(line).ok_or_else(|| refuse("unbalanced quotes".into()))?;
                    self.apply(&words.iter().map(AsRef::as_ref).collect::<Vec<_>>())
                        .map_err(refuse)?;
                }
            }
        }
        Ok(())
    }

    fn apply(&mut self, words: Args) -> Result<(), String> {
        let [name, values @ ..] = words else { return Err("a directive's name is missing".into()) };
        let Some(directive) = Directive::find(name) else {
            return Err(format!("unknown directive \"{}\"", name.escape_ascii()));
        };
        directive.set_at_start(self, values).map_err(|refusal| {
            let line: Vec<_> = words.iter().map(|word| quote(word)).collect();
            format!("{}: {refusal}", line.join(" "))
        })
    }

    /// Each directive's name and syntax.
    pub fn directives() -> impl Iterator<Item = (&'static str, &'static str)> {
        DIRECTIVES.iter().map(|directive| (directive.name, directive.syntax))
    }
}
