//! A child and its descendants on Linux and macOS: a process group.

use std::{fs, io};

use nix::sys::signal::{Signal, killpg};
use nix::sys::wait::{WaitPidFlag, WaitStatus, waitpid};
use nix::unistd::Pid;
use parking_lot::Mutex;
use tokio::process::Command;

use super::child::Pipes;
use super::{own_settings, watchdog};

pub(crate) type Leader = tokio::process::Child;

#[derive(Debug)]
pub(crate) struct Group {
    id: u32,
    state: Mutex<State>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum State {
    Running,
    Terminated,
    /// The id may now be another's, so it is never signalled again.
    Released,
}

pub(crate) fn spawn(mut command: Command) -> io::Result<(Leader, Group, Pipes)> {
    // The watchdog starts first, so that only one write stands between the child and its cover.
    watchdog::start();
    own_settings::restore_in(&mut command);
    let mut leader = command.process_group(0).spawn()?;
    let id = leader
        .id()
        .ok_or_else(|| io::Error::other("it has no id"))?;
    watchdog::watch(id);
    let pipes = Pipes {
        stdin: leader.stdin.take(),
        stdout: leader.stdout.take(),
        stderr: leader.stderr.take(),
    };
    let state = Mutex::new(State::Running);
    Ok((leader, Group { id, state }, pipes))
}

impl Group {
    pub(crate) fn id(&self) -> u32 {
        self.id
    }

    /// Asks the group to end, once: many programs take a second signal as "skip the clean-up".
    pub(crate) fn terminate(&self) {
        let mut state = self.state.lock();
        if *state == State::Running {
            *state = State::Terminated;
            let _ = killpg(self.pid(), Signal::SIGTERM);
            // A stopped process acts on no signal but SIGKILL until it runs again.
            let _ = killpg(self.pid(), Signal::SIGCONT);
        }
    }

    pub(crate) fn kill(&self) {
        let state = self.state.lock();
        if *state != State::Released {
            let _ = killpg(self.pid(), Signal::SIGKILL);
        }
    }

    /// Call this only after the leader has been reaped.
    pub(crate) fn is_empty(&self) -> bool {
        // As a container's first process we inherit the group's orphans, and must reap them.
        let members = Pid::from_raw(-self.pid().as_raw());
        while waitpid(members, Some(WaitPidFlag::WNOHANG))
            .is_ok_and(|s| s != WaitStatus::StillAlive)
        {}
        killpg(self.pid(), None).is_err() || (cfg!(target_os = "linux") && only_zombies(self.id))
    }

    pub(crate) fn release(&self) {
        if std::mem::replace(&mut *self.state.lock(), State::Released) != State::Released {
            watchdog::forget(self.id);
        }
    }

    fn pid(&self) -> Pid {
        Pid::from_raw(self.id.cast_signed())
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        self.kill();
        self.release();
    }
}

/// Linux counts dead members until they are reaped, which a container's init may never do.
fn only_zombies(group: u32) -> bool {
    let Ok(processes) = fs::read_dir("/proc") else {
        return false;
    };
    let group = group.to_string();
    let mut stats = processes.filter_map(|entry| fs::read(entry.ok()?.path().join("stat")).ok());
    !stats.any(|stat| {
        // `pid (name) state parent group ...`, where the name may hold anything.
        let stat = String::from_utf8_lossy(&stat);
        let mut fields = stat.rsplit(')').next().unwrap_or("").split_whitespace();
        fields.next() != Some("Z") && fields.nth(1) == Some(&group)
    })
}
