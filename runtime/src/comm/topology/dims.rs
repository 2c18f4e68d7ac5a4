//! Choosing the shape of a grid.

use crate::error::{Result, bail};

/// `MPI_Dims_create`: fills the zeros of `dims`, in falling order, with the least difference
/// between the largest and the smallest.
pub fn dims_create(nodes: i32, dims: &mut [i32]) -> Result<()> {
    if nodes <= 0 {
        bail!(Arg, "the number of nodes, {nodes}, is not positive");
    }
    let mut rest = nodes;
    for &extent in dims.iter().filter(|&&extent| extent != 0) {
        if extent < 0 || rest % extent != 0 {
            bail!(
                Dims,
                "{nodes} nodes do not fit a grid with the given dimensions, of which one is {extent}"
            );
        }
        rest /= extent;
    }
    let free = dims.iter().filter(|&&extent| extent == 0).count();
    if free == 0 && rest != 1 {
        bail!(Dims, "the given dimensions hold {} nodes, not {nodes}", nodes / rest);
    }
    let factors = balanced_factors(rest, free).into_iter().chain(std::iter::repeat(1));
    dims.iter_mut().filter(|extent| **extent == 0).zip(factors).for_each(|(extent, factor)| *extent = factor);
    Ok(())
}

/// At most `count` factors of `number`, the rest being 1.
fn balanced_factors(number: i32, count: usize) -> Vec<i32> {
    let small = (1..=number.isqrt()).filter(|divisor| number % divisor == 0);
    let mut divisors: Vec<i32> = small.flat_map(|divisor| [divisor, number / divisor]).collect();
    divisors.sort_unstable();
    divisors.dedup();
    let mut search = Search { divisors: &divisors, chosen: Vec::new(), best: Vec::new(), spread: i32::MAX };
    // No `i32` has more prime factors than bits.
    search.extend(number, count.min(i32::BITS as usize) as u32);
    search.best
}

/// Tries falling lists of factors in lexical order, for the least spread and then the largest small factors.
struct Search<'a> {
    divisors: &'a [i32],
    chosen: Vec<i32>,
    best: Vec<i32>,
    spread: i32,
}

impl Search<'_> {
    fn extend(&mut self, rest: i32, slots: u32) {
        let previous = self.chosen.last().copied().unwrap_or(rest);
        if slots == 0 {
            let spread = self.chosen.first().map_or(0, |largest| largest - previous);
            if spread < self.spread
                || (spread == self.spread && self.chosen.iter().rev().gt(self.best.iter().rev()))
            {
                (self.spread, self.best) = (spread, self.chosen.clone());
            }
            return;
        }
        for &factor in self.divisors.iter().take_while(|&&factor| factor <= previous) {
            // To do as well as the best, every factor must be at least this.
            let least = (self.chosen.first().unwrap_or(&factor) - self.spread).max(1);
            if least.saturating_pow(slots) > rest {
                return;
            }
            if factor >= least && rest % factor == 0 && factor.saturating_pow(slots) >= rest {
                self.chosen.push(factor);
                self.extend(rest / factor, slots - 1);
                self.chosen.pop();
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn dims<const N: usize>(nodes: i32, mut dims: [i32; N]) -> [i32; N] {
        dims_create(nodes, &mut dims).unwrap();
        dims
    }

    #[test]
    fn fills_only_the_free_dimensions() {
        assert_eq!(dims(6, [0, 3, 0]), [2, 3, 1]);
        assert_eq!(dims(1, []), [0; 0]);
        assert_eq!(dims(72, [0; 2]), [9, 8]);
        assert_eq!(dims(5040, [0; 3]), [21, 16, 15]);
        assert_eq!(dims(i32::MAX, [0; 2]), [i32::MAX, 1]);
        assert_eq!(dims(12, [0; 1000])[..4], [3, 2, 2, 1]);
        assert!(dims_create(6, &mut [3]).is_err());
    }

    #[test]
    fn no_three_factors_are_closer() {
        for nodes in 1..400 {
            let [a, b, c] = dims(nodes, [0; 3]);
            assert!(a * b * c == nodes && a >= b && b >= c);
            let pairs = (1..=nodes).flat_map(|c| (c..=nodes / c).map(move |b| (b, c)));
            let fitting = pairs.filter(|(b, c)| nodes % (b * c) == 0 && nodes / (b * c) >= *b);
            assert_eq!(fitting.map(|(b, c)| nodes / (b * c) - c).min(), Some(a - c), "{nodes}");
        }
    }

    #[test]
    fn copes_with_the_number_that_has_most_divisors() {
        for count in 1..20 {
            let mut dims = vec![0; count];
            dims_create(2_095_133_040, &mut dims).unwrap();
            assert_eq!(dims.iter().product::<i32>(), 2_095_133_040);
        }
    }
}
