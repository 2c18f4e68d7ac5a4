//! Making, committing, naming and freeing datatypes.

use std::cell::{OnceCell, RefCell};
use std::collections::HashMap;
use std::rc::Rc;

use ferry_core::convertor::TypeMap;
use ferry_mca::Mca;
use ferry_mca::convertor::{Compiled, Compiler};

use super::{Constructor, Counts, Datatype};
use crate::error::bail;
use crate::lifecycle::not_running;
use crate::{Handle, Result, Runtime};

/// `MPI_MAX_OBJECT_NAME`, less the terminator.
const LONGEST_NAME: usize = 127;

/// The open convertors.
#[derive(Default)]
pub(crate) struct Convertors {
    native: OnceCell<Compiler>,
    /// By representation.
    others: RefCell<HashMap<String, Compiler>>,
}

impl Convertors {
    /// Opens the convertor of messages, or returns false if it is open already.
    pub(super) fn open(&self, mca: &Mca) -> Result<bool> {
        Ok(self.native.get().is_none() && self.native.set(Compiler::native(mca)?).is_ok())
    }
}

impl Runtime {
    /// The datatype that `handle` names.
    #[inline]
    pub fn datatype(&self, handle: Handle<Datatype>) -> Result<Rc<Datatype>> {
        self.datatypes.find(handle).ok_or_else(|| self.no_datatype(handle))
    }

    /// Every constructor but `MPI_Type_dup`. A struct takes a datatype for each block, and any other takes one.
    pub fn type_create(
        &self,
        constructor: Constructor,
        parts: &[Handle<Datatype>],
        counts: Counts,
    ) -> Result<Handle<Datatype>> {
        self.type_handle(&self.derive(constructor, parts, counts)?)
    }

    /// `MPI_Type_dup`.
    pub fn type_dup(&self, old: Handle<Datatype>) -> Result<Handle<Datatype>> {
        let new = self.derive(Constructor::Dup, &[old], Counts::Plain)?;
        let original = &new.parts[0];
        new.committed.set(original.committed.get());
        new.contiguous_below.set(original.contiguous_below.get());
        if let Some(native) = original.native.get() {
            new.native.get_or_init(|| native.clone());
        }
        let handle = self.type_handle(&new)?;
        match self.copy_attributes(old, handle) {
            Ok(()) => Ok(handle),
            Err(error) => self.datatypes.remove(handle).and(Err(error)),
        }
    }

    /// `MPI_Type_commit`.
    pub fn type_commit(&self, handle: Handle<Datatype>) -> Result<()> {
        self.commit(&*self.datatype(handle)?)
    }

    /// `MPI_Type_free`. Pending operations and derived types keep what they need.
    pub fn type_free(&self, handle: &mut Handle<Datatype>) -> Result<()> {
        if self.datatype(*handle)?.is_predefined() {
            bail!(Type, "a predefined datatype cannot be freed");
        }
        if self.datatypes.is_last_hold(*handle) {
            self.delete_attributes(*handle)?;
        }
        self.datatypes.remove(*handle)?;
        *handle = Handle::NULL;
        Ok(())
    }

    /// `MPI_Type_set_name`. Trailing spaces, and what is past the longest name, are dropped.
    pub fn type_set_name(&self, handle: Handle<Datatype>, name: &[u8]) -> Result<()> {
        let name = &name[..name.len().min(LONGEST_NAME)];
        let len = name.iter().rposition(|&byte| byte != b' ').map_or(0, |last| last + 1);
        self.datatype(handle)?.name.replace(name[..len].to_vec());
        Ok(())
    }

    /// `MPI_Type_get_name`.
    pub fn type_get_name(&self, handle: Handle<Datatype>) -> Result<Vec<u8>> {
        if handle.is_null() {
            return Ok(b"MPI_DATATYPE_NULL".into());
        }
        Ok(self.datatype(handle)?.name.borrow().clone())
    }

    /// A handle for `datatype`, which the program must free unless the type is predefined.
    pub fn type_handle(&self, datatype: &Rc<Datatype>) -> Result<Handle<Datatype>> {
        if datatype.is_predefined() && !datatype.handle.get().is_null() {
            return Ok(datatype.handle.get());
        }
        self.datatypes.share(datatype, &datatype.handle)
    }

    /// Compiles a map of at least one byte for messages, such as one from another process.
    pub fn compile_type_map(&self, map: &TypeMap) -> Result<Compiled> {
        Ok(self.convertors.native.get().ok_or_else(not_running)?.compile(map)?)
    }

    /// `datatype` compiled for a representation such as `external32`, unless it holds no data.
    pub fn represent(&self, datatype: &Datatype, representation: &str) -> Result<Option<Rc<Compiled>>> {
        if let Some((_, compiled)) =
            datatype.external.borrow().as_ref().filter(|last| last.0 == representation)
        {
            return Ok(Some(compiled.clone()));
        }
        let compiler = self.convertor_of(representation)?;
        if datatype.size() == 0 {
            return Ok(None);
        }
        let compiled = Rc::new(compiler.compile(&datatype.flatten()?)?);
        datatype.external.replace(Some((representation.into(), compiled.clone())));
        Ok(Some(compiled))
    }

    pub(super) fn commit(&self, datatype: &Datatype) -> Result<()> {
        if datatype.committed.get() {
            return Ok(());
        }
        let footprint = datatype.measure.footprint;
        if footprint.size == 0 || footprint.contiguous && datatype.extent() == footprint.size as isize {
            let room = isize::MAX as usize - footprint.low.max(0) as usize;
            datatype.contiguous_below.set((room / footprint.size.max(1)) as u64);
        } else {
            let compiled = self.compile_type_map(&datatype.flatten()?)?;
            datatype.native.get_or_init(|| Rc::new(compiled));
            datatype.contiguous_below.set(if footprint.contiguous { 2 } else { 0 });
        }
        datatype.committed.set(true);
        Ok(())
    }

    fn derive(
        &self,
        constructor: Constructor,
        parts: &[Handle<Datatype>],
        counts: Counts,
    ) -> Result<Rc<Datatype>> {
        constructor.check(parts.len())?;
        let parts = parts.iter().map(|&part| self.datatype(part)).collect::<Result<Vec<_>>>()?;
        Datatype::derived(constructor, parts, counts).map(Rc::new)
    }

    fn convertor_of(&self, representation: &str) -> Result<Compiler> {
        if let Some(compiler) = self.convertors.others.borrow().get(representation) {
            return Ok(compiler.clone());
        }
        let Some(compiler) = Compiler::of(&*self.engine.mca()?, representation)? else {
            bail!(
                UnsupportedDatarep,
                "{representation:?} is no portable data representation; the standard's is \"external32\""
            );
        };
        self.convertors.others.borrow_mut().insert(representation.into(), compiler.clone());
        Ok(compiler)
    }

    #[cold]
    fn no_datatype(&self, handle: Handle<Datatype>) -> crate::Error {
        if self.convertors.native.get().is_some() { handle.invalid() } else { not_running() }
    }
}
