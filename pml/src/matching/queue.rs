//! A queue for the hot path, where `VecDeque`'s methods are not inlined and cost twice as much.

/// First in, first out.
pub struct Queue<T> {
    /// A power of two of them, of which one at least is empty.
    places: Box<[Option<T>]>,
    first: usize,
    end: usize,
}

impl<T> Queue<T> {
    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.first == self.end
    }

    #[inline(always)]
    pub fn push(&mut self, item: T) {
        self.places[self.end] = Some(item);
        self.end = (self.end + 1) & (self.places.len() - 1);
        if self.end == self.first {
            self.grow();
        }
    }

    #[inline(always)]
    pub fn pop(&mut self) -> Option<T> {
        self.pop_if(|_| true)
    }

    #[inline(always)]
    pub fn pop_if(&mut self, wanted: impl FnOnce(&T) -> bool) -> Option<T> {
        let place = self.places.get_mut(self.first)?;
        if !wanted(place.as_ref()?) {
            return None;
        }
        let item = place.take();
        self.first = (self.first + 1) & (self.places.len() - 1);
        item
    }

    #[cold]
    #[inline(never)]
    fn grow(&mut self) {
        let mut places = std::mem::take(&mut self.places).into_vec();
        places.rotate_left(self.first);
        (self.first, self.end) = (0, places.len());
        places.resize_with(2 * self.end, || None);
        self.places = places.into();
    }
}

impl<T> Default for Queue<T> {
    fn default() -> Self {
        Self { places: Box::new([None, None]), first: 0, end: 0 }
    }
}
