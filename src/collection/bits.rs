//! A string as a row of bits. The first bit is the top one of the first byte.

use std::ops::Range;

fn bit(bytes: &[u8], index: usize) -> bool {
    bytes.get(index / 8).is_some_and(|byte| byte << (index % 8) & 0x80 != 0)
}

/// A range of bits as those before its first whole byte, the whole bytes, and the bits after them.
fn split(bytes: &[u8], bits: Range<usize>) -> (Range<usize>, &[u8], Range<usize>) {
    let start = bits.start.next_multiple_of(8).min(bits.end);
    let end = (bits.end / 8 * 8).max(start);
    (bits.start..start, &bytes[start / 8..end / 8], end..bits.end)
}

pub fn count_bits(bytes: &[u8], bits: Range<usize>) -> usize {
    let (before, whole, after) = split(bytes, bits);
    let (words, rest) = whole.as_chunks();
    before.chain(after).filter(|&index| bit(bytes, index)).count()
        + count_in_words(words)
        + rest.iter().map(|byte| byte.count_ones() as usize).sum::<usize>()
}

/// Built for each generation of x86, of which the oldest has no instruction for this.
#[multiversion::multiversion(targets("x86_64+avx512f+avx512vpopcntdq", "x86_64+avx2+popcnt"))]
fn count_in_words(words: &[[u8; 8]]) -> usize {
    words.iter().map(|word| u64::from_ne_bytes(*word).count_ones() as usize).sum()
}

pub fn find_bit(bytes: &[u8], bits: Range<usize>, wanted: bool) -> Option<usize> {
    let (before, whole, _) = split(bytes, bits.clone());
    let dull = [if wanted { 0 } else { 0xff }; 16];
    let skipped = whole.as_chunks().0.iter().take_while(|&&chunk| chunk == dull).count();
    let rest = before.end + skipped * 8 * dull.len()..bits.end;
    before.chain(rest).find(|&index| bit(bytes, index) == wanted)
}

/// Up to 64 bits as a number. Those past the end are zero.
pub fn read_bits(bytes: &[u8], bits: Range<usize>) -> u64 {
    bits.fold(0, |number, index| number << 1 | u64::from(bit(bytes, index)))
}

/// Writes the low bits of `number`.
pub fn write_bits(bytes: &mut [u8], bits: Range<usize>, number: u64) {
    for (place, index) in bits.rev().enumerate() {
        let (byte, shift) = (&mut bytes[index / 8], 7 - index % 8);
        *byte = *byte & !(1 << shift) | (number >> place & 1).to_le_bytes()[0] << shift;
    }
}

/// As far as both go.
#[multiversion::multiversion(targets("x86_64+avx2"))]
pub fn combine_bits<F: Fn(u8, u8) -> u8>(bytes: &mut [u8], others: &[u8], combine: F) {
    bytes.iter_mut().zip(others).for_each(|(byte, &other)| *byte = combine(*byte, other));
}
