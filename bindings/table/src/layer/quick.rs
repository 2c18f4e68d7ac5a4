//! The entry points that programs call most. Each layer has its own copy, in which the ABI's values are constants.

use super::rules::{Call, Rule};
use super::{arguments, export_both, groups, parameters};
use crate::{Mark, Procedure, Table, list};

/// Beside those that the table marks `hot`.
#[rustfmt::skip]
const COMMON: &[&str] = &[
    "Ssend", "Issend", "Sendrecv", "Sendrecv_replace", "Start", "Startall", "Testall", "Testany", "Testsome",
    "Waitany", "Waitsome", "Probe", "Iprobe", "Mprobe", "Improbe", "Mrecv", "Get_count", "Comm_rank", "Comm_size",
    "Bcast", "Reduce", "Allgather", "Allgatherv", "Alltoall", "Alltoallv", "Gather", "Gatherv", "Scatter",
    "Scatterv", "Iallreduce", "Ibarrier", "Ibcast",
];

pub fn is_quick(procedure: &Procedure) -> bool {
    procedure.is(Mark::Hot) || COMMON.contains(&procedure.name)
}

pub fn entries(table: &Table) -> String {
    Call::all(table).filter(|call| is_quick(call.procedure)).map(|call| entry(&call)).collect()
}

fn entry(call: &Call) -> String {
    let (name, rules) = (call.name(), call.rules());
    let step = |(at, rule)| format!("a{at} room{at} step{at} inner{at} {}", step(rule, &name));
    format!(
        "#[inline(never)] unsafe extern \"C\" fn quick_{name}({}) -> i32 {{ \
         quick!(Own, shared::PLAN_{name}, shared::general_{name}, {}) }}\n{}",
        parameters(rules.len()),
        list(rules.iter().enumerate().map(step)),
        export_both(&name, rules.len(), "i32", &format!("quick_{name}({})", arguments(rules.len())))
    )
}

/// The expression for the engine's `Step` that does what `rule` says.
fn step(rule: &Rule, name: &str) -> String {
    // Only an `int` gives the length of these procedures' arrays.
    let count = |length: &str| format!("a{}", length.trim_start_matches("Int(").trim_end_matches(')'));
    match rule {
        Rule::Same => "step::Same".into(),
        Rule::Value(group) => format!("step::Value({})", groups::path(group)),
        Rule::Values(group, access, length) if length == "One" => {
            format!("step::Place({}, Access::{access})", groups::path(group))
        }
        Rule::Values("request", "Update", length) => format!("step::Requests({} as u32)", count(length)),
        Rule::Statuses(access, length) if length == "One" => format!("step::Status(Access::{access})"),
        Rule::Statuses("Write", length) => format!("step::Statuses({} as u32)", count(length)),
        _ => panic!("{name} has an argument with no quick translation: {rule}"),
    }
}
