/* The commands that talk to an emulator that is already running. */
#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "core/cmd/weftsim/commands.h"
#include "core/cmd/weftsim/program.h"
#include "vendor/sim/server/call.h"

/* Prints the report, if `print`. Returns 0 or an errno. */
static int ask(const char *socket_name, struct call *call, bool print, struct error *error)
{
    if (!socket_name)
        socket_name = getenv(SOCKET_VARIABLE);
    if (!socket_name)
        return error_set(error, ENOTCONN,
                         "no emulator: use this inside 'weftsim run', or give --socket");
    struct answer answer;
    size_t size;
    int code = call_emulator(socket_name, call, &answer, NULL);
    char *report = call_read_file(&answer, &size);
    if (report && print)
        fputs(report, stdout);
    free(report);
    if (code)
        return error_set(error, code, "%s",
                         answer.error.text[0] ? answer.error.text : strerror(code));
    error->text[0] = '\0';
    return 0;
}

static int status_for(int code)
{
    return code == 0 ? 0 : code == EAGAIN ? STATUS_FALSE : STATUS_FAILURE;
}

int command_attach(struct arguments *arguments, struct error *error)
{
    const char *socket_name = arguments->words.items[0];
    struct call call = {.kind = CALL_SYSFS};
    int status;
    call_name_adapter(&call);
    if (ask(socket_name, &call, false, error) || program_prepare(socket_name, error) ||
        program_run(arguments->program, false, &status, error))
        return STATUS_FAILURE;
    return status;
}

int command_fault(struct arguments *arguments, struct error *error)
{
    struct call call = {.kind = CALL_FAULT};
    size_t used = 0;
    VECTOR_FOR_EACH(word, &arguments->words) {
        /* One argument is a whole command; among several, one with a space in it is a name. */
        const char *quote =
            arguments->words.count > 1 && strchr(*word, ' ') && !strchr(*word, '"') ? "\"" : "";
        used += snprintf(call.text + used, sizeof call.text - used, "%s%s%s%s", used ? " " : "",
                         quote, *word, quote);
        if (used >= sizeof call.text)
            return status_for(error_set(error, EINVAL, "a fault may have at most %zu characters",
                                        sizeof call.text - 1));
    }
    return ask(arguments->settings.socket, &call, false, error) ? STATUS_FAILURE : 0;
}

static int query(const struct arguments *arguments, bool print, struct error *error)
{
    struct call call = {.kind = CALL_QUERY};
    snprintf(call.text, sizeof call.text, "%s", arguments->words.items[0]);
    return ask(arguments->settings.socket, &call, print, error);
}

int command_query(struct arguments *arguments, struct error *error)
{
    return status_for(query(arguments, true, error));
}

int command_wait(struct arguments *arguments, struct error *error)
{
    int64_t deadline = clock_now() + arguments->timeout * SECOND;
    for (;;) {
        int64_t start = clock_now();
        int code = query(arguments, false, error);
        bool may_be_starting = code == ENOTCONN && arguments->settings.socket;
        if ((code != EAGAIN && !may_be_starting) || clock_now() >= deadline)
            return status_for(code);
        /* A check holds the whole fabric still, so a slow one is repeated less often. */
        int64_t pause = 10 * MILLISECOND + 4 * (clock_now() - start);
        usleep((pause < SECOND ? pause : SECOND) / MICROSECOND);
    }
}
