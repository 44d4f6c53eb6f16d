//! Keyspace notifications. They queue up while a command runs, and are published after it.

use super::publishing::{Care, Publisher};
use super::{DbIndex, State};
use crate::collection::Text;
use crate::config::{EventClass, Notifications};
use crate::pubsub::Kind;
use std::cell::RefCell;

struct Event {
    db: DbIndex,
    key: Text,
    name: &'static str,
}

#[derive(Default)]
pub struct Events {
    pub wanted: Notifications,
    /// A read that misses is an event too, and reads share the keyspace.
    queue: RefCell<Vec<Event>>,
}

impl Events {
    #[inline]
    pub fn add(&self, db: DbIndex, key: &[u8], class: EventClass, name: &'static str) {
        if self.wanted.includes(class) {
            self.queue_up(db, key, name);
        }
    }

    #[cold]
    fn queue_up(&self, db: DbIndex, key: &[u8], name: &'static str) {
        self.queue.borrow_mut().push(Event { db, key: Text::new(key), name });
    }

    #[inline]
    pub fn is_empty(&mut self) -> bool {
        self.queue.get_mut().is_empty()
    }
}

impl State {
    /// Events show the keyspace, so like replies they leave only when the journal is safe that far.
    #[cold]
    pub fn publish_events(&mut self, mut publisher: Option<Publisher>) {
        let (events, wanted) = (self.keyspace.events.queue.take(), self.keyspace.events.wanted);
        let care = Care { position: self.journal.binding_with_step(), pauses_publisher: false };
        for Event { db, key, name } in events {
            let mut send = |kind, suffix: &[u8], message| {
                let channel = [format!("__{kind}@{}__:", db.number()).as_bytes(), suffix].concat();
                self.publish(Kind::Channel, &channel, message, publisher.as_mut(), care);
            };
            if wanted.by_key() {
                send("keyspace", &key, name.as_bytes());
            }
            if wanted.by_event() {
                send("keyevent", name.as_bytes(), &key);
            }
        }
    }
}
