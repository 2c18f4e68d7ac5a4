//! The Wait, Test and Get_status families.
//!
//! An array of statuses, where one is given, is at least as long as the array of requests.

use super::{Request, Requests, Stage};
use crate::engine::task::polling;
use crate::error::{Error, ErrorClass, Result, bail};
use crate::handle::Handle;
use crate::status::Status;

/// What a search of several requests found.
enum Search {
    NoneActive,
    Complete(usize, &'static Request),
}

impl Requests {
    /// `MPI_Wait`.
    #[inline(always)]
    pub fn wait(self, slot: &mut Handle<Request>, mut status: Option<&mut Status>) -> Result<()> {
        if self.pool().retire(slot, status.as_deref_mut()) {
            return Ok(());
        }
        self.wait_longer(slot, status)
    }

    #[inline(never)]
    fn wait_longer(self, slot: &mut Handle<Request>, status: Option<&mut Status>) -> Result<()> {
        let request = self.active(*slot)?;
        if let Some(request) = request {
            self.0.wait_on(|| request.is_reportable(), || vec![request.awaited()]);
        }
        self.complete(request, slot, status)
    }

    /// The same for a caller that cannot wait again. A receive that a failure interrupts is withdrawn.
    #[inline(always)]
    pub fn wait_once(self, slot: &mut Handle<Request>, mut status: Option<&mut Status>) -> Result<()> {
        if self.pool().retire(slot, status.as_deref_mut()) {
            return Ok(());
        }
        self.wait_longer_once(slot, status)
    }

    #[inline(never)]
    fn wait_longer_once(self, slot: &mut Handle<Request>, status: Option<&mut Status>) -> Result<()> {
        if let Some(request) = self.active(*slot)? {
            self.0.wait_on(|| request.is_reportable(), || vec![request.awaited()]);
            if !request.is_complete() {
                request.cancel()?;
                self.0.wait_until(|| request.is_complete());
                let mut ending = Status::EMPTY;
                self.wait(slot, Some(&mut ending))?;
                if ending.is_cancelled() {
                    bail!(
                        ProcFailed,
                        "a rank has failed from which a receive from any source could have had its message"
                    );
                }
                ending.store(status);
                return Ok(());
            }
        }
        self.wait(slot, status)
    }

    /// `MPI_Test`.
    #[inline(always)]
    pub fn test(
        self,
        slot: &mut Handle<Request>,
        flag: &mut bool,
        status: Option<&mut Status>,
    ) -> Result<()> {
        let request = self.active(*slot)?;
        *flag = self.test_request(request);
        if *flag {
            self.complete(request, slot, status).inspect_err(|error| *flag = !leaves_pending(error))
        } else {
            Ok(())
        }
    }

    /// `MPI_Request_get_status`.
    pub fn get_status(
        self,
        slot: Handle<Request>,
        flag: &mut bool,
        status: Option<&mut Status>,
    ) -> Result<()> {
        let request = self.active(slot)?;
        *flag = self.test_request(request);
        if *flag {
            self.inspect(request, status).inspect_err(|error| *flag = !leaves_pending(error))
        } else {
            Ok(())
        }
    }

    /// `MPI_Waitall`.
    pub fn wait_all(self, slots: &mut [Handle<Request>], statuses: Option<&mut [Status]>) -> Result<()> {
        self.check_all(slots)?;
        if statuses.is_some() {
            return for_each_status(0..slots.len(), statuses, |index, status| {
                self.wait(&mut slots[index], status)
            });
        }
        let mut first_error = None;
        for slot in slots {
            if let Err(error) = self.wait(slot, None) {
                first_error.get_or_insert(error);
            }
        }
        first_error.map_or(Ok(()), |error| Err(error.in_status()))
    }

    /// `MPI_Testall`.
    pub fn test_all(
        self,
        slots: &mut [Handle<Request>],
        flag: &mut bool,
        statuses: Option<&mut [Status]>,
    ) -> Result<()> {
        *flag = self.all_complete(slots)?;
        if *flag { self.wait_all(slots, statuses) } else { Ok(()) }
    }

