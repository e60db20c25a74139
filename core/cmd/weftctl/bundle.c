/*
 * weftctl bundle: packs what a bug report needs. It takes only what is listed here, so never the
 * options file, the SA database or the state folder, which hold keys. A part that cannot be had is
 * noted and skipped.
 */
#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <limits.h>
#include <regex.h>
#include <spawn.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "core/cmd/weftctl/local.h"
#include "core/control/client.h"
#include "core/control/commands/options.h"
#include "core/control/output.h"
#include "core/policy/policy.h"

#define FOLDER_NAME "weft-bundle"

enum { TEXT_SIZE_LIMIT = 32 << 20, MOST_WORDS = 3 };

static const struct question {
    const char *file, *words[MOST_WORDS];
} questions[] = {
    {"status.txt", {"status", "--all"}},
    {"events.txt", {"events", "--last", "100000"}},
    {"sms.txt", {"sms"}},
    {"stats.txt", {"stats"}},
    {"metrics.txt", {"metrics"}},
    {"errors.txt", {"errors"}},
    {"groups.txt", {"groups"}},
    {"partitions.txt", {"partition", "list"}},
    {"fabric.json", {"dump", "--tables"}},
};

static const char *const policy_files[] = {
    "partition_config_file",
    "qos_policy_file",
    "prefix_routes_file",
    "node_name_map_name",
    "root_guid_file",
    "cn_guid_file",
    "io_guid_file",
    "ids_guid_file",
    "guid_routing_order_file",
    "hop_weights_file",
    "port_search_ordering_file",
    "port_prof_ignore_file",
    "torus_config",
};

static const char host_files[] =
    "{/etc/os-release,/proc/version,/sys/class/infiniband_mad/abi_version,/sys/class/infiniband/*/"
    "{board_id,fw_ver,hca_type,node_desc,ports/*/{cap_mask,lid,link_layer,phys_state,rate,sm_lid,"
    "state}}}";

struct bundle {
    char parent[PATH_MAX];
    int folder;
    FILE *notes;
    regex_t key_name;
};

static FILE *create(const struct bundle *bundle, const char *name)
{
    int descriptor = openat(bundle->folder, name, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    return descriptor < 0 ? NULL : fdopen(descriptor, "w");
}

/* A message may quote a mistyped key, so every number after the name of a key is struck out. */
static void strike_keys(const struct bundle *bundle, char *line)
{
    regmatch_t match;
    if (regexec(&bundle->key_name, line, 1, &match, 0) != 0)
        return;
    bool is_number = false;
    for (char *at = line + match.rm_eo; *at; at++) {
        is_number = isdigit((uint8_t)*at) || (is_number && isalnum((uint8_t)*at));
        if (is_number)
            *at = '*';
    }
}

/* Both close `in`, and return 0 or an errno. */
static int add_text(const struct bundle *bundle, const char *name, FILE *in)
{
    FILE *out = create(bundle, name);
    char *line = NULL;
    for (size_t capacity = 0; out && getline(&line, &capacity, in) >= 0;) {
        strike_keys(bundle, line);
        fputs(line, out);
    }
    int code = !out || (ferror(in) | ferror(out) | fclose(out)) ? errno : 0;
    free(line);
    fclose(in);
    return code;
}

static int add_bytes(const struct bundle *bundle, const char *name, FILE *in)
{
    FILE *out = create(bundle, name);
    char buffer[1 << 16];
    for (size_t size; out && (size = fread(buffer, 1, sizeof buffer, in));)
        fwrite(buffer, 1, size, out);
    int code = !out || (ferror(in) | ferror(out) | fclose(out)) ? errno : 0;
    fclose(in);
    return code;
}

static void note(const struct bundle *bundle, const char *name, const char *outcome)
{
    char *line = xasprintf("%s: %s\n", name, outcome);
    strike_keys(bundle, line);
    fputs(line, bundle->notes);
    free(line);
}

/* Of a long text only the end is kept, from the start of a line. */
static void add_file(const struct bundle *bundle, const char *name, const char *path, bool is_text)
{
    struct stat status = {0};
    if (*path != '/' || (stat(path, &status) < 0 ? errno == ENOENT : !S_ISREG(status.st_mode)))
        return;
    FILE *in = fopen(path, "re");
    if (in && is_text && status.st_size > TEXT_SIZE_LIMIT && !fseek(in, -TEXT_SIZE_LIMIT, SEEK_END))
        for (int letter = 0; letter != '\n' && letter != EOF;)
            letter = getc(in);
    int code = !in ? errno : is_text ? add_text(bundle, name, in) : add_bytes(bundle, name, in);
    note(bundle, name, code ? strerror(code) : path);
}

/* The file that an option names, and the one before it, if it has been rotated. */
static void add_series(const struct bundle *bundle, const char *name, const char *path,
                       bool is_text)
{
    char *older_name = xasprintf("%s.1", name), *older_path = xasprintf("%s.1", path);
    add_file(bundle, name, path, is_text);
    add_file(bundle, older_name, older_path, is_text);
    free(older_name);
    free(older_path);
}

static void add_named_files(const struct bundle *bundle, const json_t *options)
{
    add_series(bundle, "weftsm.log", member_text(options, "log_file"), true);
    add_series(bundle, "capture.pcap", member_text(options, "capture"), false);
    for (size_t i = 0; i < ARRAY_SIZE(policy_files); i++)
        add_file(bundle, policy_files[i], member_text(options, policy_files[i]), true);
}

/* A file that holds the answer, or NULL. */
static FILE *ask(const struct request *request, const char *const *words, bool json,
                 struct error *error)
{
    size_t count = 1;
    while (count < MOST_WORDS && words[count])
        count++;
    FILE *answer = tmpfile();
    if (!answer) {
        error_set(error, errno, "cannot make a temporary file: %s", strerror(errno));
    } else if (client_call(request->control_path, words, count, NULL, json, answer, error)) {
        fclose(answer);
        return NULL;
    } else {
        rewind(answer);
    }
    return answer;
}

static void add_answers(const struct bundle *bundle, const struct request *request)
{
    for (const struct question *it = questions; it < questions + ARRAY_SIZE(questions); it++) {
        struct error error;
        FILE *answer = ask(request, it->words, false, &error);
        /* Striking numbers out of JSON would break it, and the dump holds no keys. */
        bool is_text = !strstr(it->file, ".json");
        int code = !answer ? 0 : (is_text ? add_text : add_bytes)(bundle, it->file, answer);
        note(bundle, it->file, !answer ? error.text : code ? strerror(code) : "from the daemon");
    }
}

static void describe_host(FILE *out)
{
    glob_t found = {0};
    glob(host_files, GLOB_BRACE, NULL, &found);
    for (size_t i = 0; i < found.gl_pathc; i++) {
        FILE *in = fopen(found.gl_pathv[i], "re");
        if (!in)
            continue;
        for (char line[512]; fgets(line, sizeof line, in);)
            fprintf(out, "%s: %s", found.gl_pathv[i], line);
        fclose(in);
    }
    globfree(&found);
}

static int run_tar(const struct bundle *bundle, const char *path, struct error *error)
{
    const char *words[] = {"tar",          "--create",       "--gzip",    "--file=-", "--directory",
                           bundle->parent, "--remove-files", FOLDER_NAME, NULL};
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, path, O_WRONLY | O_CREAT | O_TRUNC,
                                     0600);
    pid_t tar;
    int status = 0, code = posix_spawnp(&tar, "tar", &actions, NULL, (char **)words, environ);
    posix_spawn_file_actions_destroy(&actions);
    if (code || waitpid(tar, &status, 0) < 0 || status)
        return error_set(error, EIO, "cannot pack %s with tar: %s; its parts are in %s", path,
                         code ? strerror(code) : "it failed", bundle->parent);
    rmdir(bundle->parent);
    return 0;
}

