/* Topologies: the shapes, the file readers and the writer. */
#include <glob.h>
#include <string.h>

#include "core/base/file.h"
#include "core/map/from_fabric.h"
#include "test/support/fuzz.h"
#include "test/support/scratch.h"
#include "test/support/unit.h"

#define SEEDS "test/fuzz/seeds/topology/"

static struct fabric *load(const char *source, const struct fabric_variation *variation)
{
    struct error error;
    struct fabric *fabric = fabric_load(source, variation, &error);
    if (!fabric)
        fail_msg("%s", error.text);
    return fabric;
}

/* Frees the fabric. */
static char *to_text(struct fabric *fabric)
{
    char *text;
    size_t size;
    FILE *out = open_memstream(&text, &size);
    fabric_write(fabric, out);
    fclose(out);
    fabric_free(fabric);
    return text;
}

static char *rewrite(const char *text)
{
    return to_text(load(fuzz_file(text, strlen(text)), NULL));
}

/* Of what the origin reaches. Frees the fabric. */
static struct map_counts count(struct fabric *fabric)
{
    struct map *map = map_from_fabric(fabric, 0);
    struct map_counts counts = map_count(map);
    shared_unref(map);
    fabric_free(fabric);
    return counts;
}

static const struct fabric_node *find(const struct fabric *fabric, const char *name)
{
    uint32_t index = fabric_find_node(fabric, name);
    assert_int_not_equal(index, FABRIC_NO_NODE);
    return &fabric->nodes.items[index];
}

static void assert_rate(const struct fabric_port *port, unsigned lanes, enum speed speed)
{
    assert_int_equal(port->rate.lanes, lanes);
    assert_int_equal(port->rate.speed, speed);
}

static void assert_refused(const char *source, const char *message)
{
    struct error error;
    assert_null(fabric_load(source, NULL, &error));
    if (!strstr(error.text, message))
        fail_msg("expected \"%s\" in \"%s\"", message, error.text);
}

static const struct {
    const char *shape;
    unsigned switches, hosts, switch_links;
} sizes[] = {
    {"fattree:8,1", 1, 8, 0},         {"fattree:8,2", 12, 32, 32},   {"fattree:6,3", 45, 54, 108},
    {"fattree:4,4", 56, 32, 96},      {"torus:4,3,2,2", 24, 48, 72}, {"torus:5,1,1,0", 5, 0, 5},
    {"dragonfly:4,3,2", 36, 108, 90}, {"hyperx:4,3,2", 12, 24, 30},  {"random:40,4,1", 40, 40, 80},
};

static void shapes_have_their_sizes(void **state)
{
    for (size_t i = 0; i < ARRAY_SIZE(sizes); i++) {
        struct map_counts counts = count(load(sizes[i].shape, NULL));
        assert_int_equal(counts.switches, sizes[i].switches);
        assert_int_equal(counts.cas, sizes[i].hosts);
        assert_int_equal(counts.active_links, sizes[i].hosts + sizes[i].switch_links);
        assert_int_equal(counts.lids, sizes[i].hosts + sizes[i].switches);
    }
}

static void cuts_stop_short_of_splitting_the_fabric(void **state)
{
    for (size_t i = 0; i < ARRAY_SIZE(sizes); i++)
        for (uint64_t seed = 0; seed < 5; seed++) {
            struct map_counts counts =
                count(load(sizes[i].shape, &(struct fabric_variation){100, true, seed}));
            assert_int_equal(counts.switches, sizes[i].switches);
            assert_int_equal(counts.links, sizes[i].hosts + sizes[i].switches - 1);
        }
    assert_int_equal(count(load("fattree:8,2", &(struct fabric_variation){25})).links, 64 - 8);
}

static void the_seed_decides_and_writing_loses_nothing(void **state)
{
    char *texts[3];
    for (unsigned i = 0; i < 3; i++)
        texts[i] = to_text(load("random:12,4,2", &(struct fabric_variation){10, true, i / 2}));
    assert_string_equal(texts[0], texts[1]);
    assert_string_not_equal(texts[0], texts[2]);
    char *again = rewrite(texts[0]);
    assert_string_equal(again, texts[0]);
    free(again);
    for (unsigned i = 0; i < 3; i++)
        free(texts[i]);
}

