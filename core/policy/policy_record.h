/*
 * The record of the policy in force, in the state folder. It stands in for a file that is lost, so
 * that a restart does not open the fabric.
 */
#pragma once

#include "core/base/state_writer.h"
#include "core/policy/policy.h"

/* A writer whose content is a policy. NULL if these options keep no state. */
struct state_writer *policy_record_writer(const struct options *options);
