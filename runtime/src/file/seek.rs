//! Moving and reading the file pointers.

use super::File;
use crate::error::bail;
use crate::{Result, Runtime};

/// What an offset counts from, with the standard ABI's values.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Whence {
    Current = 401,
    End = 402,
    Start = 403,
}

impl Whence {
    /// The origin that has this value.
    pub fn from_raw(raw: i32) -> Result<Self> {
        match [Self::Current, Self::End, Self::Start].into_iter().find(|&whence| whence as i32 == raw) {
            Some(whence) => Ok(whence),
            None => bail!(Arg, "{raw} is not MPI_SEEK_SET, MPI_SEEK_CUR or MPI_SEEK_END"),
        }
    }
}

impl File {
    /// `MPI_File_seek`.
    pub fn seek(&self, runtime: &Runtime, offset: i64, whence: Whence) -> Result<()> {
        self.position.set(self.destination(runtime, self.position.get(), offset, whence)?);
        Ok(())
    }

    /// `MPI_File_get_position`.
    pub fn position(&self) -> Result<i64> {
        self.check_seekable()?;
        Ok(self.current_view().etypes_in(self.position.get()))
    }

    /// `MPI_File_seek_shared`.
    pub fn seek_shared(&self, runtime: &Runtime, offset: i64, whence: Whence) -> Result<()> {
        self.together(runtime, async || {
            self.team.same(runtime, "offset", Ok(offset)).await?;
            self.team.same(runtime, "whence", Ok(whence as i64)).await?;
            let mut moved = Ok(());
            if self.comm.rank() == 0 {
                let current = self.shared.advance(runtime, &self.comm, 0).await;
                moved = self.destination(runtime, current, offset, whence).map(|to| self.shared.set(to));
            }
            self.team.settle(runtime, moved).await
        })
    }

    /// `MPI_File_get_position_shared`.
    pub fn shared_position(&self, runtime: &Runtime) -> i64 {
        self.current_view().etypes_in(runtime.block_on(self.shared.advance(runtime, &self.comm, 0)))
    }

    /// `MPI_File_get_byte_offset`.
    pub fn byte_offset(&self, offset: i64) -> Result<i64> {
        let view = self.current_view();
        view.byte_offset(view.bytes_in(offset)?)
    }

    fn destination(&self, runtime: &Runtime, current: u64, offset: i64, whence: Whence) -> Result<u64> {
        self.check_seekable()?;
        let view = self.current_view();
        let origin = match whence {
            Whence::Start => 0,
            Whence::Current => view.etypes_in(current),
            Whence::End => view.etypes_in(view.tiling.visible_before(self.size(runtime)? as u64) as u64),
        };
        view.bytes_in(origin.saturating_add(offset))
    }
}
