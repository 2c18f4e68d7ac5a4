//! The command line.
//!
//! MPI's launchers take long flags with one dash, and several programs between colons. This module
//! rewrites that into the usual form, and clap does the rest.

mod foreign;
pub mod manual;
mod options;

use std::collections::VecDeque;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use clap::{Arg, Args, Command, CommandFactory, FromArgMatches};
use ferry_mca::text_file;

pub use self::options::{JobOptions, Options, OutputOptions, PlacementOptions, ProgramOptions};

/// The most bytes in a file of programs.
const MAX_FILE: u64 = 64 << 20;

/// What the user asked for.
#[derive(Debug)]
pub struct CommandLine {
    pub job: JobOptions,
    pub programs: Vec<Program>,
}

/// One of the parts between colons.
#[derive(Debug)]
pub struct Program {
    pub options: ProgramOptions,
    /// The program and its arguments; never empty.
    pub command: Vec<OsString>,
}

/// Sorts flags into those of one program and those of the job.
struct Reader {
    parser: Command,
    per_program: Command,
    job_flags: Vec<OsString>,
}

/// Reads the arguments that follow `mpirun`. Exits after showing help or the version.
pub fn parse(arguments: impl Iterator<Item = OsString>) -> Result<CommandLine> {
    let mut reader = Reader::new();
    let mut programs = reader.programs(arguments.collect(), &[])?;
    if let Some(file) = reader.job()?.app {
        let [(flags, Program { command, .. })] = &programs[..] else {
            bail!("--app takes the place of the programs")
        };
        ensure!(command.is_empty(), "--app takes the place of the programs");
        programs = reader.programs_in_file(&file, &flags.clone())?;
    }
    let job = reader.job()?;
    let programs: Vec<_> = programs.into_iter().map(|(_, program)| program).collect();
    match programs.iter().position(|program| program.command.is_empty()) {
        None => Ok(CommandLine { job, programs }),
        Some(0) => bail!("no program to run; try 'mpirun -n 4 ./program' or 'mpirun --help'"),
        Some(_) => bail!("no program after ':'"),
    }
}

/// Reads the flags of one program and of its job, with nothing after them.
pub fn parse_flags(words: Vec<OsString>) -> Result<Options> {
    let mut reader = Reader::new();
    let own = reader.flags(&mut words.into())?;
    read(&mut reader.parser, [own, reader.job_flags].concat())
}

impl Reader {
    fn new() -> Self {
        let mut parser = Options::command();
        parser.build();
        Self { parser, per_program: ProgramOptions::augment_args(Command::new("")), job_flags: Vec::new() }
    }

    fn job(&mut self) -> Result<JobOptions> {
        Ok(read(&mut self.parser, self.job_flags.clone())?.job)
    }

    /// The programs between colons, each with its flags. Those start with the `common` ones.
    fn programs(
        &mut self,
        mut words: VecDeque<OsString>,
        common: &[OsString],
    ) -> Result<Vec<(Vec<OsString>, Program)>> {
        let mut programs = Vec::new();
        loop {
            let flags = [common, &self.flags(&mut words)?].concat();
            let command = std::iter::from_fn(|| words.pop_front_if(|word| word != ":")).collect();
            programs
                .push((flags.clone(), Program { options: read(&mut self.parser, flags)?.program, command }));
            if words.pop_front().is_none() {
                return Ok(programs);
            }
        }
    }

    /// The same from a file that has a program on each line.
    fn programs_in_file(
        &mut self,
        path: &Path,
        common: &[OsString],
    ) -> Result<Vec<(Vec<OsString>, Program)>> {
        let bytes =
            text_file::read(path, MAX_FILE).with_context(|| format!("cannot read {}", path.display()))?;
        let mut programs = Vec::new();
        for (number, line) in text_file::lines(&bytes) {
            let read = || {
                let mut words = shlex::split(line?).context("a quote is not closed")?;
                words.pop_if(|last| last == ":");
                if !words.is_empty() {
                    let before = self.job_flags.len();
                    let found = self.programs(words.into_iter().map(OsString::from).collect(), common)?;
                    read(&mut self.parser, self.job_flags[before..].to_vec())?;
                    ensure!(
                        found.iter().all(|(_, program)| !program.command.is_empty()),
                        "it names no program"
                    );
                    programs.extend(found);
                }
                Ok(())
            };
            read().with_context(|| format!("{}, line {number}", path.display()))?;
        }
        ensure!(!programs.is_empty(), "{} names no program", path.display());
        Ok(programs)
    }

