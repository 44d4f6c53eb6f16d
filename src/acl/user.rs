//! A user: whether it may log in and with what, and its permissions.

use super::Catalog;
use super::selector::{Attempt, Denial, SYNTAX, Selector};
use crate::resp::{Args, quote};
use sha2::{Digest, Sha256};
use std::borrow::Cow;
use subtle::{Choice, ConstantTimeEq};

/// A password's SHA-256, in hexadecimal. The password itself is not kept.
type Hash = Vec<u8>;

fn hash(password: &[u8]) -> Hash {
    Sha256::digest(password).iter().flat_map(|byte| format!("{byte:02x}").into_bytes()).collect()
}

pub struct RuleError {
    /// Counted from one.
    number: usize,
    pub rule: Vec<u8>,
    /// `None` for a parenthesis that is never closed.
    pub problem: Option<&'static str>,
}

impl RuleError {
    /// A rule that makes no sense may be a password that lacks its `>`, so few are spelled out.
    pub fn for_log(&self) -> String {
        let is_safe = self.rule.first().is_some_and(|first| b"+-~%&".contains(first));
        let rule = if is_safe { format!(" ({})", quote(&self.rule)) } else { String::new() };
        format!("rule {}{rule}: {}", self.number, self.problem.unwrap_or("Unmatched parenthesis"))
    }
}

#[derive(Clone)]
pub struct User {
    is_on: bool,
    takes_any_password: bool,
    /// It is only read back: what RESTORE is given is always checked.
    skips_sanitizing: bool,
    pub passwords: Vec<Hash>,
    /// The user's own, and then any in parentheses. One of them must allow all of a request.
    pub selectors: Vec<Selector>,
}

impl User {
    pub fn new(has_channels: bool) -> Self {
        Self {
            is_on: false,
            takes_any_password: false,
            skips_sanitizing: false,
            passwords: Vec::new(),
            selectors: vec![Selector::new(has_channels)],
        }
    }

    pub(super) fn unrestricted() -> Self {
        Self { is_on: true, selectors: vec![Selector::unrestricted()], ..Self::new(true) }
    }

    /// What `requirepass` does. An empty one lets anybody in.
    pub fn require_password(&mut self, password: &[u8]) {
        self.takes_any_password = password.is_empty();
        self.passwords = if password.is_empty() { Vec::new() } else { vec![hash(password)] };
    }

    pub fn takes_any_password(&self) -> bool {
        self.takes_any_password
    }

    pub fn is_open(&self) -> bool {
        self.is_on && self.takes_any_password
    }

    pub fn is_unrestricted(&self) -> bool {
        self.selectors[0].is_unrestricted()
    }

    /// How long it takes says nothing of how near the guess is.
    pub fn accepts(&self, password: &[u8]) -> bool {
        let guess = hash(password);
        let matches =
            self.passwords.iter().fold(Choice::from(0), |any, known| any | known.ct_eq(&guess));
        self.is_on & (self.takes_any_password | bool::from(matches))
    }

