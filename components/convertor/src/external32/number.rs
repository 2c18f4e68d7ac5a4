//! Numbers between memory and external32. Every access is through a slice of the element's own width.

use ferry_core::convertor::{Class, Element};

use super::quad;

/// The bytes of an x87 number before its padding. They are little-endian on any host.
const X87_BYTES: usize = 10;

/// The two forms of each part of an element.
#[derive(Clone, Copy)]
pub struct Number {
    class: Class,
    native: usize,
    external: usize,
}

impl Number {
    #[inline]
    pub fn of(element: Element) -> Self {
        Self { class: element.class, native: element.width.into(), external: element.external_width.into() }
    }

    /// Whether the other methods can convert it.
    pub fn is_known(self) -> bool {
        let is_width = |width: usize| width.is_power_of_two() && width <= 16;
        match (self.class, self.native, self.external) {
            (Class::Signed | Class::Unsigned, native, external) => is_width(native) && is_width(external),
            (Class::Float, 8, 16) | (Class::X87, X87_BYTES..=16, 16) => true,
            (Class::Float, native, external) => native == external && is_width(native),
            (Class::X87, ..) => false,
        }
    }

    /// Whether some values have no external form.
    pub fn narrows(self) -> bool {
        self.external < self.native
    }

    /// Whether every part has an external form.
    pub fn fits(self, native: &[u8]) -> bool {
        !self.narrows()
            || native.chunks_exact(self.native).all(|part| {
                let value = self.extend(read(part, cfg!(target_endian = "big")), self.native);
                self.extend(value, self.external) == value
            })
    }

    /// Converts each part to the start of `external`.
    #[inline]
    pub fn encode(self, native: &[u8], external: &mut [u8]) {
        for (part, out) in parts(native, self.native, external, self.external) {
            let bits = match self.class {
                Class::X87 => quad::from_x87(read(&part[..X87_BYTES], false)),
                class => match read(part, cfg!(target_endian = "big")) {
                    bits if self.native == self.external => bits,
                    bits if class == Class::Float => quad::from_double(bits as u64),
                    bits => self.extend(bits, self.native),
                },
            };
            write(bits, out, true);
        }
    }

    /// Converts each part back, rounding to nearest where memory has fewer digits.
    #[inline]
    pub fn decode(self, external: &[u8], native: &mut [u8]) {
        for (part, out) in parts(external, self.external, native, self.native) {
            let bits = read(part, true);
            let bits = match self.class {
                Class::X87 => quad::to_x87(bits),
                _ if self.native == self.external => bits,
                Class::Float => quad::to_double(bits).into(),
                Class::Signed | Class::Unsigned => self.extend(bits, self.external),
            };
            write(bits, out, cfg!(target_endian = "big") && self.class != Class::X87);
        }
    }

    /// The integer in the low `width` bytes, widened.
    fn extend(self, bits: u128, width: usize) -> u128 {
        let spare = 128 - 8 * width;
        if self.class == Class::Signed {
            ((bits << spare) as i128 >> spare) as u128
        } else {
            bits << spare >> spare
        }
    }
}

/// Pairs the one or two parts in `from` with their places in `to`, without the division of `chunks`.
#[inline]
fn parts<'a>(
    from: &'a [u8],
    from_width: usize,
    to: &'a mut [u8],
    to_width: usize,
) -> impl Iterator<Item = (&'a [u8], &'a mut [u8])> {
    let ((first, second), (first_place, rest)) = (from.split_at(from_width), to.split_at_mut(to_width));
    std::iter::once((first, first_place)).chain((!second.is_empty()).then(|| (second, &mut rest[..to_width])))
}

/// The unsigned number in at most 16 bytes.
#[inline]
fn read(bytes: &[u8], big_endian: bool) -> u128 {
    let mut wide = [0; 16];
    copy(bytes, &mut wide[..bytes.len()]);
    if big_endian { u128::from_be_bytes(wide) >> (128 - 8 * bytes.len()) } else { u128::from_le_bytes(wide) }
}

/// Fills at most 16 bytes from the low end of `bits`.
#[inline]
fn write(bits: u128, out: &mut [u8], big_endian: bool) {
    let wide = if big_endian { (bits << (128 - 8 * out.len())).to_be_bytes() } else { bits.to_le_bytes() };
    copy(&wide[..out.len()], out);
}

/// `copy_from_slice`, without the call for the usual widths.
#[inline(always)]
fn copy(from: &[u8], to: &mut [u8]) {
    match from.len() {
        4 => to[..4].copy_from_slice(&from[..4]),
        8 => to[..8].copy_from_slice(&from[..8]),
        _ => to.copy_from_slice(from),
    }
}
