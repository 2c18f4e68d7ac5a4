//! The calls that move data: their checks, and describing them to the component.

use std::rc::Rc;

use ferry_core::Buffer;
use ferry_core::osc::{Access, Extent, Flavor, Kind, RequestId, Update};

use super::{Win, update};
use crate::datatype::{Data, Datatype, Datatypes};
use crate::engine::request::Request;
use crate::error::{Error, ErrorClass, Result, bail};
use crate::handle::Handle;
use crate::op::{Op, Operator};

/// The target's side of an operation, as the program describes it.
#[derive(Clone, Copy)]
#[allow(missing_docs)]
pub struct Target {
    pub rank: i32,
    pub displacement: isize,
    pub count: i64,
    pub datatype: Handle<Datatype>,
}

/// The origin's side of an operation.
#[derive(Clone, Copy)]
#[allow(missing_docs)]
pub enum Rma {
    Put(Data),
    Get(Data),
    /// With a `result`, `MPI_Get_accumulate` and `MPI_Fetch_and_op`.
    Accumulate {
        operand: Data,
        result: Option<Data>,
        op: Handle<Op>,
    },
    /// Each is one element of the target's type.
    CompareAndSwap {
        value: *const u8,
        expected: *const u8,
        result: *mut u8,
    },
}

/// An origin's buffer, with the type that keeps it valid.
struct Local {
    buffer: Buffer,
    datatype: Rc<Datatype>,
}

impl Local {
    #[inline(always)]
    fn new(types: &Datatypes, data: Data) -> Result<Self> {
        let datatype = types.get(data.datatype)?;
        Ok(Self {
            buffer: types.devices.place(&datatype, datatype.buffer(data.base, data.count)?)?,
            datatype,
        })
    }
}

impl Win {
    /// `MPI_Rput` and its like.
    ///
    /// # Safety
    /// The origin's buffers are valid, and the program leaves them alone, until it is complete.
    pub unsafe fn start_rma(self: Rc<Self>, operation: Rma, target: Target) -> Result<Handle<Request>> {
        let rank = self.target(target.rank)?;
        self.check()?;
        if rank.is_some() {
            self.epochs.borrow().check_passive(rank)?;
        }
        // SAFETY: the caller's promise.
        let id = unsafe { self.operate(operation, target) }?;
        self.request(id, rank)
    }

    pub(super) unsafe fn operate(&self, operation: Rma, target: Target) -> Result<RequestId> {
        self.throttle()?;
        let types = self.registry.types;
        let datatype = types.get(target.datatype)?;
        let Some(mut access) = self.place(target, &datatype)? else { return Ok(RequestId::DONE) };
        let mut pair = [0; 2 * size_of::<u128>()];
        let (source, sink) = match operation {
            Rma::Put(data) => (Some(Local::new(types, data)?), None),
            Rma::Get(data) => {
                access.kind = Kind::Get;
                (None, Some(Local::new(types, data)?))
            }
            Rma::Accumulate { operand, result, op } => {
                let operand = (Operator::of(op) != Some(Operator::NoOp)).then_some(operand);
                let source = operand.map(|operand| Local::new(types, operand)).transpose()?;
                let sink = result.map(|result| Local::new(types, result)).transpose()?;
                access.kind = Kind::Update;
                access.update = accumulation(types, op, &datatype, access.len, [&source, &sink])?;
                access.adds_integers = update::adds_integers(access.update);
                (source, sink)
            }
            Rma::CompareAndSwap { value, expected, result } => {
                (access.kind, access.update) = (Kind::Update, update::swap(&datatype)?);
                for (base, half) in [value, expected].into_iter().zip(pair.chunks_mut(access.len)) {
                    let buffer = types.devices.place(&datatype, datatype.buffer(base.cast_mut(), 1)?)?;
                    // SAFETY: the caller's promise.
                    unsafe { buffer.pack(0, half) };
                }
                access.source = Buffer::contiguous(pair.as_mut_ptr(), 2 * access.len);
                (None, Some(Local::new(types, Data { base: result, count: 1, datatype: target.datatype })?))
            }
        };
        if let Some(source) = &source {
            access.source = source.buffer;
            fits(access.source.len, access.len)?;
        }
        match &sink {
            Some(sink) => {
                fits(access.len, sink.buffer.len)?;
                access.sink = Buffer { len: access.len, ..sink.buffer };
            }
            None => access.len = access.source.len,
        }
        if access.len == 0 {
            return Ok(RequestId::DONE);
        }
        // SAFETY: the caller vouches for the origin's buffers, whose types are lent below. The target
        // and the lengths are checked.
        let id = unsafe { self.module.access(&access) };
        self.is_coherent.update(|is_coherent| is_coherent && id == RequestId::DONE);
        let [source, sink] =
            [source, sink].map(|local| Some(local.filter(|it| !it.buffer.layout.is_null())?.datatype));
        self.lend(id, access.rank as usize, [source, sink, (!access.layout.is_null()).then_some(datatype)]);
        Ok(id)
    }

