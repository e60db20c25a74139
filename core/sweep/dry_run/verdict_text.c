#include "core/sweep/dry_run/verdict_text.h"

#include <string.h>

#include "core/policy/findings.h"

static const struct {
    const char *verdict, *headline;
} headlines[] = {
    {"disruptive", "DISRUPTIVE. Starting weftsm with these settings would interrupt traffic."},
    {"review", "REVIEW. No link, LID or P_Key in use would be lost, but read what follows first."},
    {"safe", "SAFE. Starting weftsm would not disturb running traffic."},
    {"no-change", "NO CHANGE. The subnet is already as weftsm would have it."},
};

static const struct row {
    const char *member, *label, *advice;
    bool is_always_shown;
} rows[] = {
    {"links_bounced", "Links that would bounce",
     "Match the max_op_vls keys and max_neighbor_mtu to the links, or choose a quiet time.", true},
    {"lids_changed", "LIDs that would change",
     "Check lmc, reassign_lids, honor_guid2lid_file and master_sm_lid.", true},
    {"gids_changed", "GIDs that would change", "Check subnet_prefix.", false},
    {"keys_removed", "P_Keys that would be removed",
     "Check the partition file and virt_enabled. SELF means this host's port.", true},
    {"keys_added", "P_Keys that would be added", "Check that these hosts may share a partition.",
     false},
    {"m_keys_changed", "M_Keys that would change", "Other SMs and tools need the same m_key.",
     false},
    {"routes_moved", "Routes between hosts that would move",
     "Packets on their way may be reordered. The log above says why, if the routes are unsound.",
     true},
    {"features_lost", "Features that would be lost", NULL, true},
    {"ports_left_out", "Ports that would be left out",
     "What is behind them could not be judged. If they are healthy, check m_key.", false},
};

static json_int_t number_of(const json_t *object, const char *member)
{
    return json_integer_value(json_object_get(object, member));
}

static void print_lines(const json_t *lines, const char *indent, FILE *out)
{
    for (size_t i = 0; i < json_array_size(lines); i++)
        fprintf(out, "%s%s\n", indent, json_string_value(json_array_get(lines, i)));
}

static void print_count(const struct row *row, const json_t *tally, FILE *out)
{
    if (!row->is_always_shown && !number_of(tally, "count"))
        return;
    fprintf(out, "  %-38s %lld", row->label, number_of(tally, "count"));
    if (number_of(tally, "of"))
        fprintf(out, " of %lld", number_of(tally, "of"));
    fputc('\n', out);
}

static void print_examples(const struct row *row, const json_t *tally, FILE *out)
{
    const json_t *examples = json_object_get(tally, "examples");
    json_int_t count = number_of(tally, "count"), shown = (json_int_t)json_array_size(examples);
    if (!count)
        return;
    fprintf(out, "\n%s:\n", row->label);
    print_lines(examples, "  ", out);
    if (shown && count > shown)
        fprintf(out, "  and %lld more.\n", count - shown);
    if (row->advice)
        fprintf(out, "  %s\n", row->advice);
}

static void print_totals(const json_t *verdict, FILE *out)
{
    json_int_t changes = number_of(verdict, "changes");
    json_int_t brought_up = number_of(verdict, "ports_brought_up");
    json_int_t rewritten = number_of(verdict, "tables_rewritten");
    json_int_t reregistered = number_of(verdict, "ports_reregistered");
    if (changes)
        fprintf(out, "weftsm would make %lld change%s.%s\n", changes, changes == 1 ? "" : "s",
                json_object_get(verdict, "details") ? "" : " --details lists every one.");
    else
        fputs("weftsm would change nothing.\n", out);
    if (brought_up)
        fprintf(out, "It would bring %lld ports up.\n", brought_up);
    if (rewritten)
        fprintf(out,
                "It would write %lld switch table%s back unchanged, to end any adaptive routing.\n",
                rewritten, rewritten == 1 ? "" : "s");
    if (reregistered)
        fprintf(out,
                "As any new master does, it would ask %lld ports to register with the SA again.\n",
                reregistered);
}

void dry_run_print_verdict(const json_t *verdict, FILE *out)
{
    int kind = words_find(WORDS(headlines), json_string_value(json_object_get(verdict, "verdict")));
    fprintf(out, "Verdict: %s\n\n", headlines[kind].headline);
    for (size_t i = 0; i < ARRAY_SIZE(rows); i++)
        print_count(&rows[i], json_object_get(verdict, rows[i].member), out);
    for (size_t i = 0; i < ARRAY_SIZE(rows); i++)
        print_examples(&rows[i], json_object_get(verdict, rows[i].member), out);
    fputc('\n', out);
    print_lines(json_object_get(verdict, "details"), "", out);
    print_totals(verdict, out);
}
