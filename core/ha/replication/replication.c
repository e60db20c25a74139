/* Replication's thread, its sessions, and what it shows to the rest of the SM. */
#include <errno.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "core/base/thread.h"
#include "core/ha/replication/session.h"
#include "core/ha/store/kinds.h"

static void fill_with_secret(void *bytes, size_t size)
{
    if (getentropy(bytes, size))
        abort();
}

static void session_free(struct session *session)
{
    for (enum part part = 0; part < PART_COUNT; part++) {
        feed_clear(&session->feeds[part]);
        pull_clear(&session->pulls[part]);
    }
    free(session);
}

static int64_t session_turn(struct session *session)
{
    int64_t next = greeting_turn(session);
    for (enum part part = 0; part < PART_COUNT; part++) {
        int64_t feed_at = feed_turn(session, part), pull_at = pull_turn(session, part);
        next = MIN(next, MIN(feed_at, pull_at));
    }
    return next;
}

/* Sessions may be added whenever the lock is let go, but only this removes any. */
static int64_t take_turn(struct replication *replication)
{
    int64_t next = NEVER;
    for (size_t i = 0; i < replication->sessions.count; i++) {
        struct session *session = replication->sessions.items[i];
        if (session->is_over) {
            replication->sessions.items[i] =
                replication->sessions.items[--replication->sessions.count];
            pthread_mutex_unlock(&replication->lock);
            session_free(session);
            pthread_mutex_lock(&replication->lock);
            return 0;
        }
        int64_t due = session_turn(session);
        next = MIN(next, due);
    }
    return next;
}

static void run(void *context)
{
    struct replication *replication = context;
    pthread_mutex_lock(&replication->lock);
    while (!replication->is_stopping) {
        int64_t next = take_turn(replication);
        pthread_mutex_unlock(&replication->lock);
        thread_idle();
        wakeup_wait(&replication->wakeup, next);
        pthread_mutex_lock(&replication->lock);
    }
    pthread_mutex_unlock(&replication->lock);
}

struct replication *replication_new(struct identity *identity, struct sa *sa, struct store *store,
                                    struct wakeup *wakeup)
{
    struct replication *replication = NEW(struct replication);
    *replication =
        (struct replication){identity, sa, store, wakeup, .lock = PTHREAD_MUTEX_INITIALIZER};
    /* So that no frame of another run, or of another SM, passes for one of this run. */
    fill_with_secret(&replication->last_sequence, sizeof replication->last_sequence);
    replication->last_sequence /= 2;
    wakeup_init(&replication->wakeup);
    store_watch(store, &replication->wakeup);
    greetings_serve(replication);
    feeds_serve(replication);
    replication->thread = thread_start("replication", run, replication);
    return replication;
}

void replication_stop(struct replication *replication)
{
    pthread_mutex_lock(&replication->lock);
    struct thread *thread = replication->thread;
    replication->thread = NULL;
    replication->is_stopping = true;
    replication_announce(replication);
    pthread_mutex_unlock(&replication->lock);
    wakeup_signal(&replication->wakeup);
    thread_join(thread);
}

void replication_free(struct replication *replication)
{
    if (!replication)
        return;
    replication_drop_copy(replication);
    VECTOR_FOR_EACH(session, &replication->sessions)
        session_free(*session);
    VECTOR_FREE(&replication->sessions);
    shared_unref(replication->policy);
    shared_unref(replication->book_before_term);
    shared_unref(replication->may_have_led);
    shared_unref(replication->summary);
    wakeup_destroy(&replication->wakeup);
    free(replication);
}

static struct session *session_new(struct replication *replication)
{
    struct session *session = NEW(struct session);
    session->replication = replication;
    fill_with_secret(session->own_token, sizeof session->own_token);
    VECTOR_PUSH(&replication->sessions, session);
    return session;
}

/* False if nothing changed that the thread would act on. */
static bool follow_peer(struct replication *replication, const struct verified_sm *sm)
{
    struct session *session = session_find(replication, sm->port_guid);
    if (!session)
        session = session_new(replication);
    bool has_changed = session->sm.port_guid != sm->port_guid || session->sm.state != sm->state ||
                       session->sm.address.lid != sm->address.lid;
    if (has_changed)
        session->greeting = (struct backoff){0};
    /* Its polls were refused while we did not know its LID, and a greeting ends their backoff. */
    session->owes_greeting |=
        session->has_peer_token && sm->address.lid && session->sm.address.lid != sm->address.lid;
    has_changed |= session->sm.is_next != sm->is_next;
    session->sm = *sm;
    if (has_changed)
        pulls_hurry(session);
    return has_changed;
}

/*
 * Under the default SM_Key any host's root can pose as a standby, so a master takes orders only
 * from an SM that was a master, or that could have become one while we were not.
 */
static bool note_leader(struct replication *replication, const struct replication_view *view,
                        const struct verified_sm *sm, bool term_begins)
{
    if (view->role != SM_MASTER || guid_table_find(replication->may_have_led, sm->port_guid, NULL))
        return false;
    bool may_have_led = term_begins || sm->state == SM_MASTER ||
                        sm->port_guid == view->predecessor ||
                        book_knows_sm(replication->book_before_term, sm->port_guid);
    if (may_have_led)
        guid_table_put(&replication->may_have_led, sm->port_guid, 0);
    return may_have_led;
}