    /// `MPI_Request_get_status_all`.
    pub fn get_status_all(
        self,
        slots: &[Handle<Request>],
        flag: &mut bool,
        statuses: Option<&mut [Status]>,
    ) -> Result<()> {
        *flag = self.all_complete(slots)?;
        let count = if *flag { slots.len() } else { 0 };
        for_each_status(0..count, statuses, |index, status| self.inspect(self.active(slots[index])?, status))
    }

    /// `MPI_Waitany`. `index` stays `None` if no request is active.
    pub fn wait_any(
        self,
        slots: &mut [Handle<Request>],
        index: &mut Option<usize>,
        status: Option<&mut Status>,
    ) -> Result<()> {
        let found = self.wait_for_any(slots)?;
        self.complete_found(found, slots, index, status)
    }

    /// `MPI_Testany`.
    pub fn test_any(
        self,
        slots: &mut [Handle<Request>],
        index: &mut Option<usize>,
        flag: &mut bool,
        status: Option<&mut Status>,
    ) -> Result<()> {
        self.check_all(slots)?;
        let found = self.0.test_once(|| self.search(slots));
        (*index, *flag) = (None, found.is_some());
        found.map_or(Ok(()), |found| self.complete_found(found, slots, index, status))
    }

    /// `MPI_Request_get_status_any`.
    pub fn get_status_any(
        self,
        slots: &[Handle<Request>],
        index: &mut Option<usize>,
        flag: &mut bool,
        status: Option<&mut Status>,
    ) -> Result<()> {
        self.check_all(slots)?;
        let found = self.0.test_once(|| self.search(slots));
        (*index, *flag) = (None, found.is_some());
        match found {
            None => Ok(()),
            Some(Search::NoneActive) => self.inspect(None, status),
            Some(Search::Complete(position, request)) => {
                *index = Some(position);
                self.inspect(Some(request), status)
            }
        }
    }

    /// `MPI_Waitsome`. `indices` becomes `None` if no request is active.
    pub fn wait_some(
        self,
        slots: &mut [Handle<Request>],
        indices: &mut Option<Vec<usize>>,
        statuses: Option<&mut [Status]>,
    ) -> Result<()> {
        self.wait_for_any(slots)?;
        self.test_some(slots, indices, statuses)
    }

    /// `MPI_Testsome`.
    pub fn test_some(
        self,
        slots: &mut [Handle<Request>],
        indices: &mut Option<Vec<usize>>,
        statuses: Option<&mut [Status]>,
    ) -> Result<()> {
        *indices = self.complete_ones(slots)?;
        for_each_status(indices.iter().flatten().copied(), statuses, |index, status| {
            self.wait(&mut slots[index], status)
        })
    }

    /// `MPI_Request_get_status_some`.
    pub fn get_status_some(
        self,
        slots: &[Handle<Request>],
        indices: &mut Option<Vec<usize>>,
        statuses: Option<&mut [Status]>,
    ) -> Result<()> {
        *indices = self.complete_ones(slots)?;
        let inspect = |index, status: Option<&mut Status>| self.inspect(self.active(slots[index])?, status);
        for_each_status(indices.iter().flatten().copied(), statuses, inspect)
    }

    /// The request, unless it is null or inactive.
    #[inline(always)]
    fn active(self, slot: Handle<Request>) -> Result<Option<&'static Request>> {
        if slot.is_null() {
            return Ok(None);
        }
        Ok(Some(self.pool().get(slot)?).filter(|request| request.stage.get() == Stage::Active))
    }

    #[inline]
    fn check_all(self, slots: &[Handle<Request>]) -> Result<()> {
        slots
            .iter()
            .filter(|&&slot| slot != Request::FINISHED)
            .try_for_each(|&slot| self.active(slot).map(drop))
    }

    /// The active ones among requests whose handles have been checked, with their indices.
    fn actives(self, slots: &[Handle<Request>]) -> impl Iterator<Item = (usize, &'static Request)> {
        slots.iter().enumerate().filter_map(move |(index, &slot)| Some((index, self.active(slot).ok()??)))
    }

    #[inline(always)]
    fn test_request(self, request: Option<&Request>) -> bool {
        self.0.test_once(|| request.is_none_or(|request| request.is_reportable()).then_some(())).is_some()
    }

    fn all_complete(self, slots: &[Handle<Request>]) -> Result<bool> {
        self.check_all(slots)?;
        let all = || self.actives(slots).all(|(_, request)| request.is_reportable()).then_some(());
        Ok(self.0.test_once(all).is_some())
    }

