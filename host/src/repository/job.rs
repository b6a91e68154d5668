//! The work on one part: it reads files, and remembers which.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use exportgate_core::repository::{Cause, Outline};
use exportgate_core::{Input, Place, Source};
use serde_json::Value;

use super::Settings;
use super::checkout::{Checkout, GitPath, on_server};
use super::fetch::Fetcher;
use super::gap::{Gap, Result, hash};
use super::json::{Json, merge};
use super::object::Object;
use super::tree::{Tree, has_extension, shown};
use super::written::Written;

/// What includes more than this, one within the other, is taken to include itself.
pub(super) const MAX_DEPTH: usize = 16;

/// What all the parts of one folder share.
pub(super) struct Context<'s> {
    pub checkout: &'s Checkout,
    pub settings: &'s Settings<'s>,
    /// None without `--fetch`.
    pub fetcher: Option<Fetcher>,
    remotes: OnceLock<Vec<String>>,
    clusters: OnceLock<BTreeMap<String, Value>>,
}

impl<'s> Context<'s> {
    pub(super) fn new(checkout: &'s Checkout, settings: &'s Settings<'s>) -> Self {
        let fetcher = settings.fetch.then(Fetcher::default);
        Self { checkout, settings, fetcher, remotes: OnceLock::new(), clusters: OnceLock::new() }
    }

    /// The clusters that the input's ExportMeshes declare, each with its labels.
    pub(super) fn declared_clusters(&self) -> &BTreeMap<String, Value> {
        self.clusters.get_or_init(|| {
            let sources = (self.settings.whole_input)();
            let sources = sources.iter().filter(|source| source.text.contains("ExportMesh"));
            let mut meshes: Vec<_> = sources.flat_map(Outline::of).flatten().collect();
            meshes.retain(|document| document.json.at("/kind") == "ExportMesh");
            let clusters = meshes.iter().flat_map(|mesh| mesh.json.list("/spec/clusters"));
            clusters
                .filter_map(|it| Some((it.text("/name")?.to_owned(), it.at("/labels").clone())))
                .collect()
        })
    }
}

/// What a job leaves, beside its objects.
#[derive(Debug, Default)]
pub(super) struct Record {
    /// The folders and charts that it rendered, in words.
    pub from: Vec<String>,
    /// The files of the repository that it took, on disk.
    pub used: BTreeSet<PathBuf>,
    /// Their text, for findings to quote.
    pub quoted: Vec<Source>,
    /// Whether one of its sources is this repository.
    pub is_here: bool,
    pub gaps: Vec<Gap>,
    /// Whether its objects were rendered without some of their values.
    pub is_guessed: bool,
    /// The objects that a controller will make. They are judged, and nobody is to apply them.
    pub derived: Vec<Object>,
}

pub(super) struct Job<'c> {
    pub context: &'c Context<'c>,
    /// Of what deploys the part. What was fetched has no lines of its own, and stands here.
    pub place: Place,
    pub record: Record,
    /// A hash of all that it has read.
    pub content: u64,
    /// How many builds wait for the present one.
    pub depth: usize,
}

impl<'c> Job<'c> {
    pub(super) fn new(context: &'c Context<'c>, place: Place) -> Self {
        Self { context, place, record: Record::default(), content: 0, depth: 0 }
    }

    /// Finds a source in this repository, or else fetches it if that is wanted. `own_url` stands in
    /// for the git remotes where there are none.
    pub(super) fn open(
        &mut self,
        source: GitPath<'_>,
        own_url: Option<&str>,
    ) -> Result<(Tree, PathBuf)> {
        let Context { checkout, remotes, fetcher, .. } = self.context;
        let stand_in = Vec::from_iter(own_url.and_then(on_server));
        let remotes = remotes.get_or_init(|| checkout.remotes());
        match (
            checkout.find(source, if remotes.is_empty() { &stand_in } else { remotes }),
            fetcher,
            source.url,
        ) {
            (Err(Gap { cause: Cause::Elsewhere, .. }), Some(fetcher), Some(url)) => {
                let tree = fetcher.repository(url, source.revision.unwrap_or("HEAD"))?;
                let path = tree.resolve_from_root(source.path)?;
                Ok((tree, path))
            }
            (Err(gap @ Gap { cause: Cause::Elsewhere, .. }), ..) => Err(gap.decided_by(source)),
            (found, ..) => {
                self.record.is_here = true;
                let revision = source.special_revision();
                self.record
                    .from
                    .extend(revision.map(|it| format!("the files as they are, not at `{it}`")));
                found
            }
        }
    }

