//! The lengths at which the algorithms on a board change. Those that shape a call depend only on what all ranks agree on.
//!
//! Ranks that take turns on the cores do as much as they can in each step, since a step costs them a turn. Others do
//! less, so that their readers can start early.

use crate::board::{Geometry, Seat};

const KIB: usize = 1024;

/// The longest reduction whose vector is never cut. It fits in a cell.
pub const SHORT: usize = 512;
/// The most of each operand that is combined at a time, so that what lies between stays in the first-level cache.
pub const SEGMENT: usize = 8 * KIB;

/// From this length on, what a rank gives from device memory goes as messages. Less fits in a post or two, and each post
/// costs its writer and its readers a copy by the device, as a message does.
pub const LEAST_FROM_DEVICE: usize = 32 * KIB;

/// What a rank posts in a step of a call whose ranks either write or read, if it has `len` bytes in all. Between
/// distant cores, 40 KB took an eighth less time in pieces of 8 KiB than of 32, and 200 KB a quarter more. Two ranks post in
/// spare blocks, where each further piece costs about as much as 12 KB do.
#[inline(always)]
pub fn one_way_piece(seat: Seat<'_>, len: usize) -> usize {
    match seat.board.geometry {
        Geometry { slot, crowded: true, .. } => slot,
        Geometry { slot, ranks: 2, .. } => 3 * slot / 8,
        Geometry { slot, .. } => (slot / 16) << (u32::from(len > slot / 2) + u32::from(len > slot)),
    }
}

/// The same where each does both, so that none waits for the first piece. Between distant cores, 60 to 800 KB took a tenth
/// less time in pieces of 128 KiB than of 32.
#[inline(always)]
pub fn two_way_piece(seat: Seat<'_>) -> usize {
    seat.board.geometry.slot
}

/// How many steps a rank's posts are ahead of its reading.
#[inline(always)]
pub fn ahead(seat: Seat<'_>) -> usize {
    if seat.board.geometry.crowded { Seat::MOST_AHEAD } else { 1 }
}

/// From this length on, a block that has one reader goes as a message, which is copied once. Only its writer decides that.
/// Two ranks copy twice in less time. A writer that shares its core gains by leaving early, unless it has to read as well.
#[inline(always)]
pub fn least_message(seat: Seat<'_>, is_one_way: bool) -> usize {
    let Geometry { ranks, slot, crowded } = seat.board.geometry;
    match is_one_way {
        true if crowded => Seat::MOST_AHEAD * slot,
        false if crowded => slot,
        _ if ranks > 2 => 2 * slot,
        _ => usize::MAX,
    }
}

/// What a rank posts in a step of a reduction whose work is shared out: whole elements, and at least one.
#[inline]
pub fn reduction_piece(seat: Seat<'_>, len: usize, has_root: bool) -> usize {
    whole_elements(
        seat,
        if seat.size() == 2 && has_root { one_way_piece(seat, len) } else { two_way_piece(seat) },
    )
}

/// The most whole elements in `len` bytes, and at least one.
#[inline]
pub fn whole_elements(seat: Seat<'_>, len: usize) -> usize {
    let element = seat.call.element();
    if element.is_power_of_two() { len & !(element - 1) } else { len - len % element }.max(element)
}

/// Whether whoever wants the result combines all the `terms` of the top level itself, which saves a step. With a
/// root, the others then wait for no one, and can give up a core that they share.
#[inline]
pub fn is_combined_whole(seat: Seat<'_>, terms: usize, len: usize, has_root: bool) -> bool {
    let most = match seat.board.geometry.crowded {
        true if has_root => 1024 * KIB,
        true => 64 * KIB,
        false => 16 * KIB,
    };
    seat.size() == 2 || terms * len <= most
}

/// Into how many parts a vector may be cut. Each part costs every reader a cache miss, and each byte costs its holder.
#[inline]
pub fn most_parts(seat: Seat<'_>, len: usize) -> usize {
    if len <= SHORT { 1 } else { (len / 16).isqrt().min(len / seat.call.element()).max(1) }
}

/// How many ranks' operands a scan combines in a step. It is a power of two.
#[inline]
pub fn scan_radix(seat: Seat<'_>, len: usize) -> usize {
    if len <= 2 * KIB || seat.board.geometry.crowded { 16 } else { 4 }
}
