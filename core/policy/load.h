/* Between the parts that build a policy. */
#pragma once

#include "core/policy/option_parse.h"
#include "core/policy/policy.h"

/* Where a policy came from: a shared block that owns the strings of its options. */
struct policy_origin {
    flag_list flags;
    text_list texts;
    bool isolated; /* it reads only the files that it is told to */
    bool had_options, had_partitions, had_qos_policy; /* the file itself was there, and not empty */
    const char *options_record;                       /* for the state folder, or NULL */
    struct findings findings;
};

/* A policy being built. Its errors collect in origin->findings. */
struct loader {
    struct policy *policy;
    struct policy_origin *origin;
    const struct policy *in_force; /* on a reload */
    struct option_builder builder;
    struct options before_file; /* as the defaults and the flags alone make them */
};

/* Reads the flags. Every loader ends with shared_unref(loader->policy), or hands the policy on. */
struct loader loader_from_flags(int argc, const char *const *argv, bool isolated);
bool loader_has_flag(const struct loader *loader, const struct option_row *row);
/* The text that stands for the options file, for the caller to free; or NULL. */
char *loader_read_options_file(struct loader *loader);
/* Reads the options file, and applies the flags over it. */
void loader_read_options(struct loader *loader);
/* Reads every file that the options name. */
void loader_read_files(struct loader *loader);

/*
 * A new policy that shares everything with `policy`, for the caller to change before others see it.
 */
struct policy *policy_copy(const struct policy *policy);
