#include "core/sweep/ports/port_settings.h"

#include "core/base/journal.h"
#include "core/sweep/ports/desired_port_info.h"
#include "core/sweep/state.h"

/* A link that is reset may have to train again. */
#define TRAINING_TIME (15 * SECOND)

enum set_kind { SET_OF_STATE, SET_OF_SETTINGS, SET_OF_ENDPORT, SET_THAT_RESETS };

struct port_notes {
    uint32_t accepted; /* the digest of the settings that it acknowledged yet shows otherwise */
    uint8_t refusals;
    bool is_introduced : 1; /* it has taken a Set from us as master */
    bool was_written : 1, was_sized : 1;
    bool has_pkeys : 1;
    bool has_hidden_vls : 1; /* it showed none after a Set that gave it some */
    bool refuses_tuning : 1; /* so it is given only the settings that it cannot work without */
};

struct port_settings {
    struct subnet *subnet;
    struct port_table notes;
    int64_t last_reset;

    unsigned ignoring_count; /* since the last report */
    struct name ignoring_name;
    uint64_t ignoring_guid;
    uint8_t ignoring_port;
    enum MAD_FIELDS ignored_field;
};

struct port_settings *port_settings_new(struct subnet *subnet)
{
    struct port_settings *settings = NEW(struct port_settings);
    *settings = (struct port_settings){subnet, .notes.entry_size = sizeof(struct port_notes)};
    subnet_open_table(subnet, &settings->notes);
    return settings;
}

void port_settings_free(struct port_settings *settings)
{
    subnet_close_table(&settings->notes);
    free(settings);
}

static struct port_notes *notes_of(struct port_settings *settings, struct port_ref ref)
{
    return port_table_at(&settings->notes, settings->subnet->draft, ref);
}

static struct desired_port_info desire(struct port_settings *settings, struct port_ref ref)
{
    struct subnet *subnet = settings->subnet;
    const struct port_notes *notes = notes_of(settings, ref);
    struct port_needs needs = {.m_key = state_keys_are_saved(subnet->state),
                               .tuning = !notes->refuses_tuning,
                               .enforcement = notes->has_pkeys};
    if (subnet_port(subnet, ref)->guid)
        needs.lid = lids_granted(subnet, ref);
    return port_info_desired(subnet, ref, needs);
}

static struct query *send_set(struct subnet *subnet, struct client *client, struct port_ref ref,
                              const uint8_t *data, enum set_kind kind)
{
    uint32_t modifier = port_info_modifier(map_node(subnet->draft, ref.node), ref.port);
    struct query *set =
        subnet_set(subnet, client, &port_info_receiver, ref, modifier, data, ATTRIBUTE_SIZE);
    if (set)
        set->sent.tag = kind;
    return set;
}

/* Some ports show 0 for OperationalVLs whatever they are given. They count as having one VL. */
static bool hides_its_vls(struct port_settings *settings, struct port_ref ref)
{
    const struct port *port = subnet_port(settings->subnet, ref);
    uint64_t size;
    return port && !field_get(port->info, IB_PORT_OPER_VLS_F) &&
           (port->state > PORT_INIT || notes_of(settings, ref)->has_hidden_vls ||
            (port->guid && guid_table_find(settings->subnet->link_resets, port->guid, &size)));
}

/* What a port in Init runs is unknown while it shows no VLs, and to set them may be a change. */
static bool has_vls(const struct port *port, struct link_size size)
{
    return port->vls == size.vls &&
           (port->state > PORT_INIT || field_get(port->info, IB_PORT_OPER_VLS_F));
}

static struct link_size desired_size(struct port_settings *settings, struct port_ref ref)
{
    return link_size_desired(settings->subnet, ref,
                             hides_its_vls(settings, ref) ||
                                 hides_its_vls(settings, subnet_port(settings->subnet, ref)->peer));
}

static bool has_mtu(const struct port *port, struct link_size size)
{
    return field_get(port->info, IB_PORT_NEIGHBOR_MTU_F) == size.mtu;
}

static bool has_size(const struct port *port, struct link_size size)
{
    return has_mtu(port, size) && has_vls(port, size);
}

static void put_size(uint8_t *data, struct link_size size)
{
    field_set(data, IB_PORT_NEIGHBOR_MTU_F, size.mtu);
    field_set(data, IB_PORT_OPER_VLS_F, size.vls);
}

static bool is_settled(const struct port_notes *notes, const struct desired_port_info *info)
{
    return !info->digest || info->digest == notes->accepted;
}

