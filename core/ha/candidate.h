/* An SM that is discovering: it reads the fabric, and then stands by or becomes master. */
#pragma once

#include "core/ha/manager.h"

void candidate_turn(struct sm *sm);
/* Whether the fabric has been read far enough to know its SMs. */
bool candidate_has_seen_fabric(struct sm *sm);
