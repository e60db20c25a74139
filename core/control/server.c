/*
 * Each client has a thread of its own, with blocking I/O and a time limit on it. While it writes,
 * that thread holds a reference to a map and no lock, so a slow client delays only itself.
 */
#include "core/control/server.h"

#include <errno.h>
#include <poll.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "core/base/clock.h"
#include "core/base/json_input.h"
#include "core/base/thread.h"
#include "core/control/output.h"
#include "core/control/verdict.h"

enum {
    MAX_CLIENTS = 256,
    MAX_READERS = 128, /* so that those who may only read cannot shut out orders */
    MAX_QUERY_SIZE = 1 << 16,
    REQUEST_PATIENCE_S = 10,
    READER_PATIENCE_S = 600, /* a person may be reading in a pager */
    STREAM_BUFFER_SIZE = 1 << 15,
};

struct client {
    struct server *server;
    struct thread *thread;
    int descriptor;
    enum access access;
    bool broken;
    atomic_bool done;
};

struct server {
    struct listener listener;
    const struct command *commands;
    request_runner *run;
    struct control *control;
    struct access_groups groups;
    struct thread *thread;
    atomic_uint readers;
    atomic_bool stopping;
    VECTOR(struct client *) clients; /* the accepting thread's, until it has ended */
};

static ssize_t send_all(void *cookie, const char *bytes, size_t size)
{
    struct client *client = cookie;
    for (size_t sent = 0; sent < size && !client->broken;) {
        ssize_t count = send(client->descriptor, bytes + sent, size - sent, MSG_NOSIGNAL);
        if (count >= 0)
            sent += count;
        else
            client->broken = errno != EINTR;
    }
    return client->broken ? 0 : (ssize_t)size;
}

static void send_verdict(struct client *client, int code, const struct error *error)
{
    json_t *verdict = verdict_write(code, error);
    char text[2 * sizeof error->text + 64] = "";
    size_t length = 1 + json_dumpb(verdict, text + 1, sizeof text - 2, JSON_COMPACT);
    text[length++] = '\n';
    send_all(client, text, length);
    json_decref(verdict);
}

struct reading {
    int descriptor;
    size_t size_limit, size, values;
    bool is_too_large;
};

static size_t receive_some(void *buffer, size_t size, void *context)
{
    struct reading *reading = context;
    reading->is_too_large =
        reading->size > reading->size_limit || reading->values > MAX_INPUT_VALUES + size;
    ssize_t count =
        reading->is_too_large ? -1 : TEMP_FAILURE_RETRY(recv(reading->descriptor, buffer, size, 0));
    if (count > 0) {
        reading->size += count;
        reading->values += json_count_values(buffer, count);
    }
    return count;
}

static int run_message(struct client *client, json_t *message, FILE *out, struct error *error)
{
    struct server *server = client->server;
    const char *name, *format = "json", *sudo_user = NULL;
    json_t *arguments = NULL, *input = NULL;
    json_error_t fault;
    if (json_unpack_ex(message, &fault, 0, "{ss s?o s?s s?o s?s}", "command", &name, "arguments",
                       &arguments, "format", &format, "input", &input, "sudo_user", &sudo_user))
        return error_set(error, EINVAL, "bad request: %s", fault.text);
    struct request request = {
        .command = command_find(server->commands, name),
        .input = input,
        .may_only_read = client->access != ACCESS_ORDER,
        .json = strcmp(format, "text") != 0,
        .out = out,
        .control = server->control,
        .sudo_user = sudo_user,
        .connection = client->descriptor,
    };
    if (!request.command)
        return error_set(error, EINVAL, "this weftsm has no command \"%s\"", name);
    if (!(request.command->flags & IS_QUERY) && request_check_order(&request, error))
        return EACCES;

    size_t count = json_array_size(arguments);
    const char **words = NEW_ARRAY(const char *, count + 1);
    bool are_strings = !arguments || json_is_array(arguments);
    for (size_t i = 0; i < count && are_strings; i++)
        are_strings = (words[i] = json_string_value(json_array_get(arguments, i))) != NULL;
    int code = are_strings ? request_parse(&request, words, count, error)
                           : error_set(error, EINVAL,
                                       "bad request: the arguments must be a list of strings");
    if (!code)
        code = server->run(&request, error);
    request_release(&request);
    free(words);
    return code;
}

