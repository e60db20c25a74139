/* Keeps the metrics in a file for a collector, for no longer than this process lives. */
#pragma once

struct control;
struct metrics_file;

struct metrics_file *metrics_file_start(struct control *control, const char *path);
/* Removes the file. Accepts NULL. */
void metrics_file_stop(struct metrics_file *file);
