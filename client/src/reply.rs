//! Reads replies in bounded memory, and turns the bad ones into errors.

use std::time::Duration;

use reqwest::header::{CONTENT_TYPE, RETRY_AFTER};
use reqwest::{Response, StatusCode};
use sandbridge_protocol::Failure;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::Error;

const MAX_ERROR: usize = 64 << 10;
const EXCERPT_CHARACTERS: usize = 4000;

pub async fn successful(mut response: Response) -> Result<Response, Error> {
    let status = response.status();
    if status.is_success() {
        return Ok(response);
    }
    let retry_after =
        response.headers().get(RETRY_AFTER).and_then(|value| value.to_str().ok()?.parse().ok());
    let bytes = start_of(&mut response, MAX_ERROR).await.unwrap_or_default();
    let body = serde_json::from_slice::<Value>(&bytes).ok();
    let said = body.as_ref().and_then(|body| body["error"].as_str());
    let message = said.map_or_else(|| format!("HTTP {}", status.as_u16()), str::to_owned);
    Err(match (status, body.as_ref().map(Failure::deserialize)) {
        (StatusCode::UNAUTHORIZED, _) => Error::Unauthorized,
        (StatusCode::TOO_MANY_REQUESTS, _) => {
            Error::Busy { message, retry_after: retry_after.map(Duration::from_secs) }
        }
        (_, Some(Ok(failure))) => Error::Failed(failure),
        (StatusCode::NOT_FOUND, _) => Error::Unsupported,
        (_, Some(Err(_))) => Error::Status { status: status.as_u16(), message },
        (_, None) => not_json(status, &bytes),
    })
}

pub async fn of_type(mut response: Response, content_type: &str) -> Result<Response, Error> {
    if response
        .headers()
        .get(CONTENT_TYPE)
        .is_some_and(|given| given.as_bytes().starts_with(content_type.as_bytes()))
    {
        return Ok(response);
    }
    Err(not_json(response.status(), &start_of(&mut response, MAX_ERROR).await?))
}

pub async fn json<T: DeserializeOwned>(mut response: Response, limit: usize) -> Result<T, Error> {
    let bytes = start_of(&mut response, limit).await?;
    if bytes.len() > limit {
        return Err(Error::ReplyTooLarge(limit));
    }
    serde_json::from_slice(&bytes).map_err(|_| not_json(response.status(), &bytes))
}

/// Reads to the end, or until more than `limit` bytes have come.
async fn start_of(response: &mut Response, limit: usize) -> Result<Vec<u8>, Error> {
    let mut bytes = Vec::new();
    while bytes.len() <= limit
        && let Some(chunk) = response.chunk().await?
    {
        bytes.extend_from_slice(&chunk);
    }
    Ok(bytes)
}

fn not_json(status: StatusCode, bytes: &[u8]) -> Error {
    let excerpt = String::from_utf8_lossy(bytes).chars().take(EXCERPT_CHARACTERS).collect();
    Error::NotJson { status: status.as_u16(), excerpt }
}
