//! What only `mpifort` does: choosing the size of MPI's integers, and compiling the modules.

use std::ffi::OsString;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::Path;
use std::process::{Command, Output, Stdio};
use std::{fmt, fs, io};

use anyhow::{Context, Result, bail, ensure};

use crate::Installation;
use crate::options::{Abi, Options};

/// The flag that compiles the installation's modules.
pub const BUILD_MODULES: &str = "--build-modules";

/// The exit status when there is no compiler, which is a shell's for a missing command.
pub const NO_COMPILER: u8 = 127;

/// The folder, within `include`, for default integers of 8 bytes.
const WIDE: &str = "integer8";

const NARROW: &str = "If the program gives MPI those of 4, add --mpi-integer=4";

const SOURCE: &str = "mpi_modules.f90";

/// Holds a hash of the source and the compiler that the modules beside it came from.
const STAMP: &str = "mpi_modules.stamp";

/// The compiler of this name could not be started.
#[derive(Debug)]
pub struct NoCompiler(OsString);

/// Whether MPI's integers are to have 8 bytes, given the compiler's `words`.
pub fn is_wide<'a>(options: &Options, words: impl Iterator<Item = &'a OsString>) -> Result<bool> {
    let by_default = words.fold(false, |is_wide, word| match word.to_str() {
        Some("-fdefault-integer-8") => true,
        Some("-fno-default-integer-8") => false,
        _ => is_wide,
    });
    let is_wide = options.is_wide.unwrap_or(by_default);
    ensure!(
        !is_wide || options.abi == Abi::Standard,
        "MPICH's and Open MPI's ABIs have integers of 4 bytes. {NARROW}"
    );
    Ok(is_wide)
}

/// Adds the Fortran library and modules of the standard ABI.
pub fn extend(installation: &mut Installation, is_wide: bool) {
    installation.libraries.insert(0, if is_wide { "ferry_fortran_i8" } else { "ferry_fortran" });
    if is_wide {
        installation.includes.insert(0, installation.includes[0].join(WIDE));
    }
}

/// Runs the compiler and exits as it does, with a word of advice if it has refused the size of an integer. It
/// returns only if the compiler cannot be run.
pub fn compile_wide(compiler: &mut Command) -> io::Error {
    let outcome = compiler.stdin(Stdio::inherit()).stdout(Stdio::inherit()).output();
    let Output { status, stderr, .. } = match outcome {
        Ok(output) => output,
        Err(error) => return error,
    };
    let text = String::from_utf8_lossy(&stderr);
    eprint!("{text}");
    let is_about_size = |line: &str| {
        line.contains("INTEGER(4) to INTEGER(8)")
            || line.contains("no specific subroutine") && line.contains("mpi_")
    };
    if !status.success() && text.lines().any(is_about_size) {
        eprintln!("mpifort: with -fdefault-integer-8, MPI takes integers of 8 bytes. {NARROW}");
    }
    std::process::exit(status.code().unwrap_or(1))
}

/// Says what to do if the modules have never been compiled.
pub fn check_modules(installation: &Installation, compiler: &[OsString]) -> Result<()> {
    if !installation.includes[0].join("mpi_f08.mod").exists() {
        version(compiler)?;
        bail!("Ferry was installed without a Fortran compiler. Run `mpifort {BUILD_MODULES}` once");
    }
    Ok(())
}

/// Compiles the modules for both sizes of integer and for each ABI, unless this compiler has compiled them as they stand.
pub fn build_modules(installation: &Installation, compiler: &[OsString]) -> Result<()> {
    let (include, version) = (&installation.includes[0], version(compiler)?);
    for folder in ["", WIDE, "mpich", "ompi"].map(|folder| include.join(folder)) {
        build_in(&folder, compiler, &version)
            .with_context(|| format!("cannot make the modules in {}", folder.display()))?;
    }
    Ok(())
}

fn build_in(folder: &Path, compiler: &[OsString], version: &[u8]) -> Result<()> {
    let mut hasher = DefaultHasher::new();
    (version, fs::read(folder.join(SOURCE))?).hash(&mut hasher);
    let stamp = format!("{:016x}\n", hasher.finish());
    if fs::read_to_string(folder.join(STAMP)).is_ok_and(|old| old == stamp)
        && folder.join("mpi_f08.mod").exists()
    {
        return Ok(());
    }
    // The modules hold only interfaces and constants, so there is no object code.
    let status = command(compiler).current_dir(folder).args(["-fsyntax-only", "-w", SOURCE]).status()?;
    ensure!(
        status.success(),
        "{} failed ({status}); Ferry needs gfortran 12 or later",
        compiler[0].display()
    );
    Ok(fs::write(folder.join(STAMP), stamp)?)
}

fn version(compiler: &[OsString]) -> Result<Vec<u8>> {
    Ok(command(compiler).arg("--version").output().context(NoCompiler(compiler[0].clone()))?.stdout)
}

fn command(compiler: &[OsString]) -> Command {
    let mut command = Command::new(&compiler[0]);
    command.args(&compiler[1..]);
    command
}

impl fmt::Display for NoCompiler {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "Fortran needs gfortran 12 or later. Install it (on Debian, `apt install gfortran`) or set FERRY_FC, \
             and then run `mpifort {BUILD_MODULES}`. Cannot run {}",
            self.0.display()
        )
    }
}
