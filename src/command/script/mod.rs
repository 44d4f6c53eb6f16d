//! Running Lua scripts, and managing their cache.

mod function;
mod host;

use super::Flag::*;
use super::blocking::Patience;
use super::parse::{integer, is, is_flush_mode};
use super::{Call, Error, Family, Flag, Keys, Result, Spec};
use crate::resp::Args;
use crate::script::{Digest, Interpreter, Mode, Origin, Script};
use std::rc::Rc;

const RUNS: &[Flag] = &[NoScript, Stale, SkipMonitor, NoMandatoryKeys, MovableKeys];
const READS: &[Flag] = &[ReadOnly, NoScript, Stale, SkipMonitor, NoMandatoryKeys, MovableKeys];
const ANY_USE: &[Keys] = &[Keys::counted(2, "RW access update")];
const READ: &[Keys] = &[Keys::counted(2, "RO access")];

const NO_SCRIPT: Error = Error::new("NOSCRIPT No matching script. Please use EVAL.");
const NOT_BUSY: Error = Error::new("NOTBUSY No scripts in execution right now.");

pub static FAMILY: Family = Family {
    group: "scripting",
    categories: &["scripting"],
    commands: &[
        Spec::new("eval", -3, |call, args| eval(call, args, true), RUNS)
            .keys(ANY_USE)
            .docs("script numkeys [key...] [argument...]", "Runs a Lua script as one step."),
        Spec::new("evalsha", -3, |call, args| evalsha(call, args, true), RUNS)
            .keys(ANY_USE)
            .docs("sha1 numkeys [key...] [argument...]", "Runs a script that is in the cache."),
        Spec::new("eval_ro", -3, |call, args| eval(call, args, false), READS).keys(READ).docs(
            "script numkeys [key...] [argument...]",
            "The same as EVAL, with writes refused.",
        ),
        Spec::new("evalsha_ro", -3, |call, args| evalsha(call, args, false), READS)
            .keys(READ)
            .docs(
                "sha1 numkeys [key...] [argument...]",
                "The same as EVALSHA, with writes refused.",
            ),
        Spec::container(
            "script",
            "Manages scripts.",
            &[
                Spec::new("script|load", 3, load, &[NoScript, Stale])
                    .docs("script", "Puts a script in the cache, and returns its SHA-1."),
                Spec::new("script|exists", -3, exists, &[NoScript])
                    .docs("sha1...", "Tells which scripts are in the cache."),
                Spec::new("script|flush", -2, flush, &[NoScript])
                    .docs("[ASYNC|SYNC]", "Empties the cache."),
                Spec::new("script|kill", 2, kill, &[NoScript, AllowBusy])
                    .docs("", "Stops a script that is taking too long, unless it has written."),
                Spec::new("script|debug", 3, debug, &[NoScript])
                    .docs("<YES|SYNC|NO>", "Succeeds only with NO, since there is no debugger."),
                Spec::help("script|help"),
            ],
        ),
        function::CONTAINER,
        Spec::new("fcall", -3, function::call, RUNS).keys(ANY_USE).docs(
            "function numkeys [key...] [argument...]",
            "Fails, since there are no functions.",
        ),
        Spec::new("fcall_ro", -3, function::call, READS)
            .keys(READ)
            .docs("function numkeys [key...] [argument...]", "The same as FCALL."),
    ],
};

/// Lua takes memory, so it starts when it is first needed.
fn interpreter(call: &mut Call) -> Result<Rc<Interpreter>> {
    let state = &mut *call.state;
    Ok(match &state.interpreter {
        Some(interpreter) => interpreter.clone(),
        None => state.interpreter.insert(Interpreter::new(state.random.u64(..))?.into()).clone(),
    })
}

/// KEYS and ARGV.
fn parse_inputs(args: Args<'_>) -> Result<[Args<'_>; 2]> {
    let count =
        usize::try_from(integer(args[2])?).map_err(|_| "ERR Number of keys can't be negative")?;
    let inputs = args[3..].split_at_checked(count);
    Ok(inputs.ok_or("ERR Number of keys can't be greater than number of args")?.into())
}

fn eval(call: &mut Call, args: Args, may_write: bool) -> Result {
    let (inputs, lua) = (parse_inputs(args)?, interpreter(call)?);
    let script = lua.load(args[1], Origin::Eval, call.state.config.script_max_memory)?;
    run(call, &lua, &script, inputs, may_write)
}

fn evalsha(call: &mut Call, args: Args, may_write: bool) -> Result {
    let digest = Digest::parse(args[1]).ok_or(NO_SCRIPT)?;
    let (inputs, lua) = (parse_inputs(args)?, interpreter(call)?);
    run(call, &lua, &*lua.find(digest).ok_or(NO_SCRIPT)?, inputs, may_write)
}

fn run(
    call: &mut Call,
    lua: &Interpreter,
    script: &Script,
    inputs: [Args; 2],
    may_write: bool,
) -> Result {
    if matches!(script.mode, Mode::Writes | Mode::WritesWhenFull) && !may_write {
        return Err("ERR Can not execute a script with write flag using *_ro command.".into());
    }
    if script.mode == Mode::Writes && call.patience != Patience::None {
        call.check_memory(0)?;
    }
    let max_bytes = call.state.config.script_max_memory;
    let is_gated = script.mode == Mode::Undeclared;
    host::lend(call, may_write && script.mode != Mode::ReadsOnly, is_gated, |host, reply| {
        lua.run(script, inputs, max_bytes, host, reply)
    })
}

fn load(call: &mut Call, args: Args) -> Result {
    let script =
        interpreter(call)?.load(args[2], Origin::Load, call.state.config.script_max_memory)?;
    call.reply.bulk(script.digest().0);
    Ok(())
}

fn exists(call: &mut Call, args: Args) -> Result {
    let lua = interpreter(call)?;
    call.reply.array(args.len() - 2);
    for word in &args[2..] {
        call.reply.count(Digest::parse(word).and_then(|digest| lua.find(digest)).is_some().into());
    }
    Ok(())
}

fn flush(call: &mut Call, args: Args) -> Result {
    if !is_flush_mode(&args[2..]) {
        return Err("ERR SCRIPT FLUSH only support SYNC|ASYNC option".into());
    }
    call.state.interpreter = None;
    call.ok()
}

fn kill(call: &mut Call, _: Args) -> Result {
    let script = call.state.script.as_mut().ok_or(NOT_BUSY)?;
    if script.has_written {
        return Err(
            "UNKILLABLE Sorry the script already executed write commands against the dataset. \
                    You can either wait the script termination or kill the server in a hard way \
                    using the SHUTDOWN NOSAVE command."
                .into(),
        );
    }
    script.is_killed = true;
    call.ok()
}

fn debug(call: &mut Call, args: Args) -> Result {
    match args[2] {
        mode if is(mode, "NO") => call.ok(),
        mode if is(mode, "YES") || is(mode, "SYNC") => Err("ERR aeddy has no Lua debugger".into()),
        _ => Err("ERR Use SCRIPT DEBUG YES/SYNC/NO".into()),
    }
}
