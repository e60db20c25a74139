/* The way in for SA requests. */
#pragma once

#include "sa/sa.h"

/* Gives the pipeline a handler for each record. */
void sa_register_records(struct sa *sa);

/* Answers one request on this thread, or ignores it, as those handlers do. */
void sa_handle(struct sa *sa, const struct mad *mad);
