//! An MCP client on one kept-alive HTTP connection, cheap enough to generate load.

use std::net::Ipv4Addr;

use anyhow::{Context, ensure};
use bytes::Bytes;
use http_body_util::{BodyExt, Full};
use hyper::client::conn::http1::{self, SendRequest};
use hyper::header::HeaderValue;
use hyper::{Request, StatusCode};
use hyper_util::rt::TokioIo;
use testkit::Era;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;

/// A loopback port, and what it takes to be let in there.
#[derive(Clone, Default)]
pub(crate) struct Address {
    pub(crate) port: u16,
    pub(crate) tls: Option<TlsConnector>,
    pub(crate) authorization: Option<HeaderValue>,
    /// In place of `/mcp`.
    pub(crate) path: Option<&'static str>,
    /// What the proxy puts before the name of each tool.
    pub(crate) prefix: &'static str,
}

/// One caller on a loopback port, with one request in flight at a time.
#[derive(Debug)]
pub(crate) struct Caller {
    sender: SendRequest<Full<Bytes>>,
    host: String,
    path: &'static str,
    prefix: &'static str,
    era: Era,
    authorization: Option<HeaderValue>,
    session: Option<HeaderValue>,
    last_id: u64,
}

/// All that came back for one request.
#[derive(Debug)]
pub(crate) struct Reply {
    /// The id of the request.
    pub(crate) id: u64,
    pub(crate) status: StatusCode,
    streamed: bool,
    body: Bytes,
}

impl Caller {
    /// Connects, and in the legacy era opens a session.
    pub(crate) async fn connect(port: u16, era: Era) -> anyhow::Result<Self> {
        let address = Address {
            port,
            ..Address::default()
        };
        Self::connect_to(&address, era).await
    }

    pub(crate) async fn connect_to(address: &Address, era: Era) -> anyhow::Result<Self> {
        let port = address.port;
        let socket = TcpStream::connect((Ipv4Addr::LOCALHOST, port)).await?;
        socket.set_nodelay(true)?;
        let sender = match &address.tls {
            Some(tls) => handshake(tls.connect(Ipv4Addr::LOCALHOST.into(), socket).await?).await?,
            None => handshake(socket).await?,
        };
        let host = format!("127.0.0.1:{port}");
        let mut caller = Self {
            sender,
            host,
            path: address.path.unwrap_or("/mcp"),
            prefix: address.prefix,
            era,
            authorization: address.authorization.clone(),
            session: None,
            last_id: 0,
        };
        if era == Era::Legacy {
            let reply = caller.open_session().await?;
            ensure!(reply.status.is_success(), "initialize: {reply}");
        }
        Ok(caller)
    }

    /// Opens a session, in place of any that it has. Gives the reply to `initialize`.
    pub(crate) async fn open_session(&mut self) -> anyhow::Result<Reply> {
        let hello = r#""protocolVersion":"2025-11-25","capabilities":{},"clientInfo":{"name":"xtask","version":"1"},"#;
        let old = self.session.take();
        let reply = self.request("initialize", None, hello, "").await?;
        if reply.status.is_success() {
            let done = r#"{"jsonrpc":"2.0","method":"notifications/initialized"}"#;
            self.post(&[], done.into()).await?;
        } else {
            self.session = old;
        }
        Ok(reply)
    }

    pub(crate) fn session(&self) -> Option<&str> {
        self.session.as_ref()?.to_str().ok()
    }

