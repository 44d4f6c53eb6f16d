//! Reading ahead of a pipeline. With much data, most of a command's time is waiting for memory. Here
//! the waits of several requests overlap, and the requests then find what they need in the cache.

use super::{Call, Spec};
use crate::resp::{Args, Batch};
use smallvec::SmallVec;

type Names<'a> = SmallVec<[&'a [u8]; 32]>;

impl Call<'_> {
    #[inline]
    pub fn prefetch(&self, batch: &Batch) {
        if batch.len() > 1 {
            self.fetch_keys(batch);
            self.fetch_members(batch);
        }
    }

    #[inline(always)]
    fn spec_of(&self, args: Args) -> Option<&'static Spec> {
        let [name, _, ..] = args else { return None };
        self.table.find_top_level(name).map(|command| command.spec)
    }

    #[inline(never)]
    fn fetch_keys(&self, batch: &Batch) {
        let (database, mut keys) = (&self.state.keyspace[self.db], Names::new());
        if !database.records().outgrows_cache() {
            return;
        }
        for args in batch.iter() {
            match self.spec_of(args).map_or(&[][..], |spec| spec.keys) {
                [only] if only.is_first_word() => keys.push(args[1]),
                specs => specs.iter().for_each(|spec| keys.extend(spec.find(args).take(4))),
            }
        }
        database.fetch(&keys);
    }

    /// Only those of the first request's key, since a large collection is mostly worked on in runs.
    #[inline(never)]
    fn fetch_members(&self, batch: &Batch) -> Option<()> {
        let first = batch.iter().next()?;
        let index = self.spec_of(first)?.member?.get().into();
        let value = &self.state.keyspace[self.db].get(first[1])?.value;
        let alike = batch.iter().filter(|args| args.get(1) == first.get(1));
        value
            .fetch(|| alike.filter_map(|args| args.get::<usize>(index).copied()).collect::<Names>())
    }
}
