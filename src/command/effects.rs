//! Applying effects that were decided elsewhere: from a log, or from a primary.

use super::blocking::Patience;
use super::parse::{is, natural, upper};
use super::{Call, Error, Result, stream};
use crate::resp::Args;
use crate::state::{NOTE, Role};

impl Call<'_> {
    /// The caller ends the step. There is no reply.
    pub fn apply(&mut self, args: Args) -> std::result::Result<(), String> {
        self.patience = Patience::None;
        let outcome = self.translate(args);
        self.reply.bytes.clear();
        outcome.map_err(|error| error.text().into())
    }

    /// Redis spells some changes to data that aeddy can hold with commands that aeddy lacks.
    fn translate(&mut self, args: Args) -> Result {
        if let Some([b"unschedule", key, tickets @ ..]) = args.strip_prefix(&NOTE)
            && self.client().role == Role::Primary
        {
            // A Redis in between passes these on, though its snapshot had no scheduled entries.
            for ticket in tickets {
                let note = [b"unschedule", *key, ticket];
                if stream::apply_note(self.state, self.db, &note).is_some() {
                    self.state.journal.note(self.db, &note);
                }
            }
            return Ok(());
        }
        if let Some(note) = args.strip_prefix(&NOTE) {
            stream::apply_note(self.state, self.db, note)
                .ok_or("it is a note that does not fit the data")?;
            self.state.journal.note(self.db, note);
            return Ok(());
        }
        let Some((name, rest)) = args.split_first() else { return Ok(()) };
        match (&*upper(name), rest) {
            (b"MULTI" | b"EXEC" | b"PING" | b"REPLCONF" | b"SCRIPT", _) => Ok(()),
            (b"FUNCTION", [flush, ..]) if is(flush, "FLUSH") => Ok(()),
            (b"HGETDEL", [key, _, _, fields @ ..]) => {
                self.obey(&[&[&b"HDEL"[..], key], fields].concat())
            }
            (b"HSETEX", [key, options @ ..]) => {
                let is_harmless =
                    |word: &&&[u8]| ["KEEPTTL", "FNX", "FXX"].iter().any(|known| is(word, known));
                match &options[options.iter().take_while(is_harmless).count()..] {
                    [fields, _, pairs @ ..] if is(fields, "FIELDS") => {
                        self.obey(&[&[&b"HSET"[..], key], pairs].concat())
                    }
                    _ => Err("aeddy has no expiry of hash fields".into()),
                }
            }
            (b"MSETEX", [count, rest @ ..]) => {
                let (pairs, options) = rest
                    .split_at_checked(natural(count)?.saturating_mul(2))
                    .ok_or(Error::SYNTAX)?;
                let expiry: Vec<_> = options
                    .iter()
                    .copied()
                    .filter(|word| !is(word, "NX") && !is(word, "XX"))
                    .collect();
                pairs
                    .chunks(2)
                    .try_for_each(|pair| self.obey(&[&[&b"SET"[..]], pair, &expiry].concat()))
            }
            // It was sent on, so its condition held.
            (b"SET", [_, _, options @ ..])
                if let Some(at) =
                    options.iter().position(|word| is(word, "IFDEQ") || is(word, "IFDNE")) =>
            {
                self.obey(&[&args[..3 + at], args.get(5 + at..).unwrap_or_default()].concat())
            }
            _ => self.obey(args),
        }
    }

    fn obey(&mut self, args: Args) -> Result {
        let command = self.table.resolve(args).map_err(|_| "aeddy has no such command")?;
        if !command.spec.accepts(args.len()) {
            return Err(Error::arity(command.spec.name));
        }
        self.reply.bytes.clear();
        self.execute(command, args);
        match &self.reply.bytes[..] {
            [b'-', error @ .., _, _] => Err(String::from_utf8_lossy(error).into_owned().into()),
            _ => Ok(()),
        }
    }
}
