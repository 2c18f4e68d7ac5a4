//! gfortran's own descriptors, which a procedure gets unless it is bound to C. MPICH's `mpi_f08` has such
//! procedures, and so have [profilers](crate::profilers).

use crate::call::{Call, Entry, Word, enter};
use crate::constants::ERR_BUFFER;
use crate::procedure::{Parameter, Procedure};
use crate::protocol::{Descriptor, Dimension};

const MAX_RANK: usize = 15;

/// The most arguments that an entry point has.
const MAX_ARGUMENTS: usize = 14;

/// The descriptor of gfortran 8 and later. A program's has only as many dimensions as its rank.
#[repr(C)]
pub struct Native {
    base: *mut u8,
    offset: isize,
    element: usize,
    /// It is 0. Other compilers keep flags or a bound here.
    version: i32,
    rank: u8,
    kind: u8,
    attribute: i16,
    /// The unit of the strides, in bytes.
    span: isize,
    /// The stride, the lower bound and the upper bound of each.
    dimensions: [[isize; 3]; MAX_RANK],
}

/// The standard's descriptor, with room for any rank.
#[repr(C)]
struct Standard(Descriptor, [Dimension; MAX_RANK]);

impl Native {
    pub unsafe fn new(array: *const Descriptor) -> Self {
        let (Descriptor { base, element, kind, .. }, given) = (&*array, Descriptor::dimensions(array));
        let is_whole = *element != 0 && given.iter().all(|it| it.stride % *element as isize == 0);
        let span = if is_whole { *element as isize } else { 1 };
        let mut dimensions = [[0; 3]; MAX_RANK];
        dimensions.iter_mut().zip(given).for_each(|(out, it)| *out = [it.stride / span, 0, it.extent - 1]);
        // The two number the types alike, but for characters and derived types.
        let kind = match *kind as u8 {
            kind @ 1..=4 => kind,
            5 => 6,
            _ => 5,
        };
        let rank = given.len() as u8;
        Self {
            base: *base,
            offset: 0,
            element: *element,
            version: 0,
            rank,
            kind,
            attribute: 0,
            span,
            dimensions,
        }
    }

    #[inline]
    unsafe fn dimensions(array: *const Self) -> impl Iterator<Item = Dimension> {
        (0..usize::from((*array).rank)).map(move |index| {
            let [stride, lower, upper] =
                (&raw const (*array).dimensions).cast::<[isize; 3]>().add(index).read();
            Dimension::new(upper.wrapping_sub(lower).wrapping_add(1), stride.wrapping_mul((*array).span))
        })
    }
}

impl Standard {
    fn new(base: *mut u8, element: usize, mut dimensions: impl Iterator<Item = Dimension>) -> Self {
        let mut rank = 0;
        let mut next = || dimensions.next().inspect(|_| rank += 1).unwrap_or(Dimension::new(0, 0));
        let dimensions = std::array::from_fn(|_| next());
        Self(Descriptor::new(base, element, rank), dimensions)
    }
}

/// The address of the array that a `Native` describes, unless it has gaps.
#[inline]
pub unsafe fn contiguous(array: Word) -> Option<Word> {
    let array = array.cast::<Native>();
    if (*array).version != 0 {
        return None;
    }
    let mut bytes = (*array).element as isize;
    // An array that is not allocated has no address, and junk for bounds.
    let mut dimensions = Native::dimensions(array).take_while(|_| !(*array).base.is_null());
    let is_dense = dimensions.all(|Dimension { extent, stride, .. }| {
        let follows = stride == bytes || extent == 1;
        bytes = bytes.wrapping_mul(extent);
        follows
    });
    is_dense.then_some((*array).base)
}

/// As [`enter`], where each buffer is a `Native`.
#[inline(never)]
pub unsafe fn enter_native(procedure: &Procedure, entry: Entry, arguments: &[Word]) {
    let mut words = [std::ptr::null_mut(); MAX_ARGUMENTS];
    let words = &mut words[..arguments.len()];
    words.copy_from_slice(arguments);
    for (at, parameter) in procedure.parameters.iter().enumerate() {
        if let Parameter::Buffer(_) = parameter {
            let Some(base) = contiguous(arguments[at]) else {
                return enter_sections(procedure, entry, arguments);
            };
            words[at] = base;
        }
    }
    enter(procedure, entry, words);
}

/// Makes the call as if through an interface that is bound to C.
unsafe fn enter_sections(procedure: &Procedure, entry: Entry, arguments: &[Word]) {
    let mut descriptors = Vec::new();
    for (at, parameter) in procedure.parameters.iter().enumerate() {
        let array = arguments[at].cast::<Native>();
        let descriptor = match *parameter {
            Parameter::Buffer(_) if (*array).version != 0 => {
                let fault =
                    format_args!("was not described by gfortran 8 or later, as this layer's mpi_f08 needs");
                return Call::bare(procedure, entry, arguments).refuse(ERR_BUFFER, at, fault);
            }
            Parameter::Buffer(_) => Standard::new((*array).base, (*array).element, Native::dimensions(array)),
            Parameter::Text(length, _) => {
                Standard::new(arguments[at], arguments[length].addr(), std::iter::empty())
            }
            _ => continue,
        };
        descriptors.push((at, descriptor));
    }
    let mut words = arguments.to_vec();
    descriptors.iter_mut().for_each(|(at, descriptor)| words[*at] = std::ptr::from_mut(descriptor).cast());
    enter(procedure, Entry { descriptors: true, ..entry }, &words);
}
