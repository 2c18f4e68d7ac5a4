//! The calls that move data: their checks, and carrying them out.

use std::rc::Rc;

use ferry_core::Buffer;

use super::update::Update;
use super::{Flavor, Way, Win};
use crate::error::bail;
use crate::op::Operator;
use crate::p2p::InFlight;
use crate::{Data, Datatype, Error, ErrorClass, Handle, Op, Request, Result, Runtime, Status};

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
pub enum Operation {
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
#[derive(Clone)]
pub(super) struct Local {
    pub buffer: Buffer,
    pub datatype: Rc<Datatype>,
}

/// A checked target.
pub(super) struct Place {
    pub rank: usize,
    /// From the start of the target's memory, in bytes.
    pub offset: isize,
    pub count: i64,
    pub datatype: Rc<Datatype>,
    pub len: usize,
}

/// A checked accumulating call.
pub(super) struct Change {
    pub update: Update,
    /// What the target makes `update` from.
    pub names: (Handle<Op>, Handle<Datatype>),
    pub operand: Buffer,
    pub result: Option<Local>,
}

impl Runtime {
    /// `MPI_Put` and the other calls that move data.
    ///
    /// # Safety
    /// The origin's buffers are valid, and the program leaves them alone, until it is complete.
    #[inline(always)]
    pub unsafe fn rma(&self, win: Handle<Win>, operation: Operation, target: Target) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { self.win(win)?.operate(self, operation, target) }.map(drop)
    }

    /// `MPI_Rput` and its like.
    ///
    /// # Safety
    /// As for [`rma`](Self::rma).
    pub unsafe fn start_rma(
        &self,
        win: Handle<Win>,
        operation: Operation,
        target: Target,
    ) -> Result<Handle<Request>> {
        let win = self.win(win)?;
        if let Some(rank) = win.target(target.rank)? {
            win.epochs.borrow().check_passive(Some(rank))?;
        }
        // SAFETY: the caller's promise.
        let pending = unsafe { win.operate(self, operation, target) }?;
        self.spawn_request(None, async move |_| {
            if let Some(pending) = pending {
                pending.done().await;
            }
            Ok(Status::EMPTY)
        })
    }

    #[inline(always)]
    fn local(&self, data: Data) -> Result<Local> {
        let datatype = self.datatype(data.datatype)?;
        Ok(Local { buffer: datatype.buffer(data.base, data.count)?, datatype })
    }
}

impl Win {
    /// Returns the transfer that still uses the origin's buffer, if one does.
    #[inline(always)]
    unsafe fn operate(
        &self,
        runtime: &Runtime,
        operation: Operation,
        target: Target,
    ) -> Result<Option<InFlight>> {
        let Some(place) = self.place(runtime, target)? else { return Ok(None) };
        // SAFETY: the caller vouches for the origin's buffers, and the lengths are checked.
        unsafe {
            match operation {
                Operation::Put(data) => {
                    let source = runtime.local(data)?;
                    fits(source.buffer.len, place.len)?;
                    match &self.way {
                        Way::Shared(shared) => source
                            .buffer
                            .copy_to(&place.within(shared.memory(place.rank))?, source.buffer.len),
                        Way::Remote(remote) => return remote.put(runtime, self, &place, source),
                    }
                }
                Operation::Get(data) => {
                    let sink = runtime.local(data)?;
                    fits(place.len, sink.buffer.len)?;
                    match &self.way {
                        Way::Shared(shared) => {
                            place.within(shared.memory(place.rank))?.copy_to(&sink.buffer, place.len)
                        }
                        Way::Remote(remote) => return remote.get(runtime, self, &place, sink),
                    }
                }
                Operation::Accumulate { operand, result, op } => {
                    let operand = (Operator::of(op) != Some(Operator::NoOp))
                        .then(|| runtime.local(operand))
                        .transpose()?;
                    let result = result.map(|result| runtime.local(result)).transpose()?;
                    if let Some(change) = accumulation(runtime, &place, operand.as_ref(), result, op)? {
                        return self.change(runtime, &place, change);
                    }
                }
                Operation::CompareAndSwap { value, expected, result } => {
                    let one = |base: *const u8| {
                        runtime.local(Data { base: base.cast_mut(), count: 1, datatype: target.datatype })
                    };
                    let comparable = |&named: &_| {
                        [Operator::BitAnd, Operator::And]
                            .iter()
                            .any(|operator| operator.kernel(named).is_some())
                    };
                    let Some(named) = place.datatype.named().filter(comparable) else {
                        bail!(Type, "MPI_Compare_and_swap takes an integer, logical or byte type");
                    };
                    let mut both = [0; 2 * size_of::<u128>()];
                    one(value)?.buffer.pack(0, &mut both[..place.len]);
                    one(expected)?.buffer.pack(0, &mut both[place.len..][..place.len]);
                    let (operand, result) =
                        (Buffer::contiguous(both.as_mut_ptr(), 2 * place.len), Some(one(result)?));
                    return self.change(
                        runtime,
                        &place,
                        Change { update: Update::Swap, names: (Handle::NULL, named), operand, result },
                    );
                }
            }
        }
        Ok(None)
    }

