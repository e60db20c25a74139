/* Where keys travel in MADs. */
#pragma once

#include "core/wire/mad.h"

/*
 * Zeroes every M_Key, SM_Key, CC_Key and ServiceKey in the first MAD_SIZE bytes, and all the data
 * of a class or a vendor's attribute whose layout is not known here.
 */
void mad_blank_secrets(struct mad *mad);
