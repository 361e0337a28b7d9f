//! The requests in flight on one connection, and which of them a message with no request id is for.

use std::collections::BTreeMap;
use std::task::{Context, Poll, Waker};

use parking_lot::{MappedMutexGuard, Mutex, MutexGuard};
use tokio::time::Instant;
use toolrail_auth::Caller;
use toolrail_json::RawJson;

use super::inbox::Inbox;
pub(super) use super::inbox::Step;
use super::sharing::Sharing;
use super::unattributed::Unattributed;
use super::{Delivery, Error};
use crate::wire::Id;

/// One inbox for each request, by id.
#[derive(Default)]
pub(super) struct Calls(Mutex<Table>);

/// Who a question or log message with no mark of its request can be for.
#[derive(Debug, PartialEq, Eq)]
pub(super) enum Owner {
    /// Only one client is at work; this is its newest request.
    Request(u64),
    Nobody,
    Ambiguous,
}

#[derive(Default)]
struct Table {
    /// Boxed, since the map moves its values about as requests come and go.
    inboxes: BTreeMap<u64, Box<Inbox>>,
    sharing: Sharing,
    failed: Option<Error>,
    unattributed: Option<Box<Unattributed>>,
    /// The first request after our latest notification, until it or a later one is answered.
    after_notification: Option<u64>,
}

impl Calls {
    pub(super) fn open(&self, id: u64, caller: Option<Caller>) -> Result<(), Error> {
        let mut table = self.0.lock();
        if let Some(error) = &table.failed {
            return Err(error.clone().with_delivery(Delivery::NotSent));
        }
        if let Some(caller) = &caller {
            if !table.sharing.admits(caller) {
                return Err(Error::reserved());
            }
            table.sharing.add_user(caller);
        }
        let inbox = Inbox {
            caller,
            ..Inbox::default()
        };
        table.inboxes.insert(id, Box::new(inbox));
        Ok(())
    }

    /// Forgets a request. Returns whether the server may still be at work on it.
    pub(super) fn close(&self, id: u64, settled: bool) -> bool {
        let mut table = self.0.lock();
        let Some(inbox) = table.inboxes.remove(&id) else {
            return false;
        };
        if let Some(unattributed) = &mut table.unattributed {
            unattributed.forget(id);
            table.settle_unattributed();
        }
        let running = !settled && !inbox.answered && table.failed.is_none();
        if let Some(caller) = inbox.caller.filter(|_| running) {
            table.sharing.add_cancellation(caller);
        }
        running
    }

    /// The next step, with the outcome after all the others.
    pub(super) fn poll(&self, id: u64, cx: &mut Context<'_>) -> Poll<Step> {
        let mut table = self.0.lock();
        let Some(inbox) = table.inboxes.get_mut(&id) else {
            return Poll::Ready(Step::Done(Err(Error::closed())));
        };
        if let Some(step) = inbox.steps.pop_front() {
            inbox.bytes -= step.size();
            if let Step::Question(question) = &step {
                inbox.asked = Some(question.id.clone());
            }
            return Poll::Ready(step);
        }
        if let Some(outcome) = inbox.outcome.take() {
            return Poll::Ready(Step::Done(outcome));
        }
        match &mut inbox.waker {
            Some(waker) => waker.clone_from(cx.waker()),
            empty => *empty = Some(cx.waker().clone()),
        }
        Poll::Pending
    }

    /// Hands a request its next step. Returns `false` if it has gone, or has too many questions.
    pub(super) fn deliver(&self, id: u64, step: Step) -> bool {
        let mut table = self.0.lock();
        let Some(inbox) = table.inboxes.get_mut(&id).filter(|inbox| !inbox.answered) else {
            return false;
        };
        let taken = inbox.take(step);
        let waker = inbox.waker.take();
        if inbox.answered {
            table.note_answer(id);
        }
        drop(table);
        waker.into_iter().for_each(Waker::wake);
        taken
    }

    /// Ready once the question that request `id` was last handed needs no answer.
    pub(super) fn poll_withdrawn(&self, id: u64, cx: &mut Context<'_>) -> Poll<()> {
        let mut table = self.0.lock();
        match table.inboxes.get_mut(&id) {
            Some(inbox) if inbox.asked.is_some() && !inbox.answered => {
                inbox.waker = Some(cx.waker().clone());
                Poll::Pending
            }
            _ => Poll::Ready(()),
        }
    }