static void bad_shapes_and_flags_are_refused(void **state)
{
    assert_refused("fattree:35,3", "RADIX must be even");
    assert_refused("fattree:36", "expected fattree:RADIX,LEVELS");
    assert_refused("fattree:36,3,1", "expected fattree:RADIX,LEVELS");
    assert_refused("fattree:64,3", "the limit is 65536");
    assert_refused("torus:4000000000,4000000000,9,1", "the limit is 16384");
    assert_refused("hyperx:200,200,1", "the limit is 254");
    assert_refused("torus:0,2,2,1", "no switches");
    assert_refused("mesh:2,2", "the shapes are fattree:");
    assert_refused("no/such.topo", "No such file");

    struct fabric_variation variation = {0};
    assert_int_equal(fabric_variation_set(&variation, "cut", "2.5%", NULL), 0);
    assert_int_not_equal(fabric_variation_set(&variation, "cut", "nan", NULL), 0);
    assert_int_not_equal(fabric_variation_set(&variation, "cut", "2,5", NULL), 0);
    assert_int_not_equal(fabric_variation_set(&variation, "seed", "-1", NULL), 0);
    assert_true(variation.cut_percent == 2.5);
}

static void reads_grouped_output(void **state)
{
    struct fabric *fabric = load(SEEDS "grouped.topo", NULL);
    const struct fabric_node *top = find(fabric, "rack #1 \"top\" switch");
    const struct fabric_node *head = find(fabric, "0x302");
    assert_ptr_equal(head, &fabric->nodes.items[fabric->origin]);
    assert_true(top->enhanced_port0);
    assert_int_equal(top->device_id, 0x5a08);
    assert_int_equal(top->ports[0].guid, 0x101);
    assert_int_equal(top->ports[0].lid, 6);
    assert_int_equal(top->ports[13].peer_port, 4);
    assert_rate(&top->ports[13], 12, SPEED_EDR);
    assert_rate(&head->ports[1], 4, SPEED_FDR10);
    assert_int_equal(head->ports[2].lid, 8);
    assert_int_equal(head->ports[2].lmc, 1);
    assert_int_equal(find(fabric, "R-0000000000000400")->ports[1].lid, 0);
    assert_int_equal(count(fabric).routers, 1);
}

static void reads_a_port_list(void **state)
{
    struct fabric *fabric = load(SEEDS "list.ports", NULL);
    const struct fabric_node *head = find(fabric, "head HCA-1");
    assert_int_equal(fabric->nodes.count, 3);
    assert_ptr_equal(head, &fabric->nodes.items[fabric->origin]);
    assert_int_equal(head->ports[2].guid, 0x302);
    assert_rate(&head->ports[1], 4, SPEED_FDR10);
    assert_int_equal(find(fabric, "leaf - A")->port_count, 4);
    assert_int_equal(find(fabric, "bob's node")->ports[1].lid, 9);
    fabric_free(fabric);
}

static void reads_a_typed_file(void **state)
{
    struct fabric *fabric = load(SEEDS "typed.net", NULL);
    assert_ptr_equal(find(fabric, "alpha"), &fabric->nodes.items[fabric->origin]);
    assert_rate(&find(fabric, "right")->ports[3], 12, SPEED_DDR);
    assert_int_equal(count(fabric).links, 4);
}

static void other_tools_list_the_same_fabric(void **state)
{
    static const char *const paths[] = {SEEDS "typed.links", SEEDS "typed.lines",
                                        SEEDS "typed.lst"};
    for (size_t i = 0; i < ARRAY_SIZE(paths); i++) {
        struct fabric *fabric = load(paths[i], NULL);
        assert_ptr_equal(find(fabric, "alpha"), &fabric->nodes.items[fabric->origin]);
        assert_int_equal(find(fabric, "right")->port_count, 4);
        assert_rate(&find(fabric, "right")->ports[3], 12, SPEED_DDR);
        assert_rate(&find(fabric, "right")->ports[4], 4, SPEED_HDR);
        assert_int_equal(find(fabric, "beta")->ports[2].guid, 0x0002c90300000402);
        assert_int_equal(find(fabric, "beta")->ports[2].lid, 4);
        struct map_counts counts = count(fabric);
        assert_true(counts.switches == 2 && counts.cas == 2 && counts.links == 4);
    }
}

/* The values are those that ibsim 0.10 shows for this file. */
static void the_settings_of_ibsim_mean_the_same(void **state)
{
    char *text =
        xasprintf("width=1\nspeed=2\nswitchguid=0x5000\nhcaguids=4096\ninclude \"%s\"\n"
                  "Hca 1 \"a\"\n[1] \"s\"\n\nHca 1 \"b\"\n[1] \"s\"[2] w=3\n",
                  scratch_file("s.net", "Switch 0x4 \"s\"\n[1] \"a\"\n[2] \"b\"[1] w=3\n"));
    struct fabric *fabric = load(fuzz_file(text, strlen(text)), NULL);
    assert_int_equal(find(fabric, "s")->guid, 0x5000);
    assert_int_equal(find(fabric, "b")->guid, 0x1002);
    assert_rate(&find(fabric, "a")->ports[1], 1, SPEED_DDR);
    assert_rate(&find(fabric, "b")->ports[1], 4, SPEED_DDR);
    fabric_free(fabric);
    free(text);
}

