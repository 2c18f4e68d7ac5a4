//! Contexts: what keeps messages apart.

use crate::engine::Engine;
use crate::error::Result;

/// What keeps one communicator's messages apart from every other's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Context(pub u64);

/// What keeps the kinds of traffic within a communicator apart.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Channel {
    PointToPoint,
    Collective,
    Partitioned,
    Internal,
}

impl Channel {
    pub const ALL: [Self; 4] = [Self::PointToPoint, Self::Collective, Self::Partitioned, Self::Internal];
}

impl Context {
    pub const WORLD: Self = Self(0);
    pub const SELF: Self = Self(1);
    pub const AGREEMENTS: Self = Self(2);

    /// A context that no communicator has had. One member makes it and tells the others.
    pub fn fresh(engine: &Engine) -> Result<Self> {
        loop {
            let context = Self(engine.unique_number()? & (u64::MAX >> 2));
            if ![Self::WORLD, Self::SELF, Self::AGREEMENTS].contains(&context) {
                return Ok(context);
            }
        }
    }

    #[inline(always)]
    pub const fn on(self, channel: Channel) -> u64 {
        self.0 | (channel as u64) << 62
    }

    /// The reverse of [`on`](Self::on).
    pub fn of(with_channel: u64) -> Self {
        Self(with_channel & u64::MAX >> 2)
    }
}
