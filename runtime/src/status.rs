//! What a completed operation reports.

use ferry_core::pml::Outcome;

use crate::constants::{ANY_SOURCE, ANY_TAG, PROC_NULL};

/// `MPI_Status`, laid out as in the standard ABI.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C)]
pub struct Status {
    /// The sender's rank.
    pub source: i32,
    /// The message's tag.
    pub tag: i32,
    /// Set only by calls that complete several requests, and then only if one of them failed.
    pub error: i32,
    /// The low and the high half, since a status is aligned for an `int`.
    bytes: [u32; 2],
    cancelled: i32,
    reserved: [i32; 2],
}

impl Status {
    /// The status of a null or inactive request, and of a send.
    pub const EMPTY: Self = Self::new(ANY_SOURCE, ANY_TAG, 0);
    /// The status of a receive from `MPI_PROC_NULL`.
    pub const FROM_NOBODY: Self = Self::new(PROC_NULL, ANY_TAG, 0);
    /// The status of an operation that was cancelled.
    pub const CANCELLED: Self = Self { cancelled: 1, ..Self::EMPTY };

    /// The status of `bytes` received.
    #[inline]
    pub const fn new(source: i32, tag: i32, bytes: u64) -> Self {
        let bytes = [bytes as u32, (bytes >> 32) as u32];
        Self { source, tag, error: 0, bytes, cancelled: 0, reserved: [0; 2] }
    }

    /// The packed length of what was received.
    pub fn bytes(&self) -> u64 {
        u64::from(self.bytes[0]) | u64::from(self.bytes[1]) << 32
    }

    /// Sets the packed length.
    pub fn set_bytes(&mut self, bytes: u64) {
        self.bytes = Self::new(0, 0, bytes).bytes;
    }

    /// `MPI_Test_cancelled`.
    pub fn is_cancelled(&self) -> bool {
        self.cancelled != 0
    }

    /// `MPI_Status_set_cancelled`.
    pub fn set_cancelled(&mut self, cancelled: bool) {
        self.cancelled = cancelled.into();
    }

    /// Writes all but the error field to the program's status, if it gave one.
    #[inline]
    pub(crate) fn store(self, out: Option<&mut Self>) {
        if let Some(out) = out {
            (out.source, out.tag, out.bytes, out.cancelled) =
                (self.source, self.tag, self.bytes, self.cancelled);
        }
    }
}

impl From<Outcome> for Status {
    #[inline]
    fn from(outcome: Outcome) -> Self {
        Self::new(outcome.source, outcome.tag, outcome.len as u64)
    }
}
