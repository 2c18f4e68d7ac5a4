//! Packing into, and unpacking from, a program's own buffer.

use std::ptr::NonNull;
use std::rc::Rc;
use std::slice;

use ferry_core::Buffer;
use ferry_mca::convertor::Compiled;

use super::{Chosen, Data, Datatype, Datatypes, Mirror, device};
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
        if self.devices.may_be_used() {
            // SAFETY: the caller's promise.
            return unsafe { self.move_anywhere(true, representation, apart(data, packed)) };
        }
        // SAFETY: likewise.
        unsafe { self.pack_on_host(representation, data, packed) }
    }

    #[inline(always)]
    unsafe fn pack_on_host(&self, representation: Option<&str>, data: Data, packed: Packed) -> Result<i64> {
        let Stream { buffer, external } = self.stream(representation, data)?;
        let out = packed.next(buffer.len)?;
        // SAFETY: the caller's promise, and `next` has checked the range.
        unsafe {
            if external.as_ref().is_some_and(|external| !external.fits(buffer.base, buffer.len)) {
                let representation = representation.unwrap_or_default();
                bail!(Conversion, "a value is too large for its type's size in {representation}");
            }
            buffer.pack(0, slice::from_raw_parts_mut(out, buffer.len));
        }
        Ok(packed.position + buffer.len as i64)
    }

    /// `MPI_Unpack` or `MPI_Unpack_external`, as for [`pack`](Self::pack).
    ///
    /// # Safety
    /// `packed` is readable, `data` is writable, and the two are apart.
    #[inline(always)]
    pub unsafe fn unpack(&self, representation: Option<&str>, packed: Packed, data: Data) -> Result<i64> {
        if self.devices.may_be_used() {
            // SAFETY: the caller's promise.
            return unsafe { self.move_anywhere(false, representation, apart(data, packed)) };
        }
        // SAFETY: likewise.
        unsafe { self.unpack_on_host(representation, packed, data) }
    }

    #[inline(always)]
    unsafe fn unpack_on_host(&self, representation: Option<&str>, packed: Packed, data: Data) -> Result<i64> {
        let stream = self.stream(representation, data)?;
        let len = stream.buffer.len;
        // SAFETY: as in `pack`.
        unsafe { stream.buffer.unpack(0, slice::from_raw_parts(packed.next(len)?, len)) };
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

    /// Either call, where either buffer may be in device memory.
    #[cold]
    #[inline(never)]
    unsafe fn move_anywhere(
        &self,
        packs: bool,
        representation: Option<&str>,
        (data, packed): (Data, Packed),
    ) -> Result<i64> {
        // SAFETY: the caller's promise.
        unsafe {
            match self.devices.current() {
                Some(chosen) => self.move_with(chosen, packs, representation, data, packed),
                None if packs => self.pack_on_host(representation, data, packed),
                None => self.unpack_on_host(representation, packed, data),
            }
        }
    }

    unsafe fn move_with(
        &self,
        chosen: &Chosen,
        packs: bool,
        representation: Option<&str>,
        data: Data,
        packed: Packed,
    ) -> Result<i64> {
        let (datatype, Stream { buffer, .. }) =
            (self.get(data.datatype)?, self.stream(representation, data)?);
        let len = buffer.len;
        let flat = chosen.place(None, Buffer::contiguous(packed.next(len)?, len))?;
        // SAFETY: the caller's promise, and `next` has checked the range.
        unsafe {
            if representation.is_none() {
                let typed = chosen.place(Some(&datatype), buffer)?;
                if packs { device::copy(&typed, &flat, len) } else { device::copy(&flat, &typed, len) }?;
                return Ok(packed.position + len as i64);
            }
            // A convertor of another representation takes the host's memory, and whole elements.
            let mirror = Mirror::of(&self.devices, &datatype, data.base, data.count)?;
            let data = Data { base: mirror.as_ref().map_or(data.base, |mirror| mirror.base), ..data };
            let mut bytes = Vec::<u8>::new();
            if bytes.try_reserve_exact(len).is_err() {
                bail!(NoMem, "there is no memory for a copy of the {len} packed bytes");
            }
            bytes.resize(len, 0);
            let (relay, size) = (Buffer::contiguous(bytes.as_mut_ptr(), len), len as i64);
            let on_host = Packed { base: relay.base, size, position: 0 };
            if packs {
                mirror.as_ref().map_or(Ok(()), |mirror| mirror.load())?;
                self.pack_on_host(representation, data, on_host)?;
                device::copy(&relay, &flat, len)?;
            } else {
                device::copy(&flat, &relay, len)?;
                self.unpack_on_host(representation, on_host, data)?;
                mirror.as_ref().map_or(Ok(()), |mirror| mirror.store(usize::MAX))?;
            }
            Ok(packed.position + size)
        }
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

/// Passing on the fields, and not the whole, keeps the usual call's arguments in registers.
#[inline(always)]
fn apart(data: Data, packed: Packed) -> (Data, Packed) {
    let (Data { base, count, datatype }, Packed { size, position, .. }) = (data, packed);
    (Data { base, count, datatype }, Packed { base: packed.base, size, position })
}

fn stream_len(size: usize, count: i64) -> Result<i64> {
    match count.checked_mul(size as i64) {
        Some(len) if count >= 0 => Ok(len),
        _ => bail!(Count, "the count {count} is negative or too large"),
    }
}
