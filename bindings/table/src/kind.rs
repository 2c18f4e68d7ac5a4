//! What a parameter means, and so its type in each language.

use crate::Form;

/// A kind of parameter. Kinds with one C type differ where Fortran or another ABI treats them differently.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Kind {
    /// The name in the table.
    pub name: &'static str,
    /// How C passes it.
    pub shape: Shape,
}

/// How C passes a kind, with the C types involved.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shape {
    /// A number.
    Number(&'static str),
    /// A number that is wider in the large-count form.
    Widening(&'static str, &'static str),
    /// A handle of an MPI object.
    Handle(&'static str),
    /// A pointer to this type in every direction, `const` as an input.
    Pointee(&'static str),
    /// Exactly this type, in every direction.
    Fixed(&'static str),
    /// A pointer to a user's function, whose type is the callback of the kind's name.
    Callback,
}

/// The callbacks that have a large-count form.
const WIDENING_CALLBACKS: &[&str] = &["User_function", "Datarep_conversion_function"];

impl Kind {
    pub(crate) fn parse(name: &'static str) -> Result<Self, String> {
        use Shape::*;
        let shape = match name {
            // `index` counts from 1 in Fortran. `weight` arrays may be MPI_UNWEIGHTED or MPI_WEIGHTS_EMPTY.
            "int" | "logical" | "index" | "weight" => Number("int"),
            // Numbers whose named values differ between ABIs.
            "rank" | "tag" | "error" | "keyval" | "thread_level" | "comparison" | "topology"
            | "split_type" | "combiner" | "typeclass" | "order" | "distribution" | "darg" | "lock_type"
            | "assert" | "amode" | "whence" | "verbosity" | "bind" | "scope" | "pvar_class" => Number("int"),
            "cb_safety" => Number("MPI_T_cb_safety"),
            "source_order" => Number("MPI_T_source_order"),
            "fint" => Number("MPI_Fint"),
            // With `int_`, it is a default integer in Fortran.
            "aint" | "int_aint" => Number("MPI_Aint"),
            "offset" => Number("MPI_Offset"),
            "count64" => Number("MPI_Count"),
            "double" => Number("double"),
            "count" => Widening("int", "MPI_Count"),
            "displ" => Widening("int", "MPI_Aint"),
            "span" => Widening("MPI_Aint", "MPI_Count"),

            "comm" => Handle("MPI_Comm"),
            "datatype" => Handle("MPI_Datatype"),
            "errhandler" => Handle("MPI_Errhandler"),
            "file" => Handle("MPI_File"),
            "group" => Handle("MPI_Group"),
            "info" => Handle("MPI_Info"),
            "message" => Handle("MPI_Message"),
            "op" => Handle("MPI_Op"),
            "request" => Handle("MPI_Request"),
            "session" => Handle("MPI_Session"),
            "win" => Handle("MPI_Win"),
            "enum" => Handle("MPI_T_enum"),
            "cvar" => Handle("MPI_T_cvar_handle"),
            "pvar" => Handle("MPI_T_pvar_handle"),
            "pvar_session" => Handle("MPI_T_pvar_session"),
            "event_instance" => Handle("MPI_T_event_instance"),
            "event_registration" => Handle("MPI_T_event_registration"),

            // Data of any type. `memory` is an input that MPI may later write to, or free.
            "buffer" => Pointee("void"),
            "memory" => Fixed("void *"),
            // Where MPI stores a pointer: TYPE(C_PTR) or an address-sized integer in Fortran.
            "address" => Fixed("void *"),
            // A plain pointer: TYPE(C_PTR), VALUE in Fortran.
            "pointer" => Fixed("void *"),
            // Address-sized integers in Fortran, or default ones with `int_`.
            "attribute" | "int_attribute" | "state" | "int_state" => Fixed("void *"),
            // A Fortran LOGICAL of any size.
            "any_logical" => Fixed("void *"),
            "string" => Pointee("char"),
            "strings" => Fixed("char **"),
            "string_lists" => Fixed("char ***"),
            "status" => Pointee("MPI_Status"),
            "f_status" => Pointee("MPI_Fint"),
            "f08_status" => Pointee("MPI_F08_status"),
            // The first rank, the last rank and the stride.
            "range" => Number("int[3]"),
            // The arguments of `main`, which Fortran does not pass.
            "argc" => Number("int"),
            "argv" => Number("char **"),
            "void" => Fixed("void"),
            _ if name.ends_with("_function") => Callback,
            _ => return Err(format!("`{name}` is not a kind")),
        };
        Ok(Self { name, shape })
    }

    /// Whether a parameter of this kind gives its procedure a large-count form.
    pub fn widens(self) -> bool {
        matches!(self.shape, Shape::Widening(..)) || WIDENING_CALLBACKS.contains(&self.name)
    }

    /// The C type, before any pointer that the direction or a length adds.
    pub fn c_type(self, form: Form) -> String {
        match (self.shape, form) {
            (Shape::Widening(narrow, _), Form::Plain) => narrow.into(),
            (Shape::Widening(_, wide), Form::Large) => wide.into(),
            (Shape::Callback, Form::Large) if self.widens() => format!("MPI_{}_c", self.name),
            (Shape::Callback, _) => format!("MPI_{}", self.name),
            (Shape::Number(name) | Shape::Handle(name) | Shape::Pointee(name) | Shape::Fixed(name), _) => {
                name.into()
            }
        }
    }
}
