//! Errors, on their way from Rust to Lua and back, and in the words that Redis has for them.

use super::{CHUNK_NAME, Digest, run};
use mlua::{Error, Lua, Table, Value};

/// An error reply. Scripts see it as a table, where they see other errors as strings.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
struct Refusal(String);

pub fn refusal(text: impl Into<String>) -> Error {
    Error::external(Refusal(text.into()))
}

/// An error from a library function, which starts with where that was called.
pub fn at_caller(lua: &Lua, message: impl std::fmt::Display) -> Error {
    let is_lua = |level| lua.inspect_stack(level, |frame| frame.current_line().is_some());
    let level = (1..).find(|&level| is_lua(level) != Some(false));
    Error::runtime(format!(
        "{}{message}",
        level.and_then(|level| position(lua, level)).unwrap_or_default()
    ))
}

/// Like `user_script:3: `, if the function at this level of the stack is the script's.
fn position(lua: &Lua, level: usize) -> Option<String> {
    line(lua, level)?.map(|line| format!("{}:{line}: ", &CHUNK_NAME[1..]))
}

/// `None` above the stack, and `Some(None)` for a function that is not the script's.
fn line(lua: &Lua, level: usize) -> Option<Option<usize>> {
    lua.inspect_stack(level, |frame| {
        frame.current_line().filter(|_| frame.source().source.as_deref() == Some(CHUNK_NAME))
    })
}

/// The level of the innermost function that is the script's.
fn script_level(lua: &Lua) -> Option<usize> {
    (1..).map_while(|level| line(lua, level)).position(|line| line.is_some()).map(|at| at + 1)
}

pub fn message(error: &Error) -> String {
    match error {
        Error::CallbackError { cause, .. } => message(cause),
        Error::SyntaxError { message, .. }
        | Error::RuntimeError(message)
        | Error::MemoryError(message) => message.split("\nstack traceback:").take(1).collect(),
        other => other.to_string(),
    }
}

fn is_refusal(error: &Error) -> bool {
    match error {
        Error::CallbackError { cause, .. } => is_refusal(cause),
        other => other.downcast_ref::<Refusal>().is_some(),
    }
}

pub fn reply_text(error: &Error) -> String {
    format!("{}{}", if is_refusal(error) { "" } else { "ERR " }, message(error))
}

/// What a script that catches an error is to see, and whether it is in fact being killed.
pub fn describe(lua: &Lua, error: Value) -> mlua::Result<(Value, bool)> {
    let seen = match error {
        Value::Error(error) if is_refusal(&error) => {
            Value::Table(lua.create_table_from([("err", message(&error))])?)
        }
        Value::Error(error) => Value::String(lua.create_string(message(&error))?),
        // An error under one of the sandbox's wrappers names that, which means nothing to anyone.
        Value::String(text) if text.as_bytes().starts_with(b"sandbox:") => {
            let text = text.to_string_lossy();
            let place =
                script_level(lua).and_then(|level| position(lua, level)).unwrap_or_default();
            let rest = text.split_once(": ").map_or(&*text, |(_, rest)| rest);
            Value::String(lua.create_string(place + rest)?)
        }
        other => other,
    };
    Ok((seen, run::with(|run, _| run.is_killed)))
}

/// Runs where an error that nothing catches is raised, while the stack can still say where that is.
pub fn report(lua: &Lua, error: Value) -> mlua::Result<Table> {
    let text = match describe(lua, error)?.0 {
        Value::Table(table) => match table.raw_get("err")? {
            Value::String(text) => text.to_string_lossy(),
            _ => "ERR unknown error".into(),
        },
        Value::String(text) => format!("ERR {}", text.display()),
        other => format!("ERR {}", other.to_string()?),
    };
    let report = lua.create_sequence_from([text])?;
    report.raw_push(script_level(lua).and_then(|level| line(lua, level)?))?;
    Ok(report)
}

pub fn read_report(report: &Table, digest: Digest) -> mlua::Result<String> {
    let (text, line): (String, Option<usize>) = (report.raw_get(1)?, report.raw_get(2)?);
    // A script that ends in a tail call has left the stack.
    let place = line.map(|line| format!(", on {CHUNK_NAME}:{line}.")).unwrap_or_default();
    Ok(format!("{text} script: {digest}{place}"))
}
