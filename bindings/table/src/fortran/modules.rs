//! The source of the `mpi` and `mpi_f08` modules. They hold no code, only interfaces and constants.

use super::interfaces::Interface;
use super::sentinels::sentinels;
use super::{HANDLES, Module, constants, has_pointer_form, takes_callback};
use crate::{Form, Procedure, Table};

/// One file with both modules, the one that they share, and those of the extensions.
pub fn modules(table: &Table, integer: usize) -> String {
    let mut text = format!(
        "! The modules of Ferry, for default integers of {integer} bytes. `mpifort --build-modules` compiles them.\n\
         ! @generated from the table of procedures.\n"
    );
    let shared =
        constants::numbers(table, integer) + &constants::support(integer, true) + &types(table, integer);
    text += &format!("module ferry_mpi_types\n  implicit none\n{shared}end module\n");
    for (module, name) in [(Module::Mpi, "mpi"), (Module::F08, "mpi_f08")] {
        let interface =
            |procedure, form| Interface { procedure, form, module, integer, pointers: module == Module::F08 };
        text += &format!(
            "\nmodule {name}\n  use, intrinsic :: iso_c_binding, only: c_ptr\n  use ferry_mpi_types\n  implicit none\n  private :: c_ptr\n"
        );
        text += &constants::handles(table, integer, module);
        text += &sentinels(table.abi, integer, module);
        if table.constants.iter().any(|constant| constant.name == "BUFFER_AUTOMATIC") {
            text += "      target MPI_BUFFER_AUTOMATIC\n";
        }
        for callback in
            table.callbacks.iter().filter(|callback| module == Module::F08 && module.has(callback))
        {
            let bodies = callback.forms().map(|form| interface(callback, form).body(&callback.c_name(form)));
            text += &format!("  abstract interface\n{}  end interface\n", bodies.collect::<String>());
        }
        text += &constants::callbacks(table, module);
        for procedure in module.procedures(table) {
            let plain = interface(procedure, Form::Plain);
            text += &if module == Module::Mpi { in_mpi(plain) } else { in_f08(plain) };
        }
        text += "end module\n";
        text += &extensions(table, module, name);
    }
    text
}

/// The module from which a program for Open MPI takes the extensions.
fn extensions(table: &Table, module: Module, name: &str) -> String {
    let all = module.procedures(table).map(|procedure| procedure.c_name(Form::Plain));
    let names = all.filter(|name| name.starts_with("MPIX_")).collect::<Vec<_>>().join(", &\n    ");
    format!("\nmodule {name}_ext\n  use ferry_mpi_types\n  use {name}, only: &\n    {names}\nend module\n")
}

/// The handles, their comparisons, and the status.
fn types(table: &Table, integer: usize) -> String {
    let mut fields = [
        "MPI_SOURCE, MPI_TAG, MPI_ERROR".into(),
        format!("MPI_internal({})", table.number("F_STATUS_SIZE") - 3),
    ];
    if table.number("F_SOURCE") != 0 {
        fields.reverse();
    }
    let mut text = format!(
        "  type, bind(C) :: MPI_Status\n    integer({integer}) :: {}\n  end type\n",
        fields.join(", ")
    );
    for handle in HANDLES {
        text += &format!("  type, bind(C) :: MPI_{handle}\n    integer({integer}) :: MPI_VAL\n  end type\n");
        for operator in ["eq", "ne"] {
            let name = format!("ferry_{handle}_{operator}");
            text += &format!(
                "  interface operator(.{operator}.)\n    elemental logical({integer}) function {name}(a, b)\n      import\n      \
                 type(MPI_{handle}), intent(in) :: a, b\n    end function\n  end interface\n  private :: {name}\n"
            );
        }
    }
    text
}

/// A name is generic only where it must be, since only a specific one takes an array's element for the array.
fn in_mpi(plain: Interface) -> String {
    let name = plain.procedure.c_name(Form::Plain);
    if has_pointer_form(plain.procedure) {
        let specifics =
            [(plain, name.clone()), (Interface { pointers: true, ..plain }, format!("{name}_cptr"))];
        let bodies = |prefix| {
            specifics.iter().map(|(it, name)| it.body(&format!("{prefix}{name}"))).collect::<String>()
        };
        return ["", "P"]
            .map(|prefix| format!("  interface {prefix}{name}\n{}  end interface\n", bodies(prefix)))
            .concat();
    }
    // A profiler names the specific procedure when it leaves that out of the module.
    let specific = plain.label().map_or(String::new(), |label| {
        format!("  procedure({name}), bind(C, name=\"{label}\") :: &\n      {label}\n")
    });
    format!("  interface\n{}  end interface\n{specific}{}", plain.body(&name), profiling(plain, &name))
}

fn in_f08(plain: Interface) -> String {
    let (procedure, large) = (plain.procedure, Interface { form: Form::Large, ..plain });
    let name = procedure.c_name(Form::Plain);
    // Without a large-count form, or where it has the same types, there is nothing to choose between.
    if procedure.forms().count() == 1 || large.declarations() == plain.declarations() {
        generic(&name, &[plain])
    } else if is_named_apart(procedure, plain.integer) {
        generic(&name, &[plain]) + &generic(&procedure.c_name(Form::Large), &[large])
    } else {
        generic(&name, &[plain, large])
    }
}

/// Whether no compiler could tell the two forms apart. With 8-byte integers, the large form of
/// `MPI_Type_get_envelope` looks like the plain one with `ierror`.
fn is_named_apart(procedure: &Procedure, integer: usize) -> bool {
    takes_callback(procedure) || integer == 8 && procedure.name == "Type_get_envelope"
}

fn generic(name: &str, forms: &[Interface]) -> String {
    let [mut bodies, mut twins, mut members] = [const { String::new() }; 3];
    for form in forms {
        let specific = form.module.specific(form.procedure, form.form);
        bodies += &form.body(&specific);
        twins += &profiling(*form, &specific);
        members += &format!("    procedure P{specific}\n");
    }
    format!(
        "  interface {name}\n{bodies}  end interface\n{twins}  interface P{name}\n{members}  end interface\n"
    )
}

/// The `PMPI_` twin of the specific procedure `name`.
fn profiling(interface: Interface, name: &str) -> String {
    let binding = interface.label().map_or(String::new(), |label| format!(", bind(C, name=\"P{label}\")"));
    format!("  procedure({name}){binding} :: &\n      P{name}\n")
}
