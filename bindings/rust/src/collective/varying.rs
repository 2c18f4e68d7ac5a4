//! Collective calls in which the ranks' blocks differ in length. The blocks follow one another.

use ferry_runtime::{Collective, Column, Data, Spread};

use crate::buffer::View;
use crate::error::{bail, narrow};
use crate::{Buffer, BufferMut, Comm, Contiguous, Result};

/// A contiguous buffer, cut into blocks that fill it.
struct Cut {
    all: Data,
    counts: Numbers,
    starts: Numbers,
}

struct Numbers(Vec<i64>);

impl Comm {
    /// As [`gather`](Self::gather), with a count for each rank. Only the root's `counts` are read.
    pub fn gather_varying<T>(
        &self,
        data: &(impl Buffer<Scalar = T> + ?Sized),
        all: &mut (impl BufferMut<Scalar = T> + Contiguous + ?Sized),
        counts: &[usize],
        root: usize,
    ) -> Result<()> {
        let (data, all) = (data.view()?.data, Cut::new(all.view_mut()?, counts, self.size_at(root))?);
        // SAFETY: the buffers are borrowed, and their lengths are checked.
        unsafe { self.run(Collective::Gather(data, all.spread(), narrow(root))) }
    }

    /// As [`scatter`](Self::scatter), with a count for each rank. Only the root's `counts` are read.
    pub fn scatter_varying<T>(
        &self,
        all: &(impl Contiguous<Scalar = T> + ?Sized),
        counts: &[usize],
        own: &mut (impl BufferMut<Scalar = T> + ?Sized),
        root: usize,
    ) -> Result<()> {
        let (all, own) = (Cut::new(all.view()?, counts, self.size_at(root))?, own.view_mut()?.data);
        // SAFETY: the buffers are borrowed, and their lengths are checked.
        unsafe { self.run(Collective::Scatter(all.spread(), own, narrow(root))) }
    }

    /// As [`all_gather`](Self::all_gather), with a count for each rank.
    pub fn all_gather_varying<T>(
        &self,
        data: &(impl Buffer<Scalar = T> + ?Sized),
        all: &mut (impl BufferMut<Scalar = T> + Contiguous + ?Sized),
        counts: &[usize],
    ) -> Result<()> {
        let (data, all) = (data.view()?.data, Cut::new(all.view_mut()?, counts, Some(self.size()))?);
        // SAFETY: the buffers are borrowed, and their lengths are checked.
        unsafe { self.run(Collective::Allgather(data, all.spread())) }
    }

    /// As [`all_to_all`](Self::all_to_all), with a count to send to each rank and a count to receive.
    pub fn all_to_all_varying<T>(
        &self,
        data: &(impl Contiguous<Scalar = T> + ?Sized),
        send_counts: &[usize],
        into: &mut (impl BufferMut<Scalar = T> + Contiguous + ?Sized),
        recv_counts: &[usize],
    ) -> Result<()> {
        let data = Cut::new(data.view()?, send_counts, Some(self.size()))?;
        let into = Cut::new(into.view_mut()?, recv_counts, Some(self.size()))?;
        // SAFETY: the buffers are borrowed, and their lengths are checked.
        unsafe { self.run(Collective::Alltoall(data.spread(), into.spread())) }
    }
}

impl Cut {
    /// With no number of `blocks`, the call will not look at it.
    fn new(all: View, counts: &[usize], blocks: Option<usize>) -> Result<Self> {
        let counts = if blocks.is_some() { counts } else { &[] };
        let total: u128 = counts.iter().map(|&count| count as u128).sum();
        match blocks {
            Some(blocks) if counts.len() != blocks => {
                bail!(Count, "there are {} counts for {blocks} ranks", counts.len())
            }
            Some(_) if total != all.len as u128 => {
                bail!(Count, "the counts come to {total}, but the buffer holds {}", all.len)
            }
            _ => {}
        }
        let starts = counts.iter().scan(0, |end, count| Some(std::mem::replace(end, *end + count) as i64));
        let (starts, counts) = (starts.collect(), counts.iter().map(|&count| count as i64).collect());
        Ok(Self { all: all.data, counts: Numbers(counts), starts: Numbers(starts) })
    }

    fn spread(&self) -> Spread<'_> {
        Spread::Varying(self.all.base, &self.counts, &self.starts, self.all.datatype)
    }
}

impl Column<i64> for Numbers {
    fn check(&self, len: usize) -> ferry_runtime::Result<()> {
        self.0.as_slice().check(len)
    }

    unsafe fn get(&self, index: usize) -> i64 {
        self.0[index]
    }
}
