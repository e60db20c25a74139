/* Forwarding tables from a dump, fitted to a fabric. */
#pragma once

#include "core/policy/table_file.h"
#include "routing/routes.h"

/*
 * Copies a dump into tables from routes_new. Where it gives a LID's port GUID, the entries go to
 * the LID that the port has now. Switches and ports that the fabric lacks are skipped with a
 * warning. Returns EINVAL, naming the line, for an output port that a switch does not have.
 */
int routes_from_file(const struct table_file *file, const struct graph *graph,
                     struct routes *routes, struct warnings *warnings, struct error *error);
