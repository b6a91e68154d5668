//! What an API server asks: an AdmissionReview, and the write that it describes.

use serde::{Deserialize, Deserializer, Serialize};
use serde_json::value::RawValue;

use crate::base::{Error, Finding, Name, display_variant_names, is_dns_label};
use crate::index::Cluster;
use crate::load::{FieldFilter, TypeMeta, parse_stored, read_stored};
use crate::model::{Object, ObjectId};
use crate::policy::opens_namespace;

/// An AdmissionReview that has a request, cut down to the fields that are read.
#[derive(Debug, Deserialize, Serialize)]
#[serde(try_from = "Envelope<Box<RawValue>>")]
pub struct Review(Envelope<Box<RawValue>>);

/// What a request does to its object.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Deserialize, Serialize)]
#[serde(rename_all = "UPPERCASE")]
#[expect(missing_docs, reason = "these are Kubernetes's")]
pub enum Operation {
    Create,
    Update,
    Delete,
    Connect,
}

display_variant_names!(Operation);

#[derive(Debug, Deserialize, Serialize)]
#[serde(rename_all = "camelCase", expecting = "an AdmissionReview")]
struct Envelope<O> {
    api_version: ApiVersion,
    kind: ReviewKind,
    request: Request<O>,
}

#[derive(Clone, Copy, Debug, Default, Deserialize, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub(super) enum ApiVersion {
    #[default]
    #[serde(rename = "admission.k8s.io/v1")]
    V1,
}

#[derive(Clone, Copy, Debug, Default, Deserialize, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub(super) enum ReviewKind {
    #[default]
    AdmissionReview,
}

#[derive(Debug, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
struct Request<O> {
    uid: String,
    operation: Operation,
    kind: Option<GroupVersionKind>,
    name: Option<String>,
    namespace: Option<Name>,
    user_info: Option<User>,
    dry_run: Option<bool>,
    object: Option<O>,
    old_object: Option<O>,
}

#[derive(Debug, Default, Deserialize, Serialize)]
#[serde(default)]
struct GroupVersionKind {
    group: String,
    version: String,
    kind: String,
}

#[derive(Debug, Default, Deserialize, Serialize)]
#[serde(default)]
pub(super) struct User {
    pub username: String,
    pub groups: Option<Vec<String>>,
}

/// An object without its bookkeeping.
struct Filtered(Box<RawValue>);

impl<'de> Deserialize<'de> for Filtered {
    fn deserialize<D: Deserializer<'de>>(json: D) -> Result<Self, D::Error> {
        FieldFilter::FOR_REVIEW.apply(json).map(Self)
    }
}

impl TryFrom<Envelope<Box<RawValue>>> for Review {
    type Error = String;

    fn try_from(envelope: Envelope<Box<RawValue>>) -> Result<Self, String> {
        let Request { uid, operation, namespace, object, .. } = &envelope.request;
        let has_object = object.as_ref().is_some_and(|object| object.get().starts_with('{'));
        if uid.is_empty() {
            Err("`request.uid` is empty".into())
        } else if namespace.as_ref().is_some_and(|name| !name.is_empty() && !is_dns_label(name)) {
            Err("`request.namespace` is not a namespace name".into())
        } else if !has_object && matches!(operation, Operation::Create | Operation::Update) {
            Err(format!("`{operation}` needs a `request.object`"))
        } else {
            Ok(Self(envelope))
        }
    }
}

impl Review {
    /// The largest review that is read, in bytes. It holds two objects of up to 3 MiB.
    pub const MAX_BYTES: usize = 8 << 20;

    /// Reads the body of a request from an API server.
    pub fn read(json: &[u8]) -> Result<Self, Error> {
        if json.len() > Self::MAX_BYTES {
            return Err(Error::new("the review is larger than 8 MiB"));
        }
        let malformed = |cause| Error::new(format!("the review is malformed: {cause}"));
        let text = str::from_utf8(json).map_err(|cause| malformed(cause.to_string()))?;
        let Envelope::<Filtered> { api_version, kind, request } =
            serde_json::from_str(text).map_err(|cause| malformed(cause.to_string()))?;
        let request = Request {
            uid: request.uid,
            operation: request.operation,
            kind: request.kind,
            name: request.name,
            namespace: request.namespace,
            user_info: request.user_info,
            dry_run: request.dry_run,
            object: request.object.map(|object| object.0),
            old_object: request.old_object.map(|object| object.0),
        };
        Envelope { api_version, kind, request }.try_into().map_err(malformed)
    }

