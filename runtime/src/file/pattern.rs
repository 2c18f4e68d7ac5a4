//! Which bytes of one window of a file an access touches.

use std::ops::Range;

use ferry_core::convertor::Stripe;
use ferry_core::io::Pieces;

/// Ascending pieces, whose offsets count from the window's start. A regular access has a few entries,
/// however many runs it has.
#[derive(Default)]
pub(super) struct Pattern(Vec<Pieces>);

/// The bytes of a window that any of several patterns touch.
#[derive(Default)]
pub(super) struct Coverage {
    /// One flag for each grain, which is the largest power of two that divides all the patterns' numbers.
    flags: Vec<u8>,
    grain_bits: u32,
}

impl Pattern {
    /// The stripes ascend, and lie in a window of less than 4 GiB that starts at zero.
    pub fn new(stripes: impl Iterator<Item = Stripe>) -> Self {
        let mut merged: Vec<Pieces> = Vec::new();
        for stripe in stripes {
            let stride = if stripe.count == 1 { stripe.len } else { stripe.stride as usize };
            let [offset, len, count, stride] =
                [stripe.displacement as usize, stripe.len, stripe.count, stride].map(|number| number as u32);
            match merged.last_mut().filter(|_| count == 1) {
                Some(last) if last.count == 1 && last.offset + last.len == offset => {
                    last.len += len;
                    last.stride = last.len;
                }
                Some(last) if last.count == 1 && last.len == len => {
                    (last.count, last.stride) = (2, offset - last.offset)
                }
                Some(last) if last.len == len && last.offset + last.count * last.stride == offset => {
                    last.count += 1
                }
                _ => merged.push(Pieces { offset, len, count, stride }),
            }
        }
        Self(merged)
    }

    pub fn pieces(&self) -> &[Pieces] {
        &self.0
    }

    pub fn encode(&self) -> Vec<u8> {
        self.stripes().flatten().flat_map(|number| (number as u32).to_le_bytes()).collect()
    }

    pub fn decode(bytes: &[u8]) -> Self {
        let stripes =
            bytes.as_chunks().0.as_chunks::<4>().0.iter().map(|stripe| stripe.map(u32::from_le_bytes));
        Self(stripes.map(|[offset, len, count, stride]| Pieces { offset, len, count, stride }).collect())
    }

    /// The length of its stream.
    pub fn len(&self) -> usize {
        self.stripes().map(|[_, len, count, _]| len * count).sum()
    }

    /// The part of the window from its first byte to its last, unless it is empty.
    pub fn span(&self) -> Option<Range<usize>> {
        let ([start, ..], [offset, len, count, stride]) =
            (self.stripes().next()?, self.stripes().next_back()?);
        Some(start..offset + (count - 1) * stride + len)
    }

    /// Copies its stream to its places in `window`.
    pub fn scatter(&self, mut stream: &[u8], window: &mut [u8]) {
        for [offset, len, count, stride] in self.stripes() {
            copy_runs((&mut window[offset..], stride), (stream, len), len, count);
            stream = &stream[len * count..];
        }
    }

    /// The reverse.
    pub fn gather(&self, window: &[u8], mut stream: &mut [u8]) {
        for [offset, len, count, stride] in self.stripes() {
            copy_runs((stream, len), (&window[offset..], stride), len, count);
            stream = &mut stream[len * count..];
        }
    }

    fn stripes(&self) -> impl DoubleEndedIterator<Item = [usize; 4]> + Clone {
        self.0.iter().map(|it| [it.offset, it.len, it.count, it.stride].map(|number| number as usize))
    }
}

impl Coverage {
    /// Starts afresh with these patterns. Adding up their lengths would not do, since they may overlap.
    pub fn mark<'a>(&mut self, patterns: impl Iterator<Item = &'a Pattern> + Clone) {
        let stripes = patterns.clone().flat_map(Pattern::stripes);
        let all_bits =
            stripes.clone().fold(1 << 30, |bits, [offset, len, _, stride]| bits | offset | len | stride);
        self.grain_bits = usize::trailing_zeros(all_bits);
        let end = patterns.filter_map(Pattern::span).map(|span| span.end).max().unwrap_or(0);
        self.flags.clear();
        self.flags.resize(end >> self.grain_bits, 0);
        for [offset, len, count, stride] in stripes {
            let [offset, len, stride] = [offset, len, stride].map(|bytes| bytes >> self.grain_bits);
            let runs = self.flags[offset..].chunks_mut(stride).take(count);
            if len == 1 { runs.for_each(|run| run[0] = 1) } else { runs.for_each(|run| run[..len].fill(1)) }
        }
    }

    /// The covered parts of the window.
    pub fn pattern(&self) -> Pattern {
        Pattern::new(self.runs().map(|run| Stripe {
            displacement: run.start as isize,
            len: run.len(),
            count: 1,
            stride: 0,
        }))
    }

    fn runs(&self) -> impl Iterator<Item = Range<usize>> {
        let mut end = 0;
        std::iter::from_fn(move || {
            let start = end + memchr::memchr(1, &self.flags[end..])?;
            end = memchr::memchr(0, &self.flags[start..]).map_or(self.flags.len(), |len| start + len);
            Some(start << self.grain_bits..end << self.grain_bits)
        })
    }
}

/// Copies `count` runs of `len` bytes between two slices, each with its stride.
fn copy_runs(to: (&mut [u8], usize), from: (&[u8], usize), len: usize, count: usize) {
    // Where the length is a constant, a run is one instruction and not a call.
    #[inline(always)]
    fn copy(
        (to, to_stride): (&mut [u8], usize),
        (from, from_stride): (&[u8], usize),
        len: usize,
        count: usize,
    ) {
        for index in 0..count {
            to[index * to_stride..][..len].copy_from_slice(&from[index * from_stride..][..len]);
        }
    }
    match len {
        1 => copy(to, from, 1, count),
        2 => copy(to, from, 2, count),
        4 => copy(to, from, 4, count),
        8 => copy(to, from, 8, count),
        16 => copy(to, from, 16, count),
        _ => copy(to, from, len, count),
    }
}
