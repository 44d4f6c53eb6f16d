//! WATCH: which clients' transactions a change to a key spoils.

use super::{Client, ClientId, Clients, DbIndex};
use crate::collection::{Dict, IndexSet};

pub struct Watches {
    by_database: Vec<Dict<IndexSet<ClientId>>>,
}

impl Watches {
    pub(super) fn new(databases: usize) -> Self {
        Self { by_database: (0..databases).map(|_| Dict::default()).collect() }
    }

    pub fn key_count(&self) -> usize {
        self.by_database.iter().map(Dict::len).sum()
    }

    pub(super) fn keys(&self, db: DbIndex) -> impl Iterator<Item = &[u8]> {
        self.by_database[db.number()].iter().map(|(key, _)| key)
    }

    pub fn watch(&mut self, id: ClientId, client: &mut Client, key: &[u8]) {
        if self.by_database[client.db.number()]
            .get_or_insert_with(key, IndexSet::default)
            .insert(id)
        {
            client.watched.push((client.db, key.into()));
        }
    }

    pub fn unwatch_all(&mut self, id: ClientId, client: &mut Client) {
        client.watched_key_changed = false;
        for (db, key) in std::mem::take(&mut client.watched) {
            let keys = &mut self.by_database[db.number()];
            if keys
                .get_mut(&key)
                .is_some_and(|watchers| watchers.swap_remove(&id) && watchers.is_empty())
            {
                keys.remove(&key);
            }
        }
    }

    /// A transaction can be spoiled only once, so the key's watchers are let go.
    #[inline(always)]
    pub(super) fn spoil(&mut self, db: DbIndex, key: &[u8], clients: &mut Clients) {
        if !self.by_database[db.number()].is_empty() {
            self.spoil_watched(db, key, clients);
        }
    }

    #[inline(never)]
    fn spoil_watched(&mut self, db: DbIndex, key: &[u8], clients: &mut Clients) {
        for id in self.by_database[db.number()].remove(key).into_iter().flatten() {
            self.unwatch_all(id, &mut clients[id]);
            clients[id].watched_key_changed = true;
        }
    }
}
