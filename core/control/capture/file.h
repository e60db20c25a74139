/* weftsm --capture: a thread that writes what the tap copies to a file. */
#pragma once

#include "core/control/capture/tap.h"

struct capture_file;

/* A file that is there already, perhaps from before a crash, becomes PATH.1. NULL on failure. */
struct capture_file *capture_file_start(const struct transport *tapped, const char *path,
                                        uint64_t size_limit, struct error *error);
/* Writes what is left. Accepts NULL. */
void capture_file_stop(struct capture_file *file);
