//! Redis Functions, of which there are never any. Tools that list or clear them still work.

use crate::command::Flag::*;
use crate::command::error::shown;
use crate::command::parse::{is, is_flush_mode};
use crate::command::{Call, Result, Spec};
use crate::resp::Args;

pub const CONTAINER: Spec = Spec::container(
    "function",
    "Stands in for Redis Functions, which aeddy does not have.",
    &[
        Spec::new("function|list", -2, list, &[NoScript])
            .docs("[LIBRARYNAME pattern] [WITHCODE]", "Returns an empty list."),
        Spec::new("function|flush", -2, flush, &[Write, NoScript])
            .docs("[ASYNC|SYNC]", "Succeeds."),
        Spec::new("function|load", -3, load, &[Write, DenyOom, NoScript])
            .docs("[REPLACE] code", "Fails. Use SCRIPT LOAD."),
        Spec::new(
            "function|delete",
            3,
            |_, _| Err("ERR Library not found".into()),
            &[Write, NoScript],
        )
        .docs("library", "Fails, since there are no libraries."),
        Spec::help("function|help"),
    ],
);

pub fn call(_: &mut Call, _: Args) -> Result {
    Err("ERR Function not found".into())
}

fn load(_: &mut Call, _: Args) -> Result {
    Err("ERR aeddy does not support Redis Functions. Use EVAL, or SCRIPT LOAD and EVALSHA".into())
}

fn list(call: &mut Call, args: Args) -> Result {
    let mut words = args[2..].iter();
    while let Some(word) = words.next() {
        if is(word, "LIBRARYNAME") {
            words.next().ok_or("ERR library name argument was not given")?;
        } else if !is(word, "WITHCODE") {
            return Err(format!("ERR Unknown argument {}", shown(word)).into());
        }
    }
    call.reply.array(0);
    Ok(())
}

fn flush(call: &mut Call, args: Args) -> Result {
    if !is_flush_mode(&args[2..]) {
        return Err("ERR FUNCTION FLUSH only supports SYNC|ASYNC option".into());
    }
    call.ok()
}
