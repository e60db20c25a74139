#!/bin/bash
# Opens a report in headless Chromium, and reads what its script made of it.
# shellcheck source=test/support/control.sh
source "$(dirname "$0")/../support/control.sh"
need chromium
[ -z "$SANITIZE" ] || skip "the browser runs only with the plain build"

flags=(--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking
    --disable-component-update --disable-sync --enable-logging=stderr --user-data-dir="$WORK/profile")
((EUID != 0)) || flags+=(--no-sandbox)

hostile_dump fattree:4,2 | jq '(.nodes[1].ports[3], .nodes[4].ports[2]).rate = "1xSDR"' >fabric.json
weftctl report fabric.json >report.html
assert_lacks report.html '(src|href)="|url\('
chromium "${flags[@]}" --dump-dom "file://$WORK/report.html#leaf002" >page.html 2>browser.log
assert_lacks browser.log CONSOLE
sed '/<noscript>/,$d' page.html >shown.html
assert_contains shown.html '6 switches · 8 host adapters · 16 links · routed by auto'
assert_contains shown.html 'Problems \(1\).*runs at 1xSDR, but both ends support 4xHDR'
assert_contains shown.html '<h2[^>]*>leaf002</h2>.*node00003 HCA-1:1'
assert_contains shown.html '&lt;/script&gt;&lt;img id=x src=x&gt;'
assert_lacks shown.html '<img'
