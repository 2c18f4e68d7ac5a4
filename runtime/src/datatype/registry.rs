//! Making, committing and freeing datatypes.

use std::cell::{OnceCell, RefCell};
use std::collections::HashMap;
use std::rc::Rc;

use ferry_core::convertor::TypeMap;
use ferry_mca::convertor::{Compiled, Compiler};

use super::section::Recent;
use super::{Constructor, Counts, Datatype, Devices, FortranKind, Parts};
use crate::attr::Attributes;
use crate::engine::Engine;
use crate::error::{Result, bail};
use crate::handle::{Handle, Table};
use crate::state::not_running;

/// The datatypes that the program holds handles to, and the convertors that compile them.
pub struct Datatypes {
    pub(crate) engine: &'static Engine,
    attributes: &'static Attributes,
    /// The handles.
    pub table: Table<Datatype>,
    /// Which buffers are in device memory.
    pub devices: Devices,
    /// The convertor of messages.
    pub(super) native: OnceCell<Compiler>,
    /// The other open convertors, by representation.
    others: RefCell<HashMap<String, Compiler>>,
    /// The kinds that the program has asked for.
    pub(super) fortran_kinds: RefCell<HashMap<FortranKind, Handle<Datatype>>>,
    pub(super) recent_sections: Recent,
}

impl Datatypes {
    pub(crate) fn new(engine: &'static Engine, attributes: &'static Attributes) -> Self {
        let (table, native, others, fortran_kinds, recent_sections) = Default::default();
        let devices = Devices::new(engine);
        Self { engine, attributes, table, devices, native, others, fortran_kinds, recent_sections }
    }

    /// The datatype that `handle` names.
    #[inline]
    pub fn get(&self, handle: Handle<Datatype>) -> Result<Rc<Datatype>> {
        self.table.get(handle)
    }

    /// Every constructor but `MPI_Type_dup`. A struct takes a datatype for each block, and any other takes one.
    pub fn create(
        &self,
        constructor: Constructor,
        parts: &[Handle<Datatype>],
        counts: Counts,
    ) -> Result<Handle<Datatype>> {
        let new = self.derive(constructor, parts, counts)?;
        self.table.insert(new.clone()).inspect(|&handle| new.handle.set(handle))
    }

    /// `MPI_Type_dup`.
    pub fn dup(&self, old: Handle<Datatype>) -> Result<Handle<Datatype>> {
        let new = self.derive(Constructor::Dup, &[old], Counts::Plain)?;
        let original = &new.parts[0];
        new.committed.set(original.committed.get());
        new.contiguous_below.set(original.contiguous_below.get());
        new.scattered_up_to.set(original.scattered_up_to.get());
        if let Some(&layout) = original.layout.get() {
            new.layout.get_or_init(|| layout);
        }
        self.attributes.copy_all(&self.table, old, self.handle(&new)?)
    }

    /// `MPI_Type_free`. Pending operations and derived types keep what they need.
    pub fn free(&self, handle: &mut Handle<Datatype>) -> Result<()> {
        if self.get(*handle)?.is_predefined() {
            bail!(Type, "a predefined datatype cannot be freed");
        }
        if self.table.is_last_hold(*handle) {
            self.attributes.delete_all(&self.table, *handle)?;
        }
        self.table.remove(*handle)?;
        *handle = Handle::NULL;
        Ok(())
    }

    /// A handle for `datatype`, which the program must free unless the type is predefined.
    pub fn handle(&self, datatype: &Rc<Datatype>) -> Result<Handle<Datatype>> {
        if datatype.is_predefined() && !datatype.handle.get().is_null() {
            return Ok(datatype.handle.get());
        }
        self.table.share(datatype, &datatype.handle)
    }

    /// Compiles a map of at least one byte for messages, such as one from another process.
    pub(crate) fn compile_type_map(&self, map: &TypeMap) -> Result<Compiled> {
        Ok(self.native.get().ok_or_else(not_running)?.compile(map)?)
    }

    /// `datatype` compiled for a representation such as `external32`, unless it holds no data.
    pub(crate) fn represent(
        &self,
        datatype: &Datatype,
        representation: &str,
    ) -> Result<Option<Rc<Compiled>>> {
        if let Some((_, compiled)) =
            datatype.extras().external.borrow().as_ref().filter(|last| last.0 == representation)
        {
            return Ok(Some(compiled.clone()));
        }
        let compiler = self.convertor_of(representation)?;
        if datatype.size() == 0 {
            return Ok(None);
        }
        let compiled = Rc::new(compiler.compile(&datatype.flatten()?)?);
        datatype.extras().external.replace(Some((representation.into(), compiled.clone())));
        Ok(Some(compiled))
    }

    /// `MPI_Type_commit`.
    pub fn commit(&self, datatype: &Datatype) -> Result<()> {
        if datatype.committed.get() {
            return Ok(());
        }
        let footprint = datatype.measure.footprint;
        if footprint.size == 0 || footprint.contiguous && datatype.extent() == footprint.size as isize {
            let room = isize::MAX as usize - footprint.low.max(0) as usize;
            datatype.contiguous_below.set((room / footprint.size.max(1)) as u64);
        } else {
            let (compiler, extent) = (self.native.get().ok_or_else(not_running)?, datatype.extent());
            let keep = |plan| _ = datatype.layout.set(*datatype.plan.get_or_init(|| plan).layout());
            if datatype.with_grid(|grid| compiler.compile_grid(grid, extent).map(keep)).flatten().is_none() {
                keep(self.compile_type_map(&datatype.flatten()?)?);
            }
            // The span of any count is less than three times that count of the largest of these.
            let distances = [footprint.size as isize, footprint.low, footprint.high, extent];
            let bits = distances.into_iter().fold(0, |bits, distance| bits | distance.unsigned_abs());
            datatype.scattered_up_to.set(1 << bits.leading_zeros() >> 3);
            datatype.contiguous_below.set(if footprint.contiguous { 2 } else { 0 });
        }
        datatype.committed.set(true);
        Ok(())
    }

    #[inline(always)]
    fn derive(
        &self,
        constructor: Constructor,
        parts: &[Handle<Datatype>],
        counts: Counts,
    ) -> Result<Rc<Datatype>> {
        constructor.check(parts.len())?;
        let mut found = Parts::new();
        for &part in parts {
            found.push(self.get(part)?);
        }
        Datatype::derived(constructor, found, counts)
    }

    fn convertor_of(&self, representation: &str) -> Result<Compiler> {
        if let Some(compiler) = self.others.borrow().get(representation) {
            return Ok(compiler.clone());
        }
        let Some(compiler) = Compiler::of(&*self.engine.mca()?, representation)? else {
            bail!(
                UnsupportedDatarep,
                "{representation:?} is no portable data representation; the standard's is \"external32\""
            );
        };
        self.others.borrow_mut().insert(representation.into(), compiler.clone());
        Ok(compiler)
    }
}
