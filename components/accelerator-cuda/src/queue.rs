//! One context's stream of copies.

use std::collections::VecDeque;
use std::ptr::{null, null_mut};

use cudarc::driver::sys::{self, CUcontext, CUevent, CUresult, CUstream};
use ferry_core::Error;
use ferry_core::accelerator::Rows;

use crate::driver::{Current, call, check, is_ready};
use crate::library::invoke;

/// `CU_STREAM_LEGACY`, which is the default stream unless the program was compiled to have one for each thread.
const LEGACY: CUstream = std::ptr::without_provenance_mut(1);

/// Its stream and events go with the context, which the program may destroy at any time.
pub struct Queue {
    pub context: CUcontext,
    /// It follows the program's earlier work in the default stream, such as a `cudaMemset` or the end of a
    /// `cudaMemcpy`, which may both be under way after they have returned.
    stream: CUstream,
    /// Oldest first.
    marks: VecDeque<CUevent>,
    spare_events: Vec<CUevent>,
}

/// A queue whose context is current.
pub struct Entered<'a> {
    queue: &'a mut Queue,
    _current: Current,
}

impl Queue {
    pub fn new(context: CUcontext) -> Self {
        Self { context, stream: null_mut(), marks: VecDeque::new(), spare_events: Vec::new() }
    }

    /// # Safety
    /// The context has not been destroyed.
    pub unsafe fn enter(&mut self) -> Result<Entered<'_>, Error> {
        // SAFETY: the caller's promise.
        unsafe {
            let current = Current::make(self.context)?;
            if self.stream.is_null() {
                call!(cuStreamCreate(&mut self.stream, sys::CUstream_flags::CU_STREAM_DEFAULT as u32))?;
            }
            Ok(Entered { queue: self, _current: current })
        }
    }

    pub fn forget_marks(&mut self) {
        self.spare_events.extend(self.marks.drain(..));
    }
}

impl Entered<'_> {
    /// # Safety
    /// Both ends are valid until the copy is done.
    pub unsafe fn copy(
        &self,
        &Rows { to, from, width, count, to_pitch, from_pitch }: &Rows,
    ) -> Result<(), Error> {
        let (stream, unified) = (self.queue.stream, sys::CUmemorytype::CU_MEMORYTYPE_UNIFIED);
        if count > 1 {
            let copy = sys::CUDA_MEMCPY2D {
                srcXInBytes: 0,
                srcY: 0,
                srcMemoryType: unified,
                srcHost: null(),
                srcDevice: from as u64,
                srcArray: null_mut(),
                srcPitch: from_pitch,
                dstXInBytes: 0,
                dstY: 0,
                dstMemoryType: unified,
                dstHost: null_mut(),
                dstDevice: to as u64,
                dstArray: null_mut(),
                dstPitch: to_pitch,
                WidthInBytes: width,
                Height: count,
            };
            // SAFETY: the caller's promise.
            match unsafe { invoke!(cuMemcpy2DAsync_v2(&copy, stream)) } {
                // The driver may refuse a pitch that is too large, or that `cuMemAllocPitch` would not have chosen.
                CUresult::CUDA_ERROR_INVALID_VALUE => {}
                result => return check("cuMemcpy2DAsync", result),
            }
        }
        (0..count).try_for_each(|row| {
            let (to, from) = ((to + row * to_pitch) as u64, (from + row * from_pitch) as u64);
            // SAFETY: the caller's promise.
            unsafe { call!(cuMemcpyAsync(to, from, width, stream)) }
        })
    }

    pub fn wait(&self) -> Result<(), Error> {
        // SAFETY: the stream and the events are of the current context; so below.
        unsafe { call!(cuStreamSynchronize(self.queue.stream)) }
    }

    pub fn mark(&mut self) -> Result<(), Error> {
        let event = self.record()?;
        self.queue.marks.push_back(event);
        Ok(())
    }

    pub fn test(&mut self) -> Result<bool, Error> {
        let Some(&oldest) = self.queue.marks.front() else { return Ok(true) };
        // SAFETY: see `wait`.
        let is_done = is_ready("cuEventQuery", unsafe { invoke!(cuEventQuery(oldest)) })?;
        self.queue.spare_events.extend(self.queue.marks.pop_front_if(|_| is_done));
        Ok(is_done)
    }

    /// Waits for the program's earlier work in the default stream, which another process's copy cannot follow.
    pub fn await_default_stream(&mut self) -> Result<(), Error> {
        // SAFETY: see `wait`.
        unsafe {
            if is_ready("cuStreamQuery", invoke!(cuStreamQuery(LEGACY)))? {
                return Ok(());
            }
            // Waiting for the default stream itself could also mean waiting for kernels in the program's others.
            let event = self.record()?;
            self.queue.spare_events.push(event);
            call!(cuEventSynchronize(event))
        }
    }

    fn record(&mut self) -> Result<CUevent, Error> {
        let mut event = self.queue.spare_events.pop().unwrap_or_default();
        // SAFETY: see `wait`.
        unsafe {
            if event.is_null() {
                call!(cuEventCreate(&mut event, sys::CUevent_flags::CU_EVENT_DISABLE_TIMING as u32))?;
            }
            call!(cuEventRecord(event, self.queue.stream))
                .inspect_err(|_| self.queue.spare_events.push(event))?;
        }
        Ok(event)
    }
}
