//! Errors, in the words that Redis has for them.

use super::lua::{Arguments, Error, Place, Result, Value};
use super::{CHUNK_NAME, Digest, run};

/// An error that nothing caught, and the script's line that it came from.
pub struct Report {
    text: String,
    line: Option<usize>,
}

impl Report {
    pub fn reply_text(&self, digest: Digest) -> String {
        // A script that ends in a tail call has left the stack.
        let place = self.line.map(|line| format!(", on @user_script:{line}.")).unwrap_or_default();
        format!("{} script: {digest}{place}", self.text)
    }
}

pub fn refusal(text: impl Into<String>) -> Error {
    Error::Reply(text.into())
}

pub fn reply_text(error: Error) -> String {
    match error {
        Error::Text(text) => format!("ERR {text}"),
        Error::Reply(text) => text,
    }
}

/// An error from a library function, which starts with where the script called that.
pub fn at_caller(arguments: &Arguments, message: impl std::fmt::Display) -> Error {
    let caller = arguments.callers(CHUNK_NAME).next().filter(|place| place.is_in_chunk);
    Error::Text(format!("{}{message}", position(caller)))
}

fn position(place: Option<Place>) -> String {
    place.map(|place| format!("user_script:{}: ", place.line)).unwrap_or_default()
}

fn place_in_script(arguments: &Arguments) -> Option<Place> {
    arguments.callers(CHUNK_NAME).find(|place| place.is_in_chunk)
}

/// An error under one of the sandbox's wrappers names that, which means nothing to anyone.
fn reworded(arguments: &Arguments) -> Option<String> {
    let Value::String(text) = arguments.get(0)? else { return None };
    let text = String::from_utf8_lossy(text.strip_prefix(b"sandbox:")?);
    Some(position(place_in_script(arguments)) + text.split_once(": ")?.1)
}

/// For a script that catches an error: any other text that it is to see, and whether it is being killed.
pub fn describe(arguments: &Arguments) -> Result<(Option<String>, bool)> {
    Ok((reworded(arguments), run::with(|run, _| run.is_killed)))
}

/// Runs where an error that nothing catches is raised, while the stack can still say where that is.
pub fn report(arguments: &Arguments) -> Result {
    let lossy = |text: &[u8]| String::from_utf8_lossy(text).into_owned();
    let text = match arguments.get(0).unwrap_or(Value::Nil) {
        Value::Table(table) => table.field("err", |text| match text {
            Value::String(text) => Ok(lossy(text)),
            _ => Ok("ERR unknown error".into()),
        })?,
        Value::Boolean(truth) => format!("ERR {truth}"),
        other => {
            let text = reworded(arguments).or_else(|| arguments.as_string(0).map(lossy));
            format!("ERR {}", text.as_deref().unwrap_or(other.type_name()))
        }
    };
    let line = place_in_script(arguments).map(|place| place.line);
    run::report(Report { text, line });
    Ok(())
}
