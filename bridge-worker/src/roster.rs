//! The holders of personal tokens, in a table of the `Fleet` object.

use std::io;

use sandbridge_protocol::User;
use sandbridge_service::team::{Member, Roster};
use serde::Deserialize;
use worker::{SqlStorage, SqlStorageValue};

use crate::js;

/// Creates the table, whose name includes its format's version. Records of format 1 are valid in format 2, and are
/// moved into it.
pub const SCHEMA: &str = "
    CREATE TABLE IF NOT EXISTS members_v2 (name TEXT PRIMARY KEY, record TEXT);
    CREATE TABLE IF NOT EXISTS members_v1 (name TEXT PRIMARY KEY, record TEXT);
    INSERT OR IGNORE INTO members_v2 SELECT * FROM members_v1;
    DROP TABLE members_v1";

pub struct SqlRoster(pub SqlStorage);

impl SqlRoster {
    pub fn has(&self, user: &User) -> io::Result<bool> {
        let one = "SELECT record FROM members_v2 WHERE name = ?";
        Ok(user.is_operator()
            || self.query(one, [user.to_string().into()])?.iter().any(|it| it.user == *user))
    }

    fn query(&self, sql: &str, values: impl Into<Vec<SqlStorageValue>>) -> io::Result<Vec<Member>> {
        #[derive(Deserialize)]
        struct Row {
            record: String,
        }
        let rows = self.0.exec(sql, values.into()).and_then(|rows| rows.to_array::<Row>());
        rows.map_err(js::error)?.iter().map(|row| Ok(serde_json::from_str(&row.record)?)).collect()
    }
}

impl Roster for SqlRoster {
    fn members(&self) -> io::Result<Vec<Member>> {
        self.query("SELECT record FROM members_v2", [])
    }

    fn put(&self, member: &Member) -> io::Result<()> {
        let row = [member.user.to_string().into(), serde_json::to_string(member)?.into()];
        self.query("REPLACE INTO members_v2 VALUES (?, ?)", row).map(drop)
    }

    fn remove(&self, user: &User) -> io::Result<()> {
        self.query("DELETE FROM members_v2 WHERE name = ?", [user.to_string().into()]).map(drop)
    }
}
