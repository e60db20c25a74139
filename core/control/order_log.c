#include "core/control/order_log.h"

#include <pwd.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "core/base/text.h"

enum { LONGEST_COMMAND = 160 };

/* The kernel says who is connected. Only root could say anything anyway, so its word is taken. */
static void name_user(const struct request *request, char *name, size_t size)
{
    struct ucred peer = {.uid = -1};
    getsockopt(request->connection, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer});
    struct passwd storage, *user = NULL;
    char strings[4096];
    getpwuid_r(peer.uid, &storage, strings, sizeof strings, &user);
    if (peer.uid == 0 && request->sudo_user && *request->sudo_user)
        snprintf(name, size, "%.32s (sudo)", request->sudo_user);
    else if (user)
        snprintf(name, size, "%s", user->pw_name);
    else
        snprintf(name, size, "user %u", peer.uid);
    text_sanitize(name, name, size - 1);
}

static char *spell_command(const struct request *request)
{
    char *text;
    size_t length;
    FILE *out = open_memstream(&text, &length);
    const char *name;
    json_t *value;
    fputs(request->command->name, out);
    VECTOR_FOR_EACH(word, &request->arguments) {
        if (ftell(out) + strlen(*word) > LONGEST_COMMAND) {
            fputs(" ...", out);
            break;
        }
        fprintf(out, strchr(*word, ' ') ? " '%s'" : " %s", *word);
    }
    json_object_foreach(request->options, name, value)
        fprintf(out, " --%s%s%.20s", name, json_string_length(value) ? " " : "",
                json_string_value(value));
    fclose(out);
    return text;
}

void log_order(const struct request *request, struct timespec began, int code,
               const struct error *error)
{
    /* A scheduler gives thousands of these a day, so they have a kind of their own. */
    bool is_job = strcmp(request->command->name, "job") == 0;
    struct journal_entry event = {.time = began,
                                  .level = is_job ? LEVEL_VERBOSE : LEVEL_INFO,
                                  .kind = is_job ? "job" : "order",
                                  .at = request->subject,
                                  .peer = request->subject_peer};
    name_user(request, event.user, sizeof event.user);
    char *command = spell_command(request);
    journal_record(&event, "%s ordered: %s%s%s", event.user, command, code ? "; it failed: " : "",
                   code ? error->text : "");
    free(command);
}
