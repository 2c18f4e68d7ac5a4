//! Profilers that are written in Fortran, and replace a procedure that takes descriptors.
//!
//! The standard has them define its specific name, such as `MPI_Send_f08ts`, without `bind(C)`. That is
//! another symbol than the modules call, and takes gfortran's own descriptors. So an entry point has a
//! weak reference to that symbol, and if a profiler defines it, translates the call.

use crate::call::Word;
use crate::procedure::{Parameter, Procedure};
use crate::protocol::Descriptor;

/// A procedure's arguments and `ierror`, or fewer and the length of a string.
pub type Profiler =
    unsafe extern "C" fn(Word, Word, Word, Word, Word, Word, Word, Word, Word, Word, Word, Word, Word, Word);

const MAX_RANK: usize = 15;

/// The descriptor of gfortran 8 and later.
#[repr(C)]
struct Native {
    base: *mut u8,
    offset: isize,
    element: usize,
    version: i32,
    rank: u8,
    kind: u8,
    attribute: i16,
    /// The unit of the strides, in bytes.
    span: isize,
    /// The stride, the lower bound and the upper bound of each.
    dimensions: [[isize; 3]; MAX_RANK],
}

#[cold]
pub unsafe fn intercept(profiler: Profiler, procedure: &Procedure, arguments: &[Word]) {
    let mut words = [std::ptr::null_mut(); 14];
    words[..arguments.len()].copy_from_slice(arguments);
    let mut descriptors = Vec::new();
    for (at, parameter) in procedure.parameters.iter().enumerate() {
        let given = arguments[at].cast::<Descriptor>();
        match *parameter {
            Parameter::Buffer(_) => descriptors.push((at, native(given))),
            Parameter::Text(length, _) => {
                (words[at], words[length]) = ((*given).base, (*given).element as Word)
            }
            _ => {}
        }
    }
    descriptors.iter_mut().for_each(|(at, descriptor)| words[*at] = std::ptr::from_mut(descriptor).cast());
    let [a, b, c, d, e, f, g, h, i, j, k, l, m, n] = words;
    profiler(a, b, c, d, e, f, g, h, i, j, k, l, m, n);
}

unsafe fn native(array: *const Descriptor) -> Native {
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
    Native {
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
