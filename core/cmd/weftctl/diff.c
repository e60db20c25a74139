/* weftctl diff: reads the two sides, each on a thread of its own, and has them compared. */
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "core/base/file.h"
#include "core/base/parallel.h"
#include "core/base/thread.h"
#include "core/cmd/weftctl/local.h"
#include "core/control/cabling/compare.h"
#include "core/control/client.h"
#include "core/fabric/formats.h"

enum { BEFORE, AFTER, SIDE_COUNT };

struct sources {
    const struct request *request;
    bool has_plan;
    struct cabling_plan plan;
    struct fabric *fabrics[SIDE_COUNT];
    int codes[SIDE_COUNT];
    struct error errors[SIDE_COUNT];
};

struct download {
    const struct request *request;
    FILE *out;
    int code;
    struct error error;
};

static void download_dump(void *context)
{
    struct download *download = context;
    download->code = client_call(download->request->control_path, (const char *[]){"dump"}, 1, NULL,
                                 false, download->out, &download->error);
    fclose(download->out);
}

/* The dump is read while the daemon is still writing it. */
static int load_live(const struct request *request, struct fabric **fabric, struct error *error)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC))
        return error_set(error, errno, "cannot make a pipe: %s", strerror(errno));
    fcntl(ends[1], F_SETPIPE_SZ, MIB);
    struct download download = {request, .out = fdopen(ends[1], "w")};
    struct thread *thread = thread_start("download", download_dump, &download);
    FILE *in = fdopen(ends[0], "r");
    *fabric = fabric_read("the live fabric", in, error);
    while (getc_unlocked(in) != EOF) /* or the writer would wait for ever */
        continue;
    thread_join(thread);
    fclose(in);
    if (download.code)
        *error = download.error;
    return download.code ? download.code : *fabric ? 0 : EINVAL;
}

static void load_side(void *context, unsigned worker, uint32_t side)
{
    (void)worker;
    struct sources *sources = context;
    const struct request *request = sources->request;
    const char *source = request_argument(request, side);
    struct error *error = &sources->errors[side];
    struct fabric **fabric = &sources->fabrics[side];
    if (side == BEFORE && sources->has_plan)
        sources->codes[side] = plan_file_read(source, &sources->plan, error);
    else if (!source)
        sources->codes[side] = load_live(request, fabric, error);
    else if (!(*fabric = fabric_load(source, side == AFTER ? request->variation : NULL, error)))
        sources->codes[side] = EINVAL;
}

static int compare_sides(struct request *request, struct sources *sources, size_t *count,
                         struct error *error)
{
    struct fabric *after = sources->fabrics[AFTER];
    if (!sources->has_plan) {
        *count = compare_fabrics(request, sources->fabrics[BEFORE], after);
        return 0;
    }
    struct planned_fabric planned;
    int code = planned_fabric_make(&sources->plan, after, &planned, error);
    if (!code)
        *count = compare_with_plan(request, &planned, after, request_option(request, "partial"));
    planned_fabric_destroy(&planned);
    return code;
}

int command_diff(struct request *request, struct error *error)
{
    const char *second = request_argument(request, AFTER);
    struct sources sources = {request,
                              .has_plan = request_option(request, "plan") ||
                                          plan_has_its_name(request_argument(request, BEFORE))};
    if (second && plan_has_its_name(second))
        return error_set(error, EINVAL, "%s: a plan must come first, and a FABRIC second", second);
    if (request_option(request, "partial") && !sources.has_plan)
        return error_set(error, EINVAL, "--partial is for a cabling plan");
    parallel_for(SIDE_COUNT, SIDE_COUNT, load_side, &sources);

    size_t count = 0, failed = sources.codes[BEFORE] ? BEFORE : AFTER;
    int code = sources.codes[failed];
    if (code)
        *error = sources.errors[failed];
    else
        code = compare_sides(request, &sources, &count, error);
    if (count && request_option(request, "check"))
        code = error_set(error, EIO, "%zu difference%s", count, count == 1 ? "" : "s");
    cabling_plan_destroy(&sources.plan);
    fabric_free(sources.fabrics[BEFORE]);
    fabric_free(sources.fabrics[AFTER]);
    return code;
}
