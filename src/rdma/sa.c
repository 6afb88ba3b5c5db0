/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "rdma/sa.h"

#include <endian.h>
#include <errno.h>
#include <infiniband/umad.h>
#include <string.h>

enum {
	TIMEOUT_MS = 1000,
	RETRIES = 3,
	GSI_QPN = 1,
	SA_STATUS_SHIFT = 8,
};

/* Room for either form of libibumad's header, and a MAD. */
struct buffer {
	_Alignas(uint64_t) char bytes[sizeof(struct ib_user_mad) + sizeof(struct umad_sa_packet)];
};

int rdma_sa_open(struct rdma_sa *sa, const struct rdma_port *port, struct error *error)
{
	sa->port = port;
	sa->fd = umad_open_port(port->device, port->number);
	if (sa->fd < 0)
		return error_set(error, sa->fd, "cannot open the umad device of %s port %u: %s",
				 port->device, port->number, strerror(-sa->fd));
	sa->agent = umad_register(sa->fd, UMAD_CLASS_SUBN_ADM, UMAD_SA_CLASS_VERSION, 0, NULL);
	if (sa->agent < 0) {
		rdma_sa_close(sa);
		return error_set(error, sa->agent,
				 "cannot register as a client of the SA on %s: %s", port->device,
				 strerror(-sa->agent));
	}
	return 0;
}

void rdma_sa_close(struct rdma_sa *sa)
{
	if (sa->fd >= 0)
		umad_close_port(sa->fd);
	sa->fd = -1;
}

int rdma_sa_send(struct rdma_sa *sa, const struct rdma_sa_request *request)
{
	struct buffer buffer = { 0 };
	struct umad_sa_packet *packet = umad_get_mad(&buffer);
	const struct ibv_port_attr *port = &sa->port->attr;

	assert(request->record_size <= sizeof(packet->data));
	if (!port->sm_lid)
		return -ENETDOWN;
	packet->mad_hdr = (struct umad_hdr){
		.base_version = UMAD_BASE_VERSION,
		.mgmt_class = UMAD_CLASS_SUBN_ADM,
		.class_version = UMAD_SA_CLASS_VERSION,
		.method = request->method,
		.tid = htobe64(request->id),
		.attr_id = htobe16(request->attribute),
	};
	packet->comp_mask = htobe64(request->components);
	memcpy(packet->data, request->record, request->record_size);
	umad_set_addr(&buffer, port->sm_lid, GSI_QPN, port->sm_sl, UMAD_QKEY);
	return umad_send(sa->fd, sa->agent, &buffer, sizeof(*packet), TIMEOUT_MS, RETRIES) ? -EIO
											   : 0;
}

bool rdma_sa_receive(struct rdma_sa *sa, struct rdma_sa_answer *answer)
{
	struct buffer buffer = { 0 };
	const struct umad_sa_packet *packet = umad_get_mad(&buffer);
	int length = sizeof(*packet);
	uint16_t status;

	if (umad_recv(sa->fd, &buffer, &length, 0) < 0)
		return false;
	status = be16toh(packet->mad_hdr.status);
	/* The kernel owns the upper half of a transaction's number. */
	answer->id = (uint32_t)be64toh(packet->mad_hdr.tid);
	if (umad_status(&buffer))
		answer->status = -ETIMEDOUT;
	else if (status >> SA_STATUS_SHIFT == UMAD_SA_STATUS_NO_RECORDS)
		answer->status = -ENOENT;
	else
		answer->status = status ? -EREMOTEIO : 0;
	memcpy(answer->record, packet->data, sizeof(answer->record));
	return true;
}
