/* The warnings that are about the SM as a whole, and not about a link or a disk. */
#pragma once

#include <jansson.h>

#include "core/control/view.h"

struct control;

/* Appends an entry of `status`. It takes the references, and `port` may be NULL. */
void add_attention(json_t *list, const char *kind, json_t *port, json_t *text);

/* A new array of such entries. */
json_t *list_concerns(const struct control *control, const struct view *view,
                      const struct sm_status *status);
