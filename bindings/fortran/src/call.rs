//! One call: converting the arguments, calling C, and converting the results.

use std::cell::{Cell, RefCell};
use std::ffi::CString;
use std::mem::MaybeUninit;

use crate::abi::{FERRY_FORTRAN_ABI as ABI, Sentinels};
use crate::constants::ERR_ARG;
use crate::library::{ferry_fortran_raise, ferry_fortran_release};
use crate::procedure::{At, Large, Length, Number, Parameter, Procedure, Rule};
use crate::protocol::{Object, Site, load, store};

/// An argument as Fortran passes it: an address, or the length of a string.
pub type Word = *mut u8;

/// The most that any C function takes.
const MAX_PARAMETERS: usize = 13;

type Function = unsafe extern "C" fn(
    usize,
    usize,
    usize,
    usize,
    usize,
    usize,
    usize,
    usize,
    usize,
    usize,
    usize,
    usize,
    usize,
) -> i32;

/// Holds the converted arguments of most calls, so that they need no allocation.
const STACK_WORDS: usize = 64;

/// What to do about the commonest cause of a bad number where default integers have 8 bytes.
const NARROW: &str = "With -fdefault-integer-8, MPI takes integers of 8 bytes. If the program gives it those of 4, \
    build it with mpifort --mpi-integer=4";

/// Which name of a procedure was called.
#[derive(Clone, Copy)]
pub struct Entry {
    /// The `PMPI_` name, which calls C's. A profiler thus sees each call once, in either language.
    pub profiling: bool,
    /// Buffers and strings arrive as descriptors.
    pub descriptors: bool,
    pub f08: bool,
}

impl Entry {
    #[inline(always)]
    pub(crate) fn sentinels(self) -> &'static Sentinels {
        &ABI.sentinels[usize::from(self.f08)]
    }
}

pub struct Call<'a> {
    pub procedure: &'a Procedure,
    pub entry: Entry,
    pub fortran: &'a [Word],
    pub c: [Cell<usize>; MAX_PARAMETERS],
    /// For each argument that C got a copy of, how many numbers to copy back.
    pub copied: [Cell<u32>; MAX_PARAMETERS],
    stack: *mut u64,
    stack_used: Cell<usize>,
    heap: RefCell<Option<Heap>>,
}

/// What few calls need.
#[derive(Default)]
pub struct Heap {
    memory: Vec<Vec<u64>>,
    pub datatypes: Vec<usize>,
}

/// Why C is not called.
pub enum Refusal {
    /// This argument has a value that C's `int` cannot hold.
    TooLarge(At, i64),
    /// An error with this code has been raised.
    Raised(i32),
}

/// Carries out a call. `arguments` has a null in the place of each that Fortran does not pass.
#[inline(never)]
pub unsafe fn enter(procedure: &Procedure, entry: Entry, arguments: &[Word]) {
    let procedure = match procedure.large {
        Large::Always(large) if ABI.integer == 8 => large,
        _ => procedure,
    };
    let mut stack = MaybeUninit::<[u64; STACK_WORDS]>::uninit();
    let call = Call {
        stack: stack.as_mut_ptr().cast(),
        stack_used: Cell::new(0),
        ..Call::bare(procedure, entry, arguments)
    };
    let count = procedure.parameters.len();
    if ABI.integer == 8
        && let Some(at) = call.narrow_integer()
    {
        return call.refuse(ERR_ARG, at, format_args!("is an integer of 4 bytes. {NARROW}"));
    }
    // Backwards, since a buffer may replace the count and datatype that follow it.
    let code = match ((0..count).rev().try_for_each(|at| call.pass(at)), &procedure.large) {
        (Ok(()), _) => {
            let code = call.call_c();
            (0..count).for_each(|at| call.give_back(at));
            code
        }
        (Err(Refusal::TooLarge(..)), Large::IfNeeded(large)) => return enter(large, entry, arguments),
        (Err(Refusal::TooLarge(at, value)), _) => call.raise(
            ERR_ARG,
            at,
            format_args!("is or holds {value}, which does not fit in 32 bits. {NARROW}"),
        ),
        (Err(Refusal::Raised(code)), _) => code,
    };
    if !arguments[count].is_null() {
        store(arguments[count], ABI.integer, code.into());
    }
}

impl<'a> Call<'a> {
    /// One with no room on the stack.
    #[inline(always)]
    pub fn bare(procedure: &'a Procedure, entry: Entry, fortran: &'a [Word]) -> Self {
        let (c, copied, heap) = Default::default();
        Self {
            procedure,
            entry,
            fortran,
            c,
            copied,
            stack: std::ptr::null_mut(),
            stack_used: Cell::new(STACK_WORDS),
            heap,
        }
    }

    /// A single number that lies where none of 8 bytes would. `mpif.h` has no interfaces to catch it earlier.
    fn narrow_integer(&self) -> Option<At> {
        let is_single = |at: At| {
            matches!(
                self.procedure.parameters.get(at),
                None | Some(
                    Parameter::Value(Number::Int | Number::Handle(_))
                        | Parameter::Array(Number::Int | Number::Handle(_), _, Length(Rule::One, _))
                )
            )
        };
        (0..=self.procedure.parameters.len()).find(|&at| self.fortran[at].addr() % 8 == 4 && is_single(at))
    }

    /// Raises an error in place of the call, and gives `ierror` its code.
    #[cold]
    pub unsafe fn refuse(&self, class: i32, at: At, fault: std::fmt::Arguments) {
        let (code, ierror) = (self.raise(class, at, fault), self.fortran[self.procedure.parameters.len()]);
        if !ierror.is_null() {
            store(ierror, if ierror.addr() % 8 == 4 { 4 } else { ABI.integer }, code.into());
        }
    }

