/*
 * A frame: one part of the master's state, whole or as the change from an earlier frame. It is a
 * short header and one zstd frame with a checksum, and is written and read as a stream, since the
 * tables of a large subnet are far bigger than their frame. Numbers are big-endian.
 */
#pragma once

#include <stdint.h>

#include "core/base/error.h"
#include "core/base/shared.h"
#include "core/base/vector.h"

/* Raise it with any change to frames or messages. SMs with different formats share nothing. */
enum { STREAM_FORMAT = 1, MAX_FRAME_SIZE = 1 << 28 };

typedef VECTOR(uint8_t) byte_list;

struct frame_label {
    uint8_t part;
    uint64_t sequence;
    uint64_t base; /* the sequence number of the frame that it changes, or 0 if it is whole */
};

struct frame_writer;

/*
 * `similar` is NULL, or a shared block that the reader has too and that the frame may quote. With
 * one, even an empty one, both sides get this frame's `plain` bytes to use for the next.
 */
struct frame_writer *frame_begin(struct frame_label label, const void *similar);
void frame_put(struct frame_writer *writer, const void *bytes, size_t size);
void frame_put_number(struct frame_writer *writer, uint64_t value, size_t size);
/* Integers of `width` bytes each, from host order. */
void frame_put_array(struct frame_writer *writer, const void *items, size_t size, size_t width);
/* Frees the writer. */
byte_list frame_end(struct frame_writer *writer, const void **plain);

/* After its first failure a reader yields zeros, so callers need check only now and then. */
struct frame_reader;

/* Fails unless the frame has that label. Whatever is decoded from it may take `budget` bytes. */
struct frame_reader *frame_open(const uint8_t *bytes, size_t size, struct frame_label expected,
                                const void *similar, size_t budget);
void frame_get(struct frame_reader *reader, void *bytes, size_t size);
uint64_t frame_get_number(struct frame_reader *reader, size_t size);
void frame_get_array(struct frame_reader *reader, void *items, size_t size, size_t width);

/* Fails the reader, over `what`, unless the condition holds. True if it has not failed. */
bool frame_require(struct frame_reader *reader, bool condition, const char *what);
bool frame_is_sound(const struct frame_reader *reader);
/* Call before allocating what the frame asks for. */
bool frame_afford(struct frame_reader *reader, uint64_t size);
/* Frees the reader. Returns 0 only if all was read and the checksum fits. */
int frame_close(struct frame_reader *reader, const void **plain, struct error *error);

/* An integer or an array of bytes in a struct, so that one table serves to write and to read it. */
struct member {
    uint16_t offset, size, width;
    bool is_flag;
};

#define SIZE_OF_MEMBER(type, name) sizeof(((type *)0)->name)
#define NUMBER_MEMBER(type, name)                                                                  \
    {                                                                                              \
        offsetof(type, name), SIZE_OF_MEMBER(type, name), SIZE_OF_MEMBER(type, name), false        \
    }
#define BYTES_MEMBER(type, name)                                                                   \
    {                                                                                              \
        offsetof(type, name), SIZE_OF_MEMBER(type, name), 1, false                                 \
    }
#define FLAG_MEMBER(type, name)                                                                    \
    {                                                                                              \
        offsetof(type, name), sizeof(bool), 1, true                                                \
    }

/* The table ends in zeros. */
void frame_put_members(struct frame_writer *writer, const void *object, const struct member *table);
void frame_get_members(struct frame_reader *reader, void *object, const struct member *table);
