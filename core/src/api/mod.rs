//! The questions that the WebAssembly modules answer, in JSON.
//!
//! A request is an object with one key, which names the operation. The response is `{"ok": …}`, or
//! `{"error": …}` with an [`Error`]. A [`Session`] keeps the input from one request to the next.
//!
//! The public methods of [`Fleet`] and [`LiveCluster`] are here too, and only delegate.
//!
//! May use: `base`, `model`, `load`, `index`, `dataplane`, `analysis`, `render`.

mod fleet;
mod invalid;
mod live_cluster;
#[cfg(test)]
mod typescript;

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use crate::analysis::admission::{self, Admit, BroughtObjects, Rehearsal, rehearse};
use crate::analysis::decide::Selection;
use crate::analysis::export_test::ExportTest;
use crate::analysis::reach::{
    MatrixCell, MatrixWindow, PodReach, Reach, WorkloadReach, matrix, matrix_cell,
};
use crate::analysis::{diff, inputs, report};
use crate::base::{Error, ServiceName, Source};
use crate::index::{Fleet, Input, LiveCluster};
use crate::load::{locate, read_object};
use crate::model::Options;
use crate::render::preview::previews;

/// Raised when a request or a response changes in a way that an older peer would misread.
pub const VERSION: u32 = 1;

/// One operation.
#[derive(Debug, Deserialize, Serialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[non_exhaustive]
pub enum Request {
    /// Replaces the session's input. Answers `null`. If it fails, the session has no input.
    #[non_exhaustive]
    Load {
        /// In the order in which they are read.
        sources: Vec<Source>,
        /// Settings from outside the manifests.
        #[serde(default)]
        options: Options,
        /// The kustomizations that were left unbuilt, while the files beside them were read.
        #[serde(default)]
        unbuilt: Vec<String>,
        /// The `Chart.yaml` of each Helm chart whose templates were left out.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        charts: Vec<String>,
        /// Whether each object of Flux, Argo CD or Flagger gets a warning, since nothing has rendered it.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        unrendered: bool,
    },
    /// Replaces the session's input with the rules of one live cluster, valid or not. Answers
    /// `null`. Each `admit` then brings the other objects that it needs.
    #[non_exhaustive]
    Rules {
        /// The cluster's name.
        cluster: String,
        /// Settings from outside the manifests.
        #[serde(default)]
        options: Options,
        /// The policies, the guardrails, the ExportMesh and the MeshConfig's ConfigMap.
        objects: Vec<Box<RawValue>>,
    },
    /// Answers the AdmissionReview that an API server is to get: a
    /// [`ReviewResponse`](crate::ReviewResponse).
    Admit(Box<Admit>),
    /// Answers `{"writes": […]}`: what admission would say to each manifest of a source, if they
    /// were applied in order. The session's input stays as it is.
    Rehearse(Rehearsal),
    /// Answers [`Decisions`](crate::Decisions).
    Decide(Selection),
    /// Answers `{"services": […]}`, with an [`Explanation`](crate::Explanation) for each copy.
    Explain(ServiceName),
    /// Answers a [`Verdict`](crate::Verdict).
    Reach(Box<Reach>),
    /// Answers a [`Verdict`](crate::Verdict). The input must have been loaded with the option `pods`.
    ReachFromPod(Box<PodReach>),
    /// Answers `{"findings": […]}`, with each [`Finding`](crate::Finding).
    #[non_exhaustive]
    Check {},
    /// Answers `{"findings": […]}`, with the [caveats](Fleet::caveats) alone.
    #[non_exhaustive]
    Caveats {},
    /// Runs the ExportTests in a source against the session's input. Answers `{"tests": […]}`,
    /// with a [`TestReport`](crate::TestReport) for each.
    Test(Source),
    /// Answers `{"from": …, "to": …, "cells": […]}`: for each calling namespace and each serving
    /// one, by cluster, how many Services are open to it, open on conditions, and closed.
    Matrix(MatrixWindow),
    /// Answers `{"services": […]}`, with each Service that a cell of the matrix counts, and why.
    MatrixCell(MatrixCell),
    /// Answers `{"files": […]}`: the role and the cluster of each path within a folder, in the
    /// order in which they are read. Needs no input.
    Locate(Vec<String>),
    /// Answers a [`Verdict`](crate::Verdict).
    ReachFromWorkload(Box<WorkloadReach>),
    /// Answers a [`Report`](crate::report::Report).
    Report(report::Selection),
    /// Answers a [`Diff`](crate::diff::Diff), from this older input to the session's.
    DiffFrom(Files),
    /// Answers `{"pods": […], "workloads": […]}`, with their names.
    #[non_exhaustive]
    Workloads {},
    /// Answers `{"clusters": […]}`, with the export gateway and the registries' entries of each.
    #[non_exhaustive]
    Preview {},
}

/// An input, with the fields of a [`Request::Load`].
#[derive(Debug, Default, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields)]
pub struct Files {
    sources: Vec<Source>,
    options: Options,
    unbuilt: Vec<String>,
    charts: Vec<String>,
    unrendered: bool,
}

