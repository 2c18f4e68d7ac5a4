//! `--abi`: making a program that was built for another MPI library load Ferry.

use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;

use anyhow::{Context, Result, ensure};
use clap::ValueEnum;

use crate::message::Variable;

/// Carries the flag to each host, which knows where its own installation is.
const VARIABLE: &str = "FERRY_ARG_ABI";

/// The sonames of conda-forge's and Debian's MPICH. Only preloading overrides a program's rpath.
const MPICH_LIBRARIES: &[&str] =
    &["ferry/libmpi.so.12", "libmpifort.so.12", "libmpich.so.12", "libmpichfort.so.12"];

/// The value of `--abi`.
#[derive(Clone, Copy, Debug, ValueEnum)]
pub enum Abi {
    Mpich,
}

impl Abi {
    /// The variable that asks for it.
    pub fn variable(self) -> Variable {
        (VARIABLE.into(), "mpich".into())
    }
}

/// `LD_PRELOAD` for a rank that is given these variables, if they ask for an ABI.
pub fn preload<'a>(
    variables: impl DoubleEndedIterator<Item = &'a Variable> + Clone,
) -> Result<Option<Variable>> {
    let given = |wanted| variables.clone().rfind(|(name, _)| name == wanted).map(|(_, value)| value.clone());
    if given(VARIABLE).is_none() {
        return Ok(None);
    }
    let mpirun = std::env::current_exe().context("cannot tell where mpirun is installed")?;
    let lib = mpirun.ancestors().nth(2).unwrap_or(&mpirun).join("lib");
    ensure!(
        !lib.as_os_str().as_bytes().iter().any(|byte| b" :".contains(byte)),
        "--abi cannot preload from {}, since the loader splits paths at spaces and colons; move the installation",
        lib.display()
    );
    // The user's own come first, since one may be a profiler.
    let mut list: Vec<OsString> =
        given("LD_PRELOAD").or_else(|| std::env::var_os("LD_PRELOAD")).into_iter().collect();
    for library in MPICH_LIBRARIES.iter().map(|name| lib.join(name)) {
        // The loader would only warn, and the program would run on its own MPI library.
        ensure!(library.is_file(), "--abi mpich needs {}, which is missing", library.display());
        list.push(library.into());
    }
    Ok(Some(("LD_PRELOAD".into(), list.join(":".as_ref()))))
}
