//! The algorithms that have a choice, and the table that makes it.
//!
//! Each rule sees only the number of ranks and a length in packed bytes, which all ranks agree on.
//! The limits are where the cost of more messages and of more bytes meet, taking one message to cost
//! as much as 4 KiB. They have not been tuned on a cluster.

use std::ffi::CStr;

use ferry_core::{Host, Param};

const KIB: usize = 1024;

impl Barrier {
    pub fn choose(ranks: usize) -> Self {
        match ranks {
            ..=256 => Self::Dissemination,
            _ => Self::Binomial,
        }
    }
}

impl Bcast {
    pub fn choose(ranks: usize, bytes: usize) -> Self {
        match (ranks, bytes / KIB) {
            (..=2, _) | (_, ..64) => Self::Binomial,
            // A chain pays once the pipeline is full for most of the time.
            _ if bytes / SEGMENT >= 4 * ranks => Self::Chain,
            (..=4, _) => Self::Binomial,
            _ => Self::ScatterAllgather,
        }
    }
}

impl Rooted {
    /// For Gather and Scatter, by the length of one block.
    pub fn choose(ranks: usize, block: usize) -> Self {
        match (ranks, block / KIB) {
            (..=8, _) | (_, 4..) => Self::Linear,
            _ => Self::Binomial,
        }
    }
}

impl Allgather {
    /// By the length of all blocks together.
    pub fn choose(ranks: usize, bytes: usize) -> Self {
        match (ranks, bytes / ranks / KIB) {
            (..=3, _) | (_, 32..) => Self::Ring,
            _ => Self::Bruck,
        }
    }
}

impl Alltoall {
    /// By the length of one block.
    pub fn choose(ranks: usize, block: usize) -> Self {
        match (ranks, block) {
            (16.., ..=512) => Self::Bruck,
            (_, ..=0x4_0000) => Self::Linear,
            _ => Self::Pairwise,
        }
    }
}

impl Reduce {
    pub fn choose(ranks: usize, bytes: usize) -> Self {
        match (ranks, bytes / KIB) {
            (..=3, _) | (_, ..64) => Self::Binomial,
            _ if bytes / ranks < KIB => Self::Binomial,
            _ => Self::Halving,
        }
    }
}

impl Allreduce {
    pub fn choose(ranks: usize, bytes: usize) -> Self {
        match (ranks, bytes / KIB) {
            (_, ..16) | (..=2, ..64) => Self::Doubling,
            // Halving first sends whole vectors to get to a power of two.
            _ if !ranks.is_power_of_two() && bytes / ranks >= 16 * KIB => Self::Direct,
            _ => Self::Halving,
        }
    }
}

impl ReduceScatter {
    /// By the length of the whole vector, and of its longest part.
    pub fn choose(ranks: usize, bytes: usize, longest: usize) -> Self {
        match (ranks, bytes / ranks / KIB) {
            // The owner of a part holds every rank's operand for it at once.
            _ if longest > 4 * bytes.div_ceil(ranks) => Self::Halving,
            (..=4, _) | (_, 16..) => Self::Direct,
            _ => Self::Halving,
        }
    }
}

impl Scan {
    pub fn choose(ranks: usize, bytes: usize) -> Self {
        if ranks > 2 && bytes / SEGMENT >= ranks { Self::Chain } else { Self::Doubling }
    }
}

/// The bytes that a chain passes on at a time.
pub const SEGMENT: usize = 64 * KIB;

/// A collective's algorithms.
pub trait Algorithm: Copy + 'static {
    /// Each with its name.
    const ALL: &[(&str, Self)];
    /// `auto` and the names, separated by commas.
    const CHOICES: &CStr;

    /// The one that `param` forces.
    fn forced(host: Host, param: &Param) -> Option<Self> {
        let wanted = host.text(param);
        Self::ALL.iter().find(|(name, _)| name.eq_ignore_ascii_case(wanted)).map(|&(_, algorithm)| algorithm)
    }
}

macro_rules! algorithms {
    ($($collective:ident { $($variant:ident = $name:literal),* })*) => {$(
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum $collective { $($variant),* }

        impl Algorithm for $collective {
            const ALL: &[(&str, Self)] = &[$(($name, Self::$variant)),*];
            const CHOICES: &CStr = match CStr::from_bytes_with_nul(concat!("auto", $(",", $name,)* "\0").as_bytes()) {
                Ok(choices) => choices,
                Err(_) => unreachable!(),
            };
        }
    )*};
}

algorithms! {
    Barrier { Dissemination = "dissemination", Binomial = "binomial" }
    Bcast { Binomial = "binomial", ScatterAllgather = "scatter_allgather", Chain = "chain" }
    Rooted { Linear = "linear", Binomial = "binomial" }
    Allgather { Bruck = "bruck", Ring = "ring" }
    Alltoall { Bruck = "bruck", Linear = "linear", Pairwise = "pairwise" }
    Reduce { Binomial = "binomial", Halving = "halving" }
    Allreduce { Doubling = "doubling", Halving = "halving", Direct = "direct" }
    ReduceScatter { Halving = "halving", Direct = "direct" }
    Scan { Doubling = "doubling", Chain = "chain" }
}
