//! Generalised requests.

use super::prelude::*;

struct Callbacks {
    query: callbacks::GrequestQueryFunction,
    free: callbacks::GrequestFreeFunction,
    cancel: callbacks::GrequestCancelFunction,
    state: usize,
}

pub unsafe fn grequest_start(
    rt: &Runtime,
    query: Function,
    free: Function,
    cancel: Function,
    state: *mut c_void,
    request: NewRequest,
) -> Result<()> {
    let (query, free, cancel) = (query.cast()?, free.cast()?, cancel.cast()?);
    request.set(rt.requests.start_generalized(Callbacks { query, free, cancel, state: state as usize })?)
}

pub fn grequest_complete(rt: &Runtime, request: Handle<Request>) -> Result<()> {
    rt.requests.complete_generalized(request)
}

impl RequestCallbacks for Callbacks {
    fn query(&self, status: &mut Status) -> i32 {
        // SAFETY: the program gave this function and its state to `MPI_Grequest_start`.
        unsafe { (self.query)(self.state as _, status) }
    }

    fn free(&self) -> i32 {
        // SAFETY: as in `query`.
        unsafe { (self.free)(self.state as _) }
    }

    fn cancel(&self, complete: bool) -> i32 {
        // SAFETY: as in `query`.
        unsafe { (self.cancel)(self.state as _, complete.into()) }
    }
}
