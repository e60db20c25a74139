/* What differs between two fabrics, or between a cabling plan and a fabric. */
#pragma once

#include "core/control/cabling/plan_fabric.h"
#include "core/control/command.h"

/* Each prints the differences as the request's answer, counts them, and may change both sides. */
size_t compare_fabrics(struct request *request, struct fabric *before, struct fabric *after);
size_t compare_with_plan(struct request *request, struct planned_fabric *planned,
                         struct fabric *actual, bool is_partial);
