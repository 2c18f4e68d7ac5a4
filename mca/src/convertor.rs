//! Calls to convertors and to their plans.

use std::mem::MaybeUninit;
use std::rc::Rc;

use ferry_core::convertor::{Grid, NATIVE, RawPlan, Table, TypeMap};
use ferry_core::{Error, Layout, static_text};

use crate::{Mca, Opened};

/// An open convertor.
#[derive(Clone)]
pub struct Compiler(Rc<Opened<Table>>);

/// A type that a [`Compiler`] has compiled. It keeps the convertor open.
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
        let mut plan = MaybeUninit::zeroed();
        // SAFETY: the table is that of the open component, which `Rc` keeps to one thread at a
        // time. It fills in the plan if it succeeds.
        unsafe {
            if (self.0.table().compile)(self.0.this(), &map.into(), &mut plan) {
                return Ok(Compiled { plan: plan.assume_init(), _owner: self.clone() });
            }
        }
        Err(format!("convertor {} could not compile a datatype: {}", self.0.name(), self.0.refusal()).into())
    }

    /// The same for a grid whose instances are `extent` apart, unless the convertor wants the map.
    #[inline]
    pub fn compile_grid(&self, grid: &Grid, extent: isize) -> Option<Compiled> {
        let mut plan = MaybeUninit::zeroed();
        // SAFETY: as in `compile`.
        unsafe {
            (self.0.table().compile_grid?)(self.0.this(), grid, extent, &mut plan)
                .then(|| Compiled { plan: plan.assume_init(), _owner: self.clone() })
        }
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

    /// See [`Plan::size`](ferry_core::convertor::Plan::size).
    pub fn size(&self) -> usize {
        self.plan.size
    }

    /// See [`Plan::fits`](ferry_core::convertor::Plan::fits).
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
