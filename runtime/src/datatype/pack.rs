//! Packing into, and unpacking from, a program's own buffer.

use std::ptr::NonNull;
use std::rc::Rc;
use std::slice;

use ferry_core::{Buffer, Layout};
use ferry_mca::convertor::Compiled;

use super::{Data, Datatype, Datatypes, Mirror, device};
use crate::error::{Result, bail};
use crate::handle::{Handle, Object};

/// A program's buffer of packed data, and a position in it.
#[derive(Clone, Copy, Debug)]
pub struct Packed {
    /// Its address.
    pub base: *mut u8,
    /// Its length in bytes.
    pub size: i64,
    /// Where the next item goes, or comes from.
    pub position: i64,
}

/// Typed data as a stream. It is valid until a datatype is freed.
struct Stream {
    buffer: Buffer,
    external: Option<Rc<Compiled>>,
}

impl Datatypes {
    /// `MPI_Pack` or, with a representation, `MPI_Pack_external`. Returns the new position. After an
    /// error nothing has been written.
    ///
    /// # Safety
    /// `data` is readable, `packed` is writable, and the two are apart.
    #[inline(always)]
    pub unsafe fn pack(&self, representation: Option<&str>, data: Data, packed: Packed) -> Result<i64> {
        if representation.is_some() && self.devices.may_be_used() {
            // SAFETY: the caller's promise.
            return unsafe { self.convert_anywhere(true, representation, data, packed) };
        }
        // SAFETY: likewise.
        unsafe { self.pack_stream(representation, data, packed) }
    }

    #[inline(always)]
    unsafe fn pack_stream(&self, representation: Option<&str>, data: Data, packed: Packed) -> Result<i64> {
        let Stream { buffer, external } = self.stream(representation, data)?;
        let out = packed.next(buffer.len)?;
        // SAFETY: the caller's promise, and `next` has checked the range.
        unsafe {
            if external.as_ref().is_some_and(|external| !external.fits(buffer.base, buffer.len)) {
                let representation = representation.unwrap_or_default();
                bail!(Conversion, "a value is too large for its type's size in {representation}");
            }
            if representation.is_none() && self.devices.may_be_used() {
                self.move_anywhere(true, data.datatype, (buffer.base, buffer.len), buffer.layout, out)?;
            } else {
                buffer.pack(0, slice::from_raw_parts_mut(out, buffer.len));
            }
        }
        Ok(packed.position + buffer.len as i64)
    }

    /// `MPI_Unpack` or `MPI_Unpack_external`, as for [`pack`](Self::pack).
    ///
    /// # Safety
    /// `packed` is readable, `data` is writable, and the two are apart.
    #[inline(always)]
    pub unsafe fn unpack(&self, representation: Option<&str>, packed: Packed, data: Data) -> Result<i64> {
        if representation.is_some() && self.devices.may_be_used() {
            // SAFETY: the caller's promise.
            return unsafe { self.convert_anywhere(false, representation, data, packed) };
        }
        // SAFETY: likewise.
        unsafe { self.unpack_stream(representation, packed, data) }
    }

    #[inline(always)]
    unsafe fn unpack_stream(&self, representation: Option<&str>, packed: Packed, data: Data) -> Result<i64> {
        let stream = self.stream(representation, data)?;
        let Buffer { base, len, layout } = stream.buffer;
        let from = packed.next(len)?;
        // SAFETY: as in `pack`.
        unsafe {
            if representation.is_none() && self.devices.may_be_used() {
                self.move_anywhere(false, data.datatype, (base, len), layout, from)?;
            } else {
                stream.buffer.unpack(0, slice::from_raw_parts(from, len));
            }
        }
        Ok(packed.position + len as i64)
    }

    /// `MPI_Pack_size` or `MPI_Pack_external_size`. It is exact.
    pub fn pack_size(
        &self,
        representation: Option<&str>,
        count: i64,
        datatype: Handle<Datatype>,
    ) -> Result<i64> {
        let datatype = self.get(datatype)?;
        let size = match representation {
            Some(representation) => {
                self.represent(&datatype, representation)?.map_or(0, |external| external.size())
            }
            None => datatype.size(),
        };
        stream_len(size, count)
    }

