//! Calls to an accelerator, and knowing which of its copies are done.

use std::collections::{BTreeMap, VecDeque};
use std::ops::RangeInclusive;
use std::sync::{Arc, Mutex, MutexGuard};

use ferry_core::accelerator::{Allocation, Answer, Device, Rows, ShareKey, Table};

use super::Settings;
use super::pool::Pool;
use crate::directory::lock;
use crate::{Directory, Opened};

/// Why a device did not do what was asked, in words for the user.
pub type Result<T> = std::result::Result<T, String>;

/// An open accelerator. Any thread may use it, since one of the library's own packs the buffers of file accesses.
pub struct Driver {
    state: Mutex<State>,
    pub(super) settings: Settings,
    pub(super) directory: Arc<Directory>,
    pub(super) name: &'static str,
}

// SAFETY: an accelerator may be called by any thread, and the mutex keeps the calls apart.
unsafe impl Sync for Driver {}

pub(super) struct State {
    pub opened: Opened<Table>,
    pub pool: Option<Pool>,
    queues: BTreeMap<Device, Queue>,
}

/// The copies of one device, which are numbered from 1.
#[derive(Default)]
struct Queue {
    issued: u64,
    ended: u64,
    /// The last copy before each mark, oldest first.
    marks: VecDeque<u64>,
    /// The copies that may not have been made, and why.
    failure: Option<(RangeInclusive<u64>, String)>,
}

/// Stands for a copy, and all that came before it in its queue.
#[derive(Clone, Copy)]
pub(super) struct Ticket {
    pub device: Device,
    number: u64,
}

macro_rules! call {
    ($self:ident.$slot:ident($($argument:expr),*)) => {
        // SAFETY: the table is that of the open component, and `&mut self` keeps calls apart.
        unsafe { ($self.opened.table().$slot)($self.opened.this(), $($argument),*) }
    };
    ($self:ident.$slot:ident?($($argument:expr),*)) => {
        // SAFETY: likewise.
        $self.opened.table().$slot.map(|slot| unsafe { slot($self.opened.this(), $($argument),*) })
    };
}

impl Driver {
    pub(super) fn new(opened: Opened<Table>, settings: Settings, directory: Arc<Directory>) -> Self {
        let name = opened.name();
        Self {
            state: State { opened, pool: None, queues: BTreeMap::new() }.into(),
            settings,
            directory,
            name,
        }
    }

    /// Whether `address` is in device memory.
    pub fn holds(&self, address: *const u8) -> Result<bool> {
        Ok(self.lock().locate(address.addr())?.is_some())
    }

    /// Says that the program has loaded the vendor's driver.
    pub fn note_use(&self) {
        self.lock().opened.log(1, || "chosen: its driver is loaded".into());
    }

    pub(super) fn lock(&self) -> MutexGuard<'_, State> {
        lock(&self.state)
    }

    /// Ends the job over a failure that no call can return, because others would take wrong bytes for right.
    pub(super) fn fail(&self, cause: &str) -> ! {
        self.directory.fail(&format!("{cause} (MPI_ERR_OTHER)"))
    }
}

impl State {
    pub fn locate(&mut self, address: usize) -> Result<Option<Allocation>> {
        let mut allocation = Allocation::default();
        match call!(self.locate(address, &mut allocation)) {
            Answer::No => Ok(None),
            Answer::Yes if address.wrapping_sub(allocation.base) < allocation.len => Ok(Some(allocation)),
            Answer::Yes => {
                Err(format!("accelerator {} puts {address:#x} outside its allocation", self.opened.name()))
            }
            Answer::Failed => Err(self.failure("tell where a buffer lies")),
        }
    }

    /// # Safety
    /// Both ends stay valid until the ticket is done, or the device has been waited for.
    pub unsafe fn copy(&mut self, device: Device, rows: &Rows) -> Result<Ticket> {
        if !call!(self.copy(device, rows)) {
            return Err(self.failure("copy device memory"));
        }
        let queue = self.queue(device);
        queue.issued += 1;
        Ok(Ticket { device, number: queue.issued })
    }

