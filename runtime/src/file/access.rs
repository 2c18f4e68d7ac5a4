//! Reading and writing: every way of naming a position, alone or together, blocking or not.
//!
//! Every `unsafe` call here has the standard's own condition: the memory that its [`Data`] describes
//! is valid, and the program leaves it alone, until the access is complete.
#![allow(clippy::missing_safety_doc)]

use std::cell::Cell;
use std::rc::Rc;

use ferry_core::Buffer;

use super::independent::DiskIo;
use super::staged::Staged;
use super::{File, Files, View};
use crate::datatype::Data;
use crate::engine::request::Request;
use crate::engine::task::polling;
use crate::error::{Result, bail};
use crate::handle::Handle;
use crate::status::Status;

/// A shorter nonblocking access is made at once. It takes about as long as a waiting rank spins
/// before it would let the thread have its core.
const BACKGROUND_FROM: usize = 256 << 10;

/// Which way data moves.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Direction {
    Read,
    Write,
}

/// Where in the view an access starts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FilePosition {
    /// At this offset, in etypes.
    At(i64),
    /// At the process's own pointer.
    Individual,
    /// At the shared pointer. In a collective call, the ranks' data follows in their order.
    Shared,
}

/// One of the standard's calls that read or write, but for whether it blocks.
#[derive(Clone, Copy, Debug)]
#[allow(missing_docs)]
pub struct FileAccess {
    pub direction: Direction,
    pub position: FilePosition,
    pub collective: bool,
    pub data: Data,
}

/// A split collective between its two calls.
pub(super) struct Split {
    direction: Direction,
    position: FilePosition,
    result: Rc<Cell<Option<Result<Status>>>>,
}

/// An access whose arguments are checked, and whose pointer has moved on.
struct Prepared {
    /// `None` for a rank that takes part in a collective call only so that the others do not hang.
    staged: Option<Staged>,
    view: Rc<View>,
    /// In bytes of the view's stream. An ordered access finds it out later.
    start: Option<u64>,
    direction: Direction,
    atomic: bool,
    blocking: bool,
}

impl Files {
    /// A blocking access. After an error, the status counts nothing.
    pub unsafe fn access(
        &self,
        file: Handle<File>,
        access: FileAccess,
        status: Option<&mut Status>,
    ) -> Result<()> {
        let result = self.get(file).and_then(|file| {
            // SAFETY: the caller's promise.
            let (checked, work) = unsafe { file.initiate(access, true) };
            checked.and(self.engine.block_on(work))
        });
        report(result, status)
    }
}

impl File {
    /// A nonblocking access. A failure of the file system is reported when it completes.
    pub unsafe fn start_access(self: &Rc<Self>, access: FileAccess) -> Result<Handle<Request>> {
        // SAFETY: the caller's promise.
        let (checked, work) = unsafe { self.initiate(access, false) };
        let (file, requests) = (self.clone(), self.comm.engine.requests());
        let mut request = requests.spawn(async move { work.await.map_err(|error| file.blame(error)) })?;
        checked.map(|()| request).or_else(|error| requests.free(&mut request).and(Err(error)))
    }

    /// The first call of a split collective.
    pub unsafe fn begin_access(self: &Rc<Self>, access: FileAccess) -> Result<()> {
        if self.split.borrow().is_some() {
            bail!(Io, "a split collective on {:?} has begun already, and must end first", self.name);
        }
        let FileAccess { direction, position, .. } = access;
        // SAFETY: the caller's promise.
        let (checked, work) = unsafe { self.initiate(access, false) };
        let result = Rc::new(Cell::new(None));
        self.split.replace(checked.is_ok().then(|| Split { direction, position, result: result.clone() }));
        self.comm.engine.spawn(async move { result.set(Some(work.await)) });
        checked
    }

    /// The second call. It names the same kind of position as the first, with any offset.
    pub fn end_access(
        &self,
        direction: Direction,
        position: FilePosition,
        status: Option<&mut Status>,
    ) -> Result<()> {
        let kind = std::mem::discriminant;
        let matches =
            |split: &mut Split| split.direction == direction && kind(&split.position) == kind(&position);
        let Some(split) = self.split.borrow_mut().take_if(matches) else {
            bail!(Io, "no split collective of this kind has begun on {:?}", self.name);
        };
        report(self.comm.engine.block_on(polling(|| split.result.take())), status)
    }

