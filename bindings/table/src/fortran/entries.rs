//! The Rust source that the Fortran library includes: each procedure's description and entry points.

use super::descriptions::Description;
use super::{HANDLES, Module, has_ierror, has_pointer_form, is_passed, list, takes_descriptors};
use crate::{Form, Mark, Parameter, Procedure, Table};

/// A symbol under its `MPI_` name, and how its arguments arrive.
struct Symbol {
    name: String,
    descriptors: bool,
    f08: bool,
}

/// The symbols behind `mpif.h` and both modules, with their profiling twins.
pub fn entry_points(table: &Table) -> String {
    let mut source = String::new();
    for procedure in Module::Mpi.procedures(table).filter(|procedure| !procedure.is(Mark::FortranOnly)) {
        for form in procedure.forms() {
            if procedure.returns.is_none() {
                source += &Description::new(procedure, form).source();
            }
            for symbol in symbols(procedure, form) {
                for profiling in [false, true] {
                    source += &entry(procedure, form, &symbol, profiling);
                }
            }
            if is_hot(procedure, form, false) && takes_descriptors(procedure) {
                source += &by_address(procedure);
            }
        }
    }
    for handle in HANDLES.iter().map(|handle| handle.to_lowercase()) {
        for (operator, wanted) in [("eq", true), ("ne", false)] {
            let body = format!("i64::from(crate::predefined::are_equal(a, b) == {wanted})");
            source += &export(&format!("ferry_{handle}_{operator}_"), "a: Word, b: Word", "i64", &body);
        }
    }
    source
}

fn symbols(procedure: &Procedure, form: Form) -> Vec<Symbol> {
    let external = |name: String, f08| Symbol { name: name.to_lowercase() + "_", descriptors: false, f08 };
    let of_module = |module: Module| match (module.specific(procedure, form), module == Module::F08) {
        (name, f08) if takes_descriptors(procedure) => Symbol { name, descriptors: true, f08 },
        (name, f08) => external(name, f08),
    };
    let (name, is_plain) = (procedure.c_name(form), form == Form::Plain);
    let candidates = [
        (is_plain, external(name.clone(), false)),
        (is_plain && has_pointer_form(procedure), external(name + "_cptr", false)),
        (is_plain && takes_descriptors(procedure), of_module(Module::Mpi)),
        (Module::F08.has(procedure), of_module(Module::F08)),
    ];
    candidates.into_iter().filter_map(|(exists, symbol)| exists.then_some(symbol)).collect()
}

fn entry(procedure: &Procedure, form: Form, symbol: &Symbol, profiling: bool) -> String {
    let name = &symbol.named(profiling);
    if procedure.returns.is_some() {
        return function(procedure, form, name, profiling);
    }
    let Symbol { descriptors, f08, .. } = *symbol;
    let (words, description) = (Words::new(procedure, form, descriptors), Description::name(procedure, form));
    let enter = if is_hot(procedure, form, profiling) { "enter_hot" } else { "enter" };
    let (mut body, mut hook) = (format!("let arguments = &[{}]; ", words.arguments), String::new());
    let (flags, mut unhooked) = (entry_flags(profiling, descriptors, f08), String::new());
    if descriptors && !profiling {
        unhooked = format!("{name}_profiler.is_none() && ");
        hook = weak_reference(&format!("{name}_profiler"), &format!("{}_", name.to_lowercase()));
        body += &format!(
            "if let Some(it) = {name}_profiler {{ return intercept(it, &{description}, arguments); }} "
        );
    }
    body += &format!("{enter}(&{description}, {flags}, arguments)");
    if is_hot(procedure, form, profiling) {
        let Words { parameters, arguments } = &words;
        hook += &format!("#[inline(never)] unsafe extern \"C\" fn {name}_rest({parameters}) {{ {body} }}\n");
        body = format!(
            "if !({unhooked}enter_at_once(&{description}, {flags}, &[{arguments}])) {{ {name}_rest({}) }}",
            parameters.replace(": Word", "")
        );
    }
    hook + &export(name, &words.parameters, "()", &body)
}

/// What a subroutine's entry point takes, and what it passes on.
pub(super) struct Words {
    pub parameters: String,
    pub arguments: String,
}

impl Words {
    pub fn new(procedure: &Procedure, form: Form, descriptors: bool) -> Self {
        let strings =
            procedure.parameters_of(form).filter(|it| it.kind.name.starts_with("string") && !descriptors);
        let passed = procedure
            .parameters_of(form)
            .map(is_passed)
            .chain([has_ierror(procedure)])
            .chain(strings.map(|_| true));
        let words: Vec<_> =
            passed.enumerate().map(|(at, is_passed)| is_passed.then(|| format!("a{at}"))).collect();
        Self {
            parameters: list(words.iter().flatten().map(|word| format!("{word}: Word"))),
            arguments: list(words.into_iter().map(|word| word.unwrap_or("std::ptr::null_mut()".into()))),
        }
    }
}

pub(super) fn is_hot(procedure: &Procedure, form: Form, profiling: bool) -> bool {
    procedure.is(Mark::Hot) && !profiling && form == Form::Plain
}

pub(super) fn entry_flags(profiling: bool, descriptors: bool, f08: bool) -> String {
    format!("Entry {{ profiling: {profiling}, descriptors: {descriptors}, f08: {f08} }}")
}

/// The short cut for another library's `mpi_f08`. It is here because only this crate's compiler can read the
/// description.
fn by_address(procedure: &Procedure) -> String {
    let Words { parameters, arguments } = Words::new(procedure, Form::Plain, false);
    format!(
        "pub unsafe extern \"C\" fn {}_by_address({parameters}) {{ enter_hot(&{}, {}, &[{arguments}]) }}\n",
        procedure.c_name(Form::Plain),
        Description::name(procedure, Form::Plain),
        entry_flags(false, false, true)
    )
}

/// A static that holds the address of `symbol`, or null if nothing defines it. Rust has no words for that.
fn weak_reference(name: &str, symbol: &str) -> String {
    format!(
        "std::arch::global_asm!(\".pushsection .data.rel.ro; .balign 8; .weak {symbol}; .globl {name}; .hidden {name}; \
         {name}: .8byte {symbol}; .popsection\");\nunsafe extern \"C\" {{ static {name}: Option<Profiler>; }}\n"
    )
}

/// One that returns a time or an address. Its parameters are addresses.
pub(super) fn function(procedure: &Procedure, form: Form, symbol: &str, profiling: bool) -> String {
    let each = |text: fn(&Parameter) -> String| list(procedure.parameters.iter().map(text));
    let name = format!("{}{}", if profiling { "P" } else { "" }, procedure.c_name(form));
    let returns = if procedure.returns.is_some_and(|kind| kind.name == "double") { "f64" } else { "isize" };
    let body = format!(
        "unsafe extern \"C\" {{ fn {name}({}) -> {returns}; }} {name}({})",
        each(|it| format!("{}: isize", it.name)),
        each(|it| format!("{}.read_unaligned()", it.name)),
    );
    export(symbol, &each(|it| format!("{}: *const isize", it.name)), returns, &body)
}

pub(super) fn export(name: &str, parameters: &str, returns: &str, body: &str) -> String {
    format!(
        "#[unsafe(no_mangle)]\npub unsafe extern \"C\" fn {name}({parameters}) -> {returns} {{ {body} }}\n"
    )
}

impl Symbol {
    fn named(&self, profiling: bool) -> String {
        let prefix = if self.descriptors { "P" } else { "p" };
        format!("{}{}", if profiling { prefix } else { "" }, self.name)
    }
}
