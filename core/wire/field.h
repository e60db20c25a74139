/*
 * Fields of wire attributes, in host order. Attributes are kept as their wire bytes and read
 * through libibmad's table of positions (the IB_*_F names); the load and store functions are for
 * the fields that it lacks.
 */
#pragma once

#include <endian.h>
#include <infiniband/mad.h>
#include <stdint.h>
#include <string.h>

static inline uint32_t field_get(const void *attribute, enum MAD_FIELDS field)
{
    return mad_get_field((void *)attribute, 0, field);
}

static inline uint64_t field_get64(const void *attribute, enum MAD_FIELDS field)
{
    return mad_get_field64((void *)attribute, 0, field);
}

static inline void field_set(void *attribute, enum MAD_FIELDS field, uint32_t value)
{
    mad_set_field(attribute, 0, field, value);
}

static inline void field_set64(void *attribute, enum MAD_FIELDS field, uint64_t value)
{
    mad_set_field64(attribute, 0, field, value);
}

#define DEFINE_LOAD_AND_STORE(bits)                                                                \
    static inline uint##bits##_t load##bits(const void *bytes)                                     \
    {                                                                                              \
        uint##bits##_t value;                                                                      \
        memcpy(&value, bytes, sizeof value);                                                       \
        return be##bits##toh(value);                                                               \
    }                                                                                              \
    static inline void store##bits(void *bytes, uint##bits##_t value)                              \
    {                                                                                              \
        value = htobe##bits(value);                                                                \
        memcpy(bytes, &value, sizeof value);                                                       \
    }

/* load16, store16 and so on: big-endian values at any alignment. */
DEFINE_LOAD_AND_STORE(16)
DEFINE_LOAD_AND_STORE(32)
DEFINE_LOAD_AND_STORE(64)
