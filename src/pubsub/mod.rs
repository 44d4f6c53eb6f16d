//! Who listens to what. Nothing here knows of sockets: a subscriber is any small ID.
//!
//! There are two maps, as in Redis. One goes from a channel to its subscribers, for publishing. The
//! other goes from a subscriber to its channels, for counting them and for cleaning up. The caller
//! keeps the second with each client, as its [`Subscriptions`].

mod patterns;

use crate::collection::{Dict, Few, Weigh};
use patterns::Patterns;
use std::hash::Hash;

/// The three separate name spaces.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Channel,
    Pattern,
    Shard,
}

/// The subscribers of one channel or pattern. Leaving takes constant time, however many there are.
pub type Audience<S> = Few<S>;

/// What one subscriber listens to.
#[derive(Default)]
pub struct Subscriptions(Option<Box<[Names; 3]>>);

type Names = Few<Box<[u8]>>;

impl Subscriptions {
    pub fn count(&self, kind: Kind) -> usize {
        self.0.as_ref().map_or(0, |names| names[kind as usize].len())
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.0.is_none()
    }

    pub fn names(&self, kind: Kind) -> Vec<Box<[u8]>> {
        self.0.iter().flat_map(|names| names[kind as usize].iter().cloned()).collect()
    }
}

pub struct PubSub<S> {
    channels: Dict<Audience<S>>,
    shards: Dict<Audience<S>>,
    patterns: Patterns<S>,
    subscription_bytes: usize,
}

impl<S> Default for PubSub<S> {
    fn default() -> Self {
        Self {
            channels: Dict::default(),
            shards: Dict::default(),
            patterns: Patterns::default(),
            subscription_bytes: 0,
        }
    }
}

impl<S: Copy + Eq + Hash> PubSub<S> {
    /// Subscribing again changes nothing.
    pub fn subscribe(&mut self, subscriber: S, own: &mut Subscriptions, kind: Kind, name: &[u8]) {
        if !own.0.get_or_insert_default()[kind as usize].insert(name.into()) {
            return;
        }
        self.subscription_bytes += subscription_bytes(name);
        let audience = match kind {
            Kind::Channel => self.channels.get_or_insert_with(name, Audience::default),
            Kind::Shard => self.shards.get_or_insert_with(name, Audience::default),
            Kind::Pattern => self.patterns.get_or_insert(name),
        };
        audience.insert(subscriber);
    }

    pub fn unsubscribe(&mut self, subscriber: S, own: &mut Subscriptions, kind: Kind, name: &[u8]) {
        if !own.0.as_mut().is_some_and(|names| names[kind as usize].remove(name)) {
            return;
        }
        own.0.take_if(|names| names.iter().all(Few::is_empty));
        self.subscription_bytes -= subscription_bytes(name);
        let leaves_it_empty = |audience: &mut Audience<S>| {
            audience.remove(&subscriber);
            audience.is_empty()
        };
        let channels = match kind {
            Kind::Channel => &mut self.channels,
            Kind::Shard => &mut self.shards,
            Kind::Pattern => return self.patterns.remove_if(name, leaves_it_empty),
        };
        if channels.get_mut(name).is_some_and(leaves_it_empty) {
            channels.remove(name);
        }
    }

    pub fn unsubscribe_all(&mut self, subscriber: S, own: &mut Subscriptions) {
        for kind in [Kind::Channel, Kind::Pattern, Kind::Shard] {
            for name in own.names(kind) {
                self.unsubscribe(subscriber, own, kind, &name);
            }
        }
    }

    /// The channels that have subscribers: shard channels for [`Kind::Shard`], else plain ones.
    #[inline]
    pub fn channels(&self, kind: Kind) -> &Dict<Audience<S>> {
        if kind == Kind::Shard { &self.shards } else { &self.channels }
    }

    pub fn pattern_count(&self) -> usize {
        self.patterns.len()
    }

    /// Shows `found` each pattern that matches `channel`, with its subscribers.
    #[inline]
    pub fn match_patterns(&self, channel: &[u8], found: impl FnMut(&[u8], &Audience<S>)) {
        self.patterns.for_each_match(channel, found);
    }
}

/// The name in both maps, and a slot in each.
fn subscription_bytes(name: &[u8]) -> usize {
    2 * name.len() + 100
}

impl<S: Clone> Weigh for PubSub<S> {
    fn bytes(&self) -> usize {
        self.subscription_bytes + self.channels.table_bytes() + self.shards.table_bytes()
    }
}
