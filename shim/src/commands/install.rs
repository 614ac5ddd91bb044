//! `sandbridge install`.

use std::path::Path;
use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use clap::{Args, ValueEnum};
use sandbridge_protocol::{Backend, Outcome};
use sandbridge_service::Settings;
use sandbridge_service::mcp::Tool;
use sandbridge_service::settings::Declaration;
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::process::Command;

use super::print;
use crate::mcp_hosts::{McpHost, SettingsFile};
use crate::platform::say;
use crate::remote::Connection;
use crate::settings::{Config, Grants, McpSettings, ShimSettings, base_directory};

/// The default `--wait`, in seconds. The most impatient MCP hosts give up on a call after 60.
const WAIT: &str = "45";
const A_WEEK: &str = "604800";
/// The tools that are left out by default, since `execute_command` and the live interpreters do all that they do.
const OVERLAPPING: [Tool; 2] = [Tool::SandboxExec, Tool::ExecuteCode];
/// How long the trial may take. A container's image may have to be pulled first.
const CHECK_TIMEOUT: Duration = Duration::from_mins(15);

#[derive(Args)]
#[command(
    after_help = "Any flag of `sandbridge mcp`, such as --project, is written into the host's settings too."
)]
pub struct Arguments {
    /// Without it, the hosts that are found here are listed
    host: Option<McpHost>,
    /// Show the change, and make none
    #[arg(long, requires = "host")]
    dry_run: bool,
    /// Take Sandbridge out of the host's settings
    #[arg(long, requires = "host")]
    remove: bool,
}

pub async fn install(
    Arguments { host, dry_run, remove }: Arguments,
    config: &Config,
) -> Result<()> {
    let Some(host) = host else { return list() };
    let path = host.file()?;
    let name = host.name();
    let server = if remove { None } else { Some(Server::new(host, config)?) };
    let plan = || {
        let file = SettingsFile::read(host)?;
        let text = match &server {
            Some(server) => Some(file.with(&host.entry(&server.command, &server.arguments))?),
            None => file.without()?,
        };
        anyhow::Ok((file, text))
    };
    let untouched = || format!("{} was left as it is", path.display());
    if let Some(server) = server.as_ref().filter(|_| !dry_run) {
        plan().with_context(untouched)?;
        server.check().await.context("the server does not work").with_context(untouched)?;
    }
    // The file is read again after the check, since a running MCP host may write to it at any time.
    let (file, text) = plan().with_context(untouched)?;
    let path = path.display();
    match (text == file.text, dry_run) {
        (true, _) if remove => print(format_args!("Sandbridge is not in {path}."))?,
        (true, _) => print(format_args!("Sandbridge is in {path} already, just so."))?,
        // The file's own text is never shown, since it may hold tokens.
        (false, true) => match &server {
            Some(server) => {
                let entry =
                    serde_json::to_string_pretty(&host.entry(&server.command, &server.arguments))?;
                print(format_args!(
                    "The server \"sandbridge\" in {path} would be given:\n{entry}"
                ))?;
            }
            None => print(format_args!("The server \"sandbridge\" would be removed from {path}."))?,
        },
        (false, false) => {
            let backup = file.write(text.as_deref()).with_context(untouched)?;
            let done = match &server {
                None => "Removed Sandbridge from",
                Some(Server { is_local: true, .. }) => {
                    "The server starts, and its sandbox works. Added it to"
                }
                Some(_) => "The server starts. Added it to",
            };
            print(format_args!("{done} {path}. Restart {name} for that to take effect."))?;
            backup.iter().try_for_each(|backup| {
                print(format_args!("The earlier file is at {}.", backup.display()))
            })?;
            if let Some(how) = host.how_to_approve().filter(|_| !remove) {
                print(format_args!("{name} may ask before each call. To stop that, {how}."))?;
            }
        }
    }
    server.inspect(|server| server.warn(host, config, &file));
    Ok(())
}

