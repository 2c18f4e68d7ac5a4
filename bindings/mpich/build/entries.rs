//! The exported functions. Each is one line that hands its arguments to a plan.

use ferry_table::{Form, Mark, Procedure, Table};

use crate::groups::Groups;
use crate::rules::Call;
use crate::{list, words};

/// The functions that do more than a plan can say, by the end of the procedure's name. The first match wins.
const SPECIAL: &[(&str, &str)] = &[
    ("Abi_get_version", "special::abi_version"),
    ("Attr_get", "special::get_attribute"),
    ("_get_attr", "special::get_attribute"),
    ("Buffer_detach", "special::detach"),
    ("_detach_buffer", "special::detach"),
    ("Comm_spawn", "special::spawn"),
    ("Comm_spawn_multiple", "special::spawn"),
    ("File_set_view", "special::set_view"),
    ("T_event_handle_alloc", "special::watch_event"),
    ("T_pvar_handle_alloc", "special::watch_variable"),
    ("Type_get_contents", "special::contents"),
    ("Comm_create_errhandler", "stateless::create_errhandler::<0, i32>"),
    ("Win_create_errhandler", "stateless::create_errhandler::<1, i32>"),
    ("File_create_errhandler", "stateless::create_errhandler::<2, i64>"),
    ("Session_create_errhandler", "stateless::create_errhandler::<3, i32>"),
    ("Op_create", "stateless::create_op"),
    ("Keyval_create", "stateful::create_keyval"),
    ("_create_keyval", "stateful::create_keyval"),
    ("T_event_register_callback", "events::register"),
    ("T_event_handle_free", "events::free"),
    ("T_event_set_dropped_handler", "events::set_dropped"),
    ("Grequest_start", "stateful::start_request"),
    ("Register_datarep", "stateful::register_datarep"),
];

/// Other names under which MPICH offers a procedure.
const ALIASES: &[(&str, &str)] = &[
    ("MPI_Get_address", "MPI_Address"),
    ("MPI_Comm_create_errhandler", "MPI_Errhandler_create"),
    ("MPI_Comm_get_errhandler", "MPI_Errhandler_get"),
    ("MPI_Comm_set_errhandler", "MPI_Errhandler_set"),
    ("MPI_Type_create_hindexed", "MPI_Type_hindexed"),
    ("MPI_Type_create_hvector", "MPI_Type_hvector"),
    ("MPI_Type_create_struct", "MPI_Type_struct"),
    ("MPI_Remove_error_class", "MPIX_Delete_error_class"),
    ("MPI_Remove_error_code", "MPIX_Delete_error_code"),
    ("MPI_Remove_error_string", "MPIX_Delete_error_string"),
];

pub fn source(table: &Table, groups: &Groups) -> String {
    let mut source = String::new();
    for procedure in table.c_procedures() {
        for form in procedure.forms() {
            source += &entry(&Call { procedure, form }, groups);
        }
    }
    for name in words(include_str!("../extensions.txt")) {
        source += &export(name, "() -> Word", &format!("stateless::refuse(c{name:?})"));
    }
    source
}

fn entry(call: &Call, groups: &Groups) -> String {
    let (procedure, name) = (call.procedure, &*call.procedure.c_name(call.form));
    let rules = call.rules(groups);
    let arguments = list((0..rules.len()).map(|index| format!("a{index}")));
    let parameters = list((0..rules.len()).map(|index| format!("a{index}: Word")));
    if procedure.is(Mark::Cast) {
        // MPICH's handles are the same numbers in C and in Fortran.
        return export(name, "(a0: i32) -> Word", "a0 as Word");
    }
    let plan = format!("PLAN_{name}");
    let mut source = format!("static {plan}: Plan = Plan::new(c\"P{name}\", &[{}]);\n", rules.join(", "));
    let returns = if procedure.returns.is_some_and(|kind| kind.name == "double") { "f64" } else { "Word" };
    let body = if procedure.returns.is_some() {
        format!("{plan}.target::<unsafe extern \"C\" fn({parameters}) -> {returns}>()({arguments})")
    } else if procedure.is(Mark::Hot) && call.form == Form::Plain {
        let steps = list(rules.iter().enumerate().map(|(index, rule)| format!("a{index} s{index} {rule}")));
        format!("forward_inline!({plan}, {steps})")
    } else {
        format!("{}(&{plan}, &[{arguments}])", special(procedure).unwrap_or("Plan::forward"))
    };
    let aliases = ALIASES.iter().filter(|(own, _)| *own == name).map(|(_, alias)| *alias);
    for name in aliases.chain([name]) {
        source += &export(name, &format!("({parameters}) -> {returns}"), &body);
    }
    source
}

fn special(procedure: &Procedure) -> Option<&'static str> {
    SPECIAL.iter().find(|(end, _)| procedure.name.ends_with(end)).map(|(_, function)| *function)
}

/// A function under its own name and its profiling name.
fn export(name: &str, signature: &str, body: &str) -> String {
    let function = |name: &str| {
        format!("#[unsafe(no_mangle)] pub unsafe extern \"C\" fn {name}{signature} {{ {body} }}\n")
    };
    function(name) + &function(&format!("P{name}"))
}
