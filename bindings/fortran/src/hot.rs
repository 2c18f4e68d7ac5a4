//! A short cut for the commonest calls of the commonest procedures.

use std::mem::MaybeUninit;

use crate::abi::{FERRY_FORTRAN_ABI as ABI, special};
use crate::arrays::convert;
use crate::buffers::{Shape, known_size, shape};
use crate::call::{Entry, Word, enter};
use crate::handles::{Class, Handles};
use crate::numbers::{is_vector_of, surely_suits};
use crate::procedure::{Access, At, Guard, Length, Number, Parameter, Procedure, Reach, Rule, Usage};
use crate::protocol::{Descriptor, Dimension, load, store};
use crate::sections::Use;

/// Longer arrays are left to [`enter`], whose allocation is then little beside the rest.
const MOST_REQUESTS: usize = 256;

/// As [`enter`], for a procedure of at most twelve parameters, or else it does nothing and returns false. It is copied into
/// an entry point, where the compiler reads the description and leaves only a few loads and tests.
///
/// All else is in another function, which the entry point jumps to. Each store that this saves lets more of a
/// stream's cache misses overlap.
#[inline(always)]
pub unsafe fn enter_at_once(procedure: &Procedure, entry: Entry, arguments: &[Word]) -> bool {
    ABI.handles.is_none() && ABI.integer == 4 && attempt(procedure, entry, arguments, None, true).is_some()
}

/// What [`enter_at_once`] leaves.
#[inline(always)]
pub unsafe fn enter_hot(procedure: &Procedure, entry: Entry, arguments: &[Word]) {
    let done = match ABI.handles {
        None if ABI.integer == 4 && entry.descriptors => attempt_with_sections(procedure, entry, arguments),
        None if ABI.integer == 4 => attempt(procedure, entry, arguments, None, false),
        // Programs that were built for such an ABI by its own library pass no descriptors.
        handles @ Some(_) if !entry.descriptors => attempt(procedure, entry, arguments, handles, false),
        _ => None,
    };
    if done.is_none() {
        enter(procedure, entry, arguments);
    }
}

/// Makes the call unless some argument needs more than a load. With `only_plain`, each buffer must also be a scalar or a
/// vector, and no sentinel.
#[inline(always)]
unsafe fn attempt(
    procedure: &Procedure,
    entry: Entry,
    arguments: &[Word],
    handles: Option<&Handles>,
    only_plain: bool,
) -> Option<()> {
    let (parameters, mut request) = (procedure.parameters, 0_i64);
    let mut requests = MaybeUninit::<[i64; MOST_REQUESTS]>::uninit();
    macro_rules! call {
        (@word $at:literal) => { usize };
        (@place $at:literal) => {
            match parameters[$at] {
                Parameter::Array(.., Length(Rule::Given(_), _)) => requests.as_mut_ptr().cast::<u8>(),
                _ => (&raw mut request).cast(),
            }
        };
        ($($at:literal)*) => {{
            let function: unsafe extern "C" fn($(call!(@word $at)),*) -> i32 = std::mem::transmute(procedure.functions[0]);
            let code = function($(if $at < parameters.len() { pass(parameters[$at], $at, entry, arguments, handles, call!(@place $at), only_plain)? } else { 0 }),*);
            $(if $at < parameters.len() {
                give_back(parameters[$at], $at, arguments, handles, call!(@place $at));
            })*
            code
        }};
    }
    let code = match parameters.len() {
        ..=6 => call!(0 1 2 3 4 5),
        7 => call!(0 1 2 3 4 5 6),
        8..=12 => call!(0 1 2 3 4 5 6 7 8 9 10 11),
        _ => return None,
    };
    let ierror = arguments[parameters.len()];
    if !ierror.is_null() {
        store(ierror, 4, code.into());
    }
    Some(())
}

/// The same with contiguous arrays of any rank, and with strided sections whose datatypes were kept.
#[inline(always)]
unsafe fn attempt_with_sections(procedure: &Procedure, entry: Entry, arguments: &[Word]) -> Option<()> {
    let mut plain = [std::ptr::null_mut(); 13];
    plain.get_mut(..arguments.len())?.copy_from_slice(arguments);
    let input = |number: &'static i32| std::ptr::from_ref(number).cast_mut().cast();
    macro_rules! replace {
        ($($at:literal)*) => {$(if let Some(&Parameter::Buffer(usage)) = procedure.parameters.get($at) {
            let array = arguments[$at].cast();
            plain[$at] = checked_base(array, usage, arguments).or_else(|| {
                let Usage::Typed { count, datatype, is_room, .. } = usage else { return None };
                let given = Use { count: load(arguments[count], 4), datatype: load(arguments[datatype], 4) as usize, is_room };
                (plain[count], plain[datatype]) = (input(&1), input(given.find(array)?));
                Some((*array).base)
            })?;
        })*};
    }
    replace!(0 1 2 3 4 5 6 7 8 9 10 11);
    attempt(procedure, Entry { descriptors: false, ..entry }, &plain, None, false)
}