    /// Calls a tool with `arguments`, which is JSON text. `progress` asks for progress reports.
    pub(crate) async fn call(
        &mut self,
        tool: &str,
        arguments: &str,
        progress: bool,
    ) -> anyhow::Result<Reply> {
        let tool = &[self.prefix, tool].concat();
        let members = format!(r#""name":"{tool}","arguments":{arguments},"#);
        let meta = if progress {
            r#""progressToken":"p","#
        } else {
            ""
        };
        self.request("tools/call", Some(tool), &members, meta).await
    }

    /// One page of `tools/list`.
    pub(crate) async fn list_tools(&mut self, cursor: Option<&str>) -> anyhow::Result<Reply> {
        let members = cursor.map(|cursor| format!(r#""cursor":{},"#, serde_json::json!(cursor)));
        self.request("tools/list", None, &members.unwrap_or_default(), "")
            .await
    }

    /// `members` and `meta` are JSON members, each followed by a comma.
    pub(crate) async fn request(
        &mut self,
        method: &str,
        name: Option<&str>,
        members: &str,
        meta: &str,
    ) -> anyhow::Result<Reply> {
        const MODERN: &str = concat!(
            r#""io.modelcontextprotocol/protocolVersion":"2026-07-28","#,
            r#""io.modelcontextprotocol/clientInfo":{"name":"xtask","version":"1"},"#,
            r#""io.modelcontextprotocol/clientCapabilities":{}"#,
        );
        self.last_id += 1;
        let id = self.last_id;
        let (params, headers) = match self.era {
            Era::Modern => (
                format!(r#"{members}"_meta":{{{meta}{MODERN}}}"#),
                [Some(method), name],
            ),
            Era::Legacy if meta.is_empty() => (members.trim_end_matches(',').to_owned(), [None; 2]),
            Era::Legacy => (
                format!(r#"{members}"_meta":{{{}}}"#, meta.trim_end_matches(',')),
                [None; 2],
            ),
        };
        let body =
            format!(r#"{{"jsonrpc":"2.0","id":{id},"method":"{method}","params":{{{params}}}}}"#);
        self.post(
            &[("mcp-method", headers[0]), ("mcp-name", headers[1])],
            body,
        )
        .await
    }

    async fn post(
        &mut self,
        headers: &[(&str, Option<&str>)],
        body: String,
    ) -> anyhow::Result<Reply> {
        let mut request = Request::post(self.path)
            .header("host", &self.host)
            .header("content-type", "application/json")
            .header("accept", "application/json, text/event-stream")
            .header("mcp-protocol-version", self.era.revision());
        for (name, value) in headers
            .iter()
            .filter_map(|&(name, value)| Some((name, value?)))
        {
            request = request.header(name, value);
        }
        if let Some(authorization) = &self.authorization {
            request = request.header("authorization", authorization);
        }
        if let Some(session) = &self.session {
            request = request.header("mcp-session-id", session);
        }
        self.sender
            .ready()
            .await
            .context("the server closed the connection")?;
        let (head, body) = self
            .sender
            .send_request(request.body(body.into())?)
            .await?
            .into_parts();
        if self.session.is_none() {
            self.session = head.headers.get("mcp-session-id").cloned();
        }
        let kind = head.headers.get("content-type");
        Ok(Reply {
            id: self.last_id,
            status: head.status,
            streamed: kind.is_some_and(|kind| kind.as_bytes().starts_with(b"text/event-stream")),
            body: body.collect().await?.to_bytes(),
        })
    }
}

async fn handshake(
    stream: impl AsyncRead + AsyncWrite + Send + Unpin + 'static,
) -> anyhow::Result<SendRequest<Full<Bytes>>> {
    let (sender, connection) = http1::handshake(TokioIo::new(stream)).await?;
    tokio::spawn(connection);
    Ok(sender)
}

impl Reply {
    /// The JSON text of each message, in order.
    pub(crate) fn messages(&self) -> Vec<&[u8]> {
        if !self.streamed {
            return vec![&self.body];
        }
        let mut start = 0;
        memchr::memchr_iter(b'\n', &self.body)
            .map(|end| &self.body[std::mem::replace(&mut start, end + 1)..end])
            .filter_map(|line| line.strip_prefix(b"data:").map(<[u8]>::trim_ascii))
            .filter(|data| !data.is_empty())
            .collect()
    }
}

impl std::fmt::Display for Reply {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let start = String::from_utf8_lossy(&self.body[..self.body.len().min(600)]);
        write!(
            formatter,
            "request {} got HTTP {}: {start}",
            self.id, self.status
        )
    }
}
