//! Datatypes.
//!
//! A type keeps only the arguments that made it. Its bounds are worked out from those at once. When it is
//! committed, a convertor is given its [grid](Datatype::with_grid) if it has one, and otherwise its [`TypeMap`].

mod arrays;
mod constructor;
mod contents;
mod counting;
mod device;
mod flatten;
mod grid;
mod kinds;
mod measure;
mod mirror;
mod numbers;
mod pack;
mod predefined;
mod registry;
mod section;
mod stored;
mod view;

use std::cell::{Cell, OnceCell, RefCell};
use std::rc::Rc;

pub use arrays::{Darray, Distribution, Order, Subarray};
pub use constructor::{Constructor, Counts};
pub use contents::{Combiner, Contents};
pub use device::Devices;
pub(crate) use device::{Chosen, DEVICE_PARAMS};
use ferry_core::convertor::{Element, Footprint, Overflow, TypeMap};
use ferry_core::{Buffer, Layout};
use ferry_mca::accelerator::DeviceLayout;
use ferry_mca::convertor::Compiled;
pub use kinds::{FortranKind, TypeClass};
pub(crate) use mirror::Mirror;
pub use numbers::Numbers;
pub use pack::Packed;
pub use registry::Datatypes;
pub use section::Section;
pub(crate) use section::{CHECK_COUNTS, CHECK_TYPES};
use smallvec::SmallVec;

use self::measure::{Makeup, Measure};
use crate::attr::Attributed;
use crate::constants;
use crate::error::{Error, ErrorClass, Result, bail};
use crate::handle::{Handle, Object, Table};
use crate::state::not_running;

/// No data lies below this address, so a null pointer or `MPI_IN_PLACE` is told from `MPI_BOTTOM`.
pub(crate) const LOWEST_ADDRESS: usize = 4096;

/// Programs signal with empty messages from a null buffer. A slice may be made at this address instead.
#[cold]
#[inline(always)]
fn place_of_nothing(count: i64) -> Option<*mut u8> {
    (count == 0).then_some(std::ptr::without_provenance_mut(LOWEST_ADDRESS))
}

/// A buffer as a program describes it.
#[derive(Clone, Copy, Debug)]
pub struct Data {
    /// Its address.
    pub base: *mut u8,
    /// The number of elements.
    pub count: i64,
    /// Their type.
    pub datatype: Handle<Datatype>,
}

/// A description of how values lie in memory.
pub struct Datatype {
    /// Every count below this is one block of memory. It is zero until the type is committed.
    contiguous_below: Cell<u64>,
    measure: Measure,
    committed: Cell<bool>,
    /// Set by commit, unless every count is one block. It is that of `plan` or, in a duplicate, of its part's.
    layout: OnceCell<Layout>,
    /// With a layout: no count up to this is too large for memory.
    scattered_up_to: Cell<u64>,
    plan: OnceCell<Compiled>,
    origin: Origin,
    /// The types that it was made from.
    parts: Parts,
    view: Option<Box<view::View>>,
    extras: OnceCell<Box<Extras>>,
    /// The handle that the program last had for it.
    handle: Cell<Handle<Datatype>>,
}

type Parts = SmallVec<[Rc<Datatype>; 4]>;

/// What few types need, and so the others do not pay to make and drop.
#[derive(Default)]
struct Extras {
    name: RefCell<Box<[u8]>>,
    /// The last other representation that the type was used in.
    external: RefCell<Option<(String, Rc<Compiled>)>>,
    map: OnceCell<TypeMap>,
    encoded_map: OnceCell<Vec<u8>>,
    /// What takes the place of its layout for a buffer in device memory.
    on_device: OnceCell<Rc<DeviceLayout>>,
}

enum Origin {
    Basic(Element),
    /// A value, and its index at this displacement.
    Pair(isize),
    /// `MPI_LB` or `MPI_UB`, which holds no data.
    Marker,
    /// Another name for its one part.
    Kind(FortranKind),
    Derived(Constructor, Counts),
}

impl Object for Datatype {
    const KIND: u32 = 3;
    const NULL: usize = constants::DATATYPE_NULL;
    const CLASS: ErrorClass = ErrorClass::Type;
    const NOUN: &'static str = "datatype";

    #[cold]
    fn missing(handle: Handle<Self>, table: &Table<Self>) -> Error {
        if table.find(Self::BYTE).is_some() { handle.invalid() } else { not_running() }
    }
}

