//! The typed calls, written once for every way of reaching the broker.

use super::{Error, Reply, Result, Subscription};
use crate::command::upper;
use crate::resp::Args;
use crate::stream::StreamId;
use smallvec::SmallVec;
use std::ops::{Bound, RangeBounds};
use std::time::Duration;

/// One entry of a stream.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Entry {
    /// Its place in the stream.
    pub id: StreamId,
    /// Its names and values, in order.
    pub fields: Vec<(Vec<u8>, Vec<u8>)>,
}

impl Entry {
    /// The value of the first field with this name.
    pub fn get(&self, name: impl AsRef<[u8]>) -> Option<&[u8]> {
        self.fields.iter().find(|(own, _)| own == name.as_ref()).map(|(_, value)| &value[..])
    }

    fn list(reply: Reply) -> Result<Vec<Self>> {
        let entry = |reply: Reply| {
            let [id, words] = reply.into_pair()?;
            let mut words = words.into_items()?.into_iter().map(Reply::into_bytes);
            let fields = std::iter::from_fn(|| {
                words.next().zip(words.next()).map(|(name, value)| Ok((name?, value?)))
            });
            Ok(Self { id: parse_id(id)?, fields: fields.collect::<Result<_>>()? })
        };
        reply.into_items()?.into_iter().map(entry).collect()
    }
}

fn parse_id(reply: Reply) -> Result<StreamId> {
    let bytes = reply.into_bytes()?;
    StreamId::parse(&bytes, 0).ok_or(Error::Unexpected(Reply::Bytes(bytes)))
}

/// Keeps [`Commands`] to this crate's types.
pub trait Caller {
    fn request(&mut self, words: Args) -> Result<Reply>;
    fn open_subscription(&mut self, names: [&[&str]; 2]) -> Result<Subscription>;
}

/// The calls on a [`Broker`](super::Broker) or a [`Handle`](super::Handle).
///
/// Each returns when a client on a socket would get its reply, so with the log on, a write that has
/// returned is on disk.
pub trait Commands: Caller {
    /// Runs any command: `call(&["SET", "key", "value"])`. SELECT, MULTI and the like carry over to
    /// later calls, until one fails with [`Error::Closed`]. Those that would change how replies arrive, such as SUBSCRIBE and HELLO, are refused.
    fn call(&mut self, words: &[impl AsRef<[u8]>]) -> Result<Reply> {
        let words: SmallVec<[_; 16]> = words.iter().map(AsRef::as_ref).collect();
        let word = |index: usize| upper(words.get(index).copied().unwrap_or_default());
        match &*word(0) {
            name if name.ends_with(b"SUBSCRIBE")
                || (name == b"CLIENT" && *word(1) == *b"REPLY") => {}
            b"HELLO" | b"MONITOR" | b"SYNC" | b"PSYNC" | b"REPLCONF" => {}
            _ if words.is_empty() => {}
            _ => return self.request(&words),
        }
        Err(Error::Refused("ERR this command is not available in-process".into()))
    }

    /// Sends a message, and returns how many subscribers get it.
    #[inline]
    fn publish(&mut self, channel: impl AsRef<[u8]>, payload: impl AsRef<[u8]>) -> Result<usize> {
        self.request(&[b"PUBLISH", channel.as_ref(), payload.as_ref()])?.into_count()
    }

    /// Starts receiving from `channels`, and from those that the globs in `patterns` match.
    fn subscribe(&mut self, channels: &[&str], patterns: &[&str]) -> Result<Subscription> {
        self.open_subscription([channels, patterns])
    }

    /// Adds an entry to a stream, which is made if need be.
    fn append(
        &mut self,
        key: impl AsRef<[u8]>,
        fields: &[(impl AsRef<[u8]>, impl AsRef<[u8]>)],
    ) -> Result<StreamId> {
        let fields = fields.iter().flat_map(|(name, value)| [name.as_ref(), value.as_ref()]);
        parse_id(self.request(
            &[b"XADD", key.as_ref(), b"*"].into_iter().chain(fields).collect::<Vec<_>>(),
        )?)
    }

    /// Up to `count` entries, oldest first. `..` is all of them.
    fn range(
        &mut self,
        key: impl AsRef<[u8]>,
        ids: impl RangeBounds<StreamId>,
        count: usize,
    ) -> Result<Vec<Entry>> {
        let spell = |bound: Bound<&StreamId>, open: &str| match bound {
            Bound::Included(id) => id.to_string(),
            Bound::Excluded(id) => format!("({id}"),
            Bound::Unbounded => open.into(),
        };
        let (start, end, count) =
            (spell(ids.start_bound(), "-"), spell(ids.end_bound(), "+"), spell_count(count));
        Entry::list(self.request(&[
            b"XRANGE",
            key.as_ref(),
            start.as_bytes(),
            end.as_bytes(),
            b"COUNT",
            count.as_bytes(),
        ])?)
    }

    /// Adds a group that reads a stream from its start, and returns `false` if there is one already.
    fn create_group(&mut self, key: impl AsRef<[u8]>, group: &str) -> Result<bool> {
        match self.request(&[
            b"XGROUP",
            b"CREATE",
            key.as_ref(),
            group.as_bytes(),
            b"0",
            b"MKSTREAM",
        ]) {
            Err(Error::Refused(text)) if text.starts_with("BUSYGROUP") => Ok(false),
            result => result.and(Ok(true)),
        }
    }

    /// Takes up to `count` entries for a consumer, which stay pending until they are acknowledged.
    /// If there are none, it waits for up to `timeout`, which may be zero or [`Duration::MAX`].
    fn read_group(
        &mut self,
        key: impl AsRef<[u8]>,
        group: &str,
        consumer: &str,
        count: usize,
        timeout: Duration,
    ) -> Result<Vec<Entry>> {
        // To the broker, a count of zero is no limit.
        if count == 0 {
            return Ok(Vec::new());
        }
        let (count, ms) =
            (spell_count(count), timeout.as_nanos().div_ceil(1_000_000).min(1 << 53).to_string());
        let start = [
            b"XREADGROUP",
            b"GROUP".as_slice(),
            group.as_bytes(),
            consumer.as_bytes(),
            b"COUNT",
            count.as_bytes(),
        ];
        let block: Args = if timeout.is_zero() { &[] } else { &[b"BLOCK", ms.as_bytes()] };
        let streams = self.request(&[&start, block, &[b"STREAMS", key.as_ref(), b">"]].concat())?;
        let Some(stream) = streams.into_items()?.pop() else { return Ok(Vec::new()) };
        let [_, entries] = stream.into_pair()?;
        Entry::list(entries)
    }

    /// Takes entries off a group's pending list, and returns how many were on it.
    fn acknowledge(
        &mut self,
        key: impl AsRef<[u8]>,
        group: &str,
        ids: &[StreamId],
    ) -> Result<usize> {
        if ids.is_empty() {
            return Ok(0);
        }
        let ids: Vec<_> = ids.iter().map(StreamId::to_string).collect();
        let words = [b"XACK", key.as_ref(), group.as_bytes()]
            .into_iter()
            .chain(ids.iter().map(String::as_bytes));
        self.request(&words.collect::<Vec<_>>())?.into_count()
    }
}

fn spell_count(count: usize) -> String {
    count.min(isize::MAX as usize).to_string()
}
