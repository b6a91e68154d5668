//! Host names as Istio compares them. A wildcard is a `*` at the start.

/// Whether every name that `host` stands for is one that `pattern` stands for.
pub(crate) fn covers(pattern: &str, host: &str) -> bool {
    pattern.strip_prefix('*').map_or(pattern == host, |suffix| host.ends_with(suffix))
}

pub(crate) fn overlap(one: &str, other: &str) -> bool {
    covers(one, other) || covers(other, one)
}

/// The name that `host` is in an object of the namespace `home`. Only one without a dot is relative.
pub(crate) fn in_full(host: &str, home: &str, domain: &str) -> String {
    if host == "*" || host.contains('.') {
        host.to_owned()
    } else {
        format!("{host}.{home}.svc.{domain}")
    }
}

/// The namespace and the name of the Service that `host` would be, in whichever cluster domain.
pub(crate) fn service<'h>(host: &'h str, home: &'h str) -> Option<(&'h str, &'h str)> {
    let mut labels = host.split('.');
    match [labels.next(), labels.next(), labels.next()] {
        [Some(name), None, _] if name != "*" => Some((home, name)),
        [Some(name), Some(namespace), Some("svc")] => Some((namespace, name)),
        _ => None,
    }
}

/// The namespace and the name of the Service that a pod's resolver finds for `host`, which may be
/// that of one of its pods. Its search path completes `NAME.NAMESPACE` and `NAME.NAMESPACE.svc`.
pub(crate) fn resolved(host: &str) -> Option<(&str, &str)> {
    let labels: Vec<_> = host.split('.').take(4).collect();
    match *labels {
        [name, namespace] | [name, namespace, "svc", ..] | [_, name, namespace, "svc"] => {
            Some((namespace, name))
        }
        _ => None,
    }
}
