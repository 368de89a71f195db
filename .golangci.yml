version: "2"
run:
  build-tags: [integration, e2e, full, record]
  timeout: 15m
linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - errorlint
    - gocritic
    - misspell
    - nilerr
    - noctx
    - nolintlint
    - revive
    - testifylint
    - unconvert
    - unparam
    - usestdlibvars
  settings:
    depguard:
      rules:
        pure-rules:
          files: ["**/internal/rollout/verdict/*.go", "!$test"]
          deny:
            - {pkg: k8s.io/client-go, desc: the verdict rules do no I/O}
            - {pkg: context, desc: the verdict rules do no I/O}
            - {pkg: os, desc: the verdict rules do no I/O}
        public-types:
          files: ["**/api/v1/*.go"]
          deny:
            - {pkg: github.com/rollstamp/rollstamp, desc: the API types import nothing of ours}
  exclusions:
    presets: [std-error-handling]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/rollstamp/rollstamp]
