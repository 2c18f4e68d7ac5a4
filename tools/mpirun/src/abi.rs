//! Making a program that was built for another MPI library load Ferry.
//!
//! Each rank gets `libferry_audit.so` as an auditor of its loader, which does the choosing.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};

use anyhow::{Context, Result, anyhow, ensure};
use clap::ValueEnum;

use crate::message::{JobSpec, Program, Variable};

/// Carries the flag to each host, and to the auditor.
const VARIABLE: &str = "FERRY_ABI";

const AUDITOR: &str = "libferry_audit.so";

/// glibc passes over a longer entry of `LD_AUDIT` without a word.
const LONGEST_PATH: usize = 254;

/// The value of `--abi`.
#[derive(Clone, Copy, Debug, PartialEq, ValueEnum)]
pub enum Abi {
    /// Go by the name and the version of each library
    Auto,
    /// Take one whose version is missing or unknown for MPICH
    Mpich,
    /// Take it for Open MPI
    Ompi,
    /// Take it for one with the standard ABI
    Standard,
    /// Leave each program its own library
    None,
}

impl Abi {
    /// The variable that asks for it.
    pub fn variable(self) -> Variable {
        (VARIABLE.into(), format!("{self:?}").to_lowercase().into())
    }
}

/// `LD_AUDIT` for a rank of `program`, or `None` if it is to have none. Each host knows where its installation is.
pub fn auditors(spec: &JobSpec, program: &Program) -> Result<Option<OsString>> {
    let abi = match spec.variable(program, VARIABLE).filter(|value| !value.is_empty()) {
        Some(value) => Abi::from_str(&value.to_string_lossy(), false).map_err(|_| {
            anyhow!("{VARIABLE} is {}, but must be auto, mpich, ompi, standard or none", value.display())
        })?,
        None => Abi::Auto,
    };
    let own = match abi {
        Abi::None => None,
        // Programs that were built with Ferry still run, and any other is refused when it starts its library.
        Abi::Auto => auditor().ok(),
        _ => Some(auditor()?),
    };
    let given = spec.variable(program, "LD_AUDIT").unwrap_or_default();
    let others = given.as_bytes().split(|&byte| byte == b':');
    let others = others.filter(|path| !path.is_empty() && !path.ends_with(AUDITOR.as_bytes()));
    let all: Vec<_> = others.chain(own.as_deref().map(OsStr::as_bytes)).collect();
    Ok((!all.is_empty()).then(|| OsString::from_vec(all.join(&b':'))))
}

fn auditor() -> Result<OsString> {
    let mpirun = std::env::current_exe().context("cannot tell where mpirun is installed")?;
    let file = mpirun.ancestors().nth(2).unwrap_or(&mpirun).join("lib").join(AUDITOR);
    let path = file.as_os_str().as_bytes();
    ensure!(
        !path.contains(&b':') && path.len() <= LONGEST_PATH,
        "--abi cannot use {}, since the loader takes no colon there and at most {LONGEST_PATH} bytes; move the installation",
        file.display()
    );
    // The loader would only warn, and the program would run on its own MPI library.
    ensure!(file.is_file(), "--abi needs {}, which is missing", file.display());
    Ok(file.into())
}
