//! Showing the user a server that runs in a sandbox.

use serde::{Deserialize, Serialize};

use crate::Uuid;

/// Asks for an [`Outcome::url`](crate::Outcome::url) at which the server on `port` can be opened.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Preview {
    pub port: u16,
    /// An id for the preview, set by a caller that serves it itself through `POST /v1/visits`. No link is made then.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub id: Option<Uuid>,
}

impl Preview {
    pub fn new(port: u16) -> Self {
        Self { port, id: None }
    }
}
