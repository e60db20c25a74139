/*
 * Keeps a state file on disk. The caller hands over content and goes on; a thread writes the latest
 * content, and tries again until it succeeds. Each writer has its own thread, so that a large or
 * blocked file delays no other. Every function is safe from any thread, and accepts a NULL writer,
 * which keeps nothing and never fails.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "core/base/error.h"
#include "core/base/vector.h"

struct state_writer;

struct state_writer_settings {
    const char *folder;
    const char *name; /* a constant, for messages */
    /* Puts the content on disk, as file_replace does. Returns 0 or an errno. */
    int (*write)(const char *folder, const void *content, struct error *error);
    int64_t delay; /* lets a burst of changes gather before a write */
    /* May be NULL. Called on the writer's thread after each attempt, and must not block. */
    void (*attempted)(void *context);
    void *context;
};

/* NULL for a NULL folder. */
struct state_writer *state_writer_new(const struct state_writer_settings *settings);
/* Makes a last attempt at what is unsaved. Nobody may be waiting. */
void state_writer_free(struct state_writer *writer);

/* Takes a reference to a shared block and returns at once, with a version that counts from 1. */
uint64_t state_writer_save(struct state_writer *writer, const void *content);

/*
 * Returns 0 if that version or a later one is on disk, EINPROGRESS if it has yet to be tried, or
 * else the errno of the last attempt. Never waits for the disk.
 */
int state_writer_outcome(struct state_writer *writer, uint64_t version, struct error *error);
/* The same, once it is not EINPROGRESS or clock_now() has reached the deadline. */
int state_writer_wait(struct state_writer *writer, uint64_t version, int64_t deadline,
                      struct error *error);

/* For each writer of this process whose last attempt failed or is stalled, the reason. */
typedef VECTOR(struct error) unsaved_list;
unsaved_list state_writers_unsaved(void);
/* The attempts that have failed since the start. */
uint64_t state_writers_failures(void);
