//! Why a text is refused.

/// How deep arrays and objects may nest inside one value.
pub const MAX_DEPTH: usize = 512;

/// Why some bytes are not acceptable JSON.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum ScanError {
    /// The bytes are not text.
    #[error("the text is not UTF-8")]
    Encoding,
    /// The text is not JSON from this offset on.
    #[error("invalid JSON at byte {0}")]
    Syntax(usize),
    /// A value nests deeper than [`MAX_DEPTH`].
    #[error("JSON nested more than {MAX_DEPTH} levels deep")]
    Depth,
}
