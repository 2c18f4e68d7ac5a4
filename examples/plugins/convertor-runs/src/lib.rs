//! An example convertor, which lists every contiguous run of a type and copies them one by one.
//!
//! ```text
//! cargo build --release
//! cp target/release/libmca_convertor_runs.so FOLDER/mca_convertor_runs.so
//! mpirun --mca mca_base_component_path FOLDER --mca convertor runs ./program
//! ```

use std::ffi::CStr;
use std::ops::Range;

use ferry_core::convertor::{Convertor, Plan, Run, TypeMap};
use ferry_core::{Component, Error, Host, Param};

const LIMIT: Param = Param::size(c"convertor_runs_limit", c"16m", c"The most runs that a datatype may have");

struct Runs {
    host: Host,
    limit: usize,
}

ferry_core::component!(convertor, Runs);

impl Component for Runs {
    const NAME: &'static CStr = c"runs";
    const ABOUT: &'static CStr = c"Copies from a list of every contiguous run (an example)";
    const PRIORITY: i32 = 20;
    const PARAMS: &'static [Param] = &[LIMIT];

    fn open(host: Host) -> Result<Self, Error> {
        Ok(Self { host, limit: host.size(&LIMIT) })
    }
}

impl Convertor for Runs {
    type Plan = List;

    fn compile(&mut self, map: TypeMap) -> Result<List, Error> {
        let mut list = List { runs: Vec::new(), size: 0, extent: map.extent() };
        for run in map.runs(0, map.footprint().size) {
            if list.runs.len() == self.limit {
                return Err(format!("it has more runs than {} allows", LIMIT.name()).into());
            }
            list.runs.push((list.size, run));
            list.size += run.len;
        }
        self.host.log(1, format_args!("listed {} runs of {} bytes in all", list.runs.len(), list.size));
        Ok(list)
    }
}

struct List {
    /// The runs of one instance, each with its offset in the stream.
    runs: Vec<(usize, Run)>,
    size: usize,
    extent: isize,
}

impl List {
    /// Gives `copy` each contiguous piece of a range of the stream: its displacement, and where in
    /// the range it is.
    fn pieces(&self, offset: usize, len: usize, mut copy: impl FnMut(isize, Range<usize>)) {
        let mut done = 0;
        while done < len {
            let (instance, within) = ((offset + done) / self.size, (offset + done) % self.size);
            let (start, run) = self.runs[self.runs.partition_point(|&(start, _)| start <= within) - 1];
            let take = (start + run.len - within).min(len - done);
            let displacement = instance as isize * self.extent + run.displacement + (within - start) as isize;
            copy(displacement, done..done + take);
            done += take;
        }
    }
}

impl Plan for List {
    fn size(&self) -> usize {
        self.size
    }

    unsafe fn pack(&self, base: *const u8, offset: usize, out: &mut [u8]) {
        self.pieces(offset, out.len(), |displacement, range| {
            let piece = &mut out[range];
            // SAFETY: the library vouches for the memory of this range of the stream.
            unsafe { base.wrapping_offset(displacement).copy_to(piece.as_mut_ptr(), piece.len()) }
        });
    }

    unsafe fn unpack(&self, base: *mut u8, offset: usize, bytes: &[u8]) {
        self.pieces(offset, bytes.len(), |displacement, range| {
            let piece = &bytes[range];
            // SAFETY: as in `pack`.
            unsafe { base.wrapping_offset(displacement).copy_from(piece.as_ptr(), piece.len()) }
        });
    }
}
