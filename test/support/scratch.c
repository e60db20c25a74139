#include "test/support/scratch.h"

#include <err.h>
#include <ftw.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "core/base/vector.h"

static char folder[] = "/tmp/weft-test-XXXXXX";
static VECTOR(char *) paths;

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *walk)
{
    (void)status, (void)kind, (void)walk;
    return remove(path);
}

static void remove_folder(void)
{
    nftw(folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

const char *scratch_path(const char *name)
{
    if (!paths.count && (!mkdtemp(folder) || atexit(remove_folder)))
        err(1, "%s", folder);
    VECTOR_FOR_EACH(path, &paths)
        if (strcmp(*path + sizeof folder, name) == 0)
            return *path;
    VECTOR_PUSH(&paths, xasprintf("%s/%s", folder, name));
    return paths.items[paths.count - 1];
}

const char *scratch_file(const char *name, const char *format, ...)
{
    const char *path = scratch_path(name);
    FILE *out = fopen(path, "we");
    if (!out)
        err(1, "%s", path);
    va_list arguments;
    va_start(arguments, format);
    vfprintf(out, format, arguments);
    va_end(arguments);
    fclose(out);
    return path;
}
