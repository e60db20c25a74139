#include "core/control/commands/job/queue.h"

#include <errno.h>
#include <string.h>

#include "core/base/file.h"
#include "core/base/text.h"

typedef VECTOR(char *) word_list;

struct queue {
    const struct host_index *index;
    size_t columns, name_column, hosts_column; /* of the heading; no columns without one */
    VECTOR(const struct cluster_job *) jobs;
    struct guid_table *names;
    size_t flow_count;
};

static word_list split(char *line)
{
    word_list words = {0};
    for (char *rest, *word; (word = strtok_r(words.count ? NULL : line, " \t|", &rest));)
        VECTOR_PUSH(&words, word);
    return words;
}

static bool read_heading(struct queue *queue, const word_list *words)
{
    size_t name = 0, hosts = words->count;
    for (size_t i = words->count; i-- > 0;) {
        name = strcmp(words->items[i], "JOBID") ? name : i;
        hosts = text_starts_with(words->items[i], "NODELIST") ? i : hosts;
    }
    if (hosts == words->count)
        return false;
    queue->columns = words->count;
    queue->name_column = name;
    queue->hosts_column = hosts;
    return true;
}

static int add_job(struct queue *queue, const char *name, const char *hosts, struct error *error)
{
    if (!strpbrk(hosts, ",["))
        return 0;
    if (job_check_name(name, error))
        return EINVAL;
    if (guid_table_find(queue->names, text_hash(name), NULL))
        return error_set(
            error, EINVAL,
            "there are two jobs called %s; squeue -o \"%%i %%N\" gives each its number", name);
    guid_table_put(&queue->names, text_hash(name), 0);
    struct cluster_job *job;
    if (job_from_hosts(queue->index, name, hosts, &job, error))
        return EINVAL;
    VECTOR_PUSH(&queue->jobs, job);
    queue->flow_count += job->flow_count;
    return jobs_check_size(queue->jobs.count, queue->flow_count, error);
}

/* A job that waits has no hosts, or in their place a reason in brackets. A name may have spaces. */
static int read_line(struct queue *queue, char *line, struct error *error)
{
    bool is_skipped = !*line || *line == '#' || line[strlen(line) - 1] == ')' ||
                      text_starts_with(line, "CLUSTER:");
    word_list words = split(line);
    int code = 0;
    if (!read_heading(queue, &words) && !is_skipped && words.count > 1 &&
        words.count >= queue->columns) {
        size_t after_hosts = queue->columns ? queue->columns - 1 - queue->hosts_column : 0;
        const char *hosts = words.items[words.count - 1 - after_hosts];
        code = *hosts == '(' ? 0 : add_job(queue, words.items[queue->name_column], hosts, error);
    }
    VECTOR_FREE(&words);
    return code;
}

int queue_read(const struct host_index *index, const char *path, char *text,
               const struct jobs **jobs, struct error *error)
{
    struct queue queue = {.index = index};
    struct lines lines = {.path = path, .rest = text};
    struct error problem;
    int code = 0;
    for (char *line; !code && (line = lines_next(&lines));)
        if (read_line(&queue, line, &problem))
            code = lines_error(&lines, error, "%s", problem.text);
    if (!code && !queue.jobs.count)
        code = error_set(error, EINVAL,
                         "%s has no running job on two or more hosts; expected the output of "
                         "squeue, or lines of NAME HOSTS",
                         path);
    *jobs = code ? NULL : jobs_new(queue.jobs.items, queue.jobs.count);
    VECTOR_FOR_EACH(job, &queue.jobs)
        shared_unref(*job);
    VECTOR_FREE(&queue.jobs);
    shared_unref(queue.names);
    return code;
}
