//! The predefined attributes of communicators. Each is a C `int`, and every communicator has them.

use std::sync::atomic::{AtomicI32, Ordering};

use super::{Attribute, AttributeValue};
use crate::user_errors::LAST_CLASS;
use crate::{ANY_SOURCE, PROC_NULL, Runtime};

const TAG_UB: i32 = 501;
const IO: i32 = 502;
const HOST: i32 = 503;
const WTIME_IS_GLOBAL: i32 = 504;
const APPNUM: i32 = 505;
const LASTUSEDCODE: i32 = 506;
const UNIVERSE_SIZE: i32 = 507;

/// See [`super::Attributed::predefined`]. The integers are static, since programs keep the pointers.
pub(super) fn of_comm(runtime: &Runtime, key: i32) -> Option<Option<Attribute>> {
    static GREATEST_TAG: AtomicI32 = AtomicI32::new(crate::TAG_UB);
    static EVERY_RANK: AtomicI32 = AtomicI32::new(ANY_SOURCE);
    static NO_RANK: AtomicI32 = AtomicI32::new(PROC_NULL);
    static FALSE: AtomicI32 = AtomicI32::new(0);
    static APPLICATION: AtomicI32 = AtomicI32::new(0);
    static UNIVERSE: AtomicI32 = AtomicI32::new(0);
    let place = match key {
        TAG_UB => Some(&GREATEST_TAG),
        IO => Some(&EVERY_RANK),
        HOST => Some(&NO_RANK),
        WTIME_IS_GLOBAL => Some(&FALSE),
        APPNUM => runtime.engine.job().ok().and_then(|job| job.app_number()).map(|number| {
            APPLICATION.store(number as i32, Ordering::Relaxed);
            &APPLICATION
        }),
        LASTUSEDCODE => Some(&LAST_CLASS),
        UNIVERSE_SIZE => runtime.universe_size().map(|size| {
            UNIVERSE.store(size, Ordering::Relaxed);
            &UNIVERSE
        }),
        _ => return None,
    };
    Some(place.map(|place| Attribute {
        value: AttributeValue::Int(place.load(Ordering::Relaxed)),
        pointer: place.as_ptr().cast(),
    }))
}
