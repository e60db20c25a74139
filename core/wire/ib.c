#include "core/wire/ib.h"

const char *node_type_name(enum node_type type)
{
    return type == NODE_SWITCH ? "switch" : type == NODE_ROUTER ? "router" : "ca";
}

const char *port_state_name(enum port_state state)
{
    static const char *const names[] = {"Unknown", "Down", "Init", "Armed", "Active"};
    return names[state <= PORT_ACTIVE ? state : 0];
}

const char *sm_state_name(enum sm_state state)
{
    static const char *const names[] = {"not active", "discovering", "standby", "master"};
    return state <= SM_MASTER ? names[state] : "unknown";
}
