//! The table of MPI's procedures and constants, from which every binding is generated.
//!
//! `procedures/` has a file for each chapter and a line for each procedure (see [`Procedure`]).
//! `constants.txt` has the values of the standard ABI, and `abis/` those of the others (see [`Abi`]).

#![forbid(unsafe_code)]

mod abi;
pub mod c;
mod constant;
pub mod fortran;
mod kind;
pub mod layer;
mod procedure;

pub use abi::{Abi, Extension};
pub use constant::{Constant, Value};
pub use kind::{Kind, Shape};
pub use procedure::{Direction, Form, Length, Mark, Parameter, Procedure};

/// Everything that a binding offers.
pub struct Table {
    /// The ABI whose constants it has.
    pub abi: Abi,
    /// The procedures, by chapter.
    pub procedures: Vec<Procedure>,
    /// The types of the functions that users pass to MPI.
    pub callbacks: Vec<Procedure>,
    /// The constants that have a value in C.
    pub constants: Vec<Constant>,
}

macro_rules! chapters {
    ($($name:ident)*) => { &[$((stringify!($name), include_str!(concat!("../procedures/", stringify!($name), ".txt")))),*] };
}

const CHAPTERS: &[(&str, &str)] = chapters! {
    p2p partitioned datatypes collectives communicators attributes topologies environment errors info
    processes rma external io tool handles removed extensions
};

impl Table {
    /// Parses the table, which is compiled in.
    ///
    /// # Panics
    /// On a malformed line, naming it.
    pub fn load() -> Self {
        let mut all = Vec::new();
        for (chapter, text) in CHAPTERS {
            for line in lines(text) {
                let parsed = Procedure::parse(chapter, line);
                all.push(
                    parsed.unwrap_or_else(|error| panic!("procedures/{chapter}.txt: {error}, in: {line}")),
                );
            }
        }
        let (callbacks, procedures) = all.into_iter().partition(|procedure| procedure.is(Mark::Callback));
        let constants = constant::parse(lines(include_str!("../constants.txt")));
        Self {
            abi: Abi::Standard,
            procedures,
            callbacks,
            constants: constants.unwrap_or_else(|error| panic!("constants.txt: {error}")),
        }
    }

    /// The same with the constants of `abi`.
    pub fn load_for(abi: Abi) -> Self {
        let standard = Self::load();
        if abi == Abi::Standard {
            return standard;
        }
        Self { abi, constants: abi.constants(&standard.constants), ..standard }
    }

    /// The number that the constant `name` is in C.
    ///
    /// # Panics
    /// If there is no such number.
    pub fn number(&self, name: &str) -> i64 {
        match self.constants.iter().find(|constant| constant.name == name).map(|constant| constant.value) {
            Some(Value::Number(number)) => number,
            _ => panic!("MPI_{name} is not a number"),
        }
    }

    /// The constants that a program can name, each once.
    pub fn named_constants(&self) -> impl Iterator<Item = &Constant> {
        let mut seen = std::collections::HashSet::new();
        self.constants.iter().filter(move |it| it.name.parse::<i64>().is_err() && seen.insert(it.full_name()))
    }

    /// The procedures that C has.
    pub fn c_procedures(&self) -> impl Iterator<Item = &Procedure> {
        self.procedures.iter().filter(|procedure| !procedure.is(Mark::FortranOnly))
    }
}

/// The lines that say something, without their comments.
fn lines(text: &'static str) -> impl Iterator<Item = &'static str> {
    text.lines().filter_map(|line| line.split('#').next()).map(str::trim).filter(|line| !line.is_empty())
}

/// The prefix of a name in the table, and the rest.
fn split_name(name: &'static str) -> (&'static str, &'static str) {
    let split = |prefix| Some((prefix, name.strip_prefix(prefix)?));
    ["MPIX_", "OMPI_"].into_iter().find_map(split).unwrap_or(("MPI_", name))
}

fn list(items: impl IntoIterator<Item = String>) -> String {
    items.into_iter().collect::<Vec<_>>().join(", ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn has_the_functions_of_the_standard_abi() {
        let table = Table::load();
        // The ABI leaves out the conversions that involve `MPI_Fint` on the C side.
        let outside = ["_c2f", "_f2c", "_c2f08", "_f082c"];
        let inside =
            table.c_procedures().filter(|procedure| !outside.iter().any(|end| procedure.name.ends_with(end)));
        let inside = inside.filter(|procedure| !["removed", "extensions"].contains(&procedure.chapter));
        assert_eq!(inside.flat_map(Procedure::forms).count(), 664);
    }

    #[test]
    fn names_what_is_wrong_in_a_line() {
        let error = |line| Procedure::parse("p2p", line).err().unwrap();
        assert_eq!(error("Send(bufer buf)"), "`bufer` is not a kind");
        assert_eq!(error("Send(int n) warm"), "`warm` is not a mark");
        assert_eq!(error("Send(int a[m], int n)"), "`m` is not a parameter");
    }
}
