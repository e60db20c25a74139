/*
 * Preloaded into any libibumad program, this counts the SMP requests that it sends. The counts are
 * kept in the file that $SMP_COUNTS names, where a script can read them while the program runs.
 */
#include <dlfcn.h>
#include <endian.h>
#include <fcntl.h>
#include <infiniband/umad.h>
#include <infiniband/umad_sm.h>
#include <infiniband/umad_types.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

static struct {
    _Atomic int64_t sent, sets, lft_sets;
    _Atomic int64_t last_sent, last_lft_set; /* microseconds since the epoch */
    _Atomic int64_t longest_pause; /* between two SMPs, up to the first LFT Set: the routing time */
} * counts;

static __typeof__(umad_send) *real_send;

static void open_counts(void)
{
    const char *path = getenv("SMP_COUNTS");
    int file = path ? openat(AT_FDCWD, path, O_RDWR | O_CREAT | O_TRUNC, 0644) : -1;
    counts = mmap(NULL, sizeof *counts, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    if (counts == MAP_FAILED || ftruncate(file, sizeof *counts)) {
        perror("SMP_COUNTS");
        abort();
    }
    real_send = dlsym(RTLD_NEXT, "umad_send");
}

static void count(const struct umad_hdr *mad)
{
    struct timespec time;
    clock_gettime(CLOCK_REALTIME, &time);
    int64_t now = time.tv_sec * 1000000 + time.tv_nsec / 1000;
    int64_t pause = now - counts->last_sent;
    if (counts->sent++ && !counts->lft_sets && pause > counts->longest_pause)
        counts->longest_pause = pause;
    counts->last_sent = now;
    if (mad->method != UMAD_METHOD_SET)
        return;
    counts->sets++;
    if (be16toh(mad->attr_id) == UMAD_SM_ATTR_LINEAR_FT) {
        counts->lft_sets++;
        counts->last_lft_set = now;
    }
}

int umad_send(int portid, int agentid, void *umad, int length, int timeout_ms, int retries)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, open_counts);
    const struct umad_hdr *mad = umad_get_mad(umad);
    if ((mad->mgmt_class == UMAD_CLASS_SUBN_LID_ROUTED ||
         mad->mgmt_class == UMAD_CLASS_SUBN_DIRECTED_ROUTE) &&
        (mad->method == UMAD_METHOD_GET || mad->method == UMAD_METHOD_SET))
        count(mad);
    return real_send(portid, agentid, umad, length, timeout_ms, retries);
}