/// `request` is for the one handle, or the one array of requests, that such a procedure takes by reference.
#[inline(always)]
unsafe fn pass(
    parameter: Parameter,
    at: At,
    entry: Entry,
    arguments: &[Word],
    handles: Option<&Handles>,
    request: *mut u8,
    only_plain: bool,
) -> Option<usize> {
    let argument = arguments[at];
    let handle = |class: Class| {
        let number = load(argument, 4);
        handles.map_or(number as usize, |handles| handles.to_c(class as usize, number as i32))
    };
    match parameter {
        Parameter::Value(Number::Int | Number::Widened) => Some(load(argument, 4) as usize),
        Parameter::Value(Number::Handle(class)) => Some(handle(class)),
        Parameter::Array(Number::Int, ..) => Some(argument as usize),
        Parameter::Array(Number::Handle(class), _, Length(Rule::One, _)) => {
            store(request, handle_size(handles), handle(class) as i64);
            Some(request as usize)
        }
        Parameter::Array(
            Number::Handle(Class::Request),
            Access::Write,
            Length(Rule::Given(count), Guard::Always),
        ) if handles.is_none() && ABI.handle == 8 => {
            let count = load(arguments[count], 4) as usize;
            (count <= MOST_REQUESTS).then(|| convert::<4, 8>(argument, request, count))?;
            Some(request as usize)
        }
        Parameter::Statuses(..) => {
            Some(special(&entry.sentinels().statuses, argument).unwrap_or(argument as usize))
        }
        Parameter::Buffer(usage) if only_plain => {
            let base =
                if entry.descriptors { plain_base(argument.cast(), usage, arguments)? } else { argument };
            special(&entry.sentinels().buffers, base).is_none().then_some(base as usize)
        }
        Parameter::Buffer(usage) => {
            let base =
                if entry.descriptors { checked_base(argument.cast(), usage, arguments)? } else { argument };
            Some(special(&entry.sentinels().buffers, base).unwrap_or(base as usize))
        }
        _ => None,
    }
}

/// Copies back what [`pass`] has put in `request`.
#[inline(always)]
unsafe fn give_back(
    parameter: Parameter,
    at: At,
    arguments: &[Word],
    handles: Option<&Handles>,
    request: *const u8,
) {
    match parameter {
        Parameter::Array(Number::Handle(_), _, Length(Rule::Given(count), _)) => {
            convert::<8, 4>(request, arguments[at], load(arguments[count], 4) as usize)
        }
        Parameter::Array(Number::Handle(class), ..) => {
            let handle = load(request, handle_size(handles));
            store(
                arguments[at],
                4,
                handles.map_or(handle, |it| it.to_fortran(class as usize, handle as usize).into()),
            );
        }
        _ => {}
    }
}

/// The bytes of a handle that C takes by reference. Where the low ones come first, any number serves that is large enough.
#[inline(always)]
fn handle_size(handles: Option<&Handles>) -> usize {
    if handles.is_none() && cfg!(target_endian = "little") { size_of::<i64>() } else { ABI.handle }
}

/// A buffer's count and datatype, if they say how long it must be.
#[inline(always)]
unsafe fn contents(usage: Usage, arguments: &[Word]) -> Option<(i64, usize)> {
    let (Usage::Typed { count, datatype, .. }
    | Usage::Blocks { datatype, reach: Reach::Even { count, blocks: Length(Rule::One, Guard::Always) } }) =
        usage
    else {
        return None;
    };
    Some((load(arguments[count], 4), load(arguments[datatype], 4) as usize))
}

/// [`checked_base`] for a scalar, or for a vector whose elements are the datatype's, which takes no loop and no size.
#[inline(always)]
unsafe fn plain_base(array: *const Descriptor, usage: Usage, arguments: &[Word]) -> Option<*mut u8> {
    let (count, datatype) = contents(usage, arguments)?;
    let fits = if is_vector_of(array, datatype) {
        let Dimension { extent, stride, .. } = *array.add(1).cast();
        // An assumed size is -1, and an empty vector's may be lower.
        stride == (*array).element as isize && (count <= extent as i64 || extent == -1)
    } else {
        Descriptor::dimensions(array).is_empty() && surely_suits(array, datatype)
    };
    fits.then_some((*array).base)
}

/// The address of an array that is contiguous, and plainly large enough and of the right type.
#[inline(always)]
unsafe fn checked_base(array: *const Descriptor, usage: Usage, arguments: &[Word]) -> Option<*mut u8> {
    let (count, datatype) = contents(usage, arguments).filter(|it| surely_suits(array, it.1))?;
    match shape(array) {
        Shape::Open => Some((*array).base),
        Shape::Contiguous(bytes) => match known_size(datatype) {
            Some(size) => ((count as usize).checked_mul(size)? <= bytes).then_some((*array).base),
            None => (!ABI.checks).then_some((*array).base),
        },
        Shape::Strided => None,
    }
}
