//! The gateway's Service, in the words that the cluster's provider understands.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::{AwsType, Cloud, LoadBalancerScope, NetworkPublishingType, Parameters};
use crate::base::{Word, joined, labels};
use crate::model::{AWS_SCHEME, AWS_TYPE, CLASS, Conflict, GCP_OLD_TYPE, GatewaySpec, Provider};

const AWS_BACKEND: &str = "service.beta.kubernetes.io/aws-load-balancer-backend-protocol";
const AWS_PROXY: &str = "service.beta.kubernetes.io/aws-load-balancer-proxy-protocol";
const AWS_EIPS: &str = "service.beta.kubernetes.io/aws-load-balancer-eip-allocations";
const AZURE_GROUP: &str = "service.beta.kubernetes.io/azure-load-balancer-resource-group";
const AZURE_SUBNET: &str = "service.beta.kubernetes.io/azure-load-balancer-internal-subnet";
const GCP_SUBNET: &str = "networking.gke.io/internal-load-balancer-subnet";

/// A load balancer, with the defaults filled in.
#[derive(Debug)]
struct Balancer<'a> {
    is_internal: bool,
    provider: Option<Provider>,
    parameters: &'a Parameters,
}

impl GatewaySpec {
    /// None for another type of Service. `declared` is the cluster's `loadBalancerProvider`.
    fn balancer(&self, declared: Option<Provider>) -> Option<Balancer<'_>> {
        static NONE: Parameters = Parameters { r#type: None, aws: None, azure: None, gcp: None };
        let publishing = self.publishing();
        let written = publishing.load_balancer.as_ref();
        let parameters = written.map_or(&NONE, |balancer| &balancer.provider_parameters);
        (publishing.r#type == NetworkPublishingType::LoadBalancer).then(|| Balancer {
            is_internal: written
                .is_none_or(|balancer| balancer.scope == LoadBalancerScope::Internal),
            provider: declared.or(parameters.r#type.map(Provider::from)),
            parameters,
        })
    }

