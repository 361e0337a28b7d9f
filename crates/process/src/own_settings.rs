//! What is changed for this process and not for its children: the limit on open files, and huge pages.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};

use nix::sys::resource::{Resource, getrlimit, rlim_t, setrlimit};
use tokio::process::Command;

/// macOS refuses more than this, and says that its hard limit is infinite.
const FALLBACK_LIMIT: rlim_t = 10_240;

/// The soft and the hard limit, if the soft one has been raised since.
static ORIGINAL: OnceLock<(rlim_t, rlim_t)> = OnceLock::new();
static ALLOWS_HUGE_PAGES: AtomicBool = AtomicBool::new(false);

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

/// For a process whose allocator has turned transparent huge pages off, which on Linux every
/// [`Program`](crate::Program) would inherit.
pub fn allow_huge_pages_in_children() {
    ALLOWS_HUGE_PAGES.store(true, Ordering::Relaxed);
}

#[expect(
    unsafe_code,
    reason = "a child's settings can only be set between fork and exec"
)]
pub(crate) fn restore_in(command: &mut Command) {
    let limit = ORIGINAL.get().copied();
    let allows_huge_pages = ALLOWS_HUGE_PAGES.load(Ordering::Relaxed);
    let restore = move || {
        #[cfg(target_os = "linux")]
        if allows_huge_pages {
            // A system that refuses this has refused to turn them off too.
            let _ = nix::sys::prctl::set_thp_disable(false);
        }
        if let Some((soft, hard)) = limit {
            setrlimit(Resource::RLIMIT_NOFILE, soft, hard)?;
        }
        Ok(())
    };
    if limit.is_some() || allows_huge_pages {
        // SAFETY: the closure makes two system calls, and neither allocates nor takes a lock.
        unsafe { command.pre_exec(restore) };
    }
}
