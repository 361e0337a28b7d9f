//! The one path of every call: resolve its name, observe it, and send it down the layers.

use std::{pin::pin, sync::Arc, time::Instant};

use super::{Router, apps};
use crate::call::without_layers;
use crate::{
    Arguments, Call, CallContext, CallError, CallInfo, CallStatus, ErrorKind, Event, Method, Next,
    Outcome, RawObject, Route,
};

/// A call as it was asked for.
pub(super) struct Request<'a> {
    pub(super) method: Method,
    pub(super) name: &'a str,
    pub(super) arguments: Arguments,
    pub(super) cx: &'a CallContext,
}

/// Sends a call's two events, also when its future is dropped halfway.
struct Observation<'a> {
    router: &'a Router,
    request: Request<'a>,
    started: Instant,
    call: Option<Arc<CallInfo>>,
    status: Option<CallStatus>,
}

impl Router {
    /// `route` finds the route that the caller has to the request's name.
    pub(super) async fn send(
        &self,
        request: Request<'_>,
        route: impl Future<Output = Result<Arc<Route>, CallError>>,
    ) -> Result<Outcome, CallError> {
        let Request { method, cx, .. } = request;
        let mut observation = Observation {
            router: self,
            request,
            started: Instant::now(),
            call: None,
            status: None,
        };
        let work = async {
            let route = route.await?;
            let began = observation.begin(Some(route.clone()));
            let call = Call {
                arguments: began.arguments.clone(),
                cx: without_layers(cx),
                id: began.id,
                caller: began.caller.clone(),
                view: began.view.clone(),
                method,
                route,
            };
            Next::new(&self.layers.0, cx, &self.last_layers.0)
                .run(call)
                .await
        };
        let outcome = cx.bound(pin!(work)).await;
        observation.status = Some(CallStatus::of(&outcome));
        outcome
    }

    /// Says which routes the context's caller has.
    pub(super) fn offered<'a>(&'a self, cx: &'a CallContext) -> impl Fn(&Route) -> bool + 'a {
        let layers = Next::new(&self.layers.0, cx, &self.last_layers.0);
        let caller = cx.caller();
        move |route| {
            let is_app = || {
                let table = self.tools.so_far();
                let mut tools = table
                    .routes()
                    .iter()
                    .filter(|tool| tool.owner() == route.owner());
                tools.any(|tool| {
                    tool.app_uri().as_deref() == Some(route.name()) && layers.offers(&caller, tool)
                })
            };
            route.passes_filters(is_app) && layers.offers(&caller, route)
        }
    }

    /// Says which tools the context's caller is shown.
    pub(super) fn listed<'a>(&'a self, cx: &'a CallContext) -> impl Fn(&Route) -> bool + 'a {
        let layers = Next::new(&self.layers.0, cx, &self.last_layers.0);
        let caller = cx.caller();
        let visible = apps::visible(cx);
        move |route| visible(route) && layers.lists(&caller, route)
    }
}

/// The result of a completion or of a request about a skill, which cannot ask questions.
pub(super) fn completion(outcome: Outcome) -> Result<RawObject, CallError> {
    match outcome {
        Outcome::Complete(result) => Ok(result.into()),
        Outcome::InputRequired(_) => Err(CallError::new(
            ErrorKind::InputRequired,
            "this request cannot ask for input",
        )),
    }
}

impl Observation<'_> {
    fn begin(&mut self, route: Option<Arc<Route>>) -> Arc<CallInfo> {
        let mut call = CallInfo::new(self.router.view.clone(), self.request.cx);
        if route.is_none() {
            call.set_unrouted_name(self.request.name);
        }
        call.route = route;
        call.method = Some(self.request.method);
        call.arguments = std::mem::take(&mut self.request.arguments);
        let call = self.call.insert(Arc::new(call));
        self.router.events.send(Event::CallBegan(call.clone()));
        call.clone()
    }
}

impl Drop for Observation<'_> {
    fn drop(&mut self) {
        let call = self.call.clone().unwrap_or_else(|| self.begin(None));
        let status = self.status.take().unwrap_or_else(|| {
            CallStatus::Failed(CallError::new(
                ErrorKind::Cancelled,
                "the call was given up",
            ))
        });
        let ended = Event::CallEnded(call, status, self.started.elapsed());
        self.router.events.send(ended);
    }
}
