//! XADD and XTRIM, which share their trimming options.

use super::ids::{INVALID_ID, parse_id, parse_references, write_id};
use super::{find_or_create, journal_limits, notes};
use crate::command::parse::{clamped, integer, upper};
use crate::command::{Call, Error, Result};
use crate::config::EventClass;
use crate::resp::{Args, Writer};
use crate::state::{DbIndex, Journal, State};
use crate::stream::{
    BlockLimits, NewId, NewIdError, References, Retention, Stream, StreamId, Trim, content_key,
};
use std::borrow::Cow;
use std::cell::OnceCell;

#[inline]
pub fn xadd(call: &mut Call, args: Args) -> Result {
    let (key, state) = (args[1], &mut *call.state);
    let mut options = Options::default();
    let rest = options.parse(&args[2..], true)?;
    let wanted = rest.first().map(|word| parse_new_id(word)).transpose()?;
    // Redis sends such an entry on with the ID that it chose, and a duplicate with its `*`.
    let is_decided = state.is_replaying;
    if options.producer.is_some()
        && wanted.is_some_and(|wanted| wanted != NewId::Auto)
        && !is_decided
    {
        return Err(
            "ERR syntax error, IDMP/IDMPAUTO can be used only with auto-generated IDs".into()
        );
    }
    let trim = options.trim(state)?;
    let (Some(wanted), [_, fields @ ..], 3.., 1) = (wanted, rest, rest.len(), rest.len() % 2)
    else {
        return Err(Error::arity("xadd"));
    };
    if wanted == NewId::Exact(StreamId::MIN) {
        return Err("ERR The ID specified in XADD must be greater than 0-0".into());
    }
    if options.must_exist && state.keyspace[call.db].get(key).is_none() {
        call.reply.null();
        return Ok(());
    }

    let ((position, is_new), blocks) =
        (find_or_create(state, call.db, key), state.stream_defaults().blocks);
    let mut stream = state.keyspace.edit_at::<Stream>(call.db, position)?;
    if let Some(first_id) = options
        .producer
        .as_ref()
        .and_then(|producer| producer.first_use(&stream, fields, wanted, is_decided))
    {
        stream.idempotency.duplicates += 1;
        notes::duplicate(&mut state.journal, call.db, key);
        write_id(&mut call.reply, first_id);
        return Ok(());
    }
    let id = append_to(&mut stream, wanted, fields, state.clock.unix_ms(), blocks)?;
    write_id(&mut call.reply, id);
    journal_entry(&mut state.journal, call.db, key, id, fields);
    if is_new {
        journal_limits(&mut state.journal, call.db, key, stream.idempotency.limits());
    }
    if let Some(producer) = &options.producer {
        producer.record(&mut stream, fields, id, |name, message_id| {
            state.journal.effect(call.db, |effect| {
                effect.array(5);
                [b"XIDMPRECORD", key, name, message_id].iter().for_each(|word| effect.bulk(word));
                write_id(effect, id);
            })
        });
    }
    let trimmed = trim.and_then(|trim| stream.trim(&trim));
    drop(stream);
    state.keyspace.events.add(call.db, key, EventClass::Stream, "xadd");
    if let Some(trimmed) = trimmed {
        state.after_trim(call.db, key, trimmed);
    }
    state.touch(call.db, key);
    Ok(())
}

/// A plain XADD, for the entries that the server adds itself. The caller has found room in the log.
pub fn append(state: &mut State, db: DbIndex, key: &[u8], fields: Args) -> Result {
    state.expire_if_due(db, key);
    let ((position, is_new), defaults) = (find_or_create(state, db, key), state.stream_defaults());
    let mut stream = state.keyspace.edit_at::<Stream>(db, position)?;
    let id = append_to(&mut stream, NewId::Auto, fields, state.clock.unix_ms(), defaults.blocks)?;
    drop(stream);
    journal_entry(&mut state.journal, db, key, id, fields);
    if is_new {
        journal_limits(&mut state.journal, db, key, defaults.idempotency);
    }
    state.keyspace.events.add(db, key, EventClass::Stream, "xadd");
    state.touch(db, key);
    Ok(())
}

#[inline(always)]
fn append_to(
    stream: &mut Stream,
    wanted: NewId,
    fields: Args,
    now_ms: u64,
    blocks: BlockLimits,
) -> Result<StreamId> {
    let id = stream.log.resolve(wanted, now_ms).map_err(|error| match error {
        NewIdError::Exhausted => {
            "ERR The stream has exhausted the last possible ID, unable to add more items"
        }
        NewIdError::NotAboveLast => {
            "ERR The ID specified in XADD is equal or smaller than the target stream top item"
        }
    })?;
    stream.log.append(id, fields, blocks);
    Ok(id)
}

#[inline(always)]
fn journal_entry(journal: &mut Journal, db: DbIndex, key: &[u8], id: StreamId, fields: Args) {
    journal.effect(db, |effect| write_xadd(effect, key, id, fields));
}

#[inline(never)]
fn write_xadd(effect: &mut Writer, key: &[u8], id: StreamId, fields: Args) {
    effect.array(3 + fields.len());
    effect.raw(b"$4\r\nXADD\r\n");
    effect.bulk(key);
    write_id(effect, id);
    for word in fields {
        effect.bulk(word);
    }
}

pub fn xtrim(call: &mut Call, args: Args) -> Result {
    let mut options = Options::default();
    if !options.parse(&args[2..], false)?.is_empty() {
        return Err(Error::SYNTAX);
    }
    if options.retention.is_none() && options.limit.unwrap_or(0) == 0 {
        return Err("ERR syntax error, XTRIM must be called with a trimming strategy".into());
    }
    let trim = options.trim(call.state)?;
    let trimmed = call
        .state
        .keyspace
        .edit::<Stream>(call.db, args[1])?
        .zip(trim)
        .and_then(|(mut stream, trim)| stream.trim(&trim));
    let count = trimmed.map_or(0, |trimmed| call.state.after_trim(call.db, args[1], trimmed));
    call.count(count)
}

#[inline(always)]
fn parse_new_id(word: &[u8]) -> Result<NewId> {
    match word {
        b"*" => Ok(NewId::Auto),
        [time @ .., b'-', b'*'] if time.contains(&b'-') => Err(INVALID_ID),
        [time @ .., b'-', b'*'] => Ok(NewId::AutoSeq { ms: parse_id(time)?.ms }),
        _ => parse_id(word).map(NewId::Exact),
    }
}

/// IDMP or IDMPAUTO.
struct Producer<'a> {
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
    fn first_use(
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
    fn record(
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
struct Options<'a> {
    retention: Option<Retention>,
    approximate: bool,
    limit: Option<usize>,
    references: Option<References>,
    must_exist: bool,
    producer: Option<Producer<'a>>,
}

impl<'a> Options<'a> {
    /// Returns the words from the first that is no option.
    #[inline(always)]
    fn parse(&mut self, words: Args<'a>, is_xadd: bool) -> Result<Args<'a>> {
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
    fn trim(&self, state: &State) -> Result<Option<Trim>> {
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
