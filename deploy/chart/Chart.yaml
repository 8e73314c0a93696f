apiVersion: v2
name: usher
description: Run any kind of Kubernetes job under Kueue
type: application
version: 0.1.0
appVersion: 0.1.0
# The webhooks' matchConditions need it.
kubeVersion: ">=1.30.0-0"
keywords: [kueue, batch, scheduling]
