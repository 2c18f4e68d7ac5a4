//! `mpi.h`.

use std::collections::BTreeSet;

use crate::{Abi, Constant, Direction, Form, Mark, Parameter, Procedure, Shape, Table, Value};

/// The types that the standard makes enumerations.
const ENUMERATIONS: &[&str] = &["MPI_T_cb_safety", "MPI_T_source_order"];

/// The text of `mpi.h`.
pub fn header(table: &Table) -> String {
    let types = match table.abi {
        Abi::Standard => format!("{}\n{}", include_str!("../../abis/standard/types.h"), handle_types(table)),
        Abi::Mpich => include_str!("../../abis/mpich/types.h").into(),
        Abi::Ompi => include_str!("../../abis/ompi/types.h").into(),
    };
    let named: Vec<_> = table.named_constants().collect();
    let mut sections = vec![types];
    sections.extend(named.chunk_by(|a, b| a.group == b.group).map(constants));
    if !named.iter().any(|constant| constant.c_type == ENUMERATIONS[0]) {
        sections.push(ENUMERATIONS.iter().map(|name| format!("typedef int {name};\n")).collect());
    }
    sections.push(each_form(&table.callbacks, |callback, form| {
        format!("typedef {};\n", prototype(callback, form, &format!("({})", callback.c_name(form))))
    }));
    sections.push(symbols(&named));
    for prefix in ["", "P"] {
        sections.push(each_form(table.c_procedures(), |procedure, form| {
            format!("{};\n", prototype(procedure, form, &format!("{prefix}{}", procedure.c_name(form))))
        }));
    }
    let template = include_str!("mpi.h.in").replace("@VERSION@", env!("CARGO_PKG_VERSION"));
    sections.retain(|section| !section.is_empty());
    template.replace("@ABI@", table.abi.title()).replace("@DECLARATIONS@", &sections.join("\n"))
}

/// The text of `mpi-ext.h`.
pub fn extensions_header() -> &'static str {
    include_str!("mpi-ext.h")
}

/// Declares the objects and functions that constants stand for.
fn symbols(constants: &[&Constant]) -> String {
    let mut declared = BTreeSet::new();
    let declare = |constant: &&Constant| match constant.value {
        Value::Object(name, _) if declared.insert(name) => {
            Some(format!("extern struct ferry_object {name};\n"))
        }
        Value::Function(name) if declared.insert(name) => {
            Some(format!("{} {name};\n", constant.c_type.trim_end_matches(" *")))
        }
        _ => None,
    };
    constants.iter().filter_map(declare).collect()
}

fn handle_types(table: &Table) -> String {
    let parameters = table.procedures.iter().flat_map(|procedure| &procedure.parameters);
    let names = parameters.filter_map(|parameter| match parameter.kind.shape {
        Shape::Handle(name) => name.strip_prefix("MPI_"),
        _ => None,
    });
    BTreeSet::from_iter(names)
        .iter()
        .map(|name| format!("typedef struct MPI_ABI_{name} *MPI_{name};\n"))
        .collect()
}

fn constants(group: &[&Constant]) -> String {
    let c_type = group[0].c_type;
    if ENUMERATIONS.contains(&c_type) {
        let members: Vec<_> =
            group.iter().map(|Constant { name, value, .. }| format!("    MPI_{name} = {value}")).collect();
        return format!("typedef enum {c_type} {{\n{}\n}} {c_type};\n", members.join(",\n"));
    }
    let define = |Constant { prefix, name, value, c_type, .. }: &&Constant| match (*c_type, value) {
        ("int", Value::Number(0..)) => format!("#define {prefix}{name} {value}\n"),
        ("int", _) => format!("#define {prefix}{name} ({value})\n"),
        _ => format!("#define {prefix}{name} (({c_type}){value})\n"),
    };
    group.iter().map(define).collect()
}

fn each_form<'a>(
    procedures: impl IntoIterator<Item = &'a Procedure>,
    line: impl Fn(&Procedure, Form) -> String,
) -> String {
    let forms =
        procedures.into_iter().flat_map(|procedure| procedure.forms().map(move |form| (procedure, form)));
    forms.map(|(procedure, form)| line(procedure, form)).collect()
}

fn prototype(procedure: &Procedure, form: Form, name: &str) -> String {
    let mut parameters: Vec<_> =
        procedure.parameters_of(form).map(|parameter| declaration(parameter, form)).collect();
    if procedure.is(Mark::Variadic) {
        parameters.push("...".into());
    } else if parameters.is_empty() {
        parameters.push("void".into());
    }
    let returns = procedure.returns.map_or("int".into(), |kind| kind.c_type(form));
    format!("{returns} {name}({})", parameters.join(", "))
}

/// Arrays are declared as pointers: with `[]`, GCC warns that `MPI_STATUSES_IGNORE` or `MPI_UNWEIGHTED` is too short.
fn declaration(parameter: &Parameter, form: Form) -> String {
    let Parameter { name, kind, direction, length, .. } = parameter;
    let base = kind.c_type(form);
    let constant = if *direction == Direction::In { "const " } else { "" };
    let declared = match kind.shape {
        _ if kind.name == "range" => return format!("int {name}[][3]"),
        Shape::Fixed(_) => base,
        Shape::Callback => format!("{base} *"),
        Shape::Pointee(_) => format!("{constant}{base} *"),
        _ if length.is_some() || *direction != Direction::In => format!("{constant}{base} *"),
        _ => base,
    };
    format!("{declared} {name}").replace("* ", "*")
}
