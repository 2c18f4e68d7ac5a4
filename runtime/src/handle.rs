//! Handles: checked numbers, so that a bad one is an error and never a wild pointer.
//!
//! Predefined handles have the standard ABI's small values. Any other holds its kind of object, a
//! generation that tells a stale handle from its slot's next use, and the slot's index. It fits in
//! 31 bits, so C, Fortran and `MPI_Comm_toint` all use the same number.

use std::cell::{Cell, RefCell};
use std::fmt;
use std::marker::PhantomData;
use std::rc::Rc;

use crate::error::{Error, ErrorClass, Result, bail};
use crate::foreign;

const INDEX_BITS: u32 = 24;
const GENERATION_BITS: u32 = 3;
const INDEX_MASK: usize = (1 << INDEX_BITS) - 1;
const GENERATION_MASK: usize = ((1 << GENERATION_BITS) - 1) << INDEX_BITS;

/// A kind of object that programs hold by handle.
pub trait Object: Sized {
    /// From 1 to 15, and different for each kind: communicator 1, group 2, datatype 3, operation 4,
    /// request 5, message 6, error handler 7, info 8, session 9, window 10, file 11, and from 12 on
    /// the tool interface's.
    const KIND: u32;
    /// The null handle. The predefined handles follow it.
    const NULL: usize;
    /// The class of the error for a bad handle.
    const CLASS: ErrorClass;
    /// What messages call it.
    const NOUN: &'static str;
    /// Whether any has a predefined handle. If not, a look-up saves a test.
    const ANY_PREDEFINED: bool = true;

    /// The error for a `handle` that is not in `table`.
    fn missing(handle: Handle<Self>, _table: &Table<Self>) -> Error {
        handle.invalid()
    }
}

/// What a program holds for a `T`, laid out as in C. It may be null, stale or nonsense.
#[repr(transparent)]
pub struct Handle<T>(usize, PhantomData<fn() -> T>);

impl<T> Handle<T> {
    /// Takes a handle as C passes it.
    #[inline]
    pub const fn from_raw(raw: usize) -> Self {
        Self(raw, PhantomData)
    }

    /// The handle as a number. One that is too wide gives 0, which names nothing.
    #[inline]
    pub const fn raw(self) -> u32 {
        if self.0 > u32::MAX as usize { 0 } else { self.0 as u32 }
    }

    /// The handle as C holds it.
    #[inline]
    pub const fn word(self) -> usize {
        self.0
    }

    #[inline]
    pub(crate) fn index(self) -> usize {
        self.0 & INDEX_MASK
    }

    /// The handle that this one's slot has when it is next used.
    #[inline]
    pub(crate) fn next_generation(self) -> Self {
        Self((self.0 & !GENERATION_MASK) | ((self.0 + (1 << INDEX_BITS)) & GENERATION_MASK), PhantomData)
    }
}

impl<T: Object> Handle<T> {
    /// The null handle.
    pub const NULL: Self = Self(T::NULL, PhantomData);

    /// The first handle of the first slot.
    pub(crate) const FIRST: Self = Self((T::KIND as usize) << (INDEX_BITS + GENERATION_BITS), PhantomData);

    /// Whether this is the null handle.
    #[inline]
    pub fn is_null(self) -> bool {
        self == Self::NULL
    }

    /// Whether it is in the range of the predefined handles.
    #[inline]
    pub fn is_predefined(self) -> bool {
        self.0 <= INDEX_MASK
    }

    /// The first handle of slot `index`.
    pub(crate) fn for_slot(index: usize) -> Result<Self> {
        if index > INDEX_MASK {
            bail!(NoMem, "{index} handles of the kind \"{}\" are live, which is the limit", T::NOUN);
        }
        Ok(Self(Self::FIRST.0 | index, PhantomData))
    }

    /// The error for a handle that names no object.
    #[cold]
    pub(crate) fn invalid(self) -> Error {
        let noun = T::NOUN;
        match self.raw() >> (INDEX_BITS + GENERATION_BITS) {
            _ if self.is_null() => Error::new(T::CLASS, format_args!("the {noun} is the null handle")),
            kind if kind == T::KIND => {
                Error::new(T::CLASS, format_args!("the {noun} {self:?} has been freed"))
            }
            _ => match foreign::recognise(self.0, T::KIND) {
                Some((name, abi)) => Error::new(
                    T::CLASS,
                    format_args!("the {noun} is {name}, which is a handle of {abi}. {}", foreign::ADVICE),
                ),
                None => Error::new(
                    T::CLASS,
                    format_args!("{:#x} is not a valid {noun}", foreign::as_given(self.0)),
                ),
            },
        }
    }
}

impl<T> Clone for Handle<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Handle<T> {}

impl<T> PartialEq for Handle<T> {
    fn eq(&self, other: &Self) -> bool {
        self.0 == other.0
    }
}

impl<T> Eq for Handle<T> {}

impl<T: Object> Default for Handle<T> {
    fn default() -> Self {
        Self::NULL
    }
}

impl<T> fmt::Debug for Handle<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:#x}", self.raw())
    }
}

/// The objects of one kind that the program holds handles to.
pub struct Table<T>(RefCell<Slots<T>>);

