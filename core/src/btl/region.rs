//! Finding out, without touching it, why the kernel could not copy a user's buffer.

use ferry_sys::mappings::{self, Mapping};

use super::Region;

impl Region {
    /// If part of this send buffer is not mapped for reading, says which, in words for the user.
    #[cold]
    pub fn why_unreadable(self) -> Option<String> {
        self.describe_hole("send", "readable", |mapping| mapping.is_readable)
    }

    /// The same for a receive buffer and writing.
    #[cold]
    pub fn why_unwritable(self) -> Option<String> {
        self.describe_hole("receive", "writable", |mapping| mapping.is_writable)
    }

    fn describe_hole(self, role: &str, quality: &str, allows: fn(&Mapping) -> bool) -> Option<String> {
        let Self { start, len } = self;
        let range = start.addr()..start.addr().saturating_add(len);
        let offset = mappings::cover(mappings::all().ok()?, range, allows).end - start.addr();
        (offset < len).then(|| {
            format!(
                "the {role} buffer of {len} bytes at {start:p} is not {quality} from byte {offset}; check \
                 its count and datatype, and that it has not been freed"
            )
        })
    }
}
