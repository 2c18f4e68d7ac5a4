//! Finding that a buffer lies in device memory, and giving it the layout through which it is then reached.
//!
//! Every call that takes a buffer asks [`Devices::may_be_used`], which is two loads. It is false until the process
//! loads a library, whenever that is. The library then looks whether that was an accelerator's driver.

use std::any::Any;
use std::cell::{Cell, OnceCell};
use std::path::PathBuf;
use std::rc::Rc;

use ferry_core::convertor::TypeMap;
use ferry_core::{Buffer, Layout, Param};
use ferry_mca::Mca;
use ferry_mca::accelerator::{self, DeviceLayout, Driver};
use ferry_sys::loaded::{Anchor, keep_if_loaded};
use indexmap::IndexSet;

use super::{Datatype, LOWEST_ADDRESS};
use crate::engine::Engine;
use crate::environment;
use crate::error::{Error, ErrorClass, Result, bail};
use crate::info::{Info, MEMORY_KINDS};

const KINDS: Param = Param::text(
    c"mpi_memory_alloc_kinds",
    c"",
    c"The kinds of memory that the program asks about, such as cuda:device, separated by commas",
);

pub(crate) const DEVICE_PARAMS: &[Param] =
    &[KINDS, accelerator::PARAMS[0], accelerator::PARAMS[1], accelerator::PARAMS[2]];

/// The kinds of memory that need no accelerator. The first two are always reported.
const HOST_KINDS: [&str; 5] =
    ["mpi", "system", "mpi:alloc_mem", "mpi:win_allocate", "mpi:win_allocate_shared"];

/// A wider buffer may have a device's addresses between two ends that are the host's.
const WIDEST_ARRAY: usize = 1 << 30;

static NEVER: usize = 0;
static ALWAYS: usize = 1;

/// The accelerators, of which the first whose driver the program loads serves the process.
pub struct Devices {
    /// One of the two above, or the anchor's successor.
    watched: Cell<*const usize>,
    engine: &'static Engine,
    candidates: OnceCell<Vec<&'static Driver>>,
    /// A thread that is moving it has taken it.
    anchor: Cell<Option<Anchor>>,
    is_looking: Cell<bool>,
    chosen: OnceCell<Chosen>,
    /// The kinds of memory that mpirun asked for.
    requested: OnceCell<String>,
}

/// The accelerator that is in use.
pub(crate) struct Chosen {
    driver: &'static Driver,
    /// That of any buffer which is one block.
    block: Rc<DeviceLayout>,
}

impl Devices {
    pub(super) fn new(engine: &'static Engine) -> Self {
        let (candidates, anchor, is_looking, chosen, requested) = Default::default();
        Self { watched: Cell::new(&NEVER), engine, candidates, anchor, is_looking, chosen, requested }
    }

    pub(super) fn open(&self, mca: &Mca) -> Result<(), ferry_core::Error> {
        let (candidates, requested) = (accelerator::open_all(mca)?, mca.catalog.value(&KINDS)?.text);
        if !candidates.is_empty() {
            self.anchor
                .set(Some(drop_anchor().map_err(|error| format!("the installation is damaged: {error}"))?));
            self.watched.set(&ALWAYS);
        }
        if !requested.is_empty() {
            Info::note_in_environment(MEMORY_KINDS, &requested).map_err(|error| error.to_string())?;
        }
        self.candidates.get_or_init(|| candidates);
        self.requested.get_or_init(|| requested);
        Ok(())
    }

    /// If not, every buffer is in the host's memory.
    #[inline(always)]
    pub(crate) fn may_be_used(&self) -> bool {
        // SAFETY: the anchor is dropped only after another word has taken its place. The dynamic linker writes the
        // word whole, and before the library that it links can give anyone a buffer.
        unsafe { self.watched.get().read_volatile() != 0 }
    }

    /// The accelerator, if the program has loaded the driver of one. This may let go of the lock.
    #[inline]
    pub(crate) fn current(&self) -> Option<&Chosen> {
        if self.may_be_used() { self.chosen.get().or_else(|| self.look()) } else { None }
    }

    /// The same as far as is known, for a caller that must keep the lock.
    pub(crate) fn chosen(&self) -> Option<&Chosen> {
        self.chosen.get()
    }

    /// `buffer`, which `datatype` describes and keeps valid, as it is to be reached. This may let go of the lock.
    #[inline(always)]
    pub(crate) fn place(&self, datatype: &Datatype, buffer: Buffer) -> Result<Buffer> {
        if !self.may_be_used() {
            return Ok(buffer);
        }
        // Passing on the fields, and not the whole, keeps the usual buffer in registers.
        Ok(Buffer { layout: self.layout_for(datatype, buffer.base, buffer.len, buffer.layout)?, ..buffer })
    }

    /// Whether buffers may be of a kind of memory, such as `cuda`, on this machine.
    pub fn supports(&self, kind: &str) -> bool {
        let mut candidates = self.candidates.get().into_iter().flatten();
        HOST_KINDS.contains(&kind) || candidates.any(|driver| driver.kinds().any(|known| known == kind))
    }

    /// The value of `mpi_memory_alloc_kinds`: what is supported of the kinds that are `requested`, or else that
    /// mpirun asked for, spelled as they were there.
    pub(crate) fn kinds(&self, requested: Option<&str>) -> String {
        let requested = requested.or(self.requested.get().map(String::as_str)).unwrap_or_default().split(',');
        // Asking about any kind may load a driver.
        let supported = requested
            .map(str::trim)
            .filter(|kind| !kind.is_empty() && self.supports(&kind.to_ascii_lowercase()));
        let all: IndexSet<_> = HOST_KINDS[..2].iter().copied().chain(supported).collect();
        Vec::from_iter(all).join(",")
    }

