//! A stream's entries, as a run of nodes. Each of our blocks becomes one.
//!
//! ```text
//! node     = base-id listpack
//! listpack = live-count deleted-count name-count name* 0 entry*
//! entry    = flags ms seq (value* | count (name value)*) element-count
//! ```

use crate::rdb::{Decoder, Encoder, ensure, invalid, listpack};
use crate::stream::{BlockLimits, Entries, Log, StreamId};
use smallvec::SmallVec;
use std::io::{self, Read, Write};

const DELETED: i64 = 1;
const HAS_NODES_NAMES: i64 = 2;

pub fn write(out: &mut Encoder<impl Write>, entries: &Entries) -> io::Result<()> {
    let mut node = listpack::Builder::default();
    out.count(entries.block_count());
    for block in entries.blocks() {
        let Some(base) = block.iter().next() else { continue };
        node.start();
        [block.len(), 0, base.fields().len()]
            .into_iter()
            .for_each(|count| node.integer(count as i64));
        base.fields().for_each(|(name, _)| node.string(name));
        node.integer(0);

        for entry in block.iter() {
            let (has_base_names, count) =
                (entry.shares_names_with(&base), entry.fields().len() as i64);
            node.integer(if has_base_names { HAS_NODES_NAMES } else { 0 });
            node.integer(entry.id.ms.wrapping_sub(base.id.ms) as i64);
            node.integer(entry.id.seq.wrapping_sub(base.id.seq) as i64);
            if !has_base_names {
                node.integer(count);
            }
            for (name, value) in entry.fields() {
                if !has_base_names {
                    node.string(name);
                }
                node.string(value);
            }
            node.integer(if has_base_names { 3 + count } else { 4 + 2 * count });
        }
        out.string(&StreamId::to_bytes(base.id));
        out.string(node.finish()?);
        out.spill_if_full()?;
    }
    Ok(())
}

pub fn read(input: &mut Decoder<impl Read>, log: &mut Log, limits: BlockLimits) -> io::Result<()> {
    for _ in 0..input.number()? {
        let base = StreamId::from_bytes(
            input.string()?.try_into().map_err(|_| invalid("a stream node has a malformed ID"))?,
        );
        read_node(listpack::Reader::new(&input.string()?)?, base, log, limits)?;
    }
    Ok(())
}

fn read_node(
    mut node: listpack::Reader,
    base: StreamId,
    log: &mut Log,
    limits: BlockLimits,
) -> io::Result<()> {
    let (_live, _deleted) = (node.integer()?, node.integer()?);
    let names = (0..node.integer()?).map(|_| node.string()).collect::<io::Result<Vec<_>>>()?;
    node.integer()?;

    let mut strings = Vec::new();
    while !node.is_empty() {
        let flags = node.integer()?;
        let id = StreamId::new(
            base.ms.wrapping_add_signed(node.integer()?),
            base.seq.wrapping_add_signed(node.integer()?),
        );
        let has_nodes_names = flags & HAS_NODES_NAMES != 0;
        strings.clear();
        for _ in
            0..if has_nodes_names { names.len() as i64 } else { node.integer()?.saturating_mul(2) }
        {
            strings.push(node.string()?);
        }
        node.integer()?;
        if flags & DELETED != 0 {
            continue;
        }
        let mut fields = SmallVec::<[&[u8]; 32]>::new();
        for (index, string) in strings.iter().enumerate() {
            if has_nodes_names {
                fields.push(&names[index]);
            }
            fields.push(string);
        }
        ensure(!fields.is_empty() && id > log.last_id, "a stream entry is empty or out of order")?;
        log.append(id, &fields, limits);
    }
    Ok(())
}
