version: 2
project_name: rollstamp

snapshot:
  version_template: "{{ .Env.SNAPSHOT }}"

before:
  hooks:
    - helm package charts/rollstamp --version {{ .Version }} --app-version {{ .Version }} --destination bin/chart

builds:
  - &build
    id: cli
    main: ./cmd/rollstamp
    env: [CGO_ENABLED=0]
    goos: [linux, darwin, windows]
    goarch: [amd64, arm64]
    flags: [-trimpath]
    ldflags: ["-s -w -X github.com/rollstamp/rollstamp/internal/version.release=v{{ .Version }}"]
    mod_timestamp: "{{ .CommitTimestamp }}"
  - <<: *build
    id: server
    main: ./cmd/rollstamp-server
    goos: [linux]
    binary: image/{{ .Os }}/{{ .Arch }}/rollstamp-server
    no_unique_dist_dir: true

archives:
  - id: cli
    ids: [cli]
    files: [LICENSE, README.md]
    format_overrides: [{goos: windows, formats: [zip]}]
  # A build context for one image of both architectures, which needs no emulation.
  - id: image
    meta: true
    name_template: rollstamp-image_{{ .Version }}
    files:
      - {src: hack/release.Dockerfile, dst: Dockerfile}
      - {src: dist/image/linux, dst: linux}

checksum:
  name_template: checksums.txt
  extra_files:
    - glob: bin/chart/rollstamp-{{ .Version }}.tgz

krews:
  - name: rollstamp
    ids: [cli]
    homepage: https://github.com/rollstamp/rollstamp
    short_description: Say whether your own change rolled out
    description: |
      Waits for exactly the rollouts that a deploy command made, whoever else
      pushes to the same workloads, and says how they ended.
    caveats: The cluster needs Rollstamp's Helm chart. Check with `kubectl rollstamp doctor`.
    repository: {owner: kubernetes-sigs, name: krew-index}
    skip_upload: true

release:
  github: {owner: rollstamp, name: rollstamp}
