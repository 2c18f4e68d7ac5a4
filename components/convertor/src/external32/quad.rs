//! IEEE binary128 to and from the narrower forms of `long double`, in integer arithmetic.

/// Binary128 has a sign, 15 bits of exponent, and this many of fraction.
const FRACTION: u32 = 112;
const SIGN: u128 = 1 << 127;
const INFINITY: u128 = 0x7FFF << FRACTION;
const QUIET: u128 = 1 << (FRACTION - 1);

/// The x87 has the same exponent, and a 64-bit significand whose leading bit is stored.
const X87_SHIFT: u32 = FRACTION - 63;
const X87_LEADING: u128 = 1 << 63;

const DOUBLE_FRACTION: u32 = 52;
const DOUBLE_SHIFT: u32 = FRACTION - DOUBLE_FRACTION;
const DOUBLE_INFINITY: u128 = 0x7FF << DOUBLE_FRACTION;
/// The difference between the two formats' exponent biases.
const REBIAS: u128 = 16383 - 1023;

/// Exact. The encodings that an x87 refuses to compute with become NaNs.
pub fn from_x87(bits: u128) -> u128 {
    let (sign, exponent, significand) = ((bits << 48) & SIGN, (bits >> 64) & 0x7FFF, bits as u64 as u128);
    sign | match exponent {
        0 => significand << X87_SHIFT,
        _ if significand & X87_LEADING == 0 => INFINITY | QUIET,
        _ => exponent << FRACTION | (significand ^ X87_LEADING) << X87_SHIFT,
    }
}

/// Rounds to nearest, with ties to even.
pub fn to_x87(bits: u128) -> u128 {
    let magnitude = bits & !SIGN;
    let short = if magnitude > INFINITY { nan(magnitude) >> X87_SHIFT } else { round(magnitude, X87_SHIFT) };
    let exponent = short >> 63;
    let leading = if exponent == 0 { 0 } else { X87_LEADING };
    (bits & SIGN) >> 48 | exponent << 64 | leading | short & (X87_LEADING - 1)
}

/// Exact.
pub fn from_double(bits: u64) -> u128 {
    let (sign, magnitude) = ((u128::from(bits) << 64) & SIGN, u128::from(bits << 1 >> 1));
    sign | if magnitude == 0 {
        0
    } else if magnitude >= DOUBLE_INFINITY {
        INFINITY | magnitude << DOUBLE_SHIFT
    } else {
        // A subnormal number moves up until its leading bit is the exponent's lowest.
        let gap = magnitude.leading_zeros().saturating_sub(127 - DOUBLE_FRACTION);
        (magnitude << (DOUBLE_SHIFT + gap)) + ((REBIAS - u128::from(gap)) << FRACTION)
    }
}

/// Rounds to nearest, with ties to even, and so to infinity past the largest double.
pub fn to_double(bits: u128) -> u64 {
    let (magnitude, exponent) = (bits & !SIGN, (bits & !SIGN) >> FRACTION);
    let short = if magnitude > INFINITY {
        DOUBLE_INFINITY | (nan(magnitude) ^ INFINITY) >> DOUBLE_SHIFT
    } else if exponent > REBIAS {
        round(magnitude - (REBIAS << FRACTION), DOUBLE_SHIFT).min(DOUBLE_INFINITY)
    } else {
        let significand = 1 << FRACTION | magnitude & ((1 << FRACTION) - 1);
        round(significand, (DOUBLE_SHIFT + 1 + (REBIAS - exponent) as u32).min(127))
    };
    ((bits & SIGN) >> 64 | short) as u64
}

/// Drops the low `shift` bits. A carry runs on into the exponent, which is the right result.
fn round(bits: u128, shift: u32) -> u128 {
    let odd = (bits >> shift) & 1;
    (bits + (1 << (shift - 1)) - 1 + odd) >> shift
}

/// A NaN that stays one when its low bits are dropped.
fn nan(magnitude: u128) -> u128 {
    if (magnitude ^ INFINITY) >> DOUBLE_SHIFT == 0 { magnitude | QUIET } else { magnitude }
}
