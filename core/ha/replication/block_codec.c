#include "core/ha/replication/block_codec.h"

#include <string.h>
#include <sys/param.h>

enum form { ABSENT, AS_BEFORE, AS_TWIN, PATCHED };

enum { STRETCH = 64, SIZE_BYTES = 4 };

static bool are_equal(const void *a, const void *b)
{
    return a == b || (b && shared_size(a) == shared_size(b) && memcmp(a, b, shared_size(a)) == 0);
}

/* The end of the stretches from `at` on that differ from `before`, or of those that do not. */
static size_t skip(const uint8_t *block, const uint8_t *before, size_t at, bool differing)
{
    size_t size = shared_size(block), before_size = shared_size(before);
    for (size_t step; at < size; at += step) {
        step = MIN(STRETCH, size - at);
        if ((at + step > before_size || memcmp(block + at, before + at, step) != 0) != differing)
            break;
    }
    return at;
}

void block_put(struct frame_writer *writer, const void *block, struct known_blocks known,
               struct block_shape shape)
{
    enum form form = !block                         ? ABSENT
                     : are_equal(block, known.twin) ? AS_TWIN
                     : block == known.before        ? AS_BEFORE
                                                    : PATCHED;
    frame_put_number(writer, form, 1);
    if (form != PATCHED)
        return;
    frame_put_number(writer, shared_size(block), SIZE_BYTES);
    for (size_t at = 0, end; at < shared_size(block); at = end) {
        size_t start = skip(block, known.before, at, false);
        end = skip(block, known.before, start, true);
        frame_put_number(writer, start - at, SIZE_BYTES);
        frame_put_number(writer, end - start, SIZE_BYTES);
        frame_put_array(writer, (const uint8_t *)block + start, end - start, shape.width);
    }
}

static void *get_patched(struct frame_reader *reader, const void *before, struct block_shape shape)
{
    size_t size = frame_get_number(reader, SIZE_BYTES);
    if (!frame_require(reader, size <= shape.limit && size % shape.unit == 0, "a table's size") ||
        !frame_afford(reader, size))
        return NULL;
    uint8_t *block = shared_edit(shared_ref(before), size, 0);
    for (size_t at = 0; at < size;) {
        size_t kept = frame_get_number(reader, SIZE_BYTES);
        size_t length = frame_get_number(reader, SIZE_BYTES);
        if (!frame_require(reader,
                           kept + length && kept + length <= size - at &&
                               (kept | length) % shape.width == 0,
                           "a change to a table"))
            break;
        frame_get_array(reader, block + at + kept, length, shape.width);
        at += kept + length;
    }
    return block;
}

void *block_get(struct frame_reader *reader, struct known_blocks known, struct block_shape shape)
{
    enum form form = frame_get_number(reader, 1);
    frame_require(reader, form <= PATCHED, "a table's form");
    return form == PATCHED     ? get_patched(reader, known.before, shape)
           : form == AS_TWIN   ? shared_ref(known.twin)
           : form == AS_BEFORE ? shared_ref(known.before)
                               : NULL;
}

static const void *block_at(const void *object, const struct block_member *member)
{
    const void *block = NULL;
    if (object)
        memcpy(&block, (const uint8_t *)object + member->offset, sizeof block);
    return block;
}

void blocks_put(struct frame_writer *writer, const void *object, const void *before,
                const void *twin, const struct block_member *table)
{
    for (; table->shape.width; table++)
        block_put(writer, block_at(object, table),
                  (struct known_blocks){block_at(before, table), block_at(twin, table)},
                  table->shape);
}

void blocks_get(struct frame_reader *reader, void *object, const void *before, const void *twin,
                const struct block_member *table)
{
    for (; table->shape.width; table++) {
        void *block =
            block_get(reader, (struct known_blocks){block_at(before, table), block_at(twin, table)},
                      table->shape);
        memcpy((uint8_t *)object + table->offset, &block, sizeof block);
    }
}
