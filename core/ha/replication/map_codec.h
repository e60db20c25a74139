/*
 * A map and its routes in a frame: the nodes and tables that are not the same shared blocks as in
 * the map before. Node ids are kept. No M_Key is written, only whether a port has the configured
 * one.
 */
#pragma once

#include "core/ha/replication/frame.h"
#include "core/policy/policy.h"

/* `before` may be NULL. */
void map_put(struct frame_writer *writer, const struct map *map, const struct map *before);
/* A map under that policy, to be dropped unless frame_close succeeds. */
const struct map *map_get(struct frame_reader *reader, const struct map *before,
                          const struct policy *policy);

/* routes_codec.c. The maps give the tables that the reader has already. */
void routes_put(struct frame_writer *writer, const struct routes *routes, const struct map *before);
const struct routes *routes_get(struct frame_reader *reader, const struct map *before);

enum { ID_BYTES = 3, MAX_NODE_ID = 1 << 20 };

#define LFT_SHAPE ((struct block_shape){1, LFT_BLOCK_SIZE, MAX_UNICAST_LID + 1})
