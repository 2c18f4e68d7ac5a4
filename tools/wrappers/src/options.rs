//! The wrappers' own flags, which the compiler does not see. Each has a variable, for build systems.

use std::env;
use std::ffi::OsString;

use anyhow::{Context, Result, bail};

pub struct Options {
    pub abi: Abi,
    /// Whether MPI's Fortran integers have 8 bytes, if that is not to follow the default integer.
    pub is_wide: Option<bool>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Abi {
    Standard,
    Mpich,
    Ompi,
}

impl Options {
    /// Takes them out of `arguments`.
    pub fn take(arguments: &mut Vec<OsString>) -> Result<Self> {
        let abi = match value(arguments, "--abi", "FERRY_ABI")?.as_str() {
            // `mpirun` reads the same variable, and has two more values.
            "" | "standard" | "auto" | "none" => Abi::Standard,
            "mpich" => Abi::Mpich,
            "ompi" => Abi::Ompi,
            other => bail!("--abi or FERRY_ABI is {other}, but must be standard, mpich or ompi"),
        };
        let is_wide = match value(arguments, "--mpi-integer", "FERRY_MPI_INTEGER")?.as_str() {
            "" => None,
            "4" => Some(false),
            "8" => Some(true),
            other => bail!("--mpi-integer or FERRY_MPI_INTEGER is {other}, but must be 4 or 8"),
        };
        Ok(Self { abi, is_wide })
    }
}

/// The last of `flag=VALUE` and `flag VALUE`, or else the variable. It is empty if there is none.
fn value(arguments: &mut Vec<OsString>, flag: &str, variable: &str) -> Result<String> {
    let mut value = env::var_os(variable).unwrap_or_default();
    let mut words = std::mem::take(arguments).into_iter();
    while let Some(word) = words.next() {
        match word.to_str().and_then(|word| word.strip_prefix(flag)) {
            Some("") => value = words.next().with_context(|| format!("{flag} needs a value"))?,
            Some(rest) if rest.starts_with('=') => value = rest[1..].into(),
            _ => arguments.push(word),
        }
    }
    Ok(value.to_string_lossy().into_owned())
}
