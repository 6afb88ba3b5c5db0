/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The fabric's MAD layer: long requests and long responses between two hosts. */
#include "tampered_wire.h"

#include <infiniband/umad_sa.h>

static union {
	struct umad_sa_packet packet;
	uint8_t bytes[2000];
} message;
static struct mad_agent *client, *server;
static unsigned answers, timeouts;

static void send_long(struct mad_agent *agent, struct umad_hdr header, struct mad_send how)
{
	message.packet.mad_hdr = header;
	message.packet.rmpp_hdr =
		(struct umad_rmpp_hdr){ .rmpp_version = UMAD_RMPP_VERSION,
					.rmpp_type = 1,
					.rmpp_rtime_flags = UMAD_RMPP_FLAG_ACTIVE };
	how.mad = &message;
	how.retries = 2;
	mad_send(agent, &how);
}

static void on_request(void *context UNUSED, const struct mad_message *request)
{
	struct umad_hdr header = *(const struct umad_hdr *)request->mad;

	free(fuzz_string(request->mad, request->size));
	header.method = UMAD_SA_METHOD_GET_TABLE_RESP;
	send_long(server, header,
		  (struct mad_send){ .size = sizeof(message), .address = request->address });
}

static void on_answer(void *context UNUSED, const struct mad_message *answer)
{
	free(fuzz_string(answer->mad, answer->size));
	answers++;
}

static void on_timeout(void *context UNUSED, const struct mad_send *send UNUSED)
{
	timeouts++;
}

static void ask(uint32_t sequence, size_t size)
{
	send_long(client,
		  (struct umad_hdr){
			  UMAD_BASE_VERSION, UMAD_CLASS_SUBN_ADM, UMAD_SA_CLASS_VERSION,
			  UMAD_SA_METHOD_GET_TABLE,
			  .tid = htobe64((uint64_t)mad_agent_tid_high(client) << 32 | sequence) },
		  (struct mad_send){ .size = size,
				     .address = { .qpn = 1, .qkey = UMAD_QKEY, .lid = H1_LID },
				     .timeout_ms = 200 });
}

void fuzz_start(void)
{
	tamper_seed(31);
	fuzz_one((const uint8_t *)"", 0);
	check(answers == 2 && !timeouts);
}

void fuzz_one(const uint8_t *data, size_t size)
{
	struct mad_registration how = { .qpn = 1,
					.mgmt_class = UMAD_CLASS_SUBN_ADM,
					.class_version = UMAD_SA_CLASS_VERSION,
					.rmpp_version = UMAD_RMPP_VERSION,
					.distinct_tids = true,
					.receive = on_answer,
					.timed_out = on_timeout };

	tamper_start(data, size);
	rig_start_active(NULL);
	how.port = port_named("h0:1");
	check(!mad_register(fabric, &how, &client));
	how.port = port_named("h1:1");
	how.methods[0] = 1 << UMAD_SA_METHOD_GET_TABLE;
	how.receive = on_request;
	check(!mad_register(fabric, &how, &server));
	ask(1, IB_MAD_SIZE);
	ask(2, 700);
	wire_settle();
	for (uint64_t ms = 100; ms < 200000; ms *= 3)
		wire_wait(ms);
	mad_unregister(client);
	mad_unregister(server);
	rig_stop(NULL);
}
