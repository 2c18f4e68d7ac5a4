//! The standard's rules for each collective's arguments, and the description that they give.

use ferry_core::Buffer;
use ferry_core::coll::{Description, Form, Kind, RawBlocks};
use ferry_mca::coll::Run;

use super::blocks::{Holdings, borrow};
use super::{Collective, Column, IN_PLACE, Reduce, Spread};
use crate::comm::{Comm, Neighborhood};
use crate::constants::{PROC_NULL, ROOT};
use crate::datatype::{Data, Datatypes};
use crate::error::{Result, bail};
use crate::op::{Ops, Reduction, UserReduction};

/// A checked call, with all that its description points to.
pub(super) struct Plan {
    pub run: Run,
    /// Whether this process has no part: it is in the root's group of an intercommunicator, and not the root.
    pub idle: bool,
    pub user: Option<Box<UserReduction>>,
    held: Holdings,
}

/// Where the handles among a call's arguments are looked up.
pub(super) struct Tables {
    pub types: &'static Datatypes,
    pub ops: &'static Ops,
}

/// A process's part in a call that has a root.
#[derive(Clone, Copy)]
struct Role {
    is_root: bool,
    /// Whether it is among those that the root gathers from or sends to.
    is_leaf: bool,
}

impl Plan {
    /// The two rooms, which may be empty, must outlast it.
    #[inline(always)]
    pub fn new(comm: &Comm, form: Form, scratch: *mut [u8], lists: *mut [u8]) -> Self {
        let what = Description {
            kind: Kind::Barrier,
            form,
            rank: comm.rank() as u32,
            size: comm.size() as u32,
            remote_size: comm.remote_count() as u32,
            root: 0,
            in_place: false,
            commutative: true,
            element: 1,
            kernel: None,
            input: RawBlocks::NONE,
            output: RawBlocks::NONE,
        };
        Self { run: Run::new(what, scratch), idle: false, user: None, held: Holdings::new(lists) }
    }

    /// Whether dropping it would do nothing, once its call has ended.
    #[inline(always)]
    pub fn owns_nothing(&mut self) -> bool {
        self.run.owns_nothing() && self.held.owns_nothing() && self.user.is_none()
    }

    /// Checks the arguments and fills in the description.
    #[inline(always)]
    pub unsafe fn describe(
        &mut self,
        tables: &Tables,
        comm: &Comm,
        collective: Collective<'_>,
    ) -> Result<()> {
        let peers = comm.peer_count() as usize;
        // SAFETY: the caller's promise.
        unsafe {
            match collective {
                Collective::Barrier => Ok(()),
                Collective::Bcast(data, root) => self.bcast(tables, data, root),
                Collective::Gather(send, recv, root) => {
                    self.what().kind = if recv.is_even() { Kind::Gather } else { Kind::Gatherv };
                    let role = self.role(root)?;
                    (self.what().input, self.what().output) =
                        self.one_and_many(tables, role, send, recv, peers)?;
                    Ok(())
                }
                Collective::Scatter(send, recv, root) => {
                    self.what().kind = if send.is_even() { Kind::Scatter } else { Kind::Scatterv };
                    let role = self.role(root)?;
                    (self.what().output, self.what().input) =
                        self.one_and_many(tables, role, recv, send, peers)?;
                    Ok(())
                }
                Collective::Allgather(send, recv) => {
                    self.what().kind = if recv.is_even() { Kind::Allgather } else { Kind::Allgatherv };
                    (self.what().input, self.what().output) =
                        self.one_and_many(tables, Role::BOTH, send, recv, peers)?;
                    Ok(())
                }
                Collective::Alltoall(send, recv) => self.alltoall(tables, send, recv, peers),
                Collective::Reduce(reduce, root) => {
                    let role = self.role(root)?;
                    self.reduce(tables, Kind::Reduce, role, reduce)
                }
                Collective::Allreduce(reduce) => self.reduce(tables, Kind::Allreduce, Role::BOTH, reduce),
                Collective::ReduceScatter(reduce, counts) => self.reduce_scatter(tables, reduce, counts),
                Collective::Scan(reduce) => self.scan(tables, Kind::Scan, reduce),
                Collective::Exscan(reduce) => self.scan(tables, Kind::Exscan, reduce),
                Collective::NeighborAllgather(send, recv) => {
                    let send = self.held.one(tables.types, send)?;
                    self.neighbors(tables, comm, |_, count| Ok(RawBlocks::regular(send, 0, count)), recv)
                }
                Collective::NeighborAlltoall(send, recv) => {
                    self.neighbors(tables, comm, |held, count| held.many(tables.types, send, count), recv)
                }
            }
        }
    }

