//! Groups.

use super::prelude::*;

type NewGroup = Out<Handle<Group>>;

pub fn group_size(rt: &Runtime, group: Handle<Group>, size: Out<i32>) -> Result<()> {
    size.set(rt.group(group)?.size())
}

pub fn group_rank(rt: &Runtime, group: Handle<Group>, rank: Out<i32>) -> Result<()> {
    rank.set(rt.rank_in(&*rt.group(group)?)?.unwrap_or(UNDEFINED))
}

pub fn group_translate_ranks(
    rt: &Runtime,
    from: Handle<Group>,
    _n: i32,
    ranks: Vec<i32>,
    to: Handle<Group>,
    out: OutArray<i32>,
) -> Result<()> {
    out.set(rt.group(from)?.translate(&ranks, &*rt.group(to)?)?)
}

pub fn group_compare(rt: &Runtime, a: Handle<Group>, b: Handle<Group>, result: Out<i32>) -> Result<()> {
    result.set(rt.group(a)?.compare(&*rt.group(b)?) as i32)
}

pub fn group_union(rt: &Runtime, a: Handle<Group>, b: Handle<Group>, new: NewGroup) -> Result<()> {
    new.set(rt.add_group(rt.group(a)?.union(&*rt.group(b)?))?)
}

pub fn group_intersection(rt: &Runtime, a: Handle<Group>, b: Handle<Group>, new: NewGroup) -> Result<()> {
    new.set(rt.add_group(rt.group(a)?.intersection(&*rt.group(b)?))?)
}

pub fn group_difference(rt: &Runtime, a: Handle<Group>, b: Handle<Group>, new: NewGroup) -> Result<()> {
    new.set(rt.add_group(rt.group(a)?.difference(&*rt.group(b)?))?)
}

pub fn group_incl(
    rt: &Runtime,
    group: Handle<Group>,
    _n: i32,
    ranks: Array<i32>,
    new: NewGroup,
) -> Result<()> {
    new.set(rt.add_group(rt.group(group)?.include(ranks.iter())?)?)
}

pub fn group_excl(
    rt: &Runtime,
    group: Handle<Group>,
    _n: i32,
    ranks: Array<i32>,
    new: NewGroup,
) -> Result<()> {
    new.set(rt.add_group(rt.group(group)?.exclude(ranks.iter())?)?)
}

pub fn group_range_incl(
    rt: &Runtime,
    group: Handle<Group>,
    _n: i32,
    ranges: &[[i32; 3]],
    new: NewGroup,
) -> Result<()> {
    new.set(rt.add_group(rt.group(group)?.include_ranges(ranges)?)?)
}

pub fn group_range_excl(
    rt: &Runtime,
    group: Handle<Group>,
    _n: i32,
    ranges: &[[i32; 3]],
    new: NewGroup,
) -> Result<()> {
    new.set(rt.add_group(rt.group(group)?.exclude_ranges(ranges)?)?)
}

pub fn group_free(rt: &Runtime, group: InOut<Handle<Group>>) -> Result<()> {
    rt.free_group(group.get())?;
    group.set(Handle::NULL)
}
