//! COMMAND and HELP: the table, as clients see it.

use super::Flag::*;
use super::key_spec::Place;
use super::parse::{is, upper};
use super::table::Command;
use super::{Call, Error, Family, Flag, Keys, ReplyLimit, Result, Spec, Table, syntax};
use crate::glob;
use crate::resp::{Args, Writer};

const ANY_TIME: &[Flag] = &[Loading, Stale];

pub static FAMILY: Family = Family {
    group: "server",
    categories: &["connection"],
    commands: &[Spec::new("command", -1, info, ANY_TIME)
        .docs("", "Describes every command.")
        .subcommands(&[
            Spec::new(
                "command|count",
                2,
                |call, _| call.count(call.table.top_level().count()),
                ANY_TIME,
            )
            .docs("", "Counts the commands."),
            Spec::new("command|list", -2, list, ANY_TIME).docs(
                "[FILTERBY <MODULE name|ACLCAT category|PATTERN pattern>]",
                "Names the commands and subcommands.",
            ),
            Spec::new("command|info", -2, info, ANY_TIME)
                .docs("[command...]", "Gives commands' arity, flags and key positions."),
            Spec::new("command|docs", -2, docs, ANY_TIME)
                .docs("[command...]", "Gives commands' summaries and arguments."),
            Spec::new("command|getkeys", -3, getkeys, ANY_TIME)
                .docs("command [argument...]", "Picks the keys out of a request."),
            Spec::new("command|getkeysandflags", -3, getkeys, ANY_TIME).docs(
                "command [argument...]",
                "Picks the keys out of a request, with what is done to each.",
            ),
            Spec::help("command|help"),
        ])],
};

pub fn help(call: &mut Call, args: Args) -> Result {
    let container = call.table.resolve(&args[..1])?.spec;
    call.reply.array(1 + 2 * container.subcommands.len());
    call.reply.simple(format!(
        "{} <subcommand> [<arg> [value] [opt] ...]. Subcommands are:",
        container.name.to_uppercase()
    ));
    for spec in container.subcommands {
        call.reply.simple(format!("{} {}", spec.own_name().to_uppercase(), spec.syntax).trim_end());
        call.reply.simple(format!("    {}", spec.summary));
    }
    Ok(())
}

fn list(call: &mut Call, args: Args) -> Result {
    let is_wanted: &dyn Fn(&&Command) -> bool = match &args[2..] {
        [] => &|_| true,
        [filter_by, kind, value] if is(filter_by, "FILTERBY") => match &*upper(kind) {
            b"MODULE" => &|_| false,
            b"ACLCAT" => &|command| command.categories().iter().any(|category| is(value, category)),
            b"PATTERN" => {
                &|command| glob::matches(&value.to_ascii_lowercase(), command.spec.name.as_bytes())
            }
            _ => return Err(Error::SYNTAX),
        },
        _ => return Err(Error::SYNTAX),
    };
    let names: Vec<_> =
        call.table.all().filter(is_wanted).map(|command| command.spec.name.as_bytes()).collect();
    call.reply.bulks(&names);
    Ok(())
}

/// The commands that a request names, or all if it names none.
fn named<'a>(table: &'a Table, args: Args) -> Vec<Option<&'a Command>> {
    match args {
        [_] | [_, _] => table.top_level().map(Some).collect(),
        _ => args[2..].iter().map(|name| table.find(name)).collect(),
    }
}

fn info(call: &mut Call, args: Args) -> Result {
    let commands = named(call.table, args);
    let limit = ReplyLimit::new(call);
    call.reply.array(commands.len());
    for command in commands {
        limit.check(&mut call.reply)?;
        match command {
            Some(command) => write_info(&mut call.reply, call.table, command),
            None => call.reply.null(),
        }
    }
    Ok(())
}

fn write_info(reply: &mut Writer, table: &Table, command: &Command) {
    let spec = command.spec;
    reply.array(10);
    reply.bulk(spec.name);
    reply.integer(spec.arity.into());
    write_set(reply, Flag::SHOWN.iter().filter(|(flag, _)| spec.has(*flag)).map(|(_, name)| name));
    first_last_step(spec.keys).into_iter().for_each(|number| reply.integer(number));
    write_set(reply, command.categories().iter().map(|category| format!("@{category}")));
    // Tips tell a cluster client where to send a command, and there is no cluster.
    reply.set(0);
    reply.set(spec.keys.len());
    spec.keys.iter().for_each(|keys| write_key_spec(reply, keys));
    match table.subcommands(command) {
        [] => reply.set(0),
        subcommands => {
            reply.array(subcommands.len());
            subcommands.iter().for_each(|subcommand| write_info(reply, table, subcommand));
        }
    }
}

