//! The one-sided calls that move data.

use super::prelude::*;

#[doc(alias("MPI_Rput"))]
#[inline(always)]
pub unsafe fn put(
    rt: &Runtime,
    origin: Data,
    target: Target,
    win: Handle<Win>,
    end: Completion,
) -> Result<()> {
    access(rt, win, Rma::Put(origin), target, end)
}

#[doc(alias("MPI_Rget"))]
#[inline(always)]
pub unsafe fn get(
    rt: &Runtime,
    origin: Data,
    target: Target,
    win: Handle<Win>,
    end: Completion,
) -> Result<()> {
    access(rt, win, Rma::Get(origin), target, end)
}

#[doc(alias("MPI_Raccumulate"))]
#[inline(always)]
pub unsafe fn accumulate(
    rt: &Runtime,
    operand: Data,
    target: Target,
    op: Handle<Op>,
    win: Handle<Win>,
    end: Completion,
) -> Result<()> {
    access(rt, win, Rma::Accumulate { operand, result: None, op }, target, end)
}

#[doc(alias("MPI_Rget_accumulate"))]
pub unsafe fn get_accumulate(
    rt: &Runtime,
    operand: Data,
    result: Data,
    target: Target,
    op: Handle<Op>,
    win: Handle<Win>,
    end: Completion,
) -> Result<()> {
    access(rt, win, Rma::Accumulate { operand, result: Some(result), op }, target, end)
}

#[inline(always)]
pub unsafe fn fetch_and_op(
    rt: &Runtime,
    operand: *mut u8,
    result: *mut u8,
    datatype: Handle<Datatype>,
    rank: i32,
    displacement: isize,
    op: Handle<Op>,
    win: Handle<Win>,
) -> Result<()> {
    let one = |base| Data { base, count: 1, datatype };
    let operation = Rma::Accumulate { operand: one(operand), result: Some(one(result)), op };
    rt.windows.rma(win, operation, Target { rank, displacement, count: 1, datatype })
}

#[inline(always)]
pub unsafe fn compare_and_swap(
    rt: &Runtime,
    value: *const u8,
    expected: *const u8,
    result: *mut u8,
    datatype: Handle<Datatype>,
    rank: i32,
    displacement: isize,
    win: Handle<Win>,
) -> Result<()> {
    let operation = Rma::CompareAndSwap { value, expected, result };
    rt.windows.rma(win, operation, Target { rank, displacement, count: 1, datatype })
}

#[inline(always)]
unsafe fn access(rt: &Runtime, win: Handle<Win>, rma: Rma, target: Target, end: Completion) -> Result<()> {
    match end {
        Completion::Request(request) => request.set(rt.windows.table.get(win)?.start_rma(rma, target)?),
        _ => rt.windows.rma(win, rma, target),
    }
}
