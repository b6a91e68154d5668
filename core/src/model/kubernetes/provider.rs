//! Each provider's own reading of "internal", as a table.
//!
//! A provider ignores the annotations of all others, and each parses its own differently. A load
//! balancer is internal when it meets every condition of one of its provider's recipes. What no
//! recipe foresees, such as an unknown class or a default set in the provider's own configuration,
//! is thus external.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::base::{alternatives, display_variant_names, joined};
use crate::model::{Exposure, ServiceType};

/// The controller that makes a cluster's load balancers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
pub(crate) enum Provider {
    #[serde(rename = "AWS")]
    Aws,
    #[serde(rename = "AWSLoadBalancerController")]
    AwsLoadBalancerController,
    #[serde(rename = "GCP")]
    Gcp,
    Azure,
    #[serde(rename = "OCI")]
    Oci,
    #[serde(rename = "IBM")]
    Ibm,
    OpenStack,
    Alibaba,
}

display_variant_names!(Provider);

/// The class, or else the key of an annotation, and what it must be.
#[derive(Clone, Copy, Debug)]
struct Condition(&'static str, Test);

/// Of several values, the first is the one to recommend.
#[derive(Clone, Copy, Debug)]
enum Test {
    Unset,
    Is(&'static [&'static str]),
    UnsetOr(&'static [&'static str]),
    /// Unset, or any other value.
    IsNot(&'static [&'static str]),
    /// Any value but the empty one and `false`.
    NotFalse,
}

use Test::{Is, IsNot, NotFalse, Unset, UnsetOr};

pub(crate) const CLASS: &str = "spec.loadBalancerClass";
const NO_CLASS: Condition = Condition(CLASS, Unset);
/// What Go's `strconv.ParseBool` takes for true.
const GO_TRUE: Test = Is(&["true", "True", "TRUE", "t", "T", "1"]);

const AWS_INTERNAL: &str = "service.beta.kubernetes.io/aws-load-balancer-internal";
pub(crate) const AWS_SCHEME: &str = "service.beta.kubernetes.io/aws-load-balancer-scheme";
pub(crate) const AWS_TYPE: &str = "service.beta.kubernetes.io/aws-load-balancer-type";
const AWS_TARGET: &str = "service.beta.kubernetes.io/aws-load-balancer-nlb-target-type";
const AZURE_INTERNAL: &str = "service.beta.kubernetes.io/azure-load-balancer-internal";
const GCP_TYPE: &str = "networking.gke.io/load-balancer-type";
pub(crate) const GCP_OLD_TYPE: &str = "cloud.google.com/load-balancer-type";
const OCI_TYPE: &str = "oci.oraclecloud.com/load-balancer-type";
const OCI_INTERNAL: &str = "service.beta.kubernetes.io/oci-load-balancer-internal";
const OCI_NLB_INTERNAL: &str = "oci-network-load-balancer.oraclecloud.com/internal";
const IBM_IP_TYPE: &str = "service.kubernetes.io/ibm-load-balancer-cloud-provider-ip-type";
const OPENSTACK_INTERNAL: &str = "service.beta.kubernetes.io/openstack-internal-load-balancer";
const ALIBABA_TYPE: &str = "service.beta.kubernetes.io/alibaba-cloud-loadbalancer-address-type";
const ALIBABA_OLD_TYPE: &str = "service.beta.kubernetes.io/alicloud-loadbalancer-address-type";

type Recipes = &'static [&'static [Condition]];

/// The two types hand a Service over to the AWS Load Balancer Controller.
const AWS: Recipes = &[&[
    Condition(AWS_INTERNAL, NotFalse),
    Condition(AWS_TYPE, IsNot(&["external", "nlb-ip"])),
    NO_CLASS,
]];

/// It makes only the load balancers that are handed to it, and reads the scheme first. A Service
/// that is not handed over may go to either controller, so both must read it as internal.
const AWS_CONTROLLER: Recipes = {
    const BY_CLASS: Condition = Condition(CLASS, Is(&["service.k8s.aws/nlb"]));
    const BY_OLD_TYPE: Condition = Condition(AWS_TYPE, Is(&["nlb-ip"]));
    const BY_TYPE: Condition = Condition(AWS_TYPE, Is(&["external"]));
    const TARGETED: Condition = Condition(AWS_TARGET, Is(&["ip", "instance"]));
    const SCHEME: Condition = Condition(AWS_SCHEME, Is(&["internal"]));
    const FLAG: Condition = Condition(AWS_INTERNAL, GO_TRUE);
    const NO_OTHER_SCHEME: Condition = Condition(AWS_SCHEME, UnsetOr(&["internal"]));
    &[
        &[SCHEME, BY_CLASS],
        &[SCHEME, BY_TYPE, TARGETED, NO_CLASS],
        &[SCHEME, BY_OLD_TYPE, NO_CLASS],
        &[FLAG, NO_OTHER_SCHEME, BY_CLASS],
        &[FLAG, NO_OTHER_SCHEME, NO_CLASS],
    ]
};

