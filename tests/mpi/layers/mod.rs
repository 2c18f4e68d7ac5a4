//! Programs that were built for MPICH or Open MPI, with an rpath that names that library, run on Ferry.

mod choice;
mod facts;
mod fortran;
mod linking;
mod programs;

use std::path::{Path, PathBuf};

use ferry_tests::{Job, Run, TempDir, peer, prefix, root, scratch};

/// A library from conda-forge: its folder among the peers, its package and its ABI.
type Peer = (&'static str, &'static str, &'static str);

const MPICH: Peer = ("mpich", "mpich", "mpich");
/// Its Fortran modules are old enough for Debian's gfortran.
const MPICH_4: Peer = ("mpich4", "mpich=4.1.2", "mpich");
const OPEN_MPI: Peer = ("ompi", "openmpi", "ompi");
const OPEN_MPI_4: Peer = ("ompi4", "openmpi=4.1.6", "ompi");

/// The compiler wrappers of an installation, and a folder for what they build.
struct Builder {
    prefix: PathBuf,
    flags: Vec<String>,
    folder: TempDir,
}

impl Builder {
    /// Another library's. What they build has a `DT_RPATH`, which no variable overrides.
    fn of((name, package, _): Peer) -> Option<Self> {
        let prefix = peer(name, package)?;
        let flags = vec![format!("-Wl,--disable-new-dtags,-z,now,-rpath,{}", prefix.join("lib").display())];
        Some(Self { prefix, flags, folder: scratch() })
    }

    /// Ferry's own, for an ABI.
    fn ferry(abi: &str) -> Self {
        Self { prefix: prefix().into(), flags: vec![format!("--abi={abi}")], folder: scratch() }
    }

    /// Builds a file that is named from `tests/programs`.
    fn build(&self, source: impl AsRef<Path>, flags: &[&str]) -> PathBuf {
        let programs = root().join("tests/programs");
        let source = programs.join(source);
        let program = self.folder.path().join(source.file_stem().unwrap());
        let wrapper = match source.extension().and_then(|suffix| suffix.to_str()) {
            Some("c") => "mpicc",
            Some("cpp") => "mpicxx",
            _ => "mpifort",
        };
        let compiler = self.wrapper(wrapper).args(["-pthread", "-I"]).arg(programs);
        compiler.arg(source).arg("-o").arg(&program).args(flags).arg("-lm").passes();
        program
    }

    fn wrapper(&self, name: &str) -> Run {
        let mut wrapper = Run::new(self.prefix.join("bin").join(name)).current_dir(self.folder.path());
        for (language, compiler) in [("CC", "cc"), ("CXX", "c++"), ("FC", "gfortran")] {
            wrapper = wrapper
                .env(&format!("MPICH_{language}"), compiler)
                .env(&format!("OMPI_{language}"), compiler);
        }
        wrapper.args(&self.flags)
    }

    fn job(&self, source: impl AsRef<Path>, ranks: usize) -> Job {
        Job::new(self.build(source, &[]), ranks)
    }
}

/// The builders of those of `peers` that are installed.
fn builders(peers: &[Peer]) -> Vec<Builder> {
    peers.iter().copied().filter_map(Builder::of).collect()
}
