//! `mpif.h`, and the constants of the modules. The text suits fixed form and free form alike.

use super::sentinels::sentinels;
use super::{HANDLES, Module};
use crate::{Constant, Form, Table};

/// The constants that follow the size of a default integer, with their values where that is 8.
const WIDE: &[(&str, i64)] = &[("INTEGER", 729), ("LOGICAL", 728), ("2INTEGER", 563)];

/// The text of `mpif.h`.
pub fn header(table: &Table, integer: usize) -> String {
    let mut text = format!(
        "! The mpif.h of Ferry, for default integers of {integer} bytes and {}.\n! @generated from the table of procedures.\n",
        table.abi.title()
    );
    text += &numbers(table, integer);
    text += &handles(table, integer, Module::Mpi);
    text += &support(integer, false);
    text += &sentinels(table.abi, integer, Module::Mpi);
    text += &callbacks(table, Module::Mpi);
    for function in Module::Mpi.procedures(table).filter(|procedure| procedure.returns.is_some()) {
        let kind =
            if function.returns.is_some_and(|kind| kind.name == "double") { "real" } else { "integer" };
        let name = function.c_name(Form::Plain);
        text += &format!("      {kind}(8) {name}, P{name}\n      external {name}, P{name}\n");
    }
    text
}

/// The integers that are not handles.
pub(super) fn numbers(table: &Table, integer: usize) -> String {
    let of_c = table.named_constants().filter(|it| !it.name.starts_with("T_") && it.group != "f_status");
    let of_c = of_c.filter_map(|constant| match constant.c_type {
        "int" => Some((integer, constant.full_name(), constant.fortran?)),
        "MPI_Offset" => Some((8, constant.full_name(), constant.fortran?)),
        _ => None,
    });
    let kinds =
        [("ADDRESS_KIND", 8), ("COUNT_KIND", 8), ("OFFSET_KIND", 8), ("INTEGER_KIND", integer as i64)];
    let fields = ["SOURCE", "TAG", "ERROR"].map(|field| (field, table.number(&format!("F_{field}")) + 1));
    let own = kinds.into_iter().chain([("STATUS_SIZE", table.number("F_STATUS_SIZE"))]).chain(fields);
    let all = own.map(|(name, value)| (integer, format!("MPI_{name}"), value)).chain(of_c);
    all.map(|(size, name, value)| parameter(&format!("integer({size})"), &name, value)).collect()
}

/// The handles that Fortran has, each with its number.
pub(super) fn numbered_handles(table: &Table) -> impl Iterator<Item = (&Constant, i64)> {
    let is_handle =
        |it: &&Constant| HANDLES.iter().any(|handle| it.c_type.strip_prefix("MPI_") == Some(handle));
    table.named_constants().filter(is_handle).filter_map(|constant| Some((constant, constant.fortran?)))
}

pub(super) fn handles(table: &Table, integer: usize, module: Module) -> String {
    let declare = |(constant, value): (&Constant, i64)| {
        let (name, c_type) = (constant.full_name(), constant.c_type);
        let value =
            WIDE.iter().find(|wide| integer == 8 && wide.0 == constant.name).map_or(value, |wide| wide.1);
        match module {
            Module::Mpi => parameter(&format!("integer({integer})"), &name, value),
            Module::F08 => parameter(&format!("type({c_type})"), &name, format_args!("{c_type}({value})")),
        }
    };
    numbered_handles(table).map(declare).collect()
}

/// The constants that say whether array sections are safe in nonblocking calls.
pub(super) fn support(integer: usize, supported: bool) -> String {
    ["MPI_SUBARRAYS_SUPPORTED", "MPI_ASYNC_PROTECTS_NONBLOCKING"]
        .map(|name| parameter(&format!("logical({integer})"), name, format_args!(".{supported}.")))
        .concat()
}

/// The predefined callbacks.
pub(super) fn callbacks(table: &Table, module: Module) -> String {
    let declare = |Constant { name, c_type, .. }: &Constant| {
        let interface = c_type.trim_end_matches(" *");
        let callback =
            table.callbacks.iter().find(|callback| interface.strip_prefix("MPI_") == Some(callback.name));
        match module {
            Module::Mpi => callback.map(|_| format!("      external MPI_{name}\n")),
            Module::F08 if callback.is_some_and(|callback| !module.has(callback)) => None,
            Module::F08 => Some(format!("      procedure({interface}) MPI_{name}\n")),
        }
    };
    table.constants.iter().filter(|constant| constant.group == "callback").filter_map(declare).collect()
}

fn parameter(kind: &str, name: &str, value: impl std::fmt::Display) -> String {
    format!("      {kind} {name}\n      parameter ({name} = {value})\n")
}
