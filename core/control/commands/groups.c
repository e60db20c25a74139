/* weftctl groups: the multicast groups, or the members of one. */
#include <arpa/inet.h>
#include <errno.h>
#include <string.h>

#include "core/base/text.h"
#include "core/control/commands/commands.h"
#include "core/control/output.h"
#include "core/control/state.h"
#include "core/control/view.h"
#include "sa/inspect.h"

static int list_groups(struct request *request, const sa_group_list *groups)
{
    static const struct heading columns[] = {
        {"mlid", "MLID"},
        {"mgid", "MGID"},
        {"pkey", "P_KEY"},
        {"mtu", "MTU"},
        {"rate_gbps", "Gb/s"},
        {"sl", "SL"},
        {"members", "MEMBERS"},
        {"configured", "CONFIGURED"},
        {0},
    };
    struct listing *listing = listing_open(request, columns);
    VECTOR_FOR_EACH(group, groups) {
        const struct group_parameters *given = &group->parameters;
        listing_add(listing,
                    json_pack("{so ss so si sf si sI sb}", "mlid", json_text("0x%04x", given->mlid),
                              "mgid", gid_text(given->mgid).text, "pkey",
                              json_text("0x%04x", given->pkey), "mtu", mtu_bytes(given->mtu),
                              "rate_gbps", rate_code_mbps(given->rate) / 1000.0, "sl", given->sl,
                              "members", (json_int_t)group->member_count, "configured",
                              group->configured));
    }
    return listing_close(listing, "There are no multicast groups.");
}

static json_t *describe_member(const struct map *map, const struct sa_group *group,
                               const struct sa_member *member)
{
    static const char *const names[] = {"full", "non-member", "send-only", "send-only-full"};
    json_t *states = json_array();
    for (size_t bit = 0; bit < ARRAY_SIZE(names); bit++)
        if (member->join_state >> bit & 1)
            json_array_append_new(states, json_string(names[bit]));
    struct endpoint holder = map_find_endpoint(map, member->port_guid);
    return json_pack("{ss so so so sb}", "mgid", gid_text(group->parameters.mgid).text, "port",
                     json_endpoint(map, &holder), "guid", json_guid(member->guid), "join_state",
                     states, "provisional", member->provisional);
}

/* Several groups may share an MLID. */
static int list_members(struct request *request, const sa_group_list *groups, const char *name,
                        struct error *error)
{
    static const struct heading columns[] = {
        {"mgid", "MGID"},
        {"port", "MEMBER"},
        {"guid", "GUID"},
        {"join_state", "JOINED"},
        {"provisional", "PROVISIONAL"},
        {0},
    };
    uint8_t mgid[16] = {0};
    uint64_t mlid = 0;
    if (!text_number(name, LAST_MLID, &mlid))
        inet_pton(AF_INET6, name, mgid);
    struct listing *listing = NULL;
    VECTOR_FOR_EACH(group, groups) {
        if (group->parameters.mlid != mlid &&
            memcmp(group->parameters.mgid, mgid, sizeof mgid) != 0)
            continue;
        listing = listing ? listing : listing_open(request, columns);
        for (size_t i = 0; i < group->member_count; i++)
            listing_add(listing, describe_member(request->map, group, &group->members[i]));
    }
    if (!listing)
        return error_set(error, ENOENT, "no group has the MLID or MGID %s; see weftctl groups",
                         name);
    return listing_close(listing, "The group has no members.");
}

int command_groups(struct request *request, struct error *error)
{
    const char *name = request_argument(request, 0);
    const struct snapshot *copied = request->view->copy.registries;
    sa_group_list groups = copied
                               ? sa_list_copied_groups(copied, request->map)
                               : sa_list_groups(sm_sa(request->control->settings.sm), name != NULL);
    int code = name ? list_members(request, &groups, name, error) : list_groups(request, &groups);
    sa_free_groups(&groups);
    return code;
}
