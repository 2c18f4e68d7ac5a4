//! The standard's portable representation: big-endian, with a fixed size for each type.

mod number;
mod quad;

use std::ffi::CStr;
use std::slice;

use ferry_core::convertor::{Convertor, Element, Plan, TypeMap};
use ferry_core::{Component, Error, Host};

use self::number::Number;
use crate::Walker;

/// The widest element: a complex number of two 16-byte parts.
const WIDEST: usize = 32;

/// A type as the `external32` convertor holds it.
///
/// The map inside has each element's two widths exchanged, so that its offsets are those of the
/// external stream while its displacements are still those of memory.
pub struct Portable {
    walker: Walker,
    /// Whether some element is narrower in the stream than in memory.
    narrows: bool,
}

impl Portable {
    /// Fails if an element has no external form, or the stream would be too long.
    pub fn new(map: &TypeMap) -> Result<Self, Error> {
        let mut narrows = false;
        for element in map.nodes().iter().filter_map(|node| node.element()) {
            let number = Number::of(element);
            if !number.is_known() || element.parts > 2 {
                return Err(format!("external32 has no form for {element:?}").into());
            }
            narrows |= number.narrows();
        }
        Ok(Self { walker: Walker::new(map.with_elements(exchange_widths)?), narrows })
    }
}

impl Plan for Portable {
    fn size(&self) -> usize {
        self.walker.size()
    }

    unsafe fn pack(&self, base: *const u8, offset: usize, out: &mut [u8]) {
        self.walker.visit(offset, out.len(), |piece| {
            let element = exchange_widths(piece.element);
            // SAFETY: the element is in the range that the caller vouches for.
            let native = unsafe { bytes_of(base, piece.displacement, element) };
            if piece.bytes.len() == piece.element.size().into() {
                Number::of(element).encode(native, &mut out[piece.stream]);
            } else {
                let mut whole = [0; WIDEST];
                Number::of(element).encode(native, &mut whole);
                out[piece.stream].copy_from_slice(&whole[piece.bytes]);
            }
        });
    }

    unsafe fn unpack(&self, base: *mut u8, offset: usize, bytes: &[u8]) {
        self.walker.visit(offset, bytes.len(), |piece| {
            assert!(piece.bytes.len() == piece.element.size().into(), "unpacking part of an element");
            let element = exchange_widths(piece.element);
            // SAFETY: as in `pack`.
            let native = unsafe {
                slice::from_raw_parts_mut(base.wrapping_offset(piece.displacement), element.size().into())
            };
            Number::of(element).decode(&bytes[piece.stream], native);
        });
    }

    unsafe fn fits(&self, base: *const u8, len: usize) -> bool {
        let mut fits = true;
        self.walker.visit(0, if self.narrows { len } else { 0 }, |piece| {
            let element = exchange_widths(piece.element);
            // SAFETY: as in `pack`.
            fits &= Number::of(element).fits(unsafe { bytes_of(base, piece.displacement, element) });
        });
        fits
    }
}

struct External32;

ferry_core::component!(convertor, External32);

impl Component for External32 {
    const NAME: &'static CStr = c"external32";
    const ABOUT: &'static CStr = c"The standard's portable representation, for the calls that name it";
    const PRIORITY: i32 = 0;

    fn open(_: Host) -> Result<Self, Error> {
        Ok(Self)
    }
}

impl Convertor for External32 {
    type Plan = Portable;

    const REPRESENTATION: &'static CStr = Self::NAME;

    fn compile(&mut self, map: TypeMap) -> Result<Portable, Error> {
        Portable::new(&map)
    }
}

fn exchange_widths(element: Element) -> Element {
    Element { width: element.external_width, external_width: element.width, ..element }
}

/// # Safety
/// The element at that displacement is readable.
unsafe fn bytes_of<'a>(base: *const u8, displacement: isize, element: Element) -> &'a [u8] {
    // SAFETY: the caller's promise.
    unsafe { slice::from_raw_parts(base.wrapping_offset(displacement), element.size().into()) }
}
