#include "core/control/view.h"

#include "core/control/values.h"

struct view view_hold(struct sm *sm)
{
    struct sm_status status;
    sm_read_status(sm, &status);
    if (status.state != SM_STANDBY)
        return (struct view){.map = map_hold(sm_maps(sm))};
    struct view view = {.is_standby = true, .copy = replication_hold_copy(sm_replication(sm))};
    if (!view.copy.current_at ||
        (status.master_guid && status.master_guid != view.copy.master_guid))
        master_copy_release(&view.copy);
    view.map = shared_ref(view.copy.map);
    const struct map *own = map_hold(sm_maps(sm));
    if (own && map_find_port(own, status.master_guid).node)
        view.master = port_name(own, map_find_port(own, status.master_guid));
    shared_unref(own);
    return view;
}

void view_release(struct view *view)
{
    shared_unref(view->map);
    master_copy_release(&view->copy);
}

int64_t view_age(const struct view *view)
{
    return clock_now() - view->copy.current_at;
}

char *view_describe(const struct view *view)
{
    if (!view->is_standby)
        return NULL;
    if (!view->map)
        return xasprintf("this SM is a standby with no copy of the master's view, which only the "
                         "next in line to a Weft master has%s%s",
                         view->master.text[0] ? "; the master is at " : "", view->master.text);
    return xasprintf("this is the view of the master on %s, as of %s ago", view->copy.summary->host,
                     duration_text(view_age(view)).text);
}