    /// Gives the blocks that are in device memory the layouts through which they are reached.
    #[inline(always)]
    pub fn place(&mut self, tables: &Tables) -> Result<()> {
        if tables.types.devices.may_be_used() { self.place_on_devices(tables.types) } else { Ok(()) }
    }

    #[cold]
    #[inline(never)]
    fn place_on_devices(&mut self, types: &Datatypes) -> Result<()> {
        let Some(chosen) = types.devices.current() else { return Ok(()) };
        let Description { input, output, .. } = *self.what();
        // SAFETY: the blocks came from these holdings.
        (self.what().input, self.what().output) =
            unsafe { (self.held.placed(chosen, input)?, self.held.placed(chosen, output)?) };
        Ok(())
    }

    #[inline(always)]
    fn what(&mut self) -> &mut Description {
        self.run.description_mut()
    }

    #[inline(always)]
    fn bcast(&mut self, tables: &Tables, data: Data, root: i32) -> Result<()> {
        self.what().kind = Kind::Bcast;
        self.role(root)?;
        if !self.idle {
            let block = RawBlocks::one(self.held.one(tables.types, data)?);
            (self.what().input, self.what().output) = (block, block);
        }
        Ok(())
    }

    /// A leaf's one block, which may be in place at a root, and a root's block for each leaf.
    #[inline(always)]
    unsafe fn one_and_many(
        &mut self,
        tables: &Tables,
        role: Role,
        one: Data,
        many: Spread<'_>,
        count: usize,
    ) -> Result<(RawBlocks, RawBlocks)> {
        let many = if role.is_root {
            // SAFETY: the caller's promise.
            unsafe { self.held.many(tables.types, many, count) }?
        } else {
            RawBlocks::NONE
        };
        if !role.is_leaf {
            return Ok((RawBlocks::NONE, many));
        }
        let one = if self.allow_in_place(role.is_root && one.base == IN_PLACE)? {
            // SAFETY: the list, if there is one, is held.
            unsafe { many.get(self.what().rank as usize) }
        } else {
            self.held.one(tables.types, one)?
        };
        Ok((RawBlocks::one(one), many))
    }

    #[inline(always)]
    unsafe fn alltoall(
        &mut self,
        tables: &Tables,
        send: Spread<'_>,
        recv: Spread<'_>,
        count: usize,
    ) -> Result<()> {
        self.what().kind = if recv.is_even() { Kind::Alltoall } else { Kind::Alltoallv };
        // SAFETY: the caller's promise; so below.
        self.what().output = unsafe { self.held.many(tables.types, recv, count) }?;
        if self.allow_in_place(send.is_in_place())? {
            self.what().input = self.what().output;
            return Ok(());
        }
        // SAFETY: see above.
        self.what().input = unsafe { self.held.many(tables.types, send, count) }?;
        apart(self.what().input.first, self.what().output.first)
    }

    #[inline(always)]
    fn reduce(&mut self, tables: &Tables, kind: Kind, role: Role, reduce: Reduce) -> Result<()> {
        self.what().kind = kind;
        if self.idle {
            return Ok(());
        }
        let Reduce { send, recv, .. } = reduce;
        self.operation(tables, reduce)?;
        if role.is_root {
            self.what().output = RawBlocks::one(self.held.one(tables.types, recv)?);
        }
        if role.is_leaf && self.allow_in_place(role.is_root && send == IN_PLACE)? {
            self.what().input = self.what().output;
        } else if role.is_leaf {
            self.what().input =
                RawBlocks::one(self.held.one(tables.types, Data { base: send.cast_mut(), ..recv })?);
            apart(self.what().input.first, self.what().output.first)?;
        }
        Ok(())
    }

    #[inline(always)]
    fn scan(&mut self, tables: &Tables, kind: Kind, mut reduce: Reduce) -> Result<()> {
        if self.what().remote_size != 0 {
            bail!(Comm, "scans are not defined on intercommunicators");
        }
        let has_result = kind == Kind::Scan || self.what().rank != 0;
        if !has_result && reduce.send == IN_PLACE {
            reduce.send = reduce.recv.base;
        }
        self.reduce(tables, kind, Role { is_root: has_result, is_leaf: true }, reduce)
    }

