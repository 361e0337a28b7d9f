//! The items that providers list: tools, prompts, resources and resource templates.

use std::sync::Arc;

use crate::{CallError, ErrorKind, RawJson, RawObject};

/// In one allocation, since each list clones and compares every item.
#[derive(Debug, PartialEq, Eq)]
struct Item {
    key: Box<str>,
    json: RawObject,
}

impl Item {
    fn new(key: &str, json: RawObject) -> Arc<Self> {
        let key = key.into();
        Arc::new(Self { key, json })
    }
}

/// Defines a listed item that is known by its `$key` member.
macro_rules! listed {
    ($(#[$doc:meta])* $name:ident, $accessor:ident, $key:literal) => {
        $(#[$doc])*
        #[derive(Clone, Debug, PartialEq, Eq)]
        pub struct $name(Arc<Item>);

        raw_payload!($name, |item| item.0.json);

        impl $name {
            #[doc = concat!("The `", $key, "` member.")]
            pub fn $accessor(&self) -> &str {
                &self.0.key
            }

            /// The `description` member.
            pub fn description(&self) -> Option<String> {
                self.json().decode("description")
            }
        }

        #[doc = concat!("Needs a `", $key, "` that is a string and not empty.")]
        impl TryFrom<RawObject> for $name {
            type Error = CallError;

            fn try_from(json: RawObject) -> Result<Self, CallError> {
                match json.decode::<String>($key) {
                    Some(key) if !key.is_empty() => Ok(Self(Item::new(&key, json))),
                    _ => Err(CallError::new(
                        ErrorKind::Protocol,
                        concat!("a listed item has no `", $key, "`"),
                    )),
                }
            }
        }
    };
}

listed!(
    /// An MCP tool definition, with every field that its provider gave it.
    ToolSpec, name, "name"
);
listed!(
    /// An MCP prompt definition, with every field that its provider gave it.
    PromptSpec, name, "name"
);
listed!(
    /// An MCP resource as listed, with every field that its provider gave it.
    ResourceSpec, uri, "uri"
);
listed!(
    /// An MCP resource template, with every field that its provider gave it.
    ResourceTemplate, uri_template, "uriTemplate"
);
listed!(
    /// An entry of the Skills extension, known by the URI of its `SKILL.md`.
    SkillSpec, uri, "uri"
);

impl ToolSpec {
    /// A definition with the three usual fields.
    pub fn new(name: &str, description: &str, input_schema: impl Into<RawJson>) -> Self {
        let json = RawObject::new()
            .with("name", name)
            .with("description", description)
            .with("inputSchema", input_schema);
        Self(Item::new(name, json))
    }

    /// The JSON Schema of the arguments.
    pub fn input_schema(&self) -> Option<&RawJson> {
        self.json().get("inputSchema")
    }

    /// One of the boolean `annotations`, such as `destructiveHint`, if it is stated.
    pub fn hint(&self, name: &str) -> Option<bool> {
        self.json().get("annotations")?.to_object()?.decode(name)
    }

    /// Whether it is marked neither read-only nor as not destructive. That is MCP's own default: a
    /// tool that says nothing may do anything.
    pub fn may_be_destructive(&self) -> bool {
        self.hint("destructiveHint") != Some(false) && self.hint("readOnlyHint") != Some(true)
    }

    /// The `toolrail/tags` of its `_meta`, such as an OpenAPI operation's tags.
    pub fn tags(&self) -> Vec<String> {
        let meta = self.json().object("_meta").unwrap_or_default();
        meta.decode("toolrail/tags").unwrap_or_default()
    }

    /// The same definition with `annotations` such as `{"readOnlyHint": true}`.
    #[must_use]
    pub fn with_annotations(self, annotations: impl Into<RawJson>) -> Self {
        let json = self.json().clone().with("annotations", annotations);
        Self(Item::new(self.name(), json))
    }

    /// Equal but for spacing and key order, which differ between a lock file and its server.
    pub(crate) fn means_the_same_as(&self, other: &Self) -> bool {
        let value = |tool: &Self| tool.json().to_json().decode::<serde_json::Value>().ok();
        self == other || value(self).is_some_and(|own| Some(own) == value(other))
    }

    pub(crate) fn renamed(&self, name: &str) -> Self {
        if name == self.name() {
            return self.clone();
        }
        Self(Item::new(name, self.json().clone().with("name", name)))
    }
}

impl PromptSpec {
    pub(crate) fn renamed(&self, name: &str) -> Self {
        Self(Item::new(name, self.json().clone().with("name", name)))
    }
}
