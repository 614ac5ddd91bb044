//! JSON messages on stdio, one to a line.

use std::io;

use serde_json::{Map, Value};
use tokio::io::{AsyncBufRead, AsyncBufReadExt, AsyncReadExt, AsyncWriteExt};
use tokio::sync::mpsc;

pub enum Line {
    Whole(Vec<u8>),
    /// The start of a line that is over the limit. The rest has been skipped.
    TooLong(Vec<u8>),
    End,
}

pub async fn read_line(input: &mut (impl AsyncBufRead + Unpin), limit: u64) -> io::Result<Line> {
    let mut read = async |line: &mut Vec<u8>| {
        let length = (&mut *input).take(limit).read_until(b'\n', line).await?;
        io::Result::Ok((length as u64) < limit || line.ends_with(b"\n"))
    };
    let mut line = Vec::new();
    if read(&mut line).await? {
        return Ok(if line.is_empty() { Line::End } else { Line::Whole(line) });
    }
    while !read(&mut Vec::new()).await? {}
    Ok(Line::TooLong(line))
}

/// The id of a message that cannot be read whole, so that its sender need not wait for a timeout.
pub fn id_in(broken: &[u8]) -> Value {
    outline(broken).remove("id").unwrap_or_default()
}

/// The fields of a message, as far as they can be read. Only `id` has its value.
pub fn outline(broken: &[u8]) -> Map<String, Value> {
    struct Finder<'a>(&'a mut Map<String, Value>);

    impl<'de> serde::de::Visitor<'de> for Finder<'_> {
        type Value = ();

        fn expecting(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
            formatter.write_str("a message")
        }

        fn visit_map<A: serde::de::MapAccess<'de>>(self, mut fields: A) -> Result<(), A::Error> {
            while let Some(key) = fields.next_key::<String>()? {
                if key == "id" {
                    self.0.insert(key, fields.next_value()?);
                } else {
                    self.0.insert(key, Value::Null);
                    fields.next_value::<serde::de::IgnoredAny>()?;
                }
            }
            Ok(())
        }
    }

    let mut found = Map::new();
    let _ = serde::Deserializer::deserialize_map(
        &mut serde_json::Deserializer::from_slice(broken),
        Finder(&mut found),
    );
    found
}

pub async fn write(mut outbox: mpsc::Receiver<Value>) -> io::Result<()> {
    let mut stdout = tokio::io::stdout();
    let mut messages = Vec::new();
    while outbox.recv_many(&mut messages, 16).await > 0 {
        let mut lines = Vec::new();
        for message in messages.drain(..) {
            serde_json::to_writer(&mut lines, &message)?;
            lines.push(b'\n');
        }
        stdout.write_all(&lines).await?;
        stdout.flush().await?;
    }
    Ok(())
}

#[test]
fn a_broken_message_gives_up_its_id_if_it_has_one() {
    assert_eq!(id_in(br#"{"params": {"id": 1, "code": "\ud800"}, "id": 7}"#), 7);
    assert_eq!(id_in(br#"{"id": "first", "params": {"code": "cut sh"#), "first");
    assert_eq!(id_in(br#"{"params": {"id": 1}}"#), Value::Null);
}
