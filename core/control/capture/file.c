#include "core/control/capture/file.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>

#include "core/base/alloc.h"
#include "core/base/clock.h"
#include "core/base/log.h"
#include "core/control/ticker.h"

#define WRITE_INTERVAL (20 * MILLISECOND)

struct capture_file {
    char *path;
    FILE *out;
    struct capture *capture; /* NULL once it has ended */
    struct ticker *ticker;
};

static void write_bytes(const uint8_t *bytes, size_t size, FILE *out)
{
    fwrite(bytes, 1, size, out);
    fflush(out);
}

static void end_capture(struct capture_file *file)
{
    uint64_t missed = capture_end(file->capture);
    file->capture = NULL;
    if (missed)
        log_warning("%s lacks %" PRIu64 " MADs, because the disk was too slow", file->path, missed);
}

static void write_more(void *context)
{
    struct capture_file *file = context;
    if (!file->capture)
        return;
    bool has_room = capture_drain(file->capture, write_bytes, file->out);
    if (ferror(file->out))
        log_error("the capture ends here: cannot write %s: %s", file->path, strerror(errno));
    else if (!has_room)
        log_warning("the capture ends here: %s has reached --capture-size", file->path);
    else
        return;
    end_capture(file);
}

static int set_aside(const char *path)
{
    struct stat status;
    if (lstat(path, &status) < 0 || !S_ISREG(status.st_mode))
        return 0;
    char *older = xasprintf("%s.1", path);
    int result = rename(path, older);
    free(older);
    return result;
}

struct capture_file *capture_file_start(const struct transport *tapped, const char *path,
                                        uint64_t size_limit, struct error *error)
{
    int descriptor = set_aside(path) < 0
                         ? -1
                         : open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, S_IRUSR | S_IWUSR);
    if (descriptor < 0) {
        error_set(error, errno, "cannot write the capture to %s: %s", path, strerror(errno));
        return NULL;
    }
    struct capture_file *file = NEW(struct capture_file);
    file->path = xstrdup(path);
    file->out = fdopen(descriptor, "w");
    file->capture = capture_begin(tapped, size_limit);
    file->ticker = ticker_start("capture", WRITE_INTERVAL, write_more, file);
    return file;
}

void capture_file_stop(struct capture_file *file)
{
    if (!file)
        return;
    ticker_stop(file->ticker);
    write_more(file);
    if (file->capture)
        end_capture(file);
    fclose(file->out);
    free(file->path);
    free(file);
}
