name: layoutlint
description: Finds native libraries that are missing, unreachable or mismatched in wheels and container images
branding:
  icon: link
  color: green

inputs:
  # Most workflows need only these
  wheels:
    description: Wheels, folders of them or globs, one per line. Give this or `image`
  image:
    description: An image in the runner's engine or a registry, an OCI layout or an archive
  strict:
    description: Also fail if anything of your own wheels, or that the command reaches, is unchecked
    default: "false"
  probe:
    description: Also run the loads for real. This runs the target's code
    default: "false"
  # What is installed with wheels
  resolve:
    description: "The wheels' requirements are fetched unless this is `false`; `lowest` also tries the oldest versions that they allow"
  extra:
    description: Extras whose requirements are fetched too, one per line
  with:
    description: Wheels, folders or globs that are installed too but are not under review, one per line
  base:
    description: The image beneath the wheels, in place of what their tag promises
  # Where it must work
  gpu:
    description: The GPUs that must work, one per line, such as t4, RTX 5090, 8.6 or gfx942
  driver:
    description: The oldest NVIDIA driver that must work, such as 535
  gpu-host:
    description: How the GPU driver gets into the image, toolkit (the default), gke or apptainer
  cpu:
    description: The oldest CPU that must work, such as x86-64-v2 or graviton2; one per line for two architectures
  max-size:
    description: The most that each wheel's file, or the image's compressed layers, may take, such as 100MB or 400MiB
  platform:
    description: The platform to take from a multi-platform image, such as linux/arm64
  env:
    description: KEY=VALUE for the target's processes, one per line
  entrypoint:
    description: The program that the image is deployed with, in place of its ENTRYPOINT and CMD
  cmd:
    description: The words that it is deployed with, in place of its CMD
  user:
    description: The user that it is deployed as
  workdir:
    description: The folder that it is started in
  mount:
    description: The paths at which something is mounted at run time, one per line
  entry:
    description: The only programs, libraries or Python modules to judge, one per line
  # What fails the step, and what is reported
  config:
    description: The configuration file, in place of layoutlint.toml or pyproject.toml
  baseline:
    description: A file of accepted findings
  ignore:
    description: Rules to leave out, one per line
  fail-on:
    description: "`error`, `warning`, `note` or `never`, in place of the configured level or `error`"
  notes:
    description: Show and annotate notes instead of counting them
    default: "false"
  sarif:
    description: A file to write SARIF to, or `true` for a temporary one. The action does not upload it
  anchor:
    description: The tracked file that annotations and SARIF results point at
  # Probe and registry
  require-gpu:
    description: Probe, and fail where the GPU checks cannot run
    default: "false"
  runner:
    description: How the probe enters an image, `namespaces` or `docker`
  gpus:
    description: The probe's `docker run --gpus`
  plain-http:
    description: Talk to the registry without TLS
    default: "false"
  # Which layoutlint runs
  version:
    description: The release to install, in place of the action's own; `source` builds the action's checkout
  sha256:
    description: The checksum that the release's archive must have, in place of the published one
  binary:
    description: A layoutlint that is already installed, by path or by name; nothing is then downloaded

outputs:
  exit-code:
    description: 0 passed, 1 findings or failed checks, 2 could not do the job
    value: ${{ steps.layoutlint.outputs.exit-code }}
  errors:
    description: The number of errors
    value: ${{ steps.layoutlint.outputs.errors }}
  warnings:
    description: The number of warnings
    value: ${{ steps.layoutlint.outputs.warnings }}
  notes:
    description: The number of notes
    value: ${{ steps.layoutlint.outputs.notes }}
  unchecked:
    description: The number of lines on what could not be checked, of those that strict counts
    value: ${{ steps.layoutlint.outputs.unchecked }}
  json:
    description: The path of the JSON report
    value: ${{ steps.layoutlint.outputs.json }}
  markdown:
    description: The path of the Markdown report
    value: ${{ steps.layoutlint.outputs.markdown }}
  sarif:
    description: The path of the SARIF report, if one was asked for
    value: ${{ steps.layoutlint.outputs.sarif }}
  probe-failures:
    description: The number of the probe's checks that failed
    value: ${{ steps.layoutlint.outputs.probe-failures }}
  probe-json:
    description: The path of the probe's JSON report
    value: ${{ steps.layoutlint.outputs.probe-json }}

runs:
  using: composite
  steps:
    - id: layoutlint
      shell: bash
      run: bash "$GITHUB_ACTION_PATH/action/run.sh"
      env:
        ACTION_REPOSITORY: ${{ github.action_repository }}
        INPUT_WHEELS: ${{ inputs.wheels }}
        INPUT_IMAGE: ${{ inputs.image }}
        INPUT_WITH: ${{ inputs.with }}
        INPUT_BASE: ${{ inputs.base }}
        INPUT_RESOLVE: ${{ inputs.resolve }}
        INPUT_EXTRA: ${{ inputs.extra }}
        INPUT_ENTRY: ${{ inputs.entry }}
        INPUT_ENV: ${{ inputs.env }}
        INPUT_PLATFORM: ${{ inputs.platform }}
        INPUT_DRIVER: ${{ inputs.driver }}
        INPUT_GPU_HOST: ${{ inputs.gpu-host }}
        INPUT_ENTRYPOINT: ${{ inputs.entrypoint }}
        INPUT_CMD: ${{ inputs.cmd }}
        INPUT_USER: ${{ inputs.user }}
        INPUT_WORKDIR: ${{ inputs.workdir }}
        INPUT_MOUNT: ${{ inputs.mount }}
        INPUT_CPU: ${{ inputs.cpu }}
        INPUT_MAX_SIZE: ${{ inputs.max-size }}
        INPUT_GPU: ${{ inputs.gpu }}
        INPUT_PLAIN_HTTP: ${{ inputs.plain-http }}
        INPUT_IGNORE: ${{ inputs.ignore }}
        INPUT_CONFIG: ${{ inputs.config }}
        INPUT_BASELINE: ${{ inputs.baseline }}
        INPUT_FAIL_ON: ${{ inputs.fail-on }}
        INPUT_STRICT: ${{ inputs.strict }}
        INPUT_NOTES: ${{ inputs.notes }}
        INPUT_ANCHOR: ${{ inputs.anchor }}
        INPUT_SARIF: ${{ inputs.sarif }}
        INPUT_PROBE: ${{ inputs.probe }}
        INPUT_REQUIRE_GPU: ${{ inputs.require-gpu }}
        INPUT_RUNNER: ${{ inputs.runner }}
        INPUT_GPUS: ${{ inputs.gpus }}
        INPUT_VERSION: ${{ inputs.version }}
        INPUT_SHA256: ${{ inputs.sha256 }}
        INPUT_BINARY: ${{ inputs.binary }}
