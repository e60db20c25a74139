/*
 * Each line is a label and KEY=VALUE fields in a fixed order, which one table gives for reading
 * and writing. Weft adds a first line with a format number and a last line that shows the file is
 * whole; to OpenSM both are comments.
 */
#include "sa/keep/database.h"

#include <ctype.h>
#include <errno.h>
#include <sys/param.h>
#include <time.h>

#include "core/base/file.h"
#include "core/base/text.h"

#define FIRST_LINE_START "# Weft SA database, format "
#define FIRST_LINE FIRST_LINE_START "1"
#define LAST_LINE "# End of the database"

/* A line's values: a wire record, then from EXTRA what the record has no place for. */
enum {
    EXTRA = SERVICE_SIZE,
    SERVICE_TIME = EXTRA,
    SERVICE_REMAINING = EXTRA + 4,
    ALIAS_PORT = EXTRA,
    TO_LID = EXTRA,
    TO_PATH_BITS = EXTRA + 2,
    TO_SL = EXTRA + 3,
    TO_QP = EXTRA + 4,
    TO_PKEY_INDEX = EXTRA + 8,
    TO_TRUSTED = EXTRA + 10,
    TO_HAS_GRH = EXTRA + 11,
    UNUSED = EXTRA + 12,
    VALUES_SIZE = UNUSED + 4,
    NAME_SIZE = SERVICE_DATA - SERVICE_NAME,
    INFORM = INFORM_RECORD_INFO,
};

struct text_field {
    const char *key; /* with any words that come before it */
    uint8_t offset, size;
    bool is_optional;
};

#define MEMBER(name)                                                                               \
    offsetof(struct umad_sa_mcmember_record, name),                                                \
        sizeof((struct umad_sa_mcmember_record *)0)->name
#define FIELD(text, ...) FIELD_AT(text, __VA_ARGS__)
#define FIELD_AT(text, at, bytes)                                                                  \
    {                                                                                              \
        .key = (text), .offset = (at), .size = (bytes)                                             \
    }

enum line_kind { LINE_GROUP, LINE_MEMBER, LINE_SERVICE, LINE_SUBSCRIPTION, LINE_ALIASES };

/* clang-format off */
static const struct line_form {
    const char *label;
    struct text_field fields[22];
} forms[] = {
    [LINE_GROUP] = {"MC Group", {
        FIELD("mgid", MEMBER(mgid)), FIELD("port_gid", MEMBER(portgid)),
        FIELD("qkey", MEMBER(qkey)), FIELD("mlid", MEMBER(mlid)), FIELD("mtu", MEMBER(mtu)),
        FIELD("tclass", MEMBER(tclass)), FIELD("pkey", MEMBER(pkey)), FIELD("rate", MEMBER(rate)),
        FIELD("pkt_life", MEMBER(pkt_life)), FIELD("sl_flow_hop", MEMBER(sl_flow_hop)),
        FIELD("scope_state", MEMBER(scope_state)), FIELD("proxy_join", MEMBER(proxy_join))}},
    [LINE_MEMBER] = {"mcm_port", {
        FIELD("port_gid", MEMBER(portgid)), FIELD("scope_state", MEMBER(scope_state)),
        FIELD("proxy_join", MEMBER(proxy_join))}},
    [LINE_SERVICE] = {"Service Record", {
        FIELD("id", SERVICE_ID, 8), FIELD("gid", SERVICE_GID, 16), FIELD("pkey", SERVICE_PKEY, 2),
        FIELD("lease", SERVICE_LEASE, 4), FIELD("key", SERVICE_KEY, 16),
        FIELD("name", SERVICE_NAME, NAME_SIZE), FIELD("data8", SERVICE_DATA, 16),
        FIELD("data16", SERVICE_DATA + 16, 16), FIELD("data32", SERVICE_DATA + 32, 16),
        FIELD("data64", SERVICE_DATA + 48, 16), FIELD("modified_time", SERVICE_TIME, 4),
        FIELD("lease_period", SERVICE_REMAINING, 4)}},
    [LINE_SUBSCRIPTION] = {"InformInfo Record", {
        FIELD("subscriber_gid", 0, 16), FIELD("subscriber_enum", INFORM_RECORD_ENUM, 2),
        FIELD("InformInfo: gid", INFORM + INFORM_GID, 16),
        FIELD("lid_range_begin", INFORM + INFORM_FIRST_LID, 2),
        FIELD("lid_range_end", INFORM + INFORM_LAST_LID, 2),
        FIELD("is_generic", INFORM + INFORM_IS_GENERIC, 1),
        FIELD("subscribe", INFORM + INFORM_SUBSCRIBE, 1),
        FIELD("trap_type", INFORM + INFORM_TYPE, 2), FIELD("trap_num", INFORM + INFORM_TRAP, 2),
        FIELD("qpn_resp_time_val", INFORM + INFORM_QPN, 4),
        FIELD("node_type", INFORM + INFORM_PRODUCER + 1, 3), FIELD("rep_addr: lid", TO_LID, 2),
        FIELD("path_bits", TO_PATH_BITS, 1), FIELD("static_rate", UNUSED, 1),
        FIELD("remote_qp", TO_QP, 4), FIELD("remote_qkey", UNUSED, 4),
        FIELD("pkey_ix", TO_PKEY_INDEX, 2), FIELD("sl", TO_SL, 1),
        {"trusted", TO_TRUSTED, 1, true}, {"grh", TO_HAS_GRH, 1, true}}},
    [LINE_ALIASES] = {"GUIDInfo Record", {
        FIELD("base_guid", ALIAS_PORT, 8), FIELD("lid", 0, 2),
        FIELD("block_num", GUID_RECORD_BLOCK, 1), FIELD("guid0", 8, 8), FIELD("guid1", 16, 8),
        FIELD("guid2", 24, 8), FIELD("guid3", 32, 8), FIELD("guid4", 40, 8), FIELD("guid5", 48, 8),
        FIELD("guid6", 56, 8), FIELD("guid7", 64, 8)}},
};
/* clang-format on */

