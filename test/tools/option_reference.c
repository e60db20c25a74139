/* Prints docs/options.md. */
#include "core/policy/option_parse.h"

int main(void)
{
    options_print_reference(stdout);
    return 0;
}
