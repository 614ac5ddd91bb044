//! Reads an `.mcp.json`.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::{Result, bail};
use serde::Deserialize;
use serde_json::Value;

const USUAL_TIMEOUT: Duration = Duration::from_mins(1);

/// One server's settings, with variables expanded. It has no `Debug`, since it holds credentials.
pub struct Entry {
    pub transport: Transport,
    pub timeout: Duration,
}

pub enum Transport {
    Stdio { command: String, args: Vec<String>, env: BTreeMap<String, String> },
    Http { url: String, headers: BTreeMap<String, String> },
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct File {
    mcp_servers: BTreeMap<String, Value>,
}

/// One server's entry as the file has it, before it is checked and its variables are expanded.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Written {
    r#type: Option<String>,
    command: Option<String>,
    args: Vec<String>,
    env: BTreeMap<String, String>,
    url: Option<String>,
    headers: BTreeMap<String, String>,
    timeout: u64,
}

/// Parses the file into its servers, by name. A faulty entry becomes an error for that server alone.
pub fn parse(
    text: &str,
    variable: impl Fn(&str) -> Option<String>,
) -> Result<BTreeMap<String, Result<Entry>>> {
    let servers = serde_json::from_str::<File>(text)?.mcp_servers;
    Ok(servers
        .into_iter()
        .filter(|(_, written)| written["disabled"] != true)
        .map(|(name, written)| (name, entry(&written, &variable)))
        .collect())
}

fn entry(written: &Value, variable: &impl Fn(&str) -> Option<String>) -> Result<Entry> {
    // Serde's error is not passed on, since it would quote the value and the sandbox reads the message.
    let Ok(written) = Written::deserialize(written) else {
        bail!(
            "in its entry, command, args, env, url and headers must hold strings, and timeout a whole number"
        );
    };
    let one = |text: String| expand(&text, variable);
    let all = |map: BTreeMap<String, String>| {
        map.into_iter().map(|(key, value)| Ok((key, one(value)?))).collect::<Result<_>>()
    };
    let transport = match (written.r#type.as_deref(), written.command, written.url) {
        (None | Some("stdio"), Some(command), _) => {
            let args = written.args.into_iter().map(one).collect::<Result<_>>()?;
            Transport::Stdio { command: one(command)?, args, env: all(written.env)? }
        }
        (None | Some("http" | "streamable-http"), _, Some(url)) => {
            Transport::Http { url: one(url)?, headers: all(written.headers)? }
        }
        (Some(kind @ ("sse" | "ws")), ..) => {
            bail!("its type is {kind}; only stdio and http servers can be called")
        }
        _ => bail!("its entry needs a command, or the type http and a url"),
    };
    let timeout =
        if written.timeout < 1000 { USUAL_TIMEOUT } else { Duration::from_millis(written.timeout) };
    Ok(Entry { transport, timeout })
}

/// Replaces each `${NAME}` and `${NAME:-default}`.
fn expand(mut text: &str, variable: impl Fn(&str) -> Option<String>) -> Result<String> {
    let mut expanded = String::new();
    while let Some((before, rest)) = text.split_once("${")
        && let Some((reference, after)) = rest.split_once('}')
    {
        let value = match reference.split_once(":-") {
            Some((name, default)) => {
                variable(name).filter(|value| !value.is_empty()).or(Some(default.to_owned()))
            }
            None => variable(reference),
        };
        let Some(value) = value else {
            bail!("it needs the variable {reference}, which is not set")
        };
        expanded.extend([before, &value]);
        text = after;
    }
    Ok(expanded + text)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn only_braced_references_expand() {
        let variable = |name: &str| (name == "A").then(|| "a".to_owned());
        assert_eq!(expand("${A} $A ${B:-b} ${A:-x} ${A", variable).unwrap(), "a $A b a ${A");
        assert!(expand("${B}", variable).is_err());
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn a_value_is_never_expanded_again(value in "[${}:aé-]{0,12}", around in "[}:aé-]{0,6}") {
            let expanded = expand(&format!("{around}${{A}}{around}"), |_| Some(value.clone())).unwrap();
            prop_assert_eq!(expanded, format!("{around}{value}{around}"));
        }
    }
}