    #[cold]
    #[inline(never)]
    fn layout_for(
        &self,
        datatype: &Datatype,
        base: *mut u8,
        len: usize,
        layout: *const Layout,
    ) -> Result<*const Layout> {
        let buffer = Buffer { base, len, layout };
        self.current().map_or(Ok(layout), |chosen| Ok(chosen.place(Some(datatype), buffer)?.layout))
    }

    /// The dynamic linker has a lock too, and another thread may call MPI from a library's constructor.
    #[cold]
    fn look(&self) -> Option<&Chosen> {
        let candidates = self.candidates.get()?;
        let sonames: Vec<_> = candidates.iter().map(|driver| driver.soname()).collect();
        self.watched.set(&ALWAYS);
        let (moves, old) = (!self.is_looking.replace(true), self.anchor.take());
        // A library that comes after the anchor is seen by it, and any other by the search.
        let (anchor, loaded) = self.engine.unlocked(|| {
            drop(old);
            (
                moves.then(drop_anchor).and_then(Result::ok),
                sonames.iter().position(|soname| keep_if_loaded(soname)),
            )
        });
        self.is_looking.update(|is_looking| is_looking && !moves);
        if let Some(driver) = loaded.map(|index| candidates[index]) {
            self.watched.set(&ALWAYS);
            self.chosen.get_or_init(|| {
                driver.note_use();
                self.engine.tap(|pml| pml.stage(driver));
                Chosen { driver, block: DeviceLayout::new(driver, None) }
            });
        } else if let Some(anchor) = anchor.filter(|_| self.chosen.get().is_none()) {
            self.watched.set(anchor.successor());
            self.anchor.set(Some(anchor));
        }
        self.chosen.get()
    }
}

fn drop_anchor() -> std::io::Result<Anchor> {
    static PATH: std::sync::LazyLock<PathBuf> =
        std::sync::LazyLock::new(|| environment::prefix().join("lib/ferry/anchor.so"));
    // SAFETY: the installation has an empty library there.
    unsafe { Anchor::open(&PATH) }
}

impl Chosen {
    pub fn holds(&self, address: *const u8) -> Result<bool> {
        self.driver.holds(address).map_err(failure)
    }

    /// Whether `buffer` is one block of device memory.
    pub fn is_block(&self, buffer: &Buffer) -> bool {
        std::ptr::eq(buffer.layout, self.block.layout())
    }

    /// `buffer` as it is to be reached. Unless it is one block, `datatype` describes it and keeps it valid.
    pub fn place(&self, datatype: Option<&Datatype>, buffer: Buffer) -> Result<Buffer> {
        if buffer.len == 0 {
            return Ok(buffer);
        } else if buffer.layout.is_null() {
            return Ok(if self.holds(buffer.base)? {
                Buffer { layout: self.block.layout(), ..buffer }
            } else {
                buffer
            });
        }
        let Some(result) =
            datatype.and_then(|it| it.with_owner(buffer.layout, |owner| self.scatter(owner, buffer)))
        else {
            bail!(Intern, "a buffer has a layout that is not its datatype's");
        };
        result
    }

    /// The same for memory of this process's that another has described with `map`, and what keeps that valid.
    pub fn place_described(&self, map: &TypeMap, buffer: Buffer) -> Result<Option<(Buffer, Rc<dyn Any>)>> {
        if !self.holds_any(map, buffer)? {
            return Ok(None);
        }
        let layout = DeviceLayout::new(self.driver, Some(map.clone()));
        Ok(Some((Buffer { layout: layout.layout(), ..buffer }, layout)))
    }

    fn scatter(&self, datatype: &Datatype, buffer: Buffer) -> Result<Buffer> {
        let footprint = datatype.footprint(buffer.len.div_ceil(datatype.size()) as i64)?;
        let is_on_device =
            if buffer.base.addr() < LOWEST_ADDRESS || footprint.high.abs_diff(footprint.low) > WIDEST_ARRAY {
                self.holds_any(datatype.type_map()?, buffer)?
            } else {
                self.holds(buffer.base.wrapping_offset(footprint.low))?
                    || self.holds(buffer.base.wrapping_offset(footprint.high - 1))?
            };
        if !is_on_device {
            return Ok(buffer);
        }
        let place = &datatype.extras().on_device;
        if place.get().is_none() {
            _ = place.set(DeviceLayout::new(self.driver, Some(datatype.flatten()?)));
        }
        Ok(Buffer { layout: place.get().expect("it has been set").layout(), ..buffer })
    }

    /// A type that holds addresses may name some of each kind of memory.
    fn holds_any(&self, map: &TypeMap, buffer: Buffer) -> Result<bool> {
        for stripe in map.stripes(0, buffer.len.min(map.footprint().size)) {
            let first = buffer.base.wrapping_offset(stripe.displacement);
            let last = first.wrapping_offset(stripe.stride.wrapping_mul(stripe.count as isize - 1));
            if self.holds(first)? || last != first && self.holds(last)? {
                return Ok(true);
            }
        }
        Ok(false)
    }
}

/// Copies the first `len` bytes of one stream into another, wherever they lie.
///
/// # Safety
/// As for [`Buffer::copy_to`].
pub(crate) unsafe fn copy(from: &Buffer, to: &Buffer, len: usize) -> Result<()> {
    // SAFETY: the caller's promise.
    unsafe { accelerator::copy(from, to, len) }.map_err(failure)
}

fn failure(cause: String) -> Error {
    Error::new(ErrorClass::Other, cause)
}