void port_settings_write_endport(struct port_settings *settings, struct client *client,
                                 struct port_ref ref)
{
    struct subnet *subnet = settings->subnet;
    const struct node *node = map_node(subnet->draft, ref.node);
    const struct port *port = &node->ports[ref.port];
    struct port_notes *notes = notes_of(settings, ref);
    struct desired_port_info info = desire(settings, ref);

    /* Port 0 has no link to reset, and in Init a new MTU alone needs none. */
    bool resizes = false;
    if (ref.port ? port->peer.node && port->state == PORT_INIT : node->enhanced_port0) {
        struct link_size size = desired_size(settings, ref);
        resizes = !has_size(port, size) && !notes->was_sized && (!ref.port || has_vls(port, size));
        if (resizes)
            put_size(info.data, size);
        notes->was_sized |= resizes;
    }
    if (notes->is_introduced && port->lid && is_settled(notes, &info) && !resizes)
        return;
    bool has_new_sm = !notes->is_introduced || field_get(port->info, IB_PORT_SMLID_F) !=
                                                   field_get(info.data, IB_PORT_SMLID_F);
    if (has_new_sm && port->capabilities & CAP_CLIENT_REREGISTER &&
        !subnet_options(subnet)->no_clients_rereg)
        field_set(info.data, IB_PORT_CLIENT_REREG_F, 1);
    notes->is_introduced = true;
    notes->was_written = true;
    send_set(subnet, client, ref, info.data, SET_OF_ENDPORT);
}

void port_settings_write_switch_port(struct port_settings *settings, struct client *client,
                                     struct port_ref ref, bool has_pkeys)
{
    struct port_notes *notes = notes_of(settings, ref);
    notes->has_pkeys = has_pkeys;
    struct desired_port_info info = desire(settings, ref);
    struct link_size size = desired_size(settings, ref);
    const struct port *port = subnet_port(settings->subnet, ref);
    /* One that works as it is, and has been asked once, is not asked again. */
    bool resizes = !has_size(port, size) &&
                   !(port->state == PORT_ACTIVE && notes->was_sized && port->vls == size.vls);
    if (is_settled(notes, &info) && !resizes)
        return;
    put_size(info.data, size);
    notes->was_sized = notes->was_written = true;
    send_set(settings->subnet, client, ref, info.data, SET_OF_SETTINGS);
}

static uint64_t size_code(struct link_size size)
{
    return size.mtu << 8 | size.vls;
}

/* An adapter takes a new size only when its link starts again (IBA 7.2.7). That is done once. */
bool port_settings_resize_adapter(struct port_settings *settings, struct client *client,
                                  struct port_ref ref)
{
    struct subnet *subnet = settings->subnet;
    const struct port *port = subnet_port(subnet, ref), *peer = subnet_port(subnet, port->peer);
    struct link_size size = desired_size(settings, ref);
    bool peer_is_ready =
        !map_is_switch(subnet->draft, port->peer.node) || subnet->dry_run ||
        (peer->mtu == size.mtu && (peer->vls == size.vls || peer->state == PORT_INIT));
    if ((port->mtu == size.mtu && has_vls(port, size)) || !peer_is_ready)
        return false;

    uint64_t tried = 0;
    guid_table_find(subnet->link_resets, port->guid, &tried);
    bool resets = tried != size_code(size) && !(subnet->dry_run && port->state == PORT_INIT);
    if (!resets && port->state > PORT_INIT)
        return false;
    struct desired_port_info info = port_info_unchanged(port);
    put_size(info.data, size);
    field_set(info.data, IB_PORT_STATE_F, resets ? PORT_DOWN : 0);
    notes_of(settings, ref)->was_sized = true;
    struct query *set =
        send_set(subnet, client, ref, info.data, resets ? SET_THAT_RESETS : SET_OF_STATE);
    if (!set || !resets)
        return false;
    /* The reply may be lost with the link, and a resend would reset it again. */
    set->smp.once = set->smp.exploring = true;
    guid_table_put(&subnet->link_resets, port->guid, size_code(size));
    settings->last_reset = clock_now();
    return true;
}

int64_t port_settings_await_resets(const struct port_settings *settings)
{
    int64_t end = settings->last_reset + TRAINING_TIME;
    bool awaits = settings->last_reset && guid_table_count(settings->subnet->link_resets);
    return awaits && clock_now() < end ? end : 0;
}

void port_settings_write_state(struct subnet *subnet, struct client *client, struct port_ref ref,
                               enum port_state state)
{
    struct desired_port_info info = port_info_unchanged(subnet_port(subnet, ref));
    field_set(info.data, IB_PORT_STATE_F, state);
    send_set(subnet, client, ref, info.data, SET_OF_STATE);
}

