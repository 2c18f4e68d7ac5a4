//! The generators of the Fortran bindings. Where one takes `integer`, that is the size of a default integer.

mod constants;
mod descriptions;
mod entries;
mod foreign;
mod interfaces;
mod module_symbols;
mod modules;
mod sentinels;

pub use constants::header;
pub use entries::entry_points;
pub(crate) use foreign::of_layer;
pub use modules::modules;

use crate::{Form, Mark, Parameter, Procedure, Table, list};

/// The kinds of handle that Fortran has.
const HANDLES: &[&str] = &[
    "Comm",
    "Datatype",
    "Errhandler",
    "File",
    "Group",
    "Info",
    "Message",
    "Op",
    "Request",
    "Session",
    "Win",
];

/// A module, or for `Mpi` also `mpif.h`.
#[derive(Clone, Copy, PartialEq)]
enum Module {
    Mpi,
    F08,
}

impl Module {
    fn has(self, procedure: &Procedure) -> bool {
        !(procedure.is(Mark::COnly) || self == Self::F08 && procedure.is(Mark::NoF08))
    }

    /// The procedures that it has.
    fn procedures(self, table: &Table) -> impl Iterator<Item = &Procedure> {
        table.procedures.iter().filter(move |procedure| self.has(procedure))
    }

    /// The standard's specific name.
    fn specific(self, procedure: &Procedure, form: Form) -> String {
        procedure.c_name(form)
            + match (self, takes_descriptors(procedure)) {
                (Self::Mpi, false) => "",
                (Self::Mpi, true) => "_fts",
                (Self::F08, false) => "_f08",
                (Self::F08, true) => "_f08ts",
            }
    }
}

/// Whether the modules bind it to C, so that its buffers arrive as descriptors.
///
/// Without `bind(C)`, gfortran would copy a section of components, such as `grid(1, :)%x`.
fn takes_descriptors(procedure: &Procedure) -> bool {
    procedure.parameters.iter().any(is_buffer)
}

fn is_buffer(parameter: &Parameter) -> bool {
    matches!(parameter.kind.name, "buffer" | "memory")
}

/// Whether it is the address of a buffer that is being detached.
fn is_detached_buffer(parameter: &Parameter) -> bool {
    parameter.name == "buffer_addr"
}

/// Whether the `mpi` module has a second form of it, for `type(c_ptr)`.
fn has_pointer_form(procedure: &Procedure) -> bool {
    procedure.parameters.iter().any(|parameter| parameter.name == "baseptr")
}

fn is_passed(parameter: &Parameter) -> bool {
    !matches!(parameter.kind.name, "argc" | "argv")
}

fn has_ierror(procedure: &Procedure) -> bool {
    procedure.returns.is_none() && !matches!(procedure.name, "Pcontrol" | "F_sync_reg")
}

/// The `_c` procedures whose callbacks have other types, and which the standard therefore names apart.
fn takes_callback(procedure: &Procedure) -> bool {
    procedure.parameters.iter().any(|parameter| parameter.kind.shape == crate::Shape::Callback)
}
