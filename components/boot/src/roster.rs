use ferry_control::Layout;
use ferry_core::job::Placement;

/// A [`Layout`] indexed by rank.
pub struct Roster {
    layout: Layout,
    /// The host and local rank of each rank.
    seats: Vec<(u32, u32)>,
    local_sizes: Vec<u32>,
}

impl Roster {
    pub fn new(layout: Layout) -> Self {
        let mut local_sizes = vec![0; layout.host_names().len()];
        let seat = |host: u32| {
            local_sizes[host as usize] += 1;
            (host, local_sizes[host as usize] - 1)
        };
        let seats = layout.hosts().map(seat).collect();
        Self { layout, seats, local_sizes }
    }

    pub fn size(&self) -> u32 {
        self.seats.len() as u32
    }

    pub fn placement(&self, rank: u32) -> Placement {
        let (host, local_rank) = self.seats[rank as usize];
        Placement { host, local_rank, local_size: self.local_sizes[host as usize] }
    }

    pub fn host_name(&self, host: u32) -> &str {
        &self.layout.host_names()[host as usize]
    }
}