static int open_bundle(struct bundle *bundle, struct error *error)
{
    const char *temporary = getenv("TMPDIR");
    snprintf(bundle->parent, sizeof bundle->parent, "%s/weftctl.XXXXXX",
             temporary && *temporary ? temporary : P_tmpdir);
    bool is_made = mkdtemp(bundle->parent);
    char *folder = xasprintf("%s/" FOLDER_NAME, bundle->parent);
    is_made = is_made && mkdir(folder, 0700) == 0;
    bundle->folder = is_made ? open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC) : -1;
    bundle->notes = is_made ? create(bundle, "contents.txt") : NULL;
    int code = errno;
    free(folder);
    if (!bundle->notes)
        return error_set(error, code, "cannot write in %s: %s", bundle->parent, strerror(code));
    regcomp(&bundle->key_name, "\\<((m|sm|sa|cc|vs|n2n)_?key|[a-z_]*_seed)\\>",
            REG_EXTENDED | REG_ICASE);
    return 0;
}

/* Those of the daemon; or, since it may have died, those of the flags that follow FILE. */
static json_t *find_options(struct request *request, struct error *error)
{
    if (request->arguments.count == 1) {
        struct error cause;
        FILE *answer = ask(request, (const char *[]){"options", NULL}, true, &cause);
        json_t *options = answer ? json_loadf(answer, 0, NULL) : NULL;
        if (answer)
            fclose(answer);
        if (!options)
            error_set(error, ENOTCONN, "%s; to do without it, add weftsm's flags, such as -f LOG",
                      answer ? "weftsm's answer is damaged" : cause.text);
        return options;
    }
    VECTOR_PUSH(&request->arguments, NULL);
    const struct policy *policy = policy_from_flags(request->arguments.items + 1, error);
    json_t *options = policy ? describe_options(&policy->options) : NULL;
    shared_unref(policy);
    return options;
}

int command_bundle(struct request *request, struct error *error)
{
    const char *path = request_argument(request, 0);
    if (*path == '-')
        return error_set(error, EINVAL, "the file to write comes first, such as weft.tar.gz");
    bool has_daemon = request->arguments.count == 1;
    struct bundle bundle;
    json_t *options = find_options(request, error);
    if (!options || open_bundle(&bundle, error)) {
        json_decref(options);
        return !options && has_daemon ? ENOTCONN : EINVAL;
    }
    fputs("weftctl " WEFT_VERSION "\n\n", bundle.notes);
    describe_host(bundle.notes);
    fputs("\nOptions:\n", bundle.notes);
    json_dumpf(options, bundle.notes, JSON_INDENT(1));
    fputs("\n\nFiles:\n", bundle.notes);
    if (has_daemon)
        add_answers(&bundle, request);
    add_named_files(&bundle, options);
    json_decref(options);
    regfree(&bundle.key_name);
    fclose(bundle.notes);
    close(bundle.folder);
    return run_tar(&bundle, path, error) ? EIO
                                         : reply_value(request, "bundle", json_text("%s", path));
}
