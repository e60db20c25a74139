/* What the survey found changed, told in one line each, with the names at both ends. */
#pragma once

#include "core/sweep/sweep.h"

/* Empties sweep->link_changes, and counts flaps. No node may be on loan. */
void changes_report_links(struct sweep *sweep);
void changes_report_departure(const struct sweep *sweep, struct port_ref endport);
