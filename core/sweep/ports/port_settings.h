/*
 * The Sets of PortInfo. As in OpenSM, settings change only in a Set that leaves the state alone,
 * since a port may ignore the other fields of one that does not.
 * Some devices acknowledge a value and go on showing another; that is reported once and then left.
 */
#pragma once

#include "core/sweep/subnet.h"

struct port_settings *port_settings_new(struct subnet *subnet);
void port_settings_free(struct port_settings *settings);

/* Sets the endport's LID, SM, prefix and key, if it is new to us or anything differs. */
void port_settings_write_endport(struct port_settings *settings, struct client *client,
                                 struct port_ref ref);
/* Sets what differs on a switch port, its MTU and VLs too. `has_pkeys`: it may enforce them. */
void port_settings_write_switch_port(struct port_settings *settings, struct client *client,
                                     struct port_ref ref, bool has_pkeys);
/* Sets an adapter's MTU and VLs, if the far end has them. True if that resets the link. */
bool port_settings_resize_adapter(struct port_settings *settings, struct client *client,
                                  struct port_ref ref);
void port_settings_write_state(struct subnet *subnet, struct client *client, struct port_ref ref,
                               enum port_state state);
/* Disabled turns a switch port off. Polling turns it on, or has its link train again. */
struct query *port_settings_write_physical(struct subnet *subnet, struct client *client,
                                           struct port_ref ref, unsigned physical_state);

/* Call when one of these Sets has ended. False if the port did not take it. */
bool port_settings_done(struct port_settings *settings, const struct query *set);

/* The endport's next Set carries ClientReregister. */
void port_settings_reregister(struct port_settings *settings, struct port_ref ref);
/* For a port whose link has been down: what it has refused or ignored may be tried again. */
void port_settings_forget(struct port_settings *settings, struct port_ref ref, bool is_down);

/* For a port that is in order. True if it has been given settings since the last call. */
bool port_settings_review(struct port_settings *settings, struct port_ref ref);
/* Logs what the reviewed ports did not take. */
void port_settings_report(struct port_settings *settings);

/* Until when links that were reset here are still expected back; or 0. */
int64_t port_settings_await_resets(const struct port_settings *settings);
/* The endport has been told of us as master by other means. */
void port_settings_note_introduced(struct port_settings *settings, struct port_ref ref);
