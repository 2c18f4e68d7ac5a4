//! The hints that a communicator keeps. Matching is as fast without them, so they change nothing.

use ferry_sys::topology::Level;

use super::{Comm, hardware};
use crate::info::{Info, MEMORY_KINDS};

const ASSERTIONS: [&str; 5] = [
    "mpi_assert_no_any_tag",
    "mpi_assert_no_any_source",
    "mpi_assert_exact_length",
    "mpi_assert_allow_overtaking",
    "mpi_assert_strict_persistent_collective_ordering",
];

#[derive(Clone, Copy, Default)]
pub(crate) struct Hints {
    /// Which of the standard's assertions the program has made.
    made: [bool; ASSERTIONS.len()],
    /// What the communicator was split by.
    resource: Option<Level>,
}

impl Comm {
    /// `MPI_Comm_set_info`.
    pub fn set_info(&self, info: &Info) {
        let old = self.hints.get();
        let made = std::array::from_fn(|index| info.flag(ASSERTIONS[index]).unwrap_or(old.made[index]));
        self.hints.set(Hints { made, ..old });
    }

    /// `MPI_Comm_get_info`.
    pub fn info(&self) -> Info {
        let Hints { made, resource } = self.hints.get();
        let values = made.map(|made| if made { "true" } else { "false" });
        let resource = resource.map(|level| (hardware::RESOURCE_TYPE, hardware::name(level)));
        let kinds = self.memory_kinds();
        ASSERTIONS.into_iter().zip(values).chain([(MEMORY_KINDS, &*kinds)]).chain(resource).collect()
    }

    /// The kinds of memory that it reports, and so do the windows and files that are made from it.
    pub(crate) fn memory_kinds(&self) -> String {
        let of_session = self.group.session.as_ref().map(|session| session.memory_kinds.clone());
        of_session.unwrap_or_else(|| self.registry.types.devices.kinds(None))
    }

    pub(super) fn with_resource(self, resource: Option<Level>) -> Self {
        self.hints.update(|old| Hints { resource, ..old });
        self
    }

    pub(crate) fn with_info(self, info: &Info) -> Self {
        self.set_info(info);
        self
    }
}
