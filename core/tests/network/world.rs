//! The cluster that most tests share, and policies in both versions of the admin API.

use crate::fleet;
use exportgate_core::Fleet;

/// `web/front` and `shop/cart-0` have both families. `ops/agent` is on the network of `a`.
pub(crate) const WORLD: &str = "\
--- {apiVersion: v1, kind: Namespace, metadata: {name: web, labels: {team: web, env: prod}}}
--- {apiVersion: v1, kind: Namespace, metadata: {name: shop, labels: {team: shop, env: prod}}}
--- {apiVersion: v1, kind: Namespace, metadata: {name: ops, labels: {team: ops}}}
--- {apiVersion: v1, kind: Node, metadata: {name: a, labels: {role: worker}}, spec: {podCIDRs: [10.1.0.0/16]}, status: {addresses: [{type: InternalIP, address: 192.0.2.1}]}}
--- {apiVersion: v1, kind: Node, metadata: {name: b, labels: {role: control}}, status: {addresses: [{type: InternalIP, address: 192.0.2.2}]}}
--- {apiVersion: v1, kind: Pod, metadata: {name: front, namespace: web, labels: {app: front}}, spec: {nodeName: a, serviceAccountName: front, containers: [{ports: [{name: http, containerPort: 3000}]}]}, status: {podIP: 10.1.0.1, podIPs: [{ip: 10.1.0.1}, {ip: 'fd00::1'}]}}
--- {apiVersion: v1, kind: Pod, metadata: {name: batch, namespace: web, labels: {app: batch}}, spec: {nodeName: a}, status: {podIP: 10.1.0.2}}
--- {apiVersion: v1, kind: Pod, metadata: {name: cart-0, namespace: shop, labels: {app: cart, track: stable}}, spec: {nodeName: a, containers: [{ports: [{name: http, containerPort: 8080}, {name: stats, containerPort: 8125, protocol: UDP}]}]}, status: {podIPs: [{ip: 10.1.1.1}, {ip: 'fd00::11'}]}}
--- {apiVersion: v1, kind: Pod, metadata: {name: cart-1, namespace: shop, labels: {app: cart, track: canary}}, spec: {nodeName: b, containers: [{ports: [{name: http, containerPort: 9090}]}]}, status: {podIP: 10.2.1.2}}
--- {apiVersion: v1, kind: Pod, metadata: {name: db, namespace: shop, labels: {app: db}}, spec: {nodeName: b}, status: {podIP: 10.2.1.3}}
--- {apiVersion: v1, kind: Pod, metadata: {name: agent, namespace: ops, labels: {app: agent}}, spec: {nodeName: a, hostNetwork: true}, status: {podIP: 192.0.2.1}}
--- {apiVersion: v1, kind: Pod, metadata: {name: shell, namespace: ops}, spec: {nodeName: b}, status: {podIP: 10.2.2.1}}
--- {apiVersion: v1, kind: Service, metadata: {name: cart, namespace: shop}, spec: {clusterIP: 10.96.0.10, selector: {app: cart}, ports: [{name: web, port: 80, targetPort: http}, {name: stats, port: 125, targetPort: 8125, protocol: UDP}]}}
--- {apiVersion: v1, kind: Service, metadata: {name: db, namespace: shop}, spec: {selector: {app: db}, ports: [{port: 5432}]}}
";

pub(crate) const EVERYONE: &str = "subject: {namespaces: {}}";

/// A NetworkPolicy named `NAMESPACE/NAME`.
pub(crate) fn namespaced(path: &str, spec: &str) -> String {
    let (namespace, name) = path.split_once('/').unwrap();
    format!(
        "--- {{apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, metadata: {{name: {name}, namespace: {namespace}}}, spec: {{{spec}}}}}\n"
    )
}

/// A version of the admin API. Tests write `Accept`, and ports as `<TCP 80, UDP 1-9, name>`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Api {
    V1alpha1,
    V1alpha2,
}

pub(crate) const APIS: [Api; 2] = [Api::V1alpha1, Api::V1alpha2];

impl Api {
    pub(crate) fn admin(self, name: &str, priority: u16, spec: &str) -> String {
        match self {
            Self::V1alpha1 => {
                self.manifest("AdminNetworkPolicy", name, &format!("priority: {priority}, {spec}"))
            }
            Self::V1alpha2 => self.manifest(
                "ClusterNetworkPolicy",
                name,
                &format!("tier: Admin, priority: {priority}, {spec}"),
            ),
        }
    }

    pub(crate) fn baseline(self, spec: &str) -> String {
        match self {
            Self::V1alpha1 => self.manifest("BaselineAdminNetworkPolicy", "default", spec),
            Self::V1alpha2 => self.manifest(
                "ClusterNetworkPolicy",
                "default",
                &format!("tier: Baseline, priority: 0, {spec}"),
            ),
        }
    }

    pub(crate) fn manifest(self, kind: &str, name: &str, spec: &str) -> String {
        let (version, accept, key) = match self {
            Self::V1alpha1 => ("v1alpha1", "Allow", "ports"),
            Self::V1alpha2 => ("v1alpha2", "Accept", "protocols"),
        };
        let expand = |(index, part): (usize, &str)| match index % 2 {
            0 => part.replace("Accept", accept),
            _ => format!(
                "{key}: [{}]",
                part.split(", ").map(|it| self.port(it)).collect::<Vec<_>>().join(", ")
            ),
        };
        let spec: String = spec.split(['<', '>']).enumerate().map(expand).collect();
        format!(
            "--- {{apiVersion: policy.networking.k8s.io/{version}, kind: {kind}, metadata: {{name: {name}}}, spec: {{{spec}}}}}\n"
        )
    }

    fn port(self, text: &str) -> String {
        let parts: Vec<_> = text.split([' ', '-']).collect();
        let of = |protocol: &str, port| {
            format!("{{{}: {{destinationPort: {{{port}}}}}}}", protocol.to_lowercase())
        };
        match (self, parts.as_slice()) {
            (Self::V1alpha1, [name]) => format!("{{namedPort: {name}}}"),
            (Self::V1alpha2, [name]) => format!("{{destinationNamedPort: {name}}}"),
            (Self::V1alpha1, [protocol, port]) => {
                format!("{{portNumber: {{protocol: {protocol}, port: {port}}}}}")
            }
            (Self::V1alpha2, [protocol, port]) => of(protocol, format!("number: {port}")),
            (Self::V1alpha1, [protocol, start, end]) => {
                format!("{{portRange: {{protocol: {protocol}, start: {start}, end: {end}}}}}")
            }
            (Self::V1alpha2, [protocol, start, end]) => {
                of(protocol, format!("range: {{start: {start}, end: {end}}}"))
            }
            _ => panic!("{text} is no port"),
        }
    }
}

/// The world with one policy, in each version and each of the admin tiers.
pub(crate) fn in_every_form(spec: &str) -> Vec<Fleet> {
    let forms = APIS.into_iter().flat_map(|api| [api.admin("only", 10, spec), api.baseline(spec)]);
    forms.map(|policy| fleet(&[&policy])).collect()
}
