#include "core/control/commands.h"

/* clang-format off */
const struct command control_commands[] = {
    {"nodes", "[--type switch|ca|router] [--match TEXT] [FABRIC]", "list the nodes",
     command_nodes, NEEDS_MAP | TAKES_FABRIC, 0, 0, "type= match="},
    {"links", "[--slow] [--problems] [--node NODE] [FABRIC]", "list the cables",
     command_links, NEEDS_MAP | TAKES_FABRIC, 0, 0, "slow problems node="},
    {"dump", "[--tables] [FABRIC]", "print the fabric as JSON",
     command_dump, NEEDS_MAP | TAKES_FABRIC | IS_BULKY, 0, 0, "tables"},
    {0},
};
/* clang-format on */
