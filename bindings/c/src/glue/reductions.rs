//! Reductions and their operations, each in its blocking, nonblocking and persistent form.

use super::collectives::Numbers;
use super::prelude::*;

pub unsafe fn op_create(
    rt: &Runtime,
    form: Form,
    function: Function,
    commute: bool,
    op: Out<Handle<Op>>,
) -> Result<()> {
    let raw = |datatype: Handle<Datatype>| RawHandle(datatype.raw() as usize);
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
    op.set(rt.create_op(function, commute)?)
}

pub fn op_free(rt: &Runtime, op: InOut<Handle<Op>>) -> Result<()> {
    rt.free_op(op.get())?;
    op.set(Handle::NULL)
}

pub fn op_commutative(rt: &Runtime, op: Handle<Op>, commute: Out<bool>) -> Result<()> {
    commute.set(rt.is_commutative(op)?)
}

pub unsafe fn reduce_local(rt: &Runtime, input: *const c_void, inout: Data, op: Handle<Op>) -> Result<()> {
    rt.reduce_local(input.cast(), inout, op)
}

pub unsafe fn reduce(
    rt: &Runtime,
    send: *const c_void,
    recv: Data,
    op: Handle<Op>,
    root: i32,
    comm: Handle<Comm>,
) -> Result<()> {
    let call = Collective::Reduce(Reduce { send: send.cast(), recv, op }, root);
    rt.collective(comm, call)
}

pub unsafe fn ireduce(
    rt: &Runtime,
    send: *const c_void,
    recv: Data,
    op: Handle<Op>,
    root: i32,
    comm: Handle<Comm>,
    request: NewRequest,
) -> Result<()> {
    let call = Collective::Reduce(Reduce { send: send.cast(), recv, op }, root);
    request.set(rt.start_collective(comm, call)?)
}

pub unsafe fn reduce_init(
    rt: &Runtime,
    send: *const c_void,
    recv: Data,
    op: Handle<Op>,
    root: i32,
    comm: Handle<Comm>,
    info: Handle<Info>,
    request: NewRequest,
) -> Result<()> {
    let call = Collective::Reduce(Reduce { send: send.cast(), recv, op }, root);
    request.set(rt.init_collective(comm, call, info)?)
}

#[inline(always)]
pub unsafe fn allreduce(
    rt: &Runtime,
    send: *const c_void,
    recv: Data,
    op: Handle<Op>,
    comm: Handle<Comm>,
) -> Result<()> {
    let call = Collective::Allreduce(Reduce { send: send.cast(), recv, op });
    rt.collective(comm, call)
}

pub unsafe fn iallreduce(
    rt: &Runtime,
    send: *const c_void,
    recv: Data,
    op: Handle<Op>,
    comm: Handle<Comm>,
    request: NewRequest,
) -> Result<()> {
    let call = Collective::Allreduce(Reduce { send: send.cast(), recv, op });
    request.set(rt.start_collective(comm, call)?)
}

pub unsafe fn allreduce_init(
    rt: &Runtime,
    send: *const c_void,
    recv: Data,
    op: Handle<Op>,
    comm: Handle<Comm>,
    info: Handle<Info>,
    request: NewRequest,
) -> Result<()> {
    let call = Collective::Allreduce(Reduce { send: send.cast(), recv, op });
    request.set(rt.init_collective(comm, call, info)?)
}

pub unsafe fn reduce_scatter_block(
    rt: &Runtime,
    send: *const c_void,
    recv: Data,
    op: Handle<Op>,
    comm: Handle<Comm>,
) -> Result<()> {
    let call = Collective::ReduceScatter(Reduce { send: send.cast(), recv, op }, None);
    rt.collective(comm, call)
}

pub unsafe fn ireduce_scatter_block(
    rt: &Runtime,
    send: *const c_void,
    recv: Data,
    op: Handle<Op>,
    comm: Handle<Comm>,
    request: NewRequest,
) -> Result<()> {
    let call = Collective::ReduceScatter(Reduce { send: send.cast(), recv, op }, None);
    request.set(rt.start_collective(comm, call)?)
}

