//! ACL: managing users.

use super::Flag::*;
use super::access::{attempt, explain};
use super::category::CATEGORIES;
use super::error::shown;
use super::parse::{clamped, integer, is};
use super::spec::ADMIN;
use super::{Call, Error, Family, Flag, Result, Spec};
use crate::acl::{self, RuleError, User, Users};
use crate::process;
use crate::resp::{Args, Writer};
use std::path::PathBuf;

const ANYONE: &[Flag] = &[NoScript, Loading, Stale];

pub static FAMILY: Family = Family {
    group: "server",
    categories: &[],
    commands: &[Spec::container(
        "acl",
        "Manages users and their permissions.",
        &[
            Spec::new("acl|setuser", -3, setuser, ADMIN).docs(
                "username [rule...]",
                "Makes or changes a user: all the rules apply, or none.",
            ),
            Spec::new("acl|getuser", 3, getuser, ADMIN).docs("username", "Describes a user."),
            Spec::new("acl|deluser", -3, deluser, ADMIN)
                .docs("username...", "Removes users, and closes their connections."),
            Spec::new("acl|list", 2, list, ADMIN).docs("", "Gives each user's rules."),
            Spec::new("acl|users", 2, users, ADMIN).docs("", "Names the users."),
            Spec::new("acl|whoami", 2, whoami, ANYONE).docs("", "Names this connection's user."),
            Spec::new("acl|cat", -2, cat, ANYONE)
                .docs("[category]", "Names the categories, or the commands in one."),
            Spec::new("acl|dryrun", -4, dryrun, ADMIN).docs(
                "username command [argument...]",
                "Tells whether a user could run a request.",
            ),
            Spec::new("acl|genpass", -2, genpass, ANYONE)
                .docs("[bits]", "Makes a random password, of 256 bits unless told otherwise."),
            Spec::new("acl|log", -2, log, ADMIN)
                .docs("[count|RESET]", "Shows or forgets the latest refusals."),
            Spec::new("acl|load", 2, load, ADMIN)
                .docs("", "Replaces the users with those in the aclfile, if all are valid."),
            Spec::new("acl|save", 2, save, ADMIN).docs("", "Writes the users to the aclfile."),
            Spec::help("acl|help"),
        ],
    )],
};

fn setuser(call: &mut Call, args: Args) -> Result {
    if !acl::is_name(args[2]) {
        return Err("ERR Usernames can't contain spaces or null characters".into());
    }
    let has_channels = call.state.config.new_users_have_channels;
    let old = call.state.users.get(args[2]).map(|(_, user)| user.clone());
    let user = old.unwrap_or_else(|| User::new(has_channels));
    let user = user.with_rules(&args[3..], call.table, has_channels).map_err(
        |RuleError { rule, problem, .. }| match problem {
            Some(problem) => {
                format!("ERR Error in ACL SETUSER modifier '{}': {problem}", shown(&rule))
            }
            None => {
                format!("ERR Unmatched parenthesis in acl selector starting at '{}'.", shown(&rule))
            }
        },
    )?;
    call.state.users.insert(args[2], user);
    call.state.follow_users(call.id);
    call.ok()
}

fn getuser(call: &mut Call, args: Args) -> Result {
    let Some((_, user)) = call.state.users.get(args[2]) else { return call.null() };
    let write_parts = |reply: &mut Writer, parts: [Vec<Vec<u8>>; 3]| {
        for (name, rules) in ["commands", "keys", "channels"].into_iter().zip(parts) {
            reply.field(name).bulk(rules.join(&b' '));
        }
    };
    let reply = &mut call.reply;
    reply.map(6);
    reply.field("flags").set(user.flags().len());
    user.flags().iter().for_each(|flag| reply.bulk(flag));
    reply.field("passwords").array_of(user.passwords.iter().map(Vec::as_slice));
    write_parts(reply, user.selectors[0].parts());
    reply.field("selectors").array(user.selectors.len() - 1);
    for selector in &user.selectors[1..] {
        reply.map(3);
        write_parts(reply, selector.parts());
    }
    Ok(())
}

fn deluser(call: &mut Call, args: Args) -> Result {
    if args[2..].contains(&acl::DEFAULT) {
        return Err("ERR The 'default' user cannot be removed".into());
    }
    let removed = args[2..].iter().filter(|name| call.state.users.remove(name)).count();
    call.state.follow_users(call.id);
    call.count(removed)
}

fn list(call: &mut Call, _: Args) -> Result {
    call.reply.array(call.state.users.iter().len());
    for (name, user) in call.state.users.iter() {
        call.reply.bulk([b"user", &name[..], &user.rules().join(&b' ')].join(&b' '));
    }
    Ok(())
}

