apiVersion: v1
kind: Service
metadata:
  name: vat
  namespace: shop
  annotations:
    networking.istio.io/exportTo: ".,payments"
spec:
  selector: {app: vat}
  ports:
  - {name: http, port: 80, targetPort: 8080}
