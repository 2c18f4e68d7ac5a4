//! Finding out, without touching it, why the kernel could not copy a user's buffer.

use std::ops::Range;

use super::Region;

impl Region {
    /// If part of this send buffer is not mapped for reading, says which, in words for the user.
    #[cold]
    pub fn why_unreadable(self) -> Option<String> {
        self.describe_hole("send", "readable", 'r')
    }

    /// The same for a receive buffer and writing.
    #[cold]
    pub fn why_unwritable(self) -> Option<String> {
        self.describe_hole("receive", "writable", 'w')
    }

    fn describe_hole(self, role: &str, quality: &str, right: char) -> Option<String> {
        let (Self { start, len }, maps) = (self, std::fs::read("/proc/self/maps").ok()?);
        let offset = first_hole(&String::from_utf8_lossy(&maps), start.addr(), right) - start.addr();
        (offset < len).then(|| {
            format!(
                "the {role} buffer of {len} bytes at {start:p} is not {quality} from byte {offset}; check \
                 its count and datatype, and that it has not been freed"
            )
        })
    }
}

/// The first address from `start` on that lacks `right`. The kernel lists mappings in order.
fn first_hole(maps: &str, start: usize, right: char) -> usize {
    let granted = |line: &str| -> Option<Range<usize>> {
        let mut fields = line.split(' ');
        let (from, to) = fields.next()?.split_once('-')?;
        let range = usize::from_str_radix(from, 16).ok()?..usize::from_str_radix(to, 16).ok()?;
        fields.next()?.contains(right).then_some(range)
    };
    maps.lines().filter_map(granted).fold(start, |at, range| if range.contains(&at) { range.end } else { at })
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_hole_is_a_gap_or_a_mapping_without_the_right() {
        let maps = "1000-2000 rw-p 0 0:0 0\n2000-3000 r--p 0 0:0 0 /a b\n4000-5000 rw-p 0 0:0 0\n";
        let holes = [(0x1800, 'r'), (0x1800, 'w'), (0x3800, 'r'), (0x4000, 'w')];
        let holes = holes.map(|(start, right)| super::first_hole(maps, start, right));
        assert_eq!(holes, [0x3000, 0x2000, 0x3800, 0x5000]);
    }
}
