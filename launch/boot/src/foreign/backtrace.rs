//! The backtrace of a rank that crashes where no mpirun is listening. One is started to read the source lines.

use std::ffi::CString;
use std::os::unix::ffi::OsStringExt;
use std::path::Path;
use std::time::Duration;

use ferry_control::BACKTRACE_FLAG;
use ferry_sys::crash;

use super::claim::Name;

/// Has the first of a host's ranks to crash print its backtrace.
pub fn on_crash(prefix: &Path, job: u64, rank: u32) {
    let program = CString::new(prefix.join("bin/mpirun").into_os_string().into_vec());
    let (Ok(program), Ok(flag)) = (program, CString::new(format!("{BACKTRACE_FLAG}={rank}"))) else { return };
    let Ok(turn) = Name::new(("backtrace", job)) else { return };
    crash::on_crash(move |record| match turn.take() {
        Ok(held) => {
            crash::run_with(&program, &flag, record);
            std::mem::forget(held);
        }
        // Were this rank to die first, its launcher might end the other in the middle.
        Err(_) => {
            while turn.is_taken() {
                std::thread::sleep(Duration::from_millis(20));
            }
        }
    });
}
