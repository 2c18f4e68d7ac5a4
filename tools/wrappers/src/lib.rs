//! The compiler wrappers: each runs a compiler with the flags for the installation that it lies in.

#![forbid(unsafe_code)]

mod fortran;
mod options;

use std::env;
use std::ffi::{OsStr, OsString};
use std::io::Write;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};

use anyhow::{Context, Result, bail};

use crate::options::{Abi, Options};

/// The wrapper for one language.
pub struct Wrapper {
    name: &'static str,
    /// The variables that name the compiler, strongest first.
    variables: [&'static str; 3],
    default_compiler: &'static str,
}

/// `mpicc`.
pub const C: Wrapper =
    Wrapper { name: "mpicc", variables: ["FERRY_CC", "OMPI_CC", "MPICH_CC"], default_compiler: "cc" };

/// `mpicxx`.
pub const CXX: Wrapper =
    Wrapper { name: "mpicxx", variables: ["FERRY_CXX", "OMPI_CXX", "MPICH_CXX"], default_compiler: "c++" };

/// `mpifort`.
pub const FORTRAN: Wrapper =
    Wrapper { name: "mpifort", variables: ["FERRY_FC", "OMPI_FC", "MPICH_FC"], default_compiler: "gfortran" };

/// Flags with which a compiler stops before linking.
const NO_LINK: &[&str] = &["-c", "-S", "-E", "-M", "-MM", "-fsyntax-only"];

const QUERIES: &str = "compile, link, command, incdirs, libdirs, libs and version";

/// What a program takes from an installation.
struct Installation {
    includes: Vec<PathBuf>,
    lib: PathBuf,
    libraries: Vec<&'static str>,
}

impl Wrapper {
    /// Answers a query, or becomes the compiler.
    pub fn main(&self) -> ExitCode {
        match self.run(env::args_os().skip(1).collect()) {
            Ok(()) => ExitCode::SUCCESS,
            Err(error) => {
                eprintln!("{}: {error:#}", self.name);
                if error.is::<fortran::NoCompiler>() {
                    fortran::NO_COMPILER.into()
                } else {
                    ExitCode::FAILURE
                }
            }
        }
    }

    fn run(&self, mut arguments: Vec<OsString>) -> Result<()> {
        let mut installation = Installation::find()?;
        let is_fortran = self.name == FORTRAN.name;
        if is_fortran && arguments == [fortran::BUILD_MODULES] {
            return fortran::build_modules(&installation, &self.compiler()?);
        }
        let options = Options::take(&mut arguments)?;
        let is_wide = is_fortran && fortran::is_wide(&options, self.compiler()?.iter().chain(&arguments))?;
        match options.abi {
            Abi::Standard if is_fortran => fortran::extend(&mut installation, is_wide),
            Abi::Standard => {}
            // A layer has the Fortran procedures too.
            Abi::Mpich => installation.change_abi("mpich", "mpi_mpich"),
            Abi::Ompi => installation.change_abi("ompi", "mpi_ompi"),
        }
        let queries: Vec<_> = arguments.extract_if(.., |argument| query(argument).is_some()).collect();
        // Without a file, as in `mpicc -v`, libraries would make the compiler link an empty program.
        let has_input = arguments.iter().any(|word| word == "-" || !word.as_bytes().starts_with(b"-"));
        let may_link = !arguments.iter().any(|word| NO_LINK.iter().any(|flag| word == flag));
        let command = |links: bool| -> Result<Vec<OsString>> {
            let link_flags = if links { installation.link_flags() } else { Vec::new() };
            Ok([self.compiler()?, installation.compile_flags(), arguments.clone(), link_flags].concat())
        };

        let Some(query) = queries.last().and_then(|argument| query(argument)) else {
            let words = command(may_link && has_input)?;
            if is_fortran && has_input {
                fortran::check_modules(&installation, &self.compiler()?)?;
            }
            let mut compiler = Command::new(&words[0]);
            compiler.args(&words[1..]);
            let error = if is_wide { fortran::compile_wide(&mut compiler) } else { compiler.exec() };
            bail!("cannot run {}: {error}. Install it, or set {}", words[0].display(), self.variables[0]);
        };
        print(&match query {
            "" => command(may_link)?,
            "compile-info" => command(false)?,
            "link-info" => command(true)?,
            "compile" => installation.compile_flags(),
            "link" => installation.link_flags(),
            "command" => self.compiler()?,
            "incdirs" => installation.includes.into_iter().map(Into::into).collect(),
            "libdirs" => vec![installation.lib.into()],
            "libs" => installation.libraries.into_iter().map(Into::into).collect(),
            "version" => vec!["Ferry".into(), env!("CARGO_PKG_VERSION").into()],
            other => bail!("-showme:{other} is not a query. The queries are {QUERIES}"),
        })
    }

