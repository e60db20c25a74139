#include "core/base/file.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <stdarg.h>
#include <stdbool.h>
#include <string.h>
#include <sys/file.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/base/alloc.h"
#include "core/base/clock.h"
#include "core/base/text.h"

#define TEMPORARY_MARK ".weft-unfinished-"

/* Returns the new length. */
static size_t normalize(char *text, size_t length)
{
    char *out = text;
    const char *in = strncmp(text, "\xef\xbb\xbf", 3) == 0 ? text + 3 : text;
    if (in == text && !memchr(text, '\r', length) && !memchr(text, '\xc2', length))
        return length;
    for (; *in; in++) {
        if (in[0] == '\r') {
            in += in[1] == '\n';
            *out++ = '\n';
        } else if (in[0] == '\xc2' && in[1] == '\xa0') {
            in++;
            *out++ = ' ';
        } else {
            *out++ = *in;
        }
    }
    *out = '\0';
    return out - text;
}

static int check_read(FILE *in, const char *path, bool binary, struct error *error)
{
    if (ferror(in))
        return error_set(error, errno, "%s: %s", path, strerror(errno));
    if (binary)
        return error_set(error, EILSEQ,
                         "%s: holds NUL bytes, so it is binary or UTF-16; save it as UTF-8 text",
                         path);
    return 0;
}

int file_read_text(const char *path, char **text, struct error *error)
{
    return file_read_limited(path, FILE_SIZE_LIMIT, text, error);
}

int file_read_limited(const char *path, size_t limit, char **text, struct error *error)
{
    FILE *in = fopen(path, "re");
    if (!in)
        return error_set(error, errno, "%s: %s", path, strerror(errno));
    int code = file_read_rest(path, "", 0, in, limit, text, error);
    fclose(in);
    return code;
}

int file_read_rest(const char *path, const char *head, size_t length, FILE *in, size_t limit,
                   char **text, struct error *error)
{
    struct stat status;
    bool is_large = fstat(fileno(in), &status) == 0 && (size_t)status.st_size > limit;
    bool binary = memchr(head, '\0', length) != NULL;
    char *bytes = memcpy(xmalloc(length + 1), head, length);
    size_t capacity = length;
    while (length == capacity && !is_large && !binary) {
        capacity = MIN(MAX(capacity * 2, 1 << 16), limit + 1);
        bytes = xreallocarray(bytes, capacity + 1, 1);
        size_t got = fread(bytes + length, 1, capacity - length, in);
        binary = memchr(bytes + length, '\0', got) != NULL;
        length += got;
        is_large = length > limit;
    }

    int code = is_large ? error_set(error, EFBIG, "%s: larger than the limit of %zu MiB", path,
                                    limit / MIB)
                        : check_read(in, path, binary, error);
    if (code) {
        free(bytes);
        return code;
    }
    bytes[length] = '\0';
    normalize(bytes, length);
    *text = bytes;
    return 0;
}

/* A carriage return at the very end may be the first half of a line ending. */
static size_t length_of_whole_lines(const char *bytes, size_t length)
{
    const char *last = memrchr(bytes, '\n', length);
    if (!last)
        last = memrchr(bytes, '\r', length - 1);
    return last ? last + 1 - bytes : 0;
}

int file_read_pieces(const char *path, piece_reader *take, void *context, struct error *error)
{
    enum { PIECE_SIZE = 1 << 17 };
    FILE *in = fopen(path, "re");
    if (!in)
        return error_set(error, errno, "%s: %s", path, strerror(errno));
    char *bytes = xmalloc(PIECE_SIZE + 1);
    int code = 0;
    for (size_t kept = 0; !code && !feof(in);) {
        size_t length = kept + fread(bytes + kept, 1, PIECE_SIZE - kept, in);
        size_t whole = length < PIECE_SIZE ? length : length_of_whole_lines(bytes, length);
        code = check_read(in, path, memchr(bytes, '\0', length) != NULL, error);
        if (!code && length && !whole)
            code = error_set(error, EFBIG, "%s: a line is longer than 128 KiB", path);
        if (code)
            break;
        kept = length - whole;
        char next = kept ? bytes[whole] : '\0';
        bytes[whole] = '\0';
        code = take(context, bytes, normalize(bytes, whole), error);
        bytes[whole] = next;
        memmove(bytes, bytes + whole, kept);
    }
    free(bytes);
    fclose(in);
    return code;
}

int64_t file_modified_at(const char *path)
{
    struct stat status;
    return path && !stat(path, &status) ? status.st_mtim.tv_sec * SECOND + status.st_mtim.tv_nsec
                                        : 0;
}

void folder_make(const char *folder)
{
    char *path = xasprintf("%s/", folder);
    for (char *slash = path; (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        mkdir(path, 0755);
        *slash = '/';
    }
    free(path);
}

char *lines_next(struct lines *lines)
{
    if (!lines->rest || !*lines->rest)
        return NULL;
    lines->number++;
    return text_trim(strsep(&lines->rest, "\n"));
}

int lines_error(const struct lines *lines, struct error *error, const char *format, ...)
{
    char message[sizeof error->text];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    text_sanitize(message, message, sizeof message - 1);
    return error_set(error, EINVAL, "%s:%u: %s", lines->path, lines->number, message);
}

/* A rename survives a power cut only once its folder is on disk. */
static void sync_folder_of(char *path)
{
    int folder = open(dirname(path), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (folder >= 0) {
        fsync(folder);
        close(folder);
    }
}

/* A writer holds a lock on its temporary file, so one that can be locked was left by a crash. */
static void remove_leftovers(const char *path)
{
    char *copy = xstrdup(path);
    const char *slash = strrchr(path, '/');
    char *start = xasprintf("%s" TEMPORARY_MARK, slash ? slash + 1 : path);
    DIR *folder = opendir(dirname(copy));
    for (const struct dirent *entry; folder && (entry = readdir(folder));) {
        if (!text_starts_with(entry->d_name, start))
            continue;
        int file =
            openat(dirfd(folder), entry->d_name, O_RDWR | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
        if (file < 0)
            continue;
        if (flock(file, LOCK_EX | LOCK_NB) == 0)
            unlinkat(dirfd(folder), entry->d_name, 0);
        close(file);
    }
    if (folder)
        closedir(folder);
    free(start);
    free(copy);
}

/* Another writer of the same file may take this one for a leftover before it is locked. */
static int open_temporary(const char *path, char **temporary)
{
    for (;;) {
        *temporary = xasprintf("%s" TEMPORARY_MARK "XXXXXX", path);
        int descriptor = mkostemp(*temporary, O_CLOEXEC);
        struct stat status;
        if (descriptor < 0 || flock(descriptor, LOCK_EX) || fstat(descriptor, &status) ||
            status.st_nlink)
            return descriptor;
        close(descriptor);
        free(*temporary);
    }
}

int file_replace(const char *path, mode_t mode, void (*write)(FILE *out, const void *context),
                 const void *context, struct error *error)
{
    remove_leftovers(path);
    char *temporary;
    int descriptor = open_temporary(path, &temporary);
    FILE *out = descriptor < 0 ? NULL : fdopen(descriptor, "w");
    int code = out ? 0 : errno;
    if (out) {
        write(out, context);
        if (fflush(out) || ferror(out) || fchmod(descriptor, mode) || fsync(descriptor) ||
            rename(temporary, path)) {
            code = errno ? errno : EIO;
            unlink(temporary);
        }
        fclose(out);
    }
    if (code)
        error_set(error, code, "cannot write %s: %s", path, strerror(code));
    else
        sync_folder_of(temporary);
    free(temporary);
    return code;
}
