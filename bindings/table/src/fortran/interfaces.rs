//! The interface body of one form of a procedure or a callback.

use super::{Module, has_ierror, is_buffer, is_detached_buffer, is_passed, takes_descriptors};
use crate::{Direction, Form, Kind, Mark, Parameter, Procedure, Shape};

/// A procedure as one module declares it.
#[derive(Clone, Copy)]
pub(super) struct Interface<'a> {
    pub procedure: &'a Procedure,
    pub form: Form,
    pub module: Module,
    pub integer: usize,
    /// Whether an address is a `type(c_ptr)`.
    pub pointers: bool,
}

impl Interface<'_> {
    pub fn body(self, name: &str) -> String {
        let Self { procedure, integer, .. } = self;
        let mut names: Vec<_> = self.parameters().map(|parameter| parameter.name).collect();
        let mut declarations = self.declarations();
        if has_ierror(procedure) {
            let is_optional = self.module == Module::F08 && !procedure.is(Mark::Callback);
            names.push("ierror");
            let attributes = if is_optional { ", optional, intent(out)" } else { "" };
            declarations += &format!("      integer({integer}){attributes} :: ierror\n");
        }
        let unit = match procedure.returns.filter(|kind| kind.name != "void") {
            Some(kind) => {
                declarations += &format!("      {} :: {name}\n", self.kind(kind));
                "function"
            }
            None => "subroutine",
        };
        // No line may be longer than 132 characters.
        let names = names.chunks(5).map(|line| line.join(", ")).collect::<Vec<_>>().join(", &\n        ");
        let binding =
            self.label().map_or(String::new(), |label| format!(" &\n        bind(C, name=\"{label}\")"));
        format!("    {unit} {name}({names}){binding}\n      import\n{declarations}    end {unit}\n")
    }

    /// The name of its symbol, if it is bound to C.
    pub fn label(self) -> Option<String> {
        takes_descriptors(self.procedure).then(|| self.module.specific(self.procedure, self.form))
    }

    pub fn declarations(self) -> String {
        self.parameters().map(|parameter| format!("      {}\n", self.declaration(parameter))).collect()
    }

    fn parameters(&self) -> impl Iterator<Item = &Parameter> {
        self.procedure.parameters_of(self.form).filter(|parameter| is_passed(parameter))
    }

    fn declaration(self, parameter: &Parameter) -> String {
        let Parameter { name, kind, direction, .. } = *parameter;
        let is_f08 = self.module == Module::F08;
        if kind.shape == Shape::Callback {
            return if is_f08 {
                format!("procedure({}) :: {name}", kind.c_type(self.form))
            } else {
                format!("external :: {name}")
            };
        }
        if is_detached_buffer(parameter) && !is_f08 {
            return format!("type(*), dimension(..) :: {name}");
        }
        let intent = match direction {
            // The standard's callbacks have none, and a program's must be declared alike.
            _ if self.procedure.is(Mark::Callback) => "",
            Direction::In if kind.name == "memory" || name == "location" => "",
            Direction::In | Direction::Ref => ", intent(in)",
            // These may be sentinels, or keep part of their value.
            _ if !is_f08 || is_buffer(parameter) || matches!(kind.name, "status" | "weight") => "",
            _ if name == "array_of_errcodes" => "",
            Direction::Out => ", intent(out)",
            Direction::InOut => ", intent(inout)",
        };
        format!(
            "{}{intent}{} :: {name}{}",
            self.kind(kind),
            self.attributes(parameter),
            self.bounds(parameter)
        )
    }

    fn attributes(self, parameter: &Parameter) -> &'static str {
        let is_packed = match parameter.name {
            "outbuf" => self.procedure.name.starts_with("Pack"),
            "inbuf" => self.procedure.name.starts_with("Unpack"),
            _ => false,
        };
        match parameter.kind.name {
            "pointer" => ", value",
            // Packed bytes have no datatype to describe a section with, so the compiler copies one.
            _ if is_packed => ", contiguous",
            // Without `target`, gfortran takes it that the address is not kept after the call.
            _ if is_buffer(parameter)
                && (parameter.asynchronous || self.procedure.chapter == "partitioned") =>
            {
                ", asynchronous, target"
            }
            _ => "",
        }
    }

    fn kind(self, kind: Kind) -> String {
        let is_f08 = self.module == Module::F08;
        match (kind.name, kind.shape) {
            ("buffer" | "memory", _) => "type(*)".into(),
            ("string" | "strings" | "string_lists", _) => "character(*)".into(),
            ("logical" | "any_logical", _) => format!("logical({})", self.integer),
            ("double", _) => "real(8)".into(),
            ("pointer", _) => "type(c_ptr)".into(),
            ("address", _) if self.pointers => "type(c_ptr)".into(),
            ("f08_status", _) => "type(MPI_Status)".into(),
            ("status", _) if is_f08 => "type(MPI_Status)".into(),
            (_, Shape::Handle(name)) if is_f08 => format!("type({name})"),
            _ => format!("integer({})", if is_wide(kind, self.form) { 8 } else { self.integer }),
        }
    }

    fn bounds(self, parameter: &Parameter) -> &'static str {
        match (parameter.kind.name, parameter.length.is_some()) {
            ("buffer" | "memory", _) => "(..)",
            ("string", _) => "",
            ("strings", _) => "(*)",
            ("string_lists", _) => "(count, *)",
            ("range", _) => "(3, *)",
            ("f_status", _) => "(MPI_STATUS_SIZE)",
            ("status", false) if self.module == Module::Mpi => "(MPI_STATUS_SIZE)",
            ("status", true) if self.module == Module::Mpi => "(MPI_STATUS_SIZE, *)",
            (_, true) => "(*)",
            (_, false) => "",
        }
    }
}

/// Whether it is an integer of 8 bytes whatever the default is.
pub(super) fn is_wide(kind: Kind, form: Form) -> bool {
    matches!(kind.name, "address" | "attribute" | "state")
        || !kind.name.starts_with("int_")
            && matches!(kind.c_type(form).as_str(), "MPI_Aint" | "MPI_Count" | "MPI_Offset")
}
