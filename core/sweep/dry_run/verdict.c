#include "core/sweep/dry_run/verdict.h"

#include "core/base/text.h"
#include "core/policy/policy.h"
#include "core/sweep/dry_run/details.h"
#include "core/sweep/dry_run/moved_routes.h"
#include "core/wire/field.h"

enum { EXAMPLES = 3 };

/* Those up to LAST_DISRUPTION interrupt traffic. */
enum harm {
    LINKS_BOUNCED,
    LIDS_CHANGED,
    GIDS_CHANGED,
    KEYS_REMOVED,
    LAST_DISRUPTION = KEYS_REMOVED,
    KEYS_ADDED,
    M_KEYS_CHANGED,
    PORTS_LEFT_OUT,
    HARM_COUNT
};

static const char *const harm_names[HARM_COUNT] = {
    "links_bounced", "lids_changed",   "gids_changed",  "keys_removed",
    "keys_added",    "m_keys_changed", "ports_left_out"};

struct judge {
    const struct map *map;
    struct tally {
        json_int_t count;
        json_t *examples;
    } tallies[HARM_COUNT];
    struct guid_table *bounced_links;
    unsigned adaptive_switches, ports_brought_up;
};

/* The notes of one port, or of one virtual port. */
struct port_notes {
    const struct note *first, *end;
};

/* True if an example is wanted. */
static bool count(struct judge *judge, enum harm harm)
{
    return judge->tallies[harm].count++ < EXAMPLES;
}

static void count_note(struct judge *judge, enum harm harm, const struct note *note)
{
    if (count(judge, harm))
        json_array_append_new(judge->tallies[harm].examples, note_describe(note, judge->map));
}

static const struct note *find_field(struct port_notes notes, enum MAD_FIELDS field)
{
    for (const struct note *note = notes.first; note < notes.end; note++)
        if (note->topic == PORT_FIELD && note->detail == field)
            return note;
    return NULL;
}

static json_t *describe_bounce(const struct map *map, const struct note *cause)
{
    struct name port = port_name(map, cause->port);
    if (cause->detail == IB_PORT_OPER_VLS_F)
        return json_sprintf("%s: %u VLs -> %u", port.text, vl_count(cause->shown),
                            vl_count(cause->wanted));
    if (cause->detail == IB_PORT_NEIGHBOR_MTU_F)
        return json_sprintf("%s: MTU %u -> %u", port.text, mtu_bytes(cause->shown),
                            mtu_bytes(cause->wanted));
    return note_describe(cause, map);
}

/* A new MTU or number of VLs makes a working link start again. */
static void judge_link(struct judge *judge, struct port_notes notes)
{
    struct port_ref ref = notes.first->port;
    const struct port *port = map_port(judge->map, ref);
    const struct note *state = find_field(notes, IB_PORT_STATE_F);
    const struct note *cause = find_field(notes, IB_PORT_OPER_VLS_F);
    cause = cause ? cause : find_field(notes, IB_PORT_NEIGHBOR_MTU_F);
    cause = cause ? cause : find_field(notes, IB_PORT_PHYS_STATE_F);
    cause = cause || !state || state->wanted != PORT_DOWN ? cause : state;
    judge->ports_brought_up += state && state->wanted == PORT_ACTIVE;
    if (!cause || !ref.port || port->state != PORT_ACTIVE ||
        guid_table_find(judge->bounced_links, (uint64_t)port->peer.node << 8 | port->peer.port,
                        NULL))
        return;
    guid_table_put(&judge->bounced_links, (uint64_t)ref.node << 8 | ref.port, 1);
    if (count(judge, LINKS_BOUNCED))
        json_array_append_new(judge->tallies[LINKS_BOUNCED].examples,
                              describe_bounce(judge->map, cause));
}

/* Whether `key` gives all that `other` does. */
static bool covers(uint64_t key, uint64_t other)
{
    return (key | (other & PKEY_FULL)) == key && !((key ^ other) & PKEY_BASE);
}