    #[inline(always)]
    unsafe fn change(&self, runtime: &Runtime, place: &Place, change: Change) -> Result<Option<InFlight>> {
        let shared = match &self.way {
            Way::Shared(shared) => shared,
            // SAFETY: the caller's promise.
            Way::Remote(remote) => return unsafe { remote.change(runtime, self, place, change) },
        };
        let target = place.within(shared.memory(place.rank))?;
        // SAFETY: the caller vouches for the origin's buffers, and the place is inside the window.
        shared.atomically(place.rank, || unsafe {
            if let Some(result) = &change.result {
                target.copy_to(&result.buffer, target.len);
            }
            change.update.apply(&change.operand, &target);
        });
        Ok(None)
    }

    /// Checks the target, which is `None` for `MPI_PROC_NULL`. Only the target itself can check a
    /// dynamic window's addresses.
    #[inline(always)]
    fn place(&self, runtime: &Runtime, target: Target) -> Result<Option<Place>> {
        let (rank, datatype) = (self.target(target.rank)?, runtime.datatype(target.datatype)?);
        self.epochs.borrow_mut().admit(rank)?;
        datatype.check_committed()?;
        let footprint = datatype.footprint(target.count)?;
        let Some(rank) = rank else { return Ok(None) };
        let extent = self.extents[rank];
        let offset = target.displacement.checked_mul(extent.unit);
        let inside = |offset: &isize| {
            let (low, high) = (offset.saturating_add(footprint.low), offset.saturating_add(footprint.high));
            footprint.size == 0
                || self.flavor == Flavor::Dynamic
                || (*offset >= 0 && low >= 0 && high as usize <= extent.size)
        };
        let Some(offset) = offset.filter(inside) else {
            return Err(self.outside(target, footprint.high - footprint.low));
        };
        Ok(Some(Place { rank, offset, count: target.count, datatype, len: footprint.size }))
    }

    #[cold]
    fn outside(&self, Target { rank, displacement, .. }: Target, span: isize) -> Error {
        if displacement < 0 {
            return Error::new(ErrorClass::Disp, format_args!("the displacement {displacement} is negative"));
        }
        let super::Extent { size, unit } = self.extents[rank as usize];
        let cause = format_args!(
            "{span} bytes at displacement {displacement}, in units of {unit}, are outside the {size} bytes of rank {rank}"
        );
        Error::new(ErrorClass::RmaRange, cause)
    }
}

impl Place {
    /// The target's buffer, where its window's `memory` is mapped here.
    #[inline(always)]
    fn within(&self, memory: *mut u8) -> Result<Buffer> {
        self.datatype.buffer(memory.wrapping_offset(self.offset), self.count)
    }
}

/// Checks an accumulating call, which is `None` if it touches nothing.
#[inline(always)]
fn accumulation(
    runtime: &Runtime,
    place: &Place,
    operand: Option<&Local>,
    result: Option<Local>,
    op: Handle<Op>,
) -> Result<Option<Change>> {
    fits(operand.map_or(0, |operand| operand.buffer.len), place.len)?;
    fits(place.len, result.as_ref().map_or(usize::MAX, |result| result.buffer.len))?;
    if operand.is_none() && result.is_none() {
        bail!(Op, "MPI_NO_OP is only for calls that fetch");
    }
    if place.len == 0 {
        return Ok(None);
    }
    let mut others = operand.into_iter().chain(&result).filter(|local| local.buffer.len != 0);
    let Some(named) =
        place.datatype.uniform().filter(|&named| others.all(|local| local.datatype.uniform() == Some(named)))
    else {
        bail!(Type, "the datatypes of an accumulating call must all be made of one predefined type");
    };
    let size =
        if place.datatype.is_predefined() { place.datatype.size() } else { runtime.datatype(named)?.size() };
    let operand = operand.map_or(Buffer::EMPTY, |operand| operand.buffer);
    Ok(Some(Change { update: Update::new(op, named, size)?, names: (op, named), operand, result }))
}

#[inline(always)]
fn fits(len: usize, room: usize) -> Result<()> {
    if len > room {
        bail!(Truncate, "the operation moves {len} bytes into a buffer of {room}");
    }
    Ok(())
}