pub unsafe fn reduce_scatter_block_init(
    rt: &Runtime,
    send: *const c_void,
    recv: Data,
    op: Handle<Op>,
    comm: Handle<Comm>,
    info: Handle<Info>,
    request: NewRequest,
) -> Result<()> {
    let call = Collective::ReduceScatter(Reduce { send: send.cast(), recv, op }, None);
    request.set(rt.init_collective(comm, call, info)?)
}

pub unsafe fn reduce_scatter(
    rt: &Runtime,
    send: *const c_void,
    recv: *mut c_void,
    counts: Numbers,
    datatype: Handle<Datatype>,
    op: Handle<Op>,
    comm: Handle<Comm>,
) -> Result<()> {
    let reduce = Reduce { send: send.cast(), recv: Data { base: recv.cast(), count: 0, datatype }, op };
    rt.collective(comm, Collective::ReduceScatter(reduce, Some(&counts)))
}

pub unsafe fn ireduce_scatter(
    rt: &Runtime,
    send: *const c_void,
    recv: *mut c_void,
    counts: Numbers,
    datatype: Handle<Datatype>,
    op: Handle<Op>,
    comm: Handle<Comm>,
    request: NewRequest,
) -> Result<()> {
    let reduce = Reduce { send: send.cast(), recv: Data { base: recv.cast(), count: 0, datatype }, op };
    request.set(rt.start_collective(comm, Collective::ReduceScatter(reduce, Some(&counts)))?)
}

pub unsafe fn reduce_scatter_init(
    rt: &Runtime,
    send: *const c_void,
    recv: *mut c_void,
    counts: Numbers,
    datatype: Handle<Datatype>,
    op: Handle<Op>,
    comm: Handle<Comm>,
    info: Handle<Info>,
    request: NewRequest,
) -> Result<()> {
    let reduce = Reduce { send: send.cast(), recv: Data { base: recv.cast(), count: 0, datatype }, op };
    request.set(rt.init_collective(comm, Collective::ReduceScatter(reduce, Some(&counts)), info)?)
}

pub unsafe fn scan(
    rt: &Runtime,
    send: *const c_void,
    recv: Data,
    op: Handle<Op>,
    comm: Handle<Comm>,
) -> Result<()> {
    rt.collective(comm, Collective::Scan(Reduce { send: send.cast(), recv, op }))
}

pub unsafe fn iscan(
    rt: &Runtime,
    send: *const c_void,
    recv: Data,
    op: Handle<Op>,
    comm: Handle<Comm>,
    request: NewRequest,
) -> Result<()> {
    request.set(rt.start_collective(comm, Collective::Scan(Reduce { send: send.cast(), recv, op }))?)
}

pub unsafe fn scan_init(
    rt: &Runtime,
    send: *const c_void,
    recv: Data,
    op: Handle<Op>,
    comm: Handle<Comm>,
    info: Handle<Info>,
    request: NewRequest,
) -> Result<()> {
    request.set(rt.init_collective(comm, Collective::Scan(Reduce { send: send.cast(), recv, op }), info)?)
}

pub unsafe fn exscan(
    rt: &Runtime,
    send: *const c_void,
    recv: Data,
    op: Handle<Op>,
    comm: Handle<Comm>,
) -> Result<()> {
    rt.collective(comm, Collective::Exscan(Reduce { send: send.cast(), recv, op }))
}

pub unsafe fn iexscan(
    rt: &Runtime,
    send: *const c_void,
    recv: Data,
    op: Handle<Op>,
    comm: Handle<Comm>,
    request: NewRequest,
) -> Result<()> {
    request.set(rt.start_collective(comm, Collective::Exscan(Reduce { send: send.cast(), recv, op }))?)
}

pub unsafe fn exscan_init(
    rt: &Runtime,
    send: *const c_void,
    recv: Data,
    op: Handle<Op>,
    comm: Handle<Comm>,
    info: Handle<Info>,
    request: NewRequest,
) -> Result<()> {
    request.set(rt.init_collective(comm, Collective::Exscan(Reduce { send: send.cast(), recv, op }), info)?)
}
