//! A configured copy of the suite, in which its own makefiles build the programs.
//!
//! It names the installation only through `PATH` and `LD_LIBRARY_PATH`, so it can be moved, and a
//! program is built once, whatever happens to Ferry afterwards.

use std::fs::{self, File};
use std::path::PathBuf;
use std::process::Command;
use std::{env, thread};

use anyhow::{Context as _, Result};

use super::Context;
use super::list::Test;
use crate::process::Checked;

/// Each has its own tree, so that the C tests need no Fortran compiler.
#[derive(Clone, Copy, PartialEq)]
pub enum Language {
    C,
    Fortran,
}

pub struct Tree<'a> {
    context: &'a Context<'a>,
    language: Language,
    top: PathBuf,
}

const CONFIGURATION: &[&str] = &[
    "--disable-maintainer-mode",
    "--disable-dependency-tracking",
    "--disable-shared",
    "--disable-cxx",
    "--disable-collalgo-tests",
    "--enable-threads=multiple",
    "MPICC=mpicc",
    "MPIEXEC=mpirun",
    "CFLAGS=-O0 -w",
];
const DEFINITIONS: &[&str] = &[
    // Programs then leave out their checks of what only MPICH promises.
    "USE_STRICT_MPI",
    // Threads otherwise spin at the suite's own barrier, which takes minutes on a few cores.
    "HAVE_PTHREAD_BARRIER_INIT",
    // MPICH had these before MPI-4.1 named them.
    "MPIX_Delete_error_class=MPI_Remove_error_class",
    "MPIX_Delete_error_code=MPI_Remove_error_code",
    "MPIX_Delete_error_string=MPI_Remove_error_string",
];
const C: &[&str] = &["--disable-fortran"];
const FORTRAN: &[&str] = &[
    "--enable-fortran=all",
    "MPIF77=mpif77",
    "MPIFC=mpifort",
    "FFLAGS=-O0 -w -fallow-argument-mismatch",
    "FCFLAGS=-O0 -w -fallow-argument-mismatch",
];

impl Language {
    /// That of a part or a program.
    pub fn of(path: &str) -> Self {
        if path.split('/').any(|folder| ["f77", "f90", "f08"].contains(&folder)) {
            Self::Fortran
        } else {
            Self::C
        }
    }
}

impl<'a> Tree<'a> {
    /// Fetches and configures it on first use.
    pub fn configured(context: &'a Context, language: Language) -> Result<Self> {
        let (name, options) = if language == Language::C { ("c", C) } else { ("fortran", FORTRAN) };
        let tree = Self { context, language, top: context.folder.join(name) };
        let stamp = tree.top.join("configured");
        if !stamp.exists() {
            let suite = context.folder.join("suite");
            if !suite.exists() {
                let source = context.debian_source("mpich")?;
                fs::rename(source.join("test/mpi"), &suite)?;
                fs::remove_dir_all(source)?;
            }
            if tree.top.exists() {
                fs::remove_dir_all(&tree.top)?;
            }
            context.command("cp").arg("-a").args([&suite, &tree.top]).check()?;
            if language == Language::Fortran {
                // The suite has no option for its `mpi_f08` tests, and builds them only inside MPICH.
                let script = tree.top.join("configure");
                fs::write(&script, fs::read_to_string(&script)?.replace("f08dir=\"#\"", "f08dir=f08"))?;
            }
            println!("mpich: configuring {}", tree.top.display());
            let (mut configure, log) =
                (tree.command("sh", "")?, File::create(tree.top.join("configure.log"))?);
            configure
                .arg("./configure")
                .args(CONFIGURATION)
                .args(options)
                .stdout(log.try_clone()?)
                .stderr(log);
            configure.arg(format!("CPPFLAGS=-D{}", DEFINITIONS.join(" -D")));
            configure.check().with_context(|| format!("see configure.log in {}", tree.top.display()))?;
            File::create(stamp)?;
        }
        Ok(tree)
    }

    /// All but those of MPICH's own internals.
    pub fn tests(&self) -> Result<Vec<Test>> {
        let mut tests = Test::all(&self.top, "")?;
        tests.retain(|test| Language::of(&test.program) == self.language && !test.is_in("impls"));
        Ok(tests)
    }

    pub fn has(&self, test: &Test) -> bool {
        self.top.join(&test.program).exists()
    }

    /// Builds what it can of the missing programs of `tests`, which share a folder. Returns the log.
    pub fn build(&self, tests: &[Test]) -> Result<PathBuf> {
        let folder = tests.first().map_or("", Test::folder);
        let path = self.top.join(folder).join("make.log");
        let missing: Vec<_> = tests.iter().filter(|test| !self.has(test)).map(Test::file).collect();
        if !missing.is_empty() {
            let (mut make, log) = (self.command("make", folder)?, File::create(&path)?);
            make.arg("--keep-going").arg(format!("--jobs={}", thread::available_parallelism()?));
            make.args(missing).stdout(log.try_clone()?).stderr(log).status().context("cannot start make")?;
        }
        Ok(path)
    }

    /// A command that runs in `folder` and finds the installation first.
    pub fn command(&self, program: &str, folder: &str) -> Result<Command> {
        let (prefix, path) = (self.context.prefix, env::var_os("PATH").unwrap_or_default());
        let path = env::join_paths([prefix.join("bin")].into_iter().chain(env::split_paths(&path)))?;
        let mut command = self.context.command(program);
        command
            .current_dir(self.top.join(folder))
            .env("PATH", path)
            .env("LD_LIBRARY_PATH", prefix.join("lib"));
        Ok(command)
    }
}