/* As a terminal of that width shows it, with `tab` for each tab. */
static char *through_terminal(const char *clean, const char *tab, const char *line_end,
                              size_t width)
{
    char *shown;
    size_t size, column = 0;
    FILE *out = open_memstream(&shown, &size);
    fputs("\033]0;root@head\a$ ibnetdiscover\n", out);
    for (const char *at = clean; *at; at++) {
        if (*at != '\n' && column == width)
            fputc('\n', out), column = 0;
        fputs(*at == '\t' ? tab : *at == '\n' ? line_end : (char[]){*at, 0}, out);
        column = *at == '\n' ? 0 : column + 1;
    }
    fputs("$ logout\n", out);
    fclose(out);
    return shown;
}

static void a_terminal_does_not_change_a_file(void **state)
{
    static const char *const tabs[] = {"", "^I", "\\t", "#011", "\v", "\033[6C", "\xe2\x80\x83"};
    char *clean = to_text(load("fattree:4,2", NULL));
    for (size_t i = 0; i < 2 * ARRAY_SIZE(tabs) + 40; i++) {
        char *shown = i < 2 * ARRAY_SIZE(tabs)
                          ? through_terminal(clean, tabs[i / 2], i % 2 ? "^M\n" : "\n", SIZE_MAX)
                          : through_terminal(clean, " ", "\n", 60 + i - 2 * ARRAY_SIZE(tabs));
        char *read = rewrite(shown);
        assert_string_equal(read, clean);
        free(read);
        free(shown);
    }
    free(clean);
}

static void saving_a_file_does_not_change_it(void **state)
{
    static const char *const paths[] = {SEEDS "grouped.topo", SEEDS "list.ports",
                                        SEEDS "typed.net",    SEEDS "typed.links",
                                        SEEDS "typed.lines",  SEEDS "typed.lst"};
    for (size_t i = 0; i < ARRAY_SIZE(paths); i++) {
        char *clean, *saved;
        size_t size;
        assert_int_equal(file_read_text(paths[i], &clean, NULL), 0);
        FILE *out = open_memstream(&saved, &size);
        fputs("\xef\xbb\xbf[1] 4242\r\n[09:15:02] root@head:~# cat fabric\r\n", out);
        for (const char *at = clean; *at; at++)
            fputs(*at == '\t' ? "    " : *at == '\n' ? " \r\n\033[0;32m  " : (char[]){*at, 0}, out);
        fputs("ibwarn: [17] mad_rpc: timed out\r\n[1]+  Done  ibnetdiscover\r\n$", out);
        fclose(out);
        char *expected = rewrite(clean), *actual = rewrite(saved);
        assert_string_equal(actual, expected);
        free(actual);
        free(expected);
        free(saved);
        free(clean);
    }
}

