//! Parameters' settings from every source, their precedence, and their typed values.

use std::fmt;
use std::path::{Path, PathBuf};

use ferry_core::Param;

use crate::param_file;

/// Everything that the user has set, highest precedence first.
#[derive(Clone, Debug, Default)]
pub struct Params {
    settings: Vec<Setting>,
    exports: Vec<String>,
}

#[derive(Clone, Debug)]
pub(crate) struct Setting {
    pub name: String,
    pub text: String,
    pub source: Source,
}

/// Where a value was set.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Source {
    /// `--mca` on a command line.
    Argument,
    /// The environment variable of this name.
    Variable(String),
    /// A line of a parameter file.
    File(PathBuf, usize),
    /// Nowhere.
    Default,
}

/// A parameter's checked value.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Value {
    /// The value as text.
    pub text: String,
    /// A flag's, an integer's or a size's value.
    pub number: i64,
    /// Where it was set.
    pub source: Source,
}

/// A setting or a file that cannot be used.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs)]
pub enum ParamError {
    #[error("{name} = \"{text}\" ({origin}): {problem}")]
    Value { name: String, text: String, origin: Source, problem: String },
    #[error("{origin}: {problem}")]
    Line { origin: Source, problem: String },
    #[error("cannot read the parameter file {path}: {1}", path = .0.display())]
    File(PathBuf, std::io::Error),
}

/// `mpirun` passes each `--mca` to its ranks under this prefix.
const ARGUMENT_PREFIX: &str = "FERRY_ARG_MCA_";
/// `mpirun` passes its `--tune` files in this variable, one on each line.
const TUNE_VARIABLE: &str = "FERRY_TUNE";
const OPEN_MPI_PREFIXES: [&str; 2] = ["OMPI_MCA_", "PRTE_MCA_"];

impl Params {
    /// Reads this process's environment, and the user's and the installation's files.
    pub fn load(prefix: &Path) -> Result<Self, ParamError> {
        Self::load_with(prefix, &[], &[])
    }

    /// As [`load`](Self::load), for a tool that has its own `--mca` and `--tune` arguments.
    pub fn load_with(
        prefix: &Path,
        arguments: &[(String, String)],
        tune: &[PathBuf],
    ) -> Result<Self, ParamError> {
        let variables: Vec<(String, String)> = std::env::vars_os()
            .map(|(name, value)| (name.to_string_lossy().into(), value.to_string_lossy().into()))
            .collect();
        let mut params = Self::from_settings(arguments, &variables);
        let inherited = std::env::var(TUNE_VARIABLE).unwrap_or_default();
        for file in tune.iter().map(PathBuf::as_path).chain(inherited.lines().map(Path::new)) {
            params.read_file(file)?;
        }
        let home = std::env::var_os("HOME")
            .filter(|home| !home.is_empty())
            .map(|home| Path::new(&home).join(".ferry"));
        for folder in home.into_iter().chain([prefix.join("etc")]) {
            let file = folder.join("mca-params.conf");
            // A home folder that is someone else's, as under `sudo`, holds no file as far as we know.
            if file.exists() {
                params.read_file(&file)?;
            }
        }
        Ok(params)
    }

    /// Takes `--mca` arguments and environment variables, and reads nothing.
    pub fn from_settings(arguments: &[(String, String)], variables: &[(String, String)]) -> Self {
        let mut params = Self::default();
        for (name, text) in arguments.iter().rev() {
            params.push(name, text, Source::Argument);
        }
        for prefix in [ARGUMENT_PREFIX, "FERRY_MCA_"].into_iter().chain(OPEN_MPI_PREFIXES) {
            for (variable, text) in variables {
                if let Some(name) = variable.strip_prefix(prefix) {
                    let from_argument = prefix == ARGUMENT_PREFIX;
                    let source =
                        if from_argument { Source::Argument } else { Source::Variable(variable.clone()) };
                    params.push(name, text, source);
                }
            }
        }
        params
    }

    /// Adds a file's settings, below all that are there. Within the file, the last one wins.
    pub fn read_file(&mut self, path: &Path) -> Result<(), ParamError> {
        for (line, name, text) in param_file::read(path)?.iter().rev() {
            match name.as_str() {
                param_file::EXPORT => self.exports.push(text.clone()),
                _ => self.push(name, text, Source::File(path.into(), *line)),
            }
        }
        Ok(())
    }

    /// What the files give to `-x`, lowest precedence first.
    pub fn exports(&self) -> impl Iterator<Item = &str> {
        self.exports.iter().rev().map(String::as_str)
    }

    /// The value of `param`.
    pub fn get(&self, param: &Param) -> Result<Value, ParamError> {
        self.get_named(param.name(), param.default(), param)
    }

