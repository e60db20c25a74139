/*
 * The control socket's protocol. A client sends one line of JSON:
 *
 *     {"command": "path", "arguments": ["node1", "node2"], "format": "json"}
 *
 * It receives the answer as weftctl would print it, then a NUL byte, then {"ok": true} or
 * {"ok": false, "error": "..."}. An answer with no NUL was cut short.
 */
#pragma once

#include "core/control/access.h"
#include "core/control/command.h"
#include "core/control/socket.h"

struct server;

/* Runs a parsed request, on the client's own thread. Returns 0 or an errno. */
typedef int request_runner(struct request *request, struct error *error);

/* Takes over the listener. Each request gets `control` and a command from `commands`. */
struct server *server_start(struct listener listener, struct access_groups groups,
                            const struct command *commands, request_runner *run,
                            struct control *control);
/* Hangs up on every client, waits for their commands to return, and frees the server. */
void server_stop(struct server *server);

/* For a command that goes on: sends what it printed, and waits. False once the client is gone. */
bool server_linger(struct request *request, int milliseconds);
