/*
 * SL2VL and VLArb tables. They come from the QoS options, except that a routing which relies on SLs
 * gives the SL2VL tables of the switches. With neither, the tables are left as found. Those of a
 * live port are read first and only the difference is written; a port in Init is given all of them.
 */
#pragma once

#include "core/sweep/subnet.h"

bool qos_routes_use_sls(const struct subnet *subnet);

/* Call both once the two ends of the port's link agree on their VLs, and before they are armed. */
void qos_read(struct subnet *subnet, struct client *client, struct port_ref ref);
void qos_write(struct subnet *subnet, struct client *client, struct port_ref ref);

/* The SL2VL row that the QoS options give a port, in wire form. */
void qos_configured_row(const struct map *map, const struct node *node, unsigned port,
                        uint8_t *row);
