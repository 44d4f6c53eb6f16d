//! What lets XADD's `IDMP` recognise a message that its producer has sent before.

use super::StreamId;
use crate::collection::{HashMap, Weigh};
use crate::resp::Args;
use imbl::{OrdMap, OrdSet};
use std::collections::VecDeque;
use triomphe::Arc;
use xxhash_rust::xxh3::{xxh3_64, xxh3_128_with_seed};

/// `IDMP-DURATION` and `IDMP-MAXSIZE`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct IdempotencyLimits {
    pub duration_seconds: u32,
    pub keys_per_producer: u32,
}

impl IdempotencyLimits {
    pub const MAX: Self = Self { duration_seconds: 86_400, keys_per_producer: 10_000 };
    /// What a stream has unless its journal says otherwise.
    pub const USUAL: Self = Self { duration_seconds: 100, keys_per_producer: 100 };
}

/// The key that `IDMPAUTO` gives an entry. It is a sum, so the order of the fields does not matter.
pub fn content_key(fields: Args) -> [u8; 16] {
    let hashes = fields
        .as_chunks::<2>()
        .0
        .iter()
        .map(|[name, value]| xxh3_128_with_seed(value, xxh3_64(name)));
    hashes.fold(0, u128::wrapping_add).to_le_bytes()
}

type Name = Arc<[u8]>;

#[derive(Clone, Default)]
struct Producer {
    ids: HashMap<Name, StreamId>,
    oldest_first: VecDeque<Name>,
}

impl Producer {
    fn oldest_id(&self) -> Option<StreamId> {
        self.ids.get(self.oldest_first.front()?).copied()
    }
}

/// Copied on write, so that a snapshot's clone takes constant time.
#[derive(Clone, Default)]
struct Producers {
    by_name: OrdMap<Name, Arc<Producer>>,
    /// Each producer under the ID of its oldest key, which is the next of its keys to lapse.
    by_age: OrdSet<(StreamId, Name)>,
}

#[derive(Clone)]
pub struct Idempotency {
    limits: IdempotencyLimits,
    /// Most streams have none, and pay one pointer.
    producers: Option<Box<Producers>>,
    keys: usize,
    bytes: usize,
    pub keys_added: u64,
    pub duplicates: u64,
}

const PRODUCER_BYTES: usize = 300;
const KEY_BYTES: usize = 90;

impl Idempotency {
    pub fn new(limits: IdempotencyLimits) -> Self {
        Self { limits, producers: None, keys: 0, bytes: 0, keys_added: 0, duplicates: 0 }
    }

    pub fn limits(&self) -> IdempotencyLimits {
        self.limits
    }

    /// As on Redis, a change forgets every key. Returns whether anything changed.
    pub fn set_limits(&mut self, limits: IdempotencyLimits) -> bool {
        let changed = limits != self.limits;
        if changed {
            *self = Self {
                keys_added: self.keys_added,
                duplicates: self.duplicates,
                ..Self::new(limits)
            };
        }
        changed
    }

    pub fn producer_count(&self) -> usize {
        self.producers.as_ref().map_or(0, |producers| producers.by_name.len())
    }

    pub fn key_count(&self) -> usize {
        self.keys
    }

    /// The entry that this producer's key was first used for.
    pub fn get(&self, producer: &[u8], key: &[u8]) -> Option<StreamId> {
        self.producers.as_ref()?.by_name.get(producer)?.ids.get(key).copied()
    }

    /// Each producer's name, with its keys from the oldest on.
    pub fn producers(
        &self,
    ) -> impl Iterator<Item = (&[u8], impl ExactSizeIterator<Item = (&[u8], StreamId)>)> {
        self.producers.iter().flat_map(|producers| &producers.by_name).map(|(name, producer)| {
            (&**name, producer.oldest_first.iter().map(|key| (&**key, producer.ids[key])))
        })
    }

    /// Remembers a key. If it is known already it must have lapsed, and those before it too.
    pub fn record(&mut self, name: &[u8], key: &[u8], id: StreamId) {
        while self.get(name, key).is_some() {
            self.forget_oldest(name.into());
        }
        let Producers { by_name, by_age } = &mut **self.producers.get_or_insert_default();
        let name =
            by_name.get_key_value(name).map_or_else(|| name.into(), |(name, _)| name.clone());
        let producer = Arc::make_mut(by_name.entry(name.clone()).or_insert_with(|| {
            by_age.insert((id, name.clone()));
            self.bytes += PRODUCER_BYTES + name.len();
            Arc::default()
        }));
        let key = Name::from(key);
        self.bytes += KEY_BYTES + key.len();
        self.keys += 1;
        self.keys_added += 1;
        producer.ids.insert(key.clone(), id);
        producer.oldest_first.push_back(key);
        if producer.ids.len() > self.limits.keys_per_producer as usize {
            self.forget_oldest(name);
        }
    }

    /// Forgets up to `max_keys` keys that have lapsed, and returns how many. A key's age is that of
    /// its entry's ID.
    pub fn expire(&mut self, now_ms: u64, max_keys: usize) -> usize {
        let cutoff_ms = now_ms.saturating_sub(u64::from(self.limits.duration_seconds) * 1000);
        for forgotten in 0..max_keys {
            match self.producers.as_ref().and_then(|producers| producers.by_age.get_min()) {
                Some((id, name)) if id.ms <= cutoff_ms => self.forget_oldest(name.clone()),
                _ => return forgotten,
            }
        }
        max_keys
    }

    fn forget_oldest(&mut self, name: Name) {
        let Some(Producers { by_name, by_age }) = self.producers.as_deref_mut() else { return };
        let Some(producer) = by_name.get_mut(&name).map(Arc::make_mut) else { return };
        if let Some(key) = producer.oldest_first.pop_front()
            && let Some(id) = producer.ids.remove(&key)
        {
            by_age.remove(&(id, name.clone()));
            self.bytes -= KEY_BYTES + key.len();
            self.keys -= 1;
        }
        if let Some(id) = producer.oldest_id() {
            by_age.insert((id, name));
        } else {
            self.bytes -= PRODUCER_BYTES + name.len();
            by_name.remove(&name);
            self.producers.take_if(|producers| producers.by_name.is_empty());
        }
    }
}

impl Weigh for Idempotency {
    fn bytes(&self) -> usize {
        self.bytes
    }
}
