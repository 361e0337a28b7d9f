//! The error member of a JSON-RPC response.

use toolrail_error::TokenRefusal;
use toolrail_json::{RawJson, RawObject};

/// A JSON-RPC error, with its `data` as it arrived.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message} (code {code})")]
pub struct RpcError {
    code: i64,
    message: String,
    data: Option<RawJson>,
    token_refusal: Option<Box<TokenRefusal>>,
}

impl RpcError {
    /// The message is not JSON.
    pub const PARSE_ERROR: i64 = -32700;
    /// The message is not a JSON-RPC request.
    pub const INVALID_REQUEST: i64 = -32600;
    /// There is no such method.
    pub const METHOD_NOT_FOUND: i64 = -32601;
    /// The parameters are wrong, or name a tool, prompt or resource that does not exist.
    pub const INVALID_PARAMS: i64 = -32602;
    /// The server failed.
    pub const INTERNAL_ERROR: i64 = -32603;
    /// No such resource, up to 2025-11-25.
    pub const RESOURCE_NOT_FOUND: i64 = -32002;
    /// The HTTP headers do not match the body.
    pub const HEADER_MISMATCH: i64 = -32020;
    /// The request needs a capability that the client did not declare.
    pub const MISSING_CAPABILITY: i64 = -32021;
    /// The server does not speak the requested revision.
    pub const UNSUPPORTED_VERSION: i64 = -32022;
    /// The user must visit a URL first, in 2025-11-25.
    pub const URL_ELICITATION_REQUIRED: i64 = -32042;

    /// An error without data.
    #[cold]
    pub fn new(code: i64, message: impl Into<String>) -> Self {
        Self {
            code,
            message: message.into(),
            data: None,
            token_refusal: None,
        }
    }

    /// The answer to an unknown method.
    pub fn method_not_found(method: &str) -> Self {
        Self::new(
            Self::METHOD_NOT_FOUND,
            format!("Method not found: {method}"),
        )
    }

    /// The answer to wrong parameters.
    pub fn invalid_params(message: impl Into<String>) -> Self {
        Self::new(Self::INVALID_PARAMS, message)
    }

    /// A failure of the server's own.
    pub fn internal(message: impl Into<String>) -> Self {
        Self::new(Self::INTERNAL_ERROR, message)
    }

    /// The answer to a client that lacks `required`, which is shaped like its capabilities.
    pub fn missing_capability(message: impl Into<String>, required: RawObject) -> Self {
        let data = RawObject::new().with("requiredCapabilities", required);
        Self::new(Self::MISSING_CAPABILITY, message).with_data(data)
    }

    /// The answer to a client that has not declared `extension`.
    pub fn missing_extension(extension: &'static str) -> Self {
        let extensions = RawObject::new().with(extension, RawObject::new());
        let message = format!("this request needs the extension {extension}");
        Self::missing_capability(message, RawObject::new().with("extensions", extensions))
    }

    /// Has an HTTP listener answer with a 401 or 403. It is no part of the JSON.
    #[must_use]
    pub fn with_token_refusal(mut self, refusal: Option<TokenRefusal>) -> Self {
        self.token_refusal = refusal.map(Box::new);
        self
    }

    /// Why the client should come back with another token, if it should.
    pub fn token_refusal(&self) -> Option<&TokenRefusal> {
        self.token_refusal.as_deref()
    }

    /// Attaches `data`.
    #[must_use]
    pub fn with_data(mut self, json: impl Into<RawJson>) -> Self {
        self.data = Some(json.into());
        self
    }

    /// The same message and data under another code.
    #[must_use]
    pub fn with_code(mut self, code: i64) -> Self {
        self.code = code;
        self
    }

    /// The error's code.
    pub fn code(&self) -> i64 {
        self.code
    }

    /// The error's message.
    pub fn message(&self) -> &str {
        &self.message
    }

    /// The error's data, as raw JSON.
    pub fn data(&self) -> Option<&RawJson> {
        self.data.as_ref()
    }

    /// Whatever stands under `error` is a failure, even where a peer gives it the wrong shape.
    pub(crate) fn from_json(error: &RawJson) -> Self {
        if !error.is_object() {
            let text = error.to_text().unwrap_or_else(|| error.to_string().into());
            return Self::internal(text);
        }
        // Not split, which would cost many times its size if it had a million members.
        let code = error.member("code").and_then(|code| code.decode().ok());
        let message = error.member("message");
        let message = message.as_ref().and_then(RawJson::to_text);
        Self {
            code: code.unwrap_or(Self::INTERNAL_ERROR),
            message: message.unwrap_or_default().into_owned(),
            data: error.member("data"),
            token_refusal: None,
        }
    }

    /// The error as JSON-RPC writes it.
    pub fn to_object(&self) -> RawObject {
        let object = RawObject::new()
            .with("code", self.code)
            .with("message", self.message());
        match &self.data {
            Some(data) => object.with("data", data.clone()),
            None => object,
        }
    }
}
