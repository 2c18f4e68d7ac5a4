//! What a component's origins have begun, which progress moves on. An idle window is not visited.

use std::cell::{Cell, RefCell};
use std::rc::{Rc, Weak};

use ferry_core::osc::Window;

pub trait Advance {
    /// Goes as far as it can, and says whether anything is left that needs this again.
    fn advance(&mut self) -> bool;
}

/// Something that can be on an agenda, once.
pub struct Item<T: ?Sized> {
    is_listed: Cell<bool>,
    pub state: RefCell<T>,
}

type Entry = Weak<Item<dyn Advance>>;

#[derive(Clone, Default)]
pub struct Agenda(Rc<RefCell<Vec<Entry>>>);

impl<T> Item<T> {
    pub fn new(state: T) -> Rc<Self> {
        Rc::new(Self { is_listed: Cell::new(false), state: state.into() })
    }
}

impl Agenda {
    #[inline]
    pub fn add(&self, item: &Rc<Item<impl Advance + 'static>>, window: &Window) {
        if !item.is_listed.replace(true) {
            self.0.borrow_mut().push(Rc::downgrade(item) as _);
            window.wake();
        }
    }

    /// Advances each item, and says whether any is left.
    #[inline]
    pub fn run(&self) -> bool {
        self.0.borrow_mut().retain(|item| {
            item.upgrade().is_some_and(|item| {
                item.is_listed.set(item.state.borrow_mut().advance());
                item.is_listed.get()
            })
        });
        !self.is_empty()
    }

    pub fn is_empty(&self) -> bool {
        self.0.borrow().is_empty()
    }
}