    #[inline]
    unsafe fn pass(&self, at: At) -> Result<(), Refusal> {
        let argument = self.fortran[at];
        self.c[at].set(match self.procedure.parameters[at] {
            Parameter::Raw => argument as usize,
            Parameter::Value(number) => {
                number.to_c(checked(at, number, load(argument, number.fortran_size()))?) as usize
            }
            Parameter::Guarded(guard) if self.holds(guard) => {
                checked(at, Number::Int, self.number(at, 0))? as usize
            }
            Parameter::Guarded(_) => 0,
            Parameter::Array(number, access, length) => self.array(at, number, access, length, 1)?,
            Parameter::Ranges(length) => self.ranges(at, length)?,
            Parameter::Statuses(access, length) => self.statuses(at, access, length)?,
            Parameter::Weights(access, length) => self.weights(at, access, length)?,
            Parameter::Indices(length) => self.indices(at, length),
            Parameter::ErrorCodes(..) => self.error_codes(at),
            Parameter::Text(length, indent) => self.text(at, length, indent),
            Parameter::TextOut(_) => self.room_for_text(),
            Parameter::TextLength | Parameter::Room => self.text_length(at),
            Parameter::Commands(length, count) => self.commands(at, length, count),
            Parameter::Arguments(length, guard) => self.arguments(at, length, guard),
            Parameter::ArgumentLists(length, count) => self.argument_lists(at, length, count),
            Parameter::Buffer(usage) => self.buffer(at, usage)?,
            Parameter::DetachedBuffer => self.zeroed(8) as usize,
        });
        Ok(())
    }

    #[inline]
    unsafe fn give_back(&self, at: At) {
        match self.procedure.parameters[at] {
            Parameter::Array(number, ..) => self.give_back_array(at, number),
            Parameter::Statuses(..) | Parameter::Weights(..) => self.give_back_array(at, Number::Int),
            Parameter::Indices(_) => self.give_back_indices(at),
            Parameter::ErrorCodes(asked, intercomm) => self.give_back_error_codes(at, asked, intercomm),
            Parameter::TextOut(length) => self.give_back_text(at, length),
            Parameter::TextLength | Parameter::Room => self.give_back_text_length(at),
            Parameter::DetachedBuffer => self.give_back_buffer(at),
            _ => {}
        }
    }

    /// Every argument is an integer or a pointer, which Linux's 64-bit calling conventions pass as a
    /// word. They also let a function ignore further ones.
    #[inline]
    unsafe fn call_c(&self) -> i32 {
        // The functions that call back into Fortran take this after the standard's arguments.
        if let Some(next) = self.c.get(self.procedure.parameters.len()) {
            next.set(ABI.integer);
        }
        let function: Function =
            std::mem::transmute(self.procedure.functions[usize::from(self.entry.profiling)]);
        let [a, b, c, d, e, f, g, h, i, j, k, l, m] = self.c.each_ref().map(Cell::get);
        function(a, b, c, d, e, f, g, h, i, j, k, l, m)
    }

    /// Raises an error about one argument, and returns its code.
    #[cold]
    pub unsafe fn raise(&self, class: i32, at: At, fault: std::fmt::Arguments) -> i32 {
        let name =
            self.procedure.names.split(' ').filter(|name| !name.is_empty()).nth(at).unwrap_or("ierror");
        let cause = CString::new(format!("{name} {fault}")).unwrap_or_default();
        ferry_fortran_raise(&self.site(), class, cause.as_ptr())
    }

    pub unsafe fn site(&self) -> Site {
        let (owner, at) = self.procedure.owner;
        let handle = match self.procedure.parameters.get(at) {
            Some(&(Parameter::Value(number) | Parameter::Array(number, ..))) if owner != Object::None => {
                number.to_c(self.number(at, 0)) as usize
            }
            _ => 0,
        };
        Site { name: self.procedure.name.as_ptr(), owner, handle }
    }

    /// Memory with no particular contents, aligned for any number, that lasts as long as the call.
    #[inline]
    pub fn scratch(&self, bytes: usize) -> *mut u8 {
        let (used, words) = (self.stack_used.get(), bytes.div_ceil(8));
        if words > STACK_WORDS - used {
            return self.allocate(words);
        }
        self.stack_used.set(used + words);
        self.stack.wrapping_add(used).cast()
    }

    pub unsafe fn zeroed(&self, bytes: usize) -> *mut u8 {
        let memory = self.scratch(bytes);
        memory.write_bytes(0, bytes);
        memory
    }

    pub fn with_heap<R>(&self, change: impl FnOnce(&mut Heap) -> R) -> R {
        change(self.heap.borrow_mut().get_or_insert_default())
    }

    #[inline(never)]
    fn allocate(&self, words: usize) -> *mut u8 {
        let mut memory = Vec::<u64>::with_capacity(words);
        let start = memory.as_mut_ptr().cast();
        self.with_heap(|heap| heap.memory.push(memory));
        start
    }
}

/// An operation that goes on keeps its datatypes alive by itself.
impl Drop for Heap {
    fn drop(&mut self) {
        self.datatypes.iter().copied().for_each(|datatype| ferry_fortran_release(datatype));
    }
}

/// An input, if C can take it. A handle that is too wide is left for C to refuse.
#[inline(always)]
pub fn checked(at: At, number: Number, value: i64) -> Result<i64, Refusal> {
    if number == Number::Int && i32::try_from(value).is_err() {
        Err(Refusal::TooLarge(at, value))
    } else {
        Ok(value)
    }
}