static void write_name(FILE *out, const uint8_t *name)
{
    fputc('\'', out);
    for (size_t i = 0; i < NAME_SIZE && name[i]; i++)
        if (name[i] < ' ' || name[i] > '~' || name[i] == '\'' || name[i] == '\\')
            fprintf(out, "\\x%02x", name[i]);
        else
            fputc(name[i], out);
    fputc('\'', out);
}

static void write_number(FILE *out, const uint8_t *bytes, size_t size)
{
    static const char digits[] = "0123456789abcdef";
    for (size_t i = 0; i < size; i++) {
        if (i % 8 == 0)
            fputs_unlocked(i ? ":0x" : "0x", out);
        fputc_unlocked(digits[bytes[i] >> 4], out);
        fputc_unlocked(digits[bytes[i] & 0xf], out);
    }
}

static void write_line(FILE *out, enum line_kind kind, const uint8_t *values)
{
    fputs(forms[kind].label, out);
    if (kind == LINE_GROUP)
        fprintf(out, " 0x%04x ", load16(values + offsetof(struct umad_sa_mcmember_record, mlid)));
    fputc(':', out);
    for (const struct text_field *field = forms[kind].fields; field->key; field++) {
        fprintf(out, " %s=", field->key);
        if (field->size == NAME_SIZE)
            write_name(out, values + field->offset);
        else
            write_number(out, values + field->offset, field->size);
    }
    fputc('\n', out);
}

static void write_member(FILE *out, struct umad_sa_mcmember_record record)
{
    bool is_member = record.scope_state & 0xf;
    record.proxy_join = record.proxy_join != 0;
    record.scope_state |= is_member ? 0 : JOIN_FULL;
    write_line(out, is_member ? LINE_MEMBER : LINE_GROUP, (const uint8_t *)&record);
}

static void write_service(FILE *out, const uint8_t *record)
{
    uint8_t values[VALUES_SIZE] = {0};
    memcpy(values, record, SERVICE_SIZE);
    store32(values + SERVICE_TIME, time(NULL));
    store32(values + SERVICE_REMAINING, load32(record + SERVICE_LEASE));
    write_line(out, LINE_SERVICE, values);
}

static void write_subscriber(FILE *out, const struct subscriber *subscriber, uint64_t prefix)
{
    const struct mad_address *address = &subscriber->address;
    uint8_t values[VALUES_SIZE] = {[TO_PATH_BITS] = address->path_bits,
                                   [TO_SL] = address->sl,
                                   [TO_TRUSTED] = subscriber->trusted,
                                   [TO_HAS_GRH] = address->has_grh};
    gid_store(values, prefix, subscriber->port_guid);
    memcpy(values + INFORM, subscriber->inform, INFORM_SIZE);
    store16(values + TO_LID, address->lid);
    store32(values + TO_QP, address->qp);
    store16(values + TO_PKEY_INDEX, address->pkey_index);
    write_line(out, LINE_SUBSCRIPTION, values);
}

