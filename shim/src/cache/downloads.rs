//! The mirror's downloads, one in each file: a line of JSON, the bytes, and a CRC-32 of both.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom};
use std::ops::Range;
use std::path::PathBuf;
use std::pin::Pin;
use std::rc::Rc;

use async_trait::async_trait;
use crc32fast::Hasher;
use futures::{StreamExt, stream};
use sandbridge_service::Body;
use sandbridge_service::mirror::{CacheMetadata, CachedDownload, DownloadCache};
use tokio::io::{AsyncReadExt, AsyncWriteExt, BufWriter};

use super::{DOWNLOADS, OpenCache, Partial, mark_used};
use crate::body::{CHUNK, streamed_file};

const CHECK_SIZE: u64 = 4;

pub struct Downloads(pub Rc<OpenCache>);

#[async_trait(?Send)]
impl DownloadCache for Downloads {
    async fn open(&self, key: &str) -> Option<CachedDownload> {
        let path = self.0.cache.path_of(DOWNLOADS, key);
        let file = File::open(&path).ok()?;
        let checking = self.0.blocking(move |cache| {
            let found = check(&file).inspect_err(|_| _ = cache.discard(&path))?;
            mark_used(&file);
            Ok((file, found))
        });
        let (mut file, (metadata, bytes)) = checking.await.ok()?;
        let read =
            move |span: Range<u64>| match file.seek(SeekFrom::Start(bytes.start + span.start)) {
                Ok(_) => streamed_file(tokio::fs::File::from_std(file).take(span.end - span.start)),
                Err(error) => Body::streamed(stream::iter([Err(error)])),
            };
        Some(CachedDownload { metadata, size: bytes.end - bytes.start, read: Box::new(read) })
    }

    fn keep(&self, key: &str, metadata: &CacheMetadata, body: Body) -> Body {
        let Ok(draft) = Draft::begin(&self.0, key, metadata) else { return body };
        Body::streamed(
            stream::unfold((body.peekable(), Some(draft)), async |(mut body, mut draft)| {
                let chunk = body.next().await?;
                // If a write fails, as on a full disk, the draft is dropped and the download goes on uncached.
                let is_written = match (&chunk, &mut draft) {
                    (Ok(bytes), Some(draft)) => draft.write(bytes).await.is_ok(),
                    _ => false,
                };
                draft = draft.filter(|_| is_written);
                // The draft is committed before the last chunk is passed on, since the reader may then hang up.
                if draft.is_some() && Pin::new(&mut body).peek().await.is_none() {
                    let _ = draft.take()?.commit().await;
                }
                Some((chunk, (body, draft)))
            })
            .fuse(),
        )
    }
}

/// Verifies a cached file's checksum. Returns its metadata, and the range of the file that holds the download.
fn check(file: &File) -> io::Result<(CacheMetadata, Range<u64>)> {
    let end = file.metadata()?.len().saturating_sub(CHECK_SIZE);
    let mut reader = BufReader::with_capacity(CHUNK, file.take(end));
    let mut hash = Hasher::new();
    let mut line = Vec::new();
    reader.by_ref().take(CHUNK as u64).read_until(b'\n', &mut line)?;
    hash.update(&line);
    while let chunk @ [_, ..] = reader.fill_buf()? {
        let length = chunk.len();
        hash.update(chunk);
        reader.consume(length);
    }
    let mut stated = [0; 4];
    reader.into_inner().into_inner().read_exact(&mut stated)?;
    if stated != hash.finalize().to_le_bytes() {
        return Err(io::ErrorKind::InvalidData.into());
    }
    Ok((serde_json::from_slice(&line)?, line.len() as u64..end))
}

/// A download that is being written to the cache. Dropping it before `commit` deletes the file.
struct Draft {
    open: Rc<OpenCache>,
    file: BufWriter<tokio::fs::File>,
    partial: Partial,
    destination: PathBuf,
    hash: Hasher,
    room: u64,
}

impl Draft {
    fn begin(open: &Rc<OpenCache>, key: &str, metadata: &CacheMetadata) -> io::Result<Self> {
        let partial = open.cache.partial()?;
        let mut file = File::create_new(partial.entry())?;
        let mut hash = Hasher::new();
        let line = serde_json::to_string(metadata)? + "\n";
        io::Write::write_all(&mut file, line.as_bytes())?;
        hash.update(line.as_bytes());
        Ok(Self {
            open: Rc::clone(open),
            file: BufWriter::with_capacity(CHUNK, file.into()),
            partial,
            destination: open.cache.path_of(DOWNLOADS, key),
            hash,
            room: open.cache.limit,
        })
    }

    async fn write(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.room = self.room.checked_sub(bytes.len() as u64).ok_or(io::ErrorKind::FileTooLarge)?;
        self.hash.update(bytes);
        self.file.write_all(bytes).await
    }

    async fn commit(mut self) -> io::Result<()> {
        self.file.write_u32_le(self.hash.finalize()).await?;
        self.file.flush().await?;
        std::fs::rename(self.partial.entry(), &self.destination)?;
        self.open.note_growth();
        Ok(())
    }
}
