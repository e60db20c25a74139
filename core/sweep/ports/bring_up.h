/*
 * Brings ports to their desired state: P_Keys, LID, settings, QoS, Armed and Active. A port that is
 * Active already takes the same way, and is given only what differs.
 *
 * Ports that are dirty at the same time form a cohort, which passes through the stages together, so
 * that each stage ends before the next begins, as in OpenSM. Several cohorts run side by side. A
 * port whose device is late, or that must wait for something else, drops out, and begins again in a
 * later cohort. That costs no SMP for what it has done already.
 */
#pragma once

#include "core/sweep/discovery/discovery.h"
#include "core/sweep/forwarding/tables.h"

struct bring_up *bring_up_new(struct subnet *subnet, struct discovery *discovery,
                              struct tables *tables);
void bring_up_free(struct bring_up *bring_up);

/* Has the port compared with what it should be. */
void bring_up_review(struct bring_up *bring_up, struct port_ref ref);
void bring_up_review_all(struct bring_up *bring_up);
/* The same for a port that is new or may have been reset: whatever was begun there is void. */
void bring_up_restart(struct bring_up *bring_up, struct port_ref ref);
/* Has the endport told to register with the SA again. */
void bring_up_reregister(struct bring_up *bring_up, struct port_ref endport);
/* The endport has been told of us as master, and to register, by other means. */
void bring_up_note_introduced(struct bring_up *bring_up, struct port_ref endport);
/* For a draft from the last master: its Active ports, P_Keys included, are only to be reviewed. */
void bring_up_inherit(struct bring_up *bring_up);
/* For the ports that wait for routes or for a device: something of that kind has changed. */
void bring_up_resume(struct bring_up *bring_up);

/*
 * Does what can be done now, and returns when to call again at the latest. Without `may_begin`,
 * only links that bounced are taken up.
 */
int64_t bring_up_advance(struct bring_up *bring_up, bool may_begin);

/* Whether new ports are on their way that the next routing should wait for. */
bool bring_up_has_arrivals(struct bring_up *bring_up);
/* Nothing is left to do but retries, and what waits for those. */
bool bring_up_is_done(struct bring_up *bring_up);
/* Whether any cohort is at work on P_Keys, LIDs, or neither. */
enum bring_up_work { WORKS_ON_NOTHING, WORKS_ON_PKEYS, WORKS_ON_LIDS, WORKS_ON_LINKS };
enum bring_up_work bring_up_work(const struct bring_up *bring_up);

/* The endports that were given settings and are in order now, for the caller to free. */
port_list bring_up_take_written(struct bring_up *bring_up);
/* For a step that changes what keys a switch port should hold. */
struct pkeys *bring_up_pkeys(const struct bring_up *bring_up);
/* Which P_Keys do not fit, or empty. */
const char *bring_up_pkey_shortage(const struct bring_up *bring_up);
