/* The function behind each row of table.c. */
#pragma once

#include "core/control/command.h"

typedef int command_function(struct request *request, struct error *error);

/* inventory.c */
command_function command_nodes, command_links, command_dump;
/* status.c */
command_function command_status, command_sms;
/* orders.c */
command_function command_sweep, command_reload, command_rebalance, command_drain, command_undrain,
    command_priority, command_handover, command_log_level;
/* tuning.c */
command_function command_threads, command_stats;
/* partition/command.c */
command_function command_partition;
void partition_print_help(FILE *out);
/* job/command.c. The last two are weftctl's: the FABRIC, if it works offline, and a FILE's content.
 */
command_function command_job;
void job_print_help(FILE *out);
int job_find_fabric(const struct request *request, const char **fabric, struct error *error);
int job_read_input(const struct request *request, json_t **input, struct error *error);
/* Each in the file of its name; metrics.c is in the folder above. */
command_function command_congestion, command_port, command_groups, command_path, command_why,
    command_plan, command_events, command_capture, command_options, command_export, command_errors,
    command_metrics, command_report;