static bool is_in_view(const struct replication_view *view, uint64_t port_guid)
{
    for (size_t i = 0; i < view->peer_count; i++)
        if (view->peers[i].port_guid == port_guid)
            return true;
    return false;
}

void replication_set_view(struct replication *replication, const struct replication_view *view)
{
    pthread_mutex_lock(&replication->lock);
    bool is_new_role = replication->role != view->role || replication->is_next != view->is_next;
    bool has_changed = is_new_role || replication->policy != view->policy;
    bool term_begins = view->role == SM_MASTER && replication->role != SM_MASTER;
    replication->role = view->role;
    replication->is_next = view->is_next;
    replace_block(&replication->policy, shared_ref(view->policy));
    if (term_begins)
        replace_block(&replication->book_before_term, store_hold(replication->store, NULL));
    VECTOR_FOR_EACH(session, &replication->sessions) {
        if (is_new_role)
            pulls_hurry(*session);
        (*session)->is_over |= !is_in_view(view, (*session)->sm.port_guid);
        has_changed |= (*session)->is_over;
    }
    for (size_t i = 0; i < view->peer_count; i++) {
        has_changed |= follow_peer(replication, &view->peers[i]);
        has_changed |= note_leader(replication, view, &view->peers[i], term_begins);
    }
    if (has_changed) {
        wakeup_signal(&replication->wakeup);
        replication_announce(replication);
    }
    pthread_mutex_unlock(&replication->lock);
}

enum peer_kind replication_peer_kind(struct replication *replication, uint64_t port_guid)
{
    pthread_mutex_lock(&replication->lock);
    const struct session *session = session_find(replication, port_guid);
    enum peer_kind kind = session ? session->kind : PEER_UNKNOWN;
    pthread_mutex_unlock(&replication->lock);
    return kind;
}

/* The edition that another SM needs, or 0 if the administrator has never ordered anything. */
static uint64_t needed_edition(struct store *store)
{
    uint64_t edition;
    const struct order_book *book = store_hold(store, &edition);
    bool has_orders = book->count > book_count(book, KIND_SM);
    shared_unref(book);
    return has_orders ? edition : 0;
}

bool replication_peer_has_orders(struct replication *replication, uint64_t port_guid)
{
    uint64_t edition = needed_edition(replication->store);
    pthread_mutex_lock(&replication->lock);
    const struct session *session = session_find(replication, port_guid);
    bool has_orders = !edition || (session && feed_has_delivered(session, edition));
    pthread_mutex_unlock(&replication->lock);
    return has_orders;
}

/* The SM that should have this edition of the book and does not, or NULL. */
static struct session *find_lacking(const struct replication *replication, uint64_t edition)
{
    VECTOR_FOR_EACH(entry, &replication->sessions) {
        struct session *session = *entry;
        bool is_counterpart =
            replication->role == SM_MASTER ? session->sm.is_next : session->sm.state == SM_MASTER;
        if (edition && is_counterpart && !session->is_over && !feed_has_delivered(session, edition))
            return session;
    }
    return NULL;
}

int replication_await_orders(struct replication *replication, int64_t deadline, uint64_t *lacking)
{
    uint64_t edition = needed_edition(replication->store);
    struct waiter waiter;
    wakeup_init(&waiter.wakeup);
    pthread_mutex_lock(&replication->lock);
    LIST_INSERT_HEAD(&replication->waiters, &waiter, link);
    struct session *session = find_lacking(replication, edition);
    /* A greeting ends the other's rest between polls. */
    if (session && session->has_peer_token && replication->role != SM_MASTER) {
        session->owes_greeting = true;
        wakeup_signal(&replication->wakeup);
    }
    while ((session = find_lacking(replication, edition)) && session->kind != PEER_FOREIGN &&
           !replication->is_stopping && clock_now() < deadline) {
        pthread_mutex_unlock(&replication->lock);
        wakeup_wait(&waiter.wakeup, deadline);
        pthread_mutex_lock(&replication->lock);
    }
    *lacking = session ? session->sm.port_guid : 0;
    LIST_REMOVE(&waiter, link);
    pthread_mutex_unlock(&replication->lock);
    wakeup_destroy(&waiter.wakeup);
    return *lacking ? EHOSTUNREACH : 0;
}

/* The end of a hold is worked out from the clock each time, and so wavers a little. */
static bool says_the_same(const struct summary *a, const struct summary *b)
{
    bool is_same = a && a->subnet_up == b->subnet_up && a->hold_count == b->hold_count &&
                   a->table_work.began == b->table_work.began &&
                   a->table_work.ended_in == b->table_work.ended_in &&
                   a->orders_in_force.revision == b->orders_in_force.revision;
    for (size_t i = 0; is_same && i < a->hold_count; i++)
        is_same = a->holds[i].guid == b->holds[i].guid && a->holds[i].port == b->holds[i].port &&
                  a->holds[i].flaps == b->holds[i].flaps &&
                  llabs(a->holds[i].until - b->holds[i].until) < SECOND;
    return is_same;
}

void replication_set_summary(struct replication *replication, struct summary *summary)
{
    pthread_mutex_lock(&replication->lock);
    if (!says_the_same(replication->summary, summary)) {
        gethostname(summary->host, sizeof summary->host - 1);
        replace_block(&replication->summary, shared_ref(summary));
    }
    pthread_mutex_unlock(&replication->lock);
    shared_unref(summary);
}
