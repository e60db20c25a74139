/* A GUID brings its partitions with it, so only its first claimant is admitted. */
#include <inttypes.h>

#include "core/base/journal.h"
#include "core/sweep/virtual/host.h"
#include "sa/sa.h"

static bool is_taken(const struct subnet *subnet, uint64_t guid)
{
    return map_find_endpoint(subnet->draft, guid).guid || sa_has_alias(subnet->sa, guid);
}

/* No source says where the index goes in the modifier, so this is checked before any Set. */
static bool shows_physical_port(const struct visit *visit, const struct vport *vport)
{
    return vport_shown_guid(vport) == visit_port(visit)->guid && vport_state(vport) == PORT_ACTIVE;
}

static void refuse_duplicate(const struct visit *visit, unsigned index, uint64_t guid)
{
    const struct map *draft = visit->subnet->draft;
    host_set_fault(visit, index, VPORT_DUPLICATE_GUID);
    if (host_notes(visit, index)->was_named)
        return;
    host_notes(visit, index)->was_named = true;
    struct endpoint first = map_find_endpoint(draft, guid);
    journal_add(LEVEL_ERROR, "vport-refused", map_node(draft, visit->ref.node)->guid,
                visit->ref.port, "%s is refused: its GUID 0x%016" PRIx64 " belongs to %s",
                vport_name(draft, visit_vport_ref(visit, index)).text, guid,
                first.guid ? endpoint_name(draft, &first).text : "an alias");
    /* A machine may have moved, and the trap from where it was may be lost. */
    if (first.vport) {
        struct visit other = visit_of(visit->step, first.ref);
        host_notes(&other, first.vport->index)->needs_info = true;
        host_notes(&other, first.vport->index)->is_listed = false;
        host_wake(&other);
    }
}

static void admit(const struct visit *visit, const struct vport *vport)
{
    unsigned index = vport->index;
    uint64_t guid = vport_shown_guid(vport);
    if (!guid) {
        host_set_fault(visit, index, VPORT_NO_GUID);
    } else if (shows_physical_port(visit, vport)) {
        host_set_fault(visit, index, VPORT_DISAGREES);
        host_disagrees(visit, "answers for virtual port %u as if it were the physical port", index);
    } else if (is_taken(visit->subnet, guid)) {
        refuse_duplicate(visit, index, guid);
    } else {
        draft_set_vport_guid(visit->subnet->draft, visit_vport_ref(visit, index), guid);
        host_set_fault(visit, index, VPORT_IN_ORDER);
        visit->host->wrote_switch_port = false;
        log_verbose("%s has the GUID 0x%016" PRIx64,
                    vport_name(visit->subnet->draft, visit_vport_ref(visit, index)).text, guid);
    }
}

/* Those that an earlier master made Active were first, so the others wait until all are known. */
static bool has_its_turn(const struct visit *visit, const struct vport *vport)
{
    return !vport->guid && (vport_state(vport) == PORT_ACTIVE || visit->step->may_write);
}

void admit_vports(const struct visit *visit)
{
    FOR_EACH_INDEX(index, visit)
        if (has_its_turn(visit, visit_vport(visit, index)) && !host_notes(visit, index)->needs_info)
            admit(visit, visit_vport(visit, index));
}

bool admission_is_open(const struct visit *visit)
{
    FOR_EACH_INDEX(index, visit) {
        const struct vport *vport = visit_vport(visit, index);
        if (has_its_turn(visit, vport) && vport->fault == VPORT_DUPLICATE_GUID &&
            !host_notes(visit, index)->needs_info &&
            !is_taken(visit->subnet, vport_shown_guid(vport)))
            return true;
    }
    return false;
}
