//! `struct ferry_accelerator`, and the slots that are made from an [`Accelerator`].

use std::ffi::c_char;

use super::{Accelerator, Allocation, Device, Rows, ShareKey};
use crate::{Error, Host};

/// `FERRY_ACCELERATOR_NO` and the others.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u32)]
pub enum Answer {
    No,
    Yes,
    Failed,
}

crate::component::table! { c"accelerator" = ferry_accelerator, A: Accelerator, |it, host|
    fn driver() -> *const c_char { A::DRIVER.as_ptr() }
    fn kinds() -> *const c_char { it.kinds().as_ptr() }
    fn locate(address: usize, out: &mut Allocation) -> Answer {
        answer(host, it.locate(address).map(|found| found.map(|found| *out = found).is_some()))
    }
    fn copy(device: Device, rows: &Rows) -> bool { reported(host, it.copy(device, rows)).is_some() }
    fn wait(device: Device) -> bool { reported(host, it.wait(device)).is_some() }
    fn mark(device: Device) -> bool { reported(host, it.mark(device)).is_some() }
    fn test(device: Device) -> Answer { answer(host, it.test(device)) };
    fn pin(device: Device, start: *mut u8, len: usize) -> bool { reported(host, it.pin(device, start, len)).is_some() }
    fn share(allocation: &Allocation, out: &mut ShareKey) -> bool {
        reported(host, it.share(allocation)).map(|key| *out = key).is_some()
    }
    fn map(device: Device, key: &ShareKey) -> usize { reported(host, it.map(device, key)).unwrap_or(0) }
    fn unmap(device: Device, address: usize) -> () { it.unmap(device, address) }
}

fn reported<T>(host: Host, result: Result<T, Error>) -> Option<T> {
    result.map_err(|error| host.refuse(error)).ok()
}

fn answer(host: Host, result: Result<bool, Error>) -> Answer {
    reported(host, result).map_or(Answer::Failed, |is_so| if is_so { Answer::Yes } else { Answer::No })
}

#[cfg(test)]
crate::layout::matches_c! {
    struct Allocation = ferry_allocation { device, base, len, id }
    struct Rows = ferry_rows { to, from, width, count, to_pitch, from_pitch }
    struct ShareKey = ferry_share_key {}
    const FERRY_ACCELERATOR_YES = Answer::Yes;
    const FERRY_ACCELERATOR_FAILED = Answer::Failed;
}