    /// The compiler, which may be several words, as in `ccache gcc`.
    fn compiler(&self) -> Result<Vec<OsString>> {
        for variable in self.variables {
            let value = env::var_os(variable).unwrap_or_default();
            let words = shlex::bytes::split(value.as_bytes());
            let words =
                words.with_context(|| format!("{variable} has an unclosed quote: {}", value.display()))?;
            let Some(program) = words.first() else { continue };
            let program = Path::new(OsStr::from_bytes(program));
            if program == Path::new(self.name) || program.canonicalize().ok() == Some(env::current_exe()?) {
                bail!("{variable} must name a compiler, not {} itself", self.name);
            }
            return Ok(words.into_iter().map(OsString::from_vec).collect());
        }
        Ok(vec![self.default_compiler.into()])
    }
}

impl Installation {
    fn find() -> Result<Self> {
        let program = env::current_exe().context("cannot find this program's folder")?;
        let prefix =
            program.ancestors().nth(2).context("this program is not in an installation's bin folder")?;
        Ok(Self {
            includes: vec![prefix.join("include")],
            lib: prefix.join("lib"),
            libraries: vec!["mpi_abi"],
        })
    }

    /// The usual folder comes second, for the headers of plugins.
    fn change_abi(&mut self, folder: &str, library: &'static str) {
        self.includes.insert(0, self.includes[0].join(folder));
        self.libraries = vec![library];
    }

    fn compile_flags(&self) -> Vec<OsString> {
        self.includes.iter().map(|folder| joined("-I", folder)).collect()
    }

    fn link_flags(&self) -> Vec<OsString> {
        // `-Wl` is the form that build tools recognise, but it splits its argument at commas.
        let rpath = if self.lib.as_os_str().as_bytes().contains(&b',') {
            vec!["-Xlinker".into(), joined("-rpath=", &self.lib)]
        } else {
            vec![joined("-Wl,-rpath,", &self.lib)]
        };
        let libraries = self.libraries.iter().map(|name| format!("-l{name}").into()).collect();
        [vec![joined("-L", &self.lib)], rpath, libraries].concat()
    }
}

/// What an argument asks for, if it is one of Open MPI's or MPICH's queries. Empty means the whole command.
fn query(argument: &OsStr) -> Option<&str> {
    let flag = argument.to_str()?.strip_prefix('-')?;
    match flag.strip_prefix('-').unwrap_or(flag) {
        "show" | "showme" => Some(""),
        "compile-info" | "compile_info" => Some("compile-info"),
        "link-info" | "link_info" => Some("link-info"),
        other => other.strip_prefix("showme:"),
    }
}

fn joined(flag: &str, path: &Path) -> OsString {
    [flag.as_ref(), path.as_os_str()].into_iter().collect()
}

/// Prints words as a shell would read them back.
fn print(words: &[OsString]) -> Result<()> {
    let mut quoted = Vec::new();
    for word in words.iter().map(|word| word.as_bytes()) {
        // shlex also quotes `,` and `=`, which no shell needs here and which `$(mpicc -showme:link)` would keep.
        let plain = !word.is_empty()
            && word.iter().all(|byte| byte.is_ascii_alphanumeric() || b"-_/.,=+:@%".contains(byte));
        quoted.push(if plain { word.into() } else { shlex::bytes::try_quote(word)? });
    }
    let mut line = quoted.join(&b' ');
    line.push(b'\n');
    Ok(std::io::stdout().write_all(&line)?)
}
