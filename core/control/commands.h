/* The function behind each row of command_table.c. */
#pragma once

#include "core/control/command.h"

typedef int command_function(struct request *request, struct error *error);

/* inventory.c */
command_function command_nodes, command_links, command_dump;