    unsafe fn reduce_scatter(
        &mut self,
        tables: &Tables,
        reduce: Reduce,
        counts: Option<&dyn Column<i64>>,
    ) -> Result<()> {
        self.what().kind = Kind::ReduceScatter;
        let (Reduce { send, recv, .. }, size) = (reduce, self.what().size as usize);
        self.operation(tables, reduce)?;
        let base = if self.allow_in_place(send == IN_PLACE)? { recv.base } else { send.cast_mut() };
        let (input, count) = if let Some(counts) = counts {
            counts.check(size)?;
            let mut end = 0_i64;
            let place = |index| {
                // SAFETY: the caller's promise; so below.
                let (count, start) = (unsafe { counts.get(index) }, end);
                end = end.saturating_add(count);
                (count, start)
            };
            let input = self.held.varying(tables.types, recv.datatype, base, size, place)?;
            // SAFETY: see above.
            (input, unsafe { counts.get(self.what().rank as usize) })
        } else {
            (self.held.even(tables.types, Data { base, ..recv }, size)?, recv.count)
        };
        let output = self.held.one(tables.types, Data { count, ..recv })?;
        (self.what().input, self.what().output) = (input, RawBlocks::one(output));
        if !self.what().in_place && base == recv.base {
            apart(output, output)?;
        }
        Ok(())
    }

    #[inline(always)]
    unsafe fn neighbors(
        &mut self,
        tables: &Tables,
        comm: &Comm,
        send: impl FnOnce(&mut Holdings, usize) -> Result<RawBlocks>,
        recv: Spread<'_>,
    ) -> Result<()> {
        self.what().kind = Kind::Neighbor;
        let Neighborhood { sources, destinations } = comm.neighborhood()?;
        // SAFETY: the caller's promise. The lists are held, and the communicator outlasts the call.
        unsafe {
            let input = send(&mut self.held, destinations.degree)?;
            let output = self.held.many(tables.types, recv, sources.degree)?;
            self.what().input = self.held.addressed(input, destinations)?;
            self.what().output = self.held.addressed(output, sources)?;
        }
        Ok(())
    }

    #[inline(always)]
    fn operation(&mut self, tables: &Tables, reduce: Reduce) -> Result<()> {
        // SAFETY: the reference is gone before the table can change.
        let datatype = unsafe { borrow(tables.types, reduce.recv.datatype) }?;
        self.what().element = datatype.size().max(1);
        match tables.ops.reduction(reduce.op, datatype)? {
            Reduction::Predefined(kernel) => self.what().kernel = Some(kernel),
            Reduction::User(user) => {
                (self.what().commutative, self.user) = (user.is_commutative(), Some(user))
            }
        }
        Ok(())
    }

    #[inline(always)]
    fn role(&mut self, root: i32) -> Result<Role> {
        let Description { rank, size, remote_size, .. } = *self.what();
        let (member, is_root, is_leaf) = match (root, remote_size) {
            (0.., 0) if (root as u32) < size => (root as u32, root as u32 == rank, true),
            (_, 0) => bail!(Root, "the root is {root}, but the communicator's ranks are 0 to {}", size - 1),
            (ROOT, _) => (rank, true, false),
            (PROC_NULL, _) => (rank, false, false),
            (0.., _) if (root as u32) < remote_size => (size + root as u32, false, true),
            _ => bail!(
                Root,
                "the root is {root}, but must be MPI_ROOT, MPI_PROC_NULL or a remote rank from 0 to {}",
                remote_size - 1
            ),
        };
        (self.what().root, self.idle) = (member, !is_root && !is_leaf);
        Ok(Role { is_root, is_leaf })
    }

    #[inline(always)]
    fn allow_in_place(&mut self, in_place: bool) -> Result<bool> {
        if in_place && self.what().remote_size != 0 {
            bail!(Buffer, "MPI_IN_PLACE is not allowed on an intercommunicator");
        }
        self.what().in_place = in_place;
        Ok(in_place)
    }
}

impl Role {
    const BOTH: Self = Self { is_root: true, is_leaf: true };
}

/// Refuses one buffer given as both input and output, where that would spoil the result.
#[inline(always)]
fn apart(input: Buffer, output: Buffer) -> Result<()> {
    if input.base == output.base && input.layout == output.layout && input.len != 0 && output.len != 0 {
        bail!(Buffer, "the send and receive buffers are the same; pass MPI_IN_PLACE as the send buffer");
    }
    Ok(())
}