fn list() -> Result<()> {
    let all = McpHost::value_variants().iter().copied();
    for host in all.clone().filter(|host| host.is_found()) {
        let state = match SettingsFile::read(host).and_then(|file| file.has_server()) {
            Ok(true) => "installed".to_owned(),
            Ok(false) => "not installed".to_owned(),
            Err(error) => format!("{error:#}"),
        };
        print(format_args!("{}\t{state}\t{}", host.name(), host.file()?.display()))?;
    }
    if all.clone().any(McpHost::is_found) {
        say("Add Sandbridge to one with `sandbridge install HOST`.");
    } else {
        say(format_args!(
            "No host was found. These can be named all the same: {}.",
            all.map(McpHost::name).collect::<Vec<_>>().join(", ")
        ));
    }
    Ok(())
}

/// The command line that the MCP host is to run.
struct Server {
    command: String,
    arguments: Vec<String>,
    /// Whether its sandboxes are on this machine.
    is_local: bool,
}

impl Server {
    fn new(host: McpHost, config: &Config) -> Result<Self> {
        let tools = Tool::ALL.iter().copied().filter(|tool| !OVERLAPPING.contains(tool));
        let tools = tools.map(Tool::name).collect::<Vec<_>>().join(",");
        let mut arguments = vec!["mcp".to_owned()];
        for (flag, value) in [("wait", WAIT), ("keep-for", A_WEEK), ("tools", &tools)] {
            if config.flags.iter().all(|(given, _)| given.flag() != flag) {
                arguments.extend([format!("--{flag}"), value.to_owned()]);
            }
        }
        for (setting, value) in &config.flags {
            arguments.push(format!("--{}", setting.flag()));
            arguments.extend((!setting.is_switch()).then(|| portable(setting, value)).transpose()?);
        }
        let is_flag = |field| config.flags.iter().any(|(given, _)| given.field == field);
        // The error does not quote the value, in case the user gave the token itself instead of a path.
        let has_token_file = config.shim.token_file.as_ref().is_some_and(|file| file.exists());
        ensure!(has_token_file || !is_flag("token_file"), "--token-file names no file that exists");
        if is_flag("bridge_url") && config.chain().backends == [Backend::Bridge] {
            Connection::new(config.clone()).check_settings()?;
        }
        let command = own_path()?;
        let grants = Grants::resolve(config, Path::new("/"));
        ensure!(
            !grants.is_ok_and(|grants| grants.is_in_writable(Path::new(&command))),
            "sandboxed code could replace {command}, which the host would then run. Install Sandbridge outside \
             the project, as with `uv tool install`"
        );
        if let Some(text) = arguments.iter().chain([&command]).find(|text| host.would_expand(text))
        {
            bail!(
                "{} would take a part of {text:?} for a variable. Use a path without $ or {{",
                host.name()
            );
        }
        Ok(Self { command, arguments, is_local: !is_flag("bridge_url") })
    }

    /// Starts the server as an MCP host would, without this shell's settings, and has a local one run a command.
    async fn check(&self) -> Result<()> {
        let mut command = Command::new(&self.command);
        command
            .args(&self.arguments)
            .args(["--tools", "execute_command", "--keep-for", "0", "--spares", "0"])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        shell_settings().for_each(|name| _ = command.env_remove(name));
        let mut server = command.kill_on_drop(true).spawn()?;
        let method = if self.is_local { "tools/call" } else { "ping" };
        let params = json!({"name": "execute_command", "arguments": {"command": "true"}});
        let request = json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params});
        let mut input = server.stdin.take().context("it has no input")?;
        let mut output = BufReader::new(server.stdout.take().context("it has no output")?);
        // A failed write is ignored. If the server has exited, its stderr says why, and is reported below.
        let _ = input.write_all(format!("{request}\n").as_bytes()).await;
        let mut reply = String::new();
        tokio::time::timeout(CHECK_TIMEOUT, output.read_line(&mut reply)).await??;
        drop(input);
        let said = server.wait_with_output().await?.stderr;
        let result = &serde_json::from_str::<Value>(&reply).unwrap_or_default()["result"];
        ensure!(result.is_object(), "{}", String::from_utf8_lossy(&said).trim());
        let Some(text) = result["content"][0]["text"].as_str() else { return Ok(()) };
        let Outcome { success, error, stderr, .. } = serde_json::from_str(text)?;
        ensure!(success, "{}", error.unwrap_or(stderr));
        Ok(())
    }

    fn warn(&self, host: McpHost, config: &Config, earlier: &SettingsFile) {
        let dropped = dropped_flags(&earlier.arguments(), &self.arguments);
        if !dropped.is_empty() {
            say(format_args!(
                "note: the earlier entry had {}, and this one does not. To keep a flag, give it again.",
                dropped.join(", ")
            ));
        }
        if host.has_plugin() {
            say(
                "note: the Sandbridge plugin is on too, so each tool will be offered twice. Switch the plugin off, or use --remove.",
            );
        }
        let has = |flag: &str| config.flags.iter().any(|(given, _)| given.field == flag);
        if has("bridge_url") && !has("token_file") {
            say(
                "note: no token is written there. Put yours in a file, and add --token-file FILE to this command.",
            );
        }
        let secrets = config.shared.secret.iter().map(|secret| secret.variable.clone());
        let variables = shell_settings().chain(secrets).chain(config.shim.env.clone());
        if let names @ [_, ..] = &variables.collect::<Vec<_>>()[..] {
            say(format_args!(
                "note: a host may not see {}. Only flags are written into its settings.",
                names.join(", ")
            ));
        }
        let caches = [".cache", "Library/Caches"]
            .map(|on_macos| base_directory("XDG_CACHE_HOME", ".cache", on_macos));
        if caches.iter().flatten().any(|cache| Path::new(&self.command).starts_with(cache)) {
            say(
                "note: this program is in a cache, which may be emptied. Keep it with `uv tool install` or `pipx install`, and install again.",
            );
        }
    }
}

