//! The ways in which a Service leaves its cluster without the mesh, and the limits on them.
//!
//! A Service's type and its `externalIPs` are its owner's to write and another system's to act on,
//! so a guardrail cannot narrow them as it does an inherited value. It can only forbid them.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::provider::is_handed_over;
use crate::base::{Spanned, display_variant_names};
use crate::model::{Provider, Service, ServiceType};

/// A way in which a Service is published.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize, JsonSchema,
)]
pub(crate) enum PublishingType {
    ClusterIP,
    NodePort,
    InternalLoadBalancer,
    ExternalLoadBalancer,
    ExternalName,
    ExternalIPs,
}

display_variant_names!(PublishingType);

impl PublishingType {
    /// Whether it lets callers outside the cluster in.
    pub(crate) fn is_from_outside(self) -> bool {
        !matches!(self, Self::ClusterIP | Self::ExternalName)
    }

    /// Whether all who reach a Service in the `other` way reach it in this one too.
    pub(crate) fn includes(self, other: Self) -> bool {
        self == other
            || other == Self::ClusterIP
            || (self, other) == (Self::ExternalLoadBalancer, Self::InternalLoadBalancer)
    }
}

impl Service {
    /// The way that its type stands for, and then those that come on top of it.
    pub(crate) fn publishing_types(
        &self,
        provider: Option<Provider>,
    ) -> impl Iterator<Item = Spanned<PublishingType>> + use<> {
        let exposure = self.exposure.as_deref();
        let is_internal = exposure.is_some_and(|it| {
            it.is_internal_by_class || provider.is_some_and(|by| by.keeps_internal(it))
        });
        let balancer = if is_internal {
            PublishingType::InternalLoadBalancer
        } else {
            PublishingType::ExternalLoadBalancer
        };
        let value = match self.r#type {
            ServiceType::ClusterIP => PublishingType::ClusterIP,
            ServiceType::NodePort => PublishingType::NodePort,
            ServiceType::LoadBalancer => balancer,
            ServiceType::ExternalName => PublishingType::ExternalName,
        };
        let by_type = Spanned { value, span: exposure.map_or(self.header.span, |it| it.span) };
        let addresses = exposure.map(|it| &it.external_ips).filter(|it| !it.value.is_empty());
        let on_top =
            addresses.map(|it| Spanned { value: PublishingType::ExternalIPs, span: it.span });
        let handed_over = exposure.filter(|it| is_handed_over(provider, self.r#type, it));
        let in_front = handed_over.map(|it| Spanned { value: balancer, span: it.span });
        [by_type].into_iter().chain(in_front).chain(on_top)
    }
}
