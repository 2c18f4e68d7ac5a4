//! Passing a call on to `libmpi_abi.so.1`.

use std::ffi::CStr;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicUsize, Ordering};

use libloading::Library;

use crate::Word;
use crate::group::Group;
use crate::rule::{Rule, Scratch};

/// The most words that a procedure takes. A function ignores those that it does not declare.
const MOST_WORDS: usize = 13;

type Widest =
    unsafe extern "C" fn(Word, Word, Word, Word, Word, Word, Word, Word, Word, Word, Word, Word, Word) -> i32;

/// One entry point: the function that it stands for, and how to translate its arguments.
pub struct Plan {
    /// The function's name in `libmpi_abi.so.1`.
    pub name: &'static CStr,
    rules: &'static [Rule],
    /// The function's address, or 0 until it is first called.
    address: AtomicUsize,
}

impl Plan {
    pub const fn new(name: &'static CStr, rules: &'static [Rule]) -> Self {
        assert!(rules.len() <= MOST_WORDS);
        Self { name, rules, address: AtomicUsize::new(0) }
    }

    /// Makes the call, and returns MPICH's error code.
    #[inline(never)]
    pub unsafe fn forward(&self, words: &[Word]) -> Word {
        let mut scratch: [Scratch; MOST_WORDS] = Default::default();
        let mut passed = [0; MOST_WORDS];
        for (index, rule) in self.rules.iter().enumerate() {
            passed[index] = rule.before(words[index], words, &mut scratch[index]);
        }
        let [a, b, c, d, e, f, g, h, i, j, k, l, m] = passed;
        let returned = self.target::<Widest>()(a, b, c, d, e, f, g, h, i, j, k, l, m);
        for (index, rule) in self.rules.iter().enumerate() {
            rule.after(words[index], &mut scratch[index]);
        }
        Group::Error.outward(returned) as Word
    }

    /// The function, as the pointer type `F`.
    #[inline]
    pub unsafe fn target<F>(&self) -> F {
        let address = match self.address.load(Ordering::Acquire) {
            0 => self.find(),
            known => known,
        };
        std::mem::transmute_copy(&address)
    }

    #[cold]
    fn find(&self) -> Word {
        let address = symbol(self.name);
        self.address.store(address, Ordering::Release);
        address
    }
}

/// [`Plan::forward`] written out, so that the compiler keeps only what these rules do.
macro_rules! forward_inline {
    ($plan:ident, $($word:ident $scratch:ident $rule:expr),*) => {{
        let words = [$($word),*];
        $(let mut $scratch = crate::rule::Scratch::default();)*
        let target = $plan.target::<unsafe extern "C" fn($($word: Word),*) -> i32>();
        let returned = target($($rule.before($word, &words, &mut $scratch)),*);
        $($rule.after($word, &mut $scratch);)*
        if returned != 0 { Group::Error.outward(returned) as Word } else { 0 }
    }};
}
pub(crate) use forward_inline;

/// An address in `libmpi_abi.so.1`. That is opened privately, since it has the same names as this library.
fn symbol(name: &CStr) -> Word {
    static LIBRARY: LazyLock<Library> = LazyLock::new(|| {
        // SAFETY: it is Ferry's own library. The loader reads `$ORIGIN` as the folder of this one.
        unsafe { Library::new("$ORIGIN/libmpi_abi.so.1") }.unwrap_or_else(broken)
    });
    // SAFETY: the symbol is taken only as an address, and the library is never closed.
    *unsafe { LIBRARY.get::<Word>(name.to_bytes_with_nul()) }.unwrap_or_else(broken)
}

fn broken<T>(error: libloading::Error) -> T {
    eprintln!("ferry: libmpi.so.12 needs the libmpi_abi.so.1 of its own installation beside it: {error}");
    std::process::exit(1)
}