/// The keys at fixed places, as they were described before there were key specifications.
fn first_last_step(keys: &[Keys]) -> [i64; 3] {
    let ranges = keys.iter().map_while(|keys| match keys.place {
        Place::Range { first, last, step } => Some([
            first as i64,
            if last < 0 { last as i64 } else { first as i64 + last as i64 },
            step as i64,
        ]),
        _ => None,
    });
    ranges.reduce(|[first, ..], [_, last, step]| [first, last, step]).unwrap_or_default()
}

fn write_key_spec(reply: &mut Writer, keys: &Keys) {
    let search = |reply: &mut Writer, field, kind, numbers: &[(&str, isize)]| {
        reply.field(field).map(2);
        reply.field("type").bulk(kind);
        reply.field("spec").map(numbers.len() + usize::from(kind == "keyword"));
        if kind == "keyword" {
            reply.field("keyword").bulk("STREAMS");
        }
        numbers.iter().for_each(|&(name, number)| reply.field(name).integer(number as i64));
    };
    let range = |last, step, limit| [("lastkey", last), ("keystep", step), ("limit", limit)];
    reply.map(3);
    write_set(reply.field("flags"), keys.flags.split(' '));
    match keys.place {
        Place::Range { first, last, step } => {
            search(reply, "begin_search", "index", &[("index", first as isize)]);
            search(reply, "find_keys", "range", &range(last, step as isize, 0));
        }
        Place::Counted(index) => {
            search(reply, "begin_search", "index", &[("index", index as isize)]);
            let numbers = [("keynumidx", 0), ("firstkey", 1), ("keystep", 1)];
            search(reply, "find_keys", "keynum", &numbers);
        }
        Place::Streams(from) => {
            search(reply, "begin_search", "keyword", &[("startfrom", from as isize)]);
            search(reply, "find_keys", "range", &range(-1, 1, 2));
        }
        Place::Found(_) => {
            search(reply, "begin_search", "unknown", &[]);
            search(reply, "find_keys", "unknown", &[]);
        }
    }
}

fn write_set(reply: &mut Writer, members: impl Iterator<Item = impl AsRef<str>> + Clone) {
    reply.set(members.clone().count());
    members.for_each(|member| reply.simple(member.as_ref()));
}

fn docs(call: &mut Call, args: Args) -> Result {
    let commands: Vec<_> = named(call.table, args).into_iter().flatten().collect();
    let limit = ReplyLimit::new(call);
    call.reply.map(commands.len());
    for command in commands {
        limit.check(&mut call.reply)?;
        write_docs(&mut call.reply, command.spec, command.family);
    }
    Ok(())
}

fn write_docs(reply: &mut Writer, spec: &Spec, family: &Family) {
    reply
        .field(spec.name)
        .map(2 + usize::from(!spec.syntax.is_empty()) + usize::from(!spec.subcommands.is_empty()));
    reply.field("summary").bulk(spec.summary);
    reply.field("group").bulk(family.group);
    if !spec.syntax.is_empty() {
        let mut key_specs = 0..spec.keys.len();
        syntax::write(reply.field("arguments"), &syntax::parse(spec.syntax), &mut || {
            key_specs.next().unwrap_or(0)
        });
    }
    if !spec.subcommands.is_empty() {
        reply.field("subcommands").map(spec.subcommands.len());
        spec.subcommands.iter().for_each(|subcommand| write_docs(reply, subcommand, family));
    }
}

fn getkeys(call: &mut Call, args: Args) -> Result {
    let request = &args[2..];
    let spec = call.table.resolve(request).map_err(|_| "ERR Invalid command specified")?.spec;
    if spec.keys.iter().all(|keys| keys.flags == Keys::NOT_KEYS) {
        return Err("ERR The command has no key arguments".into());
    }
    if !spec.accepts(request.len()) {
        return Err("ERR Invalid number of arguments specified for command".into());
    }
    let keys: Vec<_> = spec.keys_in(request).collect();
    if keys.is_empty() && !spec.has(NoMandatoryKeys) {
        return Err("ERR Invalid arguments specified for command".into());
    }
    call.reply.array(keys.len());
    for (key, keys) in keys {
        if is(args[1], "GETKEYS") {
            call.reply.bulk(key);
        } else {
            call.reply.array(2);
            call.reply.bulk(key);
            write_set(&mut call.reply, keys.flags_in(request).split(' '));
        }
    }
    Ok(())
}
