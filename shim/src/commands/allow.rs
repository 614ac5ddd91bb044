//! `sandbridge allow`: lets the sandboxes of the current directory reach a host, with no restart.

use anyhow::{Result, anyhow, ensure};
use clap::Args;
use sandbridge_protocol::Backend;
use sandbridge_service::settings::{AllowedHost, Value};

use super::print;
use crate::allowed::AllowList;
use crate::platform::say;
use crate::settings::{Config, Grants, variable};

#[derive(Args)]
pub struct Arguments {
    /// A host, as `--allow-host` takes it: `api.example.com`, `*.example.com`, `example.com:8443` or `NAME=URL`
    #[arg(value_name = "HOST", required_unless_present = "list")]
    hosts: Vec<String>,
    /// Stop allowing these hosts
    #[arg(long)]
    remove: bool,
    /// Print the hosts that are allowed here
    #[arg(long, conflicts_with_all = ["hosts", "remove"])]
    list: bool,
}

pub fn allow(Arguments { hosts, remove, list }: Arguments, config: &Config) -> Result<()> {
    // In a sandbox this would change only a list of the sandbox's own, and the model would think that it had worked.
    let is_in_sandbox =
        variable("WORKSPACE").is_some() && variable("LOGNAME").is_some_and(|it| it == "sandbox");
    ensure!(!is_in_sandbox, "only the user can allow a host, from outside the sandbox");
    let allowed = AllowList::open(config, &Grants::default())?;
    if list {
        return Ok(allowed.read()?.iter().try_for_each(print)?);
    }
    let pattern_of =
        |rule: &str| AllowedHost::parse(rule).map(|it| it.pattern).map_err(|why| anyhow!(why));
    let directory = &allowed.directory;
    let mut said = Vec::new();
    allowed.change(|rules| {
        for host in &hosts {
            let pattern = pattern_of(host)?;
            let was_there = rules.extract_if(.., |rule| pattern_of(rule).is_ok_and(|it| it == pattern)).count() > 0;
            if remove {
                ensure!(was_there, "{pattern} is not allowed in {directory}. `sandbridge allow --list` shows what is");
                said.push(format!("{pattern} is no longer allowed in {directory}"));
            } else {
                rules.push(host.trim().to_owned());
                said.push(format!("Code that is run from {directory} can now reach {pattern}"));
            }
        }
        Ok(())
    })?;
    if config.chain().backends.first() == Some(&Backend::Bridge) {
        say(
            "note: this is for sandboxes on this machine. A bridge allows only the hosts that its operator has set.",
        );
    }
    Ok(said.iter().try_for_each(print)?)
}
