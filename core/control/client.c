#include "core/control/client.h"

#include <errno.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "core/control/output.h"
#include "core/control/socket.h"
#include "core/control/verdict.h"

/* NULL if a word is not UTF-8. */
static char *encode_request(const char *const *words, size_t count, const json_t *input, bool json)
{
    json_t *arguments = json_array();
    for (size_t i = 1; i < count; i++)
        if (json_array_append_new(arguments, json_string(words[i]))) {
            json_decref(arguments);
            return NULL;
        }
    json_t *request = json_pack("{ss so ss sO*}", "command", words[0], "arguments", arguments,
                                "format", json ? "json" : "text", "input", input);
    const char *sudo_user = getenv("SUDO_USER");
    if (sudo_user)
        json_object_set_new(request, "sudo_user", json_text("%s", sudo_user));
    char *text = json_dumps(request, JSON_COMPACT);
    json_decref(request);
    return text;
}

/* `buffer` starts with the `length` bytes of the verdict that came with the answer. */
static int read_verdict(int descriptor, char *buffer, size_t length, size_t capacity,
                        struct error *error)
{
    ssize_t rest = recv(descriptor, buffer + length, capacity - length, MSG_WAITALL);
    json_t *verdict = json_loadb(buffer, length + (rest > 0 ? rest : 0), 0, NULL);
    int code = verdict ? verdict_read(verdict, error)
                       : error_set(error, ECONNRESET, "weftsm's answer was cut short");
    json_decref(verdict);
    return code;
}

static int copy_answer(int descriptor, FILE *out, struct error *error)
{
    char buffer[1 << 16];
    ssize_t count;
    while ((count = TEMP_FAILURE_RETRY(recv(descriptor, buffer, sizeof buffer, 0))) > 0) {
        size_t length = strnlen(buffer, count);
        if (fwrite(buffer, 1, length, out) != length || fflush(out))
            return error_set(error, EIO, "cannot write the answer: %s", strerror(errno));
        if (length < (size_t)count) {
            memmove(buffer, buffer + length + 1, count - length - 1);
            return read_verdict(descriptor, buffer, count - length - 1, sizeof buffer, error);
        }
    }
    return error_set(error, ECONNRESET, "weftsm stopped before its answer was complete");
}

int client_call(const char *which, const char *const *words, size_t count, const json_t *input,
                bool json, FILE *out, struct error *error)
{
    char *request = encode_request(words, count, input, json);
    if (!request)
        return error_set(error, EINVAL, "an argument is not valid UTF-8");
    int descriptor;
    int code = socket_connect(which, &descriptor, error);
    if (!code) {
        /* If this fails, the daemon has hung up and its reason is waiting to be read. */
        send(descriptor, request, strlen(request), MSG_NOSIGNAL);
        code = copy_answer(descriptor, out, error);
        close(descriptor);
    }
    free(request);
    return code;
}
