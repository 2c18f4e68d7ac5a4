//! Keeps the adapter's atomics apart from the updates that a target's processor makes, since the two are not atomic with
//! each other.
//!
//! A rank's memory starts open to atomics, and closes for good with the first update that they cannot do. An origin
//! signs in at the target once, and then sees that it is still open. For each atomic after that, it only marks itself
//! busy and looks at a byte of its own memory. A target that closes sets that byte at each origin that has signed in,
//! and then waits until none is busy.

use std::cell::RefCell;
use std::sync::atomic::Ordering::SeqCst;

use hashbrown::HashMap;

use super::link::{Link, Place, Row, Transfer};

#[derive(Default)]
pub struct Gate {
    /// By target.
    passes: RefCell<HashMap<usize, Pass>>,
    /// Once this rank has begun to close: the origins that may still be busy here.
    stopping: RefCell<Option<Vec<(usize, Stop)>>>,
}

enum Pass {
    SigningIn(Transfer),
    Asking(Transfer),
    /// With the number of atomics under way.
    Granted(usize),
    Refused,
}

enum Stop {
    Telling(Transfer),
    Asking(Transfer),
}

impl Gate {
    /// Whether an atomic may start at `rank`, once that is known. One that does is followed by [`leave`](Self::leave).
    pub fn enter(&self, link: &Link, rank: usize) -> Option<bool> {
        let mut passes = self.passes.borrow_mut();
        let sign_in = || Pass::SigningIn(Transfer::write(rank, Place::Control(Row::User, link.me()), 1));
        let pass = passes.entry(rank).or_insert_with(sign_in);
        loop {
            *pass = match pass {
                Pass::SigningIn(write) if write.is_done(link) => {
                    Pass::Asking(Transfer::read(rank, Place::Closed, 1))
                }
                Pass::Asking(read) if read.is_done(link) => {
                    if read.bytes() == [0] {
                        Pass::Granted(0)
                    } else {
                        Pass::Refused
                    }
                }
                Pass::Granted(count) => {
                    let busy = link.byte(Place::Control(Row::Busy, rank));
                    busy.store(1, SeqCst);
                    let may_start = link.byte(Place::Control(Row::Stop, rank)).load(SeqCst) == 0;
                    *count += usize::from(may_start);
                    busy.store((*count != 0).into(), SeqCst);
                    return Some(may_start);
                }
                Pass::Refused => return Some(false),
                _ => return None,
            };
        }
    }

    pub fn leave(&self, link: &Link, rank: usize) {
        if let Some(Pass::Granted(count)) = self.passes.borrow_mut().get_mut(&rank) {
            *count -= 1;
            link.byte(Place::Control(Row::Busy, rank)).store((*count != 0).into(), SeqCst);
        }
    }

    /// Goes on closing this rank's memory, and says whether no atomic can reach it any more.
    pub fn close(&self, link: &Link) -> bool {
        let mut stopping = self.stopping.borrow_mut();
        let origins = stopping.get_or_insert_with(|| {
            link.byte(Place::Closed).store(1, SeqCst);
            let users = (0..link.ranks())
                .filter(|&rank| link.byte(Place::Control(Row::User, rank)).load(SeqCst) != 0);
            users
                .map(|rank| {
                    (rank, Stop::Telling(Transfer::write(rank, Place::Control(Row::Stop, link.me()), 1)))
                })
                .collect()
        });
        origins.retain_mut(|(rank, stop)| {
            let (Stop::Telling(transfer) | Stop::Asking(transfer)) = &*stop;
            if !transfer.is_done(link) {
                return true;
            } else if matches!(stop, Stop::Asking(read) if read.bytes() == [0]) {
                return false;
            }
            let read = Transfer::read(*rank, Place::Control(Row::Busy, link.me()), 1);
            read.poll(link);
            *stop = Stop::Asking(read);
            true
        });
        origins.is_empty()
    }
}
