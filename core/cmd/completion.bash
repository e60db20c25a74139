# shellcheck shell=bash
# Completion for weftsm, weftctl and weftsim. The words come from their own --help.

_weft_flags() {
    "$@" --help 2>/dev/null | grep -oE -- '--[a-zA-Z][a-zA-Z0-9_-]*'
}

_weft_offer() {
    local choice
    while IFS= read -r choice; do
        [[ $choice != "$1"* ]] || COMPREPLY+=("$choice")
    done
}

# Any host chooses its own description, so only a first word of harmless letters is offered.
_weftctl_nodes() {
    "$@" nodes 2>/dev/null | awk 'NR > 1 { for (i = 3; $i ~ /,$/; i++); print $(i + 3) }' |
        sed 's/^MF0;//; s/:.*//' | grep -E '^[a-zA-Z0-9][a-zA-Z0-9._-]*$'
}

_weftctl() {
    local word=$2 command='' asking=("$1") at
    for ((at = 1; at < COMP_CWORD; at++)); do
        case ${COMP_WORDS[at]} in
        --control | --fabric) asking+=("${COMP_WORDS[at]}" "${COMP_WORDS[++at]}") ;;
        --cut | --seed) ((++at)) ;;
        -*) ;;
        *) command=${command:-${COMP_WORDS[at]}} ;;
        esac
    done
    _weft_offer "$word" < <(
        case $3:$command:$word in
        --control:* | --fabric:*) ;;
        *:-*) _weft_flags "$1" && [ -n "$command" ] && _weft_flags "$1" "$command" ;;
        *::*) "$1" --help | awk '/^  [a-z]/ { print $1 }' ;;
        --type:* | export:* | log-level:* | partition:* | job:*)
            "$1" "$command" --help | grep -oE '[a-z]+(\|[a-z]+)+' | tr '|' '\n'
            ;;
        --node:* | *:path:* | *:why:* | *:plan:* | *:drain:* | *:undrain:* | *:errors:* | *:handover:*)
            _weftctl_nodes "${asking[@]}"
            ;;
        esac
    )
}

_weft_program() {
    if [[ $2 = -* ]]; then
        _weft_offer "$2" < <(_weft_flags "$1")
    elif [[ $1 = *weftsim && $COMP_CWORD = 1 ]]; then
        _weft_offer "$2" < <("$1" --help | sed -nE 's/^(Usage:|usage:)? +weftsim ([a-z]+).*/\2/p')
    fi
}

complete -o default -F _weftctl weftctl
complete -o default -F _weft_program weftsm weftsim
