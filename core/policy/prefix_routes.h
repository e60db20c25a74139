/*
 * The prefix routes file: on each line a GID prefix and a router's port GUID, either of them '*'.
 */
#pragma once

#include "core/policy/findings.h"

/* A shared block. Cuts the text up. */
struct prefix_routes *prefix_routes_parse(struct source source);
