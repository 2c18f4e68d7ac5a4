//! The entry points that only another library's Fortran bindings have. `mpif.h` is the same in all.

use super::descriptions::Description;
use super::entries::{Words, entry_flags, export, function, is_hot};
use super::module_symbols::module_symbols;
use super::{Module, is_buffer, takes_descriptors};
use crate::{Abi, Form, Mark, Procedure, Table, list};

/// A module of Rust for the library of the table's ABI.
pub fn of_layer(table: &Table) -> String {
    let mut source = module_symbols(table);
    for procedure in Module::F08.procedures(table).filter(|procedure| !procedure.is(Mark::FortranOnly)) {
        for form in procedure.forms() {
            for (name, profiling) in names(table.abi, &procedure.c_name(Form::Plain), procedure, form) {
                source += &f08_entry(table.abi, procedure, form, &name, profiling);
            }
        }
    }
    for extension in table.extensions().filter(|it| it.same_as.is_some() || it.name.starts_with("MPIX_")) {
        source += &match extension.same_as.and_then(|other| table.find(other)) {
            Some(procedure) => second_name(table.abi, extension.name, procedure),
            None => refusal(table.abi, extension.name),
        };
    }
    format!(
        "pub mod fortran {{\nuse ferry_fortran::entries::*;\nuse ferry_fortran::predefined::*;\nuse ferry_layer::modules::*;\n{source}}}\n"
    )
}

/// The symbols of a procedure that Ferry's own `mpi_f08` does not have, and whether each is for profilers.
fn names(abi: Abi, name: &str, procedure: &Procedure, form: Form) -> Vec<(String, bool)> {
    let (name, has_buffer) = (name.to_lowercase(), takes_descriptors(procedure));
    if abi == Abi::Ompi {
        let both = [(format!("{name}_f08_"), false), (format!("p{name}_f08_"), true)];
        return both.into_iter().filter(|_| has_buffer && form == Form::Plain).collect();
    }
    let end = if has_buffer { "f08ts" } else { "f08" };
    // MPICH 4.0 has the second name for a large-count form.
    let ends = match form {
        Form::Plain => vec![format!("{end}_")],
        Form::Large => vec![format!("c_{end}_"), format!("{end}_large_")],
    };
    let both = |(index, end): (usize, &String)| {
        let public = (has_buffer || index != 0).then(|| (format!("{name}_{end}"), false));
        public.into_iter().chain([(format!("p{}_{end}", name.replacen('_', "r_", 1)), true)])
    };
    ends.iter().enumerate().flat_map(both).collect()
}

/// Open MPI passes a buffer by its address, and MPICH by one of gfortran's own descriptors.
fn f08_entry(abi: Abi, procedure: &Procedure, form: Form, name: &str, profiling: bool) -> String {
    if !takes_descriptors(procedure) {
        return cold_entry(procedure, form, true, name, profiling);
    }
    let Words { parameters, arguments } = Words::new(procedure, form, false);
    let enter = if abi == Abi::Ompi { "enter" } else { "enter_native" };
    let general = format!(
        "{enter}(&{}, {}, &[{arguments}])",
        Description::name(procedure, form),
        entry_flags(profiling, false, true)
    );
    let hot = format!("{}_by_address({arguments})", procedure.c_name(form));
    let buffers = procedure.parameters.iter().enumerate().filter(|(_, parameter)| is_buffer(parameter));
    let each = |function: &str| list(buffers.clone().map(|(at, _)| format!("{function}(a{at})")));
    let body = match abi {
        _ if !is_hot(procedure, form, profiling) => general,
        Abi::Ompi => hot,
        _ => format!("match ({},) {{ ({},) => {hot}, _ => {general} }}", each("contiguous"), each("Some")),
    };
    export(name, &parameters, "()", &body)
}

/// An entry point that takes no descriptors and no short cut.
fn cold_entry(procedure: &Procedure, form: Form, f08: bool, name: &str, profiling: bool) -> String {
    if procedure.returns.is_some() {
        return function(procedure, form, name, profiling);
    }
    let Words { parameters, arguments } = Words::new(procedure, form, false);
    let (description, entry) = (Description::name(procedure, form), entry_flags(profiling, false, f08));
    export(name, &parameters, "()", &format!("enter(&{description}, {entry}, &[{arguments}])"))
}

/// The symbols of the extension `name`, which is another name for `procedure`.
fn second_name(abi: Abi, name: &str, procedure: &Procedure) -> String {
    let mut source = String::new();
    for (start, profiling) in [("", false), ("p", true)] {
        let symbol = format!("{start}{}_", name.to_lowercase());
        source += &cold_entry(procedure, Form::Plain, false, &symbol, profiling);
        if !takes_descriptors(procedure) {
            source += &cold_entry(procedure, Form::Plain, true, &(symbol + "f08_"), profiling);
        }
    }
    let others = names(abi, name, procedure, Form::Plain).into_iter();
    source
        + &others
            .map(|(name, profiling)| f08_entry(abi, procedure, Form::Plain, &name, profiling))
            .collect::<String>()
}

/// The symbols of an extension that Ferry lacks.
fn refusal(abi: Abi, name: &str) -> String {
    let lower = name.to_lowercase();
    let mut symbols = vec![format!("{lower}_"), format!("p{lower}_"), format!("{lower}_f08_")];
    if abi == Abi::Ompi {
        symbols.push(format!("p{lower}_f08_"));
    } else {
        let profiling = lower.replacen("mpix", "pmpixr", 1);
        symbols.extend([
            format!("{lower}_f08ts_"),
            format!("{profiling}_f08_"),
            format!("{profiling}_f08ts_"),
        ]);
        let large = [&lower, &profiling].into_iter().filter_map(|name| name.strip_suffix("_c"));
        symbols.extend(large.map(|name| format!("{name}_f08ts_large_")));
    }
    symbols.iter().map(|symbol| export(symbol, "", "()", &format!("end_job_for(c{name:?})"))).collect()
}
