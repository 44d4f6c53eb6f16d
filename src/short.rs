//! Copying and comparing the short strings that requests and replies are made of.
//!
//! For a length known only at run time the compiler calls `memcpy` or `memcmp`, and for a few bytes
//! the call costs more than the work. Two moves of a fixed size, one from each end, cover a whole
//! range of lengths, because it does no harm if they overlap in the middle.

/// The longest string that is copied here.
pub const MAX_BYTES: usize = 128;

/// Calls `$short::<N>` for a string of `N` to twice `N` bytes, in no more than four comparisons.
macro_rules! by_size {
    ($len:expr, $short:ident $arguments:tt, $other:expr) => {
        match $len {
            len if len < 16 => match len {
                len if len >= 8 => $short::<8> $arguments,
                len if len >= 4 => $short::<4> $arguments,
                len if len >= 2 => $short::<2> $arguments,
                len if len == 1 => $short::<1> $arguments,
                _ => $short::<0> $arguments,
            },
            len if len <= 32 => $short::<16> $arguments,
            len if len <= 64 => $short::<32> $arguments,
            len if len <= MAX_BYTES => $short::<64> $arguments,
            _ => $other,
        }
    };
}

/// The same as `extend_from_slice`.
#[inline(always)]
pub fn append(buffer: &mut Vec<u8>, bytes: &[u8]) {
    by_size!(bytes.len(), append_ends(buffer, bytes), buffer.extend_from_slice(bytes))
}

/// Appends the start of `head`, then `bytes` and a line's end, with one check for room.
/// `bytes` must be no longer than [`MAX_BYTES`].
#[inline(always)]
pub fn append_line(buffer: &mut Vec<u8>, head: ([u8; 8], usize), bytes: &[u8]) {
    by_size!(bytes.len(), append_line_by_ends(buffer, head, bytes), unreachable!())
}

#[inline(always)]
fn append_line_by_ends<const N: usize>(
    buffer: &mut Vec<u8>,
    (head, head_len): ([u8; 8], usize),
    bytes: &[u8],
) {
    let (start, last, head_len) = (buffer.len(), bytes.len() - N, head_len % 8);
    buffer.extend_from_slice(&[0; 2 * MAX_BYTES][..2 * N + 16]);
    let room = &mut buffer[start..][..2 * N + 16];
    room[..8].copy_from_slice(&head);
    room[head_len..][..N].copy_from_slice(&bytes[..N]);
    room[head_len + last..][..N].copy_from_slice(&bytes[last..][..N]);
    room[head_len + last + N..][..2].copy_from_slice(b"\r\n");
    buffer.truncate(start + head_len + bytes.len() + 2);
}

/// `bytes` must be from `N` to twice `N` long.
#[inline(always)]
fn append_ends<const N: usize>(buffer: &mut Vec<u8>, bytes: &[u8]) {
    let (start, last) = (buffer.len(), bytes.len() - N);
    buffer.extend_from_slice(&bytes[..N]);
    buffer.truncate(start + last);
    buffer.extend_from_slice(&bytes[last..][..N]);
}

/// The same as `==`.
#[inline(always)]
pub fn equal(a: &[u8], b: &[u8]) -> bool {
    a.len() == b.len() && if a.len() <= MAX_PACKED_BYTES { pack(a) == pack(b) } else { a == b }
}

/// The longest string that [`pack`] takes in whole.
pub const MAX_PACKED_BYTES: usize = 16;

/// Both ends of a string. Together with its length, they tell a short string from every other.
#[inline(always)]
pub fn pack(bytes: &[u8]) -> (u64, u64) {
    if let Some((first, last)) = bytes.first_chunk().zip(bytes.last_chunk()) {
        (u64::from_le_bytes(*first), u64::from_le_bytes(*last))
    } else if let Some((first, last)) = bytes.first_chunk().zip(bytes.last_chunk()) {
        (u32::from_le_bytes(*first).into(), u32::from_le_bytes(*last).into())
    } else {
        let byte = |index: usize| bytes.get(index).map_or(0, |&byte| u64::from(byte));
        (byte(0) | byte(1) << 8, byte(2))
    }
}

/// Lowers the case of eight bytes at once.
#[inline(always)]
pub fn lower(packed: u64) -> u64 {
    const EACH: u64 = u64::MAX / 0xff;
    let at_least = |byte: u8| (packed & (0x7f * EACH)) + u64::from(0x80 - byte) * EACH;
    let is_upper = at_least(b'A') & !at_least(b'Z' + 1) & !packed & (0x80 * EACH);
    packed | is_upper >> 2
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn agree_with_the_standard_library_at_every_length() {
        for len in 0..200 {
            let bytes: Vec<u8> = (1..=len).collect();
            let mut buffer = vec![0];
            append(&mut buffer, &bytes);
            assert!(buffer.iter().copied().eq(0..=len));
            if bytes.len() <= MAX_BYTES {
                let mut line = vec![0];
                append_line(&mut line, (*b"head....", 4), &bytes);
                assert_eq!(line, [b"\0head", &bytes[..], b"\r\n"].concat());
            }
            assert!(equal(&bytes, &buffer[1..]) && !equal(&bytes, &buffer));
            for changed in 0..bytes.len() {
                let mut other = bytes.clone();
                other[changed] = 0;
                assert!(!equal(&bytes, &other));
            }
        }
    }

    #[test]
    fn lowers_letters_and_nothing_else() {
        for byte in 0..=u8::MAX {
            assert_eq!(
                lower(u64::from_le_bytes([byte; 8])).to_le_bytes(),
                [byte.to_ascii_lowercase(); 8]
            );
        }
    }
}