    /// Starts an access. The work must be done even if the arguments were bad.
    unsafe fn initiate(
        self: &Rc<Self>,
        access: FileAccess,
        blocking: bool,
    ) -> (Result<()>, impl Future<Output = Result<Status>> + use<>) {
        let FileAccess { direction, position, collective, .. } = access;
        let (view, atomic) = (self.current_view(), self.atomic.get());
        // SAFETY: the caller's promise.
        let (checked, staged, start) = match unsafe { self.prepare(&view, access) } {
            Ok((staged, start)) => (Ok(()), Some(staged), start),
            Err(error) => (Err(error), None, (position != FilePosition::Shared || !collective).then_some(0)),
        };
        let prepared = Prepared { staged, view, start, direction, atomic, blocking };
        let (file, turn) = (self.clone(), collective.then(|| self.queue.collective.join()));
        let counted = usize::from(!collective && !blocking);
        self.queue.independent.update(|count| count + counted);
        (checked, async move {
            let _turn = match turn {
                Some(turn) => Some(turn.await),
                None => None,
            };
            let result = file.carry_out(&prepared, collective).await;
            file.queue.independent.update(|count| count - counted);
            result
        })
    }

    unsafe fn prepare(&self, view: &View, access: FileAccess) -> Result<(Staged, Option<u64>)> {
        let FileAccess { direction, position, collective, data } = access;
        if direction == Direction::Read { self.check_readable() } else { self.check_writable() }?;
        if position != FilePosition::Shared {
            self.check_seekable()?;
        }
        // SAFETY: the caller's promise.
        let staged = unsafe { Staged::new(self.registry.types, &view.representation, direction, data) }?;
        let len = staged.buffer.len;
        if !len.is_multiple_of(view.unit) {
            bail!(
                Type,
                "the data's {len} bytes are not a whole number of the view's etypes, of {} bytes",
                view.unit
            );
        }
        let start = match position {
            FilePosition::At(offset) => view.bytes_in(offset)?,
            FilePosition::Individual => self.position.get(),
            FilePosition::Shared if collective => return Ok((staged, None)),
            FilePosition::Shared => self.comm.engine.block_on(self.shared.advance(&self.comm, len as u64))?,
        };
        view.range(direction, start, len)?;
        if position == FilePosition::Individual {
            self.position.set(start + len as u64);
        }
        Ok((staged, Some(start)))
    }

    async fn carry_out(&self, access: &Prepared, collective: bool) -> Result<Status> {
        // Only a revocation ends an independent access, which needs no other rank.
        if collective || self.comm.is_revoked() {
            self.comm.check()?;
        }
        let Prepared { direction, atomic, .. } = *access;
        let buffer = access.staged.as_ref().map_or(Buffer::EMPTY, |staged| staged.buffer);
        let start = match access.start {
            Some(start) => start,
            None => self.ordered_start(buffer.len).await?,
        };
        let range = access.view.range(direction, start, buffer.len);
        let tiling = access.view.tiling.clone();
        let disk_io = DiskIo { direction, tiling, range: range.clone().unwrap_or(0..0), buffer, atomic };
        let aggregated = if collective { self.aggregate(&disk_io).await? } else { None };
        let moved = match aggregated {
            Some(moved) => moved,
            None => self.move_alone(disk_io, access.blocking).await?,
        };
        range?;
        let bytes = access.staged.as_ref().map_or(Ok(0), |staged| staged.finish(direction, moved))?;
        let mut status = Status::EMPTY;
        status.set_bytes(bytes as u64);
        Ok(status)
    }

    /// Moves the shared pointer past every rank's data, and returns where this rank's starts.
    async fn ordered_start(&self, len: usize) -> Result<u64> {
        let lens = self.team.gather([len as i64]).await?;
        let sum = |lens: &[[i64; 1]]| lens.iter().fold(0, |sum: u64, &[len]| sum.saturating_add(len as u64));
        let (rank, mut first) = (self.comm.rank() as usize, 0);
        if rank == 0 {
            first = self.shared.advance(&self.comm, sum(&lens)).await?;
        }
        Ok((self.team.broadcast(0, vec![first as i64]).await?[0] as u64).saturating_add(sum(&lens[..rank])))
    }

    async fn move_alone(&self, disk_io: DiskIo, blocking: bool) -> Result<usize> {
        let verb = disk_io.direction.verb();
        if blocking || disk_io.range.len() < BACKGROUND_FROM {
            return self.on_disk(verb, |disk| disk_io.run(disk));
        }
        let disk = self.disk.clone();
        self.result(verb, self.registry.worker.run(self.comm.engine, move || disk_io.run(&disk)).await?)
    }
}

impl View {
    /// The part of the stream that an access moves. An empty filetype shows a file with nothing to read.
    fn range(&self, direction: Direction, start: u64, len: usize) -> Result<std::ops::Range<usize>> {
        self.tiling
            .range(start, if direction == Direction::Read && self.tiling.size() == 0 { 0 } else { len })
    }
}

impl Direction {
    pub(super) fn verb(self) -> &'static str {
        if self == Self::Read { "read" } else { "write to" }
    }
}

fn report(result: Result<Status>, status: Option<&mut Status>) -> Result<()> {
    result.as_ref().copied().unwrap_or(Status::EMPTY).store(status);
    result.map(drop)
}
