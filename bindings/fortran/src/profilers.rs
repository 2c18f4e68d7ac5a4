//! Profilers that are written in Fortran, and replace a procedure that takes descriptors.
//!
//! The standard has them define its specific name, such as `MPI_Send_f08ts`, without `bind(C)`. That is
//! another symbol than the modules call, and takes gfortran's own descriptors. So an entry point has a
//! weak reference to that symbol, and if a profiler defines it, translates the call.

use crate::call::Word;
use crate::native::Native;
use crate::procedure::{Parameter, Procedure};
use crate::protocol::Descriptor;

/// A procedure's arguments and `ierror`, or fewer and the length of a string.
pub type Profiler =
    unsafe extern "C" fn(Word, Word, Word, Word, Word, Word, Word, Word, Word, Word, Word, Word, Word, Word);

#[cold]
pub unsafe fn intercept(profiler: Profiler, procedure: &Procedure, arguments: &[Word]) {
    let mut words = [std::ptr::null_mut(); 14];
    words[..arguments.len()].copy_from_slice(arguments);
    let mut descriptors = Vec::new();
    for (at, parameter) in procedure.parameters.iter().enumerate() {
        let given = arguments[at].cast::<Descriptor>();
        match *parameter {
            Parameter::Buffer(_) => descriptors.push((at, Native::new(given))),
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
