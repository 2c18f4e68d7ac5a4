//! The part of a file that a process sees.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::rc::Rc;
use std::sync::Arc;

use super::representation::{NATIVE, Representation};
use super::tiling::{RunOrder, Tiling};
use super::{Amode, File, Files};
use crate::constants::{self, MODE_RDONLY, MODE_SEQUENTIAL};
use crate::datatype::Datatype;
use crate::error::{Result, bail};
use crate::handle::Handle;
use crate::info::Info;

/// A view as a program describes it.
#[derive(Clone, Debug)]
pub struct FileView {
    /// Where in the file it starts, in bytes.
    pub displacement: i64,
    /// The unit of offsets.
    pub etype: Handle<Datatype>,
    /// The pattern that is repeated.
    pub filetype: Handle<Datatype>,
    /// The name of the data's representation in the file.
    pub datarep: String,
}

pub(super) struct View {
    pub tiling: Arc<Tiling>,
    pub representation: Representation,
    /// An etype's bytes in the file.
    pub unit: usize,
    etype: Rc<Datatype>,
    filetype: Rc<Datatype>,
    datarep: String,
}

impl View {
    /// The view that a file starts with.
    pub fn of_bytes(files: &Files) -> Result<Self> {
        let (etype, filetype) = (Datatype::BYTE, Datatype::BYTE);
        Self::new(files, FileView { displacement: 0, etype, filetype, datarep: NATIVE.into() })
    }

    /// The place in the stream of an offset in etypes.
    pub fn bytes_in(&self, etypes: i64) -> Result<u64> {
        match etypes.checked_mul(self.unit as i64) {
            Some(bytes) if etypes >= 0 => Ok(bytes as u64),
            _ => bail!(Arg, "the offset {etypes} is negative, or outside any possible file"),
        }
    }

    /// The offset of the first etype that starts at or after a place in the stream.
    pub fn etypes_in(&self, bytes: u64) -> i64 {
        bytes.div_ceil(self.unit.max(1) as u64).min(i64::MAX as u64) as i64
    }

    /// The offset in the file of a place in the stream.
    pub fn byte_offset(&self, position: u64) -> Result<i64> {
        if self.tiling.size() == 0 {
            return Ok(self.tiling.displacement());
        }
        Ok(self.tiling.locate(self.tiling.range(position, 1)?.start) as i64)
    }

    /// The standard names no class for a filetype that breaks its rules. Programs know MPICH's.
    fn suited_to(self, amode: Amode) -> Result<Self> {
        match self.tiling.order() {
            RunOrder::Backwards => bail!(Io, "the filetype's displacements decrease"),
            RunOrder::Overlapping if !amode.has(MODE_RDONLY) => {
                bail!(Io, "the filetype overlaps itself, which only MPI_MODE_RDONLY allows")
            }
            _ => Ok(self),
        }
    }

    fn new(files: &Files, FileView { displacement, etype, filetype, datarep }: FileView) -> Result<Self> {
        if displacement < 0 {
            bail!(Arg, "the displacement {displacement} is negative");
        }
        let (etype, filetype) = (files.types.get(etype)?, files.types.get(filetype)?);
        etype.check_committed().and(filetype.check_committed())?;
        if !filetype.size().is_multiple_of(etype.size()) {
            bail!(Type, "a filetype of {} bytes is not made of etypes of {}", filetype.size(), etype.size());
        }
        let representation = files.representation(&datarep)?;
        let (unit, stored) = (
            representation.stored(files.types, &etype)?.size(),
            representation.stored(files.types, &filetype)?,
        );
        if displacement.saturating_add(stored.true_lower_bound() as i64) < 0 {
            bail!(Io, "the filetype starts before the file does");
        }
        let tiling = Arc::new(Tiling::new(displacement, stored.flatten()?));
        Ok(Self { tiling, representation, unit, etype, filetype, datarep })
    }
}

impl File {
    /// `MPI_File_set_view`. It fails on every rank or on none.
    pub fn set_view(&self, mut wanted: FileView, info: &Info) -> Result<()> {
        let datarep = BuildHasherDefault::<DefaultHasher>::new().hash_one(&wanted.datarep) as i64;
        self.together(async || {
            let mut displacement = Ok(wanted.displacement);
            if self.amode.has(MODE_SEQUENTIAL) {
                // The pointer stands still once every rank is here.
                self.team.any(false).await?;
                if wanted.displacement == constants::DISPLACEMENT_CURRENT {
                    let position = self.shared.advance(&self.comm, 0).await?;
                    displacement = self.current_view().byte_offset(position);
                }
            }
            let view = displacement.and_then(|displacement| {
                wanted.displacement = displacement;
                View::new(self.registry, wanted)?.suited_to(self.amode)
            });
            let checked = view.as_ref().map(|_| datarep).map_err(Clone::clone);
            self.team.same("data representation", checked).await?;
            self.view.replace(Rc::new(view?));
            self.position.set(0);
            if self.comm.rank() == 0 {
                self.shared.set(0);
            }
            // This waits for rank 0, so nobody uses the shared pointer too early.
            self.update_hints(info).await
        })
    }

    /// `MPI_File_get_view`. The program must free the types that are not predefined.
    pub fn view(&self) -> Result<FileView> {
        let view = self.current_view();
        Ok(FileView {
            displacement: view.tiling.displacement(),
            etype: self.registry.types.handle(&view.etype)?,
            filetype: self.registry.types.handle(&view.filetype)?,
            datarep: view.datarep.clone(),
        })
    }

    /// `MPI_File_get_type_extent`.
    pub fn type_extent(&self, datatype: &Rc<Datatype>) -> Result<i64> {
        Ok(self.current_view().representation.stored(self.registry.types, datatype)?.extent() as i64)
    }

    pub(super) fn current_view(&self) -> Rc<View> {
        self.view.borrow().clone()
    }
}
