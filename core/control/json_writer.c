#include "core/control/json_writer.h"

#include <string.h>

#include "core/base/alloc.h"
#include "core/control/values.h"

/* A key and a number, or a key and one escaped byte, fit in the slack. */
enum { BUFFER_SIZE = 1 << 16, SLACK = 256 };

struct json_writer {
    FILE *out;
    bool is_for_html, needs_comma, needs_break;
    char *end;
    char buffer[BUFFER_SIZE + SLACK];
};

struct json_writer *writer_open(FILE *out, bool is_for_html)
{
    struct json_writer *writer = NEW(struct json_writer);
    writer->out = out;
    writer->is_for_html = is_for_html;
    writer->end = writer->buffer;
    return writer;
}

static void flush(struct json_writer *writer)
{
    fwrite(writer->buffer, 1, writer->end - writer->buffer, writer->out);
    writer->end = writer->buffer;
}

void writer_close(struct json_writer *writer)
{
    flush(writer);
    free(writer);
}

static char *make_room(struct json_writer *writer)
{
    if (writer->end >= writer->buffer + BUFFER_SIZE)
        flush(writer);
    return writer->end;
}

/* Returns where the value goes. */
static char *start_value(struct json_writer *writer, const char *key)
{
    char *at = make_room(writer);
    if (writer->needs_comma)
        *at++ = ',';
    if (writer->needs_break)
        *at++ = '\n';
    writer->needs_comma = true;
    writer->needs_break = false;
    if (key) {
        *at++ = '"';
        at = mempcpy(stpcpy(at, key), "\":", 2);
    }
    return at;
}

static char *put_number(char *at, uint64_t number)
{
    char digits[20], *first = digits + sizeof digits;
    do
        *--first = (char)('0' + number % 10);
    while (number /= 10);
    while (first < digits + sizeof digits)
        *at++ = *first++;
    return at;
}

/* In JSON a < can only be inside a string, where it may be written as an escape. */
static int put_encoded(const char *bytes, size_t size, void *context)
{
    struct json_writer *writer = context;
    for (size_t i = 0; i < size; i++) {
        char *at = make_room(writer);
        writer->end = bytes[i] == '<' && writer->is_for_html ? stpcpy(at, "\\u003c")
                                                             : mempcpy(at, &bytes[i], 1);
    }
    return 0;
}

void write_begin(struct json_writer *writer, const char *key, char bracket)
{
    writer->end = mempcpy(start_value(writer, key), &bracket, 1);
    writer->needs_comma = false;
}

void write_end(struct json_writer *writer, char bracket)
{
    writer->needs_comma = false;
    writer->end = mempcpy(start_value(writer, NULL), &bracket, 1);
}

void write_line_break(struct json_writer *writer)
{
    writer->needs_break = true;
}

void write_number(struct json_writer *writer, const char *key, uint64_t number)
{
    writer->end = put_number(start_value(writer, key), number);
}

void write_true(struct json_writer *writer, const char *key)
{
    writer->end = stpcpy(start_value(writer, key), "true");
}

void write_value(struct json_writer *writer, const char *key, json_t *value)
{
    writer->end = start_value(writer, key);
    json_dump_callback(value, put_encoded, writer,
                       JSON_COMPACT | JSON_ENCODE_ANY | JSON_REAL_PRECISION(12));
    json_decref(value);
}

void write_string(struct json_writer *writer, const char *key, const char *text)
{
    size_t plain = strcspn(text, "\"\\<");
    if (text[plain] || plain > SLACK / 2) {
        write_value(writer, key, json_string_nocheck(text));
        return;
    }
    char *at = stpcpy(start_value(writer, key), "\"");
    writer->end = stpcpy(mempcpy(at, text, plain), "\"");
}

void write_guid(struct json_writer *writer, const char *key, uint64_t guid)
{
    char *at = stpcpy(start_value(writer, key), "\"");
    format_guid(at, guid);
    writer->end = stpcpy(at + GUID_TEXT_SIZE - 1, "\"");
}

void write_rate(struct json_writer *writer, const char *key, struct link_rate rate)
{
    char *at = put_number(stpcpy(start_value(writer, key), "\""), rate.lanes);
    writer->end = stpcpy(stpcpy(stpcpy(at, "x"), speed_name(rate.speed)), "\"");
}

void write_hex(struct json_writer *writer, const char *key, const uint8_t *bytes, size_t size)
{
    writer->end = stpcpy(start_value(writer, key), "\"");
    for (size_t i = 0; i < size; i++) {
        char *at = make_room(writer);
        at[0] = "0123456789abcdef"[bytes[i] >> 4];
        at[1] = "0123456789abcdef"[bytes[i] & 15];
        writer->end += 2;
    }
    writer->end = stpcpy(writer->end, "\"");
}
