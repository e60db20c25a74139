/* The SA's attributes. A new one is a file in this folder, a name here and a row in dispatch.c. */
#pragma once

#include "sa/request.h"

extern const struct record_type class_port_info, node_record, port_info_record, switch_info_record,
    link_record, lft_record, mft_record, sm_info_record, pkey_table_record, sl2vl_record,
    arbitration_record, guid_info_record, service_record, path_record, multipath_record,
    mcmember_record, inform_info, inform_info_record;

/* A record that holds one block of a table begins with a LID and the block's address. */
enum { BLOCK_RECORD_DATA = 8, BLOCK_RECORD_SIZE = BLOCK_RECORD_DATA + ATTRIBUTE_SIZE };
