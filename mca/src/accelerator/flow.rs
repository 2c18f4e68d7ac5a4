//! Moving a stream between a device and the host in a pipeline: the device copies some chunks of pinned memory while
//! the processor empties or fills another. If the pool is used up, the driver is given the caller's own memory.

use std::collections::VecDeque;
use std::ops::Range;

use ferry_core::accelerator::Device;

use super::driver::{Result, Ticket};
use super::layout::{Stream, Way};
use super::pool::Stage;

/// It stays in a second-level cache. It has yet to be tuned on a device.
pub(super) const CHUNK: usize = 256 << 10;
/// How many chunks one stream may have in its device's queue.
const DEPTH: usize = 3;

/// Reads ahead, on the guess that a stream is read in order.
pub(super) struct Reader(Pipeline);

/// Writes behind.
pub(super) struct Writer {
    pipeline: Pipeline,
    /// The chunk that is being filled.
    open: Option<Chunk>,
}

struct Pipeline {
    stream: Stream,
    /// No byte from here on is touched.
    end: usize,
    /// One that holds some of the stream, once that has been looked for.
    device: Option<Device>,
    /// Oldest first.
    chunks: VecDeque<Chunk>,
}

struct Chunk {
    stage: Stage,
    range: Range<usize>,
    ticket: Option<Ticket>,
}

impl Pipeline {
    fn new(stream: Stream, end: usize) -> Self {
        Self { stream, end, device: None, chunks: VecDeque::new() }
    }

    /// A chunk for the bytes from `offset` on, which holds none yet.
    fn chunk(&mut self, offset: usize) -> Result<Option<Chunk>> {
        if self.device.is_none() {
            self.device = self.stream.allocation(offset)?.map(|allocation| allocation.device);
        }
        let stage =
            self.device.and_then(|device| self.stream.driver.stage(device, CHUNK.min(self.end - offset)));
        Ok(stage.map(|stage| Chunk { stage, range: offset..offset, ticket: None }))
    }

    unsafe fn launch(&mut self, mut chunk: Chunk, way: fn(usize) -> Way) -> Result<()> {
        let block = chunk.stage.start.expose_provenance();
        // SAFETY: the caller vouches for the buffer, and a chunk is dropped only once its ticket is done.
        chunk.ticket = unsafe { self.stream.start(chunk.range.clone(), way(block), None) }?;
        let is_followed = chunk.range.len() == CHUNK && chunk.range.end < self.end;
        chunk.ticket.filter(|_| is_followed).inspect(|&ticket| self.stream.driver.lock().mark(ticket));
        self.chunks.push_back(chunk);
        Ok(())
    }

    fn await_oldest(&mut self) -> Result<()> {
        let ticket = self.chunks.front_mut().and_then(|chunk| chunk.ticket.take());
        ticket.map_or(Ok(()), |ticket| self.stream.driver.lock().wait(ticket))
    }

    fn drop_oldest(&mut self) -> Result<()> {
        let result = self.await_oldest();
        self.chunks.pop_front();
        result
    }
}

impl Drop for Pipeline {
    fn drop(&mut self) {
        while !self.chunks.is_empty() {
            // Whoever cares for the result has had it.
            let _ = self.drop_oldest();
        }
    }
}

impl Reader {
    /// One for a stream up to `end`.
    pub fn new(stream: Stream, end: usize) -> Self {
        Self(Pipeline::new(stream, end))
    }

    /// # Safety
    /// The buffer is readable and unchanged until this is dropped.
    pub unsafe fn read(&mut self, mut offset: usize, mut out: &mut [u8]) -> Result<()> {
        let pipeline = &mut self.0;
        while !out.is_empty() {
            while pipeline.chunks.front().is_some_and(|chunk| !chunk.range.contains(&offset)) {
                pipeline.drop_oldest()?;
            }
            let mut next = pipeline.chunks.back().map_or(offset, |chunk| chunk.range.end);
            while pipeline.chunks.len() < DEPTH
                && next < pipeline.end
                && let Some(mut chunk) = pipeline.chunk(next)?
            {
                next += chunk.stage.len;
                chunk.range.end = next;
                // SAFETY: the caller's promise.
                unsafe { pipeline.launch(chunk, Way::Pack) }?;
            }
            pipeline.await_oldest()?;
            let Some(Chunk { stage, range, .. }) = pipeline.chunks.front() else {
                let way = Way::Pack(out.as_mut_ptr().expose_provenance());
                // SAFETY: the caller's promise.
                return unsafe { pipeline.stream.copy(offset..offset + out.len(), way, None) };
            };
            let (piece, rest) = out.split_at_mut(out.len().min(range.end - offset));
            // SAFETY: the copy has filled the stage, which holds the piece.
            unsafe {
                stage.start.add(offset - range.start).copy_to_nonoverlapping(piece.as_mut_ptr(), piece.len())
            };
            (offset, out) = (offset + piece.len(), rest);
            if offset == range.end {
                pipeline.chunks.pop_front();
            }
        }
        Ok(())
    }
}

impl Writer {
    /// One for a stream up to `end`.
    pub fn new(stream: Stream, end: usize) -> Self {
        Self { pipeline: Pipeline::new(stream, end), open: None }
    }

    /// # Safety
    /// The buffer is writable until this is dropped.
    pub unsafe fn write(&mut self, mut offset: usize, mut bytes: &[u8]) -> Result<()> {
        while !bytes.is_empty() {
            if self.open.as_ref().is_none_or(|open| open.range.end != offset) {
                // SAFETY: the caller's promise; so below.
                unsafe { self.close() }?;
                if self.pipeline.chunks.len() >= DEPTH {
                    self.pipeline.drop_oldest()?;
                }
                self.open = self.pipeline.chunk(offset)?;
            }
            let Some(Chunk { stage, range, .. }) = &mut self.open else {
                if !self.pipeline.chunks.is_empty() {
                    self.pipeline.drop_oldest()?;
                    continue;
                }
                let way = Way::Unpack(bytes.as_ptr().expose_provenance());
                // SAFETY: see above.
                return unsafe { self.pipeline.stream.copy(offset..offset + bytes.len(), way, None) };
            };
            let (piece, rest) = bytes.split_at(bytes.len().min(stage.len - range.len()));
            // SAFETY: the stage has room for the piece, and no copy is using it.
            unsafe { stage.start.add(range.len()).copy_from_nonoverlapping(piece.as_ptr(), piece.len()) };
            (offset, bytes) = (offset + piece.len(), rest);
            range.end = offset;
            if range.len() == stage.len {
                // SAFETY: see above.
                unsafe { self.close() }?;
            }
        }
        Ok(())
    }

    /// Says whether all that was written is on the device, which it always is if this `waits`.
    ///
    /// # Safety
    /// As for [`write`](Self::write).
    pub unsafe fn finish(&mut self, waits: bool) -> Result<bool> {
        // SAFETY: the caller's promise.
        unsafe { self.close() }?;
        while let Some(Chunk { ticket, .. }) = self.pipeline.chunks.front() {
            let is_done = |ticket| self.pipeline.stream.driver.lock().is_done(ticket);
            if !waits && !ticket.map_or(Ok(true), is_done)? {
                return Ok(false);
            }
            self.pipeline.drop_oldest()?;
        }
        Ok(true)
    }

    unsafe fn close(&mut self) -> Result<()> {
        // SAFETY: the caller's promise that the buffer is writable.
        self.open.take().map_or(Ok(()), |chunk| unsafe { self.pipeline.launch(chunk, Way::Unpack) })
    }
}
