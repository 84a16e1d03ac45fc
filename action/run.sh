#!/usr/bin/env bash
# The GitHub Action: installs layoutlint, scans once, and publishes the result.
# action.yml passes each input as INPUT_<NAME>. No value is ever evaluated, or printed where the runner would act on it.
set -euo pipefail

checkout=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
work=$(mktemp -d "${RUNNER_TEMP:-/tmp}/layoutlint.XXXXXX")

annotate() {
    local text=${2//%/%25}
    text=${text//$'\r'/%0D}
    text=${text//$'\n'/%0A}
    printf '::%s title=layoutlint::%s\n' "$1" "${text//[[:cntrl:]]/?}"
}

output() {
    printf '%s=%s\n' "$1" "$2" >>"${GITHUB_OUTPUT:-/dev/null}"
}

give_up() {
    annotate error "$1"
    output exit-code 2
    exit 2
}

# Prints a file without letting any of its lines count as a workflow command.
show() {
    local token
    token=$(od -An -N16 -tx1 /dev/urandom | tr -d ' \n')
    printf '::stop-commands::%s\n%s\n::%s::\n' "$token" "$(<"$1")" "$token"
}

# list INPUT: sets `items` to the input's lines, trimmed, without the blank ones.
list() {
    local variable=INPUT_${1^^} line
    variable=${variable//-/_} items=()
    while IFS= read -r line; do
        if [[ $line =~ [^[:space:]](.*[^[:space:]])? ]]; then items+=("${BASH_REMATCH[0]}"); fi
    done <<<"${!variable:-}"
}

# single INPUT: sets `value` to the input's only line, or to nothing.
single() {
    list "$1"
    ((${#items[@]} <= 1)) || give_up "$1: expected one line, got ${#items[@]}"
    value=${items[0]:-}
}

is_on() {
    single "$1"
    case ${value,,} in
    true) return 0 ;;
    false | '') return 1 ;;
    *) give_up "$1: expected true or false, got '$value'" ;;
    esac
}

# files INPUT: sets `items` to what the input's globs match. A name that exists is taken as it stands.
files() {
    list "$1"
    local IFS='' pattern matches found=()
    for pattern in "${items[@]}"; do
        matches=("$pattern")
        if [[ ! -e $pattern ]]; then
            shopt -s globstar
            # shellcheck disable=SC2206 # With IFS empty this expands the glob and splits nothing.
            matches=($pattern)
        fi
        [[ -e ${matches[0]} ]] || give_up "$1: nothing matches '$pattern' in $PWD; a list takes one path per line"
        found+=("${matches[@]}")
    done
    items=("${found[@]}")
}

# pass ARRAY READER INPUT...: adds --INPUT=ITEM to the array, for each item that the reader finds.
pass() {
    local -n options=$1
    local input
    for input in "${@:3}"; do
        "$2" "$input"
        options+=("${items[@]/#/--$input=}")
    done
}

# Sets `command`, `targets`, and the options for the lint, for the probe and for both.
read_inputs() {
    lint_options=() probe_options=() both_options=()
    files wheels
    targets=("${items[@]}") command=wheel
    single image
    if [[ -n $value ]]; then
        ((${#targets[@]} == 0)) || give_up 'give wheels or image, not both; base puts an image beneath wheels'
        targets=("$value") command=image
    fi
    ((${#targets[@]})) || give_up 'give wheels or image, such as "wheels: dist"'

    pass both_options files with
    pass both_options single base
    pass both_options list extra
    single resolve
    case ${value,,} in
    true | highest) both_options+=(--resolve) ;;
    lowest) both_options+=(--resolve=lowest) ;;
    false | '') ;; # Unset, it leaves the choice to the configuration, and the linter fetches by default.
    *) give_up "resolve: expected true, false, highest or lowest, got '$value'" ;;
    esac
    if [[ $command == image ]] && ((${#both_options[@]})); then
        give_up 'with, base, resolve and extra go with wheels only'
    fi
    if [[ $command == wheel && ${value,,} == false ]]; then both_options+=(--no-resolve); fi
    pass both_options list entry env gpu cpu mount
    pass both_options single platform driver gpu-host max-size config entrypoint cmd user workdir
    if is_on plain-http; then both_options+=(--plain-http); fi

    pass lint_options list ignore
    pass lint_options single baseline fail-on anchor
    if is_on strict; then lint_options+=(--strict); fi
    if is_on notes; then lint_options+=(--notes); fi
    single sarif
    case ${value,,} in
    true) sarif=$work/report.sarif ;;
    false | '') sarif= ;;
    *) sarif=$(realpath -m -- "$value") ;;
    esac
    if [[ -n $sarif ]]; then
        mkdir -p "$(dirname "$sarif")" || give_up "sarif: cannot make the folder for $sarif"
        lint_options+=("--also=sarif=$sarif")
    fi

    wants_probe=false
    if is_on probe; then wants_probe=true; fi
    if is_on require-gpu; then wants_probe=true probe_options+=(--require-gpu); fi
    pass probe_options single runner gpus
}

fetch() {
    curl --silent --show-error --fail --location --proto-redir =https --retry 3 --connect-timeout 30 --max-time 300 \
        --output "$work/$2" --url "$1/$2" 2>"$work/stderr"
}

# download VERSION: fails where the archive cannot be had, and gives up where it cannot be trusted.
download() {
    local archive release=${GITHUB_SERVER_URL:-}/${ACTION_REPOSITORY:-}/releases/download/v$1 expected actual
    archive=layoutlint-$1-$(uname -m)-linux.tar.gz
    obstacle='the action is used from a local folder'
    [[ -n ${ACTION_REPOSITORY:-} ]] || return 1
    if ! fetch "$release" "$archive"; then
        obstacle="cannot download $release/$archive: $(tail -n 1 "$work/stderr")"
        return 1
    fi
    single sha256
    expected=${value,,}
    if [[ -z $expected ]]; then
        fetch "$release" SHA256SUMS || give_up "cannot download the checksums of $archive: $(<"$work/stderr")"
        expected=$(awk -v name="$archive" '$2 == name { print $1 }' "$work/SHA256SUMS")
    fi
    actual=$(sha256sum <"$work/$archive" | cut -d ' ' -f 1)
    if [[ -z $expected || $actual != "$expected" ]]; then
        give_up "checksum mismatch for $archive: expected ${expected:-one in SHA256SUMS}, got $actual"
    fi
    tar -xzf "$work/$archive" -C "$work" layoutlint || give_up "$archive holds no layoutlint"
    layoutlint=$work/layoutlint
}

# It runs in the action's folder, out of reach of the toolchain file and cargo settings of the project under review.
build() {
    command -v cargo >/dev/null || give_up 'building layoutlint needs cargo and a C compiler; cargo is not on PATH'
    (cd "$checkout" && cargo install --locked --path . --root "$work" --target-dir "${work%/*}/layoutlint-target") ||
        give_up 'cannot build layoutlint; the log has the cause'
    layoutlint=$work/bin/layoutlint
}

# Sets `layoutlint` to the command's path.
install() {
    single binary
    if [[ -n $value ]]; then
        layoutlint=$(type -P -- "$value") || give_up "binary: '$value' is not an executable file"
        return
    fi
    single version
    local version=${value#v}
    if [[ $version == source ]]; then
        build
    elif [[ -n $version ]]; then
        [[ $version =~ ^[0-9]+\.[0-9]+\.[0-9]+([-+][0-9A-Za-z.-]+)?$ ]] ||
            give_up "version: expected a release such as 0.1.0, or source, got '$value'"
        download "$version" || give_up "version $version: $obstacle"
    elif ! download "$(sed -n '/^version = /{s/.*"\(.*\)".*/\1/p;q}' "$checkout/Cargo.toml")"; then
        annotate notice "Building from source: $obstacle"
        build
    fi
}

# name_inputs FILE [SEPARATOR]: rewrites a report for a reader who has inputs, and no flags.
name_inputs() {
    [[ -f $1 ]] || return 0
    SEPARATOR=${2:-} LC_ALL=C awk -f "$checkout/action/name-inputs.awk" <"$1" >"$work/rewritten"
    cat "$work/rewritten" >"$1"
}

# run NAME ARGUMENTS...: writes $work/NAME.{txt,json,md}, publishes them, and raises `status`.
run() {
    local stem=$work/$1 own=0
    "$layoutlint" "$2" "--output=$stem.txt" "--also=json=$stem.json" "--also=markdown=$stem.md" "${@:3}" \
        "${both_options[@]}" -- "${targets[@]}" 2>"$work/stderr" || own=$?
    name_inputs "$stem.txt"
    name_inputs "$stem.md"
    name_inputs "$work/stderr"
    if [[ -f $stem.txt ]]; then
        show "$stem.txt"
        cat "$stem.md" >>"${GITHUB_STEP_SUMMARY:-/dev/null}"
    fi
    if ((own > 1)); then
        # The argument parser's closing advice is about a command line that the user never wrote.
        annotate error "layoutlint $2 ended with status $own. $(grep -av "^Usage: \|^For more information, try" "$work/stderr")"
        printf '\n## layoutlint %s could not do the job\n\nThe log has the cause.\n' "$2" >>"${GITHUB_STEP_SUMMARY:-/dev/null}"
        own=2
    elif [[ -s $work/stderr ]]; then
        show "$work/stderr"
    fi
    status=$((own > status ? own : status))
}

# count NAME KEY VALUE: the JSON has one field a line and no string spans lines, so this needs no jq.
count() {
    grep -c "^ *\"$2\": \"$3\"" "$work/$1.json" || true
}

lint() {
    run report "$command" "--also=github=$work/annotations" "${lint_options[@]}"
    ((status < 2)) || return 0
    name_inputs "$work/annotations" %0A
    name_inputs "$sarif" '\n'
    # The other lines repeat the text report.
    grep -a '^::' "$work/annotations" || true
    local severity
    for severity in error warning note; do
        output "${severity}s" "$(count report severity "$severity")"
    done
    output unchecked "$(grep -ac '^unchecked: ' "$work/annotations" || true)"
    output json "$work/report.json"
    output markdown "$work/report.md"
    output sarif "$sarif"
}

probe() {
    run probe probe "${probe_options[@]}"
    [[ -f $work/probe.json ]] || return 0
    local failures
    failures=$(count probe status failed)
    ((failures == 0)) || annotate error "Failed checks in the probe: $failures. The job's summary lists them."
    output probe-failures "$failures"
    output probe-json "$work/probe.json"
}

[[ $(uname -s) == Linux ]] || give_up 'layoutlint needs a Linux runner'
status=0
read_inputs
install
lint
if $wants_probe && ((status < 2)); then probe; fi
output exit-code "$status"
exit "$status"
