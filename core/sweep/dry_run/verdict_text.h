/* A dry run's verdict, for people. */
#pragma once

#include <jansson.h>
#include <stdio.h>

void dry_run_print_verdict(const json_t *verdict, FILE *out);
