//! The arguments and the environment with which the process started.

use core::ffi::{CStr, c_char};
use core::ptr::{null, null_mut};

use syscalls::{Sysno, syscall};

use crate::text::{Path, Text, contains, file_name};

const OWN_NAME: &[u8] = b"libferry_audit.so";

/// C strings, up to a null pointer.
pub type List = *mut *const c_char;

pub struct Process {
    arguments: List,
    environment: List,
    /// This library's folder, with its last slash.
    pub folder: &'static [u8],
    /// `FERRY_ABI`.
    abi: &'static [u8],
    /// Whether some of the program's code may have run.
    pub is_running: bool,
}

pub static mut PROCESS: Process =
    Process { arguments: null_mut(), environment: null_mut(), folder: b"", abi: b"", is_running: false };

impl Process {
    pub unsafe fn start(&mut self, arguments: List, environment: List) {
        // A program that sets its title writes over its environment.
        static mut FOLDER: Path = Text::new();
        static mut ABI: Text<16> = Text::new();
        (self.arguments, self.environment) = (arguments, environment);
        let mut auditors = self.variable(b"LD_AUDIT").unwrap_or_default().split(|&byte| byte == b':');
        let folder = auditors.find_map(|path| path.strip_suffix(OWN_NAME)).unwrap_or_default();
        self.folder = FOLDER.set(&[folder]).unwrap_or_default().to_bytes();
        self.abi = ABI.set(&[self.variable(b"FERRY_ABI").unwrap_or_default()]).unwrap_or_default().to_bytes();
    }

    pub fn forced_abi(&self) -> Option<&'static [u8]> {
        Some(self.abi).filter(|abi| !abi.is_empty() && *abi != b"auto")
    }

    /// Whether it is the program that starts valgrind's tools.
    pub unsafe fn is_valgrind(&self) -> bool {
        let name = slots(self.arguments).next().map(|slot| file_name(CStr::from_ptr(*slot).to_bytes()));
        name.is_some_and(|name| name == b"valgrind" || name == b"valgrind.bin")
    }

    pub unsafe fn variable(&self, name: &[u8]) -> Option<&'static [u8]> {
        slots(self.environment).find_map(|slot| value(*slot, name))
    }

    /// Puts `entry`, of the form `NAME=value`, in the place of the variable `name` if that is set.
    pub unsafe fn replace(&self, name: &[u8], entry: &'static CStr) {
        slots(self.environment)
            .filter(|&slot| value(*slot, name).is_some())
            .for_each(|slot| *slot = entry.as_ptr());
    }

    /// Starts the program again, with `entry` for the variable `name`. It returns if that cannot be done.
    pub unsafe fn restart(&self, name: &[u8], entry: &CStr) -> Option<()> {
        static mut PROGRAM: Path = Text::new();
        static mut ENVIRONMENT: [*const c_char; 0x4000] = [null(); _];
        let program = PROGRAM.set_to_target(c"/proc/self/exe")?;
        // The loader has dropped its own arguments if it was run by name, and valgrind would let the program go.
        let is_emulated = contains(self.variable(b"LD_PRELOAD").unwrap_or_default(), b"vgpreload");
        if is_emulated || file_name(program.to_bytes()).starts_with(b"ld-") {
            return None;
        }
        let others = slots(self.environment).map(|slot| *slot).filter(|&other| value(other, name).is_none());
        let mut places = ENVIRONMENT.iter_mut();
        for entry in others.chain([entry.as_ptr(), null()]) {
            *places.next()? = entry;
        }
        syscall!(Sysno::execve, program.as_ptr(), self.arguments, ENVIRONMENT.as_ptr()).ok().map(drop)
    }
}

/// Writes a message on standard error.
pub fn report(parts: &[&[u8]]) {
    let mut text = Text::<1024>::new();
    let text = text.set(parts).unwrap_or_default();
    // SAFETY: the kernel only reads the text. Nothing can be done if it fails.
    let _ = unsafe { syscall!(Sysno::write, 2, text.as_ptr(), text.count_bytes()) };
}

unsafe fn slots(list: List) -> impl Iterator<Item = List> {
    (0..)
        .map(move |index| list.wrapping_add(index))
        .take_while(move |&slot| !list.is_null() && !(*slot).is_null())
}

/// What follows `name=`. Only an entry that has that name is read to its end.
unsafe fn value(entry: *const c_char, name: &[u8]) -> Option<&'static [u8]> {
    let matches = name.iter().chain(b"=").enumerate().all(|(at, &byte)| *entry.cast::<u8>().add(at) == byte);
    matches.then(|| CStr::from_ptr(entry.add(name.len() + 1)).to_bytes())
}
