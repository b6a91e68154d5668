//! The ways in which a Service leaves its cluster without the mesh, and the limits on them.
//!
//! A Service's type and its `externalIPs` are its owner's to write and another system's to act on,
//! so a guardrail cannot narrow them as it does an inherited value. It can only forbid them.

mod limit;
mod provider;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub(crate) use provider::{AWS_SCHEME, AWS_TYPE, CLASS, GCP_OLD_TYPE, Provider};

use crate::kinds::{Service, ServiceType};
use crate::object::Written;
use crate::rules::Rules;
use crate::text::display_variant_names;

/// A way in which a Service is published.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize, JsonSchema,
)]
pub(crate) enum Way {
    ClusterIP,
    NodePort,
    InternalLoadBalancer,
    ExternalLoadBalancer,
    ExternalName,
    ExternalIPs,
}

display_variant_names!(Way);

impl Way {
    /// Whether all who reach a Service in the `other` way reach it in this one too.
    pub(crate) fn includes(self, other: Self) -> bool {
        self == other
            || other == Self::ClusterIP
            || (self, other) == (Self::ExternalLoadBalancer, Self::InternalLoadBalancer)
    }
}

impl Rules {
    pub(crate) fn load_balancer_provider(&self) -> Option<Provider> {
        self.declared(&self.cluster)?.load_balancer_provider
    }

    pub(crate) fn ways_of(&self, service: &Service) -> impl Iterator<Item = Written<Way>> + use<> {
        service.ways(self.load_balancer_provider())
    }
}

impl Service {
    /// The way that its type stands for, and then those that come on top of it.
    pub(crate) fn ways(
        &self,
        provider: Option<Provider>,
    ) -> impl Iterator<Item = Written<Way>> + use<> {
        let exposure = self.exposure.as_deref();
        let is_internal = provider.zip(exposure).is_some_and(|(by, it)| by.keeps_internal(it));
        let balancer =
            if is_internal { Way::InternalLoadBalancer } else { Way::ExternalLoadBalancer };
        let value = match self.r#type {
            ServiceType::ClusterIP => Way::ClusterIP,
            ServiceType::NodePort => Way::NodePort,
            ServiceType::LoadBalancer => balancer,
            ServiceType::ExternalName => Way::ExternalName,
        };
        let by_type = Written { value, span: exposure.map_or(self.head.span, |it| it.span) };
        let addresses = exposure.map(|it| &it.external_ips).filter(|it| !it.value.is_empty());
        let on_top = addresses.map(|it| Written { value: Way::ExternalIPs, span: it.span });
        let handed_over = exposure
            .filter(|it| value == Way::NodePort && provider::serves_node_port(provider, it));
        let in_front = handed_over.map(|it| Written { value: balancer, span: it.span });
        [by_type].into_iter().chain(in_front).chain(on_top)
    }
}
