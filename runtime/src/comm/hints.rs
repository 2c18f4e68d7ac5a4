//! The hints that a communicator keeps. Matching is as fast without them, so they change nothing.

use super::Comm;
use crate::info::{Info, MEMORY_KINDS};

const ASSERTIONS: [&str; 5] = [
    "mpi_assert_no_any_tag",
    "mpi_assert_no_any_source",
    "mpi_assert_exact_length",
    "mpi_assert_allow_overtaking",
    "mpi_assert_strict_persistent_collective_ordering",
];

/// Which of the standard's assertions the program has made.
#[derive(Clone, Copy, Default)]
pub(crate) struct Hints([bool; ASSERTIONS.len()]);

impl Comm {
    /// `MPI_Comm_set_info`.
    pub fn set_info(&self, info: &Info) {
        let Hints(old) = self.hints.get();
        self.hints
            .set(Hints(std::array::from_fn(|index| info.flag(ASSERTIONS[index]).unwrap_or(old[index]))));
    }

    /// `MPI_Comm_get_info`.
    pub fn info(&self) -> Info {
        let values = self.hints.get().0.map(|made| if made { "true" } else { "false" });
        ASSERTIONS.into_iter().zip(values).chain([MEMORY_KINDS]).collect()
    }

    pub(crate) fn with_info(self, info: &Info) -> Self {
        self.set_info(info);
        self
    }
}
