//! The `redis` table.

use crate::resp::{Args, Protocol, spell_double};
use crate::script::convert::push_reply;
use crate::script::failure::refusal;
use crate::script::lua::{Arguments, Result, TableMut, Value};
use crate::script::{Digest, run};
use log::Level;
use smallvec::SmallVec;

const LOG_LEVELS: [(&str, Level); 4] = [
    ("LOG_DEBUG", Level::Trace),
    ("LOG_VERBOSE", Level::Debug),
    ("LOG_NOTICE", Level::Info),
    ("LOG_WARNING", Level::Warn),
];

pub fn fill(redis: &mut TableMut) -> Result {
    redis.add("call", |arguments| call(arguments)?.map_err(refusal))?;
    redis.add("pcall", |arguments| {
        call(arguments)?.or_else(|text| tagged(arguments, "err", text.as_bytes()))
    })?;
    redis.add("error_reply", |arguments| reply_table(arguments, "err"))?;
    redis.add("status_reply", |arguments| reply_table(arguments, "ok"))?;
    redis.add("sha1hex", sha1hex)?;
    redis.add("log", log)?;
    redis.add("setresp", setresp)?;
    redis.add("acl_check_cmd", |arguments| {
        let permits = with_words(arguments, |words| run::with(|_, host| host.permits(words)));
        permits?.flatten().map_err(refusal)
    })?;
    redis.add("set_repl", set_repl)?;
    redis.add("replicate_commands", |_| Ok(true))?;
    // These two act only under Redis's debugger.
    redis.add("breakpoint", |_| Ok(false))?;
    redis.add("debug", |_| Ok(()))?;

    let targets = [
        ("REPL_NONE", 0),
        ("REPL_AOF", 1),
        ("REPL_SLAVE", 2),
        ("REPL_REPLICA", 2),
        ("REPL_ALL", 3),
    ];
    let levels = LOG_LEVELS.iter().map(|&(name, _)| name).zip(0..);
    levels.chain(targets).try_for_each(|(name, number)| redis.set(name, number))?;
    redis.set("REDIS_VERSION", crate::REDIS_VERSION)?;
    let parts = crate::REDIS_VERSION.split('.').filter_map(|part| part.parse::<i32>().ok());
    redis.set("REDIS_VERSION_NUM", parts.fold(0, |number, part| number << 8 | part))
}

/// Pushes the reply, unless that is an error, which is the inner `Err`.
#[inline]
fn call(arguments: &Arguments) -> Result<std::result::Result<(), String>> {
    let outcome = with_words(arguments, |words| {
        run::with(|run, host| match host.call(words, run.protocol) {
            [b'-', text @ .., _, _] => Ok(Err(String::from_utf8_lossy(text).into())),
            mut reply => push_reply(arguments.stack, &mut reply).map(Ok),
        })
    });
    outcome?.unwrap_or_else(|text| Ok(Err(text.into())))
}

#[inline]
fn with_words<T>(
    arguments: &Arguments,
    act: impl FnOnce(Args) -> T,
) -> Result<std::result::Result<T, &'static str>> {
    if arguments.len() == 0 {
        return Ok(Err("ERR Please specify at least one argument for this redis lib call"));
    }
    // Numbers are spelled one after another, and borrowed once that is done.
    let mut digits = Vec::new();
    let mut words = SmallVec::<[&[u8]; 16]>::new();
    let mut numbers = SmallVec::<[_; 4]>::new();
    for value in arguments.iter() {
        match value {
            Value::String(text) => words.push(text),
            Value::Number(number) => {
                let start = digits.len();
                spell_double(&mut digits, number + 0.0);
                numbers.push((words.len(), start..digits.len()));
                words.push(&[]);
            }
            _ => return Ok(Err("ERR Lua redis lib command arguments must be strings or integers")),
        }
    }
    numbers.into_iter().for_each(|(index, range)| words[index] = &digits[range]);
    check_size(&words)?;
    Ok(Ok(act(&words)))
}

/// One string can be passed any number of times, so words can be more than Lua holds.
#[inline]
fn check_size(words: Args) -> Result {
    run::check_output(words.iter().map(|word| word.len()).sum())
}

fn tagged(arguments: &Arguments, tag: &str, text: &[u8]) -> Result {
    arguments.stack.push_tagged(tag, || arguments.stack.push(text))
}

fn reply_table(arguments: &Arguments, tag: &str) -> Result {
    let (1, Some(Value::String(text))) = (arguments.len(), arguments.get(0)) else {
        return tagged(arguments, "err", b"ERR wrong number or type of arguments");
    };
    if tag == "ok" {
        return tagged(arguments, tag, text);
    }
    // An error of one word has no code.
    let text = text.strip_prefix(b"-").unwrap_or(text);
    tagged(arguments, tag, &[if text.contains(&b' ') { &b""[..] } else { b"ERR " }, text].concat())
}

fn sha1hex(arguments: &Arguments) -> Result<String> {
    if arguments.len() != 1 {
        return Err(refusal("ERR wrong number of arguments"));
    }
    let digest = Digest::of(arguments.as_string(0).unwrap_or_default());
    Ok(digest.to_string())
}

fn log(arguments: &Arguments) -> Result {
    if arguments.len() < 2 {
        return Err(refusal("ERR redis.log() requires two arguments or more."));
    }
    let level = arguments
        .integer(0)
        .map_err(|_| refusal("ERR First argument must be a number (log level)."))?;
    let level = usize::try_from(level).ok().and_then(|level| LOG_LEVELS.get(level));
    let &(_, level) = level.ok_or_else(|| refusal("ERR Invalid log level."))?;
    let words: Vec<_> =
        (1..arguments.len()).filter_map(|index| arguments.as_string(index)).collect();
    check_size(&words)?;
    log::log!(level, "A script says: {:?}", String::from_utf8_lossy(&words.join(&b' ')));
    Ok(())
}

fn only_number(arguments: &Arguments) -> Result<Option<i64>> {
    if arguments.len() != 1 {
        return Err(refusal(format!("ERR redis.{}() requires one argument.", arguments.name)));
    }
    Ok(arguments.integer(0).ok())
}

fn setresp(arguments: &Arguments) -> Result {
    let protocol = match only_number(arguments)? {
        Some(2) => Protocol::Resp2,
        Some(3) => Protocol::Resp3,
        _ => return Err(refusal("ERR RESP version must be 2 or 3.")),
    };
    run::with(|run, _| run.protocol = protocol);
    Ok(())
}

/// Every write is logged whatever is chosen here. Leaving some out would let memory and disk differ.
fn set_repl(arguments: &Arguments) -> Result {
    match only_number(arguments)? {
        None | Some(0..=3) => Ok(()),
        _ => Err(refusal(
            "ERR Invalid replication flags. Use REPL_AOF, REPL_REPLICA, REPL_ALL or REPL_NONE.",
        )),
    }
}
