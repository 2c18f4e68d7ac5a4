//! Arrays, and results that are numbers. C uses them in place unless their sizes differ.

use std::mem::MaybeUninit;
use std::slice;

use crate::abi::{FERRY_FORTRAN_ABI as ABI, special};
use crate::call::{Call, Refusal, checked};
use crate::library::{ferry_fortran_extent, ferry_fortran_is_root};
use crate::procedure::{Access, At, Guard, Length, Number, Parameter, Rule};
use crate::protocol::{Extent, load, store};

/// Marks the indices that C has not set.
const UNSET: i32 = i32::MIN;

impl Call<'_> {
    /// An array in which each item has `numbers` numbers.
    #[inline]
    pub unsafe fn array(
        &self,
        at: At,
        number: Number,
        access: Access,
        length: Length,
        numbers: usize,
    ) -> Result<usize, Refusal> {
        let (array, from, to) = (self.fortran[at], number.fortran_size(), number.c_size());
        if from == to {
            return Ok(array as usize);
        }
        let count = self.length(length) * numbers;
        let copy = self.scratch(count * to);
        if access == Access::Write {
            self.copied[at].set(count as u32);
        }
        if is_widened(number) {
            convert::<4, 8>(array, copy, count);
            return Ok(copy as usize);
        }
        for index in 0..count {
            let value = load(array.add(index * from), from);
            let value = if access == Access::Read { checked(at, number, value)? } else { value };
            store(copy.add(index * to), to, number.to_c(value));
        }
        Ok(copy as usize)
    }

    #[inline]
    pub unsafe fn give_back_array(&self, at: At, number: Number) {
        let (copy, from, to) = (self.c[at].get() as *const u8, number.c_size(), number.fortran_size());
        let (array, count) = (self.fortran[at], self.copied[at].get() as usize);
        if is_widened(number) {
            return convert::<8, 4>(copy, array, count);
        }
        for index in 0..count {
            store(array.add(index * to), to, number.to_fortran(load(copy.add(index * from), from)));
        }
    }

    pub unsafe fn ranges(&self, at: At, length: Length) -> Result<usize, Refusal> {
        self.array(at, Number::Int, Access::Read, length, 3)
    }

    #[inline]
    pub unsafe fn statuses(&self, at: At, access: Access, length: Length) -> Result<usize, Refusal> {
        match special(&self.entry.sentinels().statuses, self.fortran[at]) {
            Some(ignore) => Ok(ignore),
            None => self.array(at, Number::Int, access, length, ABI.status),
        }
    }

    pub unsafe fn weights(&self, at: At, access: Access, length: Length) -> Result<usize, Refusal> {
        special(&self.entry.sentinels().weights, self.fortran[at])
            .map_or_else(|| self.array(at, Number::Int, access, length, 1), Ok)
    }

    pub unsafe fn indices(&self, at: At, length: Length) -> usize {
        let count = self.length(length);
        let copy = self.scratch(count * size_of::<i32>()).cast::<i32>();
        (0..count).for_each(|index| copy.add(index).write(UNSET));
        self.copied[at].set(count as u32);
        copy as usize
    }

    pub unsafe fn give_back_indices(&self, at: At) {
        let copy = std::slice::from_raw_parts(self.c[at].get() as *const i32, self.copied[at].get() as usize);
        for (index, &value) in copy.iter().enumerate().take_while(|(_, value)| **value != UNSET) {
            // `MPI_UNDEFINED` is negative, and stays as it is.
            store(
                self.fortran[at].add(index * ABI.integer),
                ABI.integer,
                (value + i32::from(value >= 0)).into(),
            );
        }
    }

    /// Only the root knows beforehand how many there are, so C writes them in place, and they are widened there.
    pub unsafe fn error_codes(&self, at: At) -> usize {
        special(&self.entry.sentinels().error_codes, self.fortran[at]).unwrap_or(self.fortran[at] as usize)
    }

    pub unsafe fn give_back_error_codes(&self, at: At, asked: Length, intercomm: At) {
        let codes = self.fortran[at];
        if ABI.integer == 8 && special(&self.entry.sentinels().error_codes, codes).is_none() {
            let started = ferry_fortran_extent(self.number(intercomm, 0) as usize, Extent::Peers);
            for index in (0..started.max(self.length(asked))).rev() {
                store(codes.add(index * 8), 8, load(codes.add(index * 4), 4));
            }
        }
    }

    /// A length that is negative or too large counts as 0 here, and C refuses it.
    #[inline]
    pub unsafe fn length(&self, Length(rule, guard): Length) -> usize {
        if !self.holds(guard) {
            return 0;
        }
        let length = match rule {
            Rule::One => return 1,
            Rule::Given(at) => self.number(at, 0),
            Rule::Last(at) => self.numbers(at).last().unwrap_or(0),
            Rule::Sum(at) => self.numbers(at).fold(0, i64::saturating_add),
            Rule::Comm(extent) => return ferry_fortran_extent(self.site().handle, extent),
        };
        i32::try_from(length).map_or(0, |length| length.max(0) as usize)
    }

    #[inline]
    pub unsafe fn holds(&self, guard: Guard) -> bool {
        match guard {
            Guard::Always => true,
            Guard::Root(at) => ferry_fortran_is_root(self.site().handle, self.number(at, 0) as i32),
            Guard::NotInPlace(at) => !self.is_in_place(at),
        }
    }

    /// The items of one of Fortran's arrays.
    pub unsafe fn numbers(&self, at: At) -> impl Iterator<Item = i64> {
        let count = match self.procedure.parameters[at] {
            Parameter::Array(.., length) => self.length(length),
            _ => 1,
        };
        (0..count).map(move |index| self.number(at, index))
    }

    #[inline]
    pub unsafe fn number(&self, at: At, index: usize) -> i64 {
        let size = match self.procedure.parameters[at] {
            Parameter::Value(number) | Parameter::Array(number, ..) => number.fortran_size(),
            _ => ABI.integer,
        };
        load(self.fortran[at].add(index * size), size)
    }
}

/// Whether C's numbers are Fortran's at twice the width, as the requests of `MPI_Waitall` usually are.
#[inline(always)]
fn is_widened(number: Number) -> bool {
    ABI.handles.is_none() && (number.fortran_size(), number.c_size()) == (4, 8)
}

/// Copies `count` numbers to another size. With constant sizes and no overlap, the compiler does several at a time.
#[inline(always)]
pub unsafe fn convert<const FROM: usize, const TO: usize>(from: *const u8, to: *mut u8, count: usize) {
    #[inline(never)]
    unsafe fn apart<const FROM: usize, const TO: usize>(
        from: &[[u8; FROM]],
        to: &mut [MaybeUninit<[u8; TO]>],
    ) {
        from.iter()
            .zip(to)
            .for_each(|(from, to)| store(to.as_mut_ptr().cast(), TO, load(from.as_ptr(), FROM)));
    }
    if count != 0 {
        apart::<FROM, TO>(
            slice::from_raw_parts(from.cast(), count),
            slice::from_raw_parts_mut(to.cast(), count),
        );
    }
}
