//! Tasks that must take turns.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::rc::Rc;

use crate::engine::task::{Waker, when};

/// A queue in which only the first is awake.
#[derive(Default)]
pub(crate) struct Turns(Rc<Queue>);

#[derive(Default)]
struct Queue {
    ended: Cell<u64>,
    /// From the one whose turn it is.
    wakers: RefCell<VecDeque<Waker>>,
}

/// A turn, until it is dropped.
pub(crate) struct Turn(Rc<Queue>);

impl Turns {
    /// Takes a place in the queue now. The future must be run to its end.
    pub fn join(&self) -> impl Future<Output = Turn> + use<> {
        let queue = self.0.clone();
        let place = queue.ended.get() + queue.wakers.borrow().len() as u64;
        queue.wakers.borrow_mut().push_back(Waker::default());
        when(move |waker| {
            let ahead = (place - queue.ended.get()) as usize;
            queue.wakers.borrow_mut()[ahead] = waker;
            (ahead == 0).then(|| Turn(queue.clone()))
        })
    }
}

impl Drop for Turn {
    fn drop(&mut self) {
        let mut wakers = self.0.wakers.borrow_mut();
        wakers.pop_front();
        self.0.ended.update(|ended| ended + 1);
        wakers.front().inspect(|next| next.wake());
    }
}
