/*
 * A job's value has one fact on each line. Times are in seconds since 1970, and ports are GUIDs.
 * A job has either its hosts and their rings, or flows with weights:
 *
 *     added 1767355200
 *     expires 1767358800
 *     hosts gpu[001-003]
 *     ring 2c90300001501 2c90300001601 2c90300001701
 *     flow 2c90300001501 2c90300001601 0.25
 */
#include "core/ha/store/job_text.h"

#include <inttypes.h>
#include <string.h>

/* Each job that ends leaves a tombstone. Past this many, one for the whole kind replaces them. */
enum { MOST_TOMBSTONES = 256 };

typedef VECTOR(struct job_flow) flow_list;

static char *print_job(const struct cluster_job *job)
{
    char *text;
    size_t size;
    FILE *out = open_memstream(&text, &size);
    fprintf(out, "added %jd\nexpires %jd", (intmax_t)job->added_at, (intmax_t)job->expires_at);
    if (job->hosts)
        fprintf(out, "\nhosts %s", job->hosts);
    FOR_EACH_FLOW(flow, job)
        if (job->hosts)
            fprintf(out, "%s %" PRIx64,
                    flow == job->flows || flow->ring != flow[-1].ring ? "\nring" : "", flow->from);
        else
            fprintf(out, "\nflow %" PRIx64 " %" PRIx64 " %.9g", flow->from, flow->to, flow->weight);
    fclose(out);
    return text;
}

static void read_ring(char *text, flow_list *flows)
{
    size_t first = flows->count;
    uint32_t ring = first ? flows->items[first - 1].ring + 1 : 0;
    for (uint64_t guid; (guid = strtoull(text, &text, 16));)
        VECTOR_PUSH(flows, (struct job_flow){.from = guid, .weight = 1, .ring = ring});
    for (size_t i = first; i < flows->count; i++)
        flows->items[i].to = flows->items[i + 1 < flows->count ? i + 1 : first].from;
}

static void read_flow(char *text, flow_list *flows)
{
    struct job_flow flow = {.ring = flows->count ? flows->items[flows->count - 1].ring : 0};
    flow.from = strtoull(text, &text, 16);
    flow.to = strtoull(text, &text, 16);
    flow.weight = strtof(text, NULL);
    if (flow.from && flow.to && flow.weight > 0 && flow.weight <= 1)
        VECTOR_PUSH(flows, flow);
}

/* Lines that it does not know are a later release's. */
static struct cluster_job *read_job(const struct standing_order *order)
{
    char *copy = xstrdup(order->value), *hosts = NULL;
    flow_list flows = {0};
    time_t added_at = 0, expires_at = 0;
    for (char *rest = copy, *line; (line = strsep(&rest, "\n"));) {
        const char *word = strsep(&line, " ");
        if (line && !strcmp(word, "ring"))
            read_ring(line, &flows);
        else if (line && !strcmp(word, "flow"))
            read_flow(line, &flows);
        else if (line && !strcmp(word, "hosts"))
            hosts = line;
        else if (line && !strcmp(word, "added"))
            added_at = strtoul(line, NULL, 10) & INT64_MAX;
        else if (line && !strcmp(word, "expires"))
            expires_at = strtoul(line, NULL, 10) & INT64_MAX;
    }
    struct cluster_job *job = job_new(order->key, flows.items, flows.count);
    job->revision = order->revision;
    job->hosts = hosts ? xstrdup(hosts) : NULL;
    job->added_at = added_at;
    job->expires_at = expires_at;
    VECTOR_FREE(&flows);
    free(copy);
    return job;
}

const struct jobs *book_jobs(const struct order_book *book, const struct jobs *known, time_t now)
{
    VECTOR(const struct cluster_job *) running = {0};
    FOR_EACH_ORDER(order, book, KIND_JOB) {
        const struct cluster_job *job = jobs_find(known, order->key);
        job = job && job->revision == order->revision ? shared_ref(job) : read_job(order);
        if (job->expires_at && job->expires_at <= now)
            shared_unref(job);
        else
            VECTOR_PUSH(&running, job);
    }
    const struct jobs *jobs = jobs_new(running.items, running.count);
    VECTOR_FOR_EACH(job, &running)
        shared_unref(*job);
    VECTOR_FREE(&running);
    return jobs;
}

static size_t count_tombstones(const struct order_book *book)
{
    size_t count = 0;
    for (size_t i = 0; i < book->count; i++)
        count += !book->orders[i].value && !strcmp(book->orders[i].kind, KIND_JOB);
    return count;
}

const struct order_book *book_with_job(const struct order_book *book, const struct jobs *running,
                                       const char *name, const struct cluster_job *job)
{
    VECTOR(struct amendment) list = {0};
    char *value = job ? print_job(job) : NULL;
    bool starts_afresh = count_tombstones(book) >= MOST_TOMBSTONES;
    if (starts_afresh)
        VECTOR_PUSH(&list, (struct amendment){KIND_JOB, "", NULL, false});
    FOR_EACH_ORDER(order, book, KIND_JOB) {
        bool is_running = jobs_find(running, order->key);
        if (strcmp(order->key, name) != 0 && is_running == starts_afresh)
            VECTOR_PUSH(&list, (struct amendment){KIND_JOB, order->key,
                                                  is_running ? order->value : NULL, false});
    }
    VECTOR_PUSH(&list, (struct amendment){KIND_JOB, name, value, false});
    const struct order_book *amended = book_amend(book, list.items, list.count);
    VECTOR_FREE(&list);
    free(value);
    return amended;
}