/// The flags in `earlier` that `now` lacks, and the values that a list such as `--allow-host` has lost.
fn dropped_flags(earlier: &[String], now: &[String]) -> Vec<String> {
    let now = flags_in(now);
    let declarations =
        [ShimSettings::DECLARATIONS, McpSettings::DECLARATIONS, Settings::DECLARATIONS].concat();
    let is_list = |flag: &str| {
        declarations.iter().any(|it| it.is_list && it.flag() == flag && flag != "tools")
    };
    let describe = |(flag, value): (&str, &str)| {
        if is_list(flag) {
            // What follows a `=` is an address, which may hold a password.
            let shown = value.split('=').next().unwrap_or_default();
            (!now.contains(&(flag, value))).then(|| format!("--{flag} {shown}"))
        } else {
            now.iter().all(|(kept, _)| *kept != flag).then(|| format!("--{flag}"))
        }
    };
    flags_in(earlier).into_iter().filter_map(describe).collect()
}

/// Each flag in `words`, without its dashes, and the word that would be its value.
fn flags_in(words: &[String]) -> Vec<(&str, &str)> {
    let flags = words.iter().enumerate().filter_map(|(index, word)| {
        let flag = word.strip_prefix("--")?;
        let next = words.get(index + 1).map_or("", String::as_str);
        Some(flag.split_once('=').unwrap_or((flag, next)))
    });
    flags.collect()
}

fn shell_settings() -> impl Iterator<Item = String> {
    let names = std::env::vars_os().filter_map(|(name, _)| name.into_string().ok());
    names.filter(|name| name.starts_with("SANDBRIDGE_"))
}

/// `value` as it must be written to mean the same in whichever directory the MCP host starts the server.
fn portable(setting: &Declaration, value: &str) -> Result<String> {
    let has_password = value
        .split("://")
        .skip(1)
        .any(|rest| rest.split('/').next().is_some_and(|host| host.contains('@')));
    ensure!(
        !has_password,
        "--{} holds a user or a password, which does not belong in a host's settings",
        setting.flag()
    );
    let is_program_name = setting.field == "python" && !value.contains('/');
    if setting.is_path() && !is_program_name {
        text_of(&std::path::absolute(value)?)
    } else {
        Ok(value.to_owned())
    }
}

/// The path of this program. A link to it on `PATH` is preferred, since an upgrade may move the file itself.
fn own_path() -> Result<String> {
    let real = std::env::current_exe()?.canonicalize()?;
    let places = std::env::var_os("PATH").unwrap_or_default();
    let mut links = std::env::split_paths(&places).map(|place| place.join("sandbridge"));
    text_of(
        &links
            .find(|link| link.is_absolute() && link.canonicalize().is_ok_and(|it| it == real))
            .unwrap_or(real),
    )
}

fn text_of(path: &Path) -> Result<String> {
    Ok(path.to_str().with_context(|| format!("{} is not UTF-8", path.display()))?.to_owned())
}
