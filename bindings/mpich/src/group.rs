//! Translating handles and numbers. The named values come from `constants.txt`.

include!(concat!(env!("OUT_DIR"), "/groups.rs"));

/// The runtime's handles have 31 bits. With this one set, none is a predefined handle of MPICH's.
const MADE: i32 = i32::MIN;

/// `MPI_ERR_LASTCODE`, which the codes that a program adds lie above.
const LAST_STANDARD_CODE: i32 = ferry_fortran::constants::ERR_LASTCODE;
const LAST_MPICH_CODE: i32 = 0x3fff_ffff;

/// The top bits of MPICH's predefined attribute keys. In Fortran each is one more than in C, and so even.
const PREDEFINED_KEY: i32 = 0x19;

impl Group {
    /// The standard ABI's value for one of MPICH's. A handle that cannot be valid becomes 0, which is not.
    #[inline]
    pub fn inward(self, value: i32) -> i32 {
        match self {
            Self::Amode | Self::Assert => each_bit(value, |bit| self.named_inward(bit)),
            Self::Keyval if value >> 26 == PREDEFINED_KEY => {
                self.named_inward((value - 1) | 1).unwrap_or(value)
            }
            _ => self.named_inward(value).unwrap_or_else(|| match self {
                Self::Error => swap_added_codes(value),
                _ if self.is_handle() => value.min(0) & !MADE,
                _ => value,
            }),
        }
    }

    /// MPICH's value for one of the standard ABI's.
    #[inline]
    pub fn outward(self, value: i32) -> i32 {
        match self {
            Self::Amode | Self::Assert => each_bit(value, |bit| self.named_outward(bit)),
            _ => self.named_outward(value).unwrap_or_else(|| match self {
                Self::Error => swap_added_codes(value),
                _ if self.is_handle() => value | MADE,
                _ => value,
            }),
        }
    }
}

fn each_bit(flags: i32, named: impl Fn(i32) -> Option<i32>) -> i32 {
    let bits = (0..i32::BITS).map(|place| flags & (1 << place)).filter(|&bit| bit != 0);
    bits.fold(0, |all, bit| all | named(bit).unwrap_or(bit))
}

/// Swaps the codes above one ABI's last with as many above the other's.
#[inline]
fn swap_added_codes(code: i32) -> i32 {
    const DISTANCE: i32 = LAST_MPICH_CODE - LAST_STANDARD_CODE;
    match code {
        LAST_STANDARD_CODE..LAST_MPICH_CODE => code + DISTANCE,
        LAST_MPICH_CODE.. if code - DISTANCE < LAST_MPICH_CODE => code - DISTANCE,
        _ => code,
    }
}
