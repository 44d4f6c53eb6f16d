//! Holding requests to their user's permissions.

use super::category::CATEGORIES;
use super::client::describe;
use super::error::shown;
use super::table::Command;
use super::{Call, Error, Flag, Result, Table};
use crate::acl::{self, Access, Attempt, Catalog, Denial, Refused, User};
use crate::resp::Args;

/// Commands of Redis and Valkey that aeddy lacks. People's rules name them, and have no effect.
const ABSENT: &str = "arcount ardel ardelrange arget argetrange argrep arinfo arinsert arlastitems \
    arlen armget armset arnext arop arring arscan arseek arset asking client|caching client|capa \
    client|getredir client|import-source client|tracking client|trackinginfo cluster clusterscan \
    commandlog debug delifeq digest eval eval_ro evalsha evalsha_ro failover fcall fcall_ro function \
    function|dump function|kill function|restore function|stats geoadd geodist geohash geopos \
    georadius georadius_ro georadiusbymember georadiusbymember_ro geosearch geosearchstore hexpire \
    hexpireat hexpiretime hgetdel hgetex hotkeys hpersist hpexpire hpexpireat hpexpiretime hpttl \
    hsetex httl increx latency|doctor latency|graph lolwut memory|doctor memory|malloc-stats \
    memory|purge memory|stats migrate module msetex pfadd pfcount pfdebug pfmerge pfselftest \
    readonly readwrite restore-asking script script|show trimslots vadd vcard vdim vemb vgetattr \
    vinfo vismember vlinks vrandmember vrange vrem vsetattr vsim";

impl Catalog for Table {
    fn select(&self, name: &[u8]) -> Option<Vec<usize>> {
        let place = |command: &Command| usize::from(command.id.0);
        if let Some(category) = name.strip_prefix(b"@") {
            let category = CATEGORIES.iter().find(|known| known.name.as_bytes() == category)?;
            return Some(self.in_category(category).map(place).collect());
        }
        match self.find(name) {
            Some(command) => {
                Some([command].into_iter().chain(self.subcommands(command)).map(place).collect())
            }
            None => ABSENT.split(' ').any(|absent| absent.as_bytes() == name).then(Vec::new),
        }
    }
}

pub fn attempt<'a>(command: &Command, args: Args<'a>) -> Attempt<'a> {
    let access = |flags: &str| Access {
        reads: flags.contains("access"),
        writes: ["insert", "update", "delete"].iter().any(|flag| flags.contains(flag)),
    };
    let spec = command.spec;
    Attempt {
        command: (!spec.has(Flag::NoAuth)).then_some(command.id.0.into()),
        first_argument: args.get(1).copied(),
        keys: spec.keys_in(args).map(|(key, keys)| (key, access(keys.flags_in(args)))).collect(),
        reads_any_key: false,
        channels: match spec.name {
            "publish" | "spublish" => &args[1..2],
            "subscribe" | "ssubscribe" | "psubscribe" => &args[1..],
            _ => &[],
        },
        are_patterns: spec.name == "psubscribe",
    }
}

/// Only those who manage users are told which key or channel it was.
pub fn explain(denial: Denial, user: &[u8], command: &Command, in_full: bool) -> String {
    let lacks = |what: String| format!("User {} has no permissions to {what}", shown(user));
    match denial {
        Denial::Command => lacks(format!("run the '{}' command", command.spec.name)),
        Denial::Key(key) if in_full => lacks(format!("access the '{}' key", shown(key))),
        Denial::Channel(name) if in_full => lacks(format!("access the '{}' channel", shown(name))),
        Denial::Key(_) => "No permissions to access a key".into(),
        Denial::Channel(_) => "No permissions to access a channel".into(),
    }
}

/// Where a request comes from.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Context {
    TopLevel,
    /// It was allowed when it was queued.
    Transaction,
    #[cfg_attr(not(feature = "lua"), expect(dead_code))]
    Script,
}

impl Call<'_> {
    /// The client's user, unless it may do everything.
    fn restricted_user(&self) -> Option<(&acl::Name, &User)> {
        let client = &self.state.clients[self.id];
        self.state.users.get(client.user.as_ref().filter(|_| !client.is_trusted)?)
    }

    pub(super) fn may(&self, attempt: &Attempt) -> bool {
        self.restricted_user().is_none_or(|(_, user)| user.check(attempt).is_ok())
    }

    #[inline]
    pub(super) fn authorize(&mut self, command: &Command, args: Args, context: Context) -> Result {
        if self.client().is_trusted { Ok(()) } else { self.check_rules(command, args, context) }
    }

    fn check_rules(&mut self, command: &Command, args: Args, context: Context) -> Result {
        if !self.client().is_logged_in && !command.spec.has(Flag::NoAuth) {
            return Err("NOAUTH Authentication required.".into());
        }
        let Some((name, user)) = self.restricted_user() else { return Ok(()) };
        let Err(denial) = user.check(&attempt(command, args)) else { return Ok(()) };
        let name = name.clone();
        let (reason, object, what) = match denial {
            Denial::Command => {
                ("command", command.spec.name.as_bytes(), "execute the command or subcommand")
            }
            Denial::Key(key) => ("key", key, "touch the specified keys"),
            Denial::Channel(name) => {
                ("channel", name, "access one of the channels used as arguments")
            }
        };
        self.log_refusal(reason, object, &name, context);
        let explanation = explain(denial, &name, command, false);
        Err(Error::from(match context {
            Context::TopLevel => format!("NOPERM {explanation}"),
            Context::Script => format!("ERR ACL failure in script: {explanation}"),
            Context::Transaction => format!(
                "NOPERM ACLs rules changed between the moment the transaction was accumulated and the EXEC call. \
                 This command is no longer allowed for the following reason: no permission to {what}"
            ),
        }))
    }

    pub(super) fn log_in(&mut self, name: &[u8], password: &[u8], command: &[u8]) -> Result {
        // A name that nobody has takes as long to refuse as any other.
        let (nobody, found) = (User::new(false), self.state.users.get(name));
        let is_accepted = found.map_or(&nobody, |(_, user)| user).accepts(password);
        let Some((name, _)) = found.filter(|_| is_accepted) else {
            self.log_refusal("auth", command, name, Context::TopLevel);
            return Err("WRONGPASS invalid username-password pair or user is disabled.".into());
        };
        self.state.set_user(self.id, name.clone(), true);
        Ok(())
    }

    fn log_refusal(&mut self, reason: &'static str, object: &[u8], user: &[u8], context: Context) {
        let context = match context {
            Context::TopLevel if self.client().transaction.is_none() => "toplevel",
            Context::TopLevel | Context::Transaction => "multi",
            Context::Script => "lua",
        };
        let refused = Refused { reason, context, object: object.into(), username: user.into() };
        let client_info = describe(self, &self.state.clients[self.id]).trim_end().into();
        let (now_ms, state) = (self.now_ms(), &mut *self.state);
        *state.stats.access_denied.entry(reason).or_default() += 1;
        state.acl_log.add(refused, client_info, now_ms, state.config.acl_log_max_len);
    }
}
