/*
 * LIDs. Connections have them built in, so a port that is in use keeps the LID that it shows. Next
 * comes the LID on record for the port, then any other that it shows, then a free one. The LIDs of
 * absent ports stay reserved until nothing else is left.
 */
#pragma once

#include "core/sweep/subnet.h"

/*
 * Puts a LID on record for each of these ports that is an endport and lacks the right one, as far
 * as there are any. A port that is in use and shows its LID has it in the draft at once; any other
 * only after lids_confirm. With `afresh`, no port keeps what it had. True if the draft changed.
 */
bool lids_assign(struct subnet *subnet, const port_list *ports, bool afresh);
/*
 * The same for only their virtual ports, which lids_assign includes. One that wants a LID has it in
 * the draft at once, so that it is routed while the rest is written.
 */
bool lids_assign_virtual(struct subnet *subnet, const port_list *ports);

struct lid_grant {
    uint16_t lid; /* 0 if there is none */
    uint8_t lmc;
};

/* What the endport should hold. */
struct lid_grant lids_granted(const struct subnet *subnet, struct port_ref endport);
/* For a port that has acknowledged its LID. True if the draft changed. */
bool lids_confirm(struct subnet *subnet, struct port_ref endport);

/* For an SM that writes nothing: takes the LIDs that these ports show into the draft. */
void lids_observe(struct subnet *subnet, const port_list *ports);
/* For a draft that came from elsewhere: puts the LIDs that its ports have on record. */
void lids_record_all(struct subnet *subnet);
