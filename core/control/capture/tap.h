/*
 * A transport that passes everything on to another, and copies MADs to whoever is capturing them.
 * The threads that serve the subnet only copy into memory; what does not fit there is counted.
 */
#pragma once

#include <stdio.h>

#include "vendor/transport.h"

struct capture;

/* Takes over `inner`, and closes it when it is closed itself. Gives NULL for NULL. */
struct transport *tap_open(struct transport *inner);

/* `tapped` comes from tap_open. The pcap file that results has at most `size_limit` bytes. */
struct capture *capture_begin(const struct transport *tapped, uint64_t size_limit);
/* Hands `write` the next piece of the file. False once that was the last, at the limit. */
bool capture_drain(struct capture *capture,
                   void (*write)(const uint8_t *bytes, size_t size, FILE *out), FILE *out);
/* Returns how many MADs are missing because it was not drained in time. */
uint64_t capture_end(struct capture *capture);