impl Attributed for Datatype {}

impl Datatype {
    /// The packed length of one instance.
    #[inline]
    pub fn size(&self) -> usize {
        self.measure.footprint.size
    }

    /// The lower bound.
    pub fn lower_bound(&self) -> isize {
        self.measure.lower
    }

    /// The distance from one instance to the next.
    #[inline]
    pub fn extent(&self) -> isize {
        self.measure.upper - self.measure.lower
    }

    /// The displacement of the lowest byte.
    pub fn true_lower_bound(&self) -> isize {
        self.measure.footprint.low
    }

    /// The distance from the lowest byte to just past the highest.
    pub fn true_extent(&self) -> isize {
        self.measure.footprint.high - self.measure.footprint.low
    }

    /// The size and true bounds of `count` instances, and whether they are one block.
    pub fn footprint(&self, count: i64) -> Result<Footprint> {
        let Ok(instances) = usize::try_from(count) else { bail!(Count, "the count {count} is negative") };
        match self.measure.footprint.repeated(0, instances, self.extent()) {
            Ok(footprint) => Ok(footprint),
            Err(Overflow) => bail!(Count, "{count} instances of the datatype are more than memory can hold"),
        }
    }

    /// The named type that all its data has, if there is one. A pair such as `MPI_DOUBLE_INT` counts
    /// as one type, and a Fortran kind as the named type with the same layout.
    #[inline]
    pub fn uniform(&self) -> Option<Handle<Self>> {
        match self.measure.makeup {
            Makeup::Uniform(handle) => Some(handle),
            Makeup::Empty | Makeup::Mixed => None,
        }
    }

    /// The named type that it is, or is a duplicate or a Fortran kind of.
    #[inline]
    pub fn named(&self) -> Option<Handle<Self>> {
        let mut original = self;
        while let Origin::Derived(Constructor::Dup, _) = original.origin {
            original = &original.parts[0];
        }
        self.uniform().filter(|_| original.is_predefined())
    }

    /// `MPI_Type_set_name`. Trailing spaces, and what is past the longest name, are dropped.
    pub fn set_name(&self, name: &[u8]) {
        let name = &name[..name.len().min(constants::MAX_OBJECT_NAME as usize - 1)];
        let len = name.iter().rposition(|&byte| byte != b' ').map_or(0, |last| last + 1);
        self.extras().name.replace(name[..len].into());
    }

    /// `MPI_Type_get_name`.
    pub fn name(&self) -> Box<[u8]> {
        self.extras().name.borrow().clone()
    }

    /// The element, if this is a named type other than a pair.
    pub fn element(&self) -> Option<Element> {
        if let Origin::Basic(element) = self.origin { Some(element) } else { None }
    }

    /// Whether the library owns it: a named type or a Fortran kind.
    pub fn is_predefined(&self) -> bool {
        !matches!(self.origin, Origin::Derived(..))
    }

    /// Fails unless it may be used in communication.
    pub fn check_committed(&self) -> Result<()> {
        if !self.committed.get() {
            bail!(Type, "the datatype has not been committed; call MPI_Type_commit first");
        }
        Ok(())
    }

    /// The memory of `count` instances at `base`. It is valid only while this type lives.
    #[inline]
    pub fn buffer(&self, base: *mut u8, count: i64) -> Result<Buffer> {
        if let Some(buffer) =
            self.contiguous_buffer(base, count).or_else(|| self.scattered_buffer(base, count))
        {
            return Ok(buffer);
        }
        // Passing on the fields, and not the whole, keeps the usual buffer in registers.
        let Buffer { base, len, layout } = self.any_buffer(base, count)?;
        Ok(Buffer { base, len, layout })
    }

    /// The same if it is plainly one block, which does not depend on the type living on.
    #[inline(always)]
    pub(crate) fn contiguous_buffer(&self, base: *mut u8, count: i64) -> Option<Buffer> {
        let Footprint { size, low, .. } = self.measure.footprint;
        if count as u64 >= self.contiguous_below.get() {
            return None;
        }
        let base =
            if base.addr() >= LOWEST_ADDRESS { base.wrapping_offset(low) } else { place_of_nothing(count)? };
        Some(Buffer::contiguous(base, size * count as usize))
    }

