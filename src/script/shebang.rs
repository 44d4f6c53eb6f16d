//! A script's optional first line: `#!lua flags=no-writes`.

use crate::resp::split_words;

/// What a script says of itself.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Mode {
    Undeclared,
    Writes,
    /// Even past `maxmemory`.
    WritesWhenFull,
    ReadsOnly,
}

/// Returns the code after the first line, with that line's break so that line numbers hold.
pub fn split(source: &[u8]) -> Result<(Mode, &[u8]), String> {
    if !source.starts_with(b"#!") {
        return Ok((Mode::Undeclared, source));
    }
    let (line, code) =
        source.split_at(memchr::memchr(b'\n', source).ok_or("ERR Invalid script shebang")?);
    let words = split_words(line).ok_or("ERR Invalid engine in script shebang")?;
    let refuse = |what: &str, word: &[u8]| format!("ERR {what}: {}", String::from_utf8_lossy(word));
    if *words[0] != *b"#!lua" {
        return Err(refuse("Unexpected engine in script shebang", &words[0]));
    }
    let mut mode = Mode::Writes;
    for word in &words[1..] {
        let flags = word
            .strip_prefix(b"flags=")
            .ok_or_else(|| refuse("Unknown lua shebang option", word))?;
        for flag in flags.split(|&byte| byte == b',').filter(|_| !flags.is_empty()) {
            match flag {
                b"no-writes" => mode = Mode::ReadsOnly,
                b"allow-oom" if mode == Mode::Writes => mode = Mode::WritesWhenFull,
                b"allow-oom" | b"allow-stale" | b"no-cluster" | b"allow-cross-slot-keys" => {}
                _ => return Err(refuse("Unexpected flag in script shebang", flag)),
            }
        }
    }
    Ok((mode, code))
}
