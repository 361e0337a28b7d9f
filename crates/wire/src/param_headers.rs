//! `Mcp-Param-*`: the arguments that a tool's schema asks to have mirrored in HTTP headers.

use std::borrow::Cow;
use std::sync::LazyLock;

use http::{HeaderMap, HeaderName, HeaderValue};
use memchr::memmem::Finder;
use serde_json::Value;
use toolrail_json::RawJson;

use super::{RpcError, header};

/// The `x-mcp-header` annotations of one tool's input schema.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ParamHeaders {
    mirrors: Vec<Mirror>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
struct Mirror {
    header: HeaderName,
    path: Vec<String>,
}

const ANNOTATION: &str = "x-mcp-header";

impl ParamHeaders {
    /// Reads an input schema. One with no annotation costs a substring search.
    ///
    /// # Errors
    /// Says which rule an annotation breaks. Such a tool must not be used over HTTP.
    pub fn from_schema(schema: &[u8]) -> Result<Self, String> {
        static FINDER: LazyLock<Finder<'_>> = LazyLock::new(|| Finder::new(ANNOTATION));
        let mut found = Self::default();
        if FINDER.find(schema).is_some() {
            let schema = serde_json::from_slice(schema).map_err(|error| error.to_string())?;
            found.collect(&schema, Some(&[]))?;
        }
        Ok(found)
    }

    /// Whether the schema asks for no header.
    pub fn is_empty(&self) -> bool {
        self.mirrors.is_empty()
    }

    /// The headers that a call with these raw arguments carries.
    pub fn headers(&self, arguments: Option<&RawJson>) -> Vec<(HeaderName, HeaderValue)> {
        let header = |mirror: &Mirror| {
            let value = mirror.value(arguments)?;
            Some((mirror.header.clone(), header::encode(&as_text(&value)?)))
        };
        self.mirrors.iter().filter_map(header).collect()
    }

    /// Checks a request's headers against its raw arguments.
    pub fn check(&self, headers: &HeaderMap, arguments: Option<&RawJson>) -> Result<(), RpcError> {
        for mirror in &self.mirrors {
            let value = mirror.value(arguments);
            let expected = value.as_ref().and_then(as_text);
            let is_text = value
                .as_ref()
                .is_some_and(|value| value.as_bytes().starts_with(b"\""));
            let mut sent = headers.get_all(&mirror.header).iter().map(header::decode);
            let fault = match (sent.next(), expected) {
                (None, None) => continue,
                (None, Some(_)) => "is missing",
                _ if sent.next().is_some() => "is repeated",
                (Some(None), _) => "is malformed",
                (Some(Some(sent)), Some(expected))
                    if sent == expected || !is_text && whole(&sent) == expected =>
                {
                    continue;
                }
                _ => "does not match the body",
            };
            let header = &mirror.header;
            let argument = mirror.path.join(".");
            return Err(RpcError::new(
                RpcError::HEADER_MISMATCH,
                format!("Header mismatch: {header}, which mirrors `{argument}`, {fault}"),
            ));
        }
        Ok(())
    }

    /// `path` is `None` once the walk has left the chain of `properties`.
    fn collect(&mut self, schema: &Value, path: Option<&[String]>) -> Result<(), String> {
        if let Some(list) = schema.as_array() {
            return list.iter().try_for_each(|item| self.collect(item, None));
        }
        for (keyword, value) in schema.as_object().into_iter().flatten() {
            match keyword.as_str() {
                ANNOTATION => self.add(value, &schema["type"], path)?,
                "const" | "default" | "enum" | "examples" => {}
                "properties" | "patternProperties" | "dependentSchemas" | "$defs"
                | "definitions" => {
                    for (name, schema) in value.as_object().into_iter().flatten() {
                        let path = path.filter(|_| keyword == "properties");
                        let path = path.map(|path| [path, std::slice::from_ref(name)].concat());
                        self.collect(schema, path.as_deref())?;
                    }
                }
                _ => self.collect(value, None)?,
            }
        }
        Ok(())
    }

    fn add(&mut self, name: &Value, kind: &Value, path: Option<&[String]>) -> Result<(), String> {
        let fault = |reason: &str| format!("{ANNOTATION} {name} {reason}");
        let path = path
            .filter(|path| !path.is_empty())
            .ok_or_else(|| fault("is not on a property reached through `properties` alone"))?;
        let header = name
            .as_str()
            .filter(|name| !name.is_empty())
            .and_then(|name| HeaderName::try_from(format!("mcp-param-{name}")).ok())
            .ok_or_else(|| fault("is not a valid header name"))?;
        let kinds = kind
            .as_array()
            .map_or(std::slice::from_ref(kind), Vec::as_slice);
        let primitive = |kind: &Value| kind == "string" || kind == "integer" || kind == "boolean";
        if !kinds.iter().any(primitive) || !kinds.iter().all(|k| primitive(k) || k == "null") {
            return Err(fault("is not on a string, integer or boolean"));
        }
        if self.mirrors.iter().any(|known| known.header == header) {
            return Err(fault("is used twice"));
        }
        let path = path.to_vec();
        self.mirrors.push(Mirror { header, path });
        Ok(())
    }
}

impl Mirror {
    fn value(&self, arguments: Option<&RawJson>) -> Option<RawJson> {
        let mut path = self.path.iter();
        path.try_fold(arguments?.clone(), |value, key| value.member(key))
    }
}

/// How a value reads in a header; `None` for those that are not mirrored.
fn as_text(value: &RawJson) -> Option<Cow<'_, str>> {
    match value.as_bytes().first()? {
        b'"' => value.to_text(),
        b'n' | b'[' | b'{' => None,
        _ => std::str::from_utf8(value.as_bytes())
            .ok()
            .map(whole)
            .map(Cow::Borrowed),
    }
}

/// `42.0` is the integer `42`.
fn whole(number: &str) -> &str {
    match number.split_once('.') {
        Some((whole, fraction)) if fraction.bytes().all(|digit| digit == b'0') => whole,
        _ => number,
    }
}
