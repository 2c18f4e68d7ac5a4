//! The one-sided calls that move data.

use super::prelude::*;

#[inline(always)]
pub unsafe fn put(
    rt: &Runtime,
    origin: Data,
    rank: i32,
    displacement: isize,
    count: i64,
    datatype: Handle<Datatype>,
    win: Handle<Win>,
) -> Result<()> {
    rt.rma(win, RmaOperation::Put(origin), Target { rank, displacement, count, datatype })
}

pub unsafe fn rput(
    rt: &Runtime,
    origin: Data,
    rank: i32,
    displacement: isize,
    count: i64,
    datatype: Handle<Datatype>,
    win: Handle<Win>,
    request: NewRequest,
) -> Result<()> {
    request.set(rt.start_rma(
        win,
        RmaOperation::Put(origin),
        Target { rank, displacement, count, datatype },
    )?)
}

#[inline(always)]
pub unsafe fn get(
    rt: &Runtime,
    origin: Data,
    rank: i32,
    displacement: isize,
    count: i64,
    datatype: Handle<Datatype>,
    win: Handle<Win>,
) -> Result<()> {
    rt.rma(win, RmaOperation::Get(origin), Target { rank, displacement, count, datatype })
}

pub unsafe fn rget(
    rt: &Runtime,
    origin: Data,
    rank: i32,
    displacement: isize,
    count: i64,
    datatype: Handle<Datatype>,
    win: Handle<Win>,
    request: NewRequest,
) -> Result<()> {
    request.set(rt.start_rma(
        win,
        RmaOperation::Get(origin),
        Target { rank, displacement, count, datatype },
    )?)
}

#[inline(always)]
pub unsafe fn accumulate(
    rt: &Runtime,
    operand: Data,
    rank: i32,
    displacement: isize,
    count: i64,
    datatype: Handle<Datatype>,
    op: Handle<Op>,
    win: Handle<Win>,
) -> Result<()> {
    rt.rma(
        win,
        RmaOperation::Accumulate { operand, result: None, op },
        Target { rank, displacement, count, datatype },
    )
}

pub unsafe fn raccumulate(
    rt: &Runtime,
    operand: Data,
    rank: i32,
    displacement: isize,
    count: i64,
    datatype: Handle<Datatype>,
    op: Handle<Op>,
    win: Handle<Win>,
    request: NewRequest,
) -> Result<()> {
    request.set(rt.start_rma(
        win,
        RmaOperation::Accumulate { operand, result: None, op },
        Target { rank, displacement, count, datatype },
    )?)
}

pub unsafe fn get_accumulate(
    rt: &Runtime,
    operand: Data,
    result: Data,
    rank: i32,
    displacement: isize,
    count: i64,
    datatype: Handle<Datatype>,
    op: Handle<Op>,
    win: Handle<Win>,
) -> Result<()> {
    rt.rma(
        win,
        RmaOperation::Accumulate { operand, result: Some(result), op },
        Target { rank, displacement, count, datatype },
    )
}

pub unsafe fn rget_accumulate(
    rt: &Runtime,
    operand: Data,
    result: Data,
    rank: i32,
    displacement: isize,
    count: i64,
    datatype: Handle<Datatype>,
    op: Handle<Op>,
    win: Handle<Win>,
    request: NewRequest,
) -> Result<()> {
    request.set(rt.start_rma(
        win,
        RmaOperation::Accumulate { operand, result: Some(result), op },
        Target { rank, displacement, count, datatype },
    )?)
}

#[inline(always)]
pub unsafe fn fetch_and_op(
    rt: &Runtime,
    operand: *const c_void,
    result: *mut c_void,
    datatype: Handle<Datatype>,
    rank: i32,
    displacement: isize,
    op: Handle<Op>,
    win: Handle<Win>,
) -> Result<()> {
    let one = |base: *mut c_void| Data { base: base.cast(), count: 1, datatype };
    let operation =
        RmaOperation::Accumulate { operand: one(operand.cast_mut()), result: Some(one(result)), op };
    rt.rma(win, operation, Target { rank, displacement, count: 1, datatype })
}

pub unsafe fn compare_and_swap(
    rt: &Runtime,
    value: *const c_void,
    expected: *const c_void,
    result: *mut c_void,
    datatype: Handle<Datatype>,
    rank: i32,
    displacement: isize,
    win: Handle<Win>,
) -> Result<()> {
    let operation = RmaOperation::CompareAndSwap {
        value: value.cast(),
        expected: expected.cast(),
        result: result.cast(),
    };
    rt.rma(win, operation, Target { rank, displacement, count: 1, datatype })
}