const GCP: Recipes = {
    const INTERNAL: Test = Is(&["Internal", "internal"]);
    const CLASSES: Test = Is(&[
        "networking.gke.io/l4-regional-internal",
        "networking.gke.io/l4-regional-internal-legacy",
    ]);
    &[
        &[Condition(GCP_TYPE, INTERNAL), NO_CLASS],
        &[Condition(GCP_OLD_TYPE, INTERNAL), Condition(GCP_TYPE, Unset), NO_CLASS],
        &[Condition(CLASS, CLASSES)],
    ]
};

const AZURE: Recipes = &[&[Condition(AZURE_INTERNAL, Is(&["true"])), NO_CLASS]];

const OCI: Recipes = &[
    &[Condition(OCI_INTERNAL, GO_TRUE), Condition(OCI_TYPE, UnsetOr(&["lb"])), NO_CLASS],
    &[Condition(OCI_NLB_INTERNAL, GO_TRUE), Condition(OCI_TYPE, Is(&["nlb"])), NO_CLASS],
];

const IBM: Recipes = &[&[Condition(IBM_IP_TYPE, Is(&["private"])), NO_CLASS]];

const OPENSTACK: Recipes = &[&[Condition(OPENSTACK_INTERNAL, Is(&["true"])), NO_CLASS]];

const ALIBABA: Recipes = {
    const INTRANET: Test = Is(&["intranet"]);
    const OWN_CLASS: Condition = Condition(CLASS, UnsetOr(&["alibabacloud.com/nlb"]));
    &[
        &[Condition(ALIBABA_TYPE, INTRANET), OWN_CLASS],
        &[Condition(ALIBABA_OLD_TYPE, INTRANET), Condition(ALIBABA_TYPE, Unset), OWN_CLASS],
    ]
};

impl Provider {
    pub(crate) const ALL: [Self; 8] = [
        Self::Aws,
        Self::AwsLoadBalancerController,
        Self::Gcp,
        Self::Azure,
        Self::Oci,
        Self::Ibm,
        Self::OpenStack,
        Self::Alibaba,
    ];

    fn recipes(self) -> Recipes {
        match self {
            Self::Aws => AWS,
            Self::AwsLoadBalancerController => AWS_CONTROLLER,
            Self::Gcp => GCP,
            Self::Azure => AZURE,
            Self::Oci => OCI,
            Self::Ibm => IBM,
            Self::OpenStack => OPENSTACK,
            Self::Alibaba => ALIBABA,
        }
    }

    pub(super) fn keeps_internal(self, balancer: &Exposure) -> bool {
        self.recipes().iter().any(|recipe| recipe.iter().all(|it| it.is_met_by(balancer)))
    }

    /// What a new load balancer needs to be internal: its first recipe, as keys and values.
    pub(crate) fn internal_settings(self) -> Vec<(&'static str, &'static str)> {
        let setting = |&Condition(key, test)| match test {
            Is(values) => Some((key, *values.first()?)),
            NotFalse => Some((key, "true")),
            Unset | UnsetOr(_) | IsNot(_) => None,
        };
        self.recipes().iter().take(1).copied().flatten().filter_map(setting).collect()
    }

    /// The fewest edits that would make the load balancer internal, in words.
    pub(crate) fn how_to_make_internal(self, balancer: &Exposure) -> String {
        let unmet = |recipe: &&'static [Condition]| -> Vec<_> {
            recipe.iter().filter(|it| !it.is_met_by(balancer)).collect()
        };
        let nearest = self.recipes().iter().map(unmet).min_by_key(Vec::len);
        joined(nearest.unwrap_or_default(), ", and ")
    }
}

/// The AWS Load Balancer Controller makes a load balancer for a Service of any type that is handed to
/// it. Without node ports, the pods' own addresses must be its targets.
pub(super) fn is_handed_over(
    provider: Option<Provider>,
    r#type: ServiceType,
    service: &Exposure,
) -> bool {
    let is = |key, values| Condition(key, Is(values)).is_met_by(service);
    let has_targets = r#type == ServiceType::NodePort || is(AWS_TARGET, &["ip"]);
    matches!(provider, None | Some(Provider::Aws | Provider::AwsLoadBalancerController))
        && r#type != ServiceType::LoadBalancer
        && (is(AWS_TYPE, &["nlb-ip"]) || is(AWS_TYPE, &["external"]) && has_targets)
}

impl Condition {
    fn is_met_by(self, balancer: &Exposure) -> bool {
        let Self(key, test) = self;
        let value =
            if key == CLASS { balancer.class.as_deref() } else { balancer.annotations.get(key) };
        match test {
            Unset => value.is_none(),
            Is(values) => value.is_some_and(|value| values.contains(&value)),
            UnsetOr(values) => value.is_none_or(|value| values.contains(&value)),
            IsNot(values) => value.is_none_or(|value| !values.contains(&value)),
            NotFalse => value.is_some_and(|value| !matches!(value, "" | "false")),
        }
    }
}

impl fmt::Display for Condition {
    /// The edit that meets it.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self(key, test) = *self;
        let subject = format!("{}`{key}`", if key == CLASS { "" } else { "the annotation " });
        match test {
            Unset | IsNot(_) => write!(f, "remove {subject}"),
            Is(values) | UnsetOr(values) => {
                write!(f, "set {subject} to {}", alternatives(values.first().copied()))
            }
            NotFalse => write!(f, "set {subject} to `true`"),
        }
    }
}
