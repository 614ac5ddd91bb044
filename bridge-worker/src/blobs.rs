//! Stored files, in R2.

use std::io;

use async_trait::async_trait;
use bytes::BytesMut;
use futures::TryStreamExt;
use sandbridge_protocol::User;
use sandbridge_service::Body;
use sandbridge_service::platform::{Blob, Blobs, Label};
use worker::{Bucket, Env, MultipartUpload, ResponseBody};

use crate::fleet_request::FleetRequest;
use crate::js;

/// The size of an upload's parts, which is the smallest that R2 allows. R2 takes no stream of unknown length.
const PART: usize = 5 << 20;
/// The custom metadata that holds a [`Label`] as JSON.
const LABEL: &str = "label";

pub struct R2Blobs {
    pub env: Env,
}

pub fn bucket(env: &Env) -> worker::Result<Bucket> {
    env.bucket("FILES")
}

pub async fn list(env: &Env, prefix: &str) -> worker::Result<Vec<(String, u64)>> {
    let bucket = bucket(env)?;
    let mut found = Vec::new();
    let mut cursor = None;
    loop {
        let request = bucket.list().prefix(prefix);
        let page = cursor
            .into_iter()
            .fold(request, |request, at: String| request.cursor(at))
            .execute()
            .await?;
        found.extend(page.objects().iter().map(|object| (object.key(), object.size())));
        cursor = page.cursor().filter(|_| page.truncated());
        if cursor.is_none() {
            return Ok(found);
        }
    }
}

#[async_trait(?Send)]
impl Blobs for R2Blobs {
    async fn put(&self, key: &str, label: &Label, body: Body) -> io::Result<()> {
        // The deletion is scheduled first, so that no crash can leave a file that nothing will delete.
        if let Some(at) = label.expires_at {
            FleetRequest::DeleteBlob { key: key.to_owned(), at }
                .send::<()>(&self.env)
                .await
                .map_err(io::Error::other)?;
        }
        let bucket = bucket(&self.env).map_err(js::error)?;
        let metadata = [(LABEL.to_owned(), serde_json::to_string(label)?)];
        let mut parts = Parts { body, held: BytesMut::new() };
        let first = parts.next().await?;
        if first.len() < PART {
            return bucket
                .put(key, first)
                .custom_metadata(metadata)
                .execute()
                .await
                .map(drop)
                .map_err(js::error);
        }
        let upload = bucket
            .create_multipart_upload(key)
            .custom_metadata(metadata)
            .execute()
            .await
            .map_err(js::error)?;
        match parts.upload(&upload, first).await {
            Ok(uploaded) => upload.complete(uploaded).await.map(drop).map_err(js::error),
            Err(error) => {
                let _ = upload.abort().await;
                Err(error)
            }
        }
    }

    async fn get(&self, key: &str) -> io::Result<Option<Blob>> {
        let object =
            bucket(&self.env).map_err(js::error)?.get(key).execute().await.map_err(js::error)?;
        let Some(object) = object else { return Ok(None) };
        let metadata = object.custom_metadata().map_err(js::error)?;
        let label = serde_json::from_str(metadata.get(LABEL).map_or("", String::as_str)).map_err(
            |error| io::Error::new(io::ErrorKind::InvalidData, format!("its label: {error}")),
        )?;
        let body = match object
            .body()
            .map(worker::ObjectBody::response_body)
            .transpose()
            .map_err(js::error)?
        {
            Some(ResponseBody::Stream(stream)) => js::from_stream(Some(stream)),
            _ => Body::empty(),
        };
        Ok(Some(Blob { label, size: object.size(), body: body.exactly(object.size()) }))
    }

    async fn delete(&self, key: &str) -> io::Result<()> {
        bucket(&self.env).map_err(js::error)?.delete(key).await.map_err(js::error)
    }

    async fn list(&self, prefix: &str) -> io::Result<Vec<(String, u64)>> {
        list(&self.env, prefix).await.map_err(js::error)
    }

    async fn charge(&self, user: &User, key: &str, size: u64, until: u64) -> io::Result<u64> {
        let charge = FleetRequest::Charge { user: user.clone(), key: key.to_owned(), size, until };
        charge.send(&self.env).await.map_err(io::Error::other)
    }
}

/// Splits a body into the parts of a multipart upload.
struct Parts {
    body: Body,
    held: BytesMut,
}

impl Parts {
    /// Returns the next part. Only the last is shorter than `PART`, and after that the parts are empty.
    async fn next(&mut self) -> io::Result<Vec<u8>> {
        while self.held.len() < PART {
            let Some(chunk) = self.body.try_next().await? else {
                self.body = Body::empty();
                break;
            };
            self.held.extend_from_slice(&chunk);
        }
        let rest = BytesMut::from(&self.held[self.held.len().min(PART)..]);
        self.held.truncate(PART);
        Ok(std::mem::replace(&mut self.held, rest).into())
    }

    async fn upload(
        &mut self,
        upload: &MultipartUpload,
        first: Vec<u8>,
    ) -> io::Result<Vec<worker::UploadedPart>> {
        let mut part = first;
        let mut uploaded = Vec::new();
        while !part.is_empty() {
            let number =
                u16::try_from(uploaded.len() + 1).map_err(|_| io::ErrorKind::FileTooLarge)?;
            uploaded.push(upload.upload_part(number, part).await.map_err(js::error)?);
            part = self.next().await?;
        }
        Ok(uploaded)
    }
}
