use ferry_control::Layout;
use ferry_core::Placement;

/// A [`Layout`] that can be searched by rank. Its size follows the runs of ranks, not the ranks.
pub struct NodeMap {
    layout: Layout,
    /// The rank and the local rank at which each of the layout's runs starts.
    starts: Vec<(u32, u32)>,
    local_sizes: Vec<u32>,
    size: u32,
}

impl NodeMap {
    pub fn new(layout: Layout) -> Self {
        let (mut local_sizes, mut starts, mut size) = (vec![0; layout.host_names().len()], Vec::new(), 0);
        for &(host, ranks) in layout.runs() {
            starts.push((size, local_sizes[host as usize]));
            local_sizes[host as usize] += ranks;
            size += ranks;
        }
        Self { layout, starts, local_sizes, size }
    }

    pub fn size(&self) -> u32 {
        self.size
    }

    pub fn placement(&self, rank: u32) -> Placement {
        let run = self.starts.partition_point(|&(first, _)| first <= rank) - 1;
        let ((first, first_local), (host, _)) = (self.starts[run], self.layout.runs()[run]);
        Placement {
            host,
            local_rank: first_local + rank - first,
            local_size: self.local_sizes[host as usize],
        }
    }

    pub fn host_name(&self, host: u32) -> &str {
        &self.layout.host_names()[host as usize]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn local_ranks_go_on_across_the_runs_of_a_host() {
        let node_map = NodeMap::new(Layout::new(vec!["a".into(), "b".into()], &[0, 0, 1, 0, 0, 1]));
        let seats = (0..node_map.size()).map(|rank| node_map.placement(rank));
        let seats = seats.map(|seat| (seat.host, seat.local_rank, seat.local_size));
        assert!(seats.eq([(0, 0, 4), (0, 1, 4), (1, 0, 2), (0, 2, 4), (0, 3, 4), (1, 1, 2)]));
    }
}
