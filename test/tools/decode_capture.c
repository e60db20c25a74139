/*
 * decode_capture <PCAP: prints "FRAME FIELD VALUE[,VALUE...]" for each field of each attribute,
 * read at the positions that Weft uses, under Wireshark's name for it. Values are in hexadecimal,
 * with no leading zeros; a GID is an IPv6 address and a description is text.
 */
#include <arpa/inet.h>
#include <inttypes.h>
#include <stdio.h>

#include "core/base/alloc.h"
#include "core/control/capture/frame.h"
#include "sa/records/path.h"

enum { FRAME_HEADERS = 32, NEXT_HEADER_AT = 1, NEXT_IS_GRH = 3, PACKET_TRAILER = 6 };
enum { FRAME_SIZE = FRAME_HEADERS + 28 + MAD_SIZE + PACKET_TRAILER, GRH_SIZE = 40 };

/* One of libibmad's fields; or else `count` values of `width` bits, `stride` bits apart. */
struct field {
    const char *name;
    enum MAD_FIELDS field;
    unsigned first_bit, width, count, stride;
};

/* clang-format off */
#define LIST(name, byte, bit, width, count, stride) \
    {name, IB_NO_FIELD, 8 * (byte) + (bit), width, count, stride}
#define AT(name, byte, bit, width) LIST(name, byte, bit, width, 1, 0)
#define WIDE(name, field) {name, field, 0, 64}
#define MEMBER(name, member, bit, width) \
    AT(name, offsetof(struct umad_sa_mcmember_record, member), bit, width)
#define CAPABILITY(name, mask) AT("capabilitymask." name, 20, __builtin_clz(mask), 1)
#define FIELDS(...) (const struct field[]){__VA_ARGS__, {0}}