    pub(super) fn load_balancer_conflicts(&self, declared: Option<Provider>) -> Vec<Conflict> {
        let publishing = self.publishing();
        let Some(balancer) = self.balancer(declared) else {
            let cause = format!("a `{}` has no load balancer", publishing.r#type);
            let help = "remove `loadBalancer`, or choose the type `LoadBalancerService`";
            let conflict = Conflict::new("loadBalancer", cause, help);
            return Vec::from_iter(publishing.load_balancer.is_some().then_some(conflict));
        };
        let conflicts = balancer.provider_conflicts();
        if conflicts.is_empty() { balancer.parameter_conflicts() } else { conflicts }
    }

    /// A classic load balancer connects from its own address, and tells the caller's in this way.
    pub(crate) fn has_proxy_protocol(&self, declared: Option<Provider>) -> bool {
        self.balancer(declared).is_some_and(|balancer| balancer.is_classic())
    }

    /// It is never exported itself, or the gateway would come to route to the gateway.
    pub(crate) fn service(&self, namespace: &str, declared: Option<Provider>) -> Value {
        let (r#type, balancer) = (self.publishing().r#type, self.balancer(declared));
        let mut annotations = balancer.as_ref().map(Balancer::settings).unwrap_or_default();
        let app = ("app.kubernetes.io/name", Self::NAME);
        let spec = [
            ("type", json!(r#type.to_string().strip_suffix("Service"))),
            ("loadBalancerClass", json!(annotations.remove(CLASS))),
            ("loadBalancerIP", json!(balancer.and_then(|it| it.address()))),
            // Or else the filter would see a node's address in place of the caller's.
            (
                "externalTrafficPolicy",
                json!((r#type != NetworkPublishingType::ClusterIP).then_some("Local")),
            ),
            ("sessionAffinity", json!("None")),
            ("selector", Value::from_iter([app])),
            ("ports", self.service_ports()),
        ];
        let metadata = [
            ("name", json!(Self::NAME)),
            ("namespace", json!(namespace)),
            ("labels", Value::from_iter([app, (labels::EXPORT, "never")])),
            ("annotations", json!(Some(annotations).filter(|it| !it.is_empty()))),
        ];
        let map = |fields: &[(&str, Value)]| -> Value {
            fields.iter().filter(|(_, value)| !value.is_null()).cloned().collect()
        };
        json!({"apiVersion": "v1", "kind": "Service", "metadata": map(&metadata), "spec": map(&spec)})
    }
}

impl Balancer<'_> {
    fn is_classic(&self) -> bool {
        let asked = self.parameters.aws.as_ref().and_then(|aws| aws.r#type);
        self.provider == Some(Provider::Aws) && asked != Some(AwsType::Nlb)
    }

    fn address(&self) -> Option<String> {
        let Parameters { azure, gcp, .. } = self.parameters;
        let address = azure.as_ref().and_then(|it| it.address).or_else(|| gcp.as_ref()?.address);
        address.map(|address| address.to_string())
    }

    /// Annotations by their keys, and the class by [`CLASS`].
    fn settings(&self) -> BTreeMap<&'static str, String> {
        let Some(provider) = self.provider else { return BTreeMap::new() };
        let mut fixed = if self.is_internal { provider.internal_settings() } else { Vec::new() };
        fixed.extend_from_slice(match provider {
            Provider::Aws if self.is_classic() => &[(AWS_BACKEND, "tcp"), (AWS_PROXY, "*")],
            Provider::Aws => &[(AWS_TYPE, "nlb")],
            Provider::AwsLoadBalancerController if !self.is_internal => {
                &[(CLASS, "service.k8s.aws/nlb"), (AWS_SCHEME, "internet-facing")]
            }
            Provider::Gcp if self.is_internal => &[(GCP_OLD_TYPE, "Internal")],
            _ => &[],
        });
        let Parameters { aws, azure, gcp, .. } = self.parameters;
        let text = |word: &Option<Word>| word.as_ref().map(ToString::to_string);
        let given = [
            (
                AWS_EIPS,
                aws.as_ref().and_then(|it| Some(joined(it.allocation_ids.as_deref()?, ","))),
            ),
            (AZURE_GROUP, azure.as_ref().and_then(|it| text(&it.resource_group))),
            (AZURE_SUBNET, azure.as_ref().and_then(|it| text(&it.subnet))),
            (GCP_SUBNET, gcp.as_ref().and_then(|it| text(&it.subnet))),
        ];
        let given = given.into_iter().filter_map(|(key, value)| Some((key, value?)));
        fixed.into_iter().map(|(key, value)| (key, value.to_owned())).chain(given).collect()
    }

    fn provider_conflicts(&self) -> Vec<Conflict> {
        const DECLARE: &str = "give the cluster its `loadBalancerProvider`";
        let Parameters { r#type, aws, azure, gcp } = self.parameters;
        let named = [
            ("type", *r#type),
            ("aws", aws.as_ref().map(|_| Cloud::Aws)),
            ("azure", azure.as_ref().map(|_| Cloud::Azure)),
            ("gcp", gcp.as_ref().map(|_| Cloud::Gcp)),
        ];
        let conflict = |(field, cloud): (&str, Option<Cloud>)| {
            let (cloud, path) = (cloud?, format!("loadBalancer.providerParameters.{field}"));
            let (provider, help) = match (self.provider, cloud) {
                (Some(Provider::AwsLoadBalancerController), Cloud::Aws) => return None,
                (Some(provider), _) if provider == cloud.into() => return None,
                (Some(provider), _) => (format!("`{provider}`"), "it would ignore them"),
                (None, _) => ("unknown".to_owned(), DECLARE),
            };
            let cause = format!("the parameters are for `{cloud}`, and the provider is {provider}");
            Some(Conflict::new(&path, cause, help))
        };
        let mut conflicts: Vec<_> = named.into_iter().filter_map(conflict).collect();
        if conflicts.is_empty() && self.is_internal && self.provider.is_none() {
            let cause = "the gateway's load balancer is to be internal, and no provider is known, \
                         so it would be public";
            conflicts.push(Conflict::new("loadBalancer.scope", cause, DECLARE));
        }
        conflicts
    }

    fn parameter_conflicts(&self) -> Vec<Conflict> {
        let (settings, is_internal) = (self.settings(), self.is_internal);
        let has = |key| settings.contains_key(key);
        let asks_classic =
            self.parameters.aws.iter().any(|aws| aws.r#type == Some(AwsType::Classic));
        let scope = "remove it, or change `loadBalancer.scope`";
        [
            (has(AWS_EIPS) && is_internal, "aws.allocationIds", "an external load balancer", scope),
            (
                has(AWS_EIPS) && self.is_classic(),
                "aws.allocationIds",
                "an NLB",
                "set `aws.type: NLB`",
            ),
            (asks_classic && !self.is_classic(), "aws.type", "the provider `AWS`", "choose `NLB`"),
            (
                has(AZURE_GROUP) && is_internal,
                "azure.resourceGroup",
                "an external load balancer",
                scope,
            ),
            (has(AZURE_SUBNET) && !is_internal, "azure.subnet", "an internal load balancer", scope),
            (has(GCP_SUBNET) && !is_internal, "gcp.subnet", "an internal load balancer", scope),
        ]
        .into_iter()
        .filter(|(is_misplaced, ..)| *is_misplaced)
        .map(|(_, field, fit, help)| {
            let path = format!("loadBalancer.providerParameters.{field}");
            Conflict::new(&path, format!("this `{field}` is only for {fit}"), help)
        })
        .collect()
    }
}

impl From<Cloud> for Provider {
    fn from(cloud: Cloud) -> Self {
        match cloud {
            Cloud::Aws => Self::Aws,
            Cloud::Azure => Self::Azure,
            Cloud::Gcp => Self::Gcp,
        }
    }
}
