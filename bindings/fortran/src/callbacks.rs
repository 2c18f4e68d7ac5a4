//! Generalised requests and data representations, whose Fortran callbacks travel in C's extra state.

use std::ffi::{c_char, c_void};
use std::ptr;

use crate::abi::FERRY_FORTRAN_ABI as ABI;
use crate::constants::SUCCESS;
use crate::handles::Class;
use crate::predefined::{mpi_conversion_fn_null_, mpi_conversion_fn_null_c_};
use crate::procedure::Number;
use crate::protocol::{Variable, load, store};

type Reference = *mut c_void;
type Function = *const ();
type Conversion =
    unsafe extern "C" fn(Reference, Reference, Reference, Reference, Reference, Reference, Reference);

unsafe extern "C" {
    fn PMPI_Grequest_start(
        query: Function,
        free: Function,
        cancel: Function,
        state: *mut Request,
        out: Reference,
    ) -> i32;
    fn PMPI_Register_datarep_c(
        name: *const c_char,
        read: Function,
        write: Function,
        extent: Function,
        state: *mut Representation,
    ) -> i32;
}

#[repr(C)]
struct Request {
    query: unsafe extern "C" fn(Reference, Reference, Reference),
    free: unsafe extern "C" fn(Reference, Reference),
    cancel: unsafe extern "C" fn(Reference, Reference, Reference),
    /// A copy, since the program's argument may be a temporary.
    state: i64,
}

#[repr(C)]
struct Representation {
    /// For reading, and for writing.
    conversions: [Conversion; 2],
    extent: unsafe extern "C" fn(Reference, Reference, Reference, Reference),
    state: i64,
    count_size: usize,
}

pub unsafe extern "C" fn grequest_start(
    query: unsafe extern "C" fn(Reference, Reference, Reference),
    free: unsafe extern "C" fn(Reference, Reference),
    cancel: unsafe extern "C" fn(Reference, Reference, Reference),
    state: i64,
    out: Reference,
) -> i32 {
    let request = Box::into_raw(Box::new(Request { query, free, cancel, state }));
    let code = PMPI_Grequest_start(query_request as _, free_request as _, cancel_request as _, request, out);
    if code != SUCCESS {
        drop(Box::from_raw(request));
    }
    code
}

unsafe extern "C" fn query_request(request: *mut Request, status: *mut u8) -> i32 {
    let mut words = vec![0_i64; ABI.status];
    let copy = words.as_mut_ptr().cast::<u8>();
    let convert = |from: *mut u8, from_size, to: *mut u8, to_size| {
        (0..ABI.status)
            .for_each(|at| store(to.add(at * to_size), to_size, load(from.add(at * from_size), from_size)))
    };
    convert(status, 4, copy, ABI.integer);
    let code = error_of(|ierror| ((*request).query)((&raw mut (*request).state).cast(), copy.cast(), ierror));
    convert(copy, ABI.integer, status, 4);
    code
}

unsafe extern "C" fn free_request(request: *mut Request) -> i32 {
    let mut request = Box::from_raw(request);
    error_of(|ierror| (request.free)((&raw mut request.state).cast(), ierror))
}

unsafe extern "C" fn cancel_request(request: *mut Request, complete: i32) -> i32 {
    let complete = Variable::new(ABI.integer, complete != 0);
    error_of(|ierror| ((*request).cancel)((&raw mut (*request).state).cast(), complete.at(), ierror))
}

pub unsafe extern "C" fn register_datarep<const LARGE: bool>(
    name: *const c_char,
    read: Conversion,
    write: Conversion,
    extent: unsafe extern "C" fn(Reference, Reference, Reference, Reference),
    state: i64,
) -> i32 {
    let unless_null = |given: Conversion, function: Function| {
        let nulls = [mpi_conversion_fn_null_ as Function, mpi_conversion_fn_null_c_ as Function];
        let mut nulls = nulls.into_iter().chain(ABI.null_conversions.iter().map(|it| it.0.cast()));
        if nulls.any(|null| null == given as Function) { ptr::null() } else { function }
    };
    let count_size = if LARGE { size_of::<i64>() } else { ABI.integer };
    // A representation is never removed.
    let state =
        Box::into_raw(Box::new(Representation { conversions: [read, write], extent, state, count_size }));
    let (read, write) = (unless_null(read, convert::<0> as _), unless_null(write, convert::<1> as _));
    let code = PMPI_Register_datarep_c(name, read, write, file_extent as _, state);
    if code != SUCCESS {
        drop(Box::from_raw(state));
    }
    code
}

unsafe extern "C" fn convert<const WHICH: usize>(
    user: Reference,
    datatype: usize,
    count: i64,
    file: Reference,
    position: i64,
    representation: &Representation,
) -> i32 {
    let Representation { conversions, state, count_size, .. } = *representation;
    if count_size == 4 && i32::try_from(count).is_err() {
        return crate::constants::ERR_VALUE_TOO_LARGE;
    }
    let (datatype, count) = (in_fortran(datatype), Variable::new(count_size, count));
    let [position, state] = [position, state].map(|number| Variable::new(8, number));
    error_of(|ierror| {
        conversions[WHICH](user, datatype.at(), count.at(), file, position.at(), state.at(), ierror)
    })
}

unsafe extern "C" fn file_extent(datatype: usize, extent: Reference, representation: &Representation) -> i32 {
    let (datatype, state) = (in_fortran(datatype), Variable::new(8, representation.state));
    error_of(|ierror| (representation.extent)(datatype.at(), extent, state.at(), ierror))
}

fn in_fortran(datatype: usize) -> Variable {
    Variable::new(ABI.integer, Number::Handle(Class::Datatype).to_fortran(datatype as i64) as i32)
}

/// What a callback leaves in its `ierror`.
fn error_of(callback: impl FnOnce(Reference)) -> i32 {
    let ierror = Variable::new(ABI.integer, SUCCESS);
    callback(ierror.at());
    ierror.get() as i32
}