/* The aliases of one port, which are all of `slots`. */
static void write_aliases(FILE *out, const struct alias_slot *slots, size_t count,
                          const struct map *map)
{
    uint16_t lid = map_find_endpoint(map, slots->port_guid).lid;
    for (unsigned block = 0; block <= UINT8_MAX / GUID_BLOCK_SIZE; block++) {
        uint8_t values[VALUES_SIZE] = {[GUID_RECORD_BLOCK] = block};
        bool is_used = false;
        store16(values, lid);
        store64(values + ALIAS_PORT, slots->port_guid);
        store64(values + GUID_RECORD_GUIDS, block ? 0 : slots->port_guid);
        for (const struct alias_slot *slot = slots; slot < slots + count; slot++) {
            if (slot->index / GUID_BLOCK_SIZE != block)
                continue;
            store64(values + GUID_RECORD_GUIDS + slot->index % GUID_BLOCK_SIZE * 8, slot->guid);
            is_used = true;
        }
        if (is_used)
            write_line(out, LINE_ALIASES, values);
    }
}

void database_write(FILE *out, const struct snapshot *snapshot, const struct map *map)
{
    fputs(FIRST_LINE "\n", out);
    const struct alias_slot *slots = snapshot->aliases.items;
    for (size_t first = 0, end = 0; first < snapshot->aliases.count; first = end) {
        while (end < snapshot->aliases.count && slots[end].port_guid == slots[first].port_guid)
            end++;
        write_aliases(out, slots + first, end - first, map);
    }
    VECTOR_FOR_EACH(record, &snapshot->members)
        write_member(out, *record);
    VECTOR_FOR_EACH(subscriber, &snapshot->subscribers)
        write_subscriber(out, subscriber, map->policy->options.subnet_prefix);
    VECTOR_FOR_EACH(service, &snapshot->services)
        write_service(out, service->record);
    fputs(LAST_LINE "\n", out);
}

struct reader {
    struct lines lines;
    struct snapshot *snapshot;
    bool is_wefts, has_group;
    struct umad_sa_mcmember_record group; /* the last one read */
};

/* Each of these returns the text after what it read, or NULL. */

static const char *read_name(const char *text, bool has_escapes, uint8_t *name)
{
    /* OpenSM leaves quotes in a name as they are. */
    const char *end = strrchr(text, '\'');
    if (*text != '\'' || end == text)
        return NULL;
    size_t length = 0;
    for (text++; text < end; text++) {
        if (length == NAME_SIZE)
            return NULL;
        if (has_escapes && !strncmp(text, "\\x", 2) && isxdigit((uint8_t)text[2]) &&
            isxdigit((uint8_t)text[3])) {
            name[length++] = strtoul((char[]){text[2], text[3], 0}, NULL, 16);
            text += 3;
        } else {
            name[length++] = *text;
        }
    }
    return end + 1;
}

static const char *read_number(const char *text, uint8_t *bytes, size_t size)
{
    if (size > 8) {
        text = read_number(text, bytes, 8);
        return text && *text == ':' ? read_number(text + 1, bytes + 8, size - 8) : NULL;
    }
    char *end;
    errno = 0;
    uint64_t value = strtoull(text, &end, 16);
    if (errno || strncasecmp(text, "0x", 2) != 0 || end < text + 3 ||
        (size < 8 && value >> size * 8))
        return NULL;
    for (size_t i = size; i--; value >>= 8)
        bytes[i] = value;
    return end;
}

/* Any white space may stand for a space in `words`. */
static const char *read_words(const char *text, const char *words)
{
    for (text += strspn(text, " \t"); *words; words++)
        if (*words == ' ')
            text += strspn(text, " \t");
        else if (tolower((uint8_t)*text++) != tolower((uint8_t)*words))
            return NULL;
    return text;
}

