/* GUIDInfoRecord: shows, assigns and deletes alias GUIDs. The sweeper writes them to the port. */
#include <sys/param.h>

#include "core/base/random.h"
#include "sa/follow.h"
#include "sa/records/records.h"

enum { BY_BLOCK = BIT(1), BY_FIRST_GUID = BIT(4) };

static void fill_block(const struct endpoint *port, const uint64_t *guids, unsigned block,
                       uint8_t *record)
{
    store16(record, port->lid);
    record[GUID_RECORD_BLOCK] = block;
    for (unsigned entry = 0; entry < GUID_BLOCK_SIZE; entry++)
        store64(record + GUID_RECORD_GUIDS + entry * 8, guids[block * GUID_BLOCK_SIZE + entry]);
}

static void offer_blocks(struct request *request, const struct endpoint *port)
{
    uint64_t guids[MAX_PORT_GUIDS];
    sa_read_port_guids(request->sa, port->holder, guids);
    struct span blocks = match_span(request, BY_BLOCK, request->record[GUID_RECORD_BLOCK],
                                    howmany(endpoint_guid_capacity(port), GUID_BLOCK_SIZE));
    for (unsigned block = blocks.first; block < blocks.end; block++) {
        uint8_t record[GUID_RECORD_SIZE] = {0};
        fill_block(port, guids, block, record);
        answer_offer(request, record);
    }
}

static void offer(struct request *request, const struct node *node, unsigned number)
{
    struct endpoint endport = endpoint_of_port(node, number);
    offer_blocks(request, &endport);
}

/* A virtual port that borrows a LID means itself by it. */
static struct endpoint named_by_lid(const struct request *request)
{
    unsigned lid = load16(request->record);
    return endpoint_has_lid(&request->requester, lid) ? request->requester
                                                      : map_find_lid_owner(request->map, lid);
}

static enum sa_status offer_one(struct request *request, struct endpoint port)
{
    if (port.lid && request_sees(request, &port) &&
        (!request_has(request, BY_LID) || endpoint_has_lid(&port, load16(request->record))))
        offer_blocks(request, &port);
    return SA_OK;
}

static bool names_entry(const struct request *request, unsigned entry)
{
    return request_has(request, BY_FIRST_GUID << entry);
}

static uint64_t entry_guid(const struct request *request, unsigned entry)
{
    return load64(request->record + GUID_RECORD_GUIDS + entry * 8);
}

static enum sa_status query(struct request *request)
{
    for (unsigned entry = 0; entry < GUID_BLOCK_SIZE; entry++) {
        uint64_t guid = entry_guid(request, entry);
        if (names_entry(request, entry) && guid)
            return offer_one(request, sa_find_endpoint(request->sa, request->map, guid));
    }
    return request_has(request, BY_LID) ? offer_one(request, named_by_lid(request))
                                        : visit_endports(request, offer);
}

static bool is_in_a_group(const struct sa *sa, const struct alias *alias)
{
    RCU_LIST_FOR_EACH(const struct membership, membership,
                      registry_of_port(&sa->groups.registry, alias->slot.port_guid), of_port)
        if (membership->key.guid == alias->slot.guid && !membership->provisional)
            return true;
    return false;
}

/* It follows from the port and the index, so a slot gets the same value from any Weft. */
static uint64_t invent_guid(const struct request *request, uint64_t port_guid, unsigned index)
{
    uint64_t vendor = (uint64_t)UMAD_OPENIB_OUI << 40 |
                      (uint64_t)(request->options->sm_assigned_guid & 0xff) << 32;
    uint32_t serial = hash64(hash64(port_guid) + index);
    while (sa_find_endpoint(request->sa, request->map, vendor | serial).guid)
        serial++;
    return vendor | serial;
}

typedef VECTOR(struct alias_slot) alias_slots;

