/* What the administrator's options and files say, in terms of a graph. */
#pragma once

#include "core/policy/routing_files.h"
#include "routing/engine.h"

/* Neither is ever NULL. */
const struct options *job_options(const struct engine_job *job);
const struct routing_files *job_files(const struct engine_job *job);

/* The endport with this port GUID, or NO_INDEX. */
uint32_t endport_with_guid(const struct graph *graph, uint64_t guid);
/* The switch with this node or port GUID, or NO_INDEX. */
uint32_t switch_with_guid(const struct graph *graph, uint64_t guid);

/*
 * By endport, for the caller to free: its position in a file, from 1, or 0 if it is not listed.
 * The GUID of a node stands for all its ports.
 */
uint32_t *listed_endports(const struct engine_job *job, enum guid_file_kind kind);

/* By channel, for the caller to free: the last entry of a file for its port, or NULL. */
const struct guid_entry **listed_channels(const struct engine_job *job, enum guid_file_kind kind);

/* How many data VLs every link between switches can carry. */
unsigned usable_vls(const struct engine_job *job);

/* Warns of the lines of the option files that name a GUID or a port that the fabric lacks. */
void report_unknown_guids(const struct graph *graph, const struct routing_files *files,
                          struct warnings *warnings);

/*
 * A copy of a graph that shares all but its switches and endports, so that an engine can be shown
 * some of the hosts as bearing no load, or as having no LIDs.
 */
struct graph *graph_view_new(const struct graph *graph);
void graph_view_free(struct graph *view);
