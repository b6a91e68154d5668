//! An ArtifactGenerator's artifacts: copies of parts of other sources.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use globset::{GlobBuilder, GlobMatcher};
use path_clean::PathClean;
use serde_json::Value;

use super::source::SourceRef;
use crate::repository::gap::{Gap, Result};
use crate::repository::job::{Job, MAX_DEPTH};
use crate::repository::json::{Json, merge, parse};
use crate::repository::known::Neighbours;
use crate::repository::object::Object;
use crate::repository::stage::Stage;
use crate::repository::tree::Tree;

/// The generator that makes an ExternalArtifact, and its entry for it.
pub(super) fn find<'k>(
    source: SourceRef<'_>,
    around: Neighbours<'k>,
) -> Option<(&'k Object, &'k Value)> {
    let generators =
        around.known.of_kind("ArtifactGenerator").filter(|_| source.kind == "ExternalArtifact");
    let artifacts = generators.flat_map(|generator| {
        generator.list("/spec/artifacts").iter().map(move |it| (generator, it))
    });
    artifacts.filter(|(_, artifact)| artifact.at("/name") == source.name).last()
}

pub(super) fn assemble(
    job: &mut Job<'_>,
    around: Neighbours<'_>,
    generator: &Object,
    artifact: &Value,
) -> Result<Tree> {
    job.depth += 1;
    if job.depth > MAX_DEPTH {
        return Err(Gap::failed(format!(
            "the ArtifactGenerator `{}` copies itself",
            generator.name()
        )));
    }
    let mut files = BTreeMap::<PathBuf, (Vec<u8>, Option<PathBuf>)>::new();
    for step in artifact.list("/copy") {
        let unclear = || {
            Gap::failed("a `copy` does not go from `@ALIAS/…` to `@artifact/…`")
                .at(generator.place())
        };
        let (alias, from) = step
            .text("/from")
            .and_then(|it| it.strip_prefix('@')?.split_once('/'))
            .ok_or_else(unclear)?;
        let to =
            step.text("/to").and_then(|it| it.strip_prefix("@artifact/")).ok_or_else(unclear)?;
        let source = generator
            .list("/spec/sources")
            .iter()
            .find(|it| it.at("/alias") == alias)
            .ok_or_else(unclear)?;
        let fixed: PathBuf = Path::new(from)
            .iter()
            .take_while(|it| !it.to_string_lossy().contains(['*', '?', '[', '{']))
            .collect();
        let (tree, start) =
            SourceRef::new(source, generator).open(job, around, &fixed.to_string_lossy())?;
        let excluded =
            step.texts("/exclude").into_iter().map(matcher).collect::<Result<Vec<_>>>()?;
        let pattern = (fixed != Path::new(from))
            .then(|| matcher(from.trim_start_matches("./")))
            .transpose()?;
        for file in tree.files_for_flux(&start)? {
            let within = file.strip_prefix(&start).unwrap_or(&file);
            let names = [&file, within, Path::new(file.file_name().unwrap_or_default())];
            if pattern.as_ref().is_some_and(|it| !it.is_match(&file))
                || excluded.iter().any(|glob| names.iter().any(|it| glob.is_match(it)))
            {
                continue;
            }
            let name = match pattern {
                Some(_) if from.ends_with("/**") => Path::new(to).join(within),
                Some(_) => Path::new(to).join(&file),
                None if file == start && !(to.is_empty() || to.ends_with('/')) => to.into(),
                None => Path::new(to).join(start.file_name().unwrap_or_default()).join(within),
            };
            let name = name.clean();
            if name.has_root() || name.starts_with("..") {
                return Err(Gap::failed(format!("`@artifact/{to}` leads outside the artifact"))
                    .at(generator.place()));
            }
            // A file counts as deployed only once a build takes its copy.
            let mut content = Job::new(job.context, job.place.clone()).bytes(&tree, &file)?;
            match (step.text("/strategy"), files.get(&name)) {
                (Some("Extract"), _) => {
                    return Err(job.cannot_render(
                        &tree,
                        &start,
                        "its artifact unpacks an archive",
                    ));
                }
                (Some("Merge"), Some((earlier, _))) => content = merged(earlier, &content)?,
                _ => {}
            }
            files.insert(name, (content, tree.original(&file)));
        }
    }
    job.depth -= 1;
    let stage = Stage::new()?;
    files.iter().try_for_each(|(name, (content, _))| stage.write(name, content))?;
    let originals = files.into_iter().filter_map(|(name, (_, original))| Some((name, original?)));
    Tree::temporary(stage.into_folder(), originals.collect())
}

fn matcher(pattern: &str) -> Result<GlobMatcher> {
    let glob = GlobBuilder::new(pattern).literal_separator(true).build();
    Ok(glob.map_err(|error| Gap::failed(error.to_string()))?.compile_matcher())
}

fn merged(below: &[u8], above: &[u8]) -> Result<Vec<u8>> {
    let [below, above] =
        [below, above].map(|it| parse(&String::from_utf8_lossy(it), "a file to merge"));
    let mut values = below?;
    merge(&mut values, &above?);
    Ok(values.to_string().into_bytes())
}