    /// What the response must repeat.
    pub fn uid(&self) -> &str {
        &self.0.request.uid
    }

    /// What is done to the object.
    pub fn operation(&self) -> Operation {
        self.0.request.operation
    }

    /// The object's kind. Like the texts that follow, it is empty if the review does not say.
    pub fn kind(&self) -> &str {
        self.0.request.kind.as_ref().map_or("", |kind| &kind.kind)
    }

    /// The object's namespace.
    pub fn namespace(&self) -> &str {
        self.0.request.namespace.as_deref().unwrap_or_default()
    }

    /// The object's name.
    pub fn name(&self) -> &str {
        self.0.request.name.as_deref().unwrap_or_default()
    }

    /// Who writes.
    pub fn user(&self) -> &str {
        self.0.request.user_info.as_ref().map_or("", |user| &user.username)
    }

    /// Whether the API server will store nothing.
    pub fn is_dry_run(&self) -> bool {
        self.0.request.dry_run.unwrap_or_default()
    }

    /// The lengths of the old and the new object's JSON.
    pub(super) fn lengths(&self) -> [usize; 2] {
        let Request { old_object, object, .. } = &self.0.request;
        [old_object, object].map(|json| json.as_ref().map_or(0, |json| json.get().len()))
    }

    /// None for a request that can add nothing: one on a kind that we do not read, or the deletion
    /// of anything but a rule.
    pub(super) fn write(&self) -> Result<Option<Write<'_>>, Box<Finding>> {
        let request = &self.0.request;
        let old = match request.operation {
            Operation::Create => None,
            Operation::Update | Operation::Delete => request.old_object.as_ref(),
            Operation::Connect => return Ok(None),
        };
        let api_version = request.kind.as_ref().map(|kind| match &*kind.group {
            "" => kind.version.clone(),
            group => [group, "/", &kind.version].concat(),
        });
        let implied = TypeMeta {
            api_version: api_version.as_deref().filter(|text| !text.is_empty()),
            kind: Some(self.kind()).filter(|kind| !kind.is_empty()),
        };
        let namespace = request.namespace.as_ref().filter(|name| !name.is_empty());
        let read = |json: &RawValue| read_stored(&parse_stored(json.get())?, implied, namespace);
        let user = request.user_info.as_ref();
        if request.operation == Operation::Delete {
            let rule =
                old.and_then(|old| read(old).ok()?).filter(|it| it.header().id.kind.is_rule());
            return Ok(rule.map(|new| Write {
                old: Some(new.clone()),
                new,
                user,
                is_deletion: true,
            }));
        }
        let Some(new) = request.object.as_deref().map(read).transpose()?.flatten() else {
            return Ok(None);
        };
        // What cannot be read, or is another object, excuses nothing.
        let old =
            old.and_then(|old| read(old).ok()?).filter(|old| old.header().id == new.header().id);
        Ok(Some(Write { old, new, user, is_deletion: false }))
    }
}

/// One object, before and after.
pub(super) struct Write<'a> {
    pub old: Option<Object>,
    pub new: Object,
    pub user: Option<&'a User>,
    /// Then `new` is the old object too. A deletion is never refused, and only audited.
    pub is_deletion: bool,
}

impl Write<'_> {
    pub(super) fn id(&self) -> &ObjectId {
        &self.new.header().id
    }

    /// Makes `cluster` as it was before the write.
    pub(super) fn undo(&self, cluster: &mut Cluster) {
        match &self.old {
            Some(old) => cluster.replace(old.clone()),
            None => cluster.remove(self.id()),
        }
    }

    pub(super) fn apply(&self, cluster: &mut Cluster) {
        if self.is_deletion { cluster.remove(self.id()) } else { cluster.replace(self.new.clone()) }
    }

    /// Whether it lets some mesh act on the requests in a namespace.
    pub(super) fn opens_namespace(&self) -> bool {
        matches!((&self.old, &self.new),
            (Some(Object::Namespace(old)), Object::Namespace(new)) if opens_namespace(old, new))
    }

    /// Whether it makes a request of a ServiceExport that was our own output.
    pub(super) fn takes_over_an_export(&self) -> bool {
        matches!((&self.old, &self.new),
            (Some(Object::Export(old)), Object::Export(new)) if old.is_managed && !new.is_managed)
    }
}
