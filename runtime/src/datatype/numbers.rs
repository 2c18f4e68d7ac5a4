//! The lists of an indexed type, which may be as long as the data that it describes.

/// A list of lengths or displacements, in half the memory if they all fit an `int`.
#[derive(Clone, Debug)]
#[allow(missing_docs)]
pub enum Numbers {
    Narrow(Vec<i32>),
    Wide(Vec<i64>),
}

impl Numbers {
    #[inline]
    pub(super) fn len(&self) -> usize {
        match self {
            Self::Narrow(numbers) => numbers.len(),
            Self::Wide(numbers) => numbers.len(),
        }
    }

    #[inline]
    pub(super) fn get(&self, index: usize) -> i64 {
        match self {
            Self::Narrow(numbers) => numbers[index].into(),
            Self::Wide(numbers) => numbers[index],
        }
    }

    #[inline]
    pub(super) fn iter(&self) -> impl Iterator<Item = i64> {
        (0..self.len()).map(|index| self.get(index))
    }

    pub(super) fn as_narrow(&self) -> Option<&[i32]> {
        if let Self::Narrow(numbers) = self { Some(numbers) } else { None }
    }

    /// The least and the greatest, if there are any.
    pub(super) fn bounds(&self) -> Option<[i64; 2]> {
        fn bounds<T: Copy + Ord + Into<i64>>(numbers: &[T]) -> Option<[i64; 2]> {
            let widen = |(least, most): (T, T), &number| (least.min(number), most.max(number));
            let (least, most) = numbers.iter().fold((*numbers.first()?, numbers[0]), widen);
            Some([least.into(), most.into()])
        }
        match self {
            Self::Narrow(numbers) => bounds(numbers),
            Self::Wide(numbers) => bounds(numbers),
        }
    }

    /// The difference between each and the next, if there are any and that is always the same.
    pub(super) fn step(&self) -> Option<i64> {
        let gap = |index| self.get(index).checked_sub(self.get(index - 1));
        match self.len() {
            0 => None,
            1 => Some(0),
            len => gap(1).filter(|&step| (2..len).all(|index| gap(index) == Some(step))),
        }
    }
}

impl From<Vec<i64>> for Numbers {
    fn from(numbers: Vec<i64>) -> Self {
        if numbers.iter().all(|&number| i32::try_from(number).is_ok()) {
            Self::Narrow(numbers.iter().map(|&number| number as i32).collect())
        } else {
            Self::Wide(numbers)
        }
    }
}
