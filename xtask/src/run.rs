//! `cargo xtask run`.

use std::ffi::OsString;
use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result};
use clap::Args;

use crate::install::{Build, Profile};
use crate::process::Checked;
use crate::workspace::Workspace;

/// The arguments of `cargo xtask run`.
#[derive(Args)]
pub struct Run {
    /// The Cargo profile to build with
    #[arg(long, value_enum, default_value_t = Profile::Release)]
    profile: Profile,
    /// Make every transport, PML, convertor and attribute component a .so file
    #[arg(long)]
    dynamic: bool,
    /// mpirun's arguments, in which a source file stands for the program built from it
    #[arg(required = true, trailing_var_arg = true, allow_hyphen_values = true)]
    arguments: Vec<OsString>,
}

impl Run {
    /// Carries out the task. On success this process becomes mpirun.
    pub fn run(self, workspace: &Workspace) -> Result<()> {
        let prefix = Build { profile: self.profile, dynamic: self.dynamic }.stage(workspace)?;
        let mut mpirun = Command::new(prefix.join("bin/mpirun"));
        // Only the first source file of each `:` group is a program; later ones are its arguments.
        let mut has_program = false;
        for argument in self.arguments {
            has_program &= argument != ":";
            match wrapper_for(argument.as_ref()).filter(|_| !has_program) {
                Some(wrapper) => {
                    has_program = true;
                    mpirun.arg(compile(&prefix, wrapper, argument.as_ref())?)
                }
                None => mpirun.arg(argument),
            };
        }
        Err(mpirun.exec()).context("cannot start mpirun")
    }
}

fn wrapper_for(source: &Path) -> Option<&'static str> {
    match source.extension()?.to_str()? {
        "c" => Some("mpicc"),
        "cc" | "cpp" | "cxx" => Some("mpicxx"),
        "f" | "F" | "f90" | "F90" => Some("mpifort"),
        _ => None,
    }
}

fn compile(prefix: &Path, wrapper: &str, source: &Path) -> Result<OsString> {
    // A folder for each source path keeps apart two programs of one name.
    let mut hasher = DefaultHasher::new();
    source.canonicalize().with_context(|| format!("cannot read {}", source.display()))?.hash(&mut hasher);
    let folder = prefix.join(format!("programs/{:016x}", hasher.finish()));
    fs::create_dir_all(&folder)?;
    let program = folder.join(source.file_stem().unwrap_or_default());
    let mut compiler = Command::new(prefix.join("bin").join(wrapper));
    if wrapper == "mpifort" {
        compiler.arg("-J").arg(&folder);
    }
    compiler.arg("-O2").arg(source).arg("-o").arg(&program).args(["-lm", "-pthread"]).check()?;
    Ok(program.into())
}
