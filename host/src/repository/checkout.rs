//! The repository on this disk: where it ends, and which URLs mean it.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use path_clean::PathClean;

use super::gap::{Gap, Result};
use super::program::GIT;
use super::tree::Tree;

#[derive(Debug)]
pub(crate) struct Checkout {
    /// The folder that is read, as the user wrote it.
    given: PathBuf,
    /// The same without links.
    pub(super) folder: PathBuf,
    /// Nothing outside it is read.
    root: PathBuf,
    has_git: bool,
}

/// A folder in some git repository, as Flux or Argo CD name it.
#[derive(Clone, Copy, Debug, Default, Hash)]
pub(super) struct GitPath<'a> {
    /// None for the repository that Flux was bootstrapped from, where nothing gives its URL.
    pub url: Option<&'a str>,
    pub revision: Option<&'a str>,
    pub path: &'a str,
}

impl GitPath<'_> {
    /// The revision, unless it is the branch that most repositories deploy.
    pub(super) fn special_revision(&self) -> Option<&str> {
        self.revision.filter(|it| {
            !["HEAD", "main", "master"].contains(&it.trim_start_matches("refs/heads/"))
        })
    }
}

impl Checkout {
    /// The repository is the git work tree that holds `given`. Without one it is the current
    /// folder, if that holds it, and else `given` itself.
    pub(crate) fn around(given: &Path) -> std::io::Result<Self> {
        static CURRENT: LazyLock<Option<PathBuf>> =
            LazyLock::new(|| Path::new(".").canonicalize().ok());
        let folder = given.canonicalize()?;
        let git = folder.ancestors().find(|top| top.join(".git").exists());
        let current = CURRENT.as_deref().filter(|current| folder.starts_with(current));
        let root = git.or(current).unwrap_or(&folder).to_owned();
        Ok(Self { given: given.to_owned(), has_git: git.is_some(), root, folder })
    }

    /// Whether `link` leads outside.
    pub(crate) fn is_left_by(&self, link: &Path) -> bool {
        link.canonicalize().is_ok_and(|real| !real.starts_with(&self.root))
    }

    pub(super) fn tree(&self) -> Tree {
        Tree::at(self.root.clone())
    }

    /// The path from the folder that is read to a file on disk.
    pub(super) fn within(&self, file: &Path) -> PathBuf {
        pathdiff::diff_paths(file, &self.folder).unwrap_or_else(|| file.to_owned())
    }

    /// What findings call a file on disk.
    pub(super) fn name_of(&self, file: &Path) -> String {
        self.given.join(self.within(file)).clean().display().to_string()
    }

    /// The git remotes that are on some server. One that is a folder says nothing.
    pub(super) fn remotes(&self) -> Vec<String> {
        let arguments = ["config", "--local", "--get-regexp", r"^remote\..*\.url$"];
        let lines = self.has_git.then(|| GIT.run(&self.root, &arguments).ok()).flatten();
        let lines = lines.unwrap_or_default();
        lines.lines().filter_map(|line| on_server(line.split_once(' ')?.1)).collect()
    }

    /// Finds a source here. It is this repository if its path exists and none of `remotes`, if
    /// there are any, says otherwise.
    pub(super) fn find(&self, source: GitPath<'_>, remotes: &[String]) -> Result<(Tree, PathBuf)> {
        let GitPath { url, path, .. } = source;
        // The host may differ, by an alias for SSH or by a mirror.
        let name = |url: &str| url.split_once('/').map(|(_, name)| name.to_owned());
        let is_known = url
            .and_then(on_server)
            .is_some_and(|url| remotes.iter().any(|it| name(it) == name(&url)));
        let elsewhere =
            |why: &str| Gap::elsewhere(format!("`{}` {why}", without_user(url.unwrap_or(path))));
        if url.is_some() && !is_known && !remotes.is_empty() {
            return Err(elsewhere("is not this repository"));
        }
        let mut tops: Vec<_> =
            self.folder.ancestors().take_while(|it| it.starts_with(&self.root)).collect();
        if self.has_git {
            tops.rotate_right(1);
        }
        for tree in tops.into_iter().map(|top| Tree::at(top.to_owned())) {
            let found = tree.resolve_from_root(path)?;
            // Any repository has a top, so that proves nothing about another branch.
            let is_proof = source.special_revision().is_none() || found != Path::new("");
            if is_proof && tree.on_disk(&found).exists() {
                return Ok((tree, found));
            }
        }
        Err(match source.special_revision() {
            Some(revision) => elsewhere(&format!("at `{revision}` is not what is checked out")),
            None if is_known || url.is_none() => {
                Gap::failed(format!("the repository has no `{path}`"))
            }
            None => elsewhere(&format!(
                "is taken for another repository, since this one has no `{path}`"
            )),
        })
    }
}

/// `HOST/PATH`, which is the same for all the ways to write a repository's URL.
pub(super) fn on_server(url: &str) -> Option<String> {
    let (host, path) = match url.split_once("://") {
        Some(("file", _)) => return None,
        Some((_, rest)) => rest.split_once('/')?,
        None => url.split_once(':').filter(|(host, _)| !host.contains('/'))?,
    };
    let host = host.rsplit('@').next()?.split(':').next()?;
    Some(format!("{host}/{}", path.trim_matches('/').trim_end_matches(".git")).to_lowercase())
}

/// A URL as messages give it, since its user may be a token.
pub(super) fn without_user(url: &str) -> String {
    let Some((scheme, rest)) = url.split_once("://") else { return url.to_owned() };
    let place =
        rest.split_once('@').filter(|(user, _)| !user.contains('/')).map_or(rest, |it| it.1);
    format!("{scheme}://{place}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_repository_is_the_same_however_its_url_is_written() {
        for url in [
            "https://git.example/Team/fleet",
            "https://user:token@git.example:8443/team/fleet.git/",
            "ssh://git@git.example:22/team/fleet.git",
            "git@git.example:team/fleet.git",
        ] {
            assert_eq!(on_server(url).as_deref(), Some("git.example/team/fleet"), "{url}");
        }
        for folder in ["/srv/a:b/fleet", "../fleet", "file:///srv/fleet"] {
            assert_eq!(on_server(folder), None, "{folder}");
        }
        assert_eq!(without_user("https://me:token@git.example/a@b"), "https://git.example/a@b");
    }
}
