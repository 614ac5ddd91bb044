//! The holders of `serve`'s personal tokens: a file for each, in the data directory.

use std::path::PathBuf;
use std::{fs, io};

use sandbridge_protocol::User;
use sandbridge_service::team::{Member, Roster};

use crate::atomic;
use crate::data_dir::TEAM;
use crate::machine::Machine;
use crate::platform::log;

pub struct DiskRoster<'a>(pub &'a Machine);

impl DiskRoster<'_> {
    pub fn has(&self, user: &User) -> bool {
        user.is_operator() || self.members().is_ok_and(|all| all.iter().any(|it| it.user == *user))
    }

    fn directory(&self) -> io::Result<PathBuf> {
        TEAM.open(&self.0.config, &self.0.grants)
            .map_err(|error| io::Error::other(format!("{error:#}")))
    }
}

impl Roster for DiskRoster<'_> {
    /// Reads every member's file. A damaged file is skipped, so it locks out only its own member.
    fn members(&self) -> io::Result<Vec<Member>> {
        let mut members = Vec::new();
        if !TEAM.exists(&self.0.config) {
            return Ok(members);
        }
        for entry in self.directory()?.read_dir()? {
            let path = entry?.path();
            if path.extension().is_some_and(|extension| extension == "json") {
                match serde_json::from_slice::<Member>(&fs::read(&path)?) {
                    // The file's name must match, since a copy under another name would survive the user's revocation.
                    Ok(member) if path.ends_with(file_name(&member.user)) => {
                        members.push(member);
                    }
                    _ => log(format_args!(
                        "{} is not a member's record, and is ignored",
                        path.display()
                    )),
                }
            }
        }
        Ok(members)
    }

    fn put(&self, member: &Member) -> io::Result<()> {
        atomic::replace(
            &self.directory()?.join(file_name(&member.user)),
            &serde_json::to_vec(member)?,
        )
    }

    fn remove(&self, user: &User) -> io::Result<()> {
        atomic::remove(&self.directory()?.join(file_name(user)))
    }
}

fn file_name(user: &User) -> String {
    format!("{user}.json")
}
