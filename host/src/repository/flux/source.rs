//! From a `sourceRef` to files.

use std::path::PathBuf;

use serde_json::Value;

use super::artifact;
use crate::repository::checkout::{GitPath, without_user};
use crate::repository::gap::{Gap, Result};
use crate::repository::job::Job;
use crate::repository::json::Json;
use crate::repository::known::Neighbours;
use crate::repository::object::Object;
use crate::repository::tree::Tree;

/// The source that `flux bootstrap` makes for the repository itself.
const BOOTSTRAP: &str = "flux-system";

/// A `sourceRef`, with the namespace filled in.
#[derive(Clone, Copy, Debug)]
pub(super) struct SourceRef<'a> {
    pub kind: &'a str,
    pub namespace: &'a str,
    pub name: &'a str,
}

impl<'a> SourceRef<'a> {
    pub(super) fn new(reference: &'a Value, from: &'a Object) -> Self {
        let [kind, name] = ["/kind", "/name"].map(|it| reference.text(it).unwrap_or_default());
        Self { kind, namespace: reference.text("/namespace").unwrap_or(from.namespace()), name }
    }

    pub(super) fn object(self, around: Neighbours<'_>) -> Option<&Object> {
        around.get(self.kind, self.namespace, self.name)
    }

    /// Whether there is nothing more to learn of it.
    pub(super) fn is_known(self, around: Neighbours<'_>) -> bool {
        self.name == BOOTSTRAP
            || self.object(around).is_some()
            || artifact::find(self, around).is_some()
    }

    pub(super) fn absent(self) -> Gap {
        Gap::elsewhere(format!("its {} `{}` is not in this repository", self.kind, self.name))
            .decided_by(self.name)
    }

    /// The source's files, and `path` among them.
    pub(super) fn open(
        self,
        job: &mut Job<'_>,
        around: Neighbours<'_>,
        path: &str,
    ) -> Result<(Tree, PathBuf)> {
        if let Some((generator, spec)) = artifact::find(self, around) {
            job.record.from.push(format!("the artifact `{}`", self.name));
            let tree = artifact::assemble(job, around, generator, spec)?;
            let path = tree.resolve_from_root(path)?;
            return Ok((tree, path));
        }
        let source = self.object(around);
        let url = source.and_then(|it| it.text("/spec/url"));
        let refs = ["commit", "name", "semver", "tag", "branch"];
        let revision =
            source.and_then(|it| refs.iter().find_map(|key| it.text(&format!("/spec/ref/{key}"))));
        let bootstrap =
            around.get("GitRepository", BOOTSTRAP, BOOTSTRAP).and_then(|it| it.text("/spec/url"));
        let has_path = !path.trim_matches(['.', '/']).is_empty();
        let mut here = |url, revision| job.open(GitPath { url, revision, path }, bootstrap);
        match (self.kind, url) {
            // Whatever branch it follows, it is the one whose files these are.
            ("GitRepository", Some(_)) if self.name == BOOTSTRAP => here(url, None),
            ("GitRepository", Some(_)) => here(url, revision),
            _ if self.name == BOOTSTRAP => here(None, None),
            // Nothing tells where these files come from, but a path that exists is a good sign.
            _ if has_path
                && job
                    .context
                    .checkout
                    .find(GitPath { path, ..GitPath::default() }, &[])
                    .is_ok() =>
            {
                job.open(GitPath { path, ..GitPath::default() }, None)
            }
            (_, Some(url)) => {
                let gap = Gap::unsupported(format!(
                    "its files are in the {} `{}`",
                    self.kind,
                    without_user(url)
                ));
                Err(gap.decided_by(source.map(Object::lasting_spec)))
            }
            (_, None) => Err(self.absent()),
        }
    }
}
