//! A queue for the hot path, where `VecDeque`'s methods are not inlined and cost three times as much.

use std::collections::VecDeque;

/// First in, first out.
pub struct Queue<T> {
    /// The oldest items. An index of one byte wraps by itself, and needs no check.
    front: [Option<T>; 256],
    first: u8,
    end: u8,
    /// The others, which move up when the front is empty.
    back: VecDeque<T>,
}

impl<T> Queue<T> {
    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        !self.has_front() && self.back.is_empty()
    }

    /// Whether [`pop_front_if`](Self::pop_front_if) has an item to look at.
    #[inline(always)]
    pub fn has_front(&self) -> bool {
        self.front[usize::from(self.first)].is_some()
    }

    /// Whether it is quick to tell that none is `wanted`.
    #[inline(always)]
    pub fn plainly_lacks(&self, wanted: impl FnOnce(&T) -> bool) -> bool {
        let [first, second] =
            [self.first, self.first.wrapping_add(1)].map(|index| &self.front[usize::from(index)]);
        self.back.is_empty() && first.as_ref().is_none_or(|first| second.is_none() && !wanted(first))
    }

    #[inline(always)]
    pub fn push(&mut self, item: T) {
        match &mut self.front[usize::from(self.end)] {
            place @ None if self.back.is_empty() => {
                (*place, self.end) = (Some(item), self.end.wrapping_add(1))
            }
            _ => self.push_back(item),
        }
    }

    #[inline(always)]
    pub fn first(&mut self) -> Option<&T> {
        if !self.has_front() && !self.back.is_empty() {
            self.move_up();
        }
        self.front[usize::from(self.first)].as_ref()
    }

    #[inline(always)]
    pub fn pop(&mut self) -> Option<T> {
        self.pop_if(|_| true)
    }

    #[inline(always)]
    pub fn pop_if(&mut self, wanted: impl FnOnce(&T) -> bool) -> Option<T> {
        self.first()?;
        self.pop_front_if(wanted)
    }

    /// Takes items until `take` makes something of one.
    #[inline(always)]
    pub fn pop_until<R>(&mut self, mut take: impl FnMut(T) -> Option<R>) -> Option<R> {
        loop {
            let item = self.pop_front_if(|_| true).or_else(|| self.back.pop_front())?;
            if let Some(result) = take(item) {
                if !self.has_front() && !self.back.is_empty() {
                    self.move_up();
                }
                return Some(result);
            }
        }
    }

    /// The same as [`pop_if`](Self::pop_if) with no call, so it may miss an item that has yet to move up.
    #[inline(always)]
    pub fn pop_front_if(&mut self, wanted: impl FnOnce(&T) -> bool) -> Option<T> {
        let (first, place) = (self.first, &mut self.front[usize::from(self.first)]);
        let item = place.take_if(
            #[inline(always)]
            |item| wanted(item),
        )?;
        self.first = first.wrapping_add(1);
        Some(item)
    }

    #[inline(never)]
    fn push_back(&mut self, item: T) {
        self.back.push_back(item);
    }

    #[inline(never)]
    fn move_up(&mut self) {
        let count = self.back.len().min(self.front.len());
        self.front.iter_mut().zip(self.back.drain(..count)).for_each(|(place, item)| *place = Some(item));
        (self.first, self.end) = (0, count as u8);
    }
}

impl<T> Default for Queue<T> {
    fn default() -> Self {
        Self { front: [const { None }; _], first: 0, end: 0, back: VecDeque::new() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keeps_its_order_at_every_length() {
        let (mut queue, mut model, mut random) =
            (Queue::default(), VecDeque::new(), fastrand::Rng::with_seed(1));
        for round in 0..200 {
            for item in 0..random.u32(..600) {
                queue.push((round, item));
                model.push_back((round, item));
            }
            let wanted = random.u32(..600);
            let mut passed = std::iter::from_fn(|| model.pop_front());
            assert_eq!(
                queue.pop_until(|item| (item.1 == wanted).then_some(item)),
                passed.find(|item| item.1 == wanted)
            );
            (0..random.u32(..700)).for_each(|_| assert_eq!(queue.pop(), model.pop_front()));
            assert_eq!(queue.is_empty(), model.is_empty());
        }
    }
}
