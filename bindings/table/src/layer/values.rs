//! Pairs an ABI's constants with the standard's.

use std::collections::BTreeSet;

use super::groups::{self, HANDLES, NUMBERS, WORDS, path};
use crate::{Constant, Table, Value, list};

/// The ABI's objects, and its implementation of `Values`.
pub fn values(table: &Table) -> String {
    let standard = Table::load();
    let of = |group: &'static str| table.constants.iter().filter(move |constant| constant.group == group);
    let pairs =
        |group| of(group).filter_map(|it| Some((it, counterpart(it, &standard)?))).collect::<Vec<_>>();

    let handles = HANDLES.iter().map(|&group| {
        let named = |(it, inner): (&Constant, i64)| {
            format!("Named {{ outer: {}, inner: {inner} }}", address(it.value))
        };
        format!("{} => const {{ &[{}] }}", path(group), list(pairs(group).into_iter().map(named)))
    });
    let numbers = |orient: fn(&(i64, i64)) -> (i64, i64)| {
        list([WORDS, NUMBERS].concat().into_iter().map(|group| {
            let mut seen = BTreeSet::new();
            let pairs = permutation(group, &pairs(group));
            let arms = pairs.iter().map(orient).filter(|&(from, to)| seen.insert(from) && from != to);
            let arms: String = arms.map(|(from, to)| format!("{from} => {to}, ")).collect();
            format!("\n{} => match value {{ {arms}_ => value }}", path(group))
        }))
    };
    let lacked = groups::all().filter_map(|group| {
        let paired = pairs(group);
        let lacked = of(group).filter(|it| paired.iter().all(|pair| pair.0.value != it.value));
        let lacked = list(lacked.map(|it| format!("({}, {:?})", address(it.value), it.full_name())));
        (!lacked.is_empty()).then(|| format!("{} => const {{ &[{lacked}] }}, ", path(group)))
    });
    let inline = "#[cfg_attr(not(debug_assertions), inline(always))]";
    format!(
        "{}impl Values for Own {{\n\
         fn title(&self) -> &'static str {{ {:?} }}\n\
         {inline} fn handles(&self, group: Group) -> &'static [Named] {{ match group {{ {}, _ => &[] }} }}\n\
         {inline} fn named_inward(&self, group: Group, value: isize) -> isize {{ match group {{ {}, _ => value }} }}\n\
         {inline} fn named_outward(&self, group: Group, value: isize) -> isize {{ match group {{ {}, _ => value }} }}\n\
         {inline} fn lacked(&self, group: Group) -> &'static [(Address, &'static str)] {{ match group {{ {}_ => &[] }} }}\n\
         fn rooms(&self) -> &'static [usize] {{ &[{}] }}\n\
         fn version(&self) -> [i32; 2] {{ [{}, {}] }}\n\
         {inline} fn status_ignore(&self) -> Word {{ {} }}\n}}\n{}",
        objects(table),
        table.abi.title(),
        list(handles),
        numbers(|&pair| pair),
        numbers(|&(outer, inner)| (inner, outer)),
        lacked.collect::<String>(),
        list(groups::rooms(&standard).map(|name| table.number(name).to_string())),
        table.number("VERSION"),
        table.number("SUBVERSION"),
        table.number("STATUS_IGNORE"),
        for_fortran(table),
    )
}

/// The standard ABI's value for another's constant.
fn counterpart(constant: &Constant, standard: &Table) -> Option<i64> {
    let is_known =
        standard.constants.iter().any(|it| (it.prefix, it.name) == (constant.prefix, constant.name));
    if is_known { Some(standard.number(constant.name)) } else { constant.name.parse().ok() }
}

/// The pairs of outer and inner numbers. One that only the standard ABI names, such as the rank -3, is given one
/// that only the other names. So it stays as invalid as it was, and any number survives a trip in and out.
fn permutation(group: &str, named: &[(&Constant, i64)]) -> Vec<(i64, i64)> {
    let mut pairs = Vec::new();
    for &(constant, inner) in named {
        let Value::Number(outer) = constant.value else { panic!("{} is not a number", constant.name) };
        pairs.push((outer, inner));
    }
    let (outer, inner): (BTreeSet<_>, BTreeSet<_>) = pairs.iter().copied().unzip();
    let unused = outer.difference(&inner).copied().chain(i64::from(i32::MIN) + 2..);
    pairs.extend(inner.difference(&outer).copied().zip(unused));
    // MPICH's Fortran has other numbers for the predefined keys, and passes them on as they are.
    let in_fortran = named.iter().filter_map(|&(constant, inner)| Some((constant.fortran?, inner)));
    pairs.extend(in_fortran.filter(|_| group == "keyval"));
    pairs
}

fn address(value: Value) -> String {
    match value {
        Value::Number(number) => format!("Address::number({number})"),
        Value::Object(name, _) | Value::Function(name) => format!("Address((&raw const {name}).cast())"),
    }
}

/// A program copies each object that it names into itself, so only their sizes matter.
fn objects(table: &Table) -> String {
    let objects = table.constants.iter().filter_map(|constant| match constant.value {
        Value::Object(name, size) => Some((name, size / 8)),
        _ => None,
    });
    let define =
        |(name, words)| format!("#[unsafe(no_mangle)] static mut {name}: [u64; {words}] = [0; _];\n");
    BTreeSet::from_iter(objects).into_iter().map(define).collect()
}

/// What `ferry_layer::fortran_abi!` needs, such as C's handles by Fortran's numbers if the two differ.
fn for_fortran(table: &Table) -> String {
    let by_number = |group: &&str| {
        let named: Vec<_> = table.constants.iter().filter(|constant| constant.group == *group).collect();
        let last = named.iter().filter_map(|constant| constant.fortran).max().unwrap_or(0);
        let value = |number| {
            named.iter().find(|it| it.fortran == Some(number)).map_or(Value::Number(0), |it| it.value)
        };
        format!("&[{}]", list((0..=last).map(|number| address(value(number)))))
    };
    let differ = table.constants.iter().any(|constant| matches!(constant.value, Value::Object(..)));
    let handles = if differ {
        format!("Some(&Handles([{}]))", list(HANDLES.iter().map(by_number)))
    } else {
        "None".into()
    };
    let value = |name| table.constants.iter().find(|it| it.name == name).map(|it| address(it.value));
    format!(
        "pub const FORTRAN_HANDLES: Option<&Handles> = {handles};\npub const STATUS_SIZE: usize = {};\n\
         pub const IDLE: [Address; 3] = [{}];\n",
        table.number("F_STATUS_SIZE"),
        list(["PROC_NULL", "ROOT", "NO_OP"].into_iter().filter_map(value)),
    )
}
