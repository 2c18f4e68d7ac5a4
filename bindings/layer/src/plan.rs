//! Passing a call on to `libmpi_abi.so.1`.

use std::ffi::{CStr, OsStr};
use std::mem::MaybeUninit;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::sync::atomic::{AtomicUsize, Ordering};

use libloading::Library;

use crate::abi::abi;
use crate::rule::{Rule, Scratch};
use crate::{Word, lacked, step};

/// The most words that a procedure takes. A function ignores those that it does not declare.
const MOST_WORDS: usize = 13;

type Widest =
    unsafe extern "C" fn(Word, Word, Word, Word, Word, Word, Word, Word, Word, Word, Word, Word, Word) -> i32;

/// One entry point: the function that it stands for, and how to translate its arguments.
pub struct Plan {
    /// The function's name in `libmpi_abi.so.1`.
    pub(crate) name: &'static CStr,
    pub(crate) rules: &'static [Rule],
    /// The function's address, or 0 until it is first called.
    address: AtomicUsize,
}

impl Plan {
    pub(crate) const fn new(name: &'static CStr, rules: &'static [Rule]) -> Self {
        assert!(rules.len() <= MOST_WORDS);
        Self { name, rules, address: AtomicUsize::new(0) }
    }

    /// Makes the call, and returns the layer's error code.
    #[inline(never)]
    pub unsafe fn forward(&self, words: &[Word]) -> i32 {
        let mut scratch: [Scratch; MOST_WORDS] = Default::default();
        let mut passed = [0; MOST_WORDS];
        for (index, rule) in self.rules.iter().enumerate() {
            match rule.before(words[index], words, &mut scratch[index]) {
                Ok(word) => passed[index] = word,
                Err(constant) => return lacked::refuse_constant(self, words, constant),
            }
        }
        let [a, b, c, d, e, f, g, h, i, j, k, l, m] = passed;
        let code = self.target::<Widest>()(a, b, c, d, e, f, g, h, i, j, k, l, m);
        for (index, rule) in self.rules.iter().enumerate() {
            rule.after(words[index], words, &mut scratch[index]);
        }
        if code == 0 { 0 } else { step::error(code) }
    }

    /// The function, as the pointer type `F`, if it has been called before.
    #[inline(always)]
    pub unsafe fn known<F>(&self) -> Option<F> {
        let address = self.address.load(Ordering::Acquire);
        (address != 0).then(|| std::mem::transmute_copy(&address))
    }

    /// The function, as the pointer type `F`.
    #[inline]
    pub unsafe fn target<F>(&self) -> F {
        self.known().unwrap_or_else(|| std::mem::transmute_copy(&self.find()))
    }

    #[cold]
    fn find(&self) -> Word {
        let address = symbol(self.name);
        self.address.store(address, Ordering::Release);
        address
    }
}

/// An address in `libmpi_abi.so.1`. That is opened privately, since it has the same names as this library.
fn symbol(name: &CStr) -> Word {
    static LIBRARY: LazyLock<Library> = LazyLock::new(|| {
        // SAFETY: it is Ferry's own library.
        unsafe { Library::new(FOLDER.join("libmpi_abi.so.1")) }.unwrap_or_else(broken)
    });
    // SAFETY: the symbol is taken only as an address, and the library is never closed.
    *unsafe { LIBRARY.get::<Word>(name.to_bytes_with_nul()) }.unwrap_or_else(broken)
}

/// The folder of this library. `$ORIGIN` would not do, since a sanitizer calls `dlopen` from its own.
static FOLDER: LazyLock<PathBuf> = LazyLock::new(|| {
    let mut found = MaybeUninit::<libc::Dl_info>::zeroed();
    // SAFETY: `dladdr` fills in `found`, whose file name is null or a C string that stays.
    let file = unsafe {
        libc::dladdr(symbol as *const _, found.as_mut_ptr());
        found.assume_init().dli_fname.as_ref().map_or(c"", |name| CStr::from_ptr(name))
    };
    let file = Path::new(OsStr::from_bytes(file.to_bytes()));
    file.canonicalize().as_deref().unwrap_or(file).with_file_name("")
});

/// The loader's name for this library may be relative, and the program may leave its working folder.
#[used]
#[unsafe(link_section = ".init_array")]
static FIND_FOLDER: extern "C" fn() = {
    extern "C" fn find() {
        LazyLock::force(&FOLDER);
    }
    find
};

fn broken<T>(error: libloading::Error) -> T {
    eprintln!(
        "ferry: the layer for {} needs the libmpi_abi.so.1 of its own installation beside it: {error}",
        abi().title()
    );
    std::process::exit(1)
}
