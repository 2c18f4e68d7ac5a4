//! Known values in external32. Each form of `long double` is described here, so all run on any host.

use ferry_convertor::Portable;
use ferry_core::convertor::{Builder, Class, Element, Plan};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

const GUARD: u8 = 0xA5;
const ONE: u128 = 0x3FFF << 112;
const INFINITY: u128 = 0x7FFF << 112;
const NEGATIVE: u128 = 1 << 127;

struct Form {
    plan: Portable,
    size: usize,
}

impl Form {
    fn new(class: Class, parts: u8, width: u8, external_width: u8) -> Self {
        let element = Element { datatype: 1, class, parts, width, external_width };
        let mut builder = Builder::default();
        let node = builder.element(element);
        Self { plan: Portable::new(&builder.finish(node, 0)).unwrap(), size: element.size().into() }
    }

    fn pack(&self, native: &[u8]) -> Option<Vec<u8>> {
        assert_eq!(native.len(), self.size);
        let mut out = vec![0; self.plan.size()];
        // SAFETY: `native` is one element.
        unsafe {
            self.plan.pack(native.as_ptr(), 0, &mut out);
            self.plan.fits(native.as_ptr(), out.len()).then_some(out)
        }
    }

    fn unpack(&self, external: &[u8]) -> Vec<u8> {
        assert_eq!(external.len(), self.plan.size());
        let mut native = vec![GUARD; self.size + 1];
        // SAFETY: `native` holds one element.
        unsafe { self.plan.unpack(native.as_mut_ptr(), 0, external) };
        assert_eq!(native.pop(), Some(GUARD));
        native
    }

    fn exchanges(&self, native: &[u8], external: &[u8]) {
        assert_eq!(self.pack(native).unwrap(), external);
        assert_eq!(self.unpack(external), native);
    }
}

fn x87(sign_and_exponent: u16, significand: u64) -> [u8; 16] {
    (u128::from(sign_and_exponent) << 64 | u128::from(significand)).to_le_bytes()
}

fn to_double(quad: u128) -> f64 {
    f64::from_ne_bytes(Form::new(Class::Float, 1, 8, 16).unpack(&quad.to_be_bytes()).try_into().unwrap())
}

#[test]
fn x87_values_are_exact() {
    let form = Form::new(Class::X87, 1, 16, 16);
    for (native, quad) in [
        (x87(0x3FFF, 1 << 63), ONE),
        (x87(0x8000, 0), NEGATIVE),
        (x87(0xC000, 3 << 62), 0xC000_8000 << 96),
        (x87(0, 1), 1 << 49),
        (x87(0x7FFE, u64::MAX), INFINITY - (1 << 49)),
        (x87(0x7FFF, 1 << 63), INFINITY),
        (x87(0x7FFF, 3 << 62), INFINITY | 1 << 111),
    ] {
        form.exchanges(&native, &quad.to_be_bytes());
        Form::new(Class::X87, 1, 12, 16).exchanges(&native[..12], &quad.to_be_bytes());
    }
    let mut padded = x87(0x3FFF, 1 << 63);
    padded[10..].fill(0xFF);
    assert_eq!(form.pack(&padded).unwrap(), ONE.to_be_bytes());
}

#[test]
fn x87_rounds_to_even() {
    let form = Form::new(Class::X87, 1, 16, 16);
    for (quad, native) in [
        (ONE + (1 << 48), x87(0x3FFF, 1 << 63)),
        (ONE + (1 << 48) + 1, x87(0x3FFF, 1 << 63 | 1)),
        (ONE + (3 << 48), x87(0x3FFF, 1 << 63 | 2)),
        (ONE - 1, x87(0x3FFF, 1 << 63)),
        ((1 << 112) - 1, x87(1, 1 << 63)),
        (INFINITY - 1, x87(0x7FFF, 1 << 63)),
        (INFINITY + 1, x87(0x7FFF, 3 << 62)),
    ] {
        assert_eq!(form.unpack(&quad.to_be_bytes()), native, "{quad:x}");
    }
}

