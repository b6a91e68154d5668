# What exportgate refuses of the benchmark's reviews, over the same objects as data.
#
# It does less: it reads no policies and no MeshConfig, checks no syntax, and gives no warnings.
package system

main := {"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "response": response}

response := {"uid": request.uid, "allowed": true} if {
	count(refusals) == 0
} else := {"uid": request.uid, "allowed": false, "status": {"code": 403, "message": concat("\n", refusals)}}

request := input.request

home := request.namespace

# The guardrails of this namespace, found once for each review.
local[name] := guardrail if {
	labels := data.namespaces[home]
	some name, guardrail in data.guardrails
	selects(guardrail.namespaceSelector, labels)
}

selects(selector, labels) if {
	every key, value in selector.matchLabels {
		labels[key] == value
	}
}

covers(guardrail, _) if not guardrail.serviceSelector

covers(guardrail, labels) if selects(guardrail.serviceSelector, labels)

refusals contains message if {
	request.kind.kind == "ServiceExport"
	request.operation == "CREATE"
	labels := data.services[home][request.name]
	some name, guardrail in local
	guardrail.limits.export == "Never"
	covers(guardrail, labels)
	message := sprintf("ServiceExport %s/%s is forbidden by guardrail %s: %s", [home, request.name, name, guardrail.message])
}

refusals contains message if {
	request.kind.kind == "Service"
	some [name, namespace] in beyond(request.object.metadata)
	not [name, namespace] in before
	not [name, "*"] in before
	message := sprintf("Service %s/%s is visible to %s, against guardrail %s: %s", [home, request.name, namespace, name, local[name].message])
}

default before := set()

before := beyond(request.oldObject.metadata)

# Each guardrail, with each namespace that the annotation reaches and the guardrail does not accept.
beyond(metadata) := {[name, entry] |
	entries := split(metadata.annotations["networking.istio.io/exportTo"], ",")
	some name, guardrail in local
	guardrail.limits.exportTo
	covers(guardrail, metadata.labels)
	some entry in entries
	not accepts(guardrail.limits, entry)
}

accepts(limits, entry) if entry in limits.exportTo

accepts(limits, entry) if {
	entry == home
	"." in limits.exportTo
}

accepts(limits, entry) if {
	some selector in limits.exportToSelectors
	selects(selector, data.namespaces[entry])
}
