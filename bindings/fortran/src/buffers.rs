//! Buffers. A contiguous one is passed by its address, and the C library describes any other.

use std::sync::atomic::{AtomicU8, Ordering};

use crate::abi::{FERRY_FORTRAN_ABI as ABI, special};
use crate::call::{Call, Refusal};
use crate::constants::{ERR_BUFFER, SUCCESS};
use crate::library::{ferry_fortran_place, ferry_fortran_size, ferry_fortran_view};
use crate::procedure::{At, Parameter, Reach, Usage};
use crate::protocol::{Descriptor, Placed};
use crate::sections::Use;

/// The sizes of the named datatypes that have been used, by handle.
static SIZES: [AtomicU8; 1024] = [const { AtomicU8::new(0) }; _];

pub enum Shape {
    /// The start of memory of unknown size: a scalar, an assumed-size array, or an array of one element,
    /// which is how old programs declare those.
    Open,
    /// With its size.
    Contiguous(usize),
    Strided,
}

impl Call<'_> {
    #[inline]
    pub unsafe fn buffer(&self, at: At, usage: Usage) -> Result<usize, Refusal> {
        let base = self.base(at);
        if let Some(pointer) = special(&self.entry.sentinels().buffers, base) {
            return Ok(pointer);
        }
        // An array that is not allocated has no address, and junk for bounds.
        if !self.entry.descriptors || base.is_null() {
            return Ok(base as usize);
        }
        let array = self.fortran[at].cast();
        match shape(array) {
            Shape::Open | Shape::Contiguous(_) if !ABI.checks => Ok(base as usize),
            _ if self.has_misfit(array, usage) => self.section(at, usage),
            Shape::Open => Ok(base as usize),
            Shape::Contiguous(bytes) if self.surely_fits(usage, bytes) => Ok(base as usize),
            _ => self.section(at, usage),
        }
    }

    pub unsafe fn is_in_place(&self, at: At) -> bool {
        self.base(at).cast_const() == self.entry.sentinels().buffers[1].fortran
    }

    /// Only `mpi_f08` has a type for the address.
    pub unsafe fn give_back_buffer(&self, at: At) {
        if self.entry.f08 {
            let (address, automatic) =
                (*(self.c[at].get() as *const usize), &self.entry.sentinels().buffers[2]);
            *self.fortran[at].cast() =
                if address == automatic.c { automatic.fortran as usize } else { address };
        }
    }

    #[inline]
    unsafe fn base(&self, at: At) -> *mut u8 {
        if self.entry.descriptors { (*self.fortran[at].cast::<Descriptor>()).base } else { self.fortran[at] }
    }

    /// A quick test of a contiguous array. Where it fails, the C library makes an exact one.
    #[inline]
    unsafe fn surely_fits(&self, usage: Usage, bytes: usize) -> bool {
        let (instances, datatype) = match usage {
            Usage::Address
            | Usage::Memory
            | Usage::Single { .. }
            | Usage::Blocks { reach: Reach::Unknown, .. } => return true,
            Usage::Typed { count, datatype, .. } => (self.c[count].get() as i64, datatype),
            Usage::Blocks { datatype, reach: Reach::Even { count, blocks } } => {
                ((self.c[count].get() as i64).saturating_mul(self.length(blocks) as i64), datatype)
            }
            Usage::Blocks { datatype, reach: Reach::Varying { counts, displacements } } => {
                let blocks =
                    self.numbers(counts).zip(self.numbers(displacements)).filter(|block| block.0 > 0);
                (blocks.map(|(count, start)| count.saturating_add(start)).max().unwrap_or(0), datatype)
            }
        };
        let datatype = self.c[datatype].get();
        let size = match known_size(datatype) {
            Some(size) => size,
            // One instance of a derived type may rightly reach an array's neighbours, as in a common block.
            None if datatype >= SIZES.len() && instances <= 1 => return true,
            // Its size says nothing of its gaps.
            None if datatype >= SIZES.len() && matches!(usage, Usage::Typed { is_room: true, .. }) => {
                return false;
            }
            None => learn_size(datatype),
        };
        instances <= 0 || (instances as usize).saturating_mul(size) <= bytes
    }

    #[inline(never)]
    unsafe fn section(&self, at: At, usage: Usage) -> Result<usize, Refusal> {
        let array = self.fortran[at].cast::<Descriptor>();
        let refuse = |fault| Err(Refusal::Raised(self.raise(ERR_BUFFER, at, format_args!("{fault}"))));
        let is_open = matches!(shape(array), Shape::Open);
        let mut placed = Placed {
            base: (*array).base as usize,
            count: 1,
            datatype: 0,
            is_open,
            is_room: false,
            misfit: [0; 2],
        };
        let misfit =
            |datatype: At, index| self.misfit(array, self.number(datatype, index)).unwrap_or_default();
        let place = |placed: &mut Placed| ferry_fortran_place(&self.site(), array, placed);
        match usage {
            Usage::Address => {}
            Usage::Typed { unless, .. } | Usage::Single { unless, .. }
                if unless.iter().any(|&(at, idle)| self.c[at].get() == ABI.idle[idle as usize].get()) => {}
            Usage::Single { datatype, .. } => {
                (placed.is_open, placed.misfit) = (true, misfit(datatype, 0));
                self.replace(self.c[datatype].get(), &mut placed, place)?;
            }
            _ if overlaps(array) => {
                return refuse(
                    "is polymorphic, and the compiler does not give its elements' size; pass it inside SELECT TYPE",
                );
            }
            Usage::Memory => return refuse("must be contiguous, but is a strided array section"),
            Usage::Typed { count, datatype, is_room, .. } => {
                let given =
                    Use { count: self.c[count].get() as i64, datatype: self.c[datatype].get(), is_room };
                if let Some(&kept) = given.find(array) {
                    placed.datatype = kept as usize;
                } else {
                    (placed.count, placed.is_room, placed.misfit) =
                        (given.count, is_room, misfit(datatype, 0));
                    self.replace(given.datatype, &mut placed, place)?;
                    self.try_to_keep(array, given, &placed);
                }
                self.c[datatype].set(placed.datatype);
                self.c[count].set(placed.count as usize);
            }
            Usage::Blocks { datatype, .. } => {
                let view = |placed: &mut Placed| ferry_fortran_view(&self.site(), array, at != 0, placed);
                if let Parameter::Array(.., length) = self.procedure.parameters[datatype] {
                    let (given, count) = (self.c[datatype].get() as *const usize, self.length(length));
                    let views = self.scratch(count * size_of::<usize>()).cast::<usize>();
                    for index in 0..count {
                        placed.misfit = misfit(datatype, index);
                        views.add(index).write(self.replace(*given.add(index), &mut placed, view)?);
                    }
                    self.c[datatype].set(views as usize);
                } else {
                    placed.misfit = misfit(datatype, 0);
                    self.c[datatype].set(self.replace(self.c[datatype].get(), &mut placed, view)?);
                }
            }
        }
        Ok(placed.base)
    }

    /// Saves a new datatype from being freed when the call ends, if later calls can use it.
    unsafe fn try_to_keep(&self, array: *const Descriptor, given: Use, placed: &Placed) {
        if given.datatype < SIZES.len()
            && placed.datatype >= SIZES.len()
            && (placed.base, placed.count) == ((*array).base as usize, 1)
            && known_size(given.datatype).unwrap_or_else(|| learn_size(given.datatype)) != 0
            && given.keep(array, placed.datatype as i32)
        {
            self.with_heap(|heap| heap.datatypes.pop());
        }
    }

    /// What `describe` puts in the place of `datatype`. A new one is freed when the call ends.
    fn replace(
        &self,
        datatype: usize,
        placed: &mut Placed,
        describe: impl FnOnce(&mut Placed) -> i32,
    ) -> Result<usize, Refusal> {
        placed.datatype = datatype;
        match describe(placed) {
            // The low handles are those of named datatypes.
            SUCCESS if placed.datatype == datatype || placed.datatype < SIZES.len() => {}
            SUCCESS => self.with_heap(|heap| heap.datatypes.push(placed.datatype)),
            code => return Err(Refusal::Raised(code)),
        }
        Ok(placed.datatype)
    }
}

