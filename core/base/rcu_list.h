/*
 * An intrusive list with one writer at a time, and readers inside RCU sections who never wait.
 * A removed link still leads on, so a walk may remove as it goes, and no link is added twice.
 */
#pragma once

#include <stddef.h>

#include "core/base/rcu.h"

struct rcu_link {
    struct rcu_link *_Atomic next;
    struct rcu_link *_Atomic *incoming;
    void *owner;
};

/* All zeros is an empty list. */
struct rcu_list {
    struct rcu_link *_Atomic first;
};

/* Adds `owner`, which holds `link`, at the front. */
static inline void rcu_list_add(struct rcu_list *list, struct rcu_link *link, void *owner)
{
    struct rcu_link *next = rcu_load(&list->first);
    link->owner = owner;
    link->incoming = &list->first;
    rcu_store(&link->next, next);
    if (next)
        next->incoming = &link->next;
    rcu_store(&list->first, link);
}

static inline void rcu_list_remove(struct rcu_link *link)
{
    struct rcu_link *next = rcu_load(&link->next);
    if (next)
        next->incoming = link->incoming;
    rcu_store(link->incoming, next);
}

/* A reader meets one of the two, never both or neither. */
static inline void rcu_list_replace(struct rcu_link *old, struct rcu_link *link, void *owner)
{
    struct rcu_link *next = rcu_load(&old->next);
    *link = (struct rcu_link){next, old->incoming, owner};
    if (next)
        next->incoming = &link->next;
    rcu_store(link->incoming, link);
}

/* The first owner, or NULL. */
static inline void *rcu_list_first(const struct rcu_list *list)
{
    struct rcu_link *link = rcu_load(&list->first);
    return link ? link->owner : NULL;
}

/* Declares `entry`, a pointer to `type`. */
/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define RCU_LIST_FOR_EACH(type, entry, list)                                                       \
    for (type * entry, *link_##entry = (void *)rcu_load(&(list)->first);                           \
         link_##entry && (entry = ((struct rcu_link *)link_##entry)->owner);                       \
         link_##entry = (void *)rcu_load(&((struct rcu_link *)link_##entry)->next))
/* NOLINTEND(bugprone-macro-parentheses) */
