//! The floating-point formats that Rust has no type for.

use std::marker::PhantomData;

use rustc_apfloat::Float;

use super::kernels::{Real, Ring};

/// C's `long double`.
#[cfg(target_arch = "x86_64")]
pub type LongDouble = x87::Extended;
/// C's `long double`, which is binary128 on the other 64-bit Linux systems.
#[cfg(not(target_arch = "x86_64"))]
pub type LongDouble = Soft<rustc_apfloat::ieee::Quad, u128>;

/// A number in the format `F`, held as the integer `B` and computed in software.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Soft<F, B>(B, PhantomData<F>);

impl<F: Float, B: Copy + Into<u128> + TryFrom<u128>> Soft<F, B> {
    fn value(self) -> F {
        F::from_bits(self.0.into())
    }

    fn new(value: F) -> Self {
        Self(B::try_from(value.to_bits()).ok().expect("the integer is as wide as the format"), PhantomData)
    }
}

impl<F: Float, B: Copy + Into<u128> + TryFrom<u128>> Ring for Soft<F, B> {
    const VECTORS: bool = false;

    fn add(self, other: Self) -> Self {
        Self::new((self.value() + other.value()).value)
    }

    fn multiply(self, other: Self) -> Self {
        Self::new((self.value() * other.value()).value)
    }
}

impl<F: Float, B: Copy + Into<u128> + TryFrom<u128>> Real for Soft<F, B> {
    fn subtract(self, other: Self) -> Self {
        Self::new((self.value() - other.value()).value)
    }

    fn is_less(self, other: Self) -> bool {
        self.value() < other.value()
    }
}

#[cfg(target_arch = "x86_64")]
mod x87 {
    use super::{Real, Ring};

    /// Ten bytes of number and six of padding, which is zero in a sum or product.
    #[derive(Clone, Copy)]
    #[repr(transparent)]
    pub struct Extended([u8; 16]);

    /// Runs instructions with `$a` in `st(1)` and `$b` in `st(0)`. They must leave the stack empty.
    macro_rules! on_stack {
        ($a:expr, $b:expr, $($instruction:literal),*; $($operand:tt)*) => {
            // SAFETY: the operands are 16 bytes each, and the whole x87 stack is declared as used.
            unsafe {
                std::arch::asm!(
                    "fld tbyte ptr [{a}]", "fld tbyte ptr [{b}]", $($instruction,)*
                    a = in(reg) &$a, b = in(reg) &$b, $($operand)*,
                    out("st(0)") _, out("st(1)") _, out("st(2)") _, out("st(3)") _,
                    out("st(4)") _, out("st(5)") _, out("st(6)") _, out("st(7)") _,
                    options(nostack),
                )
            }
        };
    }

    macro_rules! arithmetic {
        ($name:ident, $instruction:literal) => {
            #[inline]
            fn $name(self, other: Self) -> Self {
                let mut result = Self([0; 16]);
                on_stack!(self, other, $instruction, "fstp tbyte ptr [{result}]"; result = in(reg) &mut result);
                result
            }
        };
    }

    impl Ring for Extended {
        const VECTORS: bool = false;

        arithmetic!(add, "faddp st(1), st");
        arithmetic!(multiply, "fmulp st(1), st");
    }

    impl Real for Extended {
        arithmetic!(subtract, "fsubp st(1), st");

        #[inline]
        fn is_less(self, other: Self) -> bool {
            let less: u8;
            on_stack!(self, other, "fucomip st, st(1)", "fstp st(0)", "seta {less}"; less = out(reg_byte) less);
            less != 0
        }
    }
}
