//! The predefined attributes of communicators. Each is a C `int`, and every communicator has them.

use std::sync::atomic::{AtomicI32, Ordering};

use ferry_core::Param;

use super::Comm;
use crate::attr::{Attribute, AttributeValue, Attributed};
use crate::constants::{self, ANY_SOURCE, PROC_NULL};
use crate::engine::Engine;
use crate::error::user::LAST_CLASS;

pub(crate) const UNIVERSE_SIZE: Param = Param::integer(
    c"mpi_universe_size",
    c"0",
    c"The attribute MPI_UNIVERSE_SIZE; 0 counts the slots on mpirun's hosts",
)
.within(0, i32::MAX as i64);

impl Attributed for Comm {
    /// The integers are static, since programs keep the pointers.
    fn predefined(&self, key: i32) -> Option<Option<Attribute>> {
        static GREATEST_TAG: AtomicI32 = AtomicI32::new(i32::MAX);
        static EVERY_RANK: AtomicI32 = AtomicI32::new(ANY_SOURCE);
        static NO_RANK: AtomicI32 = AtomicI32::new(PROC_NULL);
        static FALSE: AtomicI32 = AtomicI32::new(0);
        static TRUE: AtomicI32 = AtomicI32::new(1);
        static APPLICATION: AtomicI32 = AtomicI32::new(0);
        static UNIVERSE: AtomicI32 = AtomicI32::new(0);
        let place = match key {
            constants::TAG_UB => Some(&GREATEST_TAG),
            constants::IO => Some(&EVERY_RANK),
            constants::HOST => Some(&NO_RANK),
            constants::WTIME_IS_GLOBAL => Some(&FALSE),
            constants::FT => Some(if self.engine.tolerates_failures() { &TRUE } else { &FALSE }),
            constants::APPNUM => self.engine.job().ok().and_then(|job| job.app_number()).map(|number| {
                APPLICATION.store(number as i32, Ordering::Relaxed);
                &APPLICATION
            }),
            constants::LASTUSEDCODE => Some(&LAST_CLASS),
            constants::UNIVERSE_SIZE => universe_size(self.engine).map(|size| {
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
}

fn universe_size(engine: &Engine) -> Option<i32> {
    match engine.setting(&UNIVERSE_SIZE).ok()?.number {
        0 => Some(engine.job().ok()?.universe()?.try_into().unwrap_or(i32::MAX)),
        size => Some(size as i32),
    }
}