    /// Takes the flags from the start of `words`, and returns those that are for one program.
    fn flags(&mut self, words: &mut VecDeque<OsString>) -> Result<Vec<OsString>> {
        let mut own_flags = Vec::new();
        while let Some(word) = words.pop_front_if(|word| word.as_bytes().starts_with(b"-")) {
            if word == "--" {
                break;
            }
            let (typed, mut attached) = split_assignment(&word);
            let typed = typed.to_string_lossy();
            let value = || {
                let value = attached.take().map(OsString::from).or_else(|| words.pop_front());
                value.with_context(|| format!("{typed} must be followed by a value"))
            };
            if let Some(translation) = foreign::translate(typed.trim_start_matches('-'), value)? {
                ensure!(attached.is_none(), "{typed} takes no value");
                translation.into_iter().rev().for_each(|word| words.push_front(word));
                continue;
            }
            let (flag, normal) =
                normalise(&self.parser, &word, &mut std::iter::from_fn(|| words.pop_front()))?;
            let own = self.per_program.get_arguments().any(|known| known.get_id() == flag.get_id());
            if own { &mut own_flags } else { &mut self.job_flags }.extend(normal);
        }
        Ok(own_flags)
    }
}

/// The choice that `word` names, in any case. As in Open MPI, the start of a name will do if no other has it.
pub fn complete<T: Clone>(word: &str, choices: &[(&[&str], T)]) -> Result<T> {
    let starts = |name: &&str| name.get(..word.len()).is_some_and(|start| start.eq_ignore_ascii_case(word));
    let exact = choices.iter().find(|(names, _)| names.iter().any(|name| name.eq_ignore_ascii_case(word)));
    let mut started = choices.iter().filter(|(names, _)| !word.is_empty() && names.iter().any(starts));
    let found = exact.or_else(|| started.next().filter(|_| started.next().is_none()));
    let names = || choices.iter().map(|(names, _)| names[0]).collect::<Vec<_>>().join(", ");
    Ok(found.with_context(|| format!("'{word}' is not one of {}", names()))?.1.clone())
}

/// A command line with no flags, whose program is never run.
pub fn defaults() -> Result<CommandLine> {
    parse(std::iter::once("none".into()))
}

/// Splits `NAME=VALUE`, which need not be UTF-8.
pub fn split_assignment(word: &OsStr) -> (&OsStr, Option<&OsStr>) {
    let mut parts = word.as_bytes().splitn(2, |&byte| byte == b'=').map(OsStr::from_bytes);
    (parts.next().unwrap_or_default(), parts.next())
}

/// Identifies the flag in `word`, and returns it and its values in the form that clap expects.
fn normalise<'a>(
    parser: &'a Command,
    word: &OsStr,
    rest: &mut impl Iterator<Item = OsString>,
) -> Result<(&'a Arg, Vec<OsString>)> {
    let (typed, attached) = split_assignment(word);
    let typed = typed.to_string_lossy();
    let name = typed.trim_start_matches('-');
    let letters = name.trim_end_matches(|c: char| c.is_ascii_digit());
    let (flag, attached) = match (find(parser, name), find(parser, letters)) {
        (Some(flag), _) => (flag, attached),
        (None, Some(flag)) if attached.is_none() => (flag, Some(OsStr::new(&name[letters.len()..]))),
        _ => bail!(foreign::refusal(&typed, parser)),
    };

    let wanted = flag.get_num_args().map_or(0, |range| range.min_values());
    let mut values: Vec<OsString> = attached.map(OsStr::to_owned).into_iter().collect();
    ensure!(values.len() <= wanted, "{typed} takes no value");
    while values.len() < wanted {
        if let [first] = &values[..]
            && let (name, Some(value)) = split_assignment(first)
        {
            values = vec![name.to_owned(), value.to_owned()];
            continue;
        }
        let names = || flag.get_value_names().unwrap_or_default().join(" ");
        values.push(rest.next().with_context(|| format!("{typed} must be followed by {}", names()))?);
    }

    let mut canonical = OsString::from(match (flag.get_long(), flag.get_short()) {
        (Some(long), _) => format!("--{long}"),
        (None, short) => format!("-{}", short.unwrap_or_default()),
    });
    // Attached, a value that starts with a dash is judged as a value rather than as a flag.
    if wanted == 1 {
        canonical.push("=");
        canonical.extend(values.pop());
    }
    Ok((flag, std::iter::once(canonical).chain(values).collect()))
}

fn find<'a>(parser: &'a Command, name: &str) -> Option<&'a Arg> {
    parser.get_arguments().find(|flag| spellings(flag).any(|spelling| spelling == name))
}

/// Every name of a flag, without dashes.
fn spellings(flag: &Arg) -> impl Iterator<Item = String> {
    let long = flag.get_long().into_iter().chain(flag.get_all_aliases().unwrap_or_default());
    let short = flag.get_short().into_iter().chain(flag.get_all_short_aliases().unwrap_or_default());
    long.map(String::from).chain(short.map(String::from))
}

fn read(parser: &mut Command, flags: Vec<OsString>) -> Result<Options> {
    match parser.try_get_matches_from_mut(flags).and_then(|matches| Options::from_arg_matches(&matches)) {
        Ok(options) => Ok(options),
        Err(error) if !error.use_stderr() => error.exit(),
        Err(error) => {
            let text = error.to_string();
            bail!("{}", text.lines().next().unwrap_or_default().trim_start_matches("error: "))
        }
    }
}
