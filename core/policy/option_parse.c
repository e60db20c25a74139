#include "core/policy/option_parse.h"

#include <string.h>
#include <sys/param.h>

#include "core/wire/rate.h"

enum { WIDEST_WINDOW = 4096 };

/* Room for the value of an option that has no field. */
union scratch {
    bool boolean;
    unsigned number;
    const char *text;
};

static bool parse_into(void *field, const struct option_row *row, const char *value,
                       const struct source *source, text_list *texts)
{
    char *copy = xstrdup(value);
    bool good = row->type->parse(&(struct option_input){row, source, texts, copy}, field);
    free(copy);
    return good;
}

static char *field_text(const struct option_row *row, const void *field)
{
    char *text = NULL;
    size_t length;
    FILE *out = open_memstream(&text, &length);
    row->type->print(out, field);
    fclose(out);
    return text;
}

char *option_text(const struct options *options, const struct option_row *row)
{
    if (options && !(row->traits & NO_EFFECT))
        return field_text(row, option_field(options, row));
    return row->preset ? xstrdup(row->preset) : field_text(row, &(struct options){0});
}

void options_set_row(const struct option_builder *builder, const struct option_row *row,
                     const char *value, const struct source *source)
{
    if (!(row->traits & NO_EFFECT)) {
        parse_into(option_field(builder->options, row), row, value, source, builder->texts);
        return;
    }
    union scratch dropped = {0};
    if (!parse_into(&dropped, row, value, source, builder->texts) || !(row->traits & MISSED))
        return;
    char *given = field_text(row, &dropped), *preset = option_text(NULL, row);
    if (strcasecmp(given, preset) != 0)
        source_loss(source, "%s %.80s has no effect. %s", row->key, given, row->help);
    free(given);
    free(preset);
}

void options_set(const struct option_builder *builder, const char *key, const char *value)
{
    options_set_row(builder, option_find(key), value,
                    &(struct source){.findings = builder->findings});
}

void options_set_defaults(const struct option_builder *builder)
{
    *builder->options = (struct options){0};
    FOR_EACH_SECTION(section)
        FOR_EACH_ROW(row, section)
            if (row->preset && !(builder->isolated && (row->traits & SITE_DEFAULT)))
                options_set_row(builder, row, row->preset,
                                &(struct source){.findings = builder->findings});
}

void options_apply_flags(const struct option_builder *builder, const flag_list *flags)
{
    VECTOR_FOR_EACH(flag, flags) {
        if (flag->row)
            options_set_row(builder, flag->row, flag->value,
                            &(struct source){.findings = builder->findings});
        else
            builder->options->log_flags = (builder->options->log_flags << 1 | 1) & 0xff;
    }
}

static void inherit_qos(struct qos_options *own, const struct qos_options *general)
{
    if (own->high_limit < 0)
        own->high_limit = general->high_limit;
    if (!own->vlarb_high.count)
        own->vlarb_high = general->vlarb_high;
    if (!own->vlarb_low.count)
        own->vlarb_low = general->vlarb_low;
    if (!own->sl2vl.count)
        own->sl2vl = general->sl2vl;
}

/* By default each SL has the VL of its number, and only VL 0 has high priority. */
static void complete_qos(struct qos_options *by_kind)
{
    struct qos_options standard = {
        .vlarb_high.count = DROP_VL,
        .vlarb_low.count = DROP_VL,
        .sl2vl = {.count = SL_COUNT, .vls[SL_COUNT - 1] = 7},
    };
    for (unsigned vl = 0; vl < DROP_VL; vl++) {
        standard.vlarb_high.entries[vl] = (struct arbitration_entry){vl, vl ? 0 : 4};
        standard.vlarb_low.entries[vl] = (struct arbitration_entry){vl, vl ? 4 : 0};
        standard.sl2vl.vls[vl] = vl;
    }
    inherit_qos(&by_kind[KIND_ANY], &standard);
    inherit_qos(&by_kind[KIND_BETWEEN_SWITCHES], &by_kind[KIND_SWITCH_EXTERNAL]);
    for (unsigned kind = KIND_ANY + 1; kind < KIND_COUNT; kind++)
        inherit_qos(&by_kind[kind], &by_kind[KIND_ANY]);
}

/* Sweeps renew the lease, so one must come before it runs out. */
static void fit_lease_to_sweeps(struct options *options, const struct source *source)
{
    if (!options->m_key || !options->m_key_lease_period)
        return;
    if (!options->sweep_interval || options->sweep_interval >= UINT16_MAX) {
        options->sweep_interval = MAX(options->m_key_lease_period - 1, 1);
        source_warning(source, "sweeping every %u s, so that the M_Key lease does not run out",
                       options->sweep_interval);
    }
    if (options->sweep_interval >= options->m_key_lease_period) {
        options->m_key_lease_period = options->sweep_interval + 1;
        source_warning(source, "m_key_lease_period is raised to %u s, to outlast sweep_interval",
                       options->m_key_lease_period);
    }
}

static void check_combinations(const struct options *options, const struct source *source)
{
    if ((options->details || options->json) && !options->dry_run)
        source_error(source, "--%s goes with --dry-run", options->json ? "json" : "details");
    if (options->master_sm_lid % (1U << options->lmc))
        source_error(source, "master_sm_lid %u is not a multiple of %u, as lmc %u needs",
                     options->master_sm_lid, 1U << options->lmc, options->lmc);
    if (options->default_mcg_rate && !rate_code_mbps(options->default_mcg_rate))
        source_error(source, "default_mcg_rate %u is not a rate code", options->default_mcg_rate);
}

void options_finish(const struct option_builder *builder)
{
    struct options *options = builder->options;
    if (!options->log_file)
        options->log_file = "stdout";
    if (options->single_thread)
        options->threads = 1;
    if (options->no_partition_enforcement)
        options->part_enforce = ENFORCE_OFF;
    if (!options->max_wire_smps || options->max_wire_smps > WIDEST_WINDOW)
        options->max_wire_smps = WIDEST_WINDOW;
    if (!options->max_wire_smps_per_device || options->max_wire_smps_per_device > WIDEST_WINDOW)
        options->max_wire_smps_per_device = WIDEST_WINDOW;
    options->max_op_vls = MIN(options->max_op_vls, 5);
    options->no_clients_rereg |= !options->client_rereg_mode;
    complete_qos(options->qos_by_kind);
    check_combinations(options, &(struct source){.findings = builder->findings});
    fit_lease_to_sweeps(options, &(struct source){.findings = builder->findings});
}
