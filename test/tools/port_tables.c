/*
 * port_tables [M_KEY]: walks the fabric by directed routes with libibmad alone, and prints what an
 * SM left on each live port, one "DESCRIPTION:PORT what value" to a line. LIDs are left out.
 */
#include <err.h>
#include <infiniband/mad.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_NODES = 4096, DOWN = 1, SWITCH = 2 };

struct device {
    uint64_t port_guid;
    ib_portid_t route;
    uint8_t info[IB_SMP_DATA_SIZE], switch_info[IB_SMP_DATA_SIZE];
    char name[IB_SMP_DATA_SIZE + 1];
};

static struct ibmad_port *local;
static struct device devices[MAX_NODES];
static unsigned device_count;

static void get(ib_portid_t route, unsigned attribute, unsigned modifier, void *data)
{
    memset(data, 0, IB_SMP_DATA_SIZE);
    if (!smp_query_via(data, &route, attribute, modifier, 0, local))
        errx(1, "no attribute 0x%x (0x%x) at %s", attribute, modifier, portid2str(&route));
}

static void find(ib_portid_t route)
{
    struct device device = {.route = route};
    get(route, IB_ATTR_NODE_INFO, 0, device.info);
    device.port_guid = mad_get_field64(device.info, 0, IB_NODE_PORT_GUID_F);
    for (unsigned i = 0; i < device_count; i++)
        if (devices[i].port_guid == device.port_guid)
            return;
    if (device_count == MAX_NODES)
        errx(1, "too many nodes");
    get(route, IB_ATTR_NODE_DESC, 0, device.name);
    if (mad_get_field(device.info, 0, IB_NODE_TYPE_F) == SWITCH)
        get(route, IB_ATTR_SWITCH_INFO, 0, device.switch_info);
    devices[device_count++] = device;
}

static void print_port_info(const char *place, uint8_t *info)
{
    for (enum MAD_FIELDS field = IB_PORT_FIRST_F; field < IB_PORT_LAST_F; field++) {
        if (field == IB_PORT_LID_F || field == IB_PORT_SMLID_F || field == IB_PORT_CAPMASK_F)
            continue;
        bool is_wide = field == IB_PORT_MKEY_F || field == IB_PORT_GID_PREFIX_F;
        printf("%s %s 0x%llx\n", place, mad_field_name(field),
               (unsigned long long)(is_wide ? mad_get_field64(info, 0, field)
                                            : mad_get_field(info, 0, field)));
    }
}

static void print_pkeys(const char *place, struct device *device, unsigned port)
{
    unsigned capacity = port ? mad_get_field(device->switch_info, 0, IB_SW_PARTITION_ENFORCE_CAP_F)
                             : mad_get_field(device->info, 0, IB_NODE_PARTITION_CAP_F);
    uint16_t block[IB_SMP_DATA_SIZE / 2];
    printf("%s P_Keys", place);
    for (unsigned index = 0; index < capacity; index++) {
        if (index % 32 == 0)
            get(device->route, IB_ATTR_PKEY_TBL, port << 16 | index / 32, block);
        if (ntohs(block[index % 32]) & 0x7fff)
            printf(" %u=%04x", index, ntohs(block[index % 32]));
    }
    putchar('\n');
}

static void print_bytes(struct device *device, unsigned attribute, unsigned modifier,
                        unsigned count)
{
    uint8_t data[IB_SMP_DATA_SIZE];
    get(device->route, attribute, modifier, data);
    putchar(' ');
    for (unsigned i = 0; i < count && i < sizeof data; i++)
        printf("%02x", data[i]);
}

static void print_vl_tables(const char *place, struct device *device, unsigned port,
                            unsigned inputs, uint8_t *info)
{
    printf("%s SL2VL", place);
    for (unsigned in = 0; in < inputs; in++)
        print_bytes(device, IB_ATTR_SLVL_TABLE, in << 8 | port, 8);
    printf("\n%s VLArb", place);
    print_bytes(device, IB_ATTR_VL_ARBITRATION, 1 << 16 | port,
                2 * mad_get_field(info, 0, IB_PORT_VL_ARBITRATION_LOW_CAP_F));
    print_bytes(device, IB_ATTR_VL_ARBITRATION, 3 << 16 | port,
                2 * mad_get_field(info, 0, IB_PORT_VL_ARBITRATION_HIGH_CAP_F));
    putchar('\n');
}

static void visit(struct device *device)
{
    bool is_switch = mad_get_field(device->info, 0, IB_NODE_TYPE_F) == SWITCH;
    unsigned arrival = mad_get_field(device->info, 0, IB_NODE_LOCAL_PORT_F);
    unsigned last = is_switch ? mad_get_field(device->info, 0, IB_NODE_NPORTS_F) : arrival;
    for (unsigned port = is_switch ? 0 : arrival; port <= last; port++) {
        uint8_t info[IB_SMP_DATA_SIZE];
        get(device->route, IB_ATTR_PORT_INFO, port, info);
        if (port && mad_get_field(info, 0, IB_PORT_STATE_F) == DOWN)
            continue;
        char place[sizeof device->name + 8];
        snprintf(place, sizeof place, "%s:%u", device->name, port);
        print_port_info(place, info);
        print_pkeys(place, device, is_switch ? port : 0);
        if (port || mad_get_field(device->switch_info, 0, IB_SW_ENHANCED_PORT0_F))
            print_vl_tables(place, device, is_switch ? port : 0, is_switch ? last + 1 : 1, info);
        if (port && (is_switch || device == devices)) {
            ib_portid_t beyond = device->route;
            beyond.drpath.p[++beyond.drpath.cnt] = port;
            find(beyond);
        }
    }
}

int main(int argc, char **argv)
{
    int classes[] = {IB_SMI_CLASS, IB_SMI_DIRECT_CLASS};
    local = mad_rpc_open_port(NULL, 0, classes, 2);
    if (!local)
        errx(1, "cannot open the port");
    if (argc > 1)
        smp_mkey_set(local, strtoull(argv[1], NULL, 0));
    find((ib_portid_t){.drpath = {.drslid = 0xffff, .drdlid = 0xffff}});
    for (unsigned i = 0; i < device_count; i++)
        visit(&devices[i]);
    mad_rpc_close_port(local);
    return 0;
}
