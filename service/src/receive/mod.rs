//! What receives a call: MCP and the HTTP routes.

pub mod json;
pub mod mcp;
pub mod routes;
