/* weftctl status --check: one line and an exit status, as a plugin of Nagios gives them. */
#include <errno.h>
#include <signal.h>
#include <stdarg.h>
#include <string.h>
#include <unistd.h>

#include "core/base/text.h"
#include "core/cmd/weftctl/local.h"
#include "core/control/client.h"
#include "core/control/health.h"
#include "core/control/values.h"

enum { CHECK_OK, CHECK_WARNING, CHECK_CRITICAL, CHECK_UNKNOWN };
enum { PATIENCE_S = 8 }; /* Nagios waits for 10 */

/* A bar would start the figures, so the text has none. */
__attribute__((format(printf, 4, 5))) static int conclude(bool json, int code, const char *figures,
                                                          const char *format, ...)
{
    static const char *const names[] = {"OK", "WARNING", "CRITICAL", "UNKNOWN"};
    char text[600];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    text_sanitize(text, text, sizeof text - 1);
    if (json) {
        json_t *answer = json_pack("{ss si ss}", "status", names[code], "code", code, "text", text);
        json_dumpf(answer, stdout, JSON_COMPACT);
        json_decref(answer);
    } else {
        for (char *bar = text; (bar = strchr(bar, '|'));)
            *bar = '/';
        printf("WEFT %s - %s%s%s", names[code], text, *figures ? " | " : "", figures);
    }
    putchar('\n');
    return code;
}

int check_refuse(bool json, const struct error *error)
{
    return conclude(json, CHECK_UNKNOWN, "", "%s", error->text);
}

static const char *find_outage(const json_t *status)
{
    const json_t *view = json_object_get(status, "standby_view");
    if (strcmp(member_text(status, "state"), sm_state_name(SM_MASTER)) == 0
            ? !json_is_true(json_object_get(status, "subnet_up"))
            : json_is_false(json_object_get(view, "subnet_up")))
        return "the subnet is not up";
    if (!json_is_object(json_object_get(status, "master")))
        return "the subnet has no master";
    if (*member_text(json_object_get(status, "routing"), "credit_loop"))
        return "the routes have a credit loop";
    return NULL;
}

static bool is_maintenance(const json_t *item)
{
    for (unsigned kind = 0; kind < PROBLEM_KINDS; kind++)
        if (strcmp(member_text(item, "kind"), problem_kind_name(kind)) == 0)
            return problem_is_maintenance(kind);
    return false;
}

static int judge(const json_t *status, bool json)
{
    const json_t *list = json_object_get(status, "attention"), *worst = NULL;
    const json_t *counts = json_object_get(status, "counts");
    size_t problems = 0;
    for (size_t i = 0; i < json_array_size(list); i++)
        if (!is_maintenance(json_array_get(list, i)) && !problems++)
            worst = json_array_get(list, i);
    char figures[160], where[96] = "";
    snprintf(figures, sizeof figures,
             "problems=%zu maintenance=%zu switches=%.0f adapters=%.0f active_links=%.0f", problems,
             json_array_size(list) - problems, member_number(counts, "switches"),
             member_number(counts, "cas"), member_number(counts, "active_links"));
    const json_t *port = json_object_get(worst, "port");
    if (json_is_object(port))
        snprintf(where, sizeof where, " at %s:%.0f", member_text(port, "node"),
                 member_number(port, "port"));

    const char *outage = find_outage(status), *state = member_text(status, "state");
    if (outage)
        return conclude(json, CHECK_CRITICAL, figures, "%s, and %s%s%s", state, outage,
                        worst ? ": " : "", member_text(worst, "text"));
    if (worst)
        return conclude(json, CHECK_WARNING, figures, "%s, with %zu problem%s; %s%s: %s", state,
                        problems, problems == 1 ? "" : "s", member_text(worst, "kind"), where,
                        member_text(worst, "text"));
    return conclude(json, CHECK_OK, figures, "%s, and nothing needs attention", state);
}

static char late_answer[128];

static void give_up(int number)
{
    (void)number;
    _exit(write(STDOUT_FILENO, late_answer, strlen(late_answer)) < 0 ? CHECK_UNKNOWN
                                                                     : CHECK_CRITICAL);
}

int check_status(const char *control, bool json)
{
    snprintf(late_answer, sizeof late_answer, "%sweftsm has not answered for %d s%s\n",
             json ? "{\"status\":\"CRITICAL\",\"code\":2,\"text\":\"" : "WEFT CRITICAL - ",
             PATIENCE_S, json ? "\"}" : "");
    signal(SIGALRM, give_up);
    alarm(PATIENCE_S);
    char *text;
    size_t length;
    struct error error;
    FILE *out = open_memstream(&text, &length);
    int code = client_call(control, (const char *[]){"status"}, 1, NULL, true, out, &error);
    fclose(out);
    alarm(0);
    json_t *status = code ? NULL : json_loadb(text, length, 0, NULL);
    if (!code && !status)
        error_set(&error, EIO, "weftsm's answer is not JSON");
    /* An SM that is not running is the very thing to be woken for. */
    bool is_dead = code == ENOTCONN || code == ECONNRESET;
    code = status ? judge(status, json)
                  : conclude(json, is_dead ? CHECK_CRITICAL : CHECK_UNKNOWN, "", "%s", error.text);
    json_decref(status);
    free(text);
    return code;
}
