//! A tool's result, and the claims that tests make about it.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use crate::{assert_mentions, http};

/// One tool result. Indexing gives the fields of its JSON object.
pub struct Reply {
    /// The object in the first content block.
    pub object: Value,
    /// That block's text.
    pub raw: String,
    /// MCP's `isError`.
    pub is_error: bool,
    /// The media type and bytes of each image block.
    pub images: Vec<(String, Vec<u8>)>,
}

impl Reply {
    #[track_caller]
    pub(crate) fn new(result: &Value) -> Self {
        assert_eq!(result.get("structuredContent"), None, "hosts would drop the content blocks");
        let blocks = result["content"].as_array().expect("content blocks");
        let text = blocks[0]["text"].as_str().expect("a text block first");
        let image = |block: &Value| {
            let bytes = BASE64_STANDARD.decode(block["data"].as_str().expect("an image block"));
            (block["mimeType"].as_str().expect("a media type").into(), bytes.expect("base64"))
        };
        // As ClawQL's tool does, `sandbox_exec` refuses bad arguments in plain text.
        let refusal =
            text.starts_with("MCP error").then(|| json!({"success": false, "error": text}));
        Self {
            object: refusal.unwrap_or_else(|| serde_json::from_str(text).expect(text)),
            raw: text.into(),
            is_error: result["isError"] == true,
            images: blocks[1..].iter().map(image).collect(),
        }
    }

    /// A field that must be text.
    #[track_caller]
    pub fn text(&self, field: &str) -> &str {
        self[field].as_str().unwrap_or_else(|| panic!("no {field} in {self}"))
    }

    /// Asserts that the code succeeded, and returns its stdout.
    #[track_caller]
    pub fn ok(&self) -> &str {
        assert!(!self.is_error && self["success"] == true && self["exitCode"] == 0, "{self}");
        self.text("stdout")
    }

    /// Asserts that it is a page of a job that goes on, and returns its stdout.
    #[track_caller]
    pub fn running(&self) -> &str {
        assert!(!self.is_error && self["success"] == true && self["running"] == true, "{self}");
        assert!(self["jobId"].is_string() && self.object.get("exitCode").is_none(), "{self}");
        self.text("stdout")
    }

    /// Asserts that the cell succeeded, and returns its value.
    #[track_caller]
    pub fn value(&self) -> Option<&str> {
        self.ok();
        self["value"].as_str()
    }

    /// Asserts that the code ran and failed, with all of `words` in its stderr.
    #[track_caller]
    pub fn failed(&self, words: &[&str]) -> &Self {
        assert!(!self.is_error && self["success"] == false && self["exitCode"] != 0, "{self}");
        assert_mentions(self.text("stderr"), words);
        self
    }

    /// Asserts that the call could not be run, with all of `words` in its `error`.
    #[track_caller]
    pub fn refused(&self, words: &[&str]) -> &Self {
        assert!(self.is_error && self["success"] != true, "not refused: {self}");
        assert_mentions(self.text("error"), words);
        self
    }

    /// Asserts that `sandbox_exec` could not run the code, which it reports without `isError`.
    #[track_caller]
    pub fn not_run(&self, words: &[&str]) -> &Self {
        assert!(!self.is_error && self["success"] == false && self["exitCode"] == -1, "{self}");
        assert_mentions(self.text("error"), words);
        self
    }

    /// The kinds of its notices.
    pub fn notices(&self) -> Vec<&str> {
        let notices = self["notices"].as_array().into_iter().flatten();
        notices.map(|notice| notice["kind"].as_str().expect("a kind")).collect()
    }

    /// Asserts a notice of this kind, with all of `words` in its message.
    #[track_caller]
    pub fn noticed(&self, kind: &str, words: &[&str]) -> &Self {
        let position = self.notices().iter().position(|found| *found == kind);
        let notice = &self["notices"][position.unwrap_or_else(|| panic!("no {kind} in {self}"))];
        assert_mentions(notice["message"].as_str().expect("a message"), words);
        self
    }

    /// Asserts that it has no notices.
    #[track_caller]
    pub fn quiet(&self) -> &Self {
        assert!(self.object.get("notices").is_none(), "unexpected notices: {self}");
        self
    }

    /// The bytes behind an export's link.
    #[track_caller]
    pub fn download(&self) -> Vec<u8> {
        let response = http().get(self.text("url")).send().expect("an answer");
        assert_eq!(response.status(), 200, "{self}");
        response.bytes().expect("a whole body").into()
    }
}

impl std::ops::Index<&str> for Reply {
    type Output = Value;

    fn index(&self, field: &str) -> &Value {
        &self.object[field]
    }
}

impl std::fmt::Display for Reply {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        let object = format!("{:#}", self.object);
        write!(formatter, "isError: {}, {object:.4000}", self.is_error)
    }
}
