//! Where the ranks of a job run.

use std::sync::OnceLock;

use ferry_core::Placement;
use serde::{Deserialize, Serialize};

/// Which host each rank runs on. Its size follows the runs of ranks, not the ranks.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct NodeMap {
    host_names: Vec<String>,
    /// A host, and how many consecutive ranks it runs.
    runs: Vec<(u32, u32)>,
    size: u32,
    #[serde(skip)]
    index: OnceLock<Index>,
}

#[derive(Clone, Debug, PartialEq)]
struct Index {
    /// The rank and the local rank at which each run starts.
    starts: Vec<(u32, u32)>,
    local_sizes: Vec<u32>,
}

impl NodeMap {
    /// Takes the host of each rank, as an index into `host_names`.
    pub fn new(host_names: Vec<String>, hosts: &[u32]) -> Self {
        let runs = hosts.chunk_by(u32::eq).map(|run| (run[0], run.len() as u32)).collect();
        Self { host_names, runs, size: hosts.len() as u32, index: OnceLock::new() }
    }

    /// The number of ranks.
    pub fn size(&self) -> u32 {
        self.size
    }

    /// The host of each rank, in rank order.
    pub fn hosts(&self) -> impl Iterator<Item = u32> {
        self.runs.iter().flat_map(|&(host, ranks)| std::iter::repeat_n(host, ranks as usize))
    }

    /// The name of a [`Placement::host`].
    pub fn host_name(&self, host: u32) -> &str {
        &self.host_names[host as usize]
    }

    /// Where `rank` runs.
    pub fn placement(&self, rank: u32) -> Placement {
        let Index { starts, local_sizes } = self.index.get_or_init(|| self.make_index());
        let run = starts.partition_point(|&(first, _)| first <= rank) - 1;
        let ((first, first_local), (host, _)) = (starts[run], self.runs[run]);
        Placement { host, local_rank: first_local + rank - first, local_size: local_sizes[host as usize] }
    }

    fn make_index(&self) -> Index {
        let (mut local_sizes, mut starts, mut first) = (vec![0; self.host_names.len()], Vec::new(), 0);
        for &(host, ranks) in &self.runs {
            starts.push((first, local_sizes[host as usize]));
            local_sizes[host as usize] += ranks;
            first += ranks;
        }
        Index { starts, local_sizes }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn local_ranks_go_on_across_the_runs_of_a_host() {
        let node_map = NodeMap::new(vec!["a".into(), "b".into()], &[0, 0, 1, 0, 0, 1]);
        let placements = (0..node_map.size()).map(|rank| node_map.placement(rank));
        let placements =
            placements.map(|placement| (placement.host, placement.local_rank, placement.local_size));
        assert!(placements.eq([(0, 0, 4), (0, 1, 4), (1, 0, 2), (0, 2, 4), (0, 3, 4), (1, 1, 2)]));
    }
}
