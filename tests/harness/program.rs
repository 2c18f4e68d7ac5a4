//! Compiled test programs.

use std::fs::{self, File};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};

use crate::{Job, Run, prefix, root, target, tool};

/// A program built with the installation's compiler wrapper.
pub struct Program(PathBuf);

impl Program {
    /// Compiles a C, C++ or Fortran file, named from `tests/programs`, unless it is already compiled as it stands.
    #[track_caller]
    pub fn new(source: impl AsRef<Path>) -> Self {
        Self::with_flags(source, &[])
    }

    /// The same with more compiler flags, such as `-shared`.
    #[track_caller]
    pub fn with_flags(source: impl AsRef<Path>, flags: &[&str]) -> Self {
        let programs = root().join("tests/programs");
        let source = programs.join(source);
        let mut hasher = DefaultHasher::new();
        (prefix(), flags, &source).hash(&mut hasher);
        let include = prefix().join("include");
        let folders = [&programs, source.parent().unwrap(), &include, &include.join("ferry")];
        for input in folders.into_iter().flat_map(headers).chain([source.clone()]) {
            fs::read(&input).unwrap_or_else(|error| panic!("{}: {error}", input.display())).hash(&mut hasher);
        }
        let folder = target().join(format!("test-programs/{:016x}", hasher.finish()));
        let program = folder.join(source.file_stem().unwrap());

        fs::create_dir_all(&folder).unwrap();
        let lock = File::create(folder.join(".lock")).unwrap();
        lock.lock().unwrap();
        if !program.exists() {
            let draft = folder.join(".draft");
            let wrapper = match source.extension().and_then(|suffix| suffix.to_str()) {
                Some("cpp") => tool("mpicxx"),
                Some("f" | "f90" | "F90") => tool("mpifort").arg("-J").arg(&folder),
                _ => tool("mpicc"),
            };
            let compiler = wrapper.args(["-O1", "-g", "-Wall", "-Werror", "-pthread", "-I"]).arg(&programs);
            compiler.arg(&source).arg("-o").arg(&draft).args(flags).arg("-lm").passes();
            fs::rename(draft, &program).unwrap();
        }
        Self(program)
    }

    /// The compiled file.
    pub fn path(&self) -> &Path {
        &self.0
    }

    /// A job of this program under `mpirun`.
    pub fn job(&self, ranks: usize) -> Job {
        Job::new(&self.0, ranks)
    }

    /// A run of this program without `mpirun`.
    pub fn alone(&self) -> Run {
        Run::new(&self.0)
    }
}

fn headers(folder: &Path) -> Vec<PathBuf> {
    let files = fs::read_dir(folder).into_iter().flatten().map(|entry| entry.unwrap().path());
    let mut headers: Vec<_> = files
        .filter(|file| file.extension().is_some_and(|suffix| suffix == "h" || suffix == "mod"))
        .collect();
    headers.sort();
    headers
}
