name: Rollstamp
description: Run a deploy command, and wait for exactly the Kubernetes rollouts that it made
branding: {icon: check-circle, color: green}
inputs:
  run:
    description: The deploy command, as a bash script. Leave it out if `commit` is given
    required: true
    default: ""
  commit:
    description: A commit to wait for until Argo CD or Flux has rolled it out, such as github.sha. Any `run` comes first, and is not wrapped
    required: false
    default: ""
  flags:
    description: Flags for `rollstamp run` or `rollstamp wait`, separated by white space, such as --settle 30s --follow --timeout 10m
    required: false
    default: ""
outputs:
  state:
    description: Succeeded, Failed, Superseded, Deleted, Held, Progressing, Unknown, CommandFailed or NoAnswer
    value: ${{ steps.rollstamp.outputs.state }}
  exit-code:
    description: The exit code of rollstamp
    value: ${{ steps.rollstamp.outputs.exit-code }}
  ids:
    description: The IDs of the rollouts that decided, separated by spaces
    value: ${{ steps.rollstamp.outputs.ids }}
  commit:
    description: The commit that the rollouts were made for, if that is known
    value: ${{ steps.rollstamp.outputs.commit }}
runs:
  using: composite
  steps:
    - id: rollstamp
      shell: bash
      # Inputs go through the environment, so that none is read as part of this script.
      env:
        ROLLSTAMP_RUN: ${{ inputs.run }}
        ROLLSTAMP_COMMIT: ${{ inputs.commit }}
        ROLLSTAMP_FLAGS: ${{ inputs.flags }}
      run: |
        if ! rollstamp=$(command -v rollstamp); then
          rollstamp=$RUNNER_TEMP/rollstamp
          go build -C "$GITHUB_ACTION_PATH" -o "$rollstamp" ./cmd/rollstamp
        fi
        read -r -d '' -a flags <<<"$ROLLSTAMP_FLAGS" || true
        if [[ -n ${ROLLSTAMP_COMMIT:-} ]]; then
          bash -e -o pipefail -c "$ROLLSTAMP_RUN" || exit 20
          exec "$rollstamp" wait "${flags[@]}" --commit "$ROLLSTAMP_COMMIT"
        fi
        exec "$rollstamp" run "${flags[@]}" -- bash -e -o pipefail -c "$ROLLSTAMP_RUN"
