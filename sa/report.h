/* Makes the SA's notices, and leaves them to the reporter. */
#pragma once

#include "sa/state.h"

/* `subject` may belong to an earlier map than `map`. */
void report_endpoint(struct sa *sa, const struct map *map, enum sa_trap trap,
                     const struct endpoint *subject);

/* Reports the groups that were created or deleted under their lock, and releases it. */
void report_groups_and_unlock(struct sa *sa, const struct map *map);
