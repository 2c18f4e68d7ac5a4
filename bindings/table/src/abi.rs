//! The ABIs of other libraries, each of which has a folder in `abis/`.
//!
//! `constants.txt` has words of the form `NAME=value[,Fortran's value]`, under headings:
//!
//! - A heading names the kind of parameter that takes the values. Where handles are the addresses of objects, the
//!   values are their symbols, and the heading is followed by their size.
//! - A name that the table of constants lacks is refused by name, unless it shares a value with one that it has.
//! - Where a name or a value comes twice, the first counts in each direction.
//! - A number in place of a name is the runtime's own value.
//!
//! `extensions.txt` has the functions beyond the standard's. `NAME=OTHER` is a second name for a procedure of the
//! table. Any other links, and is refused by name until the table has it.

use crate::{Constant, Table, Value, lines, split_name};

/// The form in which a program was compiled to pass its arguments.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Abi {
    /// That of MPI-5.0.
    Standard,
    /// That of MPICH, and of the libraries derived from it.
    Mpich,
    /// That of Open MPI 4.1 and 5.0.
    Ompi,
}

/// A function of an ABI that is not in the table.
pub struct Extension {
    /// Its name in C.
    pub name: &'static str,
    /// The procedure that it is another name for, unless Ferry lacks it.
    pub same_as: Option<&'static str>,
}

impl Abi {
    /// Those that a layer translates.
    pub const FOREIGN: [Self; 2] = [Self::Mpich, Self::Ompi];

    /// Its name in flags and folders.
    pub fn name(self) -> &'static str {
        match self {
            Self::Standard => "standard",
            Self::Mpich => "mpich",
            Self::Ompi => "ompi",
        }
    }

    /// Its name in a sentence.
    pub fn title(self) -> &'static str {
        match self {
            Self::Standard => "the MPI-5.0 standard ABI",
            Self::Mpich => "MPICH's ABI",
            Self::Ompi => "Open MPI's ABI",
        }
    }

    /// The names under which programs load it. The first has every function.
    pub fn sonames(self) -> impl Iterator<Item = &'static str> {
        let line = lines(include_str!("../abis/sonames.txt")).find_map(|line| line.strip_prefix(self.name()));
        line.unwrap_or_default().split_whitespace()
    }

    /// The text of its constants and of its extensions.
    fn files(self) -> [&'static str; 2] {
        match self {
            Self::Standard => [""; 2],
            Self::Mpich => {
                [include_str!("../abis/mpich/constants.txt"), include_str!("../abis/mpich/extensions.txt")]
            }
            Self::Ompi => {
                [include_str!("../abis/ompi/constants.txt"), include_str!("../abis/ompi/extensions.txt")]
            }
        }
    }

    pub(crate) fn constants(self, standard: &[Constant]) -> Vec<Constant> {
        let (mut group, mut size) = ("", None);
        let mut constants: Vec<Constant> = Vec::new();
        for line in lines(self.files()[0]) {
            if let Some((heading, rest)) = line.strip_prefix('[').and_then(|line| line.split_once(']')) {
                (group, size) = (heading, rest.trim().parse().ok());
                continue;
            }
            for word in line.split_whitespace() {
                let fail = || -> ! { panic!("abis/{}/constants.txt: {word} is not NAME=value", self.name()) };
                let (name, values) = word.split_once('=').unwrap_or_else(|| fail());
                let ((prefix, name), mut values) = (split_name(name), values.split(','));
                let c = values.next().unwrap_or_default();
                let own = number(c).map(|value| value - i64::from(group == "string_size"));
                let fortran = values.next().map(|value| number(value).unwrap_or_else(|| fail())).or(own);
                let value = match (number(c), size) {
                    (Some(number), _) => Value::Number(number),
                    (None, Some(size)) => Value::Object(c, size),
                    (None, None) => Value::Function(c),
                };
                let like =
                    standard.iter().find(|it| (it.prefix, it.name) == (prefix, name)).or(constants.last());
                let c_type = like.unwrap_or_else(|| fail()).c_type;
                constants.push(Constant { prefix, name, value, fortran, c_type, group });
            }
        }
        constants
    }
}

impl Table {
    /// The functions that its ABI has beyond its own.
    pub fn extensions(&self) -> impl Iterator<Item = Extension> {
        let words = lines(self.abi.files()[1]).flat_map(str::split_whitespace);
        let extensions = words.map(|word| match word.split_once('=') {
            Some((name, other)) => Extension { name, same_as: Some(other) },
            None => Extension { name: word, same_as: None },
        });
        extensions.filter(|extension| self.find(extension.name).is_none())
    }

    /// The procedure that has this name in C.
    pub fn find(&self, name: &str) -> Option<&crate::Procedure> {
        self.procedures.iter().find(|it| name.strip_prefix(it.prefix) == Some(it.name))
    }
}

/// A decimal number, or the bits of an `int` in hexadecimal.
fn number(text: &str) -> Option<i64> {
    match text.strip_prefix("0x") {
        Some(bits) => u32::from_str_radix(bits, 16).ok().map(|bits| (bits as i32).into()),
        None => text.parse().ok(),
    }
}
