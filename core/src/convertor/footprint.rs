//! The arithmetic of a type's size and bounds, in which no overflow goes unseen.

/// How much data a type holds, and where it lies.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C)]
pub struct Footprint {
    /// The number of bytes, which is at most `isize::MAX`.
    pub size: usize,
    /// The displacement of the lowest byte.
    pub low: isize,
    /// The displacement just past the highest byte.
    pub high: isize,
    /// Whether the stream is the bytes from `low` to `high`, in that order.
    pub contiguous: bool,
}

/// A size or a displacement is too large for an address.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the datatype's size or extent does not fit in an address")]
pub struct Overflow;

impl Footprint {
    /// No data.
    pub const EMPTY: Self = Self::bytes(0);

    /// The first `size` bytes.
    pub const fn bytes(size: u16) -> Self {
        Self { size: size as usize, low: 0, high: size as isize, contiguous: true }
    }

    /// `count` copies, the first at `displacement` and the others `stride` apart.
    #[inline(always)]
    pub fn repeated(self, displacement: isize, count: usize, stride: isize) -> Result<Self, Overflow> {
        if count == 0 || self.size == 0 {
            return Ok(Self::EMPTY);
        }
        let reach = (narrow(count)? - 1).checked_mul(stride).ok_or(Overflow)?;
        let moved = |bound: isize, reach| bound.checked_add(displacement)?.checked_add(reach);
        Self {
            size: self.size.checked_mul(count).ok_or(Overflow)?,
            low: moved(self.low, reach.min(0)).ok_or(Overflow)?,
            high: moved(self.high, reach.max(0)).ok_or(Overflow)?,
            contiguous: self.contiguous && (count == 1 || stride == self.size as isize),
        }
        .checked()
    }

    /// This data, and then `next`.
    #[inline(always)]
    pub fn followed_by(self, next: Self) -> Result<Self, Overflow> {
        match (self.size, next.size) {
            (0, _) => Ok(next),
            (_, 0) => Ok(self),
            _ => Self {
                size: self.size.checked_add(next.size).ok_or(Overflow)?,
                low: self.low.min(next.low),
                high: self.high.max(next.high),
                contiguous: self.contiguous && next.contiguous && self.high == next.low,
            }
            .checked(),
        }
    }

    #[inline]
    fn checked(self) -> Result<Self, Overflow> {
        narrow(self.size)?;
        self.high.checked_sub(self.low).map(|_| self).ok_or(Overflow)
    }
}

#[inline]
fn narrow(wide: usize) -> Result<isize, Overflow> {
    wide.try_into().map_err(|_| Overflow)
}
