#include "core/fabric/json_stream.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>

#include "core/base/file.h"
#include "core/base/text.h"
#include "core/base/vector.h"

/* A switch with all its tables is the largest node. */
static const struct limit {
    const char *what;
    size_t size, values;
} node_limit = {"a node", 16 * (size_t)MIB, 1 << 19}, member_limit = {"a member", MIB, 1 << 12};

enum { MAX_MEMBERS = 64 };

struct stream {
    const char *path, *head;
    FILE *in;
    struct error *error;
    int next; /* the byte at the cursor, or EOF */
    size_t size;
    unsigned line;
    VECTOR(char) text;
};

static void advance(struct stream *stream)
{
    stream->line += stream->next == '\n';
    stream->next = *stream->head ? (unsigned char)*stream->head++ : getc_unlocked(stream->in);
    if (++stream->size > FILE_SIZE_LIMIT)
        stream->next = EOF;
}

/* Outside strings, what is not ASCII is a byte order mark or a no-break space. */
static bool is_blank(int byte)
{
    return byte == ' ' || byte == '\n' || byte == '\t' || byte == '\r' || byte > 0x7f;
}

static bool take_mark(struct stream *stream, int mark)
{
    while (is_blank(stream->next))
        advance(stream);
    if (stream->next != mark)
        return false;
    advance(stream);
    return true;
}

static int refuse(const struct stream *stream, const char *expected)
{
    if (stream->size > FILE_SIZE_LIMIT)
        return error_set(stream->error, EFBIG, "%s: larger than the limit of %d MiB", stream->path,
                         FILE_SIZE_LIMIT / MIB);
    return error_set(stream->error, EINVAL, "%s:%u: expected %s%s", stream->path, stream->line,
                     expected, stream->next == EOF ? "; is the file cut short?" : "");
}

/* Copies up to the mark that ends the value. Jansson judges what lies between. */
static int copy_value(struct stream *stream, const struct limit *limit)
{
    bool in_string = false, is_escaped = false;
    size_t depth = 0, values = 0;
    stream->text.count = 0;
    for (int byte; (byte = stream->next) != EOF; advance(stream)) {
        if (in_string) {
            in_string = is_escaped || byte != '"';
            is_escaped = !is_escaped && byte == '\\';
        } else if (byte == '[' || byte == '{') {
            depth++, values++;
        } else if (byte == ']' || byte == '}' || byte == ',' || byte == ':') {
            if (!depth)
                return 0;
            depth -= byte == ']' || byte == '}';
            values += byte == ',';
        } else {
            in_string = byte == '"';
            byte = byte > 0x7f ? ' ' : byte;
        }
        if (stream->text.count == limit->size || values > limit->values)
            return error_set(
                stream->error, EFBIG,
                "%s:%u: not a Weft dump: %s is past the limit of %zu MiB or %zu values",
                stream->path, stream->line, limit->what, limit->size / MIB, limit->values);
        VECTOR_PUSH(&stream->text, (char)byte);
    }
    return refuse(stream, "the rest of a value");
}

static int read_value(struct stream *stream, const struct limit *limit, json_t **value)
{
    unsigned line = stream->line;
    int code = copy_value(stream, limit);
    if (code || !stream->text.count)
        return code ? code : refuse(stream, "a value");
    json_error_t fault;
    *value = json_loadb(stream->text.items, stream->text.count,
                        JSON_DECODE_ANY | JSON_REJECT_DUPLICATES, &fault);
    if (*value)
        return 0;
    text_sanitize(fault.text, fault.text, sizeof fault.text - 1);
    return error_set(stream->error, EINVAL, "%s:%u: %s", stream->path, line + fault.line - 1,
                     fault.text);
}

static int read_nodes(struct stream *stream, dump_node_reader *take, void *context)
{
    if (!take_mark(stream, '['))
        return refuse(stream, "a list of nodes");
    if (take_mark(stream, ']'))
        return 0;
    do {
        json_t *node = NULL;
        int code = read_value(stream, &node_limit, &node);
        if (!code)
            code = take(context, node, stream->error);
        json_decref(node);
        if (code)
            return code;
    } while (take_mark(stream, ','));
    return take_mark(stream, ']') ? 0 : refuse(stream, "',' or ']'");
}

static int read_member(struct stream *stream, dump_node_reader *take, void *context, json_t *rest)
{
    json_t *key = NULL, *value = NULL;
    int code = read_value(stream, &member_limit, &key);
    const char *name = json_string_value(key);
    if (!code && (!name || json_object_get(rest, name) || !take_mark(stream, ':')))
        code = refuse(stream, "the name of a new member, and ':'");
    if (!code && json_object_size(rest) == MAX_MEMBERS)
        code = refuse(stream, "a Weft dump, which has only a few members");
    if (!code)
        code = strcmp(name, "nodes") == 0 ? read_nodes(stream, take, context)
                                          : read_value(stream, &member_limit, &value);
    if (!code)
        json_object_set_new(rest, name, value ? value : json_null());
    json_decref(key);
    return code;
}

int dump_stream_read(const char *path, const char *head, FILE *in, dump_node_reader *take,
                     void *context, json_t **rest, struct error *error)
{
    struct stream stream = {.path = path, .head = head, .in = in, .error = error, .line = 1};
    struct stat status;
    if (fstat(fileno(in), &status) == 0 && status.st_size > FILE_SIZE_LIMIT)
        stream.size = status.st_size;
    advance(&stream);
    *rest = json_object();
    int code = take_mark(&stream, '{') ? 0 : refuse(&stream, "a Weft dump, which is one object");
    for (bool has_more = !code && !take_mark(&stream, '}'); has_more;) {
        code = read_member(&stream, take, context, *rest);
        has_more = !code && take_mark(&stream, ',');
        if (!code && !has_more && !take_mark(&stream, '}'))
            code = refuse(&stream, "',' or '}'");
    }
    if (!code && !take_mark(&stream, EOF))
        code = refuse(&stream, "nothing after the dump");
    VECTOR_FREE(&stream.text);
    if (code) {
        json_decref(*rest);
        *rest = NULL;
    }
    return code;
}
