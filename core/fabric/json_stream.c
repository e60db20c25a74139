#include "core/fabric/json_stream.h"

#include <errno.h>
#include <jansson.h>
#include <string.h>
#include <sys/stat.h>

#include "core/base/alloc.h"
#include "core/base/file.h"
#include "core/base/text.h"

/* A switch with all its tables is the largest value. */
enum { MAX_TEXT = 16 * MIB, MAX_VALUES = 1 << 19, MAX_DEPTH = 32, MAX_MEMBERS = 64 };
enum { PIECE_SIZE = 1 << 16, MAX_PLAIN_DIGITS = 18 };

struct stream {
    const char *path;
    FILE *in;
    struct error *error;
    const char *at, *end; /* the bytes in hand; a NUL follows them */
    size_t size;
    unsigned line;
    /* The value that is being read. Both have room for the limits, and so never move. */
    struct dump_value *values;
    char *text;
    const char *what; /* "a node" or "a member" */
    size_t value_count, text_size;
    char piece[PIECE_SIZE + 1];
};

static bool same_key(const char *a, const char *b)
{
    return *a == *b && strcmp(a, b) == 0;
}

const struct dump_value *dump_member(const struct dump_value *object, const char *key)
{
    if (object)
        FOR_EACH_DUMP_VALUE(member, object)
            if (same_key(member->key, key))
                return member;
    return NULL;
}

const char *dump_member_text(const struct dump_value *object, const char *key)
{
    const struct dump_value *member = dump_member(object, key);
    return member && member->type == DUMP_STRING ? member->text : NULL;
}

static int refill(struct stream *stream)
{
    size_t size =
        stream->size > FILE_SIZE_LIMIT ? 0 : fread(stream->piece, 1, PIECE_SIZE, stream->in);
    stream->size += size;
    stream->piece[size] = '\0';
    stream->at = stream->piece;
    stream->end = stream->piece + size;
    return size ? (uint8_t)*stream->at : EOF;
}

static inline int peek(struct stream *stream)
{
    return stream->at < stream->end ? (uint8_t)*stream->at : refill(stream);
}

/* Outside strings, what is not ASCII is a byte order mark or a no-break space. */
static inline int peek_past_blanks(struct stream *stream)
{
    for (;; stream->at++) {
        int byte = peek(stream);
        if (byte != ' ' && byte != '\n' && byte != '\t' && byte != '\r' && byte <= 0x7f)
            return byte;
        stream->line += byte == '\n';
    }
}

static inline bool take_mark(struct stream *stream, int mark)
{
    bool is_there = peek_past_blanks(stream) == mark;
    stream->at += is_there;
    return is_there;
}

static int refuse(struct stream *stream, const char *expected)
{
    if (stream->size > FILE_SIZE_LIMIT)
        return error_set(stream->error, EFBIG, "%s: larger than the limit of %d MiB", stream->path,
                         FILE_SIZE_LIMIT / MIB);
    return error_set(stream->error, EINVAL, "%s:%u: expected %s%s", stream->path, stream->line,
                     expected, peek(stream) == EOF ? "; is the file cut short?" : "");
}

static int refuse_size(const struct stream *stream)
{
    return error_set(stream->error, EFBIG,
                     "%s:%u: not a Weft dump: %s is past the limit of %d MiB, %d "
                     "values or %d levels",
                     stream->path, stream->line, stream->what, MAX_TEXT / MIB, MAX_VALUES,
                     MAX_DEPTH);
}

/* Has jansson decode the text from `start` on. A string takes its place. */
static int decode(struct stream *stream, char *start, struct dump_value *value)
{
    json_error_t fault;
    json_t *decoded =
        json_loadb(start, stream->text + stream->text_size - start, JSON_DECODE_ANY, &fault);
    if (!decoded) {
        text_sanitize(fault.text, fault.text, sizeof fault.text - 1);
        return error_set(stream->error, EINVAL, "%s:%u: %s", stream->path, stream->line,
                         fault.text);
    }
    value->type = json_is_true(decoded) ? DUMP_TRUE : DUMP_OTHER;
    if (json_is_integer(decoded)) {
        value->type = DUMP_INTEGER;
        value->integer = json_integer_value(decoded);
    } else if (json_is_string(decoded)) {
        value->type = DUMP_STRING;
        value->text = start;
        stpcpy(start, json_string_value(decoded));
    }
    json_decref(decoded);
    return 0;
}

static inline bool is_plain_in_string(uint8_t byte)
{
    return byte >= ' ' && byte <= '~' && byte != '"' && byte != '\\';
}

/* The opening quote has been taken. */
static int read_string(struct stream *stream, struct dump_value *value)
{
    char *start = stream->text + stream->text_size, *out = start;
    bool is_plain = true, is_escaped = false;
    *out++ = '"';
    for (;;) {
        const char *at = stream->at;
        while (!is_escaped && is_plain_in_string(*at))
            *out++ = *at++;
        stream->at = at;
        int byte = peek(stream);
        if (out > stream->text + MAX_TEXT)
            return refuse_size(stream);
        if (byte == EOF)
            return refuse(stream, "the rest of a string");
        *out++ = *stream->at++;
        if (byte == '"' && !is_escaped)
            break;
        is_plain &= is_plain_in_string(byte);
        is_escaped = !is_escaped && byte == '\\';
    }
    stream->text_size = out - stream->text;
    if (!is_plain)
        return decode(stream, start, value);
    out[-1] = '\0';
    value->type = DUMP_STRING;
    value->text = start + 1;
    return 0;
}

