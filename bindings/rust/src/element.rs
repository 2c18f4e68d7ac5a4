//! The types that messages are made of.

use std::any::TypeId;
use std::collections::BTreeMap;

use ferry_runtime::{Constructor, Counts, Datatype as Named, Datatypes, Handle};
use parking_lot::Mutex;

use crate::Result;
use crate::library::call;

/// A type that can be sent and received: a number, an array of elements, or a struct of them with
/// `#[derive(Element)]`.
///
/// `bool`, `char`, enums and references are not elements, since a sender could make an invalid one.
///
/// # Safety
/// Any bytes are a valid value of each field. Use the derive macro, which checks that.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be sent or received",
    note = "only numbers, arrays and structs with #[derive(Element)] can, since any bytes are valid for them"
)]
pub unsafe trait Element: Copy + Send + Sync + 'static {
    /// What counts and reductions go by: the type itself, or for an array, its innermost element.
    type Scalar: Element;
    /// How many scalars it is.
    #[doc(hidden)]
    const SCALARS: usize = 1;
    /// Its size without padding.
    #[doc(hidden)]
    const PACKED: usize;

    /// The datatype of its scalar.
    #[doc(hidden)]
    fn datatype() -> Result<Datatype>;
}

/// A committed datatype that is never freed.
#[derive(Clone, Copy)]
pub struct Datatype(pub(crate) Handle<Named>);

/// A field of a struct.
pub struct Field {
    offset: usize,
    scalars: usize,
    datatype: fn() -> Result<Datatype>,
}

impl Field {
    /// A `T` at `offset`.
    pub const fn of<T: Element>(offset: usize) -> Self {
        Self { offset, scalars: T::SCALARS, datatype: T::datatype }
    }
}

/// The datatype of the struct `T`, which is made on first use.
///
/// # Safety
/// `fields` are those of `T`.
pub unsafe fn structure<T: 'static>(fields: &[Field]) -> Result<Datatype> {
    static KNOWN: Mutex<BTreeMap<TypeId, Datatype>> = Mutex::new(BTreeMap::new());
    if let Some(&known) = KNOWN.lock().get(&TypeId::of::<T>()) {
        return Ok(known);
    }
    let parts = fields.iter().map(|field| Ok((field.datatype)()?.0)).collect::<Result<Vec<_>>>()?;
    let lengths = fields.iter().map(|field| field.scalars as i64).collect();
    let displacements = fields.iter().map(|field| field.offset as i64).collect();
    let made =
        call(|rt| spaced(rt.types, Constructor::Struct { lengths, displacements }, &parts, size_of::<T>()))?;
    Ok(*KNOWN.lock().entry(TypeId::of::<T>()).or_insert(Datatype(made)))
}

/// A committed datatype whose instances are `extent` bytes apart.
pub(crate) fn spaced(
    types: &Datatypes,
    constructor: Constructor,
    parts: &[Handle<Named>],
    extent: usize,
) -> ferry_runtime::Result<Handle<Named>> {
    let mut inner = types.create(constructor, parts, Counts::Large)?;
    let resized = Constructor::Resized { lower_bound: 0, extent: extent as i64 };
    let outer = types.create(resized, &[inner], Counts::Large);
    types.free(&mut inner)?;
    outer.and_then(|outer| types.commit(&*types.get(outer)?).map(|()| outer))
}

macro_rules! numbers {
    ($($number:ty = $named:ident),*) => {$(
        // SAFETY: any bytes are a valid number, and the datatype has its size.
        unsafe impl Element for $number {
            type Scalar = Self;
            const PACKED: usize = size_of::<Self>();

            #[inline(always)]
            fn datatype() -> Result<Datatype> {
                Ok(Datatype(Named::$named))
            }
        }
    )*};
}

numbers! {
    i8 = INT8_T, i16 = INT16_T, i32 = INT32_T, i64 = INT64_T, isize = LONG,
    u8 = UINT8_T, u16 = UINT16_T, u32 = UINT32_T, u64 = UINT64_T, usize = UNSIGNED_LONG,
    f32 = FLOAT, f64 = DOUBLE
}

// SAFETY: an array is its elements, one after another.
unsafe impl<T: Element, const N: usize> Element for [T; N] {
    type Scalar = T::Scalar;
    const SCALARS: usize = N * T::SCALARS;
    const PACKED: usize = N * T::PACKED;

    #[inline(always)]
    fn datatype() -> Result<Datatype> {
        T::datatype()
    }
}
