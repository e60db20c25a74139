/* A cabling plan as a spreadsheet saves it: a row for each cable. docs/cabling.md has the forms. */
#pragma once

#include <stdbool.h>

#include "core/base/error.h"
#include "core/base/vector.h"

enum { PLAN_SIZE_LIMIT = 64 << 20, PLAN_MAX_CABLES = 1 << 19, PLAN_MAX_NAME = 200 };

/* Its texts are sanitised, with single spaces. */
struct plan_end {
    char *node;
    const char *adapter; /* such as mlx5_0, or "" */
    unsigned port;       /* 0 if the row gives none */
};

struct plan_cable {
    unsigned line;
    struct plan_end ends[2];
};

struct cabling_plan {
    const char *path; /* borrowed */
    VECTOR(struct plan_cable) cables;
};

/* Whether the file's name ends as a spreadsheet's does. */
bool plan_has_its_name(const char *path);
/* Returns 0 or an errno. Destroy the plan either way. */
int plan_file_read(const char *path, struct cabling_plan *plan, struct error *error);
void cabling_plan_destroy(struct cabling_plan *plan);

/* Whether it is a word such as "spare", which counts as an empty cell. */
bool plan_word_means_nothing(const char *text);