    /// Waits for every copy of a device.
    pub fn drain(&mut self, device: Device) -> Result<()> {
        let result = if call!(self.wait(device)) { Ok(()) } else { Err(self.failure("copy device memory")) };
        result.inspect_err(|cause| self.queue(device).fail(cause)).map(|()| self.queue(device).empty())
    }

    /// Lets a ticket be found done while later copies go on.
    pub fn mark(&mut self, Ticket { device, number }: Ticket) {
        let queue = self.queue(device);
        if queue.marks.back().is_none_or(|&marked| marked < number) && queue.ended < number {
            let issued = queue.issued;
            if call!(self.mark(device)) {
                self.queue(device).marks.push_back(issued);
            } else {
                // Waiting does as well, and the tickets tell of its failure.
                let _ = self.drain(device);
            }
        }
    }

    pub fn is_done(&mut self, ticket @ Ticket { device, number }: Ticket) -> Result<bool> {
        self.mark(ticket);
        while self.queue(device).ended < number {
            match call!(self.test(device)) {
                Answer::No => return Ok(false),
                Answer::Yes => {
                    let queue = self.queue(device);
                    queue.ended = queue.marks.pop_front().expect("the ticket is marked");
                }
                Answer::Failed => {
                    let cause = self.failure("copy device memory");
                    self.queue(device).fail(&cause);
                    let _ = self.drain(device);
                }
            }
        }
        match &self.queue(device).failure {
            Some((failed, cause)) if failed.contains(&number) => Err(cause.clone()),
            _ => Ok(true),
        }
    }

    pub fn wait(&mut self, ticket: Ticket) -> Result<()> {
        let queue = self.queue(ticket.device);
        // A mark takes time, and the last copy needs none.
        if queue.ended < ticket.number && queue.issued == ticket.number {
            return self.drain(ticket.device);
        }
        while !self.is_done(ticket)? {}
        Ok(())
    }

    /// Whether any copy has yet to be found done.
    pub fn is_busy(&self) -> bool {
        self.queues.values().any(|queue| queue.ended < queue.issued)
    }

    /// # Safety
    /// The memory is never freed.
    pub unsafe fn pin(&mut self, device: Device, start: *mut u8, len: usize) {
        if call!(self.pin?(device, start, len)) == Some(false) {
            self.log_refusal("staging goes through memory that is not pinned");
        }
    }

    pub fn share(&mut self, allocation: &Allocation) -> Option<ShareKey> {
        let mut key = ShareKey([0; _]);
        let is_shared = call!(self.share?(allocation, &mut key))?;
        is_shared.then_some(key).or_else(|| self.staged())
    }

    pub fn map(&mut self, device: Device, key: &ShareKey) -> Option<usize> {
        Some(call!(self.map?(device, key))?).filter(|&address| address != 0).or_else(|| self.staged())
    }

    /// # Safety
    /// The address came from [`map`](Self::map), and no copy uses it.
    pub unsafe fn unmap(&mut self, device: Device, address: usize) {
        call!(self.unmap?(device, address));
    }

    fn staged<T>(&self) -> Option<T> {
        self.log_refusal("a message is staged through the host");
        None
    }

    fn log_refusal(&self, consequence: &str) {
        self.opened.log(1, || format!("{consequence}: {}", self.opened.refusal()));
    }

    fn failure(&self, task: &str) -> String {
        format!("accelerator {} cannot {task}: {}", self.opened.name(), self.opened.refusal())
    }

    fn queue(&mut self, device: Device) -> &mut Queue {
        self.queues.entry(device).or_default()
    }
}

impl Queue {
    fn empty(&mut self) {
        self.ended = self.issued;
        self.marks.clear();
    }

    /// Nobody knows which copy it was, so all that were under way have failed.
    fn fail(&mut self, cause: &str) {
        let first = self.failure.as_ref().map_or(self.ended + 1, |(failed, _)| *failed.start());
        self.failure = Some((first..=self.issued, cause.into()));
        self.empty();
    }
}
