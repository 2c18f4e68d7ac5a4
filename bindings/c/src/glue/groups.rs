//! Groups.

use super::prelude::*;

type NewGroup = Out<Handle<Group>>;

pub fn group_size(group: &Group, size: Out<i32>) -> Result<()> {
    size.set(group.size())
}

pub fn group_rank(rt: &Runtime, group: &Group, rank: Out<i32>) -> Result<()> {
    rank.set(group.rank(rt.engine).unwrap_or(UNDEFINED))
}

pub fn group_translate_ranks(from: &Group, ranks: Vec<i32>, to: &Group, out: OutArray<i32>) -> Result<()> {
    out.set(from.translate(&ranks, to)?)
}

pub fn group_compare(a: &Group, b: &Group, result: Out<i32>) -> Result<()> {
    result.set(a.compare(b) as i32)
}

pub fn group_union(rt: &Runtime, a: &Group, b: &Group, new: NewGroup) -> Result<()> {
    new.set(rt.groups.add(a.union(b))?)
}

pub fn group_intersection(rt: &Runtime, a: &Group, b: &Group, new: NewGroup) -> Result<()> {
    new.set(rt.groups.add(a.intersection(b))?)
}

pub fn group_difference(rt: &Runtime, a: &Group, b: &Group, new: NewGroup) -> Result<()> {
    new.set(rt.groups.add(a.difference(b))?)
}

pub fn group_incl(rt: &Runtime, group: &Group, ranks: Array<i32>, new: NewGroup) -> Result<()> {
    new.set(rt.groups.add(group.include(ranks.iter())?)?)
}

pub fn group_excl(rt: &Runtime, group: &Group, ranks: Array<i32>, new: NewGroup) -> Result<()> {
    new.set(rt.groups.add(group.exclude(ranks.iter())?)?)
}

pub fn group_range_incl(rt: &Runtime, group: &Group, ranges: &[[i32; 3]], new: NewGroup) -> Result<()> {
    new.set(rt.groups.add(group.include_ranges(ranges)?)?)
}

pub fn group_range_excl(rt: &Runtime, group: &Group, ranges: &[[i32; 3]], new: NewGroup) -> Result<()> {
    new.set(rt.groups.add(group.exclude_ranges(ranges)?)?)
}

pub fn group_free(rt: &Runtime, group: InOut<Handle<Group>>) -> Result<()> {
    group.free(|group| rt.groups.free(group))
}
