//! What a fault in the library does: it ends the job.
//!
//! No error handler may let the program go on, since unwinding has freed operations that a transport
//! still holds.

use std::any::Any;
use std::panic::{AssertUnwindSafe, catch_unwind};

use super::Runtime;

/// As for any Rust program that panics.
pub const PANIC_STATUS: i32 = 101;

impl Runtime {
    /// Runs the body of the procedure `call`. A panic ends the job before the lock is let go.
    #[inline(always)]
    pub fn without_unwinding<R>(&self, call: &str, body: impl FnOnce() -> R) -> R {
        catch_unwind(AssertUnwindSafe(body)).unwrap_or_else(|payload| self.panicked(call, payload))
    }

    /// Ends the job over a panic in `call`.
    #[cold]
    pub fn panicked(&self, call: &str, payload: Box<dyn Any + Send>) -> ! {
        let text =
            payload.downcast_ref::<String>().map(String::as_str).or(payload.downcast_ref::<&str>().copied());
        self.engine.abort(PANIC_STATUS, &format!("{call}: a fault in Ferry: {}", text.unwrap_or("a panic")))
    }
}

#[cfg(test)]
mod tests {
    use std::process::Command;

    #[test]
    fn a_panic_ends_the_job() {
        if std::env::var_os("PANIC").is_some() {
            return crate::enter(|runtime| runtime.without_unwinding("MPI_Send", || panic!("on purpose")));
        }
        let mut again = Command::new(std::env::current_exe().unwrap());
        let ended = again.arg("a_panic_ends_the_job").env("PANIC", "").output().unwrap();
        assert_eq!(ended.status.code(), Some(super::PANIC_STATUS));
        assert!(String::from_utf8_lossy(&ended.stderr).contains("MPI_Send: a fault in Ferry: on purpose"));
    }
}