/* Without virt_enabled no adapter is asked for its virtual ports, so only their traces show. */
static bool may_hide_vports(const struct map *map, const struct node *node, unsigned number)
{
    const struct port *host =
        number <= node->port_count ? map_port(map, node->ports[number].peer) : NULL;
    return !options_enable_vports(&map->policy->options) && host && host->guid &&
           host->state == PORT_ACTIVE && host->capabilities2 & CAP2_VIRTUAL_PORTS;
}

/* LIDs that lead to such a host, and are not its own. A host that was there before leaves one too.
 */
static unsigned count_stray_lids(const struct dry_run *all, const struct map *map)
{
    unsigned count = 0;
    FOR_EACH_SWITCH(node, map) {
        unsigned top = field_get(node->switch_info, IB_SW_LINEAR_FDB_TOP_F);
        for (unsigned lid = 1; lid <= top; lid++) {
            unsigned out = dry_run_old_out_port(all, node, lid);
            if (!may_hide_vports(map, node, out))
                continue;
            const uint8_t *info = map_port(map, node->ports[out].peer)->info;
            count += lid - field_get(info, IB_PORT_LID_F) >= 1U << field_get(info, IB_PORT_LMC_F);
        }
    }
    return count;
}

/* A key that only moves to another index is neither removed nor added. */
static void judge_pkey(struct judge *judge, struct port_notes notes, const struct note *note)
{
    bool is_removed = note->shown, is_added = note->wanted;
    for (const struct note *other = notes.first; other < notes.end; other++) {
        is_removed &= other->topic != PKEY || !covers(other->wanted, note->shown);
        is_added &= other->topic != PKEY || !covers(other->shown, note->wanted);
    }
    if (is_removed)
        count_note(judge, KEYS_REMOVED, note);
    if (is_added)
        count_note(judge, KEYS_ADDED, note);
}

static void judge_endport(struct judge *judge, struct port_notes notes)
{
    const struct note *lid = find_field(notes, IB_PORT_LID_F),
                      *lmc = find_field(notes, IB_PORT_LMC_F);
    const struct note *prefix = find_field(notes, IB_PORT_GID_PREFIX_F);
    const struct note *m_key = find_field(notes, IB_PORT_MKEY_F);
    if (lid ? lid->shown != 0 : lmc && lmc->wanted < lmc->shown)
        count_note(judge, LIDS_CHANGED, lid ? lid : lmc);
    if (prefix)
        count_note(judge, GIDS_CHANGED, prefix);
    if (m_key)
        count_note(judge, M_KEYS_CHANGED, m_key);
    for (const struct note *note = notes.first; note < notes.end; note++)
        if (note->topic == PKEY)
            judge_pkey(judge, notes, note);
}

/* A key that the switch port has and its host lacks is a virtual port's. */
static void judge_hidden_keys(struct judge *judge, struct port_notes notes)
{
    const struct port *host = map_port(judge->map, map_port(judge->map, notes.first->port)->peer);
    for (const struct note *note = notes.first; note < notes.end; note++)
        if (note->topic == PKEY && note->shown && !note->wanted && host->pkeys &&
            pkey_table_index(host->pkeys, note->shown) < 0)
            count_note(judge, KEYS_REMOVED, note);
}

/* A port that carries no traffic has nothing to lose. */
static void judge_port(struct judge *judge, struct port_notes notes)
{
    struct port_ref ref = notes.first->port;
    const struct node *node = map_node(judge->map, ref.node);
    const struct vport *vport =
        notes.first->vport ? node_vport(node, ref.port, notes.first->vport) : NULL;
    judge_link(judge, notes);
    if (notes.first->vport
            ? vport && vport_state(vport) == PORT_ACTIVE
            : node_is_endport(node, ref.port) && node_endport_is_live(node, ref.port))
        judge_endport(judge, notes);
    else if (node->type == NODE_SWITCH && may_hide_vports(judge->map, node, ref.port))
        judge_hidden_keys(judge, notes);
    for (const struct note *note = notes.first; note < notes.end; note++)
        judge->adaptive_switches += note->topic == COUNTED && note->detail == ADAPTIVE;
}