    pub fn check<'a>(&self, attempt: &Attempt<'a>) -> Result<(), Denial<'a>> {
        let mut furthest = Denial::Command;
        for selector in &self.selectors {
            let Err(denial) = selector.check(attempt) else { return Ok(()) };
            furthest = furthest.max(denial);
        }
        Err(furthest)
    }

    /// `has_channels` is what `reset` and a new selector start from.
    pub fn with_rules(
        mut self,
        mut words: Args,
        catalog: &dyn Catalog,
        has_channels: bool,
    ) -> Result<Self, RuleError> {
        let total = words.len();
        while let [first, ..] = words {
            let number = total - words.len() + 1;
            let closed_at =
                words.iter().position(|word| word.ends_with(b")") || !first.starts_with(b"("));
            let (rule, rest) = words.split_at(closed_at.map_or(words.len(), |index| index + 1));
            let rule = rule.join(&b' ');
            let outcome = match closed_at {
                Some(_) => self.apply(&rule, catalog, has_channels).map_err(Some),
                None => Err(None),
            };
            outcome.map_err(|problem| RuleError { number, rule, problem })?;
            words = rest;
        }
        Ok(self)
    }

    fn apply(
        &mut self,
        rule: &[u8],
        catalog: &dyn Catalog,
        has_channels: bool,
    ) -> Result<(), &'static str> {
        match &rule.to_ascii_lowercase()[..] {
            b"" => {}
            b"on" => self.is_on = true,
            b"off" => self.is_on = false,
            b"sanitize-payload" => self.skips_sanitizing = false,
            b"skip-sanitize-payload" => self.skips_sanitizing = true,
            b"nopass" => self.require_password(b""),
            b"resetpass" => (self.takes_any_password, self.passwords) = (false, Vec::new()),
            b"clearselectors" => self.selectors.truncate(1),
            b"reset" => *self = Self::new(has_channels),
            [b'>' | b'#', ..] => {
                let password = parse_password(rule)?;
                self.takes_any_password = false;
                if !self.passwords.contains(&password) {
                    self.passwords.push(password);
                }
            }
            [b'<' | b'!', ..] => {
                let password = parse_password(rule)?;
                let index = self.passwords.iter().position(|known| *known == password);
                self.passwords.remove(
                    index.ok_or(
                        "The password you are trying to remove from the user does not exist",
                    )?,
                );
            }
            [b'(', ..] => {
                let mut selector = Selector::new(has_channels);
                let inside = rule[1..].strip_suffix(b")").ok_or(SYNTAX)?;
                let mut rules =
                    inside.split(u8::is_ascii_whitespace).filter(|rule| !rule.is_empty());
                rules.try_for_each(|rule| selector.apply(rule, catalog))?;
                self.selectors.push(selector);
            }
            _ => self.selectors[0].apply(rule, catalog)?,
        }
        Ok(())
    }

    pub fn flags(&self) -> Vec<&'static [u8]> {
        let flags = [
            Some(if self.is_on { "on" } else { "off" }),
            self.takes_any_password.then_some("nopass"),
            Some(if self.skips_sanitizing { "skip-sanitize-payload" } else { "sanitize-payload" }),
        ];
        flags.into_iter().flatten().map(str::as_bytes).collect()
    }

    /// Rules that make it again.
    pub fn rules(&self) -> Vec<Vec<u8>> {
        let flags = self.flags().into_iter().map(Vec::from);
        let passwords = self.passwords.iter().map(|hash| [b"#", &hash[..]].concat());
        let others = self.selectors[1..]
            .iter()
            .map(|selector| [b"(", &selector.rules().join(&b' ')[..], b")"].concat());
        flags.chain(passwords).chain(self.selectors[0].rules()).chain(others).collect()
    }

    /// Redis takes no quotes in an ACL file, so a selector has them only if it would be misread.
    pub(super) fn for_file(&self) -> String {
        let spell = |rule: &Vec<u8>| {
            let is_plain = |word| matches!(quote(word), Cow::Borrowed(_));
            let is_clear = rule.split(|&byte| byte == b' ').all(is_plain)
                && memchr::memmem::find(rule, b") ").is_none();
            if is_clear { String::from_utf8_lossy(rule) } else { quote(rule) }.into_owned()
        };
        self.rules().iter().map(spell).collect::<Vec<_>>().join(" ")
    }
}

fn parse_password(rule: &[u8]) -> Result<Hash, &'static str> {
    let is_digit = |byte: &u8| matches!(byte, b'0'..=b'9' | b'a'..=b'f');
    match rule {
        [b'>' | b'<', password @ ..] => Ok(hash(password)),
        [_, hash @ ..] if hash.len() == 64 && hash.iter().all(is_digit) => Ok(hash.into()),
        _ => Err(
            "The password hash must be exactly 64 characters and contain only lowercase hexadecimal characters",
        ),
    }
}
