//! A process's neighbours as collectives use them, worked out once for each communicator.

use super::Topology;
use crate::comm::Comm;
use crate::constants::PROC_NULL;
use crate::error::Result;

/// Whom a process receives from and sends to.
pub(crate) struct Neighborhood {
    pub sources: Neighbors,
    pub destinations: Neighbors,
}

/// Those of one direction that are not `MPI_PROC_NULL`, in the order in which their blocks must match.
pub(crate) struct Neighbors {
    /// How many blocks the program gives.
    pub degree: usize,
    pub ranks: Vec<u32>,
    /// The index of each one's block.
    pub blocks: Vec<usize>,
}

impl Comm {
    #[inline]
    pub(crate) fn neighborhood(&self) -> Result<&Neighborhood> {
        self.neighborhood.get().map_or_else(|| self.find_neighborhood(), |known| Ok(known))
    }

    #[cold]
    fn find_neighborhood(&self) -> Result<&Neighborhood> {
        let (sources, destinations) = self.neighbors()?;
        // Where a grid wraps around in one or two steps, both neighbours are one process. What goes
        // up arrives from below, so it must be sent first.
        let swap = usize::from(matches!(self.topology(), Some(Topology::Cart(_))));
        let (sources, destinations) = (Neighbors::new(&sources, 0), Neighbors::new(&destinations, swap));
        Ok(self.neighborhood.get_or_init(|| Box::new(Neighborhood { sources, destinations })))
    }
}

impl Neighbors {
    fn new(all: &[i32], swap: usize) -> Self {
        let real = (0..all.len()).map(|index| index ^ swap).filter(|&index| all[index] != PROC_NULL);
        let (ranks, blocks) = real.map(|index| (all[index] as u32, index)).unzip();
        Self { degree: all.len(), ranks, blocks }
    }
}
