/* What is wrong with a port or a link, as far as a map shows it. */
#pragma once

#include "core/base/journal.h"
#include "core/base/vector.h"
#include "core/map/map.h"

/* Its node is NO_NODE if the map has no such port. */
struct port_ref find_node_port(const struct map *map, uint64_t node_guid, unsigned port);
bool port_is_disabled(const struct port *port);

/* True for one end of each cable, so that a walk over all ports meets each cable once. */
bool link_starts_here(const struct map *map, struct port_ref end);
/* The best rate that both ends of a cable support, and never less than it runs at. */
struct link_rate link_capability(const struct map *map, struct port_ref end);
bool link_is_slow(const struct map *map, struct port_ref end);
/* The lower state of the two ends. */
enum port_state link_state(const struct map *map, struct port_ref end);
/* That of either end, or of either end's switch. */
enum exclusion link_exclusion(const struct map *map, struct port_ref end);
/* Whether it is not Active, is slow, or is excluded. */
bool link_has_problem(const struct map *map, struct port_ref end);

/* From the most urgent to the least. */
enum problem_kind {
    PROBLEM_EXCLUDED,
    PROBLEM_LOST,
    PROBLEM_NOT_ACTIVE,
    PROBLEM_NO_IPOIB,
    PROBLEM_VPORT,
    PROBLEM_FLAPPING,
    PROBLEM_TRAPS,
    PROBLEM_AUTO_DRAINED,
    PROBLEM_ERRORS,
    PROBLEM_SLOW,
    PROBLEM_MISCABLED,
    PROBLEM_DISABLED,
    PROBLEM_DRAINED,
    PROBLEM_KINDS
};

struct problem {
    enum problem_kind kind;
    struct port_ref port;
    char text[328];
    struct place peer; /* the far end of its cable, which may have left the map; or all zeros */
};

typedef VECTOR(struct problem) problem_list;

/* Whether it is the administrator's own doing, and so no cause for an alert. */
static inline bool problem_is_maintenance(enum problem_kind kind)
{
    return kind == PROBLEM_DISABLED || kind == PROBLEM_DRAINED;
}

/* Such as "not-active". */
const char *problem_kind_name(enum problem_kind kind);
void problem_add(problem_list *problems, enum problem_kind kind, struct port_ref port,
                 const char *format, ...) __attribute__((format(printf, 4, 5)));
/* Adds the problems of every port and link in the map. */
void find_map_problems(const struct map *map, problem_list *problems);