    fn complete_ones(self, slots: &[Handle<Request>]) -> Result<Option<Vec<usize>>> {
        self.check_all(slots)?;
        // Progress comes first, so that requests that are always ready do not starve the rest.
        self.0.progress();
        if let Some(Search::NoneActive) = self.0.test_once(|| self.search(slots)) {
            return Ok(None);
        }
        Ok(Some(
            self.actives(slots)
                .filter(|(_, request)| request.is_reportable())
                .map(|(index, _)| index)
                .collect(),
        ))
    }

    /// `None` while some are active and none of them is complete.
    fn search(self, slots: &[Handle<Request>]) -> Option<Search> {
        let mut found = Some(Search::NoneActive);
        for (index, request) in self.actives(slots) {
            if request.is_reportable() {
                return Some(Search::Complete(index, request));
            }
            found = None;
        }
        found
    }

    fn wait_for_any(self, slots: &[Handle<Request>]) -> Result<Search> {
        self.check_all(slots)?;
        let awaited = || self.actives(slots).map(|(_, request)| request.awaited()).collect();
        Ok(self.0.block_for(polling(|| self.search(slots)), awaited))
    }

    fn complete_found(
        self,
        found: Search,
        slots: &mut [Handle<Request>],
        index: &mut Option<usize>,
        status: Option<&mut Status>,
    ) -> Result<()> {
        let Search::Complete(position, request) = found else {
            *index = None;
            return self.inspect(None, status);
        };
        *index = Some(position);
        self.complete(Some(request), &mut slots[position], status)
    }

    #[inline]
    fn inspect(self, request: Option<&Request>, status: Option<&mut Status>) -> Result<()> {
        match (request, status) {
            (Some(request), status) => return request.report(status),
            (None, Some(status)) => *status = Status::EMPTY,
            (None, None) => {}
        }
        Ok(())
    }

    /// Reports a complete request, and frees it or makes it inactive.
    #[inline(always)]
    fn complete(
        self,
        request: Option<&'static Request>,
        slot: &mut Handle<Request>,
        mut status: Option<&mut Status>,
    ) -> Result<()> {
        if self.pool().retire(slot, status.as_deref_mut()) {
            return Ok(());
        }
        self.complete_any(request, slot, status)
    }

    #[inline(never)]
    fn complete_any(
        self,
        request: Option<&'static Request>,
        slot: &mut Handle<Request>,
        status: Option<&mut Status>,
    ) -> Result<()> {
        let result = self.inspect(request, status);
        match request {
            None => result,
            Some(_) if result.as_ref().is_err_and(leaves_pending) => result,
            // Another thread, or a callback, completed or freed it meanwhile.
            Some(request) if request.handle.get() != *slot => Err(slot.invalid()),
            Some(request) if request.persistent.get() => {
                request.stage.set(Stage::Inactive);
                result
            }
            Some(request) => {
                *slot = Handle::NULL;
                request.disown();
                result.and(request.release())
            }
        }
    }
}

/// Whether it is the error of a receive that is interrupted, and so stays as it is.
fn leaves_pending(error: &Error) -> bool {
    error.own_code() == ErrorClass::ProcFailedPending as i32
}

/// Runs `finish` on each index with the next status. If any fails, every error field is set.
#[inline]
fn for_each_status(
    indices: impl Iterator<Item = usize>,
    mut statuses: Option<&mut [Status]>,
    mut finish: impl FnMut(usize, Option<&mut Status>) -> Result<()>,
) -> Result<()> {
    let mut first_error: Option<Error> = None;
    for (position, index) in indices.enumerate() {
        let result = finish(index, statuses.as_deref_mut().map(|statuses| &mut statuses[position]));
        if result.is_ok() && first_error.is_none() {
            continue;
        }
        if let Some(statuses) = statuses.as_deref_mut() {
            if first_error.is_none() {
                statuses[..position].iter_mut().for_each(|status| status.error = 0);
            }
            statuses[position].error = result.as_ref().map_or_else(Error::code, |()| 0);
        }
        first_error = first_error.or(result.err());
    }
    first_error.map_or(Ok(()), |error| Err(error.in_status()))
}
