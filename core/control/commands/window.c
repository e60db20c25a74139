#include "core/control/commands/window.h"

#include <errno.h>
#include <sys/param.h>

int request_window(const struct request *request, struct window *window, struct error *error)
{
    const char *since = request_option(request, "since"), *until = request_option(request, "until");
    int64_t now = wall_now();
    *window = (struct window){0, now, since || until};
    if ((since && parse_time(since, "--since", now, &window->since, error)) ||
        (until && parse_time(until, "--until", now, &window->until, error)))
        return EINVAL;
    if (window->since > window->until)
        return error_set(error, EINVAL, "--since, which is %s, comes after %s, which is %s",
                         wall_text(window->since).text, until ? "--until" : "now",
                         wall_text(window->until).text);
    window->since = MAX(window->since, 0);
    window->until = MAX(window->until, 0);
    return 0;
}
