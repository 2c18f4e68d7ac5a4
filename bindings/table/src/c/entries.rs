//! The Rust source that the C library includes: its entry points, constants and callback types.

use super::Glue;
use super::call::call;
use super::glue::Function;
use crate::{Constant, Direction, Form, Kind, Mark, Parameter, Procedure, Shape, Table};

/// `MPI_x` and `PMPI_x` for every form of every procedure.
///
/// # Panics
/// If some glue is missing, or has the wrong number of parameters.
pub fn entry_points(table: &Table, glue: &Glue) -> String {
    let mut source = String::new();
    for procedure in table.c_procedures() {
        for form in procedure.forms() {
            let name = procedure.c_name(form);
            let declare =
                |parameter: &Parameter| format!("r#{}: {}", parameter.name, rust_type(parameter, form));
            let parameters = list(procedure.parameters_of(form).map(declare));
            let arguments =
                list(procedure.parameters_of(form).map(|parameter| format!("r#{}", parameter.name)));
            let signature = format!("({parameters}) -> {}", return_type(procedure, form));
            let mut body = body(procedure, form, glue.find(procedure));
            if let Some(first) = glue.find_at_once(procedure) {
                body = format!("call_at_once(|| {}, move || {body})", call(procedure, form, first).0);
            }
            // Both names jump to one private function. If MPI_x called PMPI_x, it would go through the
            // dynamic linker's table.
            source += &format!(
                "#[inline(never)]\nunsafe extern \"C\" fn shared_{name}{signature} {{\n    {body}\n}}\n"
            );
            for prefix in ["", "P"] {
                source += &format!(
                    "#[unsafe(no_mangle)]\npub unsafe extern \"C\" fn {prefix}{name}{signature} {{ shared_{name}({arguments}) }}\n"
                );
            }
        }
    }
    source
}

/// Each constant without its `MPI_`: an integer as such, and a handle or a pointer as its address.
pub fn rust_constants(table: &Table) -> String {
    let declare = |Constant { name, value, c_type, .. }: &Constant| {
        let rust_type = match *c_type {
            "int" | "MPI_T_cb_safety" | "MPI_T_source_order" => "i32",
            "MPI_Offset" => "i64",
            _ => "usize",
        };
        let escape = if name.starts_with(char::is_numeric) { "_" } else { "" };
        format!("pub const {escape}{name}: {rust_type} = {value};\n")
    };
    table.constants.iter().map(declare).collect()
}

/// A type for each callback, as `UserFunctionC` for `MPI_User_function_c`.
pub fn callback_types(table: &Table) -> String {
    let mut source = String::new();
    for callback in &table.callbacks {
        for form in callback.forms() {
            let name: String = callback
                .c_name(form)
                .split('_')
                .skip(1)
                .map(|word| word[..1].to_uppercase() + &word[1..])
                .collect();
            let parameters = callback.parameters_of(form).map(|parameter| rust_type(parameter, form));
            let parameters = list(parameters.chain(callback.is(Mark::Variadic).then(|| "...".into())));
            source += &format!(
                "pub type {name} = unsafe extern \"C\" fn({parameters}) -> {};\n",
                return_type(callback, form)
            );
        }
    }
    source
}

fn body(procedure: &Procedure, form: Form, glue: Option<&Function>) -> String {
    let name = procedure.c_name(form);
    if procedure.is(Mark::Cast) {
        return format!("r#{}.into()", procedure.parameters[0].name);
    }
    let glue = glue
        .unwrap_or_else(|| panic!("{name} has no glue: write `pub fn {}`", procedure.name.to_lowercase()));

    if procedure.returns.is_some() {
        return format!(
            "{}({})",
            glue.path,
            list(procedure.parameters.iter().map(|parameter| format!("r#{}", parameter.name)))
        );
    }
    let (call, needs_runtime) = call(procedure, form, glue);
    let owner = if procedure.chapter == "tool" { "Scope::Tool".into() } else { owner(procedure) };
    match (needs_runtime, procedure.is(Mark::Hot)) {
        (true, true) => format!("call_hot({name:?}, {owner}, |rt| {call})"),
        (true, false) => format!("call({name:?}, {owner}, &|rt| {call})"),
        (false, _) => format!("call_outside({name:?}, {owner}, &|| {call})"),
    }
}

/// The expression for the object whose error handler gets the procedure's errors.
fn owner(procedure: &Procedure) -> String {
    let inputs = procedure.parameters.iter().filter(|parameter| parameter.direction != Direction::Out);
    let mut objects = inputs.filter_map(|parameter| {
        let object = ["Comm", "Win", "File", "Session"]
            .into_iter()
            .find(|object| object.eq_ignore_ascii_case(parameter.kind.name))?;
        Some(match parameter.direction {
            Direction::In => format!("Scope::Of(HandlerKind::{object}, r#{}.0)", parameter.name),
            _ => format!(
                "r#{}.as_ref().map_or(Scope::None, |handle| Scope::Of(HandlerKind::{object}, handle.0))",
                parameter.name
            ),
        })
    });
    match objects.next() {
        Some(owner) if procedure.name != "File_open" => owner,
        _ if procedure.chapter == "io" => "Scope::Of(HandlerKind::File, constants::FILE_NULL)".into(),
        _ => given_handler(procedure).unwrap_or("Scope::None".into()),
    }
}

/// The same for a constructor that has no parent object, and is given the new one's handler.
fn given_handler(procedure: &Procedure) -> Option<String> {
    let find = |kind: &str, direction| {
        procedure
            .parameters
            .iter()
            .find(|it| it.kind.name.eq_ignore_ascii_case(kind) && it.direction == direction)
    };
    let made = ["Comm", "Session"].into_iter().find(|object| find(object, Direction::Out).is_some())?;
    Some(format!("Scope::Given(HandlerKind::{made}, r#{}.typed())", find("errhandler", Direction::In)?.name))
}

fn return_type(procedure: &Procedure, form: Form) -> &'static str {
    procedure.returns.map_or("i32", |kind| base_type(kind, form))
}

fn rust_type(parameter: &Parameter, form: Form) -> String {
    let base = base_type(parameter.kind, form);
    match (parameter.kind.shape, parameter.direction) {
        (Shape::Fixed(_) | Shape::Callback, _) => base.into(),
        (Shape::Number(_) | Shape::Widening(..) | Shape::Handle(_), Direction::In)
            if parameter.length.is_none() =>
        {
            base.into()
        }
        (_, Direction::In) => format!("*const {base}"),
        _ => format!("*mut {base}"),
    }
}

fn base_type(kind: Kind, form: Form) -> &'static str {
    match (kind.shape, kind.c_type(form).as_str()) {
        (Shape::Handle(_), _) => "RawHandle",
        (Shape::Callback, _) => "Function",
        (Shape::Pointee(_), "void") => "c_void",
        (Shape::Pointee(_), "char") => "c_char",
        // The statuses of C and of both Fortran bindings have one layout.
        (Shape::Pointee(_), _) => "Status",
        (_, "void") => "()",
        (_, "void *") => "*mut c_void",
        (_, "char **") => "*mut *mut c_char",
        (_, "char ***") => "*mut *mut *mut c_char",
        (_, "int[3]") => "[i32; 3]",
        (_, "double") => "f64",
        (_, "MPI_Aint") => "isize",
        (_, "MPI_Count" | "MPI_Offset") => "i64",
        _ => "i32",
    }
}

pub(super) fn list(items: impl Iterator<Item = String>) -> String {
    items.collect::<Vec<_>>().join(", ")
}
