//! `MPIX_COMM_IAGREE`, which writes a default integer after it has returned.

use ferry_runtime::{Handle, HandlerKind, Request, Scope};

use super::protocol;
use crate::args::{Arg, Out, RawHandle};
use crate::entry::call;

#[unsafe(export_name = "ferry_fortran_MPIX_Comm_iagree")]
unsafe extern "C" fn iagree(comm: RawHandle, flag: *mut u8, request: *mut RawHandle, integer: usize) -> i32 {
    call("MPIX_Comm_iagree", Scope::Of(HandlerKind::Comm, comm.0), &|rt| {
        let request = Out::<Handle<Request>>::from_c(request, "request")?;
        let store = move |agreed: i32| protocol::store(flag, integer, agreed.into());
        request.set(rt.comms.get(comm.typed())?.iagree(protocol::load(flag, integer) as i32, store)?)
    })
}