static void bad_files_name_the_line(void **state)
{
#define TWO "Switch 2 \"a\"\n[1] \"b\"[1]\nSwitch 2 \"b\"\n"
    static const char *const cases[][2] = {
        {"hello\n", "describes no nodes"},
        {"Switch 2 \"a\"\n[1] \"b\"[1]\n", ":2: the cable leads to \"b\", which the file does not"},
        {TWO, ":2: the cable leads to port 1 of \"b\", which lists no cable"},
        {TWO "[1] \"a\"[2]\n", ":2: the cable leads to port 1 of \"b\", but line 4"},
        {TWO "[1] \"a\"[1]\n[1] \"a\"[2]\n", ":5: port 1 of \"b\" already has a cable, at line 4"},
        {TWO "[1] \"a", ":4: expected a cable"},
        {TWO "[3] \"a\"[1]\n", ":4: \"b\" has no port 3"},
        {TWO "[1] \"a\"[1] w=99\n", ":4: w= is a number of lanes"},
        {TWO TWO, ":4: this node is already described at line 1"},
        {"Switch 2 \"a\"\n[1] \"a\"[1]\n", ":2: the cable leads from a port to the same port"},
        {"[1] \"a\"[1]\n", ":1: a port comes before any node"},
        {"Swich 2 \"a\"\n", ":1: a node is a Switch"},
        {"Switch 256 \"a\"\n", ":1: a node has 1 to 254 ports"},
        {"caguid=0x12g\n", ":1: caguid= takes"},
        {"caguid=5\nCa 1 \"a\"\ncaguid=5\nCa 1 \"b\"\n", ":4: node GUID 0x0000000000000005 also"},
        {"\nCA 4 1 0x301 4x QDR - SW 6 1 0x100 ( 'head' - 'le", ":2: not a whole row"},
        {"{ SW Ports:04 SystemGUID:01 NodeGUID:01 Por", ":1: not a whole row of a subnet list"},
        {"CA: a:\n0x5 1 1[ ] ==( 4X 10.0 Gbps Active/ LinkUp)==> 2 1[ ] \"s\" ( )",
         ":2: the cable leads to \"s\", which has no row"},
        {"CA: a:\n0x5 1 1[ ] ==( 4X 10.0 Gbps Act", ":2: not a whole row of iblinkinfo"},
        {"Ca \"a\"\n", ":1: expected the number of ports"},
        {"include \"no/such.net\"\n", ":1: cannot include no/such.net"},
        {"[1, 2]", ":1: expected a Weft dump"},
        {"{\"format\": 1,\n\"nodes\": [{\"guid\"", ":2: expected ':'; is the file cut"},
        {"{\"nodes\": [], \"nodes\": []}", ":1: expected the name of a new member"},
        {"{\"nodes\": []} x", ":1: expected nothing after"},
    };
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
        assert_refused(fuzz_file(cases[i][0], strlen(cases[i][0])), cases[i][1]);
}

static void a_map_keeps_valid_lids_and_every_rate(void **state)
{
    struct fabric *fabric = load(SEEDS "grouped.topo", NULL);
    struct map *map = map_from_fabric(fabric, 3);
    assert_int_equal(map_port(map, map_find_port(map, 0x101))->lid, 6);
    assert_int_equal(map_port(map, map_find_port(map, 0x302))->lid, 8);
    assert_int_equal(map_port(map, map_find_port(map, 0x301))->lid, 16);
    shared_unref(map);

    for (unsigned speed = 0; speed < SPEED_COUNT; speed++) {
        fabric_connect(fabric, 0, 13, 1, 4, (struct link_rate){2, speed});
        map = map_from_fabric(fabric, 0);
        struct fabric *copy = map_to_fabric(map);
        assert_rate(&find(copy, "edge")->ports[4], 2, speed);
        assert_int_equal(count(copy).links, 5);
        shared_unref(map);
    }
    fabric_disconnect(fabric, 0, 13);
    assert_int_equal(count(fabric).switches, 1);
}

static void a_map_marks_ports_past_the_last_lid(void **state)
{
    struct fabric *fabric = load("fattree:32,2", NULL);
    struct map *map = map_from_fabric(fabric, 7);
    assert_int_equal(map_count(map).excluded_ports, 512 - 383);
    shared_unref(map);
    fabric_free(fabric);
}

static void real_clusters_load_whole(void **state)
{
    glob_t paths;
    if (glob("../shared/fabrics/*", 0, NULL, &paths) != 0)
        skip();
    for (size_t i = 0; i < paths.gl_pathc; i++) {
        struct fabric *fabric = load(paths.gl_pathv[i], NULL);
        size_t nodes = fabric->nodes.count;
        struct map_counts counts = count(fabric);
        assert_int_equal(counts.switches + counts.cas, nodes);
        if (strstr(paths.gl_pathv[i], "avakas"))
            assert_true(counts.switches == 25 && counts.cas == 281 && counts.links == 569);
    }
    globfree(&paths);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(shapes_have_their_sizes),
        cmocka_unit_test(cuts_stop_short_of_splitting_the_fabric),
        cmocka_unit_test(the_seed_decides_and_writing_loses_nothing),
        cmocka_unit_test(bad_shapes_and_flags_are_refused),
        cmocka_unit_test(reads_grouped_output),
        cmocka_unit_test(reads_a_port_list),
        cmocka_unit_test(reads_a_typed_file),
        cmocka_unit_test(other_tools_list_the_same_fabric),
        cmocka_unit_test(the_settings_of_ibsim_mean_the_same),
        cmocka_unit_test(a_terminal_does_not_change_a_file),
        cmocka_unit_test(saving_a_file_does_not_change_it),
        cmocka_unit_test(bad_files_name_the_line),
        cmocka_unit_test(a_map_keeps_valid_lids_and_every_rate),
        cmocka_unit_test(a_map_marks_ports_past_the_last_lid),
        cmocka_unit_test(real_clusters_load_whole),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
