//! The ways to run over libfabric.

use std::path::Path;

use crate::{Transport, skip};

/// Where `.ci/run` installs conda-forge's libfabric.
const LIBFABRIC_2: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../target/libfabric2/lib/libfabric.so.1");

macro_rules! ofi {
    ($library:expr, $provider:literal on $domain:literal) => {
        Transport {
            name: "ofi",
            settings: &[
                ("btl_ofi_library", $library),
                ("btl_ofi_provider_include", $provider),
                ("btl_ofi_domain", $domain),
            ],
            variables: &[],
        }
    };
}

impl Transport {
    /// The `tcp` and `shm` providers of the system's libfabric, and of version 2. Those that are
    /// missing are [`skip`]ped.
    pub fn ofi() -> Vec<Self> {
        let mut all = Vec::new();
        if Self::have_libfabric() {
            all.extend([ofi!("libfabric.so.1", "tcp" on "lo"), ofi!("libfabric.so.1", "shm" on "shm")]);
        }
        if Self::libfabric_2().is_some() {
            all.extend([ofi!(LIBFABRIC_2, "tcp" on "lo"), ofi!(LIBFABRIC_2, "shm" on "shm")]);
        }
        all
    }

    /// The `tcp` providers among [`ofi`](Self::ofi).
    pub fn ofi_tcp() -> Vec<Self> {
        Self::ofi()
            .into_iter()
            .filter(|it| it.settings.contains(&("btl_ofi_provider_include", "tcp")))
            .collect()
    }

    /// The file of libfabric 2. If it is missing, this [`skip`]s the test.
    pub fn libfabric_2() -> Option<&'static str> {
        let found = Path::new(LIBFABRIC_2).exists();
        if !found {
            skip(
                "libfabric 2 is missing; run `micromamba create -p $PWD/target/libfabric2 -c conda-forge libfabric`",
            );
        }
        found.then_some(LIBFABRIC_2)
    }

    /// Whether the system has libfabric and its headers. If not, this [`skip`]s the test.
    pub fn have_libfabric() -> bool {
        let found = Path::new("/usr/include/rdma/fabric.h").exists();
        if !found {
            skip("libfabric is missing; install libfabric-dev");
        }
        found
    }
}
