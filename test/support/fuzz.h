/* What a fuzzer in test/fuzz defines, and what it may call. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* Tries one input, aborts if a promise is broken, and returns 0. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* The path of a file in memory that holds the input until the next call. */
const char *fuzz_file(const void *data, size_t size);

/* How many inputs `make test` tries. A fuzzer whose inputs are slow defines a smaller number. */
extern unsigned fuzz_brief_runs;
