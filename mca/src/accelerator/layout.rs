//! The layout of a buffer in device memory, and the copies that move part of its stream.

use std::ffi::c_void;
use std::ops::Range;
use std::rc::Rc;
use std::slice;

use ferry_core::accelerator::{Allocation, Device, Rows};
use ferry_core::convertor::TypeMap;
use ferry_core::{Buffer, Layout};

use super::Driver;
use super::driver::{Result, State, Ticket};
use super::flow::{CHUNK, Reader, Writer};
use super::rectangles::{Rectangle, rectangles};

/// Packs a datatype from device memory. Its pieces may lie on several devices, and on the host.
#[repr(C)]
pub struct DeviceLayout {
    layout: Layout,
    driver: &'static Driver,
    /// None for a stream that is one block.
    map: Option<TypeMap>,
}

/// A buffer that has a [`DeviceLayout`].
#[derive(Clone, Copy)]
pub(super) struct Stream {
    pub driver: &'static Driver,
    map: Option<&'static TypeMap>,
    base: usize,
    pub len: usize,
}

/// What is done with a stream, and the address of the block that holds its packed bytes.
#[derive(Clone, Copy)]
pub(super) enum Way {
    Pack(usize),
    Unpack(usize),
}

/// The copies for one range of a stream.
struct Batch<'a> {
    state: &'a mut State,
    base: usize,
    /// With the address that the stream's first byte would have.
    way: Way,
    /// The device whose queue must take every copy, if the block is not in the host's memory.
    only: Option<Device>,
    last_found: Option<Allocation>,
    ticket: Option<Ticket>,
}

impl DeviceLayout {
    /// That of a type, or with no `map`, of any block.
    pub fn new(driver: &'static Driver, map: Option<TypeMap>) -> Rc<Self> {
        Rc::<Self>::new_cyclic(|this| Self {
            layout: Layout { plan: this.as_ptr().cast(), pack, unpack },
            driver,
            map,
        })
    }

    /// What a buffer points to.
    pub fn layout(&self) -> &Layout {
        &self.layout
    }
}

impl Stream {
    /// # Safety
    /// The buffer's layout is valid for as long as the result is used.
    #[inline]
    pub unsafe fn of(buffer: &Buffer) -> Option<Self> {
        // SAFETY: the caller's promise.
        let layout = unsafe { buffer.layout.as_ref() }?;
        let is_it = std::ptr::fn_addr_eq(layout.pack, pack as unsafe extern "C" fn(_, _, _, _, _));
        // SAFETY: only a device layout has that function.
        is_it.then(|| unsafe { Self::new(layout.plan, buffer.base, buffer.len) })
    }

    unsafe fn new(plan: *const c_void, base: *const u8, len: usize) -> Self {
        // SAFETY: the caller's promise that the plan is a device layout, which outlasts the result.
        let DeviceLayout { driver, map, .. } = unsafe { &*plan.cast() };
        Self { driver, map: map.as_ref(), base: base.expose_provenance(), len }
    }

    /// Starts copying `range`, which is not empty. There is no ticket if all of it is in the host's memory. If the
    /// packed bytes are on a device, `only` names it.
    ///
    /// # Safety
    /// The buffer and the block stay valid until the ticket is done.
    pub unsafe fn start(self, range: Range<usize>, way: Way, only: Option<Device>) -> Result<Option<Ticket>> {
        let way = match way {
            Way::Pack(block) => Way::Pack(block.wrapping_sub(range.start)),
            Way::Unpack(block) => Way::Unpack(block.wrapping_sub(range.start)),
        };
        let state = &mut *self.driver.lock();
        let mut batch = Batch { state, base: self.base, way, only, last_found: None, ticket: None };
        // SAFETY: the caller's promise.
        let result = rectangles(self.map, range).try_for_each(|rectangle| unsafe { batch.add(rectangle) });
        if result.is_err() {
            batch.ticket.map(|ticket| batch.state.wait(ticket));
        }
        result.map(|()| batch.ticket)
    }

