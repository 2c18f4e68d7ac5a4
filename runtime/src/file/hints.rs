//! A file's hints. Rank 0's values hold for all, and one that is not understood is ignored.

use std::collections::HashMap;
use std::rc::Rc;

use ferry_core::Param;

use super::File;
use crate::comm::{Comm, Team};
use crate::error::Result;
use crate::info::{Info, MEMORY_KINDS};

/// By default, this many ranks of each host gather data for the others.
const AGGREGATORS_PER_HOST: usize = 4;
/// The default window grows with the ranks, so that each one's share of it stays worth a message.
const WINDOW_PER_RANK: usize = 16 << 10;
/// Its limits. The least fits a core's cache, and is the usual stripe of a parallel file system.
const DEFAULT_WINDOWS: (usize, usize) = (1 << 20, 16 << 20);
/// The limits of `cb_buffer_size`.
const WINDOWS: (usize, usize) = (512, 1 << 30);

pub(crate) const SIEVE_WRITES: Param = Param::flag(
    c"io_sieve_writes",
    c"false",
    c"Write close pieces of a file in one call, by reading and rewriting the gaps under a lock. All who write the file at the same time must set it",
);

#[derive(Clone)]
pub(super) struct Hints {
    /// `collective_buffering`, if it was given.
    pub buffering: Option<bool>,
    /// `cb_buffer_size`.
    pub window: usize,
    /// `cb_nodes`.
    aggregators: usize,
    /// `romio_ds_write`, which programs know from other libraries.
    pub sieving: bool,
    /// `file_perm`.
    permissions: Option<u32>,
    /// The first rank of every host, then the second of every host, and so on.
    candidates: Rc<[i32]>,
}

impl Hints {
    /// The defaults, and those of `info`'s hints that count only when a file is opened.
    pub fn new(comm: &Comm, info: &Info) -> Result<Self> {
        let (mca, mut seen) = (comm.engine.mca()?, HashMap::new());
        let on_host =
            |peer| *seen.entry(mca.directory.host_name(peer)).and_modify(|count| *count += 1).or_insert(0);
        let mut ranks: Vec<(usize, i32)> = comm.group().members().map(on_host).zip(0..).collect();
        ranks.sort_unstable();
        let permissions = info.text("file_perm").and_then(|text| u32::from_str_radix(text, 8).ok());
        Ok(Self {
            buffering: None,
            window: (ranks.len() * WINDOW_PER_RANK)
                .next_power_of_two()
                .clamp(DEFAULT_WINDOWS.0, DEFAULT_WINDOWS.1),
            aggregators: ranks.partition_point(|&(on_host, _)| on_host < AGGREGATORS_PER_HOST),
            sieving: match info.text("romio_ds_write") {
                Some("enable") => true,
                Some("disable") => false,
                _ => comm.engine.setting(&SIEVE_WRITES)?.number != 0,
            },
            permissions: permissions.filter(|&bits| bits <= 0o777),
            candidates: ranks.into_iter().map(|(_, rank)| rank).collect(),
        })
    }

    /// These hints, changed by `info`. A collective call.
    pub async fn updated(self, team: &Team, info: &Info) -> Result<Self> {
        let number = |key| info.text(key)?.parse().ok().filter(|&number: &usize| number != 0);
        let mine = [
            info.flag("collective_buffering").or(self.buffering).map_or(-1, i64::from),
            number("cb_buffer_size").unwrap_or(self.window).clamp(WINDOWS.0, WINDOWS.1) as i64,
            number("cb_nodes").unwrap_or(self.aggregators).min(self.candidates.len()) as i64,
            self.sieving.into(),
        ];
        let agreed = team.broadcast(0, mine.into()).await?;
        Ok(Self {
            buffering: (agreed[0] >= 0).then_some(agreed[0] != 0),
            window: agreed[1] as usize,
            aggregators: agreed[2] as usize,
            sieving: agreed[3] != 0,
            ..self
        })
    }

    pub fn permissions(&self) -> u32 {
        self.permissions.unwrap_or(0o666)
    }

    /// The ranks that read and write for the others.
    pub fn aggregators(&self) -> &[i32] {
        &self.candidates[..self.aggregators]
    }
}

impl File {
    /// `MPI_File_set_info`.
    pub fn set_info(&self, info: &Info) -> Result<()> {
        self.together(async || self.update_hints(info).await)
    }

    /// `MPI_File_get_info`.
    pub fn info(&self) -> Info {
        let hints = self.hints.borrow();
        let pairs = [
            ("collective_buffering", hints.buffering.unwrap_or(true).to_string()),
            ("cb_buffer_size", hints.window.to_string()),
            ("cb_nodes", hints.aggregators.to_string()),
            ("romio_ds_write", if hints.sieving { "enable" } else { "disable" }.into()),
            (MEMORY_KINDS, self.comm.memory_kinds()),
        ];
        let pairs =
            pairs.into_iter().chain(hints.permissions.map(|bits| ("file_perm", format!("{bits:04o}"))));
        pairs
            .map(|(key, value)| (key, value.into_bytes()))
            .chain([("filename", self.name.as_bytes().into())])
            .collect()
    }

    pub(super) async fn update_hints(&self, info: &Info) -> Result<()> {
        let hints = self.hints.borrow().clone();
        self.hints.replace(hints.updated(&self.team, info).await?);
        Ok(())
    }
}
