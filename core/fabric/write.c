/*
 * Prints a fabric in the form of ibnetdiscover. The origin comes first, because ibsim attaches its
 * clients to the first node of a file.
 */
#include <inttypes.h>

#include "core/fabric/formats.h"

/* A description stays one quoted word for readers that know no escapes. */
static void write_description(const struct fabric_node *node, FILE *out)
{
    putc('"', out);
    for (const char *letter = node->description; *letter; letter++)
        putc(*letter == '"' ? '\'' : *letter, out);
    putc('"', out);
}

static void write_port_number(const struct fabric_node *node, unsigned number, FILE *out)
{
    fprintf(out, "[%u]", number);
    if (node->type != NODE_SWITCH)
        fprintf(out, "(%" PRIx64 ") ", node->ports[number].guid);
}

static void write_cable(const struct fabric *fabric, const struct fabric_node *node,
                        unsigned number, FILE *out)
{
    const struct fabric_port *port = &node->ports[number];
    const struct fabric_node *peer = &fabric->nodes.items[port->peer];
    write_port_number(node, number, out);
    fprintf(out, "\t\"%s\"", peer->name);
    write_port_number(peer, port->peer_port, out);
    fputs("\t\t# ", out);
    if (node->type != NODE_SWITCH)
        fprintf(out, "lid %u lmc %u ", port->lid, port->lmc);
    write_description(peer, out);
    fprintf(out, " lid %u %ux%s\n",
            peer->ports[peer->type == NODE_SWITCH ? 0 : port->peer_port].lid, port->rate.lanes,
            speed_name(port->rate.speed));
}

static void write_node(const struct fabric *fabric, const struct fabric_node *node, FILE *out)
{
    const struct node_spelling *spelling = &node_spellings[node->type];
    const struct fabric_port *port0 = node->ports;
    fprintf(out, "\nvendid=0x%x\ndevid=0x%x\nsysimgguid=0x%" PRIx64 "\n%s=0x%" PRIx64,
            node->vendor_id, node->device_id, node->system_guid, spelling->guid_key, node->guid);
    if (node->type == NODE_SWITCH)
        fprintf(out, "(%" PRIx64 ")", port0->guid);
    fprintf(out, "\n%s\t%u \"%s\"\t\t# ", spelling->record, node->port_count, node->name);
    write_description(node, out);
    if (node->type == NODE_SWITCH)
        fprintf(out, " %s port 0 lid %u lmc %u", node->enhanced_port0 ? "enhanced" : "base",
                port0->lid, port0->lmc);
    putc('\n', out);
    for (unsigned number = 1; number <= node->port_count; number++)
        if (node->ports[number].peer != FABRIC_NO_NODE)
            write_cable(fabric, node, number, out);
}

void fabric_write(const struct fabric *fabric, FILE *out)
{
    if (fabric->origin >= fabric->nodes.count)
        return;
    const struct fabric_node *origin = &fabric->nodes.items[fabric->origin];
    fprintf(out,
            "#\n# Topology file: written by Weft\n#\n"
            "# Initiated from node %016" PRIx64 " port %016" PRIx64 "\n",
            origin->guid, origin->ports[fabric_first_endport(origin)].guid);
    write_node(fabric, origin, out);
    VECTOR_FOR_EACH(node, &fabric->nodes)
        if (node != origin)
            write_node(fabric, node, out);
}
