//! Both sides of `struct ferry_convertor`: the slots made from a [`Convertor`], and the calls through them.

use std::ffi::{CStr, c_char, c_void};
use std::mem::MaybeUninit;
use std::rc::Rc;
use std::slice;

use super::{Block, Convertor, NATIVE, Node, Plan, TypeMap};
use crate::component::guard;
use crate::mca::{Mca, Opened};
use crate::param::static_text;
use crate::{Error, Framework, Host, Layout};

type This = *mut c_void;

/// An open convertor.
#[doc(hidden)]
#[derive(Clone)]
pub struct Compiler(Rc<Opened<Table>>);

/// A type that a [`Compiler`] has compiled. It keeps the convertor open.
#[doc(hidden)]
pub struct Compiled {
    plan: RawPlan,
    _owner: Compiler,
}

impl Compiler {
    /// Opens the best selected convertor of the native representation.
    pub fn native(mca: &Mca) -> Result<Self, Error> {
        let mut all = mca.open_all::<Table>()?.into_iter().map(|opened| Self(Rc::new(opened)));
        all.find(|compiler| compiler.representation().as_bytes() == NATIVE.to_bytes()).ok_or_else(|| {
            "no selected convertor can pack messages; see `ferry-info --param convertor all`".into()
        })
    }

    /// Opens the convertor of another representation, if there is one, whatever is selected for messages.
    pub fn of(mca: &Mca, representation: &str) -> Result<Option<Self>, Error> {
        let named = mca.open_named::<Table>(representation)?.map(|opened| Self(Rc::new(opened)));
        Ok(named.filter(|compiler| compiler.representation() == representation))
    }

    /// Compiles a type that holds at least one byte.
    pub fn compile(&self, map: &TypeMap) -> Result<Compiled, Error> {
        let raw = RawMap {
            nodes: map.nodes.as_ptr(),
            node_count: map.nodes.len(),
            blocks: map.blocks.as_ptr(),
            block_count: map.blocks.len(),
            extent: map.extent(),
        };
        let mut plan = MaybeUninit::zeroed();
        // SAFETY: the table is that of the open component, which `Rc` keeps to one thread at a
        // time. It fills in the plan if it succeeds.
        unsafe {
            if (self.0.table().compile)(self.0.this(), &raw, &mut plan) {
                return Ok(Compiled { plan: plan.assume_init(), _owner: self.clone() });
            }
        }
        Err(format!("convertor {} could not compile a datatype: {}", self.0.name(), self.0.refusal()).into())
    }

    fn representation(&self) -> &'static str {
        // SAFETY: as in `compile`. The name lives for ever.
        unsafe { static_text((self.0.table().representation)(self.0.this())) }
    }
}

impl Compiled {
    /// The packing functions, which are valid while `self` is.
    #[inline]
    pub fn layout(&self) -> &Layout {
        &self.plan.layout
    }

    /// See [`Plan::size`].
    pub fn size(&self) -> usize {
        self.plan.size
    }

    /// See [`Plan::fits`].
    ///
    /// # Safety
    /// As there.
    pub unsafe fn fits(&self, base: *const u8, len: usize) -> bool {
        // SAFETY: the caller's promise.
        self.plan.fits.is_none_or(|fits| unsafe { fits(self.plan.layout.plan, base, len) })
    }
}

impl Drop for Compiled {
    fn drop(&mut self) {
        // SAFETY: the plan is released once, by the component that made it, which is still open.
        unsafe { (self.plan.release)(self.plan.layout.plan) }
    }
}

/// `struct ferry_convertor`.
#[doc(hidden)]
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Table {
    representation: unsafe extern "C" fn(This) -> *const c_char,
    compile: unsafe extern "C" fn(This, &RawMap, &mut MaybeUninit<RawPlan>) -> bool,
}

// SAFETY: the table is `repr(C)` and all function pointers.
unsafe impl Framework for Table {
    const NAME: &'static CStr = c"convertor";
    const REQUIRED: usize = size_of::<Self>();
}

