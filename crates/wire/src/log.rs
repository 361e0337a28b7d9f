//! The levels of MCP's log messages.

/// The least severe first.
pub const LEVELS: [&str; 8] = [
    "debug",
    "info",
    "notice",
    "warning",
    "error",
    "critical",
    "alert",
    "emergency",
];

/// A level's place among [`LEVELS`], so that the more severe is the greater.
pub fn severity(level: &str) -> Option<usize> {
    LEVELS.iter().position(|&known| known == level)
}