struct query *port_settings_write_physical(struct subnet *subnet, struct client *client,
                                           struct port_ref ref, unsigned physical_state)
{
    struct desired_port_info info = port_info_unchanged(subnet_port(subnet, ref));
    field_set(info.data, IB_PORT_PHYS_STATE_F, physical_state);
    return send_set(subnet, client, ref, info.data, SET_OF_STATE);
}

/* One field that a port dislikes makes it refuse the whole Set, and is not worth losing it for. */
static void note_refusal(struct port_settings *settings, struct port_ref ref)
{
    const struct map *map = settings->subnet->draft;
    struct port_notes *notes = notes_of(settings, ref);
    if (!ref.port || notes->refuses_tuning || ++notes->refusals < 2)
        return;
    notes->refuses_tuning = true;
    journal_add(
        LEVEL_ERROR, "ignored-setting", map_node(map, ref.node)->guid, ref.port,
        "%s refuses its settings; it keeps its own speeds, widths, lifetimes and thresholds",
        port_name(map, ref).text);
}

bool port_settings_done(struct port_settings *settings, const struct query *set)
{
    struct port_ref ref = set->about;
    struct port_notes *notes = notes_of(settings, ref);
    enum set_kind kind = set->sent.tag;
    bool is_taken = set->sent.result == RESULT_OK;
    if (is_taken && field_get(set->smp.data, IB_PORT_OPER_VLS_F))
        notes->has_hidden_vls =
            !field_get(subnet_port(settings->subnet, ref)->info, IB_PORT_OPER_VLS_F);
    if (kind == SET_OF_STATE || kind == SET_THAT_RESETS)
        return is_taken || kind == SET_THAT_RESETS;

    if (kind == SET_OF_ENDPORT)
        is_taken &= field_get(subnet_port(settings->subnet, ref)->info, IB_PORT_LID_F) ==
                    field_get(set->smp.data, IB_PORT_LID_F);
    if (is_taken) {
        notes->accepted = desire(settings, ref).digest;
        notes->refusals = 0;
        return true;
    }
    notes->was_sized = false;
    if (field_get(set->smp.data, IB_PORT_CLIENT_REREG_F))
        notes->is_introduced = false;
    if (set->sent.result == RESULT_NOT_TAKEN)
        note_refusal(settings, ref);
    return false;
}

void port_settings_reregister(struct port_settings *settings, struct port_ref ref)
{
    notes_of(settings, ref)->is_introduced = false;
}

void port_settings_note_introduced(struct port_settings *settings, struct port_ref ref)
{
    notes_of(settings, ref)->is_introduced = true;
}

void port_settings_forget(struct port_settings *settings, struct port_ref ref, bool is_down)
{
    struct port_notes *notes = notes_of(settings, ref);
    notes->accepted = 0;
    notes->was_sized = false;
    if (is_down)
        *notes = (struct port_notes){.is_introduced = notes->is_introduced};
}

bool port_settings_review(struct port_settings *settings, struct port_ref ref)
{
    struct subnet *subnet = settings->subnet;
    const struct port *port = subnet_port(subnet, ref);
    struct port_notes *notes = notes_of(settings, ref);
    bool was_written = notes->was_written;
    notes->was_written = false;
    if (port->guid && port->state == PORT_ACTIVE)
        guid_table_remove(&subnet->link_resets, port->guid);
    if (!was_written || !notes->accepted || port->state != PORT_ACTIVE)
        return was_written;

    struct desired_port_info info = desire(settings, ref);
    notes->accepted = info.digest;
    /* Fields are in order of importance, the subnet prefix first. */
    if (info.digest &&
        (!settings->ignoring_count++ || info.first_difference == IB_PORT_GID_PREFIX_F)) {
        settings->ignoring_name = port_name(subnet->draft, ref);
        settings->ignoring_guid = map_node(subnet->draft, ref.node)->guid;
        settings->ignoring_port = ref.port;
        settings->ignored_field = info.first_difference;
    }
    return true;
}

void port_settings_report(struct port_settings *settings)
{
    unsigned count = settings->ignoring_count;
    if (count)
        journal_add(LEVEL_ERROR, "ignored-setting", settings->ignoring_guid,
                    settings->ignoring_port,
                    "%u %s acknowledged a setting yet %s another value, such as %s of %s", count,
                    count == 1 ? "port" : "ports", count == 1 ? "shows" : "show",
                    mad_field_name(settings->ignored_field), settings->ignoring_name.text);
    settings->ignoring_count = 0;
}
