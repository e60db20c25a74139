/*
 * The Subnet Administrator, as the sweeper drives it.
 *
 * Requests are answered on the pipeline's workers from the published map, whose policy gives the
 * options. Groups, services, subscriptions and alias GUIDs live in registries beside the map.
 * The SA writes nothing to the fabric: it notes what changed and wakes the sweeper.
 *
 * The registries file an entry under the GUID of its endpoint's holder, which they call its port.
 *
 * Unless it says otherwise, each function here belongs to the thread that publishes maps.
 */
#pragma once

#include "core/base/vector.h"
#include "core/map/published.h"
#include "core/pipeline/pipeline.h"

struct sa;
struct snapshot;

/*
 * Registers the handlers, so call it before pipeline_start. `wake` runs on any thread, and must
 * not block, when multicast tables or alias GUIDs need writing, or ports must register again.
 */
struct sa *sa_new(struct pipeline *pipeline, struct published_map *maps,
                  void (*wake)(void *context), void *context);
/* Call after pipeline_stop and before pipeline_free. Accepts NULL. */
void sa_free(struct sa *sa);

/*
 * Restores the registries from the mirror, the last term as master or the database file, creates
 * the configured groups and begins to answer; does nothing if it already serves. Call it
 * once a map with LIDs, P_Keys and routes is published, and before ports turn Active: a host joins
 * its groups at that instant, and would wait seconds to repeat a request that met silence.
 */
void sa_start_serving(struct sa *sa);
/* Falls silent, and sets the registries aside in case this SM is the next master too. */
void sa_stop_serving(struct sa *sa);

/* Has the next sa_start_serving restore this copy of a Weft master's registries. */
void sa_restore_from(struct sa *sa, const struct snapshot *snapshot);

/*
 * For the standby that is next in line: keeps copying the registries of the master at this LID,
 * until sa_start_serving. LID 0 stops, and keeps the last copy. Repeating a call costs nothing.
 * The map, which may be a draft, gives the SA key and the local P_Key table.
 */
void sa_mirror_master(struct sa *sa, const struct map *map, uint16_t master_lid);

/*
 * Call after each map_publish; `old` may be NULL. Queues notices of ports that came or went, drops
 * what they had registered, and follows a change of policy. Unchanged nodes cost one comparison
 * each.
 */
void sa_map_published(struct sa *sa, const struct map *old, const struct map *map);

/*
 * Call before writing P_Keys by a policy that the published map may not have. Until a map with a
 * new policy is published, requests that fail are held back and judged again. Repeating it is free.
 */
void sa_expect_policy(struct sa *sa, const struct policy *policy);

/* From any thread: reports a trap's Notice, the data of its SMP, to those who subscribed to it. */
void sa_forward_trap(struct sa *sa, const uint8_t *data, uint16_t source_lid);

struct sa_known_sm {
    uint64_t port_guid;
    uint32_t activity;
    uint8_t priority;
    enum sm_state state;
    bool is_verified; /* another SM that answered SMInfo by directed route with our SM_Key */
};

/* Replaces the list of SMs, this one included, that SMInfoRecords show. */
void sa_set_known_sms(struct sa *sa, const struct sa_known_sm *sms, size_t count);

/* What the sweeper must write. */

enum { MLID_COUNT = LAST_MLID - FIRST_MLID + 1, MAX_PORT_GUIDS = 256 };

/* A bit for each MLID, from FIRST_MLID. */
struct mlid_set {
    uint64_t words[MLID_COUNT / 64 + 1];
};

typedef VECTOR(struct port_ref) port_refs;

/* Adds the MLIDs whose members changed since the last call. */
void sa_take_changed_mlids(struct sa *sa, struct mlid_set *mlids);
/* Replaces the list with the ports in the map that belong to an MLID; some may repeat. */
void sa_list_mlid_ports(struct sa *sa, const struct map *map, unsigned mlid, port_refs *ports);

/* Adds the GUIDs of the ports whose aliases changed since the last call. */
void sa_take_changed_aliases(struct sa *sa, struct guid_table **ports);
/* Whether a GUID is in use as an alias. */
bool sa_has_alias(struct sa *sa, uint64_t guid);
/* Fills in the table of MAX_PORT_GUIDS entries that a port should hold. */
void sa_read_port_guids(struct sa *sa, uint64_t port_guid, uint64_t *guids);

/*
 * Adds the GUIDs of the ports whose groups have had new parameters since the last call. Each needs
 * one Set of PortInfo with ClientReregister.
 */
void sa_take_reregistrations(struct sa *sa, struct guid_table **ports);
