//! The limit on open files, which is raised for this process and not for its children.

use std::sync::OnceLock;

use nix::sys::resource::{Resource, getrlimit, rlim_t, setrlimit};
use tokio::process::Command;

/// macOS refuses more than this, and says that its hard limit is infinite.
const FALLBACK_LIMIT: rlim_t = 10_240;

/// The soft and the hard limit, if the soft one has been raised since.
static ORIGINAL: OnceLock<(rlim_t, rlim_t)> = OnceLock::new();

/// Raises the soft limit on open files to the hard one. A [`Program`](crate::Program) still gets
/// the original, since some break on a descriptor past 1,024, or try to close every possible one.
pub fn raise_open_file_limit() {
    if let Ok((soft, hard)) = getrlimit(Resource::RLIMIT_NOFILE) {
        let raise = |limit| limit > soft && setrlimit(Resource::RLIMIT_NOFILE, limit, hard).is_ok();
        if raise(hard) || raise(FALLBACK_LIMIT) {
            ORIGINAL.get_or_init(|| (soft, hard));
        }
    }
}

/// How many files this process may have open.
pub fn open_file_limit() -> Option<usize> {
    let (soft, _) = getrlimit(Resource::RLIMIT_NOFILE).ok()?;
    soft.try_into().ok()
}

#[expect(
    unsafe_code,
    reason = "a child's limit can only be set between fork and exec"
)]
pub(crate) fn restore_in(command: &mut Command) {
    if let Some(&(soft, hard)) = ORIGINAL.get() {
        // SAFETY: the closure makes one system call, and neither allocates nor takes a lock.
        unsafe { command.pre_exec(move || Ok(setrlimit(Resource::RLIMIT_NOFILE, soft, hard)?)) };
    }
}
