/* The function behind each action of weftctl partition. The action's name is argument 0. */
#pragma once

#include "core/control/commands/commands.h"
#include "core/control/commands/partition/change.h"

/* Each builds a change, commits it and answers. Returns 0 or an errno. */
typedef int partition_order(struct partition_change *change);

/* list.c */
command_function partition_list;
/* orders.c */
partition_order partition_create, partition_delete, partition_add, partition_remove,
    partition_reset;
/* apply.c */
partition_order partition_apply;
