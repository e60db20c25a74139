/* How a request ended: {"ok": true}, or {"ok": false, "error", "code"}. docs/json.md has the codes.
 */
#pragma once

#include <jansson.h>

#include "core/base/error.h"

/* From 0, or from an errno and its message. */
json_t *verdict_write(int code, const struct error *error);
/* The other way: returns 0, or an errno that gives the same code. */
int verdict_read(const json_t *verdict, struct error *error);