static const struct attribute {
    bool is_record;
    uint16_t id;
    const char *name;
    const struct field *fields;
} attributes[] = {
    {false, UMAD_SM_ATTR_NODE_DESC, "nodedescription",
     FIELDS(AT("nodestring", 0, 0, 8 * DESCRIPTION_SIZE))},
    {false, UMAD_SM_ATTR_NODE_INFO, "nodeinfo", FIELDS(
        {"baseversion", IB_NODE_BASE_VERS_F}, {"classversion", IB_NODE_CLASS_VERS_F},
        {"nodetype", IB_NODE_TYPE_F}, {"numports", IB_NODE_NPORTS_F},
        WIDE("systemimageguid", IB_NODE_SYSTEM_GUID_F), WIDE("nodeguid", IB_NODE_GUID_F),
        WIDE("portguid", IB_NODE_PORT_GUID_F), {"partitioncap", IB_NODE_PARTITION_CAP_F},
        {"deviceid", IB_NODE_DEVID_F}, {"revision", IB_NODE_REVISION_F},
        {"localportnum", IB_NODE_LOCAL_PORT_F}, {"vendorid", IB_NODE_VENDORID_F})},
    {false, UMAD_SM_ATTR_SWITCH_INFO, "switchinfo", FIELDS(
        {"linearfdbcap", IB_SW_LINEAR_FDB_CAP_F}, {"randomfdbcap", IB_SW_RANDOM_FDB_CAP_F},
        {"multicastfdbcap", IB_SW_MCAST_FDB_CAP_F}, {"linearfdbtop", IB_SW_LINEAR_FDB_TOP_F},
        {"defaultport", IB_SW_DEF_PORT_F}, {"defaultmulticastprimaryport", IB_SW_DEF_MCAST_PRIM_F},
        {"defaultmulticastnotprimaryport", IB_SW_DEF_MCAST_NOT_PRIM_F},
        {"lifetimevalue", IB_SW_LIFE_TIME_F}, {"portstatechange", IB_SW_STATE_CHANGE_F},
        {"optimizedsltovlmappingprogramming", IB_SW_OPT_SLTOVL_MAPPING_F},
        {"lidsperport", IB_SW_LIDS_PER_PORT_F},
        {"partitionenforcementcap", IB_SW_PARTITION_ENFORCE_CAP_F},
        {"inboundenforcementcap", IB_SW_PARTITION_ENF_INB_F},
        {"outboundenforcementcap", IB_SW_PARTITION_ENF_OUTB_F},
        {"filterrawinboundcap", IB_SW_FILTER_RAW_INB_F},
        {"filterrawoutboundcap", IB_SW_FILTER_RAW_OUTB_F},
        {"enhancedportzero", IB_SW_ENHANCED_PORT0_F})},
    {false, UMAD_SM_ATTR_PORT_INFO, "portinfo", FIELDS(
        WIDE("m_key", IB_PORT_MKEY_F), WIDE("guid", IB_PORT_GID_PREFIX_F), {"lid", IB_PORT_LID_F},
        {"mastersmlid", IB_PORT_SMLID_F}, {"capabilitymask", IB_PORT_CAPMASK_F},
        CAPABILITY("issm", CAP_IS_SM), CAPABILITY("trapsupported", CAP_TRAPS),
        CAPABILITY("slmappingsupported", CAP_SL_MAPPING), CAPABILITY("smdisabled", CAP_SM_DISABLED),
        CAPABILITY("devicemanagementsupported", CAP_DEVICE_MANAGEMENT),
        CAPABILITY("capabilitymasknoticesupported", CAP_MASK_NOTICE),
        CAPABILITY("clientregistrationsupported", CAP_CLIENT_REREGISTER),
        CAPABILITY("otherlocalchangesnoticesupported", CAP_LOCAL_CHANGES_NOTICE),
        {"diagcode", IB_PORT_DIAG_F}, {"m_keyleaseperiod", IB_PORT_MKEY_LEASE_F},
        {"localportnum", IB_PORT_LOCAL_PORT_F}, {"linkwidthenabled", IB_PORT_LINK_WIDTH_ENABLED_F},
        {"linkwidthsupported", IB_PORT_LINK_WIDTH_SUPPORTED_F},
        {"linkwidthactive", IB_PORT_LINK_WIDTH_ACTIVE_F},
        {"linkspeedsupported", IB_PORT_LINK_SPEED_SUPPORTED_F}, {"portstate", IB_PORT_STATE_F},
        {"portphysicalstate", IB_PORT_PHYS_STATE_F},
        {"linkdowndefaultstate", IB_PORT_LINK_DOWN_DEF_F},
        {"m_keyprotectbits", IB_PORT_MKEY_PROT_BITS_F}, {"lmc", IB_PORT_LMC_F},
        {"linkspeedactive", IB_PORT_LINK_SPEED_ACTIVE_F},
        {"linkspeedenabled", IB_PORT_LINK_SPEED_ENABLED_F}, {"neighbormtu", IB_PORT_NEIGHBOR_MTU_F},
        {"mastersmsl", IB_PORT_SMSL_F}, {"vlcap", IB_PORT_VL_CAP_F},
        {"inittype", IB_PORT_INIT_TYPE_F}, {"vlhighlimit", IB_PORT_VL_HIGH_LIMIT_F},
        {"vlarbitrationhighcap", IB_PORT_VL_ARBITRATION_HIGH_CAP_F},
        {"vlarbitrationlowcap", IB_PORT_VL_ARBITRATION_LOW_CAP_F},
        {"inittypereply", IB_PORT_INIT_TYPE_REPLY_F}, {"mtucap", IB_PORT_MTU_CAP_F},
        {"vlstallcount", IB_PORT_VL_STALL_COUNT_F}, {"hoqlife", IB_PORT_HOQ_LIFE_F},
        {"operationalvls", IB_PORT_OPER_VLS_F},
        {"partitionenforcementinbound", IB_PORT_PART_EN_INB_F},
        {"partitionenforcementoutbound", IB_PORT_PART_EN_OUTB_F},
        {"filterrawinbound", IB_PORT_FILTER_RAW_INB_F},
        {"filterrawoutbound", IB_PORT_FILTER_RAW_OUTB_F}, {"m_keyviolations", IB_PORT_MKEY_VIOL_F},
        {"p_keyviolations", IB_PORT_PKEY_VIOL_F}, {"q_keyviolations", IB_PORT_QKEY_VIOL_F},
        {"guidcap", IB_PORT_GUID_CAP_F}, {"clientreregister", IB_PORT_CLIENT_REREG_F},
        {"subnettimeout", IB_PORT_SUBN_TIMEOUT_F}, {"resptimevalue", IB_PORT_RESP_TIME_VAL_F},
        {"localphyerrors", IB_PORT_LOCAL_PHYS_ERR_F}, {"overrunerrors", IB_PORT_OVERRUN_ERR_F},
        {"maxcredithint", IB_PORT_MAX_CREDIT_HINT_F},
        {"linkroundtriplatency", IB_PORT_LINK_ROUND_TRIP_F})},
    {false, UMAD_SM_ATTR_PKEY_TABLE, "p_keytable", FIELDS(
        LIST("membershiptype", 0, 0, 1, PKEY_BLOCK_SIZE, 16),
        LIST("p_keybase", 0, 1, 15, PKEY_BLOCK_SIZE, 16))},
    {false, UMAD_SM_ATTR_SLVL_TABLE, "sltovlmappingtable", FIELDS(
        LIST("sltovlhighbits", 0, 0, 4, SL2VL_SIZE, 8),
        LIST("sltovllowbits", 0, 4, 4, SL2VL_SIZE, 8))},
    {false, UMAD_SM_ATTR_VL_ARB_TABLE, "vlarbitrationtable", FIELDS(
        LIST("vl", 0, 4, 4, ATTRIBUTE_SIZE / 2, 16),
        LIST("weight", 1, 0, 8, ATTRIBUTE_SIZE / 2, 16))},
    {false, UMAD_SM_ATTR_LINEAR_FT, "linearforwardingtable",
     FIELDS(LIST("port", 0, 0, 8, LFT_BLOCK_SIZE, 8))},
    {false, UMAD_SM_ATTR_MCAST_FT, "multicastforwardingtable",
     /* Wireshark shows only the first half of the block. */
     FIELDS(LIST("portmask", 0, 0, 16, MFT_BLOCK_SIZE / 2, 16))},
    {false, UMAD_SM_ATTR_SM_INFO, "sminfo", FIELDS(
        WIDE("guid", IB_SMINFO_GUID_F), WIDE("sm_key", IB_SMINFO_KEY_F),
        {"actcount", IB_SMINFO_ACT_F}, {"priority", IB_SMINFO_PRIO_F},
        {"smstate", IB_SMINFO_STATE_F})},
    {false, UMAD_ATTR_NOTICE, "notice", FIELDS(
        {"isgeneric", IB_NOTICE_IS_GENERIC_F}, {"type", IB_NOTICE_TYPE_F},
        {"producertypevendorid", IB_NOTICE_PRODUCER_F},
        {"trapnumberdeviceid", IB_NOTICE_TRAP_NUMBER_F}, {"issuerlid", IB_NOTICE_ISSUER_LID_F},
        {"noticetoggle", IB_NOTICE_TOGGLE_F}, {"noticecount", IB_NOTICE_COUNT_F})},
    {true, UMAD_ATTR_CLASS_PORT_INFO, "classportinfo", FIELDS(
        {"baseversion", IB_CPI_BASEVER_F}, {"classversion", IB_CPI_CLASSVER_F},
        {"capabilitymask", IB_CPI_CAPMASK_F}, {"capabilitymask2", IB_CPI_CAPMASK2_F},
        {"resptimevalue", IB_CPI_RESP_TIME_VALUE_F}, {"redirectlid", IB_CPI_REDIRECT_LID_F},
        {"redirectpkey", IB_CPI_REDIRECT_PKEY_F}, {"redirectqp", IB_CPI_REDIRECT_QP_F},
        {"redirectqkey", IB_CPI_REDIRECT_QKEY_F}, {"traplid", IB_CPI_TRAP_LID_F},
        {"trappkey", IB_CPI_TRAP_PKEY_F}, {"trapqp", IB_CPI_TRAP_QP_F},
        {"trapqkey", IB_CPI_TRAP_QKEY_F}, AT("redirectgid", 8, 0, 128), AT("trapgid", 40, 0, 128),
        {"redirecttc", IB_CPI_REDIRECT_TC_F}, {"redirectsl", IB_CPI_REDIRECT_SL_F},
        {"redirectfl", IB_CPI_REDIRECT_FL_F}, {"traptc", IB_CPI_TRAP_TC_F},
        {"trapsl", IB_CPI_TRAP_SL_F}, {"trapfl", IB_CPI_TRAP_FL_F})},
    {true, UMAD_SA_ATTR_PATH_REC, "pathrecord", FIELDS(
        AT("dgid", PATH_DGID, 0, 128), AT("sgid", PATH_SGID, 0, 128), AT("dlid", PATH_DLID, 0, 16),
        AT("slid", PATH_SLID, 0, 16), AT("rawtraffic", PATH_FLOW_AND_HOPS, 0, 1),
        AT("flowlabel", PATH_FLOW_AND_HOPS, 4, 20), AT("hoplimit", PATH_FLOW_AND_HOPS, 24, 8),
        AT("tclass", PATH_TRAFFIC_CLASS, 0, 8), AT("reversible", PATH_REVERSIBLE_AND_COUNT, 0, 1),
        AT("numbpath", PATH_REVERSIBLE_AND_COUNT, 1, 7), AT("p_key", PATH_PKEY, 0, 16),
        AT("sl", PATH_CLASS_AND_SL, 12, 4), AT("mtuselector", PATH_MTU, 0, 2),
        AT("mtu", PATH_MTU, 2, 6), AT("rateselector", PATH_RATE, 0, 2), AT("rate", PATH_RATE, 2, 6),
        AT("packetlifetimeselector", PATH_LIFE, 0, 2), AT("packetlifetime", PATH_LIFE, 2, 6),
        AT("preference", PATH_PREFERENCE, 0, 8))},
    {true, UMAD_SA_ATTR_MCMEMBER_REC, "mcmemberrecord", FIELDS(
        MEMBER("mgid", mgid, 0, 128), MEMBER("portgid", portgid, 0, 128),
        MEMBER("q_key", qkey, 0, 32), MEMBER("mlid", mlid, 0, 16), MEMBER("mtuselector", mtu, 0, 2),
        MEMBER("mtu", mtu, 2, 6), MEMBER("tclass", tclass, 0, 8), MEMBER("p_key", pkey, 0, 16),
        MEMBER("rateselector", rate, 0, 2), MEMBER("rate", rate, 2, 6),
        MEMBER("packetlifetimeselector", pkt_life, 0, 2), MEMBER("packetlifetime", pkt_life, 2, 6),
        MEMBER("sl", sl_flow_hop, 0, 4), MEMBER("flowlabel", sl_flow_hop, 4, 20),
        MEMBER("hoplimit", sl_flow_hop, 24, 8), MEMBER("scope", scope_state, 0, 4),
        MEMBER("joinstate", scope_state, 4, 4), MEMBER("proxyjoin", proxy_join, 0, 1))},
};
/* clang-format on */

