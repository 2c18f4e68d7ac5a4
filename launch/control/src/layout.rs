use serde::{Deserialize, Serialize};

/// Which host each rank of a job runs on.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Layout {
    host_names: Vec<String>,
    /// A host, and how many consecutive ranks it runs.
    runs: Vec<(u32, u32)>,
}

impl Layout {
    /// Takes the host of each rank, as an index into `host_names`.
    pub fn new(host_names: Vec<String>, hosts: &[u32]) -> Self {
        let runs = hosts.chunk_by(u32::eq).map(|run| (run[0], run.len() as u32)).collect();
        Self { host_names, runs }
    }

    /// The number of ranks.
    pub fn size(&self) -> u32 {
        self.runs.iter().map(|(_, ranks)| ranks).sum()
    }

    /// The host of each rank, in rank order.
    pub fn hosts(&self) -> impl Iterator<Item = u32> {
        self.runs.iter().flat_map(|&(host, ranks)| std::iter::repeat_n(host, ranks as usize))
    }

    /// Each run of consecutive ranks on one host: the host, and how many they are.
    pub fn runs(&self) -> &[(u32, u32)] {
        &self.runs
    }

    /// The name of each host.
    pub fn host_names(&self) -> &[String] {
        &self.host_names
    }
}