/// The size of a named datatype that has been used before.
#[inline]
pub fn known_size(datatype: usize) -> Option<usize> {
    Some(SIZES.get(datatype)?.load(Ordering::Relaxed).into()).filter(|&size| size != 0)
}

fn learn_size(datatype: usize) -> usize {
    let size = ferry_fortran_size(datatype);
    if let Some(known) = SIZES.get(datatype) {
        known.store(size as u8, Ordering::Relaxed);
    }
    size
}

#[inline]
pub unsafe fn shape(array: *const Descriptor) -> Shape {
    let element = (*array).element;
    let mut bytes = element;
    for dimension in Descriptor::dimensions(array) {
        match dimension.extent {
            0 => return Shape::Contiguous(0),
            1 => {}
            _ if dimension.stride != bytes as isize => return Shape::Strided,
            -1 => return Shape::Open,
            extent => bytes = bytes.saturating_mul(extent.max(0) as usize),
        }
    }
    if bytes == element { Shape::Open } else { Shape::Contiguous(bytes) }
}

/// Whether the elements would overlap, as they do where gfortran gives the size of a polymorphic array's
/// container for theirs.
unsafe fn overlaps(array: *const Descriptor) -> bool {
    let dimensions = Descriptor::dimensions(array);
    dimensions.iter().all(|it| it.extent > 0)
        && dimensions.iter().any(|it| it.extent > 1 && it.stride.unsigned_abs() < (*array).element)
}
