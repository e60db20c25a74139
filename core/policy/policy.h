/*
 * Everything that the administrator configured: the options and every parsed file.
 *
 * A policy is an immutable shared block (free it with shared_unref), so a reload builds a whole new
 * one or fails and changes nothing. Every query is a pure function, safe from any thread.
 */
#pragma once

#include "core/base/error.h"
#include "core/base/vector.h"
#include "core/map/endpoint.h"
#include "core/policy/options.h"

struct policy {
    struct options options;

    /* Shared blocks. Only `partitions`, `routing_files` and `origin` are never NULL. */
    const struct partitions *partitions;
    const struct qos_policy *qos_policy;
    const struct prefix_routes *prefix_routes;
    const struct node_names *node_names;
    const struct routing_files *routing_files;
    const struct policy_origin *origin;
};

/* The options choose the port, and the port the state folder. Returns 0 or an errno. */
typedef int state_folder_finder(void *context, const struct options *options, const char **folder,
                                struct error *error);

/*
 * Flags outrank the options file, which outranks the defaults. argv[0] is the program's name.
 * Writes nothing. NULL on failure, with the first error. --simulate reads no file under /etc and no
 * state folder unless one is named. `find` is called between the options and the other files, and
 * the folder that it gives becomes cache_dir.
 */
const struct policy *policy_load(int argc, const char *const *argv, state_folder_finder *find,
                                 void *context, struct error *error);
/* The same from a list that ends in NULL and has no program name. It too reads only named files. */
const struct policy *policy_from_flags(const char *const *flags, struct error *error);
/* Reads every file again under the same flags. A file that went missing lifts nothing. */
const struct policy *policy_reload(const struct policy *in_force, struct error *error);

/*
 * Carries out --help, --version, -c and --check-config, and refuses bad flags. True if it did,
 * and the program should exit with `status`.
 */
bool policy_run_command(int argc, const char *const *argv, int *status);

/* Call once a policy is in force and the log is open. */
void policy_log_warnings(const struct policy *policy);
/* The warnings that name a feature which is switched on, and which Weft lacks. NULL past the last.
 */
const char *policy_lost_feature(const struct policy *policy, size_t index);

/* Partitions. */

/* A multicast group that the SM creates and keeps, such as an IPoIB broadcast group. */
struct configured_group {
    uint8_t mgid[16];
    uint16_t pkey; /* with PKEY_FULL set */
    uint32_t qkey, flow_label;
    uint8_t mtu, rate, sl, traffic_class, scope;
    bool is_broadcast;
    bool is_guess; /* no file describes it, so a group that is there already stays as it is */
};

struct partition {
    char name[128];
    uint16_t pkey;             /* without PKEY_FULL */
    uint8_t sl, configured_sl; /* they differ with qos off */
    bool is_pinned;            /* a rule of it has indx0 */
    bool made_by_edit;         /* by weftctl, not by the file */
    VECTOR(struct configured_group) groups;
};

/* Whether a partition file, or the record of one, is in force. If not, see found_partitions.h. */
bool policy_has_partition_file(const struct policy *policy);
/* Whether partitions that were found on the fabric stand in for the file. */
bool policy_has_found_partitions(const struct policy *policy);
/* The name of a partition that weftctl created, and whose P_Key another has; or NULL. */
const char *policy_displaced_partition(const struct policy *policy);

/* The default partition is always there, and first; the rest follow in the file's order. */
size_t policy_partition_count(const struct policy *policy);
const struct partition *policy_partition(const struct policy *policy, size_t index);
/* Ignores PKEY_FULL. NULL if there is no such partition. */
const struct partition *policy_find_partition(const struct policy *policy, uint16_t pkey);

/*
 * All zeros is an empty one. It can be used again for each port; free it with VECTOR_FREE(&keys).
 */
struct wanted_pkeys {
    VECTOR(uint16_t) keys; /* with PKEY_FULL where it applies, in the order for an empty table */
    bool first_is_pinned;  /* indx0: keys[0] belongs at index 0, whatever is there now */
};

/* The keys that an endpoint should hold. There is always one of the default partition. */
void policy_endpoint_pkeys(const struct policy *policy, const struct map *map,
                           const struct endpoint *endpoint, struct wanted_pkeys *wanted);
/* The same for a physical endport. */
void policy_wanted_pkeys(const struct policy *policy, const struct map *map,
                         struct port_ref endport, struct wanted_pkeys *wanted);

/* QoS. */

struct pkey_range {
    uint16_t first, last; /* without PKEY_FULL */
};

struct qos_level {
    const char *name;
    bool has_sl, has_packet_life;
    uint8_t sl, packet_life;
    uint8_t mtu_limit, rate_limit;   /* codes, or 0 for none */
    VECTOR(struct pkey_range) pkeys; /* if there are any, the path must use one of them */
};

struct qos_query {
    const struct endpoint *source, *destination;
    bool has_service_id, has_qos_class, has_pkey;
    uint64_t service_id;
    uint16_t qos_class, pkey;
};

/*
 * The level for a path query, or NULL when QoS is off or has no policy file. `rule`, which may be
 * NULL, receives a phrase that names the rule, with its file and line.
 */
const struct qos_level *policy_qos_level(const struct policy *policy, const struct map *map,
                                         const struct qos_query *query, const char **rule);
bool qos_level_allows_pkey(const struct qos_level *level, uint16_t pkey);

/* The SL2VL and arbitration settings for a port, before they are fitted to its VLs. */
const struct qos_options *policy_port_qos(const struct map *map, const struct node *node,
                                          unsigned port);

/* The router port for a GID prefix of another subnet; its node is NO_NODE if there is none. */
struct port_ref policy_find_router(const struct policy *policy, const struct map *map,
                                   uint64_t prefix);

/* A node's name in the node name map, sanitised and at most DESCRIPTION_SIZE long; or NULL. */
const char *policy_node_name(const struct policy *policy, uint64_t node_guid);