    /// Takes back a question of the server's.
    pub(super) fn withdraw_question(&self, question: &Id) {
        let is_it = |step: &Step| matches!(step, Step::Question(it) if it.id == *question);
        for inbox in self.0.lock().inboxes.values_mut() {
            let queued = inbox.steps.iter().position(is_it);
            if let Some(step) = queued.and_then(|at| inbox.steps.remove(at)) {
                inbox.bytes -= step.size();
            }
            if inbox.asked.take_if(|asked| asked == question).is_some() {
                inbox.waker.take().into_iter().for_each(Waker::wake);
            }
        }
    }

    pub(super) fn set_task(&self, id: u64, task: &RawJson) {
        if let Some(inbox) = self.0.lock().inboxes.get_mut(&id) {
            inbox.task = Some(Box::new(task.clone()));
        }
    }

    /// The request that waits for the result of this task.
    pub(super) fn awaiting(&self, task: &RawJson) -> Option<u64> {
        let table = self.0.lock();
        let mut inboxes = table.inboxes.iter().rev();
        let found = inboxes.find(|(_, inbox)| inbox.task.as_deref() == Some(task));
        found.map(|(id, _)| *id)
    }

    /// Notes that a notification or a reply goes out before request `next`.
    pub(super) fn note_notification(&self, next: u64) {
        self.0.lock().after_notification = Some(next);
    }

    /// Whether a notification of ours may be what the server is answering.
    pub(super) fn has_recent_notification(&self) -> bool {
        self.0.lock().after_notification.is_some()
    }

    /// Fails the request that an error with no id is about, as soon as that can be told.
    pub(super) fn fail_unnamed(&self, error: Error) {
        let table = &mut *self.0.lock();
        let unanswered = table.inboxes.iter();
        let unanswered = unanswered.filter(|(_, inbox)| !inbox.answered && !inbox.is_stream);
        (table.unattributed)
            .get_or_insert_with(|| Box::new(Unattributed::new(error)))
            .add_error(unanswered.map(|(id, _)| *id));
        table.settle_unattributed();
    }

    /// Notes a sign of life from a request.
    pub(super) fn touch(&self, id: u64) {
        if let Some(inbox) = self.0.lock().inboxes.get_mut(&id) {
            inbox.last_activity = Some(Instant::now());
        }
    }

    pub(super) fn last_activity(&self, id: u64) -> Option<Instant> {
        self.0.lock().inboxes.get(&id)?.last_activity
    }

    /// The id of the only request in flight, if there is just one.
    pub(super) fn only(&self) -> Option<u64> {
        let table = self.0.lock();
        let mut open = table.inboxes.iter().filter(|(_, inbox)| !inbox.answered);
        let (id, _) = open.next()?;
        open.next().is_none().then_some(*id)
    }

    /// Whose a question is. A server asks while it works on the call that needs the answer.
    pub(super) fn owner(&self) -> Owner {
        self.0.lock().owner()
    }

    /// Whose a log message is. It may be about any call so far, so once callers have shared the
    /// connection it is nobody's.
    pub(super) fn log_owner(&self) -> Owner {
        let table = self.0.lock();
        if table.sharing.is_shared() {
            return Owner::Ambiguous;
        }
        table.owner()
    }

    /// Keeps the connection for the caller of request `id` from now on. Returns `false` if another
    /// caller is at work on it.
    pub(super) fn reserve(&self, id: u64) -> bool {
        let mut table = self.0.lock();
        let Some(caller) = table
            .inboxes
            .get(&id)
            .and_then(|inbox| inbox.caller.clone())
        else {
            return false;
        };
        let is_alone = table.running().all(|(_, other)| other.is_same(&caller))
            && !table.sharing.may_still_work_for_another(&caller);
        if is_alone {
            table.sharing.reserved_for = Some(caller);
        }
        is_alone
    }

