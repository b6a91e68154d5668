{apiVersion: v1, kind: Service, metadata: {name: sea@ch, namespace: shop}}
