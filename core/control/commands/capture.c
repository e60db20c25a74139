/* weftctl capture: a pcap file of the MADs that pass from now on. */
#include <errno.h>
#include <inttypes.h>

#include "core/control/capture/hex.h"
#include "core/control/capture/tap.h"
#include "core/control/commands/commands.h"
#include "core/control/server.h"
#include "core/control/state.h"
#include "core/policy/policy.h"

enum { SEND_INTERVAL_MS = 20 };

int command_capture(struct request *request, struct error *error)
{
    const struct control_settings *settings = &request->control->settings;
    const char *size_text = request_option(request, "size"),
               *seconds_text = request_option(request, "seconds");
    uint64_t megabytes = settings->policy->options.capture_size, seconds = UINT32_MAX;
    if ((size_text && parse_number(size_text, "--size", 1, UINT16_MAX, &megabytes, error)) ||
        (seconds_text && parse_number(seconds_text, "--seconds", 1, UINT32_MAX, &seconds, error)))
        return EINVAL;

    /* A long capture must not keep an old map alive. */
    shared_unref(request->map);
    request->map = NULL;
    int64_t end = clock_now() + (int64_t)seconds * SECOND;
    struct capture *capture = capture_begin(settings->transport, megabytes << 20);
    bool is_connected = true;
    while (capture_drain(capture, hex_write, request->out) && is_connected && clock_now() < end)
        is_connected = server_linger(request, SEND_INTERVAL_MS);
    uint64_t missed = capture_end(capture);
    if (missed)
        return error_set(error, ENOBUFS,
                         "the capture lacks %" PRIu64 " MADs, because it was read too slowly",
                         missed);
    return is_connected ? 0 : error_set(error, ECANCELED, "the SM is stopping");
}
