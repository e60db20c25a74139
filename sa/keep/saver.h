/* Keeps the registries on disk, from a thread of its own, so that a slow disk delays no answer. */
#pragma once

#include "sa/keep/snapshot.h"

struct saver;

/* What an earlier run left: the newer of the state folder's file and sa_db_file. May be NULL. */
struct snapshot *saver_load(const struct options *options);

struct saver *saver_start(struct sa *sa);
/* Saves what has changed since the last time, and frees the saver. Accepts NULL. */
void saver_stop(struct saver *saver);
