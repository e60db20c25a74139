#include "core/sweep/report.h"

#include <inttypes.h>
#include <stdio.h>

#include "core/base/journal.h"
#include "core/sweep/subnet.h"
#include "routing/routes.h"

#define PROGRESS_INTERVAL (2 * SECOND)

const char *sweep_phase_name(enum sweep_phase phase)
{
    static const char *const names[PHASE_COUNT] = {"discover", "partitions", "LIDs",
                                                   "route",    "tables",     "links"};
    return names[phase];
}

static struct smp_stats count_smps(const struct subnet *subnet)
{
    struct smp_stats smps;
    poller_read_stats(subnet->identity->pipeline->poller, &smps);
    return smps;
}

static uint64_t generation_of(const struct subnet *subnet)
{
    return subnet->published ? subnet->published->generation : 0;
}

void sweep_meter_begin(struct sweep_meter *meter, const struct subnet *subnet, bool is_routine,
                       const char *cause)
{
    if (meter->is_running && (is_routine || !meter->is_routine))
        return;
    if (!meter->is_running) {
        meter->report = (struct sweep_report){0};
        meter->began = meter->phase_began = clock_now();
        meter->progress_at = meter->began + SECOND;
        meter->smps_before = count_smps(subnet);
        meter->sets_before = subnet->sets;
        meter->blocks_before = subnet->lft_blocks;
        meter->generation_before = generation_of(subnet);
    }
    meter->is_running = true;
    meter->is_routine = is_routine;
    snprintf(meter->report.cause, sizeof meter->report.cause, "%s", cause);
}

void sweep_meter_enter(struct sweep_meter *meter, const struct subnet *subnet,
                       enum sweep_phase phase, bool is_first)
{
    int64_t now = clock_now();
    meter->report.phases[meter->phase] += now - meter->phase_began;
    meter->phase = phase;
    meter->phase_began = now;
    if (!is_first || now < meter->progress_at)
        return;
    struct smp_stats smps = count_smps(subnet);
    log_info("first sweep, phase %s: %zu nodes found, %" PRIu64 " SMPs sent",
             sweep_phase_name(phase), guid_table_count(subnet->draft->node_guids),
             smps.gets + smps.sets - meter->smps_before.gets - meter->smps_before.sets);
    meter->progress_at = now + PROGRESS_INTERVAL;
}

static void describe_costs(const struct sweep_report *report, char *text, size_t size)
{
    int length = snprintf(text, size, "%.1f ms (", clock_ms(report->duration));
    for (enum sweep_phase phase = 0; phase < PHASE_COUNT; phase++)
        length += snprintf(text + length, size - length, "%s%s %.1f", phase ? ", " : "",
                           sweep_phase_name(phase), clock_ms(report->phases[phase]));
    snprintf(text + length, size - length,
             "), %" PRIu64 " Gets, %" PRIu64 " Sets, %" PRIu64 " table blocks", report->gets,
             report->sets, report->lft_blocks);
}

static void announce(const struct sweep_meter *meter, const struct subnet *subnet)
{
    char costs[512];
    describe_costs(&meter->report, costs, sizeof costs);
    if (!meter->is_full) {
        journal_add(LEVEL_INFO, "reconciled", 0, 0, "in order after %s: %s", meter->report.cause,
                    costs);
        return;
    }
    struct map_counts counts = map_count(subnet->published);
    /* Standard output belongs to a dry run's verdict. */
    journal_add(subnet->dry_run ? LEVEL_INFO : LEVEL_SYSTEM, "subnet-up", 0, 0,
                "%s: %u switches, %u adapters, %u routers, %u LIDs, %u of %u links Active, %u "
                "ports left out; routed by %s; %s",
                subnet->dry_run ? "dry run complete" : "SUBNET UP", counts.switches, counts.cas,
                counts.routers, counts.lids, counts.active_links, counts.links,
                counts.excluded_ports, subnet->published->routes->engine, costs);
}

bool sweep_meter_end(struct sweep_meter *meter, const struct subnet *subnet)
{
    struct sweep_report *report = &meter->report;
    struct smp_stats smps = count_smps(subnet);
    sweep_meter_enter(meter, subnet, PHASE_DISCOVER, false);
    report->duration = clock_now() - meter->began;
    report->gets = smps.gets - meter->smps_before.gets;
    report->sets = smps.sets - meter->smps_before.sets;
    report->lft_blocks = subnet->lft_blocks - meter->blocks_before;
    clock_gettime(CLOCK_REALTIME, &report->ended);

    bool is_told = meter->is_full || subnet->sets != meter->sets_before;
    bool counts = is_told || generation_of(subnet) != meter->generation_before;
    if (is_told)
        announce(meter, subnet);
    if (counts) {
        meter->last = *report;
        meter->sweeps++;
    }
    meter->is_running = meter->is_full = false;
    return counts;
}
