#!/bin/bash
# Installs into a scratch folder, uses the programs from there, and uninstalls.
# shellcheck source=test/support/control.sh
source "$(dirname "$0")/../support/control.sh"
[ -z "$SANITIZE" ] || skip "only the plain build is installed"

prefix=$WORK/root/opt/weft
in_checkout() {
    MAKEFLAGS='' make -s -C "$ROOT" -o all DESTDIR="$WORK/root" PREFIX=/opt/weft "$@" >make.log
}
in_checkout install
PATH=$prefix/bin:$PATH

# The unit's own command line, with systemd's part played by a socket.
unit=$prefix/lib/systemd/system/weftsm@.service
read -ra command < <(sed -n "s|^ExecStart=\"\(.*\)\"\(.*\) \$WEFTSM_OPTIONS|$WORK/root\1\2|p" "$unit" |
    sed "s|/var/log/weft/%i/||; s|%i|0x0002c90300000701|")
start notices.txt /usr/bin/python3 -uc '
import socket
listener = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
listener.bind("notify")
while True:
    print(listener.recv(999).decode())'
wait_until test -S notify
NOTIFY_SOCKET=$WORK/notify WATCHDOG_USEC=60000 start sm.out weftsim run fattree:4,2 -- "${command[@]}"
wait_for_line notices.txt '^READY=1$'
wait_for_line notices.txt '^STATUS=master, subnet up$'
wait_for_line notices.txt '^WATCHDOG=1$' 3
assert_answer 8 .counts.cas --control 0x0002c90300000701 status

# complete_line WORD...: what bash offers for the last word.
complete_line() {
    COMP_WORDS=("$@") COMP_CWORD=$(($# - 1)) COMPREPLY=()
    _weftctl "$1" "${*: -1}" "${*: -2:1}"
    echo "${COMPREPLY[*]}"
}
# shellcheck source=core/cmd/completion.bash
source "$prefix/share/bash-completion/completions/weftctl"
assert_equal "$(complete_line weftctl stat)" 'status stats' "commands"
assert_equal "$(complete_line weftctl links --s)" '--shuffle --seed --slow' "options"
assert_equal "$(complete_line weftctl drain spi)" 'spine001 spine002' "nodes"

stop "$PID"
wait_for_line notices.txt '^STOPPING=1$'
in_checkout uninstall
assert_equal "$(find root -type f)" '' "files after make uninstall"
