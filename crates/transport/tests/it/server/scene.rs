//! A handler whose tools misbehave on demand, and a listener that serves it.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use async_trait::async_trait;
use bytes::Bytes;
use futures_util::stream::{self, StreamExt};
use http::request::Parts;
use serde_json::{Value, json};
use testkit::{Client, Era, Transport, eventually};
use tokio::sync::Semaphore;
use toolrail_auth::Caller;
use toolrail_json::RawObject;
use toolrail_transport::server::{
    Admission, Handler, HttpService, Listener, Notification, Notifications, Options, Request,
    Routes,
};
use toolrail_transport::wire::RpcError;

pub const HTTP_WIRES: [(Era, Transport); 3] = [
    (Era::Modern, Transport::Http),
    (Era::Legacy, Transport::Http),
    (Era::Legacy, Transport::Sse),
];

pub struct Script {
    pub gate: Semaphore,
    pub started: AtomicUsize,
    pub finished: AtomicUsize,
    /// Finished or dropped.
    pub ended: AtomicUsize,
}

struct Ends<'a>(&'a AtomicUsize);

impl Drop for Ends<'_> {
    fn drop(&mut self) {
        self.0.fetch_add(1, SeqCst);
    }
}

impl Script {
    pub fn new() -> Arc<Self> {
        Arc::new(Self {
            gate: Semaphore::new(0),
            started: 0.into(),
            finished: 0.into(),
            ended: 0.into(),
        })
    }

    async fn call(&self, request: Request) -> Result<RawObject, RpcError> {
        let arguments = request.params.object("arguments").unwrap_or_default();
        let _ends = Ends(&self.ended);
        self.started.fetch_add(1, SeqCst);
        let result = match &*request.params.text("name").unwrap() {
            "reply" => arguments,
            "caller" => RawObject::new().with("caller", request.caller.to_string()),
            "gate" => {
                self.gate.acquire().await.unwrap().forget();
                RawObject::new().with("passed", true)
            }
            "report" => {
                let message = "x".repeat(arguments.decode("bytes").unwrap_or(0));
                for step in 0..arguments.decode("steps").unwrap_or(3) {
                    let progress = RawObject::new()
                        .with("progress", step)
                        .with("message", &*message);
                    request
                        .progress
                        .iter()
                        .for_each(|sink| sink.send(progress.clone()));
                }
                for level in ["debug", "error"] {
                    let line = RawObject::new().with("level", level).with("data", "a line");
                    request.log.iter().for_each(|sink| sink.send(line.clone()));
                }
                RawObject::new().with("reported", true)
            }
            "ask" if request.params.get("requestState").is_some() => request.params,
            "ask" => RawObject::new()
                .with("resultType", "input_required")
                .with("requestState", "round one")
                .with("inputRequests", arguments.to_json()),
            _ => panic!("the script has no such tool"),
        };
        self.finished.fetch_add(1, SeqCst);
        Ok(result)
    }
}

#[async_trait]
impl Handler for Script {
    async fn handle(&self, request: Request) -> Result<RawObject, RpcError> {
        match &*request.method {
            "tools/call" => self.call(request).await,
            "server/discover" => {
                Ok(RawObject::new().with("capabilities", json!({"tools": {"listChanged": true}})))
            }
            method => Err(RpcError::method_not_found(method)),
        }
    }

    async fn subscribe(&self, uri: &str, _: &Caller) -> Result<Notifications, RpcError> {
        let params = RawObject::new().with("uri", uri);
        let update = Notification::new("notifications/resources/updated", params);
        Ok(stream::iter([update]).chain(stream::pending()).boxed())
    }
}

pub struct Everywhere(pub Arc<Script>);

#[async_trait]
impl Routes for Everywhere {
    async fn admit(
        &self,
        _: &str,
        head: &Parts,
        _: Option<std::net::IpAddr>,
    ) -> Result<Admission, http::Response<Bytes>> {
        let caller = head
            .headers
            .get("authorization")
            .and_then(Caller::from_authorization);
        Ok(Admission::new(self.0.clone(), caller.unwrap_or_default()))
    }

    fn allows_origin(&self, origin: &str) -> bool {
        origin == "https://app.example"
    }
}

pub struct Scene {
    pub script: Arc<Script>,
    pub listener: Option<Listener>,
    pub runtime: tokio::runtime::Runtime,
    base: String,
}

impl Scene {
    pub fn start() -> Self {
        Self::with(|_| {})
    }

    pub fn with(adjust: impl FnOnce(&mut Options)) -> Self {
        let script = Script::new();
        let runtime = tokio::runtime::Runtime::new().unwrap();
        let mut options = Options::new("scene", "1");
        adjust(&mut options);
        let listener = runtime.block_on(async {
            let socket = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
            Listener::start(
                socket,
                HttpService::new(Arc::new(Everywhere(script.clone())), options),
            )
            .unwrap()
        });
        let base = format!("http://{}", listener.address());
        Self {
            script,
            listener: Some(listener),
            runtime,
            base,
        }
    }

    pub fn url(&self, path: &str) -> String {
        format!("{}{path}", self.base)
    }

    pub fn client(&self, era: Era, transport: Transport) -> Client {
        match transport {
            Transport::Sse => Client::sse(&self.url("/sse")),
            _ => Client::http(era, &self.url("/mcp")),
        }
    }

    pub fn post(&self, body: impl ToString) -> testkit::http::Request {
        testkit::http::post(&self.url("/mcp"), body)
    }

    /// A well-formed request of 2026-07-28.
    pub fn post_modern(&self, method: &str, mut params: Value) -> testkit::http::Request {
        params["_meta"]["io.modelcontextprotocol/protocolVersion"] = json!("2026-07-28");
        params["_meta"]["io.modelcontextprotocol/clientCapabilities"] = json!({});
        self.post(request(method, params.clone()))
            .header("MCP-Protocol-Version", "2026-07-28")
            .header("Mcp-Method", method)
            .header("Mcp-Name", params["name"].as_str().unwrap_or("none"))
    }

    pub fn ping(&self, session: &str) -> testkit::http::Request {
        self.post(request("ping", json!({})))
            .header("Mcp-Session-Id", session)
    }
}

pub fn request(method: &str, params: Value) -> Value {
    json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params})
}

pub fn wait_for(counter: &AtomicUsize, count: usize) {
    eventually("the handler's count", || {
        (counter.load(SeqCst) >= count).then_some(())
    });
}
