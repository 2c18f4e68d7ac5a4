//! Reductions, in their blocking, nonblocking and persistent forms, and their operations.

use super::prelude::*;

pub unsafe fn op_create(
    rt: &Runtime,
    form: Form,
    function: Function,
    commute: bool,
    op: Out<Handle<Op>>,
) -> Result<()> {
    let raw = |datatype: Handle<Datatype>| RawHandle(datatype.word());
    let function: UserFunction = match form {
        Form::Plain => {
            let function: callbacks::UserFunction = function.cast()?;
            Box::new(move |input, inout, mut count, datatype| {
                function(input as _, inout.cast(), &mut count, &mut raw(datatype))
            })
        }
        Form::Large => {
            let function: callbacks::UserFunctionC = function.cast()?;
            Box::new(move |input, inout, count, datatype| {
                function(input as _, inout.cast(), &mut count.into(), &mut raw(datatype))
            })
        }
    };
    op.set(rt.ops.create(function, commute)?)
}

pub fn op_free(rt: &Runtime, op: InOut<Handle<Op>>) -> Result<()> {
    op.free(|op| rt.ops.free(op))
}

pub fn op_commutative(rt: &Runtime, op: Handle<Op>, commute: Out<bool>) -> Result<()> {
    commute.set(rt.ops.is_commutative(op)?)
}

pub unsafe fn reduce_local(rt: &Runtime, input: *const u8, inout: Data, op: Handle<Op>) -> Result<()> {
    rt.ops.reduce_local(input, inout, op)
}

#[doc(alias("MPI_Ireduce", "MPI_Reduce_init"))]
pub unsafe fn reduce(reduce: Reduce, root: i32, call: CollectiveCall) -> Result<()> {
    call.run(Collective::Reduce(reduce, root))
}

#[doc(alias("MPI_Iallreduce", "MPI_Allreduce_init"))]
#[inline(always)]
pub unsafe fn allreduce(reduce: Reduce, call: CollectiveCall) -> Result<()> {
    call.run(Collective::Allreduce(reduce))
}

#[doc(alias("MPI_Ireduce_scatter_block", "MPI_Reduce_scatter_block_init"))]
pub unsafe fn reduce_scatter_block(reduce: Reduce, call: CollectiveCall) -> Result<()> {
    call.run(Collective::ReduceScatter(reduce, None))
}

#[doc(alias("MPI_Ireduce_scatter", "MPI_Reduce_scatter_init"))]
pub unsafe fn reduce_scatter(
    send: *const u8,
    recv: *mut u8,
    counts: ArrayStart<i64>,
    datatype: Handle<Datatype>,
    op: Handle<Op>,
    call: CollectiveCall,
) -> Result<()> {
    let reduce = Reduce { send, recv: Data { base: recv, count: 0, datatype }, op };
    call.run(Collective::ReduceScatter(reduce, Some(&counts)))
}

#[doc(alias("MPI_Iscan", "MPI_Scan_init"))]
pub unsafe fn scan(reduce: Reduce, call: CollectiveCall) -> Result<()> {
    call.run(Collective::Scan(reduce))
}

#[doc(alias("MPI_Iexscan", "MPI_Exscan_init"))]
pub unsafe fn exscan(reduce: Reduce, call: CollectiveCall) -> Result<()> {
    call.run(Collective::Exscan(reduce))
}
