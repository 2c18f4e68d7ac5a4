//! This process's mappings, as the kernel lists them.

use std::fs::File;
use std::io::{self, BufRead, BufReader};
use std::ops::Range;

/// One line of `/proc/self/maps`.
#[derive(Clone, Debug)]
#[allow(missing_docs)]
pub struct Mapping {
    pub addresses: Range<usize>,
    pub is_readable: bool,
    pub is_writable: bool,
    /// Whether it is private and has no file, so that only this process's own calls can change its pages.
    pub is_anonymous: bool,
}

/// All of them, in order. The kernel makes the list as it is read, so stopping early saves time.
pub fn all() -> io::Result<impl Iterator<Item = Mapping>> {
    let lines = BufReader::new(File::open("/proc/self/maps")?).split(b'\n').map_while(Result::ok);
    Ok(lines.filter_map(|line| Mapping::parse(&String::from_utf8_lossy(&line))))
}

/// The addresses that the `suitable` ones of `mappings` cover without a gap, from the one that has the start of
/// `range` to the one that has its end. Where there is a gap, the result ends there.
pub fn cover(
    mappings: impl Iterator<Item = Mapping>,
    range: Range<usize>,
    suitable: impl Fn(&Mapping) -> bool,
) -> Range<usize> {
    let near = mappings.take_while(|mapping| mapping.addresses.start < range.end).filter(suitable);
    near.fold(range.start..range.start, |covered, Mapping { addresses, .. }| {
        if addresses.contains(&covered.end) {
            covered.start.min(addresses.start)..addresses.end
        } else {
            covered
        }
    })
}

impl Mapping {
    fn parse(line: &str) -> Option<Self> {
        let mut fields = line.split(' ');
        let ((from, to), rights, inode) = (fields.next()?.split_once('-')?, fields.next()?, fields.nth(2)?);
        Some(Self {
            addresses: usize::from_str_radix(from, 16).ok()?..usize::from_str_radix(to, 16).ok()?,
            is_readable: rights.contains('r'),
            is_writable: rights.contains('w'),
            is_anonymous: rights.contains('p') && inode == "0",
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cover_ends_at_a_gap_or_at_a_mapping_that_does_not_suit() {
        let maps = "1000-2000 rw-p 0 0:0 0\n2000-3000 r--p 0 0:0 7 /a b\n4000-5000 rw-p 0 0:0 0\n";
        let from = |start, suitable: fn(&Mapping) -> bool| {
            cover(maps.lines().filter_map(Mapping::parse), start..0x9000, suitable)
        };
        assert_eq!(from(0x1800, |it| it.is_readable), 0x1000..0x3000);
        assert_eq!(from(0x1800, |it| it.is_writable), 0x1000..0x2000);
        assert_eq!(from(0x1800, |it| it.is_anonymous), 0x1000..0x2000);
        assert_eq!(from(0x3800, |it| it.is_readable), 0x3800..0x3800);
        assert_eq!(from(0x4000, |it| it.is_writable), 0x4000..0x5000);
    }
}
