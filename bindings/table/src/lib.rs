//! The table of MPI's procedures and constants, from which every binding is generated.
//!
//! `procedures/` has a file for each chapter and a line for each procedure (see [`Procedure`]).
//! `constants.txt` has the values of the standard ABI.

#![forbid(unsafe_code)]

pub mod c;
mod constant;
pub mod fortran;
mod kind;
mod procedure;

pub use constant::Constant;
pub use kind::{Kind, Shape};
pub use procedure::{Direction, Form, Length, Mark, Parameter, Procedure};

/// Everything that a binding offers.
pub struct Table {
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
    processes rma external io tool handles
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
            procedures,
            callbacks,
            constants: constants.unwrap_or_else(|error| panic!("constants.txt: {error}")),
        }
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
