/* What weftctl status answers, for the commands that show it too. */
#pragma once

#include "core/control/command.h"

/*
 * The answer of docs/json.md. It may give the request a newer map, or none. With no daemon it has
 * only "routing", "counts" and "attention".
 */
json_t *status_describe(struct request *request);
