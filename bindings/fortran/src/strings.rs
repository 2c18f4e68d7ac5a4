//! Strings, which have a length and are padded with blanks in Fortran, and have a terminator in C.

use std::slice;

use crate::abi::{FERRY_FORTRAN_ABI as ABI, special};
use crate::call::Call;
use crate::constants::MAX_LIBRARY_VERSION_STRING;
use crate::procedure::{At, Guard, Indent, Length, Parameter};
use crate::protocol::{Descriptor, load, store};

/// No result is longer, whatever room the program says it has.
const ROOM: usize = MAX_LIBRARY_VERSION_STRING as usize + 1;

/// Fills the room for a result, so that one that C does not set has no terminator.
const UNSET: u8 = b'?';

impl Call<'_> {
    pub unsafe fn text(&self, at: At, length: At, indent: Indent) -> usize {
        let (start, len) = match self.fortran[at].cast::<Descriptor>() {
            descriptor if self.entry.descriptors => ((*descriptor).base, (*descriptor).element),
            _ => (self.fortran[at], self.fortran[length].addr()),
        };
        self.terminated(trimmed(start, len, indent))
    }

    pub unsafe fn room_for_text(&self) -> usize {
        let room = self.scratch(ROOM);
        room.write_bytes(UNSET, ROOM);
        room as usize
    }

    pub unsafe fn give_back_text(&self, at: At, length: At) {
        let room = slice::from_raw_parts(self.c[at].get() as *const u8, ROOM);
        if let Some(end) = room.iter().position(|&byte| byte == 0) {
            let (out, len) = (self.fortran[at], self.fortran[length].addr());
            out.write_bytes(b' ', len);
            out.copy_from_nonoverlapping(room.as_ptr(), end.min(len));
        }
    }

    pub unsafe fn text_length(&self, at: At) -> usize {
        let given = load(self.fortran[at], ABI.integer);
        let for_c = match self.procedure.parameters[at] {
            Parameter::Room => given.clamp(i32::MIN.into(), i64::from(i32::MAX) - 1) + i64::from(given > 0),
            _ => 0,
        };
        let copy = self.scratch(4);
        store(copy, 4, for_c);
        copy as usize
    }

    pub unsafe fn give_back_text_length(&self, at: At) {
        let found = load(self.c[at].get() as *const u8, 4);
        let for_fortran = match self.procedure.parameters[at - 1..] {
            // Programs go on to use that much of the string.
            [Parameter::TextOut(length), Parameter::TextLength, ..] => found.min(self.fortran[length] as i64),
            _ => found - i64::from(found > 0),
        };
        store(self.fortran[at], ABI.integer, for_fortran);
    }

    pub unsafe fn commands(&self, at: At, length: At, count: Length) -> usize {
        self.list((0..self.length(count)).map(|index| self.terminated(self.item(at, length, index))))
    }

    pub unsafe fn arguments(&self, at: At, length: At, guard: Guard) -> usize {
        let absent = special(&self.entry.sentinels().arguments, self.fortran[at])
            .or((!self.holds(guard)).then_some(0));
        absent.unwrap_or_else(|| self.row(at, length, 0, 1))
    }

    /// The first subscript is the command's, so the arguments of one command are not adjacent.
    pub unsafe fn argument_lists(&self, at: At, length: At, count: Length) -> usize {
        special(&self.entry.sentinels().arguments, self.fortran[at]).unwrap_or_else(|| {
            let count = self.length(count);
            self.list((0..count).map(|command| self.row(at, length, command, count)))
        })
    }

    unsafe fn row(&self, at: At, length: At, first: usize, step: usize) -> usize {
        let items = (first..).step_by(step).map(|index| self.item(at, length, index));
        self.list(items.take_while(|text| !text.is_empty()).map(|text| self.terminated(text)))
    }

    unsafe fn item(&self, at: At, length: At, index: usize) -> &[u8] {
        let len = self.fortran[length].addr();
        trimmed(self.fortran[at].add(index * len), len, Indent::Dropped)
    }

    /// An array of pointers that ends with a null.
    unsafe fn list(&self, pointers: impl Iterator<Item = usize>) -> usize {
        let pointers: Vec<_> = pointers.chain([0]).collect();
        let list = self.scratch(size_of_val(&*pointers)).cast::<usize>();
        list.copy_from_nonoverlapping(pointers.as_ptr(), pointers.len());
        list as usize
    }

    unsafe fn terminated(&self, text: &[u8]) -> usize {
        let copy = self.zeroed(text.len() + 1);
        copy.copy_from_nonoverlapping(text.as_ptr(), text.len());
        copy as usize
    }
}

unsafe fn trimmed<'a>(start: *const u8, len: usize, indent: Indent) -> &'a [u8] {
    let text = if len == 0 { &[] } else { slice::from_raw_parts(start, len) };
    let text = &text[..text.iter().rposition(|&byte| byte != b' ').map_or(0, |last| last + 1)];
    let blanks = text.iter().take_while(|&&byte| byte == b' ').count();
    if indent == Indent::Kept { text } else { &text[blanks..] }
}