    /// The same, and waits.
    pub unsafe fn copy(self, range: Range<usize>, way: Way, only: Option<Device>) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { self.start(range, way, only) }?.map_or(Ok(()), |ticket| self.driver.lock().wait(ticket))
    }

    /// The allocation that holds the byte at `offset`.
    pub fn allocation(self, offset: usize) -> Result<Option<Allocation>> {
        let byte = rectangles(self.map, offset..offset + 1).next().expect("the range is not empty");
        self.driver.lock().locate(self.base.wrapping_add_signed(byte.displacement))
    }

    /// The copy that would pack the first `len` bytes at address 0, if they need only one, and where they are.
    pub fn as_rows(self, len: usize) -> Option<(Rows, Allocation)> {
        let mut all = rectangles(self.map, 0..len);
        let rectangle = all.next().filter(|_| all.next().is_none())?;
        let rows = rows(rectangle, self.base, 0)?;
        let allocation = self.driver.lock().locate(rows.from).ok()??;
        is_inside(&rows, &allocation).then_some((rows, allocation))
    }
}

impl Batch<'_> {
    unsafe fn add(&mut self, rectangle: Rectangle) -> Result<()> {
        let (Way::Pack(block) | Way::Unpack(block)) = self.way;
        if let Some(rows) = rows(rectangle, self.base, block)
            && let Some(allocation) = self.locate(rows.from)?.filter(|found| is_inside(&rows, found))
        {
            // SAFETY: the promise made to `start`; so below.
            return unsafe { self.enqueue(allocation.device, rows) };
        }
        for index in 0..rectangle.rows.count {
            let mut rest = rows(rectangle.row(index), self.base, block).expect("one row has no pitch");
            // Allocations may lie end to end, and a driver takes one at a time.
            while rest.width != 0 {
                let found = self.locate(rest.from)?;
                let width =
                    found.map_or(rest.width, |found| rest.width.min(found.base + found.len - rest.from));
                // SAFETY: see above.
                unsafe {
                    match found {
                        Some(found) => self.enqueue(found.device, Rows { width, ..rest }),
                        None => self.copy_on_host(rest),
                    }?
                };
                rest =
                    Rows { from: rest.from + width, to: rest.to + width, width: rest.width - width, ..rest };
            }
        }
        Ok(())
    }

    fn locate(&mut self, address: usize) -> Result<Option<Allocation>> {
        if self.last_found.is_none_or(|found| address.wrapping_sub(found.base) >= found.len) {
            self.last_found = self.state.locate(address)?;
        }
        Ok(self.last_found)
    }

    unsafe fn enqueue(&mut self, device: Device, packing: Rows) -> Result<()> {
        if self.only.is_some_and(|only| only != device) {
            return Err("the buffer lies on several devices".into());
        }
        if let Some(earlier) = self.ticket.take_if(|ticket| ticket.device != device) {
            self.state.wait(earlier)?;
        }
        // SAFETY: the promise made to `start`.
        self.ticket = Some(unsafe { self.state.copy(device, &self.directed(packing)) }?);
        Ok(())
    }

    unsafe fn copy_on_host(&mut self, packing: Rows) -> Result<()> {
        if self.only.is_some() {
            return Err("part of the buffer lies in the host's memory".into());
        }
        let Rows { to, from, width, .. } = self.directed(packing);
        let (from, to) =
            (std::ptr::with_exposed_provenance::<u8>(from), std::ptr::with_exposed_provenance_mut(to));
        // SAFETY: the promise made to `start`, and both ends are the host's.
        unsafe { from.copy_to(to, width) };
        Ok(())
    }

    fn directed(&self, packing @ Rows { to, from, to_pitch, from_pitch, .. }: Rows) -> Rows {
        match self.way {
            Way::Pack(_) => packing,
            Way::Unpack(_) => {
                Rows { to: from, from: to, to_pitch: from_pitch, from_pitch: to_pitch, ..packing }
            }
        }
    }
}

/// The copy that packs a rectangle into a stream at `block`, unless its rows overlap or run backwards.
fn rows(
    Rectangle { displacement, offset, width, rows }: Rectangle,
    base: usize,
    block: usize,
) -> Option<Rows> {
    let (from, to) = (base.wrapping_add_signed(displacement), block.wrapping_add(offset));
    let (from_pitch, to_pitch) = match rows.count {
        1 => (width, width),
        _ => (usize::try_from(rows.pitch).ok().filter(|&pitch| pitch >= width)?, rows.stream_pitch),
    };
    Some(Rows { to, from, width, count: rows.count, to_pitch, from_pitch })
}

