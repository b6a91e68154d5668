apiVersion: v1
kind: Namespace
metadata:
  name: istio-system
---
apiVersion: v1
kind: Namespace
metadata:
  name: web
  labels:
    team: storefront
---
apiVersion: v1
kind: Namespace
metadata:
  name: shop
  labels:
    team: storefront
---
apiVersion: v1
kind: Namespace
metadata:
  name: accounts
  labels:
    team: identity
    data: personal
---
apiVersion: v1
kind: Namespace
metadata:
  name: payments
  labels:
    team: payments
    pci: "true"
---
apiVersion: v1
kind: Namespace
metadata:
  name: audit
  labels:
    team: security
---
apiVersion: v1
kind: Namespace
metadata:
  name: observability
  labels:
    team: platform
