//! The ways to run over UCX.

use std::env;
use std::path::PathBuf;

use crate::{Transport, skip};

impl Transport {
    /// conda-forge's UCX over shared memory and over TCP on loopback. If it is missing, this [`skip`]s the test.
    pub fn ucx() -> Vec<Self> {
        let Some(prefix) = Self::ucx_prefix() else { return Vec::new() };
        let library = &*prefix.join("lib/libucp.so.0").display().to_string().leak();
        let settings = &*vec![("btl_ucx_library", library)].leak();
        let over = |variables| Self { name: "ucx", settings, variables };
        vec![over(&[("UCX_TLS", "sm,self")]), over(&[("UCX_TLS", "tcp,self"), ("UCX_NET_DEVICES", "lo")])]
    }

    /// Where `.ci/run` installs it, with Open MPI. If it is missing, this [`skip`]s the test.
    pub fn ucx_prefix() -> Option<PathBuf> {
        let usual = || env::home_dir().unwrap_or_default().join(".cache/mpi-peers");
        let prefix = env::var_os("MPI_PEERS").map_or_else(usual, PathBuf::from).join("ompi");
        let found = prefix.join("lib/libucp.so.0").exists();
        if !found {
            skip("UCX is missing; run `micromamba create -p ~/.cache/mpi-peers/ompi -c conda-forge openmpi`");
        }
        found.then_some(prefix)
    }
}
