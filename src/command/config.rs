//! CONFIG: reading and changing settings at run time.

use super::blocking::Patience;
use super::error::shown;
use super::{Call, Error, Result};
use crate::acl::{DEFAULT, Users};
use crate::config::{Directive, Mutability};
use crate::resp::Args;
use crate::state::Order;
use crate::{glob, process};

pub fn get(call: &mut Call, args: Args) -> Result {
    let mut found: Vec<(&[u8], Directive)> = Vec::new();
    for pattern in &args[2..] {
        let lower = pattern.to_ascii_lowercase();
        for directive in Directive::all() {
            for name in directive.names().map(str::as_bytes) {
                if glob::matches(&lower, name)
                    && found.iter().all(|(known, _)| !known.eq_ignore_ascii_case(name))
                {
                    // A name asked for in full comes back as it was typed.
                    found.push((if lower == name { pattern } else { name }, directive));
                }
            }
        }
    }
    call.reply.map(found.len());
    for (name, directive) in found {
        call.reply.bulk(name);
        call.reply.bulk(directive.show(&call.state.config));
    }
    Ok(())
}

/// All the settings take effect, or none.
pub fn set(call: &mut Call, args: Args) -> Result {
    let (settings, []) = args[2..].as_chunks() else { return Err(Error::SYNTAX) };
    let refuse = |name: &[u8], why: &str| {
        format!("ERR CONFIG SET failed (possibly related to argument '{}') - {why}", shown(name))
    };

    let mut directives: Vec<Directive> = Vec::new();
    for [name, _] in settings {
        let unknown = || {
            format!("ERR Unknown option or number of arguments for CONFIG SET - '{}'", shown(name))
        };
        let directive = Directive::find(name).ok_or_else(unknown)?;
        let why = match directive.mutability {
            Mutability::AtStartOnly => "can't set immutable config",
            Mutability::Protected => "can't set protected config",
            Mutability::AtRunTime
                if directives.iter().any(|known| known.name == directive.name) =>
            {
                "duplicate parameter"
            }
            Mutability::AtRunTime => {
                directives.push(directive);
                continue;
            }
        };
        return Err(refuse(name, why).into());
    }

    let mut config = call.state.config.clone();
    for (directive, [_, value]) in directives.iter().zip(settings) {
        directive
            .set_at_run_time(&mut config, value)
            .map_err(|why| refuse(directive.name.as_bytes(), &why))?;
    }
    if config.maxclients > call.state.config.maxclients
        && let room = process::room_for_clients()
        && config.maxclients > room
    {
        let why = format!(
            "The operating system is not able to handle the specified number of clients, try with {room}"
        );
        return Err(refuse(b"maxclients", &why).into());
    }
    let switches_log = config.appendonly != call.state.config.appendonly;
    if switches_log && call.patience == Patience::None {
        // The log would begin or end in the middle of something that must be stored whole.
        return Err(refuse(b"appendonly", "can't be changed inside a transaction").into());
    }
    let old = std::mem::replace(&mut call.state.config, config);
    if switches_log && let Err(error) = call.state.order(Order::SwitchLog) {
        call.state.config = old;
        return Err(refuse(b"appendonly", error.trim_start_matches("ERR ")).into());
    }
    if directives.iter().any(|directive| directive.name == "requirepass") {
        let state = &mut *call.state;
        state
            .users
            .get_mut(DEFAULT)
            .into_iter()
            .for_each(|user| user.require_password(&state.config.requirepass.0));
        state.follow_users(call.id);
    }
    // The level of an embedding program's logger is its own affair.
    if call.state.config.loglevel != old.loglevel && !old.is_embedded {
        log::set_max_level(call.state.config.loglevel);
    }
    call.state.follow_config();
    call.ok()
}

pub fn rewrite(call: &mut Call, _: Args) -> Result {
    let (config, users) = (&call.state.config, &call.state.users);
    let file = config.file.as_ref().ok_or("ERR The server is running without a config file")?;
    let mut lines = users.lines();
    if config.path_of(&config.aclfile).is_some() {
        lines.clear();
    }
    // Left in, it would overrule whoever edits `requirepass` later.
    let implied = Users::new(config).lines();
    lines.retain(|line| !implied.contains(line));
    let text = config.rewritten(file, &lines);
    text.and_then(|text| process::replace_file(file, &text))
        .map_err(|error| format!("ERR Rewriting config file: {error}"))?;
    call.ok()
}

pub fn resetstat(call: &mut Call, _: Args) -> Result {
    call.state.reset_stats();
    call.ok()
}
