/* The node name map: on each line a node GUID and a name in quotes. */
#pragma once

#include "core/policy/findings.h"

/* A shared block. Cuts the text up. */
struct node_names *node_names_parse(struct source source);
