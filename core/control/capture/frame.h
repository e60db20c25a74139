/* MADs as the packets of a pcap file, with every key blanked. */
#pragma once

#include "core/wire/mad.h"

enum { PCAP_HEADER_SIZE = 24, FRAME_SIZE_LIMIT = 368 };

void pcap_write_header(uint8_t *header);
/*
 * Fills in one record, stamped with the time of day, and returns its size. `far_end` is the sender
 * of a MAD that was received, or else the addressee. Of a longer message it keeps the first MAD.
 */
size_t pcap_write_frame(uint8_t *frame, const struct mad_address *far_end, bool was_received,
                        const void *message, size_t length);
