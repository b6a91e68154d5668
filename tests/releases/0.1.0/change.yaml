apiVersion: exportgate.io/v1alpha1
kind: ServiceExportPolicy
metadata: {name: cart, namespace: shop}
spec: {exportTo: [".", audit]}
