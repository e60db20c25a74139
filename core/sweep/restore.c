#include "core/sweep/restore.h"

#include <string.h>

#include "core/base/journal.h"
#include "core/sweep/keys.h"
#include "core/sweep/ports/desired_port_info.h"
#include "core/sweep/ports/lids.h"
#include "core/wire/field.h"
#include "routing/live/cold.h"

struct restore {
    struct subnet *subnet;
    struct discovery *discovery;
    struct bring_up *bring_up;
    const struct map *map;
    bool trusts_tables, keeps_routes;

    enum restore_stage stage;
    struct client client;
    port_list endports; /* to be read, and then to be told */
    size_t next;
    port_list confirmed;
    int64_t began;
};

bool restore_is_possible(const struct subnet *subnet, const struct map *map)
{
    const struct options *options = subnet_options(subnet);
    const struct port *own =
        map ? map_port(map, map_find_port(map, subnet->identity->port_guid)) : NULL;
    return own && own->lid && map->routes && !options->reassign_lids &&
           !options->honor_guid2lid_file && !options->once && !options->dry_run;
}

static bool is_own_map(const struct restore *restore)
{
    return map_port(restore->map, restore->map->local)->guid ==
           restore->subnet->identity->port_guid;
}

/* The engine or its files may have changed with a restart, so a named engine sees the tables
 * afresh. */
static bool fits_engine(const struct restore *restore)
{
    const struct options *options = subnet_options(restore->subnet);
    const struct routes *routes = restore->map->routes;
    for (size_t i = 0; i < options->routing_engine.count && !is_own_map(restore); i++)
        if (strcmp(options->routing_engine.names[i], routes->engine) == 0)
            return true;
    return !options->routing_engine.count && routes_can_be_repaired(routes);
}

/* It may have taken Sets that it never answered. */
static bool has_sick_switch(const struct map *map)
{
    FOR_EACH_SWITCH(node, map)
        if (node->ports[0].agent_faults & (AGENT_SILENT | AGENT_REFUSES_LFT))
            return true;
    return false;
}

static void forget_lft(struct node *node)
{
    shared_unref(node->lft);
    node->lft = NULL;
}

/* Faults and holds are found afresh, and so are the tables that follow the SA's registries. */
static void clean_node(struct restore *restore, struct node *node)
{
    shared_unref(node->mft);
    node->mft = NULL;
    for (unsigned number = 0; number <= node->port_count; number++) {
        struct port *port = &node->ports[number];
        shared_unref(port->guids);
        port->guids = NULL;
        port->agent_faults = 0;
        if (port->exclusion == EXCLUDED_FLAPPING || port->exclusion == EXCLUDED_DRAINED)
            port->exclusion = NOT_EXCLUDED;
        /* The configured key may have changed since the map was saved. */
        if (port->guid && (is_own_map(restore) || !port->m_key))
            port->m_key = keys_candidate(restore->subnet, port->guid, 0);
    }
}

static void get_port_info(struct restore *restore, struct port_ref ref)
{
    struct subnet *subnet = restore->subnet;
    subnet_get(subnet, &restore->client, &port_info_receiver, ref,
               port_info_modifier(map_node(subnet->draft, ref.node), ref.port));
}

static void give_up(struct restore *restore, struct port_ref ref, const char *finding)
{
    if (restore->stage != RESTORE_STALE)
        log_info("the %s is out of date, so the fabric is discovered afresh: %s %s",
                 is_own_map(restore) ? "saved map" : "copy of the master's map",
                 port_name(restore->subnet->draft, ref).text, finding);
    restore->stage = RESTORE_STALE;
}

