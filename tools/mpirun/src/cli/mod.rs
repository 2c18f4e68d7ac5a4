//! The command line.
//!
//! MPI's launchers take long flags with one dash, and several programs between colons. This module
//! rewrites that into the usual form, and clap does the rest.

mod foreign;
mod options;

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;

use anyhow::{Context, Result, bail, ensure};
use clap::{Arg, Args, Command, CommandFactory, FromArgMatches};

use self::options::Options;
pub use self::options::{JobOptions, ProgramOptions};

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

/// Reads the arguments that follow `mpirun`. Exits after showing help or the version.
pub fn parse(arguments: impl Iterator<Item = OsString>) -> Result<CommandLine> {
    let mut parser = Options::command();
    parser.build();
    let per_program = ProgramOptions::augment_args(Command::new(""));

    let mut arguments = arguments.peekable();
    let (mut job_flags, mut programs) = (Vec::new(), Vec::new());
    loop {
        let mut own_flags = Vec::new();
        while let Some(word) = arguments.next_if(|word| word.as_bytes().starts_with(b"-")) {
            if word == "--" {
                break;
            }
            let (flag, words) = normalise(&parser, &word, &mut arguments)?;
            let own = per_program.get_arguments().any(|known| known.get_id() == flag.get_id());
            if own { &mut own_flags } else { &mut job_flags }.extend(words);
        }
        let command = std::iter::from_fn(|| arguments.next_if(|word| word != ":")).collect();
        programs.push(Program { options: read(&mut parser, own_flags)?.program, command });
        if arguments.next().is_none() {
            break;
        }
    }
    let job = read(&mut parser, job_flags)?.job;
    match programs.iter().position(|program| program.command.is_empty()) {
        None => Ok(CommandLine { job, programs }),
        Some(0) => bail!("no program to run; try 'mpirun -n 4 ./program' or 'mpirun --help'"),
        Some(_) => bail!("no program after ':'"),
    }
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