    /// The same if it is plainly valid, for a count that [`contiguous_buffer`](Self::contiguous_buffer) has declined.
    #[inline(always)]
    fn scattered_buffer(&self, base: *mut u8, count: i64) -> Option<Buffer> {
        let layout = self.layout.get()?;
        ((count as u64).wrapping_sub(1) < self.scattered_up_to.get() && base.addr() >= LOWEST_ADDRESS)
            .then(|| Buffer { base, len: self.size() * count as usize, layout })
    }

    /// Whether `layout` is its own, so that its map says where the buffer's bytes are.
    pub(crate) fn owns(&self, layout: *const ferry_core::Layout) -> bool {
        self.layout.get().is_some_and(|own| std::ptr::eq(own, layout))
    }

    /// Its elements and their displacements, to walk or to send to another process.
    pub fn type_map(&self) -> Result<&TypeMap> {
        if let Some(map) = self.extras().map.get() {
            return Ok(map);
        }
        let map = self.flatten()?;
        Ok(self.extras().map.get_or_init(|| map))
    }

    /// The same as bytes.
    pub(crate) fn encoded_map(&self) -> Result<&[u8]> {
        if let Some(bytes) = self.extras().encoded_map.get() {
            return Ok(bytes);
        }
        let mut bytes = Vec::new();
        self.flatten()?.encode(&mut bytes);
        Ok(self.extras().encoded_map.get_or_init(|| bytes))
    }

    /// The footprint of `count` instances in any memory, and their layout unless they are one block.
    #[inline(always)]
    pub(crate) fn placement(&self, count: i64) -> Result<(Footprint, *const Layout)> {
        if count as u64 >= self.contiguous_below.get() {
            return self.any_placement(count);
        }
        let (size, low) = (self.size() * count as usize, self.true_lower_bound());
        Ok((Footprint { size, low, high: low + size as isize, contiguous: true }, std::ptr::null()))
    }

    #[inline(never)]
    fn any_placement(&self, count: i64) -> Result<(Footprint, *const Layout)> {
        self.check_committed()?;
        let footprint = self.footprint(count)?;
        let layout = self.layout.get().filter(|_| !footprint.contiguous);
        Ok((footprint, layout.map_or(std::ptr::null(), std::ptr::from_ref)))
    }

    fn extras(&self) -> &Extras {
        self.extras.get_or_init(Box::default)
    }

    #[inline(always)]
    fn new(origin: Origin, parts: Parts, measure: Measure) -> Self {
        Self {
            contiguous_below: Cell::new(0),
            measure,
            committed: Cell::new(false),
            layout: OnceCell::new(),
            scattered_up_to: Cell::new(0),
            plan: OnceCell::new(),
            origin,
            parts,
            view: None,
            extras: OnceCell::new(),
            handle: Cell::default(),
        }
    }

    #[inline(always)]
    fn derived(constructor: Constructor, parts: Parts, counts: Counts) -> Result<Rc<Self>> {
        let measure = constructor.measure(&parts)?;
        // With the memory there first, the fields are written in place and not copied.
        let mut new = Rc::new_uninit();
        Rc::get_mut(&mut new).expect("it is new").write(Self::new(
            Origin::Derived(constructor, counts),
            parts,
            measure,
        ));
        // SAFETY: it has just been written.
        Ok(unsafe { new.assume_init() })
    }

    #[inline(never)]
    fn any_buffer(&self, base: *mut u8, count: i64) -> Result<Buffer> {
        if let Some(view) = &self.view {
            return view.buffer(&self.parts[0], base, count);
        }
        let (footprint, layout) = self.any_placement(count)?;
        let lowest = base.wrapping_offset(footprint.low);
        if footprint.size != 0
            && base.addr() < LOWEST_ADDRESS
            && (lowest.addr() as isize) < LOWEST_ADDRESS as isize
        {
            let address = if base.is_null() { "null" } else { "MPI_IN_PLACE or another small number" };
            bail!(Buffer, "the buffer is {address}, but the count is {count}");
        }
        Ok(Buffer { base: if layout.is_null() { lowest } else { base }, len: footprint.size, layout })
    }
}

/// Lets go of the parts in a loop, since a chain of types may be longer than the stack is deep.
impl Drop for Datatype {
    #[inline]
    fn drop(&mut self) {
        while let Some(mut part) = self.parts.pop() {
            if let Some(last) = Rc::get_mut(&mut part) {
                self.parts.append(&mut last.parts);
            }
        }
    }
}

impl From<Overflow> for Error {
    fn from(overflow: Overflow) -> Self {
        Self::new(ErrorClass::Count, overflow)
    }
}
