//! Serves a client of 2026-07-28: its results' protocol fields, and its listening requests.

use futures_util::future::{FutureExt, join_all};
use futures_util::stream::{SelectAll, StreamExt};
use toolrail_json::{RawJson, RawObject};

use super::call::{Call, ClientSettings};
use super::exchange::Exchange;
use super::handler::MirroredHeaders;
use super::session::{Answer, MAX_SUBSCRIPTIONS};
use super::{Notification, Request};
use crate::wire::extension::{TASKS, is_declared};
use crate::wire::{Message, Revision, RpcError, meta};

/// Each flag of a listening request's filter, with the notification that it asks for.
const LISTS: [(&str, &str); 3] = [
    ("toolsListChanged", "notifications/tools/list_changed"),
    ("promptsListChanged", "notifications/prompts/list_changed"),
    (
        "resourcesListChanged",
        "notifications/resources/list_changed",
    ),
];

/// Not an `async fn`, whose future would keep room for the call after handing it on.
pub(super) fn answer(
    exchange: &Exchange,
    call: Call,
    settings: ClientSettings,
    mirrored: Option<MirroredHeaders>,
) -> impl Future<Output = Answer> {
    let method = call.method.clone();
    let refuse = |error| std::future::ready(Err(error)).boxed();
    let answer = match &*method {
        "initialize"
        | "ping"
        | "logging/setLevel"
        | "resources/subscribe"
        | "resources/unsubscribe" => refuse(RpcError::method_not_found(&method)),
        "subscriptions/listen"
            if names_tasks(&call) && !is_declared(&settings.capabilities, TASKS) =>
        {
            refuse(RpcError::missing_extension(TASKS))
        }
        "subscriptions/listen" => listen(exchange, call).boxed(),
        _ => exchange.handler.handle(Request {
            mirrored,
            ..exchange.request(call, settings)
        }),
    };
    answer.map(move |answer| to_modern(exchange, &method, answer))
}

fn to_modern(exchange: &Exchange, method: &str, answer: Answer) -> Answer {
    match answer {
        Ok(result) => Ok(complete(exchange, method, result)),
        Err(error)
            if error.code() == RpcError::RESOURCE_NOT_FOUND && method == "resources/read" =>
        {
            Err(error.with_code(RpcError::INVALID_PARAMS))
        }
        Err(error) if error.code() == RpcError::URL_ELICITATION_REQUIRED => {
            let modes = RawObject::new().with("url", RawObject::new());
            let required = RawObject::new().with("elicitation", modes);
            Err(RpcError::missing_capability(error.message(), required))
        }
        Err(error) => Err(error),
    }
}

/// Whether results of this method carry cache hints.
pub(super) fn is_cacheable(method: &str) -> bool {
    method.ends_with("/list")
        || matches!(
            method,
            "resources/read" | "resources/directory/read" | "skills/get" | "server/discover"
        )
}

pub(super) fn wants_input(result: &RawObject) -> bool {
    let unusual = result.get("resultType");
    let unusual = unusual.filter(|kind| *kind != r#""complete""#);
    unusual.and_then(RawJson::to_text).as_deref() == Some("input_required")
}

fn names_tasks(listen: &Call) -> bool {
    let filter = listen.params.get("notifications");
    filter.is_some_and(|filter| filter.member("taskIds").is_some())
}

/// Adds what the revision requires of a result.
fn complete(exchange: &Exchange, method: &str, mut result: RawObject) -> RawObject {
    if result.get("resultType").is_none() {
        result.insert("resultType", RawJson::from_static("\"complete\""));
    }
    if method == "server/discover" {
        result = result.with("supportedVersions", Revision::all_as_json());
    }
    if is_cacheable(method) && !wants_input(&result) {
        if result.decode::<u64>("ttlMs").is_none() {
            result.insert("ttlMs", 0);
        }
        if result
            .text("cacheScope")
            .is_none_or(|scope| scope != "public")
        {
            result.insert("cacheScope", "private");
        }
    }
    let server = &exchange.server;
    match result.get("_meta") {
        None => result.insert("_meta", server.result_meta.clone()),
        Some(_) => meta::edit(&mut result, |meta| {
            meta.insert(meta::SERVER_INFO, server.info.clone());
        }),
    }
    result
}

/// Passes on what the filter asks for, until the client cancels or the listener stops.
async fn listen(exchange: &Exchange, call: Call) -> Answer {
    let Exchange {
        handler,
        caller,
        server,
        ..
    } = exchange;
    let (Some(filter), Some(outbox)) = (call.params.object("notifications"), &exchange.outbox)
    else {
        return Err(RpcError::invalid_params(
            "subscriptions/listen needs a `notifications` object, and a client that accepts a stream",
        ));
    };
    let mut uris: Vec<String> = filter.decode("resourceSubscriptions").unwrap_or_default();
    if uris.len() > MAX_SUBSCRIPTIONS {
        return Err(too_many_subscriptions());
    }
    let mut lists = LISTS.to_vec();
    lists.retain(|(flag, _)| filter.decode(flag) == Some(true));
    let mut honoured: RawObject = lists.iter().map(|(flag, _)| (*flag, true.into())).collect();

    let mut sources = SelectAll::new();
    if !lists.is_empty() {
        let asked = move |change: &Notification| {
            std::future::ready(lists.iter().any(|(_, method)| *method == change.method))
        };
        sources.push(handler.list_changes(caller).filter(asked).boxed());
    }
    let subscribed = join_all(uris.iter().map(|uri| handler.subscribe(uri, caller))).await;
    let mut subscribed = subscribed.into_iter();
    uris.retain(|_| {
        subscribed
            .next()
            .and_then(Result::ok)
            .map(|s| sources.push(s))
            .is_some()
    });
    if !uris.is_empty() {
        honoured.insert(
            "resourceSubscriptions",
            RawJson::array(uris.into_iter().map(RawJson::from)),
        );
    }

    let tagged = |mut object: RawObject| {
        meta::edit(&mut object, |meta| {
            meta.insert(meta::SUBSCRIPTION_ID, call.id.to_json())
        });
        object
    };
    let send = |method: &'static str, params| {
        let method = method.into();
        let params = tagged(params);
        outbox.send(&Message::Notification { method, params });
    };
    let acknowledgement = RawObject::new().with("notifications", honoured);
    send("notifications/subscriptions/acknowledged", acknowledgement);
    let forward = async {
        while let Some(notification) = sources.next().await {
            send(notification.method, notification.params);
            outbox.room().await;
        }
        std::future::pending::<()>().await;
    };
    server.stopping.run_until_cancelled(forward).await;
    Ok(tagged(RawObject::new()))
}

pub(super) fn too_many_subscriptions() -> RpcError {
    RpcError::invalid_params(format!(
        "a client can watch at most {MAX_SUBSCRIPTIONS} resources"
    ))
}