static void count_ports_left_out(struct judge *judge)
{
    FOR_EACH_NODE(node, judge->map) {
        for (unsigned number = 0; number <= node->port_count; number++) {
            const struct port *port = &node->ports[number];
            bool is_left_out = port->exclusion && port->exclusion != EXCLUDED_DRAINED;
            if ((is_left_out || port->agent_faults) && count(judge, PORTS_LEFT_OUT))
                json_array_append_new(
                    judge->tallies[PORTS_LEFT_OUT].examples,
                    json_sprintf("%s: %s", port_name(judge->map, port_ref(node->id, number)).text,
                                 is_left_out ? exclusion_text(port->exclusion)
                                             : agent_fault_text(port->agent_faults)));
        }
    }
}

static json_t *list_lost_features(const struct judge *judge, unsigned stray_lids)
{
    json_t *features = json_array();
    if (judge->adaptive_switches)
        json_array_append_new(features, json_sprintf("adaptive routing, which is on at %u switch%s",
                                                     judge->adaptive_switches,
                                                     judge->adaptive_switches == 1 ? "" : "es"));
    if (stray_lids)
        json_array_append_new(
            features,
            json_sprintf("virtual ports, unless virt_enabled is 2; LIDs that seem to be theirs: %u",
                         stray_lids));
    const char *loss;
    for (size_t i = 0; (loss = policy_lost_feature(judge->map->policy, i)); i++) {
        char text[sizeof(struct error)];
        text_sanitize(text, loss, sizeof text - 1);
        json_array_append_new(features, json_string(text));
    }
    return features;
}

static const char *name_verdict(const struct judge *judge, bool needs_review, bool has_changes)
{
    for (enum harm harm = 0; harm < HARM_COUNT; harm++)
        if (judge->tallies[harm].count)
            return harm <= LAST_DISRUPTION ? "disruptive" : "review";
    return needs_review ? "review" : has_changes ? "safe" : "no-change";
}

json_t *dry_run_judge(const struct dry_run *all, const struct map *map)
{
    struct judge judge = {.map = map};
    for (enum harm harm = 0; harm < HARM_COUNT; harm++)
        judge.tallies[harm].examples = json_array();
    for (size_t first = 0, end = 0; first < all->notes.count; first = end) {
        const struct note *notes = all->notes.items;
        while (end < all->notes.count && port_ref_equal(notes[end].port, notes[first].port) &&
               notes[end].vport == notes[first].vport)
            end++;
        judge_port(&judge, (struct port_notes){notes + first, notes + end});
    }
    count_ports_left_out(&judge);
    shared_unref(judge.bounced_links);

    struct moved_routes routes = dry_run_count_moved_routes(all, map);
    json_t *features = list_lost_features(&judge, count_stray_lids(all, map));
    json_t *verdict = json_pack(
        "{ss}", "verdict",
        name_verdict(&judge, routes.moved || json_array_size(features), all->notes.count));
    for (enum harm harm = 0; harm < HARM_COUNT; harm++)
        json_object_set_new(verdict, harm_names[harm],
                            json_pack("{sI so}", "count", judge.tallies[harm].count, "examples",
                                      judge.tallies[harm].examples));
    json_object_update_new(
        verdict,
        json_pack("{s{sI sI} s{sI so} sI si si sI}", "routes_moved", "count",
                  (json_int_t)routes.moved, "of", (json_int_t)routes.total, "features_lost",
                  "count", (json_int_t)json_array_size(features), "examples", features, "changes",
                  (json_int_t)all->notes.count, "ports_brought_up", judge.ports_brought_up,
                  "tables_rewritten", all->rewritten_tables, "ports_reregistered",
                  (json_int_t)guid_table_count(all->reregistering)));
    return verdict;
}
