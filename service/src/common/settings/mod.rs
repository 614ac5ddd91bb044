//! Settings, each declared once. A declaration gives a flag, a variable and a line of the manual.

mod hosts;

use std::collections::BTreeSet;
use std::fmt;
use std::path::PathBuf;
use std::time::Duration;

use bytesize::ByteSize;
use http::HeaderName;
use sandbridge_protocol::guest::{Limits, Registries};
use sandbridge_protocol::{Allowance, Conditions, Mode, millis};

pub use hosts::{AllowedHost, Permissions, Secret};

/// One setting, as help and the manual show it.
#[derive(Clone, Copy, Debug)]
pub struct Declaration {
    pub field: &'static str,
    pub help: &'static str,
    pub placeholder: &'static str,
    /// The default value as text, or an empty string if there is none.
    pub default: &'static str,
    pub is_list: bool,
}

impl Declaration {
    /// The flag, without its dashes.
    pub fn flag(&self) -> String {
        self.field.replace('_', "-")
    }

    pub fn variable(&self) -> String {
        variable(self.field)
    }

    pub fn is_switch(&self) -> bool {
        self.placeholder.is_empty()
    }

    pub fn is_path(&self) -> bool {
        ["DIR", "FILE", "PATH"].iter().any(|word| self.placeholder.starts_with(word))
    }

    /// Splits an environment variable's text into values. A blank variable counts as unset.
    pub fn split(&self, text: &str) -> Vec<String> {
        let values = text.split(|character| self.is_list && character == ',').map(str::trim);
        values.filter(|value| !value.is_empty()).map(str::to_owned).collect()
    }

    pub fn read<T: Setting>(&self, mut given: Vec<String>) -> Result<T, String> {
        if given.is_empty() {
            given = self.split(self.default);
        }
        T::from_values(&given).map_err(|reason| format!("{}: {reason}", name(self.field)))
    }
}

fn variable(field: &str) -> String {
    format!("SANDBRIDGE_{}", field.to_uppercase())
}

/// The flag and the variable of the setting `field`, as messages name them.
pub fn name(field: &str) -> String {
    format!("--{} ({})", field.replace('_', "-"), variable(field))
}