impl Files {
    fn read(self) -> Result<Fleet, Error> {
        let mut input = Input::new(self.options);
        for source in self.sources {
            input.read(&source);
            if self.unrendered {
                input.note_deployers_in(&source);
            }
        }
        self.unbuilt.iter().for_each(|file| input.note_unbuilt_kustomization(file));
        self.charts.iter().for_each(|file| input.note_unrendered_chart(file));
        input.finish()
    }
}

impl Request {
    /// A [`Request::Load`].
    pub fn load(sources: Vec<Source>, options: Options, unbuilt: Vec<String>) -> Self {
        Self::Load { sources, options, unbuilt, charts: Vec::new(), unrendered: false }
    }

    /// A [`Request::Caveats`].
    pub fn caveats() -> Self {
        Self::Caveats {}
    }
}

/// The state between requests.
#[derive(Debug, Default)]
pub struct Session {
    fleet: Option<Fleet>,
    brought: BroughtObjects,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
enum Keyed<T> {
    Ok(T),
    Error(T),
    Services(T),
    Findings(T),
    Tests(T),
    Files(T),
    Clusters(T),
}

impl Session {
    /// Answers one request. Whatever goes wrong is an error in the response.
    pub fn handle(&mut self, request: &[u8]) -> Vec<u8> {
        let text = str::from_utf8(request);
        let text = text.map_err(|cause| Error::new(format!("the request is invalid: {cause}")));
        let request = text
            .and_then(|it| serde_json::from_str(it).map_err(|cause| invalid::request(it, &cause)));
        let response = request.and_then(|request| self.answer(request));
        respond(response)
    }

    fn answer(&mut self, request: Request) -> Result<Vec<u8>, Error> {
        match request {
            Request::Load { sources, options, unbuilt, charts, unrendered } => {
                self.fleet = None;
                self.fleet = Some(Files { sources, options, unbuilt, charts, unrendered }.read()?);
                ok(())
            }
            Request::Rules { cluster, options, objects } => {
                self.fleet = None;
                let mut cluster = LiveCluster::new(&cluster, options)?.index;
                for manifest in &objects {
                    read_object(manifest)?.into_iter().for_each(|rule| cluster.replace(rule));
                }
                self.fleet =
                    Some(Fleet::new([(cluster.name.clone(), cluster)].into(), Vec::new())?);
                ok(())
            }
            Request::Admit(admit) => ok(admission::admit(
                self.fleet.as_ref().ok_or_else(no_input)?,
                &admit,
                &mut self.brought,
            )?),
            Request::Rehearse(writes) => ok(rehearse(self.fleet()?, writes)?),
            Request::Decide(selection) => ok(self.fleet()?.decide(&selection)?),
            Request::Explain(service) => ok(Keyed::Services(self.fleet()?.explain(&service)?)),
            Request::Reach(call) => ok(self.fleet()?.reach(&call)?),
            Request::ReachFromPod(call) => ok(self.fleet()?.reach_from_pod(&call)?),
            Request::ReachFromWorkload(call) => ok(self.fleet()?.reach_from_workload(&call)?),
            Request::Report(selection) => ok(self.fleet()?.report(&selection)?),
            Request::DiffFrom(older) => ok(diff::diff(&older.read()?, self.fleet()?, None)?),
            Request::Workloads {} => ok(inputs::workloads(self.fleet()?)),
            Request::Preview {} => ok(Keyed::Clusters(previews(self.fleet()?)?)),
            Request::Matrix(window) => ok(matrix(self.fleet()?, &window)?),
            Request::MatrixCell(cell) => ok(Keyed::Services(matrix_cell(self.fleet()?, &cell)?)),
            Request::Locate(paths) => ok(Keyed::Files(locate(&paths))),
            Request::Check {} => ok(Keyed::Findings(self.fleet()?.check())),
            Request::Caveats {} => ok(Keyed::Findings(self.fleet()?.caveats())),
            Request::Test(source) => {
                let fleet = self.fleet()?;
                let tests = ExportTest::find(&source)?;
                ok(Keyed::Tests(tests.iter().map(|test| test.run(fleet)).collect::<Vec<_>>()))
            }
        }
    }

    fn fleet(&self) -> Result<&Fleet, Error> {
        self.fleet.as_ref().ok_or_else(no_input)
    }
}

fn no_input() -> Error {
    Error::new("no input is loaded")
}

/// Answers the [`Source`] that a file's bytes hold. It is no [`Request`], since JSON has no bytes.
pub fn decode(name: &str, bytes: &[u8]) -> Vec<u8> {
    respond(Source::from_bytes(name, bytes).and_then(ok))
}

fn respond(response: Result<Vec<u8>, Error>) -> Vec<u8> {
    response.or_else(|error| encode(&Keyed::Error(error))).unwrap_or_default()
}

fn ok(answer: impl Serialize) -> Result<Vec<u8>, Error> {
    encode(&Keyed::Ok(answer))
}

fn encode(response: &impl Serialize) -> Result<Vec<u8>, Error> {
    let mut json = Vec::with_capacity(512);
    let written = serde_json::to_writer(&mut json, response);
    written.map(|()| json).map_err(|cause| Error::new(format!("cannot write JSON: {cause}")))
}
