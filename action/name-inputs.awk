# Copies one of the linter's reports, with each flag that the linter mentions replaced by the action's input for it.
# The variable SEPARATOR is how the format writes a line break within a line: %0A in an annotation, \n in SARIF.

BEGIN {
    separator = ENVIRON["SEPARATOR"]
    split("with base extra entry env platform driver gpu-host gpu cpu max-size ignore config baseline fail-on anchor runner gpus entrypoint cmd user workdir mount", names, " ")
    for (at in names) takes_value["--" names[at]] = names[at]
    split("resolve strict notes plain-http require-gpu", names, " ")
    for (at in names) words_for["--" names[at]] = "'" names[at] ": true'"
    words_for["--no-resolve"] = "'resolve: false'"
    words_for["--resolve=lowest"] = "'resolve: lowest'"
    words_for["--resolve=highest"] = "'resolve: true'"
    words_for["--all"] = "the output 'probe-json'"
    words_for["--write-baseline"] = "running 'layoutlint --write-baseline'"
}

# A finding's details quote the target, as in a layer's `RUN ./configure --with x`, and its fixes are commands.
function quotes_others(line) {
    if (line ~ /^(  |- )?(hint|assumed|unchecked|unused|layoutlint)[: ]/ || line ~ /^error: /) return 0
    return line ~ /^(  [a-z]|- [a-z]|[a-z]+( [a-z]+)?: )/
}

# The word after a flag is its value if it is a placeholder, a number or a runner, or a name that ends the clause.
function value_after(flag, rest) {
    if (flag ~ /^--(extra|entry)$/ && rest ~ /^ [^ ,;:)'"`]+($|[,;:)"]| `)/) match(rest, /^ [^ ,;:)'"`]+/)
    else match(rest, /^ ([A-Z][A-Z=]+|[0-9]+|docker|namespaces)/)
    return RSTART ? substr(rest, 2, RLENGTH - 1) : ""
}

function name_inputs(rest,    done, flag, value) {
    if (quotes_others(rest) && !is_list_of_gaps) return rest
    done = ""
    while (match(rest, /--[a-z][a-z-]*(=lowest|=highest)?/)) {
        done = done substr(rest, 1, RSTART - 1)
        flag = substr(rest, RSTART, RLENGTH)
        rest = substr(rest, RSTART + RLENGTH)
        if (flag in takes_value && done ~ /'$/ && match(rest, /^ <[^>]*>/)) {
            # As in "invalid value 'x' for '--driver <VERSION>'".
            flag = takes_value[flag]
            rest = substr(rest, RLENGTH + 1)
        } else if (done !~ /(^|[ (]|::)$/) {
            # It is part of a path or of a quoted value.
        } else if (flag in words_for) {
            flag = words_for[flag]
        } else if (flag in takes_value) {
            value = value_after(flag, rest)
            flag = "'" takes_value[flag] (value == "" ? "" : ": " value) "'"
            if (value != "") rest = substr(rest, length(value) + 2)
        }
        done = done flag
    }
    return done rest
}

{
    is_list_of_gaps = /^::[^:]*title=layoutlint unchecked::/
    rest = $0
    while (separator != "" && (at = index(rest, separator))) {
        printf "%s%s", name_inputs(substr(rest, 1, at - 1)), separator
        rest = substr(rest, at + length(separator))
    }
    print name_inputs(rest)
}