fn is_inside(rows: &Rows, allocation: &Allocation) -> bool {
    rows.from + (rows.count - 1) * rows.from_pitch + rows.width <= allocation.base + allocation.len
}

/// # Safety
/// The buffer's layout is valid.
pub(crate) unsafe fn is_on_device(buffer: &Buffer) -> bool {
    // SAFETY: the caller's promise.
    unsafe { Stream::of(buffer) }.is_some()
}

/// As [`Buffer::copy_to`], but it takes device memory in long pieces, and returns a device's failure.
///
/// # Safety
/// As there.
pub unsafe fn copy(from: &Buffer, to: &Buffer, len: usize) -> Result<()> {
    // SAFETY: the caller's promise. Each piece is within both streams.
    unsafe {
        let (source, sink) = (Stream::of(from), Stream::of(to));
        if len == 0 || source.is_none() && sink.is_none() {
            from.copy_to(to, len);
            return Ok(());
        }
        if source.zip(sink).is_some_and(|(source, sink)| copy_on_device(source, sink, len)) {
            return Ok(());
        }
        let (mut reader, mut writer) =
            (source.map(|it| Reader::new(it, len)), sink.map(|it| Writer::new(it, len)));
        match (&mut reader, &mut writer) {
            (Some(reader), _) if to.layout.is_null() => {
                reader.read(0, slice::from_raw_parts_mut(to.base, len))?
            }
            (_, Some(writer)) if from.layout.is_null() => {
                writer.write(0, slice::from_raw_parts(from.base, len))?
            }
            (reader, writer) => {
                let mut relay = vec![0; len.min(CHUNK)];
                for offset in (0..len).step_by(CHUNK) {
                    let piece = &mut relay[..CHUNK.min(len - offset)];
                    match reader {
                        Some(reader) => reader.read(offset, piece)?,
                        None => from.pack(offset, piece),
                    }
                    match writer {
                        Some(writer) => writer.write(offset, piece)?,
                        None => to.unpack(offset, piece),
                    }
                }
            }
        }
        writer.map_or(Ok(()), |mut writer| writer.finish(true).map(drop))
    }
}

/// Copies without the host if one end is a block and both are on one device, and says whether that was so.
unsafe fn copy_on_device(source: Stream, sink: Stream, len: usize) -> bool {
    let block = |stream: Stream| stream.as_rows(len).filter(|(rows, _)| rows.count == 1);
    let (stream, way, device) = match (block(source), block(sink)) {
        // A collective may move a block down within its buffer.
        (Some((from, _)), Some((to, _))) if from.from.abs_diff(to.from) < len => return false,
        (Some((rows, allocation)), _) => (sink, Way::Unpack(rows.from), allocation.device),
        (_, Some((rows, allocation))) => (source, Way::Pack(rows.from), allocation.device),
        (None, None) => return false,
    };
    // SAFETY: the caller's promise that both are valid.
    unsafe { stream.copy(0..len, way, Some(device)) }.is_ok()
}

#[inline(never)]
unsafe extern "C" fn pack(plan: *const c_void, base: *const u8, offset: usize, out: *mut u8, len: usize) {
    if len != 0 {
        // SAFETY: the plan is a device layout, and the memory is valid as `ferry/component.h` says.
        unsafe {
            let stream = Stream::new(plan, base, offset + len);
            let result = Reader::new(stream, stream.len).read(offset, slice::from_raw_parts_mut(out, len));
            result.unwrap_or_else(|cause| stream.driver.fail(&cause));
        }
    }
}

unsafe extern "C" fn unpack(plan: *const c_void, base: *mut u8, offset: usize, bytes: *const u8, len: usize) {
    if len != 0 {
        // SAFETY: as in `pack`.
        unsafe {
            let stream = Stream::new(plan, base, offset + len);
            let mut writer = Writer::new(stream, stream.len);
            let result =
                writer.write(offset, slice::from_raw_parts(bytes, len)).and_then(|()| writer.finish(true));
            result.unwrap_or_else(|cause| stream.driver.fail(&cause));
        }
    }
}
