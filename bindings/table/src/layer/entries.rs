//! The exported functions. Each is one line that hands its arguments to a plan.

use super::rules::Call;
use super::{arguments, export, export_both, groups, parameters, quick};
use crate::{Extension, Form, Mark, Procedure, Table, list};

/// The functions that do more than a plan can say, by the end of the procedure's name. The first match wins.
const SPECIAL: &[(&str, &str)] = &[
    ("Abi_get_version", "special::abi_version"),
    ("Get_version", "special::version"),
    ("Attr_get", "special::get_attribute"),
    ("_get_attr", "special::get_attribute"),
    ("Buffer_detach", "special::detach"),
    ("_detach_buffer", "special::detach"),
    ("Comm_spawn", "special::spawn"),
    ("Comm_spawn_multiple", "special::spawn"),
    ("T_event_handle_alloc", "special::watch_event"),
    ("T_pvar_handle_alloc", "special::watch_variable"),
    ("Type_get_contents", "special::contents"),
    ("Errhandler_create", "stateless::create_errhandler::<0, false>"),
    ("Comm_create_errhandler", "stateless::create_errhandler::<0, false>"),
    ("Win_create_errhandler", "stateless::create_errhandler::<1, false>"),
    ("File_create_errhandler", "stateless::create_errhandler::<2, false>"),
    ("Session_create_errhandler", "stateless::create_errhandler::<3, false>"),
    ("Op_create", "stateless::create_op::<false>"),
    ("Keyval_create", "stateful::create_keyval"),
    ("_create_keyval", "stateful::create_keyval"),
    ("T_event_register_callback", "events::register"),
    ("T_event_handle_free", "events::free"),
    ("T_event_set_dropped_handler", "events::set_dropped"),
    ("Grequest_start", "stateful::start_request"),
    ("Register_datarep", "stateful::register_datarep"),
];

/// The plans, and the entry points that are the same in every layer.
pub fn shared_entries(table: &Table) -> String {
    Call::all(table).map(|call| entry(&call)).collect()
}

fn entry(call: &Call) -> String {
    let (procedure, name, rules) = (call.procedure, &*call.name(), call.rules());
    let (arity, arguments) = (rules.len(), arguments(rules.len()));
    if procedure.is(Mark::Cast) {
        let (function, kind) = match procedure.returns.filter(|kind| groups::HANDLES.contains(&kind.name)) {
            Some(kind) => ("to_c", kind),
            None => ("to_fortran", procedure.parameters[0].kind),
        };
        return export_both(
            name,
            1,
            "Word",
            &format!("fortran::{function}({}, a0)", groups::path(kind.name)),
        );
    }
    let plan = format!("PLAN_{name}");
    let rules = list(rules.iter().map(ToString::to_string));
    let source = format!("pub static {plan}: Plan = Plan::new(c\"P{name}\", &[{rules}]);\n");
    let returns = returns(procedure);
    let body = if procedure.returns.is_some() {
        format!("{plan}.target::<unsafe extern \"C\" fn({}) -> {returns}>()({arguments})", parameters(arity))
    } else {
        format!("{}(&{plan}, &[{arguments}])", special(procedure).unwrap_or("Plan::forward"))
    };
    source
        + &if quick::is_quick(procedure) {
            let parameters = parameters(arity);
            format!(
                "#[cold] #[inline(never)] pub unsafe extern \"C\" fn general_{name}({parameters}) -> i32 {{ {body} }}\n"
            )
        } else {
            export_both(name, arity, returns, &body)
        }
}

/// The functions that only this table's ABI has.
pub fn extensions(table: &Table) -> String {
    let entry = |Extension { name, same_as }| {
        let Some(procedure) = same_as.and_then(|other| table.find(other)) else {
            let export =
                if name.starts_with("MPI") && !name.starts_with("MPII") { export_both } else { export };
            return export(name, 0, "i32", &format!("refuse(c{name:?})"));
        };
        let arity = procedure.parameters_of(Form::Plain).count();
        let body = format!("shared::PLAN_{}.forward(&[{}])", procedure.c_name(Form::Plain), arguments(arity));
        export_both(name, arity, "i32", &body)
    };
    table.extensions().map(entry).collect()
}

fn returns(procedure: &Procedure) -> &'static str {
    match procedure.returns.map(|kind| kind.name) {
        Some("double") => "f64",
        Some("aint") => "Word",
        _ => "i32",
    }
}

fn special(procedure: &Procedure) -> Option<&'static str> {
    SPECIAL.iter().find(|(end, _)| procedure.name.ends_with(end)).map(|(_, function)| *function)
}