/* A port that has been reset is an ordinary change. One that is in use must be as the map says. */
static void judge_port(struct restore *restore, struct port_ref ref, bool has_answered)
{
    const struct map *draft = restore->subnet->draft, *map = restore->map;
    const struct port *port = map_port(draft, ref);
    unsigned lid = field_get(port->info, IB_PORT_LID_F);
    unsigned sm_lid = field_get(port->info, IB_PORT_SMLID_F);
    const struct port *before = map_port(map, map_find_port(map, port->guid));
    if (!has_answered || port->state != PORT_ACTIVE || !lid || !before) {
        if (port_ref_equal(ref, draft->local))
            give_up(restore, ref, has_answered ? "is not Active" : "does not answer");
    } else if (lid != port->lid) {
        give_up(restore, ref, "has another LID");
    } else if (sm_lid != map_port(map, map->local)->lid &&
               sm_lid != field_get(before->info, IB_PORT_SMLID_F)) {
        give_up(restore, ref, "names another master");
    } else {
        VECTOR_PUSH(&restore->confirmed, ref);
        if (port->capabilities & ~before->capabilities & CAP_IS_SM &&
            !port_ref_equal(ref, draft->local))
            discovery_read(restore->discovery, ref, READ_PORTS, PRIORITY_REPAIR);
    }
}

static void query_done(void *context, const struct query *query)
{
    struct restore *restore = context;
    bool is_ok = query->sent.result == RESULT_OK;
    if (query->smp.is_set && is_ok)
        bring_up_note_introduced(restore->bring_up, query->about);
    else if (restore->stage < RESTORE_STALE)
        judge_port(restore, query->about, is_ok);
}

struct restore *restore_new(struct subnet *subnet, struct discovery *discovery,
                            const struct map *map, bool is_at_rest)
{
    struct restore *restore = NEW(struct restore);
    *restore = (struct restore){subnet,
                                discovery,
                                .map = shared_ref(map),
                                .stage = RESTORE_READING_OWN_PORT,
                                .client = {query_done, restore, .priority = PRIORITY_BRING_UP},
                                .began = clock_now()};
    restore->keeps_routes = fits_engine(restore);
    restore->trusts_tables = is_at_rest && restore->keeps_routes && !has_sick_switch(map);
    client_open(subnet, &restore->client);

    shared_unref(subnet->draft);
    subnet->draft = draft_from(map);
    subnet->draft->local = map_find_port(map, subnet->identity->port_guid);
    subnet->paths.is_stale = true;
    draft_set_policy(subnet->draft, subnet->policy);
    FOR_EACH_NODE(node, map)
        clean_node(restore, draft_edit_node(subnet->draft, node->id));
    discovery_trust_draft(discovery);
    return restore;
}

void restore_free(struct restore *restore)
{
    if (!restore)
        return;
    client_close(restore->subnet, &restore->client);
    VECTOR_FREE(&restore->endports);
    VECTOR_FREE(&restore->confirmed);
    shared_unref(restore->map);
    free(restore);
}

enum restore_stage restore_stage(const struct restore *restore)
{
    return restore ? restore->stage : RESTORE_NONE;
}

bool restore_trusts_tables(const struct restore *restore)
{
    return restore->trusts_tables;
}

/* The way to each SM is read link by link, since its master may have cleared PortStateChange. */
static void read_switches(struct restore *restore)
{
    const struct map *draft = restore->subnet->draft;
    FOR_EACH_NODE(node, draft) {
        FOR_EACH_ENDPORT(number, node) {
            struct port_ref ref = port_ref(node->id, number);
            if (port_ref_equal(ref, draft->local))
                continue;
            if (node->ports[number].lid)
                VECTOR_PUSH(&restore->endports, ref);
            if (node->ports[number].capabilities & CAP_IS_SM)
                discovery_read(restore->discovery, ref, READ_PORTS, PRIORITY_REPAIR);
        }
    }
    /* The last master may have gone on to bring these up. */
    FOR_EACH_SWITCH(node, draft)
        FOR_EACH_PORT(number, node)
            if (node->ports[number].peer.node && node->ports[number].state != PORT_ACTIVE)
                discovery_read_link(restore->discovery, port_ref(node->id, number),
                                    PRIORITY_BRING_UP);
    discovery_read_all(restore->discovery, READ_IF_CHANGED, PRIORITY_BRING_UP);
}

