/* What is wrong with a port or a link, as far as a map shows it. */
#pragma once

#include "core/base/journal.h"
#include "core/base/vector.h"
#include "core/map/map.h"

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
    PROBLEM_ERRORS,
    PROBLEM_SLOW,
    PROBLEM_MISCABLED,
    PROBLEM_DRAINED,
    PROBLEM_KINDS
};

struct problem {
    enum problem_kind kind;
    struct port_ref port;
    struct place lost_peer; /* where the cable led, if the map no longer shows it */
    char text[328];
};

typedef VECTOR(struct problem) problem_list;

/* "trouble", "lost", "not-active", "no-ipoib", "errors", "slow", "miscabled" or "drained". */
const char *problem_kind_name(enum problem_kind kind);
void problem_add(problem_list *problems, enum problem_kind kind, struct port_ref port,
                 const char *format, ...) __attribute__((format(printf, 4, 5)));
/* Adds the problems of every port and link in the map. */
void find_map_problems(const struct map *map, problem_list *problems);
