#include "core/ha/replication/frame.h"

#include <errno.h>
#include <stdio.h>
#include <sys/param.h>
#include <zstd.h>

#include "core/wire/field.h"

#define MAGIC "WeftCopy"

/* Offsets in the header. The label is inside the compressed data, under its checksum. */
enum { HEADER_MAGIC = 0, HEADER_FORMAT = 8, HEADER_SIZE = 12 };

enum {
    BUFFER_SIZE = 1 << 17,
    COMPRESSION_LEVEL = 1,
    /* As powers of 2. The window reaches back over several switches' tables, or all of `similar`.
     */
    USUAL_WINDOW = 22,
    LARGEST_WINDOW = 27,
};

/* Gathers a frame's plain bytes, if it is open. */
struct recorder {
    FILE *out;
    char *bytes;
    size_t size;
};

static void recorder_start(struct recorder *recorder, bool is_wanted)
{
    recorder->out = is_wanted ? open_memstream(&recorder->bytes, &recorder->size) : NULL;
}

static const void *recorder_finish(struct recorder *recorder)
{
    if (!recorder->out)
        return NULL;
    fclose(recorder->out);
    const void *block = memcpy(shared_new(recorder->size, NULL), recorder->bytes, recorder->size);
    free(recorder->bytes);
    return block;
}

struct frame_writer {
    struct recorder recorder;
    ZSTD_CCtx *zstd;
    byte_list frame;
    size_t used;
    uint8_t buffer[BUFFER_SIZE];
};

static void compress(struct frame_writer *writer, ZSTD_EndDirective directive)
{
    byte_list *frame = &writer->frame;
    ZSTD_inBuffer in = {writer->buffer, writer->used, 0};
    if (writer->recorder.out)
        fwrite(writer->buffer, 1, writer->used, writer->recorder.out);
    size_t left;
    do {
        if (frame->count == frame->capacity)
            frame->items = xreallocarray(frame->items, frame->capacity *= 2, 1);
        ZSTD_outBuffer out = {frame->items, frame->capacity, frame->count};
        left = ZSTD_compressStream2(writer->zstd, &out, &in, directive);
        /* It fails only for want of memory. */
        if (ZSTD_isError(left))
            abort();
        frame->count = out.pos;
    } while (directive == ZSTD_e_end ? left : in.pos < in.size);
    writer->used = 0;
}

struct frame_writer *frame_begin(struct frame_label label, const void *similar)
{
    enum { FIRST_CAPACITY = 1024 };
    struct frame_writer *writer = xmalloc(sizeof *writer);
    writer->used = 0;
    recorder_start(&writer->recorder, similar);
    writer->frame = (byte_list){xmalloc(FIRST_CAPACITY), HEADER_SIZE, FIRST_CAPACITY};
    memcpy(writer->frame.items + HEADER_MAGIC, MAGIC, HEADER_FORMAT - HEADER_MAGIC);
    store32(writer->frame.items + HEADER_FORMAT, STREAM_FORMAT);

    int window = USUAL_WINDOW;
    while (window < LARGEST_WINDOW && (size_t)1 << window < 2 * shared_size(similar))
        window++;
    writer->zstd = ZSTD_createCCtx();
    ZSTD_CCtx_setParameter(writer->zstd, ZSTD_c_compressionLevel, COMPRESSION_LEVEL);
    ZSTD_CCtx_setParameter(writer->zstd, ZSTD_c_checksumFlag, true);
    ZSTD_CCtx_setParameter(writer->zstd, ZSTD_c_windowLog, window);
    ZSTD_CCtx_setParameter(writer->zstd, ZSTD_c_enableLongDistanceMatching,
                           shared_size(similar) > 0);
    ZSTD_CCtx_refPrefix(writer->zstd, similar, shared_size(similar));

    frame_put_number(writer, label.part, sizeof label.part);
    frame_put_number(writer, label.sequence, sizeof label.sequence);
    frame_put_number(writer, label.base, sizeof label.base);
    return writer;
}

void frame_put(struct frame_writer *writer, const void *bytes, size_t size)
{
    for (size_t done = 0, step; done < size; done += step) {
        if (writer->used == BUFFER_SIZE)
            compress(writer, ZSTD_e_continue);
        step = MIN(size - done, BUFFER_SIZE - writer->used);
        memcpy(writer->buffer + writer->used, (const uint8_t *)bytes + done, step);
        writer->used += step;
    }
}

void frame_put_number(struct frame_writer *writer, uint64_t value, size_t size)
{
    uint8_t bytes[sizeof value];
    store64(bytes, value);
    frame_put(writer, bytes + sizeof bytes - size, size);
}

/* Between host order and big-endian, in either direction. */
static void convert(uint8_t *to, const uint8_t *from, size_t width)
{
    uint8_t bytes[sizeof(uint64_t)];
    for (size_t i = 0; i < width; i++)
        bytes[i] = from[BYTE_ORDER == LITTLE_ENDIAN ? width - 1 - i : i];
    memcpy(to, bytes, width);
}

void frame_put_array(struct frame_writer *writer, const void *items, size_t size, size_t width)
{
    if (width == 1)
        frame_put(writer, items, size);
    for (size_t at = 0; width > 1 && at < size; at += width) {
        uint8_t bytes[sizeof(uint64_t)];
        convert(bytes, (const uint8_t *)items + at, width);
        frame_put(writer, bytes, width);
    }
}

void frame_put_members(struct frame_writer *writer, const void *object, const struct member *table)
{
    for (; table->size; table++)
        frame_put_array(writer, (const uint8_t *)object + table->offset, table->size, table->width);
}

