//! The options of XADD, of which XTRIM has those for trimming.

use super::ids::{parse_id, parse_references};
use crate::command::parse::{clamped, integer, upper};
use crate::command::{Error, Result};
use crate::resp::Args;
use crate::state::State;
use crate::stream::{NewId, References, Retention, Stream, StreamId, Trim, content_key};
use std::borrow::Cow;
use std::cell::OnceCell;

/// IDMP or IDMPAUTO.
pub struct Producer<'a> {
    name: &'a [u8],
    /// IDMPAUTO has none until it is worked out from the fields.
    message_id: OnceCell<Cow<'a, [u8]>>,
}

impl Producer<'_> {
    fn message_id(&self, fields: Args) -> &[u8] {
        self.message_id.get_or_init(|| content_key(fields).to_vec().into())
    }

    /// The entry that this message has made already.
    #[inline(never)]
    pub fn first_use(
        &self,
        stream: &Stream,
        fields: Args,
        wanted: NewId,
        is_decided: bool,
    ) -> Option<StreamId> {
        match is_decided {
            true => (wanted == NewId::Auto).then_some(StreamId::MIN),
            false => stream.idempotency.get(self.name, self.message_id(fields)),
        }
    }

    #[inline(never)]
    pub fn record(
        &self,
        stream: &mut Stream,
        fields: Args,
        id: StreamId,
        journal: impl FnOnce(&[u8], &[u8]),
    ) {
        stream.idempotency.record(self.name, self.message_id(fields), id);
        journal(self.name, self.message_id(fields));
    }
}

#[derive(Default)]
pub struct Options<'a> {
    pub retention: Option<Retention>,
    approximate: bool,
    pub limit: Option<usize>,
    references: Option<References>,
    pub must_exist: bool,
    pub producer: Option<Producer<'a>>,
}

impl<'a> Options<'a> {
    /// Returns the words from the first that is no option.
    #[inline(always)]
    pub fn parse(&mut self, words: Args<'a>, is_xadd: bool) -> Result<Args<'a>> {
        if let [[b'A'..=b'z', ..], ..] = words {
            self.parse_some(words, is_xadd)
        } else {
            Ok(words)
        }
    }

    fn parse_some(&mut self, mut words: Args<'a>, is_xadd: bool) -> Result<Args<'a>> {
        while let [option @ [b'A'..=b'z', ..], rest @ ..] = words {
            words = match (&*upper(option), rest) {
                (strategy @ (b"MAXLEN" | b"MINID"), [_, ..]) => {
                    self.parse_threshold(strategy == b"MAXLEN", rest)?
                }
                (b"LIMIT", [count, rest @ ..]) => {
                    self.limit = Some(non_negative(count, "ERR The LIMIT argument must be >= 0.")?);
                    rest
                }
                (b"NOMKSTREAM", _) if is_xadd => {
                    self.must_exist = true;
                    rest
                }
                (b"IDMPAUTO", [producer, rest @ ..]) if is_xadd => {
                    self.identify(producer, None).and(Ok(rest))?
                }
                (b"IDMP", [producer, id, rest @ ..]) if is_xadd => {
                    self.identify(producer, Some(id)).and(Ok(rest))?
                }
                _ => match (self.references, parse_references(option)) {
                    (None, references @ Some(_)) => {
                        self.references = references;
                        rest
                    }
                    _ => break,
                },
            };
        }
        Ok(words)
    }

    /// `words` must not be empty.
    fn parse_threshold(&mut self, is_length: bool, words: Args<'a>) -> Result<Args<'a>> {
        if self.retention.is_some() {
            return Err(
                "ERR syntax error, MAXLEN and MINID options at the same time are not compatible"
                    .into(),
            );
        }
        let has_operator = words.len() > 1 && matches!(words[0], b"~" | b"=");
        self.approximate = has_operator && words[0] == b"~";
        let words = &words[usize::from(has_operator)..];
        self.retention = Some(if is_length {
            Retention {
                max_len: non_negative(words[0], "ERR The MAXLEN argument must be >= 0.")?,
                ..Retention::UNBOUNDED
            }
        } else {
            Retention { min_id: parse_id(words[0])?, ..Retention::UNBOUNDED }
        });
        Ok(&words[1..])
    }

    fn identify(&mut self, producer: &'a [u8], message_id: Option<&'a [u8]>) -> Result {
        let given = message_id.map(|id| OnceCell::from(Cow::from(id))).unwrap_or_default();
        match (
            self.producer.replace(Producer { name: producer, message_id: given }),
            producer,
            message_id,
        ) {
            (Some(_), _, _) => {
                Err("ERR syntax error, IDMP/IDMPAUTO specified multiple times".into())
            }
            (_, [], None) => {
                Err("ERR syntax error, IDMPAUTO requires a non-empty producer ID".into())
            }
            (_, [], _) => Err("ERR syntax error, IDMP requires a non-empty producer ID".into()),
            (_, _, Some([])) => {
                Err("ERR syntax error, IDMP requires a non-empty idempotent ID".into())
            }
            _ => Ok(()),
        }
    }

    #[inline(always)]
    pub fn trim(&self, state: &State) -> Result<Option<Trim>> {
        let config = &state.config;
        let max_entries = match (self.limit, self.approximate) {
            // Redis sends an approximate trim on as an exact one, and leaves its LIMIT in.
            (_, false) if state.is_replaying => usize::MAX,
            (Some(1..), _) if self.retention.is_none() => {
                return Err(
                    "ERR syntax error, LIMIT cannot be used without specifying a trimming strategy"
                        .into(),
                );
            }
            (Some(_), false) => {
                return Err(
                    "ERR syntax error, LIMIT cannot be used without the special ~ option".into()
                );
            }
            (None, false) | (Some(0), true) => usize::MAX,
            (Some(limit), true) => limit,
            (None, true) if config.stream_node_max_entries == 0 => 10_000,
            (None, true) => config.stream_node_max_entries.saturating_mul(100).min(1_000_000),
        };
        Ok(self.retention.map(|retention| Trim {
            retention,
            references: self.references.unwrap_or_default(),
            approximate: self.approximate,
            max_entries,
            max_steps: usize::MAX,
        }))
    }
}

fn non_negative(word: &[u8], error: &'static str) -> Result<usize> {
    Some(integer(word)?).filter(|&number| number >= 0).map(clamped).ok_or(Error::new(error))
}