struct Slots<T> {
    /// By distance from the null handle.
    predefined: Vec<Option<Rc<T>>>,
    made: Vec<Slot<T>>,
    free: Vec<u32>,
}

struct Slot<T> {
    handle: Handle<T>,
    /// How many times the program must free the handle.
    holds: u32,
    object: Option<Rc<T>>,
}

impl<T: Object> Table<T> {
    /// The object that `handle` names.
    #[inline]
    pub fn get(&self, handle: Handle<T>) -> Result<Rc<T>> {
        self.find(handle).ok_or_else(|| T::missing(handle, self))
    }

    /// As [`get`](Self::get), for a caller that has its own error.
    #[inline(always)]
    pub(crate) fn find(&self, handle: Handle<T>) -> Option<Rc<T>> {
        // SAFETY: the reference is gone before the table can change.
        unsafe { self.peek(handle) }.cloned()
    }

    /// The same without a count.
    ///
    /// # Safety
    /// The table does not change while the reference is in use.
    #[inline(always)]
    pub(crate) unsafe fn peek(&self, handle: Handle<T>) -> Option<&Rc<T>> {
        // SAFETY: the caller's promise, and a change runs no code that could get here.
        let slots = unsafe { &*self.0.as_ptr() };
        match slots.predefined.get(handle.0.wrapping_sub(T::NULL)).filter(|_| T::ANY_PREDEFINED) {
            Some(object) => object.as_ref(),
            None => slots.made.get(handle.index()).filter(|slot| slot.handle == handle)?.object.as_ref(),
        }
    }

    /// Every object that has a handle.
    pub(crate) fn all(&self) -> Vec<Rc<T>> {
        let slots = self.0.borrow();
        slots.predefined.iter().chain(slots.made.iter().map(|slot| &slot.object)).flatten().cloned().collect()
    }

    /// Gives `object` a new handle.
    pub(crate) fn insert(&self, object: Rc<T>) -> Result<Handle<T>> {
        let slots = &mut *self.0.borrow_mut();
        let index = slots.free.pop().map_or(slots.made.len(), |index| index as usize);
        if index == slots.made.len() {
            slots.made.push(Slot { handle: Handle::for_slot(index)?, holds: 0, object: None });
        }
        let slot = &mut slots.made[index];
        (slot.holds, slot.object) = (1, Some(object));
        Ok(slot.handle)
    }

    /// Gives the program one more hold on `object`: the handle in `known` if that still names it,
    /// or else a new one, which is stored there.
    pub(crate) fn share(&self, object: &Rc<T>, known: &Cell<Handle<T>>) -> Result<Handle<T>> {
        let handle = known.get();
        if !self.find(handle).is_some_and(|found| Rc::ptr_eq(&found, object)) {
            known.set(self.insert(object.clone())?);
        } else if !handle.is_predefined() {
            self.0.borrow_mut().made[handle.index()].holds += 1;
        }
        Ok(known.get())
    }

    /// Makes a handle that is not predefined name another object.
    pub(crate) fn replace(&self, handle: Handle<T>, object: Rc<T>) -> Result<()> {
        let _replaced = self.get(handle)?;
        self.0.borrow_mut().made[handle.index()].object = Some(object);
        Ok(())
    }

    /// Gives up one hold on a handle that is not predefined. The last one makes it stale.
    pub(crate) fn remove(&self, handle: Handle<T>) -> Result<Rc<T>> {
        let object = self.get(handle)?;
        if handle.is_predefined() {
            return Err(Error::new(T::CLASS, format_args!("a predefined {} cannot be freed", T::NOUN)));
        }
        let slots = &mut *self.0.borrow_mut();
        let slot = &mut slots.made[handle.index()];
        slot.holds -= 1;
        if slot.holds == 0 {
            (slot.handle, slot.object) = (handle.next_generation(), None);
            slots.free.push(handle.index() as u32);
        }
        Ok(object)
    }

    /// The handles that are not predefined.
    pub(crate) fn handles(&self) -> Vec<Handle<T>> {
        self.0.borrow().made.iter().filter(|slot| slot.object.is_some()).map(|slot| slot.handle).collect()
    }

    /// Whether [`remove`](Self::remove) would make this valid handle stale.
    pub(crate) fn is_last_hold(&self, handle: Handle<T>) -> bool {
        !handle.is_predefined() && self.0.borrow().made[handle.index()].holds == 1
    }

    /// Sets or clears what a predefined handle names.
    pub(crate) fn define(&self, handle: Handle<T>, object: Option<Rc<T>>) {
        let index = handle.0 - T::NULL;
        let _replaced = {
            let predefined = &mut self.0.borrow_mut().predefined;
            predefined.resize(predefined.len().max(index + 1), None);
            std::mem::replace(&mut predefined[index], object)
        };
    }
}

impl<T> Default for Table<T> {
    fn default() -> Self {
        Self(RefCell::new(Slots { predefined: Vec::new(), made: Vec::new(), free: Vec::new() }))
    }
}

/// Gives a subsystem a place for as long as the process lasts, so that objects and tasks can refer to it.
pub(crate) fn forever<T>(subsystem: T) -> &'static T {
    Box::leak(Box::new(subsystem))
}
