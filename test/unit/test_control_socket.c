/* The control socket with a table of test commands: its file, its protocol, and bad clients. */
#include <errno.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/control/client.h"
#include "core/control/output.h"
#include "core/control/server.h"
#include "test/support/unit.h"

static char folder[] = "/tmp/weft-test-XXXXXX", path[64];
static struct error error;

static int echo(struct request *request, struct error *failure)
{
    const char *suffix = request_option(request, "suffix");
    if (strcmp(request_argument(request, 0), "fail") == 0)
        return error_set(failure, EIO, "it \033[2Jfailed");
    return reply_message(request, "%s%s", request_argument(request, 0), suffix ? suffix : "");
}

static int flood(struct request *request, struct error *failure)
{
    while (!ferror(request->out))
        fputs("more and more\n", request->out);
    return error_set(failure, EPIPE, "gone");
}

static const struct command commands[] = {
    {"echo", "WORD", "", echo, 0, 1, 1, "suffix="},
    {"flood", "", "", flood, 0, 0, 0, NULL},
    {0},
};

static int run(struct request *request, struct error *failure)
{
    return request->command->run(request, failure);
}

static struct server *serve(const char *where, uint64_t guid)
{
    struct listener listener;
    assert_int_equal(socket_listen(where, guid, true, &listener, &error), 0);
    return server_start(listener, (struct access_groups){0}, commands, run, NULL);
}

/* The answer, or the error. */
static const char *call(const char *which, bool json, const char *const *words)
{
    static char answer[256];
    size_t count = 0;
    while (words[count])
        count++;
    FILE *out = fmemopen(answer, sizeof answer, "w");
    int code = client_call(which, words, count, NULL, json, out, &error);
    fclose(out);
    return code ? error.text : answer;
}

#define CALL(which, json, ...) call(which, json, (const char *[]){__VA_ARGS__, NULL})
#define assert_holds(text, part) assert_non_null(strstr(text, part))

static int send_raw(const char *bytes)
{
    int descriptor;
    assert_int_equal(socket_connect(path, &descriptor, &error), 0);
    assert_int_equal(write(descriptor, bytes, strlen(bytes)), strlen(bytes));
    return descriptor;
}

static void answers_and_errors_reach_the_client(void **state)
{
    struct server *server = serve(path, 0);
    assert_string_equal(CALL(path, false, "echo", "a", "--suffix", "b"), "ab\n");
    assert_string_equal(CALL(path, true, "echo", "--suffix=\"", "a"), "{\"message\":\"a\\\"\"}\n");
    assert_string_equal(CALL(path, false, "echo", "--", "--a"), "--a\n");
    assert_string_equal(CALL(path, false, "echo", "fail"), "it ?[2Jfailed");
    assert_holds(CALL(path, false, "echo"), "usage: weftctl echo WORD");
    assert_holds(CALL(path, false, "echo", "a", "--suffix"), "a value must follow");
    assert_holds(CALL(path, false, "echo", "a", "--suf"), "unknown option --suf");
    assert_holds(CALL(path, false, "echo", "\xff"), "not valid UTF-8");
    assert_holds(CALL(path, false, "other"), "no command \"other\"");
    server_stop(server);
    assert_holds(CALL(path, false, "echo", "a"), "is it running?");
}

static void malformed_requests_are_refused(void **state)
{
    static const char *const requests[] = {
        "echo a\n",
        "[]",
        "{\"command\":3}",
        "{\"command\":\"echo\",\"arguments\":[1]}",
        "{\"command\":\"echo\",\"arguments\":\"a\"}",
        "{\"command\":\"echo\"",
        "",
    };
    struct server *server = serve(path, 0);
    for (size_t i = 0; i < ARRAY_SIZE(requests); i++) {
        char answer[512] = "x";
        int descriptor = send_raw(requests[i]);
        shutdown(descriptor, SHUT_WR);
        assert_true(recv(descriptor, answer, sizeof answer - 1, MSG_WAITALL) > 0);
        assert_int_equal(answer[0], '\0');
        assert_holds(answer + 1, "{\"ok\":false,\"error\":\"bad request");
        close(descriptor);
    }
    server_stop(server);
}

static void stuck_clients_delay_neither_others_nor_the_stop(void **state)
{
    struct server *server = serve(path, 0);
    int silent = send_raw("{\"comm"), deaf = send_raw("{\"command\":\"flood\"}");
    close(send_raw("{\"command\":\"flood\"}"));
    char byte;
    assert_int_equal(read(deaf, &byte, 1), 1);
    assert_string_equal(CALL(path, false, "echo", "a"), "a\n");
    server_stop(server);
    close(silent);
    close(deaf);
}

static void only_a_dead_socket_is_replaced(void **state)
{
    struct listener first, second;
    struct stat status;
    mode_t mask = umask(0);
    assert_int_equal(socket_listen(path, 0, true, &first, &error), 0);
    umask(mask);
    assert_int_equal(stat(path, &status), 0);
    assert_int_equal(status.st_mode & 0777, 0600);
    assert_int_equal(socket_listen(path, 0, true, &second, &error), EADDRINUSE);
    assert_holds(error.text, "another daemon");

    close(first.descriptor);
    free(first.path);
    assert_int_equal(socket_listen(path, 0, true, &second, &error), 0);
    socket_unlisten(&second);

    fclose(fopen(path, "wx"));
    assert_int_equal(socket_listen(path, 0, true, &second, &error), EADDRINUSE);
    assert_holds(error.text, "not a socket");
    assert_int_equal(unlink(path), 0);
}

static void the_only_daemon_is_found_by_default(void **state)
{
    assert_holds(CALL(NULL, false, "echo", "a"), "no weftsm");
    struct server *first = serve(NULL, 0x11);
    assert_string_equal(CALL(NULL, false, "echo", "a"), "a\n");
    struct server *second = serve(NULL, 0x22), *twin = serve(NULL, 0x11);
    assert_holds(CALL(NULL, false, "echo", "a"), "several SMs");
    assert_holds(error.text, "0x0000000000000022.sock");
    assert_string_equal(CALL("0x22", false, "echo", "a"), "a\n");
    server_stop(first);
    server_stop(second);
    server_stop(twin);

    struct listener listener;
    chmod(folder, 0777);
    assert_int_equal(socket_listen(NULL, 0x11, true, &listener, &error), EPERM);
}

int main(void)
{
    if (!mkdtemp(folder))
        return 1;
    snprintf(path, sizeof path, "%s/control", folder);
    setenv("WEFT_RUN_DIR", folder, 1);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(answers_and_errors_reach_the_client),
        cmocka_unit_test(malformed_requests_are_refused),
        cmocka_unit_test(stuck_clients_delay_neither_others_nor_the_stop),
        cmocka_unit_test(only_a_dead_socket_is_replaced),
        cmocka_unit_test(the_only_daemon_is_found_by_default),
    };
    return cmocka_run_group_tests(tests, NULL, NULL) || rmdir(folder);
}
