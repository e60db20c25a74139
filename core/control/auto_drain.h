/* Drains the links between switches that count errors too fast, while enough capacity remains. */
#pragma once

#include "core/control/perfmgr/perfmgr.h"

struct control;

/* Call after each reading. */
void auto_drain_review(struct control *control, struct perfmgr *perfmgr, const struct map *map);
