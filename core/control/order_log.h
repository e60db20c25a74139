/* Notes each order in the journal, with who gave it and how it ended. */
#pragma once

#include <time.h>

#include "core/control/command.h"

void log_order(const struct request *request, struct timespec began, int code,
               const struct error *error);
