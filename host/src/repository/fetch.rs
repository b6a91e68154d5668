//! `--fetch`: other repositories and charts, each fetched once into a temporary folder.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use super::checkout::{on_server, without_user};
use super::gap::{Gap, Result};
use super::program::{GIT, HELM};
use super::tree::Tree;

type Fetched = Arc<OnceLock<Result<Tree>>>;

#[derive(Debug, Default)]
pub(super) struct Fetcher(Mutex<BTreeMap<[String; 3], Fetched>>);

impl Fetcher {
    pub(super) fn repository(&self, url: &str, revision: &str) -> Result<Tree> {
        self.once([url, "", revision], |folder| {
            GIT.run(folder, &["init", "--quiet"])?;
            GIT.run(folder, &["fetch", "--quiet", "--depth=1", "--", url, revision])?;
            GIT.run(folder, &["checkout", "--quiet", "FETCH_HEAD"])
        })
    }

    /// A tree whose one folder is the chart.
    pub(super) fn chart(&self, url: &str, name: &str, version: &str) -> Result<Tree> {
        self.once([url, name, version], |folder| {
            let (version, repository) = (format!("--version={version}"), format!("--repo={url}"));
            let reference = format!("{}/{name}", url.trim_end_matches('/'));
            let chart: &[&str] = if url.starts_with("oci://") {
                &["--", &reference]
            } else {
                &[&repository, "--", name]
            };
            HELM.run(folder, &[&["pull", "--untar", &version], chart].concat())
        })
    }

    fn once(
        &self,
        key @ [url, ..]: [&str; 3],
        fetch: impl FnOnce(&Path) -> Result<String>,
    ) -> Result<Tree> {
        if on_server(&format!("{url}/")).is_none() {
            return Err(Gap::failed(format!("`{url}` is not on a server, so it is not fetched")));
        }
        let mut all = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let fetched = all.entry(key.map(str::to_owned)).or_default().clone();
        drop(all);
        let run = || {
            let folder = tempfile::tempdir()?;
            let hidden =
                |gap: Gap| Gap { reason: gap.reason.replace(url, &without_user(url)), ..gap };
            fetch(folder.path()).map_err(hidden)?;
            Tree::temporary(folder, BTreeMap::new())
        };
        fetched.get_or_init(run).clone()
    }
}
