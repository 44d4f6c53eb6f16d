//! Ziplists, which came before listpacks and are what Redis 6 packs small collections in.
//!
//! ```text
//! ziplist = total-bytes:u32 last-offset:u32 count:u16 element* 0xff
//! element = previous-length tag-and-data
//! ```

use super::listpack::{Builder, signed};
use super::{ensure, invalid};
use std::io;

/// The listpack that holds the same elements.
pub fn to_listpack(bytes: &[u8]) -> io::Result<Vec<u8>> {
    let damaged = || invalid("a ziplist is damaged");
    let &[a, b, c, d, _, _, _, _, _, _, ref elements @ .., 0xff] = bytes else {
        return Err(damaged());
    };
    ensure(
        u32::from_le_bytes([a, b, c, d]) as usize == bytes.len(),
        "a ziplist has the wrong size",
    )?;
    let (mut pack, mut rest) = (Builder::default(), elements);
    pack.start();
    while let [previous_length, ..] = rest {
        let element = rest.get(if *previous_length == 0xfe { 5 } else { 1 }..);
        rest = element.and_then(|element| copy(element, &mut pack)).ok_or_else(damaged)?;
    }
    pack.finish().map(Vec::from)
}

/// Returns what follows the element.
fn copy<'a>(element: &'a [u8], pack: &mut Builder) -> Option<&'a [u8]> {
    let (len, rest) = match *element {
        [tag @ ..0x40, ref rest @ ..] => (tag.into(), rest),
        [tag @ 0x40..0x80, low, ref rest @ ..] => {
            (u16::from_be_bytes([tag & 0x3f, low]).into(), rest)
        }
        [0x80, a, b, c, d, ref rest @ ..] => (u32::from_be_bytes([a, b, c, d]) as usize, rest),
        [tag @ 0xf1..=0xfd, ref rest @ ..] => {
            pack.integer((tag - 0xf1).into());
            return Some(rest);
        }
        [tag, ref rest @ ..] => {
            let widths = [(0xfe, 1), (0xc0, 2), (0xf0, 3), (0xd0, 4), (0xe0, 8)];
            let (digits, rest) =
                rest.split_at_checked(widths.iter().find(|(known, _)| *known == tag)?.1)?;
            pack.integer(signed(digits));
            return Some(rest);
        }
        [] => return None,
    };
    let (text, rest) = rest.split_at_checked(len)?;
    pack.string(text);
    Some(rest)
}
