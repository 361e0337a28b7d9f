//! Reading and writing JSON strings.

use std::borrow::Cow;

/// The text of a JSON string; `None` for any other value.
pub fn read_string(value: &[u8]) -> Option<Cow<'_, str>> {
    let inner = value.strip_prefix(b"\"")?.strip_suffix(b"\"")?;
    if !inner.contains(&b'\\') {
        return std::str::from_utf8(inner).ok().map(Cow::Borrowed);
    }
    serde_json::from_slice(value).ok().map(Cow::Owned)
}

/// Appends `text` as a JSON string.
pub fn write_string(out: &mut Vec<u8>, text: &str) {
    let escaped = |byte: u8| (byte < 0x20) | (byte == b'"') | (byte == b'\\');
    if text.bytes().fold(false, |any, byte| any | escaped(byte)) {
        // Neither a string nor a vector can make this fail.
        let _ = serde_json::to_writer(out, text);
    } else {
        out.push(b'"');
        out.extend_from_slice(text.as_bytes());
        out.push(b'"');
    }
}

/// The string that `text` starts with, if it is one of those that every MCP call holds.
pub(crate) fn common_word(text: &[u8]) -> Option<&'static str> {
    let rest = text.strip_prefix(b"\"")?;
    // Not a loop over a list: a comparison with a literal takes a few instructions, and no call.
    macro_rules! first_of {
        ($($word:literal),*) => {{
            $(if rest.starts_with(concat!($word, '"').as_bytes()) {
                return Some($word);
            })*
            None
        }};
    }
    match rest.first()? {
        b'_' => first_of!("_meta"),
        b'2' => first_of!("2026-07-28"),
        b'a' => first_of!("arguments"),
        b'c' => first_of!("content"),
        b'i' => first_of!(
            "id",
            "isError",
            "io.modelcontextprotocol/protocolVersion",
            "io.modelcontextprotocol/clientCapabilities",
            "io.modelcontextprotocol/clientInfo",
            "io.modelcontextprotocol/serverInfo"
        ),
        b'j' => first_of!("jsonrpc"),
        b'm' => first_of!("method"),
        b'n' => first_of!("name"),
        b'p' => first_of!("params", "progressToken"),
        b'r' => first_of!("result", "resultType"),
        b's' => first_of!("structuredContent"),
        b't' => first_of!("tools/call"),
        _ => None,
    }
}

/// The text of a scanned string.
pub(crate) fn word(quoted: &[u8]) -> String {
    let inner = quoted
        .get(1..quoted.len().saturating_sub(1))
        .unwrap_or_default();
    // Half a surrogate pair is valid JSON but no Rust string: it is kept as its escape's letters.
    let text = read_string(quoted).unwrap_or_else(|| String::from_utf8_lossy(inner));
    text.into_owned()
}
