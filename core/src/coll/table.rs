//! `struct ferry_coll`, and the slots that are made from a [`Coll`].

use std::ffi::{CStr, c_void};
use std::task::{Context, Poll, Waker};

use super::{Call, Coll, Kinds, Members, Module, Schedule, Start, Verdict};
use crate::component::{Instance, guard};
use crate::{Framework, Host, PeerId, Sleep};

type This = *mut c_void;

/// `struct ferry_coll`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Table {
    pub forced: unsafe extern "C" fn(This) -> Kinds,
    pub attach: unsafe extern "C" fn(This, &RawMembers) -> This,
    pub detach: unsafe extern "C" fn(This),
    pub advance: unsafe extern "C" fn(This, &Call, &mut *mut c_void) -> Answer,
    pub arm: unsafe extern "C" fn(This, &Call, &mut Sleep) -> bool,
    pub abandon: Option<unsafe extern "C" fn(This, &Call, *mut c_void)>,
}

// SAFETY: the table is `repr(C)` and all function pointers.
unsafe impl Framework for Table {
    const NAME: &'static CStr = c"coll";
    const REQUIRED: usize = 5;
}

impl Table {
    pub const fn of<C: Coll>() -> Self {
        Self {
            forced: forced::<C>,
            attach: attach::<C>,
            detach: detach::<C::Module>,
            advance: advance::<C::Module>,
            arm: arm::<C::Module>,
            abandon: if C::Module::SURVIVES { Some(abandon::<C::Module>) } else { None },
        }
    }
}

/// `struct ferry_members`.
#[repr(C)]
pub struct RawMembers {
    pub rank: u32,
    pub size: u32,
    pub remote_size: u32,
    pub may_share_memory: bool,
    pub peers: *const PeerId,
}

/// `enum ferry_coll_answer`.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(u32)]
pub enum Answer {
    Pending,
    Done,
    Declined,
    Parked,
}

impl From<Verdict> for Answer {
    #[inline]
    fn from(verdict: Verdict) -> Self {
        match verdict {
            Verdict::Done => Self::Done,
            Verdict::Declined => Self::Declined,
        }
    }
}

/// What a Rust module's pointer points to.
struct Attached<M> {
    module: M,
    host: Host,
}

unsafe extern "C" fn forced<C: Coll>(this: This) -> Kinds {
    // SAFETY: the library calls one slot at a time, on the component that the table was made for.
    unsafe { Instance::<C>::call(this, |component, _| component.forced()) }
}

unsafe extern "C" fn attach<C: Coll>(this: This, raw: &RawMembers) -> This {
    let (rank, size) = (raw.rank as usize, raw.size as usize);
    // SAFETY: as in `forced`, and there is a peer for each member.
    unsafe {
        let peers = std::slice::from_raw_parts(raw.peers, size + raw.remote_size as usize);
        let members = Members { rank, size, peers, may_share_memory: raw.may_share_memory };
        Instance::<C>::call(this, |component, host| match component.attach(&members) {
            Some(module) => Box::into_raw(Box::new(Attached { module, host })).cast(),
            None => std::ptr::null_mut(),
        })
    }
}

unsafe extern "C" fn detach<M: Module>(module: This) {
    // SAFETY: it came from `attach`, and the library detaches it once.
    let attached = unsafe { Box::from_raw(module.cast::<Attached<M>>()) };
    guard(attached.host, || drop(attached));
}

unsafe extern "C" fn advance<M: Module>(module: This, call: &Call, state: &mut *mut c_void) -> Answer {
    // SAFETY: it came from `attach`, and outlives its calls.
    let Attached { module, host } = unsafe { &*module.cast::<Attached<M>>() };
    guard(*host, || {
        let mut schedule = if state.is_null() {
            match module.start(call) {
                Start::Now(verdict) => return verdict.into(),
                Start::Later(schedule) => schedule,
            }
        } else {
            // SAFETY: the last call for this state left the schedule there.
            unsafe { state.cast::<Schedule>().read() }
        };
        match schedule.0.as_mut().poll(&mut Context::from_waker(Waker::noop())) {
            Poll::Ready(verdict) => {
                // SAFETY: the schedule owns its future, which is not used again.
                unsafe { std::ptr::drop_in_place(schedule.0.get_unchecked_mut()) };
                verdict.into()
            }
            Poll::Pending => {
                if state.is_null() {
                    *state = call.scratch(size_of::<Schedule>()).start().cast();
                }
                // SAFETY: the state is scratch of the right size.
                unsafe { state.cast::<Schedule>().write(schedule) };
                if M::WAITS_ONLY_FOR_TRANSFERS { Answer::Parked } else { Answer::Pending }
            }
        }
    })
}

unsafe extern "C" fn arm<M: Module>(module: This, call: &Call, sleep: &mut Sleep) -> bool {
    // SAFETY: as in `advance`.
    let Attached { module, host } = unsafe { &*module.cast::<Attached<M>>() };
    guard(*host, || module.arm(call, sleep))
}

unsafe extern "C" fn abandon<M: Module>(module: This, _: &Call, state: *mut c_void) {
    // SAFETY: as in `advance`, which left the schedule in the state. That owns its future, which is not used again.
    unsafe {
        let (Attached::<M> { host, .. }, schedule) = (&*module.cast(), state.cast::<Schedule>().read());
        guard(*host, || std::ptr::drop_in_place(schedule.0.get_unchecked_mut()));
    }
}

#[cfg(test)]
crate::layout::matches_c! {
    struct Table = ferry_coll { forced, attach, detach, advance, arm, abandon }
    struct RawMembers = ferry_members { rank, size, remote_size, may_share_memory, peers }
    struct super::RawBlocks = ferry_blocks { count, first, stride, list, neighbors }
    struct super::call::Services = ferry_coll_services {
        size, send, recv, test, copy, combine, allocate, mismatch, advanced, recv_exact, has_mismatch, park, kept
    }
    struct super::Description = ferry_coll_description {
        kind, form, rank, size, remote_size, root, in_place, commutative, element, kernel, input, output
    }
    const FERRY_COLL_ALLTOALL = super::Kind::Alltoall;
    const FERRY_COLL_NEIGHBOR = super::Kind::Neighbor;
    const FERRY_COLL_PERSISTENT = super::Form::Persistent;
    const FERRY_COLL_DONE = Answer::Done;
    const FERRY_COLL_PARKED = Answer::Parked;
    const FERRY_COLL_DECLINED = Answer::Declined;
}
