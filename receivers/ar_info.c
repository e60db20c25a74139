/* Mellanox's ARInfo, which is only read: whether a switch has adaptive routing on. */
#include "receivers/receivers.h"

enum { ENABLED_BYTE = 3, ENABLED_BIT = 1 };

bool ar_info_is_enabled(const uint8_t *ar_info)
{
    return ar_info[ENABLED_BYTE] & ENABLED_BIT;
}

const struct receiver ar_info_receiver = {
    .name = "ARInfo", .attribute = ATTRIBUTE_AR_INFO, .is_optional = true};
