/*
 * The files of the state folder that OpenSM also reads and writes.
 *
 * Reading never fails: a missing file or a NULL folder gives nothing, and a damaged file gives its
 * good lines, a warning in the log and a copy named NAME.damaged. Writing makes the folder if need
 * be, replaces the file whole, and does nothing for a NULL folder.
 */
#pragma once

#include <stdio.h>

#include "core/base/error.h"
#include "core/base/guid_table.h"
#include "core/base/vector.h"

/* Weft's own files there. */
#define OPTIONS_RECORD "opensm.conf.in-force"
#define PARTITIONS_RECORD "partitions.in-force"
#define ORDER_BOOK "orders"
#define PARTITION_EDITS "partitions.edits"
#define FOUND_PARTITIONS "partitions.found"
#define QOS_POLICY_RECORD "qos-policy.in-force"
#define SA_DATABASE "sa_db"
#define PAST_KEYS "weft-mkeys"
#define ROUTE_DIGESTS "weft-routes"

/* A value of the guid2lid table. Its low 16 bits are the first LID. */
static inline uint64_t lid_range(uint16_t first, uint16_t last)
{
    return (uint64_t)last << 16 | first;
}

static inline uint16_t lid_range_first(uint64_t range)
{
    return range & 0xffff;
}

static inline uint16_t lid_range_last(uint64_t range)
{
    return range >> 16;
}

/* By port GUID. */
struct guid_table *guid2lid_read(const char *folder);
int guid2lid_write(const char *folder, const struct guid_table *ranges, struct error *error);

struct guid_table *guid2mkey_read(const char *folder);
int guid2mkey_write(const char *folder, const struct guid_table *keys, struct error *error);

/* By the node GUID of a switch; see table_digests.h. */
struct guid_table *route_digests_read(const char *folder);
int route_digests_write(const char *folder, const struct guid_table *digests, struct error *error);

/* One direction of a cable. The GUIDs are port GUIDs: on a switch, that of port 0. */
struct neighbor {
    uint64_t guid, peer_guid;
    uint8_t port, peer_port;
};

typedef VECTOR(struct neighbor) neighbor_list;

/* Sorted, for neighbors_find. Free it with VECTOR_FREE. */
neighbor_list neighbors_read(const char *folder);
const struct neighbor *neighbors_find(const neighbor_list *sorted, uint64_t guid, uint8_t port);
/* Sorts the list, which should hold both directions of each cable. */
int neighbors_write(const char *folder, neighbor_list *neighbors, struct error *error);

/* Replaces any file of the state folder with a text, in the same way. */
int state_file_write(const char *folder, const char *name, const char *text, struct error *error);
/* The same with what `print` prints. */
int state_file_print(const char *folder, const char *name,
                     void (*print)(FILE *out, const void *context), const void *context,
                     struct error *error);

/*
 * For a file that must be whole to be of use. Its first line, a comment, gains a checksum. Reading
 * gives the text as it was, for the caller to free, or ENOENT, or EBADMSG if the file is damaged.
 * A file without a checksum passes if its first line is `heading` and a number, and its last ends.
 */
int state_file_write_sealed(const char *folder, const char *name, const char *text,
                            struct error *error);
int state_file_read_sealed(const char *folder, const char *name, const char *heading, char **text,
                           struct error *error);

/* Logs what is wrong with a file, and keeps it as PATH.damaged. */
void state_file_keep_aside(const char *path, const char *problem);
