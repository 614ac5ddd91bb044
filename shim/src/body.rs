//! Converts HTTP bodies between the service's `Body` and the types of hyper and reqwest.

use std::io;
use std::pin::Pin;
use std::task::{Context, Poll};

use bytes::Bytes;
use futures::{StreamExt, TryStreamExt};
use http_body_util::BodyExt;
use hyper::body::{Frame, Incoming, SizeHint};
use sandbridge_protocol::describe_error;
use sandbridge_service::Body;
use tokio::io::AsyncRead;
use tokio_util::io::ReaderStream;

pub const CHUNK: usize = 256 << 10;

pub fn incoming(body: Incoming) -> Body {
    Body::streamed(
        body.into_data_stream().map_err(|error| io::Error::other(describe_error(&error))),
    )
}

/// Converts the body of a reqwest response. Its errors leave out the URL, which may be a secret.
pub fn received(body: reqwest::Body) -> Body {
    Body::streamed(
        body.into_data_stream()
            .map_err(|error| io::Error::other(describe_error(&error.without_url()))),
    )
}

pub fn streamed_file(file: impl AsyncRead + 'static) -> Body {
    Body::streamed(ReaderStream::with_capacity(file, CHUNK))
}

/// A `Body` in the form that hyper can send.
pub struct Outgoing(pub Body);

impl hyper::body::Body for Outgoing {
    type Data = Bytes;
    type Error = io::Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<io::Result<Frame<Bytes>>>> {
        self.0.poll_next_unpin(context).map_ok(Frame::data)
    }

    fn is_end_stream(&self) -> bool {
        self.size_hint().exact() == Some(0)
    }

    fn size_hint(&self) -> SizeHint {
        match &self.0 {
            Body::Whole(bytes) => SizeHint::with_exact(bytes.len() as u64),
            Body::Streamed(_) => SizeHint::new(),
        }
    }
}
