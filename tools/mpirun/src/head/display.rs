//! What `--display` shows.

use std::collections::HashMap;
use std::fmt::Write;

use ferry_sys::topology::{Cpus, Level};

use super::console::Item;
use super::job::Job;
use crate::placement::{Machine, Objects, Placement, level_name};
use crate::plan::{HostUsage, Plan, Shown};

/// What is to be shown before the ranks start.
pub fn placement(plan: &Plan, machines: &[Machine], placement: &Placement, usage: &HostUsage) -> Vec<Item> {
    let mut items = Vec::new();
    if plan.shown.contains(&Shown::Allocation) {
        items.push(Item::Text(allocation(plan, usage)));
    }
    if plan.shown.contains(&Shown::Topology) {
        items.extend(
            plan.hosts.iter().zip(machines).map(|(host, machine)| Item::Text(topology(host, machine))),
        );
    }
    if plan.shown.contains(&Shown::Map) {
        let row = |(rank, host, cpus): (usize, &str, Option<Cpus>)| {
            let program =
                &plan.programs[placement.ends.partition_point(|&end| end as usize <= rank)].command[0];
            [
                rank.to_string(),
                host.into(),
                cpus.map_or("any".into(), |cpus| cpus.to_string()),
                program.display().to_string(),
            ]
        };
        items.push(Item::Text(table(["Rank", "Host", "CPUs", "Program"], ranks(plan, placement).map(row))));
    }
    if plan.shown.contains(&Shown::Bindings) {
        items.extend(ranks(plan, placement).map(|(rank, host, cpus)| {
            let bound = cpus.map_or("not bound".to_owned(), |cpus| format!("bound to CPU {cpus}"));
            Item::Message(format!("rank {rank} on {host} is {bound}"))
        }));
    }
    items
}

pub fn exit_codes(job: &Job) -> Option<String> {
    let size = job.progress().filter(|_| job.plan.shown.contains(&Shown::ExitCodes))?.size();
    let codes = (0..size).map(|rank| job.statuses.get(&rank).map_or("none".to_owned(), u8::to_string));
    Some(format!("the ranks' exit statuses: {}", Vec::from_iter(codes).join(",")))
}

/// Each rank, with its host and its CPUs.
fn ranks<'a>(
    plan: &'a Plan,
    placement: &'a Placement,
) -> impl Iterator<Item = (usize, &'a str, Option<Cpus>)> {
    let mut bindings: Vec<_> = placement.bindings.iter().map(|bindings| bindings.cpus.iter()).collect();
    placement.hosts.iter().enumerate().map(move |(rank, &host)| {
        let cpus = bindings[host as usize].next().cloned().flatten();
        (rank, plan.hosts[host as usize].as_str(), cpus.map(Cpus::from_iter))
    })
}

fn allocation(plan: &Plan, usage: &HostUsage) -> String {
    let (mut order, mut totals) = (Vec::new(), HashMap::new());
    for (host, slots) in plan.universe.slots_by_host() {
        let slots =
            slots.or(plan.hosts.contains(&host).then(|| usage.count(&host, plan.demands[0].policy.unit())));
        let total = totals.entry(host.clone()).or_insert_with(|| {
            order.push(host);
            Some(0_u64)
        });
        *total = total.zip(slots).map(|(total, slots)| total + u64::from(slots));
    }
    let slots = |host: &String| totals[host].map_or("one for each core".into(), |slots| slots.to_string());
    table(["Host", "Slots"], order.iter().map(|host| [host.clone(), slots(host)]))
}

fn topology(host: &str, machine: &Machine) -> String {
    let mut text = format!("The CPUs of each object on {host}, in logical order:\n");
    for level in [Level::Package, Level::Numa, Level::L3Cache, Level::Core] {
        let objects =
            machine.objects(Objects::each(level)).into_iter().map(|span| machine.numbers([span]).to_string());
        let _ = writeln!(text, "  {:8} {}", level_name(level), Vec::from_iter(objects).join(" "));
    }
    text
}

fn table<const N: usize>(titles: [&str; N], rows: impl Iterator<Item = [String; N]>) -> String {
    let rows = Vec::from_iter(std::iter::once(titles.map(String::from)).chain(rows));
    let widths: [usize; N] =
        std::array::from_fn(|column| rows.iter().map(|row| row[column].len()).max().unwrap_or(0));
    let line = |row: &[String; N]| {
        let cells = row.iter().zip(widths).map(|(cell, width)| format!("{cell:width$}  "));
        format!("{}\n", String::from_iter(cells).trim_end())
    };
    rows.iter().map(line).collect()
}