/// Declares a struct of settings. Each field reads `name: Type, "PLACEHOLDER" = "default";`.
#[macro_export]
macro_rules! declare_settings {
    ($(#[$meta:meta])* $name:ident {
        $($(#[doc = $help:literal])+ $field:ident: $kind:ty, $placeholder:literal = $default:literal;)*
    }) => {
        $(#[$meta])*
        #[derive(Clone)]
        pub struct $name {
            $($(#[doc = $help])+ pub $field: $kind,)*
        }

        impl $name {
            pub const DECLARATIONS: &[$crate::settings::Declaration] = &[$(
                $crate::declare_settings!(@one $field, $kind, $placeholder, $default, $($help)+)
            ),*];

            /// Parses every setting. `given` returns the user's values for one, or an empty list to use its default.
            pub fn read(
                given: impl Fn(&$crate::settings::Declaration) -> Vec<String>,
            ) -> Result<Self, String> {
                Ok(Self {$($field: {
                    let one = $crate::declare_settings!(@one $field, $kind, $placeholder, $default, $($help)+);
                    one.read(given(&one))?
                },)*})
            }
        }
    };
    (@one $field:ident, $kind:ty, $placeholder:literal, $default:literal, $($help:literal)+) => {
        $crate::settings::Declaration {
            field: stringify!($field),
            help: concat!($($help),+).trim_ascii(),
            placeholder: $placeholder,
            default: $default,
            is_list: <$kind as $crate::settings::Setting>::IS_LIST,
        }
    };
}

declare_settings! {
    /// The settings that the shim and the Worker share. It has no `Debug`: addresses hold passwords.
    Settings {
        /// The longest source that a call may carry.
        max_code_size: Size, "SIZE" = "1MiB";
        /// The longest timeout that a call may ask for.
        max_timeout: Duration, "SECONDS" = "300";
        /// The longest that a job may run. The default is 24 hours locally and 1 hour on the Worker.
        max_job_time: Option<Duration>, "SECONDS" = "";
        /// Jobs running at once in one sandbox.
        max_jobs: u32, "COUNT" = "16";
        /// A call of an `execute_*` tool that gives no `wait` returns a job after this long.
        wait: Option<Duration>, "SECONDS" = "";
        /// The largest upload or export, and on the Worker the largest persistent workspace.
        max_file_size: Size, "SIZE" = "100MB";
        /// Output kept of each stream: its start and its end. The default is 50KB, and over MCP 32,000
        /// characters for a whole result.
        max_output: Option<Size>, "SIZE" = "";
        /// Output kept of each stream of `sandbox_exec`, `POST /exec` and `run`.
        max_exec_output: Size, "SIZE" = "1MiB";
        /// Text kept of a cell's value.
        max_value: Size, "SIZE" = "20KB";
        /// Memory for one sandbox. Except on a bridge, the default is a quarter of the machine's if that is more.
        max_memory: Size, "SIZE" = "1GiB";
        /// Processes and threads in one sandbox. Except on the Worker, the default is 16 for each processor if that is
        /// more, and on Linux at least 1,024.
        max_processes: u32, "COUNT" = "256";
        /// Disk for one sandbox, packages included.
        max_disk: Size, "SIZE" = "2GiB";
        /// Live sandboxes. The default is 256 locally and 20 on the Worker.
        max_sandboxes: Option<u32>, "COUNT" = "";
        /// Live sandboxes of one holder of a personal token.
        max_user_sandboxes: u32, "COUNT" = "10";
        /// One user's stored files and exports together. The default is ten times the largest file.
        max_stored_size: Option<Size>, "SIZE" = "";
        /// A session ends or falls asleep after this long without a call or a job; 0 is never.
        idle_timeout: Duration, "SECONDS" = "600";
        /// How long a session is kept asleep once it is idle or Sandbridge exits; 0 deletes it then.
        keep_for: Duration, "SECONDS" = "0";
        /// Storage for one user's sessions that are kept. At the limit, new ones are not. History may take as much again.
        max_kept_size: Size, "SIZE" = "20GiB";
        /// The most of Python's variables that sleep or a fork saves.
        max_variables_size: Size, "SIZE" = "1GiB";
        /// How long saving them may take, and loading them.
        variables_timeout: Duration, "SECONDS" = "30";
        /// How long a sandbox may take to start, not counting an image's first pull or build.
        start_timeout: Duration, "SECONDS" = "60";
        /// How long installing `libraries` may take.
        install_timeout: Duration, "SECONDS" = "300";
        /// How long a link works: a download, an upload, or a preview on a bridge.
        link_ttl: Duration, "SECONDS" = "600";
        /// How long a bridge keeps a stored file.
        upload_ttl: Duration, "SECONDS" = "86400";
        /// Ephemeral sandboxes started ahead of their calls; 0 also stops sessions from starting
        /// their next interpreter early, and bubblewrap from using a template. The default is 2
        /// locally and 0 on the Worker.
        spares: Option<u32>, "COUNT" = "";
        /// Empty `/tmp` whenever no run is going.
        fresh_tmp: bool, "" = "false";
        /// Give the code the network.
        allow_network: bool, "" = "false";
        /// Let the code use HTTP and HTTPS to this host, which may be `*.example.com` or have a port.
        /// With `=URL`, its requests go to that address.
        allow_host: Vec<AllowedHost>, "NAME[=URL]" = "";
        /// Give the code a placeholder in this variable, and put the real value in the credential that it sends to that host.
        secret: Vec<Secret>, "VARIABLE@NAME" = "";
        /// A header that may hold such a value, beside `Authorization`, `x-api-key`, `api-key` and `x-goog-api-key`.
        secret_header: Vec<HeaderName>, "NAME" = "";
        /// Offer no `preview_port`.
        no_previews: bool, "" = "false";
        /// Turn the package mirror off.
        no_packages: bool, "" = "false";
        /// The Python package index. The default is pip's own.
        pip_index: Option<String>, "URL" = "";
        /// The npm registry. The default is npm's own.
        npm_registry: Option<String>, "URL" = "";
        /// cargo's sparse index. The default is cargo's own. Code sees the address, less any `:token@`.
        cargo_registry: Option<String>, "URL" = "";
        /// The Go module proxy. The default is Go's own.
        go_proxy: Option<String>, "URL" = "";
        /// Go's checksum database, or `off`. The default is Go's own.
        go_sumdb: Option<String>, "URL" = "";
        /// Web origins, beside loopback ones, whose pages may call `/mcp` and `/v1/tools`.
        allowed_origins: Vec<String>, "ORIGIN" = "";
        /// The address for links and for OAuth, where callers reach a bridge through a proxy.
        public_url: Option<url::Url>, "URL" = "";
    }
}

impl Settings {
    /// Loads each secret's value. `variable` looks up an environment variable.
    pub fn load_secrets(
        &mut self,
        variable: impl Fn(&str) -> Option<String>,
    ) -> Result<(), String> {
        let loaded = self.secret.iter_mut().try_for_each(|secret| secret.load(&variable));
        loaded.map_err(|reason| format!("{}: {reason}", name("secret")))
    }

    pub fn allowed_hosts(&self) -> impl Iterator<Item = &AllowedHost> {
        self.allow_host.iter().chain(self.secret.iter().map(|secret| &secret.host))
    }

    pub fn sandbox_limits(&self) -> Limits {
        Limits {
            memory: self.max_memory.0,
            processes: self.max_processes.into(),
            disk: self.max_disk.0,
            file: self.max_file_size.0,
            jobs: self.max_jobs.into(),
            variables: self.max_variables_size.0,
            variables_ms: millis(self.variables_timeout),
        }
    }

    pub fn allowance(&self) -> Allowance {
        Allowance {
            memory_bytes: self.max_memory.0,
            processes: self.max_processes.into(),
            disk_bytes: self.max_disk.0,
            network: self.allow_network,
            packages: !self.no_packages,
        }
    }

    /// What these settings mean for code that has no directory of the user's.
    pub fn conditions(&self) -> Conditions {
        let hosts: BTreeSet<_> =
            self.allowed_hosts().map(|host| host.pattern.to_string()).collect();
        let key = |secret: &Secret| (secret.variable.clone(), secret.host.pattern.to_string());
        Conditions {
            network: self.allow_network,
            packages: !self.no_packages,
            allowed_hosts: hosts.into_iter().collect(),
            keys: self.secret.iter().map(key).collect(),
            users_workspace: false,
            changes_users_files: false,
            fresh_tmp: self.fresh_tmp,
            previews: !self.no_previews,
            idle_timeout_ms: millis(self.idle_timeout),
            sleeps: !self.keep_for.is_zero(),
            max_timeout_ms: millis(self.max_timeout),
            max_job_time_ms: millis(self.job_time()),
            max_file_bytes: self.max_file_size.0,
            link_life_ms: millis(self.link_ttl),
        }
    }

    pub fn registries(&self) -> Registries {
        Registries {
            pip: self.pip_index.clone(),
            npm: self.npm_registry.clone(),
            go: self.go_proxy.clone(),
            sumdb: self.go_sumdb.clone(),
            cargo: self
                .cargo_registry
                .as_ref()
                .map(|it| it.trim_start_matches("sparse+").to_owned()),
            changed: Vec::new(),
        }
    }

    /// The size limit for a JSON request. It leaves room for inline files, and for code that is all escapes.
    pub fn max_request(&self) -> Size {
        Size(self.max_code_size.0.saturating_mul(7).max(16 << 20))
    }

    /// How much of each output stream a run keeps, and the name of the setting for that limit.
    pub fn output_limit(&self, mode: Mode) -> (Size, &'static str) {
        if mode.rules().long_output {
            (self.max_exec_output, "max_exec_output")
        } else {
            (self.max_output(), "max_output")
        }
    }

    pub fn max_output(&self) -> Size {
        self.max_output.unwrap_or(Size(50_000))
    }

    pub fn stored_size(&self) -> Size {
        self.max_stored_size.unwrap_or(Size(self.max_file_size.0.saturating_mul(10)))
    }

    pub fn longest_call(&self) -> Duration {
        self.start_timeout + self.install_timeout + self.max_timeout
    }

    pub fn job_time(&self) -> Duration {
        self.max_job_time.unwrap_or(Duration::from_hours(24))
    }

    pub fn idle_limit(&self) -> Option<Duration> {
        (!self.idle_timeout.is_zero()).then_some(self.idle_timeout)
    }
}

/// A number of bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Size(pub u64);

impl Size {
    pub fn bytes(self) -> usize {
        self.0.try_into().unwrap_or(usize::MAX)
    }
}

impl fmt::Display for Size {
    /// Writes the size in the largest unit that expresses it exactly.
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        use bytesize::{GB, GIB, KB, KIB, MB, MIB};
        let units = [(GIB, "GiB"), (GB, "GB"), (MIB, "MiB"), (MB, "MB"), (KIB, "KiB"), (KB, "KB")];
        let unit =
            units.into_iter().find(|(size, _)| self.0 >= *size && self.0.is_multiple_of(*size));
        let (size, unit) = unit.unwrap_or((1, "bytes"));
        write!(formatter, "{} {unit}", self.0 / size)
    }
}

/// One value of a setting.
pub trait Value: Sized {
    fn parse(text: &str) -> Result<Self, String>;
}

/// A setting's type: a [`Value`], an optional one, or a list.
pub trait Setting: Sized {
    const IS_LIST: bool = false;
    fn from_values(values: &[String]) -> Result<Self, String>;
}

impl<T: Value> Setting for T {
    fn from_values(values: &[String]) -> Result<Self, String> {
        T::parse(values.last().ok_or("it needs a value")?)
    }
}

impl<T: Value> Setting for Option<T> {
    fn from_values(values: &[String]) -> Result<Self, String> {
        values.last().map(|value| T::parse(value)).transpose()
    }
}

impl<T: Value> Setting for Vec<T> {
    const IS_LIST: bool = true;

    fn from_values(values: &[String]) -> Result<Self, String> {
        values.iter().map(|value| T::parse(value)).collect()
    }
}

impl Value for Size {
    fn parse(text: &str) -> Result<Self, String> {
        let size = text.parse::<ByteSize>().ok().filter(|size| size.0 > 0);
        size.map(|size| Self(size.0)).ok_or_else(|| format!("{text:?} is not a size such as 64MiB"))
    }
}

impl Value for Duration {
    fn parse(text: &str) -> Result<Self, String> {
        // The bound keeps every sum of a time and a duration far from overflow.
        let seconds = text.parse().ok().filter(|seconds| (0.0..=1e9).contains(seconds));
        seconds
            .map(Self::from_secs_f64)
            .ok_or_else(|| format!("{text:?} is not a number of seconds"))
    }
}

impl Value for u32 {
    fn parse(text: &str) -> Result<Self, String> {
        text.parse().map_err(|_| format!("{text:?} is not a whole number"))
    }
}

impl Value for bool {
    fn parse(text: &str) -> Result<Self, String> {
        match text.to_ascii_lowercase().as_str() {
            "1" | "true" | "yes" | "on" => Ok(true),
            "0" | "false" | "no" | "off" => Ok(false),
            _ => Err(format!("{text:?} is neither true nor false")),
        }
    }
}

impl Value for url::Url {
    fn parse(text: &str) -> Result<Self, String> {
        let url = text.parse::<Self>().ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        url.ok_or_else(|| "it is not an http or https address".to_owned())
    }
}

impl Value for HeaderName {
    fn parse(text: &str) -> Result<Self, String> {
        // The error does not quote the text, since a whole header would include the key.
        text.trim().parse().map_err(|_| "write only the header's name, as in x-team-key".to_owned())
    }
}

impl Value for String {
    fn parse(text: &str) -> Result<Self, String> {
        Ok(text.to_owned())
    }
}

impl Value for PathBuf {
    fn parse(text: &str) -> Result<Self, String> {
        Ok(text.into())
    }
}
