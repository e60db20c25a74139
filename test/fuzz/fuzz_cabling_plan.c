/* Any text is refused with a one-line message, or gives a plan that can be compared. */
#include <assert.h>
#include <string.h>

#include "core/control/cabling/compare.h"
#include "test/support/fuzz.h"

static struct fabric *make_fabric(void)
{
    static const char *const names[] = {"MF0;leaf1:MQM8700/U1",
                                        "leaf2",
                                        "twin",
                                        "twin",
                                        "spine1",
                                        "spine2",
                                        "gpu1 mlx5_0",
                                        "gpu1 mlx5_1",
                                        "gpu2.site HCA-1",
                                        "localhost HCA-1",
                                        "localhost HCA-1"};
    struct error error;
    struct fabric *fabric = fabric_load("fattree:4,2", NULL, &error);
    for (size_t i = 0; i < ARRAY_SIZE(names); i++)
        strcpy(fabric->nodes.items[i].description, names[i]); /* NOLINT */
    return fabric;
}

static void compare(struct planned_fabric *planned, struct fabric *actual, bool is_partial)
{
    char *text;
    size_t size;
    struct request request = {.json = true, .out = open_memstream(&text, &size)};
    size_t count = compare_with_plan(&request, planned, actual, is_partial);
    fclose(request.out);
    json_t *rows = json_loadb(text, size, 0, NULL);
    assert(rows && json_array_size(rows) == count);
    json_decref(rows);
    request_release(&request);
    free(text);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct error error = {""};
    const char *path = fuzz_file(data, size);
    struct cabling_plan plan;
    int code = plan_file_read(path, &plan, &error);
    if (!code) {
        struct fabric *actual = make_fabric();
        struct planned_fabric planned;
        code = planned_fabric_make(&plan, actual, &planned, &error);
        if (!code)
            compare(&planned, actual, size % 2);
        planned_fabric_destroy(&planned);
        fabric_free(actual);
    }
    assert(!code || (strstr(error.text, path) && !strchr(error.text, '\n')));
    cabling_plan_destroy(&plan);
    return 0;
}
