name: CI
on:
  push:
    branches: [main]
    tags: ["v*"]
  pull_request:
  schedule:
    - cron: "17 2 * * *"
  workflow_dispatch:
permissions:
  contents: read

jobs:
  check:
    runs-on: ubuntu-latest
    timeout-minutes: 120
    # The one-node cluster needs Debian and root.
    container: {image: "golang:1.26-bookworm", options: --privileged}
    steps:
      - uses: actions/checkout@v5
        with: {fetch-depth: 0}
      - run: git config --global --add safe.directory "$GITHUB_WORKSPACE"
      - uses: mamba-org/setup-micromamba@v2
        with: {micromamba-binary-path: /usr/local/bin/micromamba}
      - run: micromamba create -q -y -p /opt/release -c conda-forge goreleaser kubernetes-helm && echo /opt/release/bin >>"$GITHUB_PATH"
      # containerd cannot keep its layers on the container's own overlay.
      - run: echo "TMPDIR=$RUNNER_TEMP" >>"$GITHUB_ENV"
      - run: .ci/run
      - name: make test-full, nightly and before a release
        if: github.event_name == 'schedule' || github.event_name == 'workflow_dispatch' || startsWith(github.ref, 'refs/tags/v')
        run: make test-full
      - run: make release
      - run: hack/try-release
      - uses: actions/upload-artifact@v4
        with:
          name: release
          path: |
            dist/rollstamp*
            dist/checksums.txt
            dist/krew/rollstamp.yaml

  publish:
    if: startsWith(github.ref, 'refs/tags/v')
    needs: check
    runs-on: ubuntu-latest
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v5
        with: {name: release}
      - run: gh release create "$GITHUB_REF_NAME" --repo "$GITHUB_REPOSITORY" --generate-notes rollstamp* checksums.txt krew/rollstamp.yaml
        env:
          GH_TOKEN: ${{ github.token }}
