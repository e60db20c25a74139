/* The parts of a running weftsm. */
#pragma once

#include "core/base/clock.h"
#include "core/ha/sm.h"
#include "core/policy/policy.h"
#include "core/policy/state_folder.h"

struct daemon {
    const struct policy *start_policy;
    int ready; /* for background_ready, or -1 */
    struct state_folder state_folder;
    struct simulation *simulation;
    struct transport *transport;
    struct capture_file *capture;
    struct sm *sm;
    struct control *control;
    struct state_writer *record; /* of the policy */

    /* The chores: reloads and dumps, which may wait on a disk or on the sweeper. */
    struct thread *chores;
    struct wakeup wakeup;
    atomic_bool stopping, hangup;
    pthread_mutex_t reload_lock;
    const struct policy *policy; /* the one in force */
    uint64_t dumped_generation;
    const struct routes *dumped_routes;
    uint32_t most_nodes; /* that a map has had room for */
    bool was_master;
    bool has_ended;
    struct error outcome; /* why a run with -o failed; empty if it did not */
};

void chores_start(struct daemon *daemon);
void chores_stop(struct daemon *daemon);
/* Given the daemon: reads every file again, and returns once the result is in force. */
int chores_reload(void *context, struct error *error);

/* Keeps as much freed memory as the largest subnet needs, until the real size is known. */
void heap_start(void);
/* Keeps what this subnet needs, and gives free pages back when a master stands by. */
void heap_follow(struct daemon *daemon, enum sm_state state);

/*
 * For -B: forks, and returns in the child. The parent exits once the child has called
 * background_ready, or with a failure if the child ends first.
 */
int background_begin(int *ready, struct error *error);
void background_ready(int ready);
int pidfile_write(const char *path, struct error *error);
