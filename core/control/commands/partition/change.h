/* A change of the partitions: built up, given to the SM as one order, and checked on the ports. */
#pragma once

#include "core/control/commands/partition/members.h"
#include "core/control/lookup.h"
#include "core/control/selection.h"

/* What creates a partition. The texts are as they were typed, or NULL. */
struct partition_design {
    const char *name;
    uint16_t pkey; /* 0 until one is chosen */
    bool ipoib, indx0;
    const char *mtu, *rate, *sl;
};

struct partition_change {
    struct request *request;
    const struct map *map; /* as it was before the change */
    struct error *error;
    grant_list members; /* those to look at afterwards */
    json_t *warnings;

    FILE *lines; /* see partition_edits.h */
    char *text;
    size_t length;
    struct name_index *names;
    struct selection hosts;
};

void change_begin(struct partition_change *change, struct request *request, const struct map *map,
                  struct error *error);
void change_end(struct partition_change *change);

/* Checks the name and the flags, and reads `pkey`, which may be NULL. Returns 0 or EINVAL. */
int design_check(struct partition_change *change, struct partition_design *design,
                 const char *pkey);
bool design_matches(const struct partition_design *design, const struct partition *partition);

/*
 * Appends `grant` for each port that a word stands for: one, or all those of a host or a list of
 * hosts. The ports need not be in the subnet.
 */
int change_find_members(struct partition_change *change, const char *word, struct grant grant,
                        grant_list *members);

/* Each adds to the change. A partition that is created has no members, even if it was there. */
void change_create(struct partition_change *change, const struct partition_design *design);
void change_delete(struct partition_change *change, const struct partition *partition);
void change_set_member(struct partition_change *change, const char *name,
                       const struct grant *member);
void change_undo_all(struct partition_change *change);

/* Refuses a change that does not parse, or that gives a port more keys than it can hold. */
int change_check_room(struct partition_change *change);
/* Gives the order, unless the change is empty. EINPROGRESS: saved, but a member lacks its keys. */
int change_commit(struct partition_change *change);
/* Adds the warnings to the fields of an answer, and returns those. */
json_t *change_fields(const struct partition_change *change, json_t *fields);