static void release(struct aliases *aliases, struct alias *alias, alias_slots *released)
{
    if (!alias)
        return;
    VECTOR_PUSH(released, alias->slot);
    aliases_remove(aliases, alias);
}

/* A GUID that is in use elsewhere leaves the slot as it was, which tells the host. */
static void assign(struct request *request, struct alias_slot slot, alias_slots *released)
{
    struct aliases *aliases = &request->sa->aliases;
    struct alias *present = aliases_at(aliases, slot.port_guid, slot.index);
    if (present && (!slot.guid || slot.guid == present->slot.guid)) {
        present->provisional = false;
        return;
    }
    if (!slot.guid)
        slot.guid = invent_guid(request, slot.port_guid, slot.index);
    struct alias *rival = aliases_find(aliases, slot.guid);
    bool gives_way = rival && rival->provisional &&
                     (request->trusted || rival->slot.port_guid == slot.port_guid);
    if ((rival && !gives_way) || map_find_endpoint(request->map, slot.guid).guid)
        return;
    release(aliases, rival, released);
    release(aliases, present, released);
    aliases_add(aliases, slot, false);
}

static enum sa_status change_entries(struct request *request, const struct endpoint *port,
                                     alias_slots *released)
{
    struct aliases *aliases = &request->sa->aliases;
    bool deletes = request->method == UMAD_SA_METHOD_DELETE;
    unsigned first = request->record[GUID_RECORD_BLOCK] * GUID_BLOCK_SIZE;
    unsigned count = MIN(endpoint_guid_capacity(port) - first, GUID_BLOCK_SIZE);
    if (!request_port_is_current(request, port->holder))
        return SA_NO_RECORDS;
    for (unsigned entry = 0; deletes && entry < count; entry++) {
        const struct alias *alias = aliases_at(aliases, port->holder, first + entry);
        if (names_entry(request, entry) && alias && is_in_a_group(request->sa, alias))
            return SA_DENIED;
    }
    for (unsigned entry = 0; entry < count; entry++) {
        struct alias_slot slot = {entry_guid(request, entry), port->holder, first + entry};
        if (names_entry(request, entry) && deletes)
            release(aliases, aliases_at(aliases, port->holder, slot.index), released);
        else if (names_entry(request, entry))
            assign(request, slot, released);
    }
    return SA_OK;
}

static enum sa_status change(struct request *request)
{
    struct sa *sa = request->sa;
    if (!request_has(request, BY_LID | BY_BLOCK))
        return SA_INSUFFICIENT_COMPONENTS;
    unsigned block = request->record[GUID_RECORD_BLOCK];
    const struct endpoint named = named_by_lid(request), *port = &named;
    if (!request_sees(request, port) || block * GUID_BLOCK_SIZE >= endpoint_guid_capacity(port))
        return SA_NO_RECORDS;
    if (!request_speaks_for(request, port))
        return SA_DENIED;
    if (!block && names_entry(request, 0))
        return SA_INVALID;

    alias_slots released = {0};
    uint64_t guids[MAX_PORT_GUIDS];
    registry_lock(&sa->aliases.registry);
    enum sa_status status = change_entries(request, port, &released);
    sa_read_port_guids(sa, port->holder, guids);
    registry_unlock(&sa->aliases.registry);
    fill_block(port, guids, block, answer_add(request));
    VECTOR_FOR_EACH(slot, &released)
        sa_drop_guid(sa, request->map, slot->port_guid, slot->guid);
    VECTOR_FREE(&released);
    return status;
}

const struct record_type guid_info_record = {
    .name = "GUIDInfoRecord",
    .attribute = UMAD_SA_ATTR_GUID_INFO_REC,
    .size = GUID_RECORD_SIZE,
    .widths = {16, 8, 8, 32, 64, 64, 64, 64, 64, 64, 64, 64},
    .unmatched = BY_LID | BIT(2) | BIT(3),
    .query = query,
    .set = change,
    .remove = change,
};
