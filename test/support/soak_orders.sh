# shellcheck shell=bash
# The part of test/soak that gives standing orders and adds virtual ports. They stay in force through
# the disturbances that follow, and each round checks that whoever is master still has them all.

declare -A standing_jobs=() virtual_ports=()
drained='' disabled='' last_vport=0
echo '{"partitions": []}' >tenants.json

# of_master FILTER COMMAND...: what jq makes of the master's answer.
of_master() {
    on "${master:?}" --json "${@:2}" | jq -cr "$1"
}

# some COUNT: that many lines of the input, chosen by the seed. A pipe would reseed $RANDOM.
some() {
    shuf -n "$1" --random-source=<(yes "${dice:?}")
}

live_hosts() {
    of_master '.[] | select(.active_ports > 0) | .description | split(" ")[0]' nodes --type ca
}

link_between_switches() {
    of_master '.[] | select(.state == "Active" and ([.from.node, .to.node] | any(test("HCA")) | not)) |
        "\(.from.guid):\(.from.port)"' links | some 1
}

change_jobs() {
    local name=job$((RANDOM % 6)) members
    if [ -n "${standing_jobs[$name]:-}" ] && ((RANDOM % 2)); then
        operate "$master" job remove "$name"
        unset "standing_jobs[$name]"
    else
        members=$(live_hosts | some $((2 + dice % 30)) | paste -sd ,)
        operate "$master" job add "$name" "$members"
        operate "$master" job show "$name"
        standing_jobs[$name]=1
    fi
}

# Ports are named by GUID, so that the file still applies when they are switched off.
change_tenants() {
    of_master '.nodes[] | select(.type == "ca") | .ports[].guid' dump | some $((1 + dice % 24)) |
        jq -Rn '[inputs] as $ports | {partitions: [range(0; $ports | length; 6) |
            {name: "t\(.)", pkey: (256 + .), ipoib: true, full: $ports[.:. + 6]}]}' >tenants.json
    operate "$master" partition apply tenants.json
}

change_drain() {
    local link
    [ -z "$drained" ] || operate "$master" undrain "$drained"
    drained='' link=$(link_between_switches)
    ! operate_losslessly drain "$link" || drained=$link
}

change_disabled_port() {
    local link
    if [ -n "$disabled" ]; then
        # A port cannot be enabled while a fault keeps its switch out of the subnet.
        [ "$(of_master "any(.guid == \"${disabled%:*}\")" nodes --type switch)" = true ] || return 0
        operate "$master" port enable "$disabled"
    fi
    disabled='' link=$(link_between_switches)
    [ "$link" != "$drained" ] || return 0
    ! operate_losslessly port disable "$link" || disabled=$(jq -r '.port | "\(.guid):\(.port)"' answer.txt)
}

change_virtual_ports() {
    local host guid sharing=()
    host=$(live_hosts | some 1)
    for guid in "${!virtual_ports[@]}"; do
        ((${#virtual_ports[@]} > 12 && RANDOM % 4 == 0)) || continue
        # A reboot of its host may have removed it already.
        ! grep -q "^guid=$guid" <<<"$(weftsim query vports)" ||
            weftsim fault vport "${virtual_ports[$guid]} HCA-1" remove "$guid"
        unset "virtual_ports[$guid]"
    done
    ((RANDOM % 2)) || sharing=(shared-lid)
    printf -v guid '0x52540000%08x' $((++last_vport))
    weftsim fault vport "$host HCA-1" add "$guid" "${sharing[@]}"
    virtual_ports[$guid]=$host
    count "virtual ports added"
}

give_an_order() {
    local changes=(jobs jobs tenants drain disabled_port virtual_ports virtual_ports)
    dice=$RANDOM
    "change_${changes[RANDOM % ${#changes[@]}]}"
}

# listed KIND: how many of these the master's status has.
listed() {
    of_master "[.attention[] | select(.kind == \"$1\")] | length" status --all
}

check_orders() {
    local expected found
    expected="jobs=$(printf '%s\n' "${!standing_jobs[@]}" | sort | paste -sd ,)"
    expected+=" drained=$((${#drained} > 0)) disabled=$((${#disabled} > 0)) tenants_differ=false"
    found="jobs=$(of_master 'map(.name) | sort | join(",")' job list)"
    found+=" drained=$(listed drained) disabled=$(listed disabled)"
    found+=" tenants_differ=$(of_master .changed partition apply --dry-run tenants.json)"
    [ "$found" = "$expected" ] || give_up "the $master has $found, and not $expected" "$master.log"
}
