/*
 * Stands in for libFuzzer in `make test`, so that the fuzzers run in every build with no extra
 * compiler. The program fuzz_NAME tries each file in test/fuzz/seeds/NAME, then $FUZZ_RUNS seeded
 * mutations of them. With no seed files, it mutates random bytes.
 */
#include <err.h>
#include <errno.h>
#include <glob.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>

#include "core/base/random.h"
#include "core/base/vector.h"
#include "test/support/fuzz.h"

enum { SIZE_LIMIT = 16384, RANDOM_SEEDS = 16 };

struct input {
    size_t size;
    uint8_t bytes[SIZE_LIMIT];
};

static VECTOR(struct input) seeds;

__attribute__((weak)) unsigned fuzz_brief_runs = 1000;

static void load_seeds(uint64_t *random)
{
    char *pattern =
        xasprintf("test/fuzz/seeds/%s/*", program_invocation_short_name + strlen("fuzz_"));
    glob_t paths = {0};
    glob(pattern, 0, NULL, &paths);
    for (size_t i = 0; i < paths.gl_pathc; i++) {
        struct input seed;
        FILE *in = fopen(paths.gl_pathv[i], "r");
        if (!in)
            err(1, "%s", paths.gl_pathv[i]);
        seed.size = fread(seed.bytes, 1, SIZE_LIMIT, in);
        fclose(in);
        VECTOR_PUSH(&seeds, seed);
    }
    while (!paths.gl_pathc && seeds.count < RANDOM_SEEDS) {
        struct input seed = {.size = 64 * (seeds.count + 1)};
        for (size_t i = 0; i < seed.size; i++)
            seed.bytes[i] = random_next(random);
        VECTOR_PUSH(&seeds, seed);
    }
    globfree(&paths);
    free(pattern);
}

static void replace(struct input *input, size_t at, size_t old_size, const void *bytes, size_t size)
{
    old_size = MIN(old_size, input->size - at);
    if (input->size - old_size + size > SIZE_LIMIT)
        return;
    memmove(input->bytes + at + size, input->bytes + at + old_size, input->size - at - old_size);
    memcpy(input->bytes + at, bytes, size);
    input->size += size - old_size;
}

static void mutate(struct input *input, uint64_t *random)
{
    static const char *const words[] = {"0", "1",  "255", "65535", "-1", "4294967296",        "0x",
                                        " ", "\n", "\"",  ",",     "=",  "0xffffffffffffffff"};
    const char *word = words[random_below(random, ARRAY_SIZE(words))];
    const struct input *donor = &seeds.items[random_below(random, seeds.count)];
    size_t at = random_below(random, input->size + 1), from = random_below(random, donor->size + 1);
    size_t length = random_below(random, 80);
    uint8_t byte = random_next(random);
    switch (random_below(random, 8)) {
    case 0:
        replace(input, at, length, "", 0);
        break;
    case 1:
        replace(input, at, 0, donor->bytes + from, MIN(length, donor->size - from));
        break;
    case 2:
        input->size = at;
        break;
    case 3:
    case 4:
        replace(input, at, length % 3, word, strlen(word));
        break;
    default:
        if (at < input->size)
            input->bytes[at] = length % 2 ? byte : input->bytes[at] ^ 1U << byte % 8;
    }
}

/* An allocation of the exact size lets AddressSanitizer see a read past the end. */
static void try_input(const struct input *input)
{
    uint8_t *copy = xmemdup(input->bytes, input->size);
    LLVMFuzzerTestOneInput(copy, input->size);
    free(copy);
}

int main(void)
{
    uint64_t random = 1;
    const char *runs_text = getenv("FUZZ_RUNS");
    long runs = runs_text ? atol(runs_text) : fuzz_brief_runs;
    load_seeds(&random);
    VECTOR_FOR_EACH(seed, &seeds)
        try_input(seed);
    for (long run = 0; run < runs; run++) {
        struct input input = seeds.items[run % seeds.count];
        for (unsigned count = 1U << random_below(&random, 4); count > 0; count--)
            mutate(&input, &random);
        try_input(&input);
    }
    VECTOR_FREE(&seeds);
    return 0;
}