    pub(super) fn sharing(&self) -> MappedMutexGuard<'_, Sharing> {
        MutexGuard::map(self.0.lock(), |table| &mut table.sharing)
    }

    /// Fails every request that has no answer yet with `error`, and all later ones with `cause`.
    pub(super) fn fail_all(&self, error: &Error, cause: &Error) {
        let mut table = self.0.lock();
        table.failed.get_or_insert_with(|| cause.clone());
        for inbox in table.inboxes.values_mut().filter(|inbox| !inbox.answered) {
            inbox.take(Step::Done(Err(error.clone())));
            inbox.waker.take().into_iter().for_each(Waker::wake);
        }
    }
}

impl Table {
    fn note_answer(&mut self, id: u64) {
        self.after_notification.take_if(|first| id >= *first);
        if let Some(unattributed) = &mut self.unattributed {
            unattributed.rule_out(id);
            self.settle_unattributed();
        }
    }

    fn settle_unattributed(&mut self) {
        let Some(settled) = self.unattributed.take_if(|it| it.is_settled()) else {
            return;
        };
        let (failed, error) = settled.verdict();
        for id in failed {
            if let Some(inbox) = self.inboxes.get_mut(&id) {
                inbox.take(Step::Done(Err(error.clone())));
                inbox.waker.take().into_iter().for_each(Waker::wake);
            }
        }
    }

    /// The calls that the server has not answered, newest first.
    fn running(&self) -> impl Iterator<Item = (u64, &Caller)> {
        let open = self
            .inboxes
            .iter()
            .rev()
            .filter(|(_, inbox)| !inbox.answered);
        open.filter_map(|(id, inbox)| Some((*id, inbox.caller.as_ref()?)))
    }

    fn owner(&self) -> Owner {
        let Some((id, caller)) = self.running().next() else {
            return Owner::Nobody;
        };
        if self
            .running()
            .any(|(_, other)| !other.is_same_client(caller))
            || self.sharing.may_still_work_for_another(caller)
        {
            return Owner::Ambiguous;
        }
        Owner::Request(id)
    }
}

#[cfg(test)]
mod tests {
    use toolrail_auth::ClientId;
    use toolrail_json::RawObject;

    use super::*;
    use crate::client::inbox::MAX_STEPS;

    fn key(name: &str) -> Option<Caller> {
        Some(Caller::session(name))
    }

    #[test]
    fn an_unmarked_message_has_an_owner_only_while_one_caller_is_at_work() {
        let calls = Calls::default();
        calls.open(1, None).unwrap();
        assert_eq!(calls.owner(), Owner::Nobody);
        calls.open(2, key("a")).unwrap();
        calls.open(3, key("a")).unwrap();
        assert_eq!(calls.owner(), Owner::Request(3));
        calls.open(4, key("b")).unwrap();
        assert_eq!(calls.owner(), Owner::Ambiguous);
        calls.deliver(4, Step::Done(Ok(RawObject::new())));
        assert_eq!(calls.owner(), Owner::Request(3));
    }

    #[test]
    fn two_clients_are_told_apart_even_with_one_token_or_none() {
        for caller in [Caller::anonymous(), Caller::bearer("team")] {
            let calls = Calls::default();
            calls
                .open(1, Some(caller.clone().through(ClientId::unique())))
                .unwrap();
            assert_eq!(calls.log_owner(), Owner::Request(1));
            calls
                .open(2, Some(caller.through(ClientId::unique())))
                .unwrap();
            assert_eq!(calls.owner(), Owner::Ambiguous);
            assert_eq!(calls.log_owner(), Owner::Ambiguous);
        }
    }

    #[test]
    fn an_unread_inbox_keeps_the_newest_notices_and_the_outcome() {
        let calls = Calls::default();
        calls.open(1, None).unwrap();
        for n in 0..3 * MAX_STEPS {
            calls.deliver(1, Step::Progress(RawObject::new().with("progress", n)));
        }
        calls.deliver(1, Step::Done(Ok(RawObject::new())));
        let mut seen = Vec::new();
        let mut cx = Context::from_waker(Waker::noop());
        while let Poll::Ready(Step::Progress(params)) = calls.poll(1, &mut cx) {
            seen.extend(params.decode::<usize>("progress"));
        }
        assert_eq!(seen, Vec::from_iter(2 * MAX_STEPS..3 * MAX_STEPS));
    }
}
