name: Sluice
description: Install sluice, verify it, and run one Op of sluice.yml.

inputs:
  op:
    description: The Op to run. If empty, the action only adds sluice to PATH.
  dir:
    description: The directory that contains sluice.yml.
    default: "."
  token:
    description: The forge token. Only the sluice process receives it.
    default: ${{ github.token }}
  gated-exit:
    description: The exit code of a run that waits at a gate or is superseded. If empty, these are 3 and 4.
  source:
    description: A git URL to build sluice from, with the Go toolchain on PATH. Requires ref.
  ref:
    description: The full ID of the commit to build.
  url:
    description: The URL of a sluice binary, or of a .tar.gz that contains one. Requires sha256.
  sha256:
    description: The SHA-256 checksum of the file at url.

outputs:
  status:
    description: ok, failed, gated or refused.
    value: ${{ steps.sluice.outputs.status }}
  gated:
    description: true when the run waits for an approval.
    value: ${{ steps.sluice.outputs.gated }}
  op:
    description: The Op's name.
    value: ${{ steps.sluice.outputs.op }}
  gate:
    description: The name of the gate at which the run waits.
    value: ${{ steps.sluice.outputs.gate }}
  approve:
    description: The command that approves the waiting request.
    value: ${{ steps.sluice.outputs.approve }}
  notice:
    description: true when "sluice notice" has a notice to create or update.
    value: ${{ steps.sluice.outputs.notice }}

runs:
  using: composite
  steps:
    - name: Get sluice
      shell: sh
      env:
        sluice_source: ${{ inputs.source }}
        sluice_ref: ${{ inputs.ref }}
        sluice_url: ${{ inputs.url }}
        sluice_sha256: ${{ inputs.sha256 }}
      run: sh "$GITHUB_ACTION_PATH/templates/install/action.sh"
    - name: sluice run
      id: sluice
      if: inputs.op != ''
      shell: sh
      env:
        SLUICE_TOKEN: ${{ inputs.token }}
        sluice_op: ${{ inputs.op }}
        sluice_dir: ${{ inputs.dir }}
        sluice_gated_exit: ${{ inputs.gated-exit }}
      run: exec sluice -C "$sluice_dir" run ${sluice_gated_exit:+--gated-exit "$sluice_gated_exit"} -- "$sluice_op"
