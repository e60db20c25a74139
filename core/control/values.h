/* The forms that GUIDs, rates, times and ports take in answers, as text and as JSON. */
#pragma once

#include <jansson.h>
#include <stdarg.h>
#include <time.h>

#include "core/base/journal.h"
#include "core/map/endpoint.h"

enum { GUID_TEXT_SIZE = sizeof "0x0123456789abcdef" };

/* Writes 0x and 16 digits, with the final NUL. */
void format_guid(char *text, uint64_t guid);

/* As in 4xHDR. */
struct name rate_text(struct link_rate rate);
/* As in "3 ms", "41 s" or "2.5 h". */
struct name duration_text(int64_t duration);

/* A string, formatted and then sanitised. */
json_t *json_text(const char *format, ...) __attribute__((format(printf, 1, 2)));
json_t *json_text_from(const char *format, va_list arguments) __attribute__((format(printf, 1, 0)));
json_t *json_guid(uint64_t guid);
/* In UTC, as in 2027-01-02T12:00:00.000Z. */
json_t *json_time(struct timespec time);
/* {"node", "guid", "port"}: the form in which every answer names a port. */
json_t *json_place(const char *description, uint64_t guid, unsigned port);
/* The same from a map; null if it has no such node. */
json_t *json_port(const struct map *map, struct port_ref ref);
/* The same with "vport", the index. */
json_t *json_vport(const struct map *map, struct vport_ref ref);
/* Either of these; null for no endpoint. */
json_t *json_endpoint(const struct map *map, const struct endpoint *endpoint);
/* The same from the journal; null for none. */
json_t *json_known_place(const struct place *place);
/* The keys in a shared table, as strings such as "0xffff". */
json_t *json_pkeys(const uint16_t *table);

/* Shorthands for a member of an object. A missing one gives "" or 0. */
const char *member_text(const json_t *object, const char *key);
double member_number(const json_t *object, const char *key);