byte_list frame_end(struct frame_writer *writer, const void **plain)
{
    compress(writer, ZSTD_e_end);
    byte_list frame = writer->frame;
    *plain = recorder_finish(&writer->recorder);
    ZSTD_freeCCtx(writer->zstd);
    free(writer);
    return frame;
}

struct frame_reader {
    struct recorder recorder;
    ZSTD_DCtx *zstd;
    ZSTD_inBuffer in;
    bool has_ended;
    size_t budget;
    int code;
    struct error error;
    size_t taken, filled;
    uint8_t buffer[BUFFER_SIZE];
};

bool frame_is_sound(const struct frame_reader *reader)
{
    return !reader->code;
}

bool frame_require(struct frame_reader *reader, bool condition, const char *what)
{
    if (!condition && !reader->code)
        reader->code = error_set(&reader->error, EBADMSG, "it is damaged (%s)", what);
    return !reader->code;
}

bool frame_afford(struct frame_reader *reader, uint64_t size)
{
    if (frame_require(reader, size <= reader->budget, "it is larger than any subnet"))
        reader->budget -= size;
    return !reader->code;
}

/* False at the end of the frame, or after a failure. */
static bool refill(struct frame_reader *reader)
{
    ZSTD_outBuffer out = {reader->buffer, BUFFER_SIZE, 0};
    while (!out.pos && !reader->has_ended && !reader->code) {
        size_t left = ZSTD_decompressStream(reader->zstd, &out, &reader->in);
        frame_require(reader, !ZSTD_isError(left), ZSTD_getErrorName(left));
        reader->has_ended = !left;
        if (left && !out.pos && reader->in.pos == reader->in.size && !reader->code)
            reader->code = error_set(&reader->error, EBADMSG, "it is cut short");
    }
    if (reader->recorder.out && frame_afford(reader, out.pos))
        fwrite(reader->buffer, 1, out.pos, reader->recorder.out);
    reader->taken = 0;
    reader->filled = out.pos;
    return out.pos && !reader->code;
}

void frame_get(struct frame_reader *reader, void *bytes, size_t size)
{
    for (size_t done = 0, step; done < size; done += step) {
        if (reader->code || (reader->taken == reader->filled && !refill(reader))) {
            frame_require(reader, false, "it ends too soon");
            memset(bytes, 0, size);
            return;
        }
        step = MIN(size - done, reader->filled - reader->taken);
        memcpy((uint8_t *)bytes + done, reader->buffer + reader->taken, step);
        reader->taken += step;
    }
}

uint64_t frame_get_number(struct frame_reader *reader, size_t size)
{
    uint8_t bytes[sizeof(uint64_t)] = {0};
    frame_get(reader, bytes + sizeof bytes - size, size);
    return load64(bytes);
}

void frame_get_array(struct frame_reader *reader, void *items, size_t size, size_t width)
{
    frame_get(reader, items, size);
    for (uint8_t *item = items; width > 1 && item < (uint8_t *)items + size; item += width)
        convert(item, item, width);
}

void frame_get_members(struct frame_reader *reader, void *object, const struct member *table)
{
    for (; table->size; table++) {
        uint8_t *value = (uint8_t *)object + table->offset;
        frame_get_array(reader, value, table->size, table->width);
        if (table->is_flag)
            *value = *value != 0;
    }
}

static int check_header(const uint8_t *bytes, size_t size, struct error *error)
{
    if (size < HEADER_SIZE)
        return error_set(error, EBADMSG, "it is cut short");
    if (memcmp(bytes + HEADER_MAGIC, MAGIC, HEADER_FORMAT - HEADER_MAGIC) != 0)
        return error_set(error, EBADMSG, "it is damaged (it has no header)");
    if (load32(bytes + HEADER_FORMAT) != STREAM_FORMAT)
        return error_set(error, EPROTONOSUPPORT,
                         "another release of Weft wrote it, in format %u; this one reads format %d",
                         load32(bytes + HEADER_FORMAT), STREAM_FORMAT);
    return 0;
}

struct frame_reader *frame_open(const uint8_t *bytes, size_t size, struct frame_label expected,
                                const void *similar, size_t budget)
{
    struct frame_reader *reader = xmalloc(sizeof *reader);
    memset(reader, 0, offsetof(struct frame_reader, buffer));
    reader->code = check_header(bytes, size, &reader->error);
    reader->in = (ZSTD_inBuffer){bytes, size, HEADER_SIZE};
    reader->budget = budget;
    recorder_start(&reader->recorder, similar);
    reader->zstd = ZSTD_createDCtx();
    ZSTD_DCtx_setParameter(reader->zstd, ZSTD_d_windowLogMax, LARGEST_WINDOW);
    ZSTD_DCtx_refPrefix(reader->zstd, similar, shared_size(similar));

    bool fits = frame_get_number(reader, sizeof expected.part) == expected.part &&
                frame_get_number(reader, sizeof expected.sequence) == expected.sequence &&
                frame_get_number(reader, sizeof expected.base) == expected.base;
    if (!fits && !reader->code)
        reader->code = error_set(&reader->error, ESTALE, "it is a repeat, or out of sequence");
    return reader;
}

int frame_close(struct frame_reader *reader, const void **plain, struct error *error)
{
    frame_require(reader,
                  reader->taken == reader->filled && !refill(reader) &&
                      reader->in.pos == reader->in.size,
                  "it goes on past its end");
    int code = reader->code ? error_set(error, reader->code, "%s", reader->error.text) : 0;
    *plain = recorder_finish(&reader->recorder);
    ZSTD_freeDCtx(reader->zstd);
    free(reader);
    return code;
}
