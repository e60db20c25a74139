/*
 * What a port's PortInfo should be. A Set has no field mask, so each one is built here, whole, from
 * what the port last showed. These are pure functions of the draft and the policy.
 */
#pragma once

#include "core/sweep/ports/lids.h"
#include "core/wire/field.h"

struct desired_port_info {
    uint8_t data[ATTRIBUTE_SIZE];
    uint32_t digest; /* of the settings that differ from what the port shows; 0 if none does */
    enum MAD_FIELDS first_difference;
};

/* Which of the settings the port is to be given. */
struct port_needs {
    struct lid_grant lid; /* for an endport */
    bool m_key;           /* the configured one is on disk */
    bool tuning;          /* speeds, widths, lifetimes and thresholds, which a link works without */
    bool enforcement;     /* its P_Key table is ready for that */
};

/* Changes nothing: each field that has a value for "no change" has it, and the rest are echoed. */
struct desired_port_info port_info_unchanged(const struct port *port);
/* Everything but the state, the MTU and the VLs. */
struct desired_port_info port_info_desired(const struct subnet *subnet, struct port_ref ref,
                                           struct port_needs needs);

/* Codes, as in PortInfo. */
struct link_size {
    uint8_t mtu, vls;
};

/* What both ends of the port's link should have. `has_one_vl` overrides what they claim. */
struct link_size link_size_desired(const struct subnet *subnet, struct port_ref ref,
                                   bool has_one_vl);
/* A Set that only makes us the endport's SM, and has it register with our SA. */
struct desired_port_info port_info_for_new_sm(const struct subnet *subnet, struct port_ref ref);
