//! What the command line and the parameters change in the ranks' environment.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;

use anyhow::{Result, ensure};
use ferry_control::params::VARIABLES;
use ferry_mca::Params;

use crate::abi::Abi;
use crate::cli::{self, JobOptions, ProgramOptions};
use crate::message::{Program, Variable};

#[derive(Clone, Default)]
pub struct Environment {
    /// Of two with one name, the later wins.
    variables: Vec<Variable>,
    unset: Vec<OsString>,
    only: Option<Vec<OsString>>,
}

impl Environment {
    /// What every program gets. `arguments` are the parameters that the command line sets.
    pub fn shared(
        job: &JobOptions,
        first: &ProgramOptions,
        arguments: &[(String, String)],
        params: &Params,
    ) -> Result<Self> {
        let mut shared = Self { only: job.genvlist.as_deref().map(names), ..Self::default() };
        for (name, value) in arguments {
            shared.set(format!("FERRY_ARG_MCA_{name}").as_ref(), value.into());
        }
        let files = job.tune.iter().map(|file| Ok(std::path::absolute(file)?.into_os_string()));
        let files = files.collect::<Result<Vec<_>>>()?;
        if !files.is_empty() {
            shared.set("FERRY_TUNE".as_ref(), files.join("\n".as_ref()));
        }
        shared.variables.extend(job.abi.map(Abi::variable));
        let listed = params.get(&VARIABLES)?.text;
        let listed = listed.split(';').map(str::trim).filter(|word| !word.is_empty());
        listed.chain(params.exports()).try_for_each(|word| shared.export(word.as_ref()))?;
        shared.set_pairs(&job.genv)?;
        shared.edit(first)?;
        Ok(shared)
    }

    /// A program that has this environment and what its own flags add. The first's edits have been made already.
    pub fn program(
        &self,
        command: Vec<OsString>,
        options: &ProgramOptions,
        is_first: bool,
    ) -> Result<Program> {
        let mut own = self.clone();
        if !is_first {
            own.edit(options)?;
        }
        own.set_pairs(&options.env)?;
        Ok(Program {
            command,
            directory: options.wdir.clone().map(Into::into),
            search_path: options.path.clone(),
            variables: own.variables,
            unset: own.unset,
            only: options.envlist.as_deref().map(names).or(own.only),
        })
    }

    fn edit(&mut self, options: &ProgramOptions) -> Result<()> {
        options.export.iter().try_for_each(|word| self.export(word))?;
        for (words, at_start) in [(&options.prepend_env, true), (&options.append_env, false)] {
            for [name, addition] in words.as_chunks().0 {
                let (name, separator) = match name.as_bytes() {
                    [name @ .., b'[', separator, b']'] => (OsStr::from_bytes(name), *separator),
                    _ => (name.as_os_str(), b':'),
                };
                ensure!(!name.is_empty(), "--prepend-env and --append-env need the name of a variable");
                let mut parts =
                    Vec::from_iter(value(&self.variables, &self.unset, name).filter(|old| !old.is_empty()));
                parts.insert(if at_start { 0 } else { parts.len() }, addition.clone());
                self.set(name, parts.join(OsStr::from_bytes(&[separator])));
            }
        }
        self.unset.extend(options.unset_env.iter().cloned());
        Ok(())
    }

    /// Reads `NAME=VALUE`, `NAME`, or `START*` for all that start so. A name that is not set stays unset.
    fn export(&mut self, word: &OsStr) -> Result<()> {
        let (name, given) = cli::split_assignment(word);
        ensure!(!name.is_empty(), "-x: '{}' names no variable", word.display());
        let is_meant = |(known, _): &Variable| match name.as_bytes().strip_suffix(b"*") {
            Some(start) => known.as_bytes().starts_with(start),
            None => known == name,
        };
        match given {
            Some(value) => self.set(name, value.into()),
            None => std::env::vars_os().filter(is_meant).for_each(|(name, value)| self.set(&name, value)),
        }
        Ok(())
    }

    fn set_pairs(&mut self, words: &[OsString]) -> Result<()> {
        for [name, value] in words.as_chunks().0 {
            ensure!(!name.is_empty(), "-env and -genv need the name of a variable");
            self.set(name, value.clone());
        }
        Ok(())
    }

    fn set(&mut self, name: &OsStr, value: OsString) {
        self.unset.retain(|unset| unset != name);
        self.variables.push((name.into(), value));
    }
}

/// How many OpenMP threads each rank of `program` is going to run, each of which needs a core.
pub fn threads(program: &Program) -> u32 {
    let value = value(&program.variables, &program.unset, "OMP_NUM_THREADS".as_ref()).unwrap_or_default();
    value.to_string_lossy().split(',').next().and_then(|first| first.trim().parse().ok()).unwrap_or(1).max(1)
}

fn value(variables: &[Variable], unset: &[OsString], name: &OsStr) -> Option<OsString> {
    let given = variables.iter().rfind(|(given, _)| given == name).map(|(_, value)| value.clone());
    given.or_else(|| std::env::var_os(name)).filter(|_| !unset.iter().any(|unset| unset == name))
}

fn names(list: &str) -> Vec<OsString> {
    list.split(',').map(|name| name.trim().into()).collect()
}
