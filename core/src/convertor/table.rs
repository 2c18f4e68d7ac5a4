//! `struct ferry_convertor`, and the slots that are made from a [`Convertor`].

use std::ffi::{c_char, c_void};
use std::mem::MaybeUninit;
use std::slice;

use super::{Block, Convertor, Grid, Node, Plan, TypeMap};
use crate::component::guard;
use crate::{Host, Layout};

type This = *const c_void;

crate::component::table! { c"convertor" = ferry_convertor, C: Convertor, |convertor, host|
    fn representation() -> *const c_char { C::REPRESENTATION.as_ptr() }
    fn compile(map: &RawMap, out: &mut MaybeUninit<RawPlan>) -> bool {
        let plan = convertor.compile(map.to_owned()).map_err(|error| host.refuse(error));
        plan.map(|plan| out.write(RawPlan::new(plan, host))).is_ok()
    };
    fn compile_grid(grid: &Grid, extent: isize, out: &mut MaybeUninit<RawPlan>) -> bool {
        convertor.compile_grid(grid, extent).map(|plan| out.write(RawPlan::new(plan, host))).is_some()
    }
}

/// `struct ferry_type_map`.
#[repr(C)]
pub struct RawMap {
    nodes: *const Node,
    node_count: usize,
    blocks: *const Block,
    block_count: usize,
    extent: isize,
}

impl From<&TypeMap> for RawMap {
    fn from(map @ TypeMap { nodes, blocks, .. }: &TypeMap) -> Self {
        let (node_count, block_count, extent) = (nodes.len(), blocks.len(), map.extent());
        Self { nodes: nodes.as_ptr(), node_count, blocks: blocks.as_ptr(), block_count, extent }
    }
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
pub struct RawPlan {
    pub layout: Layout,
    pub size: usize,
    pub fits: Option<unsafe extern "C" fn(*const c_void, *const u8, usize) -> bool>,
    pub release: unsafe extern "C" fn(*const c_void),
}

impl RawPlan {
    #[inline(always)]
    fn new<P: Plan>(plan: P, host: Host) -> Self {
        let size = plan.size();
        let plan = Box::into_raw(Box::write(Box::new_uninit(), (plan, host))).cast_const().cast();
        let layout = Layout { plan, pack: pack::<P>, unpack: unpack::<P> };
        Self { layout, size, fits: Some(fits::<P>), release: release::<P> }
    }
}

/// Runs one call on a plan. A panic ends the job.
///
/// # Safety
/// `plan` came from `RawPlan::new::<P>`, and is not released.
#[inline(always)]
unsafe fn call<P, R>(plan: This, body: impl FnOnce(&P) -> R) -> R {
    // SAFETY: the caller's promise.
    let (plan, host) = unsafe { &*plan.cast::<(P, Host)>() };
    guard(*host, || body(plan))
}

unsafe extern "C" fn pack<P: Plan>(plan: This, base: *const u8, at: usize, out: *mut u8, len: usize) {
    if len != 0 {
        // SAFETY: the library passes the plan, and memory that is valid as `ferry/convertor.h` says.
        unsafe { call(plan, |plan: &P| plan.pack(base, at, slice::from_raw_parts_mut(out, len))) }
    }
}

unsafe extern "C" fn unpack<P: Plan>(plan: This, base: *mut u8, at: usize, from: *const u8, len: usize) {
    if len != 0 {
        // SAFETY: as in `pack`.
        unsafe { call(plan, |plan: &P| plan.unpack(base, at, slice::from_raw_parts(from, len))) }
    }
}

unsafe extern "C" fn fits<P: Plan>(plan: This, base: *const u8, len: usize) -> bool {
    // SAFETY: as in `pack`.
    unsafe { call(plan, |plan: &P| plan.fits(base, len)) }
}

unsafe extern "C" fn release<P: Plan>(plan: This) {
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
