//! The limits of a guardrail, or those that hold under one of its exceptions.

use schemars::JsonSchema;
use serde::Deserialize;

use crate::base::{Fault, Node, Span, Spanned};
use crate::model::{
    Consumers, EntryPoints, ExportToField, Field, Mode, NonEmpty, PublishingType, Selector,
    Settings, export_to_validations,
};

#[derive(Clone, Debug)]
pub(crate) struct Limits {
    /// Those on the fields that Services inherit.
    pub inherited: Settings,
    /// The only ways in which a Service may be published.
    pub publishing: Option<Spanned<NonEmpty<PublishingType>>>,
    /// The only entry points that may lead to a Service.
    pub routes: Option<Spanned<EntryPoints>>,
}

impl Limits {
    /// `parent` is the map that has the field `limits`.
    pub(super) fn read(spec: LimitsSpec, parent: &Node<'_>) -> Result<Self, Vec<Fault>> {
        let LimitsSpec { export, export_to, export_to_selectors, consumers, publishing, routes } =
            spec;
        let visible_to = (export_to, export_to_selectors);
        let span = |key| parent.span_of(&["limits", key]);
        let limits = Self {
            inherited: Settings::gather(parent.get(&["limits"]), export, visible_to, consumers)?,
            publishing: publishing.map(|value| Spanned { value, span: span("publishing") }),
            routes: routes.map(|value| Spanned { value, span: span("routes") }),
        };
        if limits.routes.is_none() && parent.entry(&["limits", "routes"]).is_some() {
            let fault =
                Fault::new("`routes` is blank").help("for no entry point at all, write `[]`");
            return Err(vec![fault.at(span("routes"))]);
        }
        if Field::ALL.iter().all(|field| limits.span(*field).is_none()) {
            let fault = Fault::new("it limits nothing").help(
                "set `export`, `exportTo`, `consumers`, `publishing` or `routes` under `limits`",
            );
            return Err(vec![fault.at(parent.span_of(&["limits"]))]);
        }
        Ok(limits)
    }

    /// These limits, and those of `base` on the fields that these leave out.
    pub(super) fn over(self, base: &Self) -> Self {
        let (Settings { export, export_to, consumers }, base) = (self.inherited, base.clone());
        Self {
            inherited: Settings {
                export: export.or(base.inherited.export),
                export_to: export_to.or(base.inherited.export_to),
                consumers: consumers.or(base.inherited.consumers),
            },
            publishing: self.publishing.or(base.publishing),
            routes: self.routes.or(base.routes),
        }
    }

    /// Where the limit on a field is written, if there is one.
    pub(crate) fn span(&self, field: Field) -> Option<Span> {
        match field {
            Field::Export => self.inherited.export.as_ref().map(|it| it.span),
            Field::ExportTo => self.inherited.export_to.as_ref().map(|it| it.span),
            Field::Consumers => self.inherited.consumers.as_ref().map(|it| it.span),
            Field::Publishing => self.publishing.as_ref().map(|it| it.span),
            Field::Routes => self.routes.as_ref().map(|it| it.span),
        }
    }

    /// Whether it is plain from their text that `wider` permits all that these do.
    pub(crate) fn are_within(&self, wider: &Self) -> bool {
        fn within<T>(
            own: Option<&Spanned<T>>,
            wider: Option<&Spanned<T>>,
            test: impl Fn(&T, &T) -> bool,
        ) -> bool {
            wider.is_none_or(|wider| own.is_some_and(|own| test(&own.value, &wider.value)))
        }
        let (ours, theirs) = (&self.inherited, &wider.inherited);
        within(ours.export.as_ref(), theirs.export.as_ref(), |a, b| a <= b)
            && within(ours.export_to.as_ref(), theirs.export_to.as_ref(), |a, b| a.is_within(b))
            && within(ours.consumers.as_ref(), theirs.consumers.as_ref(), |a, b| a.is_within(b))
            && within(self.routes.as_ref(), wider.routes.as_ref(), EntryPoints::are_within)
            && within(self.publishing.as_ref(), wider.publishing.as_ref(), |a, b| {
                a.iter().all(|way| b.contains(way))
            })
    }
}

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
#[schemars(extend("minProperties" = 1, "x-kubernetes-validations" = export_to_validations()))]
pub(super) struct LimitsSpec {
    /// The widest export mode: `Never` is below `Manual`, which is below `Auto`.
    export: Option<Mode>,
    /// The only namespaces that may see the objects: names, globs and `.` for their own; or `*`
    /// for all, or `~` for none.
    export_to: Option<ExportToField>,
    /// Selects more namespaces that may see the objects, beside those of `exportTo`.
    export_to_selectors: Option<NonEmpty<Selector>>,
    /// A call must match one of these too, beside the Service's own `consumers`.
    consumers: Option<Consumers>,
    /// The only ways in which a Service may be published. `ExternalIPs` comes on top of its type,
    /// and a load balancer is internal only if the cluster's `loadBalancerProvider` reads it so.
    publishing: Option<NonEmpty<PublishingType>>,
    /// The only entry points from which an Ingress, a route of the Gateway API or a VirtualService
    /// may lead to a Service. `[]` is none.
    routes: Option<EntryPoints>,
}
