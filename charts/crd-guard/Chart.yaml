apiVersion: v2
name: crd-guard
description: Admission webhook that stops CustomResourceDefinition changes from destroying data
type: application
version: 0.2.0
appVersion: 0.2.0
kubeVersion: '>=1.30.0-0'
keywords: [crd, admission, webhook, helm]
