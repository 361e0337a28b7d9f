//! What crosses a contract: raw JSON, with accessors for the few fields that routing reads.

/// Gives a payload the ways out of it to its [`RawObject`](crate::RawObject), by default its `json` field.
macro_rules! raw_payload {
    ($name:ident) => {
        raw_payload!($name, |payload| payload.json, payload.json);
    };
    ($name:ident, |$payload:ident| $json:expr) => {
        raw_payload!($name, |$payload| $json, $json.clone());
    };
    ($name:ident, |$payload:ident| $json:expr, $owned:expr) => {
        impl $name {
            /// Every member, as it arrived.
            pub fn json(&self) -> &$crate::RawObject {
                let $payload = self;
                &$json
            }
        }

        impl From<$name> for $crate::RawObject {
            fn from($payload: $name) -> Self {
                $owned
            }
        }

        impl serde::Serialize for $name {
            fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                self.json().serialize(serializer)
            }
        }
    };
}

mod arguments;
mod outcome;
mod progress;
mod result;
mod spec;

pub use arguments::Arguments;
pub use outcome::{InputRequest, InputRequired, Outcome};
pub use progress::Progress;
pub use result::ToolResult;
pub use spec::{PromptSpec, ResourceSpec, ResourceTemplate, SkillSpec, ToolSpec};
