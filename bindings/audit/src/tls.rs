//! Room for thread-local variables at fixed places.
//!
//! With an auditor, glibc sizes that room before it has seen the program's libraries, and leaves about 2 KiB for
//! them. ThreadSanitizer and jemalloc need more, and would not load. Such a program is started again, before any
//! of its code has run, with the tunable that adds what it needs.

use core::ffi::{CStr, c_char};
use core::slice;

use crate::process::PROCESS;
use crate::text::{Text, contains, decimal};

/// What libraries may take, which leaves the rest for those that are opened later.
const SPARE: usize = 1024;
const TUNABLE: &[u8] = b"glibc.rtld.optional_static_tls=";

// From <elf.h>.
const PT_TLS: u32 = 7;
const STT_TLS: u8 = 6;
const DF_STATIC_TLS: usize = 0x10;
const DT_STRTAB: usize = 5;
const DT_SYMTAB: usize = 6;
const DT_RELA: usize = 7;
const DT_RELASZ: usize = 8;
const DT_STRSZ: usize = 10;
const DT_FLAGS: usize = 30;
const DT_RELACOUNT: usize = 0x6fff_fff9;

/// The public part of `struct link_map`.
#[repr(C)]
pub struct Object {
    base: usize,
    name: *const c_char,
    /// Tags and their values, up to the tag 0.
    dynamic: *const [usize; 2],
}

/// `Elf64_Ehdr`.
#[repr(C)]
struct Header {
    start: [u8; 32],
    segments: usize,
    middle: [u8; 16],
    segment_count: u16,
}

/// `Elf64_Phdr`.
#[repr(C)]
struct Segment {
    kind: u32,
    flags: u32,
    places: [usize; 4],
    size: usize,
    alignment: usize,
}

/// `Elf64_Sym`.
#[repr(C)]
struct Symbol {
    name: u32,
    info: u8,
    other: u8,
    section: u16,
    place: [usize; 2],
}

/// Counts an object that has just been mapped. The first is the program.
pub unsafe fn make_room_for(object: &Object) -> Option<()> {
    static mut PROGRAM: *const Object = core::ptr::null();
    static mut NEEDED: usize = 0;
    static mut ENTRY: Text<4096> = Text::new();
    let Some(program) = PROGRAM.as_ref() else {
        PROGRAM = object;
        return None;
    };
    let size = (!PROCESS.is_running).then(|| object.thread_local_bytes())??;
    let is_fixed = object.tag(DT_FLAGS).unwrap_or(0) & DF_STATIC_TLS != 0
        || size > SPARE / 4 && program.may_use(object)?;
    NEEDED += if is_fixed { size } else { 0 };
    let tunables = (NEEDED > SPARE).then(|| PROCESS.variable(b"GLIBC_TUNABLES").unwrap_or_default())?;
    let given = tunables.rsplit(|&byte| byte == b':').find_map(|tunable| tunable.strip_prefix(TUNABLE));
    let digits = given.unwrap_or_default().iter().take_while(|byte| byte.is_ascii_digit());
    if digits.fold(0_usize, |sum, digit| sum.saturating_mul(10).saturating_add(usize::from(digit - b'0')))
        >= NEEDED
    {
        return None;
    }
    let separator: &[u8] = if tunables.is_empty() { b"" } else { b":" };
    let entry = ENTRY.set(&[
        b"GLIBC_TUNABLES=",
        tunables,
        separator,
        TUNABLE,
        decimal(NEEDED + SPARE, &mut [0; 20]),
    ])?;
    PROCESS.restart(b"GLIBC_TUNABLES", entry)
}

impl Object {
    /// A library's header is at its base. The kernel's own has no path, and one that was prelinked has no base.
    unsafe fn thread_local_bytes(&self) -> Option<usize> {
        let is_usual = self.base != 0 && CStr::from_ptr(self.name).to_bytes().contains(&b'/');
        let header = is_usual.then(|| &*(self.base as *const Header))?;
        let segments = slice::from_raw_parts(
            (self.base + header.segments) as *const Segment,
            header.segment_count.into(),
        );
        segments.iter().find(|segment| segment.kind == PT_TLS).map(|segment| segment.size + segment.alignment)
    }

    /// Whether this program imports a thread-local variable, such as a `threadprivate` one, whose name `library` has.
    unsafe fn may_use(&self, library: &Self) -> Option<bool> {
        let relocations =
            slice::from_raw_parts(self.table::<[usize; 3]>(DT_RELA)?, self.tag(DT_RELASZ)? / 24);
        let (symbols, names) = (self.table::<Symbol>(DT_SYMTAB)?, self.table::<c_char>(DT_STRTAB)?);
        let offered = slice::from_raw_parts(library.table::<u8>(DT_STRTAB)?, library.tag(DT_STRSZ)?);
        let relocations = relocations.iter().skip(self.tag(DT_RELACOUNT).unwrap_or(0));
        let mut imports =
            relocations.map(|[_, info, _]| &*symbols.add(info >> 32)).filter(|it| it.info & 15 == STT_TLS);
        Some(
            imports
                .any(|it| contains(offered, CStr::from_ptr(names.add(it.name as usize)).to_bytes_with_nul())),
        )
    }

    unsafe fn tag(&self, wanted: usize) -> Option<usize> {
        let entries = (0..).map(|index| *self.dynamic.add(index));
        entries.take_while(|[tag, _]| *tag != 0).find(|[tag, _]| *tag == wanted).map(|[_, value]| value)
    }

    /// The loader adds the base to these addresses on most systems, but not on all.
    unsafe fn table<T>(&self, tag: usize) -> Option<*const T> {
        self.tag(tag)
            .map(|address| if address < self.base { self.base + address } else { address } as *const T)
    }
}