impl Table {
    pub const fn of<C: Convertor>() -> Self {
        crate::component::slots! { C: Convertor, |convertor, host|
            fn representation() -> *const c_char { C::REPRESENTATION.as_ptr() }
            fn compile(map: &RawMap, out: &mut MaybeUninit<RawPlan>) -> bool {
                let plan = convertor.compile(map.to_owned()).map_err(|error| host.refuse(error));
                plan.map(|plan| out.write(RawPlan::new(plan, host))).is_ok()
            }
        }
    }
}

/// `struct ferry_type_map`.
#[repr(C)]
struct RawMap {
    nodes: *const Node,
    node_count: usize,
    blocks: *const Block,
    block_count: usize,
    extent: isize,
}

impl RawMap {
    /// # Safety
    /// It was made from a [`TypeMap`] that is still there.
    unsafe fn to_owned(&self) -> TypeMap {
        // SAFETY: the caller's promise.
        let (nodes, blocks) = unsafe {
            (
                slice::from_raw_parts(self.nodes, self.node_count),
                slice::from_raw_parts(self.blocks, self.block_count),
            )
        };
        TypeMap::from_parts(nodes.to_vec(), blocks.to_vec(), self.extent)
    }
}

/// `struct ferry_plan`.
#[repr(C)]
struct RawPlan {
    layout: Layout,
    size: usize,
    fits: Option<unsafe extern "C" fn(*const c_void, *const u8, usize) -> bool>,
    release: unsafe extern "C" fn(*const c_void),
}

impl RawPlan {
    fn new<P: Plan>(plan: P, host: Host) -> Self {
        let size = plan.size();
        let plan = Box::into_raw(Box::new((plan, host))).cast_const().cast();
        let layout = Layout { plan, pack: pack::<P>, unpack: unpack::<P> };
        Self { layout, size, fits: Some(fits::<P>), release: release::<P> }
    }
}

/// Runs one call on a plan. A panic ends the job.
///
/// # Safety
/// `plan` came from `RawPlan::new::<P>`, and is not released.
#[inline(always)]
unsafe fn call<P, R>(plan: *const c_void, body: impl FnOnce(&P) -> R) -> R {
    // SAFETY: the caller's promise.
    let (plan, host) = unsafe { &*plan.cast::<(P, Host)>() };
    guard(*host, || body(plan))
}

unsafe extern "C" fn pack<P: Plan>(
    plan: *const c_void,
    base: *const u8,
    at: usize,
    out: *mut u8,
    len: usize,
) {
    if len != 0 {
        // SAFETY: the library passes the plan, and memory that is valid as `ferry/convertor.h` says.
        unsafe { call(plan, |plan: &P| plan.pack(base, at, slice::from_raw_parts_mut(out, len))) }
    }
}

unsafe extern "C" fn unpack<P: Plan>(
    plan: *const c_void,
    base: *mut u8,
    at: usize,
    from: *const u8,
    len: usize,
) {
    if len != 0 {
        // SAFETY: as in `pack`.
        unsafe { call(plan, |plan: &P| plan.unpack(base, at, slice::from_raw_parts(from, len))) }
    }
}

unsafe extern "C" fn fits<P: Plan>(plan: *const c_void, base: *const u8, len: usize) -> bool {
    // SAFETY: as in `pack`.
    unsafe { call(plan, |plan: &P| plan.fits(base, len)) }
}

unsafe extern "C" fn release<P: Plan>(plan: *const c_void) {
    // SAFETY: the plan came from `RawPlan::new::<P>`, and the library releases it once.
    let (plan, host) = *unsafe { Box::from_raw(plan.cast::<(P, Host)>().cast_mut()) };
    guard(host, || drop(plan));
}

// The sizes that `ferry/convertor.h` asserts.
#[cfg(target_pointer_width = "64")]
const _: () = assert!(
    size_of::<Node>() == 56
        && size_of::<Block>() == 40
        && size_of::<RawMap>() == 40
        && size_of::<RawPlan>() == 48
);
