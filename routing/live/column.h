/*
 * The entries of all switches for one LID, while they are repaired. A switch is closed if its route
 * stands, and open if it is to choose an output port. Switches are looked at only as the work nears
 * them.
 */
#pragma once

#include "routing/live/repair.h"

enum standing {
    UNSEEN,
    WALKED,
    OPEN,
    WAITING, /* its route leads to an open switch, in a shallow round */
    CLOSED,
};

/* A switch, as seen for the present LID. */
struct place {
    uint32_t round;  /* the rest holds only if this is the column's */
    uint32_t hops;   /* closed: to the LID. Open: the fewest that it has yet to try */
    uint32_t output; /* closed: its channel */
    uint32_t hosts;  /* open: those whose routes start at it or pass through it */
    uint8_t standing;
};

struct move {
    uint32_t at, hosts;
    uint8_t old_port;
};

struct column {
    struct repair *repair;
    const struct graph *graph;
    unsigned lid;
    const struct endport *owner;

    struct place *places;
    uint32_t round;
    bool is_shallow; /* only the switches that were opened by name may change */
    VECTOR(uint32_t) open, touched;
    VECTOR(struct move) moves;
    bool shuns_fixed;     /* no route may move onto a fixed switch that only passes the LID on */
    uint32_t path_length; /* what the walks under way have taken of `path` */
    uint64_t work;        /* the channels looked at, for all LIDs so far */

    /* By switch. */
    uint32_t *path, *tree_outputs;
    uint32_t *heights;     /* its distance from the nearest host */
    uint8_t *tree_uplinks; /* its tree links to higher switches */
};

struct column column_new(struct repair *repair);
void column_destroy(struct column *column);

/* Turns to a LID, and has its own switch deliver it. False if nobody owns it. */
bool column_begin(struct column *column, unsigned lid);
/* Forgets all that is known of the switches. */
void column_begin_round(struct column *column);

static inline uint32_t column_output(const struct column *column, uint32_t at)
{
    return table_channel(&column->repair->tables[at], column->lid);
}

/* For a fixed switch whose entry is unconfirmed: the channel that it may use instead, or NO_INDEX.
 */
static inline uint32_t column_other_output(const struct column *column, uint32_t at)
{
    return table_other_channel(&column->repair->tables[at], column->lid);
}

static inline uint32_t far_end(const struct column *column, uint32_t channel)
{
    return column->graph->channels[channel].to;
}

/* Whether the switch at a channel's far end sends the LID back over that link. */
static inline bool column_is_fed_by(const struct column *column, uint32_t channel)
{
    const struct channel *link = &column->graph->channels[channel];
    return table_may_send(&column->repair->tables[link->to], column->lid, link->to_port);
}

/* Follows a switch's route, and gives the switches on it their standing by where it ends. */
void column_walk(struct column *column, uint32_t at);

static inline const struct place *column_look_at(struct column *column, uint32_t at)
{
    const struct place *place = &column->places[at];
    if (place->round != column->round || place->standing == UNSEEN)
        column_walk(column, at);
    return place;
}

void column_look_at_all(struct column *column);

/* Each of these opens only switches that have no standing yet. */
void column_open(struct column *column, uint32_t at);
/* Those that send to this switch. */
void column_open_feeders(struct column *column, uint32_t at);
/* Those whose routes lead to an open switch. */
void column_open_upstream(struct column *column);

/* Fills in `hosts` for the open switches. */
void column_count_hosts(struct column *column);
/* Changes an entry, and takes the load of the hosts behind it along. */
void column_move(struct column *column, uint32_t at, uint8_t port);
void column_undo_moves(struct column *column);

/* Whether each route that was touched delivers, by turns that the guard has. */
bool column_is_sound(const struct column *column);