    /// The value of a parameter that is typed like `like`, but whose name is made at run time.
    pub(crate) fn get_named(&self, name: &str, default: &str, like: &Param) -> Result<Value, ParamError> {
        // Open MPI's parameter of this name may take other values.
        let is_usable =
            |setting: &&Setting| !setting.source.is_open_mpis() || parse(like, &setting.text).is_ok();
        let (text, source) = match self.settings.iter().filter(|setting| setting.name == name).find(is_usable)
        {
            Some(setting) => (setting.text.as_str(), setting.source.clone()),
            None => (default, Source::Default),
        };
        match parse(like, text) {
            Ok((text, number)) => Ok(Value { text, number, source }),
            Err(problem) => {
                Err(ParamError::Value { name: name.into(), text: text.into(), origin: source, problem })
            }
        }
    }

    /// Makes names that start with `alias` mean those that start with `prefix`.
    pub(crate) fn rename(&mut self, alias: &str, prefix: &str) {
        for setting in &mut self.settings {
            if let Some(rest) = setting.name.strip_prefix(alias) {
                setting.name = format!("{prefix}{rest}");
            }
        }
    }

    pub(crate) fn settings(&self) -> &[Setting] {
        &self.settings
    }

    pub(crate) fn push(&mut self, name: &str, text: &str, source: Source) {
        let name = crate::open_mpi::usual_name(name.trim().to_lowercase());
        self.settings.push(Setting { name, text: text.trim().into(), source });
    }
}

impl Value {
    pub(crate) fn error(&self, name: &str, problem: String) -> ParamError {
        ParamError::Value { name: name.into(), text: self.text.clone(), origin: self.source.clone(), problem }
    }
}

impl Source {
    /// Whether it is a variable that may have been set for Open MPI, with no thought of Ferry.
    pub fn is_open_mpis(&self) -> bool {
        matches!(self, Self::Variable(name) if OPEN_MPI_PREFIXES.iter().any(|prefix| name.starts_with(prefix)))
    }
}

impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Argument => write!(f, "--mca"),
            Self::Variable(name) => write!(f, "environment variable {name}"),
            Self::File(path, line) => write!(f, "{}:{line}", path.display()),
            Self::Default => write!(f, "default"),
        }
    }
}

pub(crate) fn parse(param: &Param, text: &str) -> Result<(String, i64), String> {
    let lower = text.to_lowercase();
    let number = match param.kind {
        Param::FLAG => match lower.as_str() {
            "1" | "true" | "yes" | "on" | "enabled" => return Ok(("true".into(), 1)),
            "0" | "false" | "no" | "off" | "disabled" => return Ok(("false".into(), 0)),
            _ => return Err("expected true or false".into()),
        },
        Param::INTEGER => text.parse().map_err(|_| "expected a whole number")?,
        Param::SIZE => parse_size(&lower).ok_or("expected a size such as 4096, 64k, 8m or 1g")?,
        _ if param.choices().is_empty() => return Ok((text.into(), 0)),
        _ => {
            let index = param.choices().split(',').position(|choice| choice == lower);
            let index =
                index.ok_or_else(|| format!("expected one of {}", param.choices().replace(',', ", ")))?;
            return Ok((lower, index as i64));
        }
    };
    match number {
        _ if number < param.min => Err(format!("the least allowed is {}", param.min)),
        _ if number > param.max => Err(format!("the most allowed is {}", param.max)),
        _ => Ok((text.into(), number)),
    }
}

fn parse_size(text: &str) -> Option<i64> {
    let (digits, unit) = text.split_at(text.find(|c: char| !c.is_ascii_digit()).unwrap_or(text.len()));
    let shift = match unit.trim_start() {
        "" | "b" => 0,
        "k" | "kb" | "kib" => 10,
        "m" | "mb" | "mib" => 20,
        "g" | "gb" | "gib" => 30,
        _ => return None,
    };
    digits.parse::<i64>().ok()?.checked_mul(1 << shift)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn number(param: Param, text: &str) -> Result<i64, String> {
        parse(&param, text).map(|(_, number)| number)
    }

    #[test]
    fn reads_sizes() {
        let size = Param::size(c"size", c"", c"");
        for (text, bytes) in [("0", 0), ("4096", 4096), ("64k", 65536), ("8M", 8 << 20), ("5 GiB", 5 << 30)] {
            assert_eq!(number(size, text), Ok(bytes));
        }
        for text in ["", "k", "-1", "1.5m", "1,024", "4q", "9999999999g", "99999999999999999999"] {
            assert!(number(size, text).is_err(), "{text}");
        }
    }

    #[test]
    fn reads_flags_ranges_and_choices() {
        let flag = Param::flag(c"flag", c"", c"");
        assert_eq!(["Yes", "OFF", "2"].map(|text| number(flag, text).ok()), [Some(1), Some(0), None]);
        let digit = Param::integer(c"digit", c"", c"").within(0, 9);
        assert_eq!(number(digit, "10"), Err("the most allowed is 9".into()));
        assert_eq!(number(digit, "-1"), Err("the least allowed is 0".into()));
        let side = Param::text(c"side", c"", c"").one_of(c"left,right");
        assert_eq!(parse(&side, "Right"), Ok(("right".into(), 1)));
        assert_eq!(number(side, "up"), Err("expected one of left, right".into()));
    }
}
