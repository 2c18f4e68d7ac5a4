//! Moving and reading the file pointers.

use super::File;
use crate::error::{Result, abi_enum};

abi_enum! {
    /// What an offset counts from.
    Whence { Current = SEEK_CUR, End = SEEK_END, Start = SEEK_SET }
    else Arg, "{} is not MPI_SEEK_SET, MPI_SEEK_CUR or MPI_SEEK_END"
}

impl File {
    /// `MPI_File_seek`.
    pub fn seek(&self, offset: i64, whence: Whence) -> Result<()> {
        self.position.set(self.destination(self.position.get(), offset, whence)?);
        Ok(())
    }

    /// `MPI_File_get_position`.
    pub fn position(&self) -> Result<i64> {
        self.check_seekable()?;
        Ok(self.current_view().etypes_in(self.position.get()))
    }

    /// `MPI_File_seek_shared`.
    pub fn seek_shared(&self, offset: i64, whence: Whence) -> Result<()> {
        self.together(async || {
            self.team.same("offset", Ok(offset)).await?;
            self.team.same("whence", Ok(whence as i64)).await?;
            let mut moved = Ok(());
            if self.comm.rank() == 0 {
                let current = self.shared.advance(&self.comm, 0).await?;
                moved = self.destination(current, offset, whence).map(|to| self.shared.set(to));
            }
            self.team.settle(moved).await
        })
    }

    /// `MPI_File_get_position_shared`.
    pub fn shared_position(&self) -> Result<i64> {
        Ok(self.current_view().etypes_in(self.comm.engine.block_on(self.shared.advance(&self.comm, 0))?))
    }

    /// `MPI_File_get_byte_offset`.
    pub fn byte_offset(&self, offset: i64) -> Result<i64> {
        let view = self.current_view();
        view.byte_offset(view.bytes_in(offset)?)
    }

    fn destination(&self, current: u64, offset: i64, whence: Whence) -> Result<u64> {
        self.check_seekable()?;
        let view = self.current_view();
        let origin = match whence {
            Whence::Start => 0,
            Whence::Current => view.etypes_in(current),
            Whence::End => view.etypes_in(view.tiling.visible_before(self.size()? as u64) as u64),
        };
        view.bytes_in(origin.saturating_add(offset))
    }
}
