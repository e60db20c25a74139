# shellcheck shell=bash
# For tests of weftctl. Source this in place of lib.sh.

# shellcheck source=test/support/lib.sh
source "$(dirname "${BASH_SOURCE[0]}")/lib.sh"
need jq
unset WEFT_CONTROL

# A description that tries to break out of every format that weftctl writes.
HOSTILE=$'</script><img id=x src=x>"\\N&lt;\e[2J\xff\n#[1-9],}'

# ask FILTER COMMAND...: what jq makes of the command's JSON answer.
ask() {
    weftctl --json "${@:2}" | jq -cr "$1"
}

# assert_answer EXPECTED FILTER COMMAND...
assert_answer() {
    assert_equal "$(ask "${@:2}")" "$1" "weftctl ${*:3} | jq '$2'"
}

# answers EXPECTED FILTER COMMAND...: the same as a condition, for wait_until.
answers() {
    [ "$(ask "${@:2}" 2>/dev/null)" = "$1" ]
}

# assert_refused STATUS PATTERN COMMAND...: weftctl must say why in one line, and print no answer.
assert_refused() {
    local status=0
    weftctl "${@:3}" >stdout.txt 2>stderr.txt || status=$?
    assert_equal "$status $(wc -l <stderr.txt) $(wc -c <stdout.txt)" "$1 1 0" \
        "the status, lines of error and bytes of answer of weftctl ${*:3}"
    assert_contains stderr.txt "^weftctl: .*$2"
}

# assert_plain_text FILE...: valid UTF-8, with no control character but tab and newline.
assert_plain_text() {
    cat "$@" | iconv -f UTF-8 -t UTF-8 >/dev/null || fail "not UTF-8: $*"
    ! grep -lP '[\x00-\x08\x0b-\x1f\x7f]' "$@" || fail "a control character was written"
}

# assert_schema FILE...: each is a dump as docs/dump.schema.json describes it.
assert_schema() {
    /usr/bin/python3 -c '
import json, sys, jsonschema
schema, *dumps = (json.load(open(path, encoding="utf-8")) for path in sys.argv[1:])
for dump in dumps:
    jsonschema.Draft202012Validator(schema).validate(dump)' "$ROOT/docs/dump.schema.json" "$@"
}

# hostile_dump SHAPE: a dump in which the first switch and the second adapter have that description.
hostile_dump() {
    weftctl dump "$1" | jq --arg text "$HOSTILE" '
        (.nodes[0], .nodes[[.nodes[].type] | index("ca") + 1]).description = $text'
}