    /// Notes that the part is rendered from `path`, with the help of `how`.
    pub(super) fn renders(&mut self, how: &str, path: &Path) {
        self.record.from.push(format!("{how} `{}`", shown(path)));
    }

    /// Whether `--exclude` leaves it out.
    pub(super) fn is_excluded(&self, tree: &Tree, path: &Path) -> bool {
        let within = tree.original(path).map(|file| self.context.checkout.within(&file));
        within.is_some_and(|within| {
            within.ancestors().any(|it| self.context.settings.exclude.matches(it))
        })
    }

    /// Notes that a file belongs to the part, whether or not it comes to be read.
    pub(super) fn claim(&mut self, tree: &Tree, path: &Path) {
        self.record.used.extend(tree.original(path));
    }

    pub(super) fn claim_all(&mut self, tree: &Tree, paths: &[PathBuf]) {
        self.record.used.extend(paths.iter().filter_map(|path| tree.original(path)));
    }

    pub(super) fn bytes(&mut self, tree: &Tree, path: &Path) -> Result<Vec<u8>> {
        let path = &tree.resolve(Path::new(""), path)?;
        self.claim(tree, path);
        let unreadable = |cause: &dyn std::fmt::Display| {
            Gap::failed(format!("cannot read `{}`: {cause}", shown(path)))
        };
        let metadata = tree.on_disk(path).metadata().map_err(|error| unreadable(&error))?;
        if !metadata.is_file() || metadata.len() > Input::MAX_BYTES {
            return Err(unreadable(&"it is no file of at most 1 GiB"));
        }
        let bytes = fs::read(tree.on_disk(path)).map_err(|error| unreadable(&error))?;
        self.content = hash((self.content, &bytes));
        Ok(bytes)
    }

    /// A file's text. That of a fetched one stands at the place of the job.
    pub(super) fn text(&mut self, tree: &Tree, path: &Path) -> Result<Source> {
        let bytes = self.bytes(tree, path)?;
        let Some(original) = tree.original(&tree.resolve(Path::new(""), path)?) else {
            let source = Source::from_bytes(&self.place.file, &bytes)?;
            let lines = vec![self.place.clone(); source.text.lines().count() + 1];
            return Ok(source.with_origins(lines));
        };
        let source = Source::from_bytes(&self.context.checkout.name_of(&original), &bytes)?;
        self.record.quoted.push(source.clone());
        Ok(source)
    }

    /// Each document of `source`, whether it is a manifest or not.
    pub(super) fn parse(&self, source: &Source) -> Result<Vec<Object>> {
        let object = |outline: Outline| {
            let written = Written::of(&outline, &self.place);
            Object::new(outline.json, written)
        };
        Ok(Outline::of(source)?.into_iter().map(object).collect())
    }

    pub(super) fn documents(&mut self, tree: &Tree, path: &Path) -> Result<Vec<Object>> {
        let source = self.text(tree, path)?;
        self.parse(&source)
    }

    /// A file of settings, such as `values.yaml`, and where they are written.
    pub(super) fn settings(
        &mut self,
        tree: &Tree,
        path: &Path,
    ) -> Result<(Value, Vec<Arc<Written>>)> {
        let (mut json, mut writings) = (Value::Null, Vec::new());
        for document in self.documents(tree, path)? {
            merge(&mut json, &document.json);
            writings.extend(document.writings());
        }
        Ok((json, writings))
    }

    /// A gap for a folder whose files only another program can turn into objects.
    pub(super) fn cannot_render(&mut self, tree: &Tree, folder: &Path, reason: &str) -> Gap {
        // Jsonnet imports its libraries from anywhere.
        let own = tree.files(folder).unwrap_or_default();
        let imports = own.iter().any(|file| has_extension(file, &["jsonnet"]));
        let all =
            imports.then(|| tree.files(Path::new("")).unwrap_or_default()).into_iter().flatten();
        for file in all.filter(|file| has_extension(file, &["libsonnet"])).chain(own) {
            self.bytes(tree, &file).unwrap_or_default();
        }
        Gap::unsupported(reason).decided_by(self.content)
    }
}