static int read_fields(struct reader *reader, const struct line_form *form, const char *text,
                       uint8_t *values, struct error *error)
{
    for (const struct text_field *field = form->fields; field->key; field++) {
        if (field->is_optional && !*text)
            break;
        if (!(text = read_words(text, field->key)) || *text++ != '=')
            return lines_error(&reader->lines, error, "expected \"%s=\"", field->key);
        text = field->size == NAME_SIZE ? read_name(text, reader->is_wefts, values + field->offset)
                                        : read_number(text, values + field->offset, field->size);
        if (!text || (*text && !isblank((uint8_t)*text)))
            return lines_error(&reader->lines, error, "bad value for \"%s\"", field->key);
    }
    return 0;
}

static void keep_service(struct snapshot *snapshot, const uint8_t *values)
{
    struct service_copy copy;
    memcpy(copy.record, values, SERVICE_SIZE);
    int64_t left = load32(values + SERVICE_REMAINING);
    if (left != ENDLESS_LEASE)
        left -= MAX(time(NULL) - load32(values + SERVICE_TIME), 0);
    store32(copy.record + SERVICE_LEASE, left);
    if (left > 0)
        VECTOR_PUSH(&snapshot->services, copy);
}

static void keep_subscriber(struct snapshot *snapshot, const uint8_t *values)
{
    struct subscriber subscriber = subscriber_from_record(values);
    subscriber.trusted |= values[TO_TRUSTED];
    subscriber.address = (struct mad_address){.qp = load32(values + TO_QP),
                                              .lid = load16(values + TO_LID),
                                              .pkey_index = load16(values + TO_PKEY_INDEX),
                                              .sl = values[TO_SL] & 0xf,
                                              .path_bits = values[TO_PATH_BITS],
                                              .has_grh = values[TO_HAS_GRH]};
    memcpy(subscriber.address.gid, values, GID_SIZE);
    VECTOR_PUSH(&snapshot->subscribers, subscriber);
}

static void keep_member(struct reader *reader, enum line_kind kind, const uint8_t *values)
{
    struct umad_sa_mcmember_record record;
    memcpy(&record, values, sizeof record);
    record.proxy_join = record.proxy_join ? PROXY_JOIN : 0;
    if (kind == LINE_GROUP) {
        record.scope_state &= 0xf0;
        reader->group = record;
        reader->has_group = true;
    }
    VECTOR_PUSH(&reader->snapshot->members, record);
}

static int read_line(struct reader *reader, const char *line, struct error *error)
{
    size_t kind = 0;
    while (kind < ARRAY_SIZE(forms) && !read_words(line, forms[kind].label))
        kind++;
    if (kind == ARRAY_SIZE(forms) || !strchr(line, ':'))
        return lines_error(&reader->lines, error, "this is no record of an SA database");
    if (kind == LINE_MEMBER && !reader->has_group)
        return lines_error(&reader->lines, error, "a member comes before any group");
    uint8_t values[VALUES_SIZE] = {0};
    if (kind == LINE_MEMBER)
        memcpy(values, &reader->group, sizeof reader->group);
    int code = read_fields(reader, &forms[kind], strchr(line, ':') + 1, values, error);
    if (code)
        return code;
    if (kind == LINE_SERVICE)
        keep_service(reader->snapshot, values);
    else if (kind == LINE_SUBSCRIPTION)
        keep_subscriber(reader->snapshot, values);
    else if (kind == LINE_ALIASES)
        snapshot_add_aliases(reader->snapshot, load64(values + ALIAS_PORT), values);
    else
        keep_member(reader, kind, values);
    return 0;
}

static int read_lines(struct reader *reader, struct error *error)
{
    bool has_ended = false;
    int code = 0;
    for (const char *line; !code && (line = lines_next(&reader->lines));) {
        if (!strcmp(line, FIRST_LINE))
            reader->is_wefts = true;
        else if (text_starts_with(line, FIRST_LINE_START))
            code = lines_error(&reader->lines, error, "this version of Weft reads only format 1");
        else if (*line == '#')
            has_ended |= !strcmp(line, LAST_LINE);
        else if (*line)
            code = read_line(reader, line, error);
    }
    if (!code && reader->is_wefts && !has_ended)
        return lines_error(&reader->lines, error, "the file is cut short");
    return code;
}

int database_read(const char *path, struct snapshot **snapshot, struct error *error)
{
    char *text;
    int code = file_read_text(path, &text, error);
    if (code)
        return code;
    struct reader reader = {.lines = {.path = path, .rest = text}, .snapshot = snapshot_new()};
    code = read_lines(&reader, error);
    free(text);
    if (code)
        shared_unref(reader.snapshot);
    else
        *snapshot = reader.snapshot;
    return code;
}
