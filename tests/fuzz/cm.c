/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The fabric's rdma_cm: paths and joins from an SA, then CM and SIDR between two hosts. */
#include "fabric/cm/cm.h"

#include "tampered_wire.h"

#include <infiniband/umad_sa.h>
#include <unistd.h>

enum {
	HOSTS = 2,
	ROUNDS = 24,
	ANSWERS_MAX = 100, /* since an edit may turn each answer into a query */
};

enum wish {
	ACCEPT,
	REJECT,
	IGNORE,
	DESTROY,
	WISH_COUNT
};

static struct cm_file *files[HOSTS];
static int descriptors[HOSTS];
static struct mad_agent *sa;
static uint32_t events_seen, answers;

static void on_query(void *context UNUSED, const struct mad_message *query)
{
	struct umad_sa_packet packet;
	struct ibv_path_record path;

	if (answers++ >= ANSWERS_MAX)
		return;
	memcpy(&packet, query->mad, sizeof(packet));
	packet.mad_hdr.method |= UMAD_METHOD_RESP_MASK;
	if (be16toh(packet.mad_hdr.attr_id) == UMAD_SA_ATTR_PATH_REC) {
		memcpy(&path, packet.data, sizeof(path));
		path.slid = htobe16(H0_LID);
		path.dlid = htobe16(H1_LID);
		path.pkey = IB_PKEY_DEFAULT;
		path.mtu = path.rate = 4;
		memcpy(packet.data, &path, sizeof(path));
	}
	mad_send(sa, &(struct mad_send){
			     .mad = &packet, .size = sizeof(packet), .address = query->address });
}

static void open_file(uint32_t host)
{
	struct cm *cm = fabric->services[FABRIC_CM];
	struct fabric_client client = {
		.fabric = fabric,
		.view = { 1 + host, host, 1, .adapters = { fabric->hosts[host].first_adapter } }
	};
	uint32_t handle;
	struct fabric_request request = { .client = &client, .reply = &handle };

	check(!cm_file_open(cm, &request));
	files[host] = map_get_pointer(&cm->files, handle);
	descriptors[host] = request.reply_fds[0];
}

static struct cm_id *create_id(uint32_t host, uint16_t space)
{
	struct cm_id *id;

	check(!cm_id_create(files[host], space, 0, &id));
	id->uid = 1;
	return id;
}

static union cm_address address_of(uint32_t address)
{
	return (union cm_address){ .v4 = { AF_INET, htons(7), .sin_addr = { htonl(address) } } };
}

static void start_conversation(uint16_t space)
{
	const union cm_address server = address_of(fabric->hosts[1].address), none = { 0 };
	const union cm_address group = address_of(0xe0000101);
	struct cm_id *listener = create_id(1, space);
	uint32_t handle;

	check(!cm_bind(listener, &server) && !cm_listen(listener, 4));
	check(!cm_resolve_address(create_id(0, space), &none, &server));
	if (space == RDMA_PS_UDP) {
		const union cm_address own = address_of(fabric->hosts[0].address);
		struct cm_id *member = create_id(0, space);

		check(!cm_bind(member, &own) && !cm_join(member, &group, false, 1, &handle));
	}
}

static void react(struct cm_id *id, enum cm_event_type type)
{
	const struct rdma_ucm_conn_param terms = { .qp_num = 100 + id->shown.id,
						   .private_data_len = 8,
						   .valid = true };
	enum wish wish = tamper_take_wish() % WISH_COUNT;

	events_seen |= 1U << type;
	if (wish == IGNORE)
		return;
	if (wish == DESTROY || type == CM_EVENT_REJECTED || type == CM_EVENT_MULTICAST_JOIN)
		cm_id_destroy(id);
	else if (wish == REJECT)
		cm_reject(id, &(struct rdma_ucm_reject){ .private_data_len = 8 });
	else if (type == CM_EVENT_ADDR_RESOLVED)
		cm_resolve_route(id, 1000);
	else if (type == CM_EVENT_ROUTE_RESOLVED)
		cm_connect(id, &(struct rdma_ucm_connect){ .conn_param = terms });
	else if (type == CM_EVENT_CONNECT_REQUEST)
		cm_accept(id, &(struct rdma_ucm_accept){ .uid = 1, .conn_param = terms });
	else if (type == CM_EVENT_CONNECT_RESPONSE)
		cm_accept(id, &(struct rdma_ucm_accept){ 0 });
	else
		cm_disconnect(id);
}

static bool take_events(void)
{
	struct rdma_ucm_event_resp event;
	bool any = false;

	for (unsigned host = 0; host < HOSTS; host++) {
		for (struct cm_id *id; (id = cm_event_take(files[host], &event)); any = true)
			react(id, event.event);
	}
	return any;
}

void fuzz_start(void)
{
	const uint32_t expected = 1 << CM_EVENT_MULTICAST_JOIN | 1 << CM_EVENT_DISCONNECTED;

	tamper_seed(40);
	fuzz_one((const uint8_t *)"", 0);
	check((events_seen & expected) == expected);
}

void fuzz_one(const uint8_t *data, size_t size)
{
	struct mad_registration how = {
		.qpn = 1,
		.mgmt_class = UMAD_CLASS_SUBN_ADM,
		.class_version = UMAD_SA_CLASS_VERSION,
		.methods = { 1 << UMAD_METHOD_GET | 1 << UMAD_METHOD_SET |
			     1 << UMAD_SA_METHOD_DELETE },
		.receive = on_query,
	};
	uint64_t pause_ms = 100;

	answers = 0;
	tamper_start(data, size);
	rig_start_active(NULL);
	how.port = port_named("h0:1");
	check(!mad_register(fabric, &how, &sa));
	for (unsigned host = 0; host < HOSTS; host++)
		open_file(host);
	start_conversation(RDMA_PS_TCP);
	start_conversation(RDMA_PS_UDP);
	for (int round = 0; round < ROUNDS; round++) {
		wire_settle();
		if (!take_events())
			wire_wait(pause_ms *= 2);
	}
	mad_unregister(sa);
	rig_stop(NULL);
	for (unsigned host = 0; host < HOSTS; host++)
		close(descriptors[host]);
}
