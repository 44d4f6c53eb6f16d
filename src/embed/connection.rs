//! One in-process client, and subscriptions, each of which is one.

use super::{Error, Reply, Result};
use crate::resp::{Args, Token, Writer};
use crate::server::{Address, Letter, Link};
use std::sync::mpsc::RecvTimeoutError;
use std::thread::{self, ThreadId};
use std::time::Duration;

pub struct Connection {
    pub link: Link,
    /// The thread that runs the loop.
    owner: ThreadId,
    output: Vec<u8>,
    taken: usize,
}

/// What carries a request to the loop, and passes the time until there is output.
pub trait Carrier {
    fn send(&mut self, connection: &mut Connection, letter: Letter) -> Result<()>;

    /// Returns whether there is any.
    fn await_output(&mut self, connection: &mut Connection, patience: Duration) -> Result<bool>;
}

/// The carrier for any thread but the loop's.
pub struct Post;

impl Carrier for Post {
    fn send(&mut self, connection: &mut Connection, letter: Letter) -> Result<()> {
        connection.ensure_other_thread().map(|()| connection.link.address.post(letter))
    }

    fn await_output(&mut self, connection: &mut Connection, patience: Duration) -> Result<bool> {
        Ok(connection.has_output(Duration::ZERO)?
            || (!patience.is_zero()
                && connection
                    .ensure_other_thread()
                    .and_then(|()| connection.has_output(patience))?))
    }
}

impl Connection {
    pub fn new(address: &Address, owner: ThreadId) -> Self {
        Self { link: address.link(), owner, output: Vec::new(), taken: 0 }
    }

    /// Another connection to the same broker.
    pub fn sibling(&self) -> Self {
        Self::new(&self.link.address, self.owner)
    }

    fn ensure_other_thread(&self) -> Result<()> {
        if thread::current().id() == self.owner { Err(Error::OwnThread) } else { Ok(()) }
    }

    #[inline]
    pub fn has_output(&mut self, patience: Duration) -> Result<bool> {
        if self.taken == self.output.len() {
            match self.link.read(patience) {
                Ok(output) => (self.output, self.taken) = (output, 0),
                Err(RecvTimeoutError::Timeout) => return Ok(false),
                Err(RecvTimeoutError::Disconnected) => return Err(Error::Closed),
            }
        }
        Ok(true)
    }

    #[inline]
    fn take<T>(&mut self, read: impl FnOnce(&mut &[u8]) -> Option<T>) -> Result<T> {
        let mut rest = &self.output[self.taken..];
        let value = read(&mut rest).ok_or(Error::Closed)?;
        self.taken = self.output.len() - rest.len();
        self.link.give_sign_of_life();
        Ok(value)
    }

    /// After a failure that is not the command's own, the next call is on a new connection.
    #[inline]
    pub fn call(&mut self, carrier: &mut impl Carrier, words: Args) -> Result<Reply> {
        match self.exchange(carrier, words) {
            Ok(Reply::Error(text)) => Err(Error::Refused(text)),
            result => result.inspect_err(|_| *self = self.sibling()),
        }
    }

    #[inline]
    fn exchange(&mut self, carrier: &mut impl Carrier, words: Args) -> Result<Reply> {
        self.send(carrier, words)?;
        while !carrier.await_output(self, Duration::MAX)? {}
        self.take(Reply::read)
    }

    #[inline]
    fn send(&mut self, carrier: &mut impl Carrier, words: Args) -> Result<()> {
        let room = words.iter().map(|word| word.len() + 16).sum::<usize>() + 16;
        let mut request = Writer::new(Vec::with_capacity(room), Default::default());
        request.bulks(words);
        let letter = self.link.letter(request.bytes);
        carrier.send(self, letter)
    }
}

/// What was published.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Message {
    /// The channel that it was sent to.
    pub channel: Vec<u8>,
    /// The pattern that it matched, if it came through one.
    pub pattern: Option<Vec<u8>>,
    /// The message itself.
    pub payload: Vec<u8>,
}

/// Messages as they come, until it is dropped. It can be sent to another thread.
///
/// Like any subscriber, it is disconnected if it falls behind by more than its output limits.
pub struct Subscription {
    connection: Connection,
    /// Those that came in between two confirmations.
    early: std::collections::VecDeque<Message>,
}

impl Subscription {
    pub(super) fn open(
        mut connection: Connection,
        carrier: &mut impl Carrier,
        names: [&[&str]; 2],
    ) -> Result<Self> {
        let mut early = std::collections::VecDeque::new();
        if names.iter().all(|names| names.is_empty()) {
            return Err(Error::Refused("ERR a subscription needs a channel or a pattern".into()));
        }
        for (verb, names) in ["SUBSCRIBE", "PSUBSCRIBE"]
            .into_iter()
            .zip(names)
            .filter(|(_, names)| !names.is_empty())
        {
            let words: Vec<_> = [verb].iter().chain(names).map(|word| word.as_bytes()).collect();
            connection.send(carrier, &words)?;
            let mut unconfirmed = names.len();
            while unconfirmed > 0 {
                while !carrier.await_output(&mut connection, Duration::MAX)? {}
                match connection.take(read_message) {
                    Ok(message) => early.push_back(message),
                    Err(_) => match connection.take(Reply::read)? {
                        Reply::Error(text) => return Err(Error::Refused(text)),
                        _ => unconfirmed -= 1,
                    },
                }
            }
        }
        Ok(Self { connection, early })
    }

    /// The next message, or `None` if there is none within `timeout`. On the thread that runs the
    /// broker, use [`Broker::receive`](super::Broker::receive).
    pub fn receive(&mut self, timeout: Duration) -> Result<Option<Message>> {
        self.receive_by(&mut Post, timeout)
    }

    #[inline]
    pub(super) fn receive_by(
        &mut self,
        carrier: &mut impl Carrier,
        timeout: Duration,
    ) -> Result<Option<Message>> {
        if let Some(message) = self.early.pop_front() {
            return Ok(Some(message));
        }
        let has_output = carrier.await_output(&mut self.connection, timeout)?;
        has_output.then(|| self.connection.take(read_message)).transpose()
    }
}

#[inline]
fn read_message(input: &mut &[u8]) -> Option<Message> {
    let Token::Array(len) = Token::read(input)? else { return None };
    let mut bulk = || if let Token::Bulk(bytes) = Token::read(input)? { Some(bytes) } else { None };
    let pattern = bulk().and_then(|_| if len == 4 { bulk().map(Some) } else { Some(None) })?;
    Some(Message {
        pattern: pattern.map(Vec::from),
        channel: bulk()?.into(),
        payload: bulk()?.into(),
    })
}