fn users(call: &mut Call, _: Args) -> Result {
    call.reply.array_of(call.state.users.iter().map(|(name, _)| &name[..]));
    Ok(())
}

fn whoami(call: &mut Call, _: Args) -> Result {
    call.reply.bulk_or_null(call.state.clients[call.id].user.as_ref());
    Ok(())
}

fn cat(call: &mut Call, args: Args) -> Result {
    let names: Vec<_> = match &args[2..] {
        [] => CATEGORIES.iter().map(|category| category.name).collect(),
        [name] => {
            let category = CATEGORIES.iter().find(|category| is(name, category.name));
            let category =
                category.ok_or_else(|| format!("ERR Unknown category '{}'", shown(name)))?;
            call.table.in_category(category).map(|command| command.spec.name).collect()
        }
        _ => return Err(Error::subcommand_syntax(args)),
    };
    call.reply.array_of(names.into_iter().map(str::as_bytes));
    Ok(())
}

fn dryrun(call: &mut Call, args: Args) -> Result {
    let missing = |what, name| Error::from(format!("ERR {what} '{}' not found", shown(name)));
    let (name, user) = call.state.users.get(args[2]).ok_or_else(|| missing("User", args[2]))?;
    let request = &args[3..];
    let command = call.table.resolve(request).map_err(|_| missing("Command", request[0]))?;
    if !command.spec.accepts(request.len()) {
        return Err(Error::arity(command.spec.name));
    }
    match user.check(&attempt(command, request)) {
        Ok(()) => call.reply.ok(),
        Err(denial) => call.reply.bulk(explain(denial, name, command, true)),
    }
    Ok(())
}

fn genpass(call: &mut Call, args: Args) -> Result {
    let bits = match &args[2..] {
        [] => 256,
        [bits] => clamped(integer(bits)?),
        _ => return Err(Error::subcommand_syntax(args)),
    };
    if !(1..=4096).contains(&bits) {
        return Err(
            "ERR ACL GENPASS argument must be the number of bits for the output password, \
                    a positive number up to 4096"
                .into(),
        );
    }
    let mut digits = vec![0; bits.div_ceil(4)];
    getrandom::fill(&mut digits).map_err(|error| format!("ERR {error}"))?;
    digits.iter_mut().for_each(|digit| *digit = b"0123456789abcdef"[usize::from(*digit % 16)]);
    call.reply.bulk(digits);
    Ok(())
}

fn log(call: &mut Call, args: Args) -> Result {
    let count = match &args[2..] {
        [] => 10,
        [word] if is(word, "RESET") => {
            call.state.acl_log.entries.clear();
            return call.ok();
        }
        [count] => clamped(integer(count)?),
        _ => return Err(Error::subcommand_syntax(args)),
    };
    let (now_ms, reply) = (call.now_ms(), &mut call.reply);
    let entries = call.state.acl_log.entries.iter().take(count);
    reply.array(entries.len());
    for entry in entries {
        reply.map(10);
        reply.field("count").count(entry.count);
        reply.field("reason").bulk(entry.refused.reason);
        reply.field("context").bulk(entry.refused.context);
        reply.field("object").bulk(&entry.refused.object);
        reply.field("username").bulk(&entry.refused.username);
        reply.field("age-seconds").double(now_ms.saturating_sub(entry.updated_ms) as f64 / 1000.0);
        reply.field("client-info").bulk(&entry.client_info);
        reply.field("entry-id").integer(entry.id as i64);
        reply.field("timestamp-created").integer(entry.created_ms as i64);
        reply.field("timestamp-last-updated").integer(entry.updated_ms as i64);
    }
    Ok(())
}

fn file(call: &Call) -> Result<PathBuf> {
    call.state.config.path_of(&call.state.config.aclfile).ok_or(Error::new(
        "ERR This Redis instance is not configured to use an ACL file. You may want to specify users via the \
         ACL SETUSER command and then issue a CONFIG REWRITE (assuming you have a Redis configuration file set) \
         in order to store users in the Redis configuration.",
    ))
}

fn load(call: &mut Call, _: Args) -> Result {
    file(call)?;
    call.state.users = Users::load(&call.state.config, call.table)
        .map_err(|error| format!("ERR {error}. The users are as they were"))?;
    call.state.follow_users(call.id);
    call.ok()
}

fn save(call: &mut Call, _: Args) -> Result {
    let text = call.state.users.lines().join("\n") + "\n";
    process::replace_file(&file(call)?, text.as_bytes())
        .map_err(|error| format!("ERR The users could not be saved: {error}"))?;
    call.ok()
}
