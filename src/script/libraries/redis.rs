//! The `redis` table.

use super::{Arguments, Library, number};
use crate::resp::{Args, Protocol, spell_double};
use crate::script::convert::read_reply;
use crate::script::failure::refusal;
use crate::script::{Digest, run};
use log::Level;
use mlua::{BorrowedBytes, LuaString, Result, Table, Value};

const LOG_LEVELS: [(&str, Level); 4] = [
    ("LOG_DEBUG", Level::Trace),
    ("LOG_VERBOSE", Level::Debug),
    ("LOG_NOTICE", Level::Info),
    ("LOG_WARNING", Level::Warn),
];

pub fn fill(redis: &Library) -> Result<()> {
    redis.add("call", |arguments| call(arguments)?.map_err(refusal))?;
    redis.add("pcall", |arguments| {
        call(arguments)?.or_else(|text| tagged(arguments, "err", text.as_bytes()).map(Value::Table))
    })?;
    redis.add("error_reply", |arguments| reply_table(arguments, "err"))?;
    redis.add("status_reply", |arguments| reply_table(arguments, "ok"))?;
    redis.add("sha1hex", sha1hex)?;
    redis.add("log", log)?;
    redis.add("setresp", setresp)?;
    redis.add("acl_check_cmd", |arguments| {
        let permits = with_words(arguments, |words| run::with(|_, host| host.permits(words)));
        permits.flatten().map_err(refusal)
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
    levels.chain(targets).try_for_each(|(name, number)| redis.table.set(name, number))?;
    redis.table.set("REDIS_VERSION", crate::REDIS_VERSION)?;
    let parts = crate::REDIS_VERSION.split('.').filter_map(|part| part.parse::<u32>().ok());
    redis.table.set("REDIS_VERSION_NUM", parts.fold(0, |number, part| number << 8 | part))
}

/// The inner `Err` is an error reply.
#[inline]
fn call(arguments: &Arguments) -> Result<std::result::Result<Value, String>> {
    let lua = arguments.lua;
    run::check_output(arguments.string_bytes())?;
    let outcome = with_words(arguments, |words| {
        run::with(|run, host| match host.call(words, run.protocol) {
            [b'-', text @ .., _, _] => Ok(Err(String::from_utf8_lossy(text).into())),
            mut reply @ [b':', ..] => read_reply(lua, &mut reply).map(Ok),
            mut reply => run::unguarded(lua, |_| read_reply(lua, &mut reply)).map(Ok),
        })
    });
    outcome.unwrap_or_else(|text| Ok(Err(text.into())))
}

#[inline]
fn with_words<T>(
    arguments: &Arguments,
    act: impl FnOnce(Args) -> T,
) -> std::result::Result<T, &'static str> {
    enum Word {
        Text(BorrowedBytes),
        Number(std::ops::Range<usize>),
    }
    if arguments.len() == 0 {
        return Err("ERR Please specify at least one argument for this redis lib call");
    }
    let (mut words, mut digits) = (Vec::with_capacity(arguments.len()), Vec::new());
    for value in &arguments.values {
        words.push(match (value, number(value)) {
            (Value::String(text), _) => Word::Text(text.as_bytes()),
            (_, Some(number)) => {
                let start = digits.len();
                spell_double(&mut digits, number + 0.0);
                Word::Number(start..digits.len())
            }
            _ => return Err("ERR Lua redis lib command arguments must be strings or integers"),
        });
    }
    let words = words.iter().map(|word| match word {
        Word::Text(text) => text,
        Word::Number(range) => &digits[range.clone()],
    });
    Ok(act(&words.collect::<Vec<_>>()))
}

fn tagged(arguments: &Arguments, tag: &str, text: &[u8]) -> Result<Table> {
    arguments.lua.create_table_from([(tag, LuaString::wrap(text))])
}

fn reply_table(arguments: &Arguments, tag: &str) -> Result<Table> {
    let (1, Some(Value::String(text))) = (arguments.len(), arguments.values.front()) else {
        return tagged(arguments, "err", b"ERR wrong number or type of arguments");
    };
    let text = text.as_bytes();
    if tag == "ok" {
        return tagged(arguments, tag, &text);
    }
    // An error of one word has no code.
    let text = text.strip_prefix(b"-").unwrap_or(&text);
    tagged(arguments, tag, &[if text.contains(&b' ') { &b""[..] } else { b"ERR " }, text].concat())
}

fn sha1hex(arguments: &Arguments) -> Result<String> {
    if arguments.len() != 1 {
        return Err(refusal("ERR wrong number of arguments"));
    }
    let digest = arguments.string(0).map_or(Digest::of(b""), |text| Digest::of(&text.as_bytes()));
    Ok(digest.to_string())
}

fn log(arguments: &Arguments) -> Result<()> {
    if arguments.len() < 2 {
        return Err(refusal("ERR redis.log() requires two arguments or more."));
    }
    let level = arguments
        .integer(0)
        .map_err(|_| refusal("ERR First argument must be a number (log level)."))?;
    let level = usize::try_from(level).ok().and_then(|level| LOG_LEVELS.get(level));
    let &(_, level) = level.ok_or_else(|| refusal("ERR Invalid log level."))?;
    run::check_output(arguments.string_bytes())?;
    let words = (1..arguments.len()).filter_map(|index| arguments.string(index).ok());
    let words: Vec<_> = words.map(|word| word.to_string_lossy()).collect();
    log::log!(level, "A script says: {:?}", words.join(" "));
    Ok(())
}

fn only_number(arguments: &Arguments) -> Result<Option<i64>> {
    if arguments.len() != 1 {
        return Err(refusal(format!("ERR redis.{}() requires one argument.", arguments.name)));
    }
    Ok(arguments.integer(0).ok())
}

fn setresp(arguments: &Arguments) -> Result<()> {
    let protocol = match only_number(arguments)? {
        Some(2) => Protocol::Resp2,
        Some(3) => Protocol::Resp3,
        _ => return Err(refusal("ERR RESP version must be 2 or 3.")),
    };
    run::with(|run, _| run.protocol = protocol);
    Ok(())
}

/// Every write is logged whatever is chosen here. Leaving some out would let memory and disk differ.
fn set_repl(arguments: &Arguments) -> Result<()> {
    match only_number(arguments)? {
        None | Some(0..=3) => Ok(()),
        _ => Err(refusal(
            "ERR Invalid replication flags. Use REPL_AOF, REPL_REPLICA, REPL_ALL or REPL_NONE.",
        )),
    }
}
