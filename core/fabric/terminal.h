/* Undoes what a terminal did to the output of a program. Each works in place. */
#pragma once

#include <stdbool.h>

/* Takes out the sequences that set colours and titles. One that moves the cursor on is a blank. */
void terminal_remove_escapes(char *text);

/* Joins the pieces of each line that was as long as the widest, and that `is_cut` takes for cut. */
typedef bool cut_line_test(const char *line, const char *end, char *next);
void terminal_unwrap(char *text, cut_line_test *is_cut);
