//! `struct ferry_osc`, and the slots that are made from an [`Osc`].

use std::ffi::c_void;
use std::slice;

use super::{Access, Features, ModexEntry, Module, Notice, Osc, Refusal, RequestId, Signal, Step, Window};
use crate::btl::RawKey;
use crate::{Host, Sleep};

type This = *mut c_void;

/// `FERRY_EVERY_RANK`.
pub const EVERY_RANK: u32 = u32::MAX;

/// `enum ferry_osc_answer`.
#[derive(Clone, Copy)]
#[repr(u32)]
pub enum Answer {
    Yes,
    Unsuitable,
    NoMemory,
}

crate::component::table! { c"osc" = ferry_osc, C: Osc, |osc, host|
    fn attach(window: &Window, module: &mut This, modex: &mut ModexEntry) -> Answer {
        let made = osc.attach(window);
        answer(host, made.map(|(made, mine)| (*module, *modex) = (Box::into_raw(Box::new(made)).cast(), mine)))
    }
    fn progress() -> bool { osc.progress() }
    fn join(module: This, modex_entries: *const ModexEntry, count: u32) -> Answer {
        answer(host, (*module.cast::<C::Module>()).join(slice::from_raw_parts(modex_entries, count as usize)))
    }
    fn memory(module: This, rank: u32) -> *mut u8 { (*module.cast::<C::Module>()).memory(rank as usize) }
    fn access(module: This, access: &Access) -> RequestId { (*module.cast::<C::Module>()).access(access) }
    fn synchronize(module: This, step: Step, rank: u32) -> RequestId {
        (*module.cast::<C::Module>()).synchronize(step, one_or_all(rank))
    }
    fn test(module: This, id: RequestId, rank: u32) -> bool {
        (*module.cast::<C::Module>()).test(id, one_or_all(rank))
    }
    fn detach(module: This) -> () { drop(Box::from_raw(module.cast::<C::Module>())) }
    ;
    fn arm(sleep: &mut Sleep) -> () { osc.arm(sleep) }
    fn features(module: This) -> Features { (*module.cast::<C::Module>()).features() }
    fn notify(module: This, signal: Signal, rank: u32) -> bool {
        (*module.cast::<C::Module>()).notify(signal, rank as usize)
    }
    fn notified(module: This, signal: Signal, rank: u32, sleeps: bool) -> Notice {
        (*module.cast::<C::Module>()).notified(signal, rank as usize, sleeps)
    }
    fn expose(module: This, address: usize, len: usize) -> () { (*module.cast::<C::Module>()).expose(address, len) }
    fn key(module: This) -> RawKey {
        let key = (*module.cast::<C::Module>()).key();
        RawKey { bytes: key.as_ptr(), len: key.len() }
    }
    fn learn(module: This, rank: u32, key: *const u8, len: usize) -> () {
        (*module.cast::<C::Module>()).learn(rank as usize, slice::from_raw_parts(key, len))
    }
    fn survives() -> bool { C::SURVIVES }
    fn abandon(module: This) -> bool { (*module.cast::<C::Module>()).abandon() }
}

#[inline]
fn one_or_all(rank: u32) -> Option<usize> {
    (rank != EVERY_RANK).then_some(rank as usize)
}

fn answer(host: Host, result: Result<(), Refusal>) -> Answer {
    let (answer, reason) = match result {
        Ok(()) => return Answer::Yes,
        Err(Refusal::Unsuitable(reason)) => (Answer::Unsuitable, reason),
        Err(Refusal::NoMemory(reason)) => (Answer::NoMemory, reason),
    };
    host.refuse(reason);
    answer
}

#[cfg(test)]
crate::layout::matches_c! {
    struct Access = ferry_access {
        kind, rank, offset, len, layout, map, map_len, source, sink, update, adds_integers
    }
    struct super::Update = ferry_update { action, size, kernel, code }
    struct ModexEntry = ferry_card {}
    const FERRY_EVERY_RANK = EVERY_RANK;
    const FERRY_OSC_NO_MEMORY = Answer::NoMemory;
    const FERRY_ACCESS_UPDATE = super::Kind::Update;
    const FERRY_UPDATE_SWAP = super::Action::Swap;
    const FERRY_STEP_LOCK_SHARED = Step::LockShared;
    const FERRY_STEP_CLOSE = Step::Close;
    const FERRY_OSC_NEEDS_SERVING = Features::NEEDS_SERVING.0;
    const FERRY_OSC_WAKES = Features::WAKES.0;
    const FERRY_OSC_FENCES = Features::FENCES.0;
    const FERRY_OSC_ORDERS_COMPLETE = Features::ORDERS_COMPLETE.0;
    const FERRY_OSC_COHERENT = Features::COHERENT.0;
    const FERRY_OSC_ORDERS_FENCES = Features::ORDERS_FENCES.0;
    const FERRY_SIGNAL_FENCE = Signal::Fence;
    const FERRY_NOTICE_CAME = Notice::Came;
}