static uint64_t read_bits(const uint8_t *data, unsigned first, unsigned width)
{
    uint64_t value = 0;
    for (unsigned bit = first; bit < first + width; bit++)
        value = value << 1 | (data[bit / 8] >> (7 - bit % 8) & 1);
    return value;
}

static void print_value(const struct field *field, const uint8_t *data)
{
    char text[INET6_ADDRSTRLEN];
    if (field->field)
        printf("%" PRIx64,
               (field->width ? field_get64(data, field->field) : field_get(data, field->field)));
    else if (field->width == 8 * DESCRIPTION_SIZE)
        printf("%.*s", DESCRIPTION_SIZE, data);
    else if (field->width == 8 * GID_SIZE)
        fputs(inet_ntop(AF_INET6, data + field->first_bit / 8, text, sizeof text), stdout);
    else
        for (unsigned i = 0; i < field->count; i++)
            printf("%s%" PRIx64, i ? "," : "",
                   read_bits(data, field->first_bit + i * field->stride, field->width));
}

static void print_fields(unsigned frame, const struct mad *mad)
{
    bool is_record = mad->header.mgmt_class == UMAD_CLASS_SUBN_ADM;
    if (!is_record && !mad_class_is_smp(mad->header.mgmt_class))
        return;
    for (const struct attribute *it = attributes; it < attributes + ARRAY_SIZE(attributes); it++) {
        if (it->is_record != is_record || it->id != be16toh(mad->header.attr_id) ||
            (it->id == UMAD_SM_ATTR_NODE_DESC && !mad->smp.data[0]))
            continue;
        for (const struct field *field = it->fields; field->name; field++) {
            printf("%u infiniband.%s.%s ", frame, it->name, field->name);
            print_value(field, is_record ? mad->sa.data : mad->smp.data);
            putchar('\n');
        }
        if (it->id == UMAD_ATTR_NOTICE &&
            field_get(mad->smp.data, IB_NOTICE_TRAP_NUMBER_F) == UMAD_SM_LINK_STATE_CHANGED_TRAP)
            printf("%u infiniband.trap.lidaddr %x\n", frame,
                   field_get(mad->smp.data, IB_NOTICE_DATA_LID_F));
    }
}

int main(void)
{
    uint8_t frame[FRAME_SIZE + GRH_SIZE];
    if (!fread(frame, PCAP_HEADER_SIZE, 1, stdin))
        return EXIT_FAILURE;
    for (unsigned number = 1; fread(frame, FRAME_SIZE, 1, stdin); number++) {
        size_t size = FRAME_SIZE;
        if ((frame[FRAME_HEADERS + NEXT_HEADER_AT] & 3) == NEXT_IS_GRH)
            size += fread(frame + size, 1, GRH_SIZE, stdin);
        struct mad mad;
        memcpy(mad.bytes, frame + size - PACKET_TRAILER - MAD_SIZE, MAD_SIZE);
        print_fields(number, &mad);
    }
    return EXIT_SUCCESS;
}