#[test]
fn plain_double_values_are_exact() {
    let form = Form::new(Class::Float, 1, 8, 16);
    for (native, quad) in [
        (1.0, ONE),
        (-0.0, NEGATIVE),
        (-3.0, 0xC000_8000 << 96),
        (f64::from_bits(1), (16383 - 1074) << 112),
        (f64::from_bits(3), (16383 - 1073) << 112 | 1 << 111),
        (f64::MAX, ((16383 + 1024) << 112) - (1 << 60)),
        (f64::NEG_INFINITY, NEGATIVE | INFINITY),
    ] {
        form.exchanges(&f64::to_ne_bytes(native), &quad.to_be_bytes());
    }
}

#[test]
fn plain_double_rounds_to_even() {
    assert_eq!(to_double(ONE + (1 << 59)), 1.0);
    assert_eq!(to_double(ONE + (1 << 59) + 1), 1.0 + f64::EPSILON);
    assert_eq!(to_double(ONE + (3 << 59)), 1.0 + 2.0 * f64::EPSILON);
    assert_eq!(to_double((16383 - 1075) << 112), 0.0);
    assert_eq!(to_double(((16383 - 1075) << 112) + 1), f64::from_bits(1));
    assert_eq!(to_double(((16383 - 1022) << 112) - 1), f64::MIN_POSITIVE);
    assert_eq!(to_double(1), 0.0);
    assert_eq!(to_double(INFINITY - 1), f64::INFINITY);
    assert!(to_double(INFINITY + 1).is_nan());
}

#[test]
fn complex_long_double_fills_exactly_its_buffer() {
    let minus_two = NEGATIVE | 0x4000 << 112;
    let external = [ONE.to_be_bytes(), minus_two.to_be_bytes()].concat();
    Form::new(Class::X87, 2, 16, 16)
        .exchanges(&[x87(0x3FFF, 1 << 63), x87(0xC000, 1 << 63)].concat(), &external);
    Form::new(Class::Float, 2, 16, 16)
        .exchanges(&[ONE, minus_two].map(u128::to_ne_bytes).concat(), &external);
    Form::new(Class::Float, 2, 8, 16).exchanges(&[1.0, -2.0].map(f64::to_ne_bytes).concat(), &external);
}

#[test]
fn integers_keep_their_value_or_are_refused() {
    let (long, unsigned) = (Form::new(Class::Signed, 1, 8, 4), Form::new(Class::Unsigned, 1, 8, 4));
    for value in [0, -2, i32::MIN, i32::MAX] {
        long.exchanges(&i64::from(value).to_ne_bytes(), &value.to_be_bytes());
    }
    unsigned.exchanges(&u64::from(u32::MAX).to_ne_bytes(), &[0xFF; 4]);
    assert_eq!(long.pack(&(1i64 << 31).to_ne_bytes()), None);
    assert_eq!(long.pack(&(-1i64 - (1 << 31)).to_ne_bytes()), None);
    assert_eq!(unsigned.pack(&(1u64 << 32).to_ne_bytes()), None);
    Form::new(Class::Signed, 1, 4, 8).exchanges(&(-2i32).to_ne_bytes(), &(-2i64).to_be_bytes());
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(3), failure_persistence: None, ..Default::default() })]

    #[test]
    fn every_double_returns(bits: u64, shift in 0..64u32) {
        let (form, native) = (Form::new(Class::Float, 1, 8, 16), (bits >> shift).to_ne_bytes());
        prop_assert_eq!(form.unpack(&form.pack(&native).unwrap()), native);
    }

    #[test]
    fn rounding_to_double_agrees_with_the_processor(integer in 1..1u128 << 113, shift in 0..112u32) {
        let integer = integer >> shift | 1;
        let top = integer.ilog2();
        let quad = u128::from(16383 + top) << 112 | (integer ^ 1 << top) << (112 - top);
        prop_assert_eq!(to_double(quad), integer as f64);
    }
}
