/*
 * Prints JSON as it goes, for the answers that list every port. Making a jansson value of each
 * would take ten times as long as printing it. Everything else is built with jansson.
 */
#pragma once

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

#include "core/wire/rate.h"

struct json_writer;

/* With `is_for_html`, no string can end the script element that holds it. */
struct json_writer *writer_open(FILE *out, bool is_for_html);
/* Prints what is left, and frees the writer. */
void writer_close(struct json_writer *writer);

/* Each of these adds a member of that name to an object or, with a NULL key, an element. */
void write_begin(struct json_writer *writer, const char *key, char bracket);
void write_number(struct json_writer *writer, const char *key, uint64_t number);
void write_true(struct json_writer *writer, const char *key);
/* The text must be sanitised. */
void write_string(struct json_writer *writer, const char *key, const char *text);
void write_guid(struct json_writer *writer, const char *key, uint64_t guid);
void write_rate(struct json_writer *writer, const char *key, struct link_rate rate);
void write_hex(struct json_writer *writer, const char *key, const uint8_t *bytes, size_t size);
/* Drops the reference. */
void write_value(struct json_writer *writer, const char *key, json_t *value);

void write_end(struct json_writer *writer, char bracket);
/* What comes next starts a line. */
void write_line_break(struct json_writer *writer);
