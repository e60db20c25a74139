#include "core/policy/partition_groups.h"

#include <arpa/inet.h>

#include "core/wire/field.h"

enum { IPOIB_QKEY = 0x0b1b };
enum { SCOPE_MASK = 0x0f, LINK_LOCAL = 2 };

struct group_draft group_draft_new(void)
{
    return (struct group_draft){.group = {.mtu = 4, .rate = 3}};
}

struct group_draft group_draft_broadcast(struct group_draft flags)
{
    inet_pton(AF_INET6, "ff12:401b::ffff:ffff", flags.group.mgid);
    flags.group.is_broadcast = true;
    return flags;
}

bool group_draft_set_mgid(struct group_draft *draft, const char *text, const struct source *source)
{
    if (inet_pton(AF_INET6, text, draft->group.mgid) == 1 && draft->group.mgid[0] == 0xff)
        return true;
    return source_error(source, "'%.80s' is not a multicast GID such as ff12:401b::1", text);
}

bool group_draft_set_flag(struct group_draft *draft, const char *name, const char *value,
                          const struct source *source)
{
    enum { RATE, MTU, SL, SCOPE, QKEY, TRAFFIC_CLASS, FLOW_LABEL, QKEY_AGAIN };
    static const char *const names[] = {GROUP_FLAG_NAMES, "qkey"};
    struct configured_group *group = &draft->group;
    uint64_t number = 0;
    switch (words_find(WORDS(names), name)) {
    case RATE:
        source_rate(source, value, &group->rate);
        return true;
    case MTU:
        source_mtu(source, value, &group->mtu);
        return true;
    case SL:
        draft->has_sl = source_number(source, name, value, 0, SL_COUNT - 1, &number);
        group->sl = number;
        return true;
    case SCOPE:
        if (source_number(source, name, value, 1, SCOPE_MASK, &number))
            draft->scopes |= 1U << number;
        return true;
    case QKEY:
    case QKEY_AGAIN:
        draft->has_qkey = source_number(source, name, value, 0, UINT32_MAX, &number);
        group->qkey = number;
        return true;
    case TRAFFIC_CLASS:
        source_number(source, name, value, 0, UINT8_MAX, &number);
        group->traffic_class = number;
        return true;
    case FLOW_LABEL:
        source_number(source, name, value, 0, 0xfffff, &number);
        group->flow_label = number;
        return true;
    default:
        return false;
    }
}

/*
 * Hosts take an IP group's parameters from the broadcast group, and cannot join one that differs.
 */
static bool suits_ipoib(const struct configured_group *group, const struct partition *partition,
                        const struct source *source)
{
    uint16_t named = load16(group->mgid + 4) & PKEY_BASE;
    if (named && named != partition->pkey) {
        source_warning(source, "this IP group is left out: its MGID holds P_Key 0x%04x, not 0x%04x",
                       named, partition->pkey);
        return false;
    }
    VECTOR_FOR_EACH(other, &partition->groups) {
        if (!other->is_broadcast)
            continue;
        if (other->mtu == group->mtu && other->rate == group->rate)
            return true;
        source_warning(source, "this IP group is left out: its mtu or rate differs from that of "
                               "the partition's broadcast group");
        return false;
    }
    source_warning(source, "this IP group is left out: its partition is not marked ipoib");
    return false;
}

static void add_once(struct partition *partition, const struct configured_group *group,
                     const struct source *source)
{
    VECTOR_FOR_EACH(other, &partition->groups)
        if (memcmp(other->mgid, group->mgid, sizeof group->mgid) == 0)
            return;
    if (partition->groups.count > LAST_MLID - FIRST_MLID)
        source_error(source, "more multicast groups than there are multicast LIDs");
    else
        VECTOR_PUSH(&partition->groups, *group);
}

void group_draft_add(const struct group_draft *draft, struct partition *partition,
                     const struct source *source)
{
    struct configured_group group = draft->group;
    group.pkey = partition->pkey | PKEY_FULL;
    uint16_t signature = load16(group.mgid + 2);
    if (signature == IPV4_SIGNATURE || signature == IPV6_SIGNATURE) {
        if (!group.is_broadcast && !suits_ipoib(&group, partition, source))
            return;
        store16(group.mgid + 4, group.pkey);
        if (!draft->has_qkey)
            group.qkey = IPOIB_QKEY;
    }
    unsigned scopes = draft->scopes ? draft->scopes : 1U << LINK_LOCAL;
    if (!draft->scopes && (group.mgid[1] & SCOPE_MASK) != LINK_LOCAL)
        source_warning(source, "this group gets scope %d; add scope=%d to keep the one in its MGID",
                       LINK_LOCAL, group.mgid[1] & SCOPE_MASK);
    for (unsigned scope = 0; scope <= SCOPE_MASK; scope++) {
        if (!(scopes >> scope & 1))
            continue;
        group.scope = scope;
        group.mgid[1] = (group.mgid[1] & ~SCOPE_MASK) | scope;
        add_once(partition, &group, source);
    }
}