    /// Moves the native stream of `datatype` to or from `flat`, where either may be in device memory. The buffer
    /// comes as its fields, which keeps the usual call's in registers.
    #[cold]
    #[inline(never)]
    unsafe fn move_anywhere(
        &self,
        packs: bool,
        datatype: Handle<Datatype>,
        (base, len): (*mut u8, usize),
        layout: *const Layout,
        flat: *mut u8,
    ) -> Result<()> {
        let datatype = self.get(datatype)?;
        let typed = self.devices.place(&datatype, Buffer { base, len, layout })?;
        let flat = self.devices.place(&datatype, Buffer::contiguous(flat, len))?;
        // SAFETY: the caller's promise.
        unsafe { if packs { device::copy(&typed, &flat, len) } else { device::copy(&flat, &typed, len) } }
    }

    /// The same for another representation, whose convertor takes only the host's memory, and whole elements.
    #[cold]
    unsafe fn convert_anywhere(
        &self,
        packs: bool,
        representation: Option<&str>,
        data: Data,
        packed: Packed,
    ) -> Result<i64> {
        let (datatype, len) = (self.get(data.datatype)?, self.stream(representation, data)?.buffer.len);
        let flat = Buffer::contiguous(packed.next(len)?, len);
        let (placed, mut bytes) = (self.devices.place(&datatype, flat)?, Vec::<u8>::new());
        let is_relayed = !placed.layout.is_null();
        if is_relayed && bytes.try_reserve_exact(len).is_err() {
            bail!(NoMem, "there is no memory for a copy of the {len} packed bytes");
        }
        bytes.resize(if is_relayed { len } else { 0 }, 0);
        let relay = Buffer::contiguous(bytes.as_mut_ptr(), bytes.len());
        let on_host =
            Packed { base: if is_relayed { relay.base } else { flat.base }, size: len as i64, position: 0 };
        let mirror = Mirror::of(&self.devices, &datatype, data.base, data.count)?;
        let data = Data { base: mirror.as_ref().map_or(data.base, |mirror| mirror.base), ..data };
        // SAFETY: the caller's promise, and `next` has checked the range.
        unsafe {
            if packs {
                mirror.as_ref().map_or(Ok(()), |mirror| mirror.load())?;
                self.pack_stream(representation, data, on_host)?;
                device::copy(&relay, &placed, relay.len)?;
            } else {
                device::copy(&placed, &relay, relay.len)?;
                self.unpack_stream(representation, on_host, data)?;
                mirror.as_ref().map_or(Ok(()), |mirror| mirror.store(usize::MAX))?;
            }
        }
        Ok(packed.position + len as i64)
    }

    #[inline(always)]
    fn stream(&self, representation: Option<&str>, data: Data) -> Result<Stream> {
        // SAFETY: nothing here makes or frees a handle.
        let Some(datatype) = (unsafe { self.table.peek(data.datatype) }) else {
            return Err(Datatype::missing(data.datatype, &self.table));
        };
        let mut buffer = datatype.buffer(data.base, data.count)?;
        let external = representation.map_or(Ok(None), |name| self.represent(datatype, name))?;
        if let Some(external) = &external {
            let len = stream_len(external.size(), data.count)? as usize;
            buffer = Buffer { base: data.base, len, layout: external.layout() };
        }
        Ok(Stream { buffer, external })
    }
}

impl Packed {
    /// The address of the next `len` bytes, if the buffer has them.
    #[inline(always)]
    fn next(self, len: usize) -> Result<*mut u8> {
        let Self { base, size, position } = self;
        if (0..=size).contains(&position) && len as u64 <= (size - position) as u64 && !base.is_null() {
            return Ok(base.wrapping_add(position as usize));
        }
        Self::refuse(size, position, len).map(|()| NonNull::dangling().as_ptr())
    }

    /// Says what is wrong, unless it is only that no bytes are wanted of a null buffer.
    #[cold]
    fn refuse(size: i64, position: i64, len: usize) -> Result<()> {
        if size < 0 {
            bail!(Count, "the packed buffer's size {size} is negative");
        }
        if !(0..=size).contains(&position) {
            bail!(Arg, "the position {position} is outside the packed buffer of {size} bytes");
        }
        if len as u64 > (size - position) as u64 {
            bail!(Truncate, "{len} bytes from position {position} do not fit in the packed buffer of {size}");
        }
        if len != 0 {
            bail!(Buffer, "the packed buffer is null");
        }
        Ok(())
    }
}

fn stream_len(size: usize, count: i64) -> Result<i64> {
    match count.checked_mul(size as i64) {
        Some(len) if count >= 0 => Ok(len),
        _ => bail!(Count, "the count {count} is negative or too large"),
    }
}
