/* write_fabric FABRIC [--cut PERCENT] [--shuffle] [--seed N]: prints any FABRIC for ibsim. */
#include <getopt.h>

#include "core/fabric/fabric.h"

int main(int argc, char **argv)
{
    static const struct option flags[] = {
        {"cut", required_argument}, {"shuffle", no_argument}, {"seed", required_argument}, {0}};
    struct fabric_variation variation = {0};
    struct error error = {"usage: write_fabric FABRIC [--cut PERCENT] [--shuffle] [--seed N]"};
    int index, code = 0;
    for (int flag; !code && (flag = getopt_long(argc, argv, "", flags, &index)) != -1;)
        code = flag || fabric_variation_set(&variation, flags[index].name, optarg, &error);
    struct fabric *fabric =
        !code && optind == argc - 1 ? fabric_load(argv[optind], &variation, &error) : NULL;
    if (!fabric) {
        fprintf(stderr, "%s\n", error.text);
        return 1;
    }
    fabric_write(fabric, stdout);
    fabric_free(fabric);
    return 0;
}