static int answer(struct client *client, struct error *error)
{
    struct reading reading = {.descriptor = client->descriptor,
                              .size_limit =
                                  client->access == ACCESS_ORDER ? MAX_INPUT_SIZE : MAX_QUERY_SIZE};
    json_error_t fault;
    json_t *message = json_load_callback(receive_some, &reading, JSON_DISABLE_EOF_CHECK, &fault);
    if (!message && reading.is_too_large)
        return error_set(error, EFBIG, "bad request: past the limit of %zu KiB and %d values",
                         reading.size_limit >> 10, MAX_INPUT_VALUES);
    if (!message)
        return error_set(error, EINVAL, "bad request: %s", fault.text);
    FILE *out = fopencookie(client, "w", (cookie_io_functions_t){.write = send_all});
    char buffer[STREAM_BUFFER_SIZE];
    setvbuf(out, buffer, _IOFBF, sizeof buffer);
    int code = run_message(client, message, out, error);
    fclose(out);
    json_decref(message);
    return code;
}

static int answer_reader(struct client *client, struct error *error)
{
    int code =
        ++client->server->readers > MAX_READERS
            ? error_set(error, EBUSY, "weftsm already has %d readers; close some", MAX_READERS)
            : answer(client, error);
    client->server->readers--;
    return code;
}

static void serve(void *context)
{
    struct client *client = context;
    struct error error;
    int code;
    client->access = access_of_peer(client->descriptor, &client->server->groups);
    if (client->access == ACCESS_NONE)
        code = error_set(&error, EACCES,
                         "you are in neither control_read_group nor control_order_group");
    else
        code = (client->access == ACCESS_READ ? answer_reader : answer)(client, &error);
    send_verdict(client, code, &error);
    shutdown(client->descriptor, SHUT_RDWR);
    client->done = true;
}

/* Frees the clients that are done, or all of them. */
static void reap(struct server *server, bool all)
{
    size_t kept = 0;
    VECTOR_FOR_EACH(entry, &server->clients) {
        struct client *client = *entry;
        if (!all && !client->done) {
            server->clients.items[kept++] = client;
            continue;
        }
        thread_join(client->thread);
        close(client->descriptor);
        free(client);
    }
    server->clients.count = kept;
}

static void welcome(struct server *server, int descriptor)
{
    setsockopt(descriptor, SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){.tv_sec = REQUEST_PATIENCE_S},
               sizeof(struct timeval));
    setsockopt(descriptor, SOL_SOCKET, SO_SNDTIMEO, &(struct timeval){.tv_sec = READER_PATIENCE_S},
               sizeof(struct timeval));
    struct client *client = NEW(struct client);
    client->server = server;
    client->descriptor = descriptor;
    if (server->clients.count < MAX_CLIENTS) {
        client->thread = thread_start("control client", serve, client);
        VECTOR_PUSH(&server->clients, client);
        return;
    }
    struct error error;
    error_set(&error, EBUSY, "weftsm already has %d control clients; close some", MAX_CLIENTS);
    send_verdict(client, EBUSY, &error);
    close(descriptor);
    free(client);
}

static void accept_clients(void *context)
{
    struct server *server = context;
    while (!server->stopping) {
        int descriptor = accept4(server->listener.descriptor, NULL, NULL, SOCK_CLOEXEC);
        reap(server, false);
        if (descriptor >= 0)
            welcome(server, descriptor);
        else if (!server->stopping)
            usleep(100 * MILLISECOND / MICROSECOND); /* out of descriptors, for now */
    }
}

struct server *server_start(struct listener listener, struct access_groups groups,
                            const struct command *commands, request_runner *run,
                            struct control *control)
{
    struct server *server = NEW(struct server);
    server->listener = listener;
    server->groups = groups;
    server->commands = commands;
    server->run = run;
    server->control = control;
    json_object_seed(0); /* jansson would otherwise do this in whichever threads come first */
    server->thread = thread_start("control", accept_clients, server);
    return server;
}

void server_stop(struct server *server)
{
    if (!server)
        return;
    server->stopping = true;
    shutdown(server->listener.descriptor, SHUT_RDWR);
    thread_join(server->thread);
    VECTOR_FOR_EACH(client, &server->clients)
        shutdown((*client)->descriptor, SHUT_RDWR);
    reap(server, true);
    VECTOR_FREE(&server->clients);
    socket_unlisten(&server->listener);
    free(server);
}

bool server_linger(struct request *request, int milliseconds)
{
    struct pollfd hang_up = {.fd = request->connection};
    return !fflush(request->out) && !ferror(request->out) && poll(&hang_up, 1, milliseconds) <= 0;
}
