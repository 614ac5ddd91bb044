//! `sandbridge cache`: the packages that are kept between sandboxes.

use anyhow::{Context, Result};
use bytesize::ByteSize;
use clap::Subcommand;
use sandbridge_service::settings::Size;

use super::print;
use crate::cache::Cache;
use crate::settings::Config;

#[derive(Subcommand)]
pub enum CacheCommand {
    /// Delete all of it. Sandboxes that are running keep their packages
    Clean,
}

impl CacheCommand {
    pub fn perform(self, config: &Config) -> Result<()> {
        let Self::Clean = self;
        let cache = Cache::of(config).context("there is no home directory, and so no cache")?;
        let size = ByteSize(cache.size());
        cache.trim_to(0).with_context(|| cache.root.display().to_string())?;
        Ok(print(format_args!("Removed {size} from {}", cache.root.display()))?)
    }
}

pub fn summary(cache: &Cache) -> String {
    format!(
        "{} of at most {}, in {}",
        ByteSize(cache.size()),
        Size(cache.limit),
        cache.root.display()
    )
}