/* A number, true, false or null. */
static int read_word(struct stream *stream, struct dump_value *value)
{
    char *start = stream->text + stream->text_size;
    size_t length = 0, digits = 0;
    uint64_t number = 0;
    for (int byte; (byte = peek(stream)) > ' ' && byte <= 'z' && byte != ',' && byte != ']';) {
        if (stream->text_size + length > MAX_TEXT)
            return refuse_size(stream);
        digits += byte >= '0' && byte <= '9';
        number = number * 10 + byte - '0';
        start[length++] = *stream->at++;
    }
    if (!length)
        return refuse(stream, "a value");
    stream->text_size += length;
    if (digits != length || length > MAX_PLAIN_DIGITS || (*start == '0' && length > 1))
        return decode(stream, start, value);
    value->type = DUMP_INTEGER;
    value->integer = (int64_t)number;
    return 0;
}

static int read_key(struct stream *stream, struct dump_value *key)
{
    if (!take_mark(stream, '"'))
        return refuse(stream, "the name of a member");
    int code = read_string(stream, key);
    return code || take_mark(stream, ':') ? code : refuse(stream, "':'");
}

static int read_value(struct stream *stream, const char *key, unsigned depth);

/* Only a table has many members, and nothing looks one of those up. */
static int read_inside(struct stream *stream, struct dump_value *parent, unsigned depth)
{
    bool is_object = parent->type == DUMP_OBJECT;
    char closing = is_object ? '}' : ']';
    if (take_mark(stream, closing))
        return 0;
    unsigned count = 0;
    do {
        struct dump_value key = {.text = ""};
        int code = is_object ? read_key(stream, &key) : 0;
        if (!code && is_object && count++ < MAX_MEMBERS && dump_member(parent, key.text))
            code = refuse(stream, "the name of a new member");
        if (code || (code = read_value(stream, key.text, depth + 1)))
            return code;
        parent->span = stream->values + stream->value_count - parent;
    } while (take_mark(stream, ','));
    return take_mark(stream, closing) ? 0 : refuse(stream, is_object ? "',' or '}'" : "',' or ']'");
}

static int read_value(struct stream *stream, const char *key, unsigned depth)
{
    if (stream->value_count == MAX_VALUES || depth == MAX_DEPTH)
        return refuse_size(stream);
    struct dump_value *value = &stream->values[stream->value_count++];
    *value = (struct dump_value){.span = 1, .key = key};
    int first = peek_past_blanks(stream);
    if (first != '"' && first != '[' && first != '{')
        return read_word(stream, value);
    stream->at++;
    if (first == '"')
        return read_string(stream, value);
    value->type = first == '[' ? DUMP_ARRAY : DUMP_OBJECT;
    return read_inside(stream, value, depth);
}

/* Leaves it at the start of `values`. */
static int read_whole_value(struct stream *stream)
{
    stream->value_count = stream->text_size = 0;
    return read_value(stream, "", 0);
}

static int read_nodes(struct stream *stream, dump_node_reader *take, void *context)
{
    if (!take_mark(stream, '['))
        return refuse(stream, "a list of nodes");
    if (take_mark(stream, ']'))
        return 0;
    stream->what = "a node";
    do {
        int code = read_whole_value(stream);
        if (code || (code = take(context, stream->values, stream->error)))
            return code;
    } while (take_mark(stream, ','));
    return take_mark(stream, ']') ? 0 : refuse(stream, "',' or ']'");
}

static int read_member(struct stream *stream, dump_node_reader *take, void *context,
                       struct dump_header *header, json_t *names)
{
    struct dump_value key = {.text = ""};
    stream->text_size = 0;
    stream->what = "a member";
    int code = read_key(stream, &key);
    if (code)
        return code;
    if (json_object_get(names, key.text))
        return refuse(stream, "the name of a new member");
    if (json_object_size(names) == MAX_MEMBERS)
        return refuse(stream, "a Weft dump, which has only a few members");
    json_object_set_new(names, key.text, json_null());
    if (same_key(key.text, "nodes"))
        return read_nodes(stream, take, context);
    bool is_format = same_key(key.text, "format"), is_origin = same_key(key.text, "origin");
    if ((code = read_whole_value(stream)))
        return code;
    if (is_format && stream->values->type == DUMP_INTEGER)
        header->format = stream->values->integer;
    const char *guid = dump_member_text(stream->values, "guid");
    if (is_origin && guid)
        text_guid(guid, &header->origin_guid);
    return 0;
}

int dump_stream_read(const char *path, const char *head, FILE *in, dump_node_reader *take,
                     void *context, struct dump_header *header, struct error *error)
{
    struct stream *stream = NEW(struct stream);
    *stream = (struct stream){path, in, error, head, head + strlen(head), .line = 1};
    stream->values = xmalloc(MAX_VALUES * sizeof *stream->values);
    stream->text = xmalloc(MAX_TEXT + 2 * PIECE_SIZE);
    struct stat status;
    if (fstat(fileno(in), &status) == 0 && status.st_size > FILE_SIZE_LIMIT)
        stream->size = status.st_size;
    *header = (struct dump_header){0};
    json_t *names = json_object();
    int code = take_mark(stream, '{') ? 0 : refuse(stream, "a Weft dump, which is one object");
    for (bool has_more = !code && !take_mark(stream, '}'); has_more;) {
        code = read_member(stream, take, context, header, names);
        has_more = !code && take_mark(stream, ',');
        if (!code && !has_more && !take_mark(stream, '}'))
            code = refuse(stream, "',' or '}'");
    }
    if (!code && (peek_past_blanks(stream) != EOF || stream->size > FILE_SIZE_LIMIT))
        code = refuse(stream, "nothing after the dump");
    json_decref(names);
    free(stream->values);
    free(stream->text);
    free(stream);
    return code;
}
