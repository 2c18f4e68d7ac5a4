//! Room for data on its way between two processes.

const LINE: usize = 64;

#[derive(Default)]
pub struct Relay(Vec<u8>);

impl Relay {
    /// `len` bytes that lie in their cache lines as those at the other process's `address` do. On an AMD EPYC, the
    /// kernel's copy took five times as long to a place that was 16 bytes further into its page, as a long
    /// block from `malloc` is.
    pub fn facing(&mut self, address: u64, len: usize) -> &mut [u8] {
        self.0.resize(self.0.len().max(len + LINE), 0);
        let start = (address as usize).wrapping_sub(self.0.as_ptr().addr()) % LINE;
        &mut self.0[start..][..len]
    }
}
