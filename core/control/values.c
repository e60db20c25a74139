#include "core/control/values.h"

#include <stdio.h>

#include "core/base/alloc.h"
#include "core/base/clock.h"
#include "core/base/text.h"

void format_guid(char *text, uint64_t guid)
{
    *text++ = '0';
    *text++ = 'x';
    for (int shift = 60; shift >= 0; shift -= 4)
        *text++ = "0123456789abcdef"[guid >> shift & 15];
    *text = '\0';
}

struct name rate_text(struct link_rate rate)
{
    struct name name;
    snprintf(name.text, sizeof name.text, "%ux%s", rate.lanes, speed_name(rate.speed));
    return name;
}

struct name duration_text(int64_t duration)
{
    static const struct {
        int64_t length;
        const char *name;
    } units[] = {{86400 * SECOND, "days"}, {3600 * SECOND, "h"},
                 {60 * SECOND, "min"},     {SECOND, "s"},
                 {MILLISECOND, "ms"},      {MICROSECOND, "us"}};
    size_t unit = 0;
    while (unit + 1 < ARRAY_SIZE(units) && duration < units[unit].length)
        unit++;
    double value = (double)duration / (double)units[unit].length;
    struct name name;
    snprintf(name.text, sizeof name.text, "%.*f %s", value < 10, value, units[unit].name);
    return name;
}

json_t *json_text_from(const char *format, va_list arguments)
{
    char text[2048];
    vsnprintf(text, sizeof text, format, arguments);
    text_sanitize(text, text, sizeof text - 1);
    return json_string_nocheck(text);
}

json_t *json_text(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    json_t *text = json_text_from(format, arguments);
    va_end(arguments);
    return text;
}

json_t *json_guid(uint64_t guid)
{
    char text[GUID_TEXT_SIZE];
    format_guid(text, guid);
    return json_string_nocheck(text);
}

json_t *json_time(struct timespec time)
{
    char text[32];
    struct tm parts;
    strftime(text, sizeof text, "%FT%T", gmtime_r(&time.tv_sec, &parts));
    return json_text("%s.%03ldZ", text, time.tv_nsec / MILLISECOND);
}

json_t *json_place(const char *description, uint64_t guid, unsigned port)
{
    json_t *place = json_object();
    json_object_set_new_nocheck(place, "node", json_string_nocheck(description));
    json_object_set_new_nocheck(place, "guid", json_guid(guid));
    json_object_set_new_nocheck(place, "port", json_integer(port));
    return place;
}

json_t *json_port(const struct map *map, struct port_ref ref)
{
    const struct node *node = map_node(map, ref.node);
    return node ? json_place(node->description, node->guid, ref.port) : json_null();
}

json_t *json_vport(const struct map *map, struct vport_ref ref)
{
    json_t *place = json_port(map, ref.port);
    json_object_set_new_nocheck(place, "vport", json_integer(ref.index));
    return place;
}

json_t *json_endpoint(const struct map *map, const struct endpoint *endpoint)
{
    return endpoint->vport
               ? json_vport(map, (struct vport_ref){endpoint->ref, endpoint->vport->index})
               : json_port(map, endpoint->ref);
}

json_t *json_known_place(const struct place *place)
{
    return place->guid ? json_place(place->name, place->guid, place->port) : json_null();
}

json_t *json_pkeys(const uint16_t *table)
{
    json_t *keys = json_array();
    for (size_t index = 0; index < shared_size(table) / sizeof *table; index++)
        if (table[index] & PKEY_BASE)
            json_array_append_new(keys, json_text("0x%04x", table[index]));
    return keys;
}

const char *member_text(const json_t *object, const char *key)
{
    const char *text = json_string_value(json_object_get(object, key));
    return text ? text : "";
}

double member_number(const json_t *object, const char *key)
{
    return json_number_value(json_object_get(object, key));
}
