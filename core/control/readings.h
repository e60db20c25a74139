/* What follows each reading of the counters: it is recorded, and bad links are drained. */
#pragma once

#include "core/control/perfmgr/perfmgr.h"

/* The context is the struct control. */
pass_listener readings_follow;
