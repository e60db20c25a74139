#include "core/control/verdict.h"

#include <errno.h>
#include <string.h>

#include "core/base/alloc.h"
#include "core/control/command.h"
#include "core/control/values.h"

/* Programs rely on these names. Any other errno is the first. */
static const struct {
    const char *name;
    int code;
} codes[] = {
    {"failed", EIO},
    {"usage", WRONG_USAGE},
    {"invalid", EINVAL},
    {"invalid", EILSEQ},
    {"too-large", EFBIG},
    {"too-large", E2BIG},
    {"not-found", ENOENT},
    {"ambiguous", ENOTUNIQ},
    {"conflict", EEXIST},
    {"not-allowed", EPERM},
    {"permission-denied", EACCES},
    {"needs-force", ENOTEMPTY},
    {"no-room", EXFULL},
    {"not-in-effect", EINPROGRESS},
    {"not-ready", EAGAIN},
    {"busy", EBUSY},
    {"no-daemon", ENOTCONN},
    {"interrupted", ECANCELED},
    {"interrupted", ECONNRESET},
};

json_t *verdict_write(int code, const struct error *error)
{
    if (!code)
        return json_pack("{sb}", "ok", true);
    size_t index = ARRAY_SIZE(codes) - 1;
    while (index && codes[index].code != code)
        index--;
    return json_pack("{sb so ss}", "ok", false, "error", json_text("%s", error->text), "code",
                     codes[index].name);
}

int verdict_read(const json_t *verdict, struct error *error)
{
    if (json_is_true(json_object_get(verdict, "ok")))
        return 0;
    size_t index = ARRAY_SIZE(codes) - 1;
    while (index && strcmp(codes[index].name, member_text(verdict, "code")) != 0)
        index--;
    return error_set(error, codes[index].code, "%s", member_text(verdict, "error"));
}