/* True once each endport has had its query, and only late ones have yet to answer. */
static bool send_to_endports(struct restore *restore,
                             void (*send)(struct restore *restore, struct port_ref ref))
{
    struct subnet *subnet = restore->subnet;
    while (restore->next < restore->endports.count &&
           (client_has_room(&restore->client) || !client_is_waiting(subnet, &restore->client))) {
        struct port_ref ref = restore->endports.items[restore->next++];
        const struct port *port = subnet_port(subnet, ref);
        if (port && port->lid && subnet_can_send(subnet, ref))
            send(restore, ref);
    }
    return restore->next == restore->endports.count && !client_is_waiting(subnet, &restore->client);
}

void restore_check(struct restore *restore, const struct changes *changes)
{
    struct map *draft = restore->subnet->draft;
    VECTOR_FOR_EACH(id, &changes->reset_switches)
        if (map_is_switch(draft, *id))
            forget_lft(draft_edit_node(draft, *id));

    if (restore->stage == RESTORE_READING_OWN_PORT && restore->confirmed.count) {
        read_switches(restore);
        restore->stage = RESTORE_READING_SWITCHES;
    } else if (restore->stage == RESTORE_READING_OWN_PORT && !restore->client.count) {
        get_port_info(restore, draft->local);
    }
    if (restore->stage == RESTORE_READING_SWITCHES &&
        discovery_is_quiet(restore->discovery, PRIORITY_BRING_UP))
        restore->stage = RESTORE_READING_ENDPORTS;
    if (restore->stage == RESTORE_READING_ENDPORTS && send_to_endports(restore, get_port_info))
        restore->stage = RESTORE_CONFIRMED;
}

/* Nothing else is changed, so this is harmless whatever the last master had begun. */
static void announce(struct restore *restore, struct port_ref ref)
{
    struct subnet *subnet = restore->subnet;
    if (subnet_port(subnet, ref)->state == PORT_ACTIVE)
        subnet_set(subnet, &restore->client, &port_info_receiver, ref,
                   port_info_modifier(map_node(subnet->draft, ref.node), ref.port),
                   port_info_for_new_sm(subnet, ref).data, ATTRIBUTE_SIZE);
}

bool restore_announce(struct restore *restore, struct bring_up *bring_up)
{
    if (restore->stage == RESTORE_CONFIRMED) {
        VECTOR_FREE(&restore->endports);
        restore->endports = restore->confirmed;
        restore->confirmed = (port_list){0};
        restore->next = 0;
        restore->bring_up = bring_up;
        restore->stage = RESTORE_ANNOUNCING;
    }
    return send_to_endports(restore, announce);
}

/* The published map keeps them, and the SA goes by that until the routes have been checked. */
static void forget_tables(struct restore *restore)
{
    struct map *draft = restore->subnet->draft;
    for (uint32_t id = 1; id < draft->node_limit; id++) {
        if (!map_node(draft, id))
            continue;
        struct node *node = draft_edit_node(draft, id);
        forget_lft(node);
        for (unsigned number = 0; number <= node->port_count; number++)
            port_forget_tables(&node->ports[number]);
    }
    if (!restore->keeps_routes)
        draft_set_routes(draft, NULL);
}

void restore_read_back(struct restore *restore)
{
    journal_add(LEVEL_INFO, "restored", 0, 0,
                "serving from the %s after %.1f ms, and %zu ports know it; the fabric is being "
                "checked, and repairs %s",
                is_own_map(restore) ? "saved map" : "copy of the master's map",
                clock_ms(clock_now() - restore->began), restore->endports.count,
                restore->trusts_tables ? "need not wait for that" : "wait for its tables");
    lids_record_all(restore->subnet);
    if (!restore->trusts_tables)
        forget_tables(restore);
    discovery_read_all(restore->discovery, READ_ALL,
                       restore->trusts_tables ? PRIORITY_BACKGROUND : PRIORITY_BRING_UP);
}