    /// Checks the target, and returns a put of nothing to it, or `None` for `MPI_PROC_NULL`. A dynamic
    /// window's addresses are checked when the operation is carried out.
    #[inline(always)]
    fn place(&self, target: Target, datatype: &Datatype) -> Result<Option<Access>> {
        let rank = self.target(target.rank)?;
        self.admit(rank)?;
        let (footprint, layout) = datatype.placement(target.count)?;
        let Some(rank) = rank else { return Ok(None) };
        let extent = self.exposure.extents[rank];
        let inside = |offset: &isize| {
            let (low, high) = (offset.saturating_add(footprint.low), offset.saturating_add(footprint.high));
            (*offset >= 0 && low >= 0 && high as usize <= extent.size)
                || footprint.size == 0
                || self.exposure.flavor == Flavor::Dynamic
        };
        let Some(offset) = target.displacement.checked_mul(extent.unit).filter(inside) else {
            return Err(outside(target, footprint.high - footprint.low, extent));
        };
        let (offset, map) = match layout.is_null() {
            true => (offset.wrapping_add(footprint.low), &[][..]),
            false => (offset, datatype.encoded_map()?),
        };
        Ok(Some(Access {
            kind: Kind::Put,
            rank: rank as u32,
            offset,
            len: footprint.size,
            layout,
            map: map.as_ptr(),
            map_len: map.len(),
            source: Buffer::EMPTY,
            sink: Buffer::EMPTY,
            update: Update::NONE,
            adds_integers: false,
        }))
    }
}

/// Checks an accumulating call on `len` bytes of the `target` type, with its operand and its result.
#[inline(always)]
fn accumulation(
    types: &Datatypes,
    op: Handle<Op>,
    target: &Datatype,
    len: usize,
    locals: [&Option<Local>; 2],
) -> Result<Update> {
    if locals.iter().all(|local| local.is_none()) {
        bail!(Op, "MPI_NO_OP is only for calls that fetch");
    }
    if len == 0 {
        return Ok(Update::NONE);
    }
    let agrees = |local: &Option<Local>| {
        local.as_ref().is_none_or(|it| it.buffer.len == 0 || it.datatype.uniform() == target.uniform())
    };
    let Some(named) = target.uniform().filter(|_| agrees(locals[0]) && agrees(locals[1])) else {
        bail!(Type, "the datatypes of an accumulating call must all be made of one predefined type");
    };
    let size = if target.is_predefined() { target.size() } else { types.get(named)?.size() };
    update::accumulation(op, named, size)
}

#[inline(always)]
fn fits(len: usize, room: usize) -> Result<()> {
    if len > room {
        bail!(Truncate, "the operation moves {len} bytes into a buffer of {room}");
    }
    Ok(())
}

#[cold]
fn outside(Target { rank, displacement, .. }: Target, span: isize, Extent { size, unit }: Extent) -> Error {
    if displacement < 0 {
        return Error::new(ErrorClass::Disp, format_args!("the displacement {displacement} is negative"));
    }
    let cause = format_args!(
        "{span} bytes at displacement {displacement}, in units of {unit}, are outside the {size} bytes of rank {rank}"
    );
    Error::new(ErrorClass::RmaRange, cause)
}
