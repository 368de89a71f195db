apiVersion: v2
name: rollstamp
description: Stamps each write to a workload with a rollout ID, and records how that rollout ended
type: application
version: 0.1.0
appVersion: 0.1.0
# Match conditions on webhooks are stable from 1.30.
kubeVersion: ">=1.30.0-0"
home: https://github.com/rollstamp/rollstamp
keywords: [rollout, deployment, audit, ci]
annotations:
  artifacthub.io/license: Apache-2.0
