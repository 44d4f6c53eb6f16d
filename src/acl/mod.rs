//! Access control: who the users are, and what each may do.

mod log;
mod selector;
mod user;

pub use log::{Log, Refused};
pub use selector::{Access, Attempt, Denial, MAX_COMMANDS};
pub use user::{RuleError, User};

use crate::config::{Config, ConfigError, UserLine};
use crate::resp::quote;
use std::collections::BTreeMap;
use std::rc::Rc;

pub const DEFAULT: &[u8] = b"default";

/// The commands that rules can name.
pub trait Catalog {
    /// The places in the command table of `get`, `config|set`, all of `config`, or `@read`.
    /// `name` is in lower case.
    fn select(&self, name: &[u8]) -> Option<Vec<usize>>;
}

pub type Name = Rc<[u8]>;

/// It always holds the user `default`.
pub struct Users(BTreeMap<Name, User>);

impl Users {
    /// Only `default`, who may do everything.
    pub fn new(config: &Config) -> Self {
        let mut default = User::unrestricted();
        default.require_password(&config.requirepass.0);
        Self([(DEFAULT.into(), default)].into())
    }

    /// Those of the `user` directives, or of the `aclfile`.
    pub fn load(config: &Config, catalog: &dyn Catalog) -> Result<Self, ConfigError> {
        let refuse = |line: &UserLine, reason| ConfigError { place: line.place.clone(), reason };
        let lines = match (config.path_of(&config.aclfile), config.users.first()) {
            (None, _) => config.users.clone(),
            (Some(file), None) => UserLine::read_all(&file)?,
            (Some(_), Some(line)) => {
                return Err(refuse(line, "with an aclfile, the users belong in that file".into()));
            }
        };
        let mut users = BTreeMap::new();
        for line in &lines {
            let words: Vec<_> = line.words.iter().map(|word| &word.0[..]).collect();
            let Some((&name, rules)) = words.split_first().filter(|(name, _)| is_name(name)) else {
                return Err(refuse(line, "user needs a name, with no blank in it".into()));
            };
            let new_channels = config.new_users_have_channels;
            let user = User::new(new_channels).with_rules(rules, catalog, new_channels);
            let about = |problem: &str| refuse(line, format!("user {}: {problem}", quote(name)));
            let user = user.map_err(|error| about(&error.for_log()))?;
            if users.insert(name.into(), user).is_some() {
                return Err(about("it is defined twice"));
            }
        }
        let is_overruled = |user: &User| {
            !config.requirepass.0.is_empty()
                && (user.is_open() || !user.accepts(&config.requirepass.0))
        };
        if users.get(DEFAULT).is_some_and(is_overruled) {
            ::log::warn!("requirepass has no effect, since the user default has rules of its own");
        }
        Ok(Self(Self::new(config).0.into_iter().chain(users).collect()))
    }

    pub fn get(&self, name: &[u8]) -> Option<(&Name, &User)> {
        self.0.get_key_value(name)
    }

    pub fn get_mut(&mut self, name: &[u8]) -> Option<&mut User> {
        self.0.get_mut(name)
    }

    pub fn insert(&mut self, name: &[u8], user: User) {
        self.0.insert(name.into(), user);
    }

    pub fn remove(&mut self, name: &[u8]) -> bool {
        name != DEFAULT && self.0.remove(name).is_some()
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = (&Name, &User)> {
        self.0.iter()
    }

    /// Whether a new connection is logged in without a password.
    pub fn are_open(&self) -> bool {
        self.0.get(DEFAULT).is_some_and(User::is_open)
    }

    /// Lines for a file, from which [`load`](Self::load) makes the same users.
    pub fn lines(&self) -> Vec<String> {
        self.iter()
            .map(|(name, user)| format!("user {} {}", quote(name), user.for_file()))
            .collect()
    }
}

pub fn is_name(word: &[u8]) -> bool {
    !word.iter().any(|byte| b"\0\t\n\x0b\x0c\r ".contains(byte))
}
