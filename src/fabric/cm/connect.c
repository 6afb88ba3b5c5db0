/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "fabric/cm/cm.h"

#include "base/clock.h"
#include "base/random.h"

#include <infiniband/umad_sa.h>

enum {
	PSN_COUNT = 1 << 24,
	RETRIES_MAX = 7,
	TIME_MAX = 31,
};

static bool is_datagram(const struct cm_id *id)
{
	return id->shown.qp_type == IBV_QPT_UD;
}

/* An AF_IB program sees all of the private data. For others, it starts with their addresses. */
static size_t header_size(const struct cm_id *id)
{
	return id->shown.source.any.sa_family == AF_IB ? 0 : sizeof(struct ib_cm_ip_header);
}

static int put_private_data(uint8_t *field, size_t size, const struct rdma_ucm_conn_param *param)
{
	if (param->private_data_len > size)
		return -EINVAL;
	memcpy(field, param->private_data, param->private_data_len);
	return 0;
}

static void put_ip_address(uint8_t field[16], const union cm_address *address)
{
	struct in6_addr bytes = { .s6_addr32[3] = address->v4.sin_addr.s_addr };

	memcpy(field, address->any.sa_family == AF_INET ? &bytes : &address->v6.sin6_addr, 16);
}

static union cm_address get_ip_address(const uint8_t field[16], unsigned version, __be16 port)
{
	union cm_address address = { .ib = { 0 } };
	struct in6_addr bytes;

	memcpy(&bytes, field, sizeof(bytes));
	if (version == 4)
		address.v4 = (struct sockaddr_in){ AF_INET, port, { bytes.s6_addr32[3] }, { 0 } };
	else
		address.v6 = (struct sockaddr_in6){ AF_INET6, port, 0, bytes, 0 };
	return address;
}

static int put_request_data(const struct cm_id *id, uint8_t *field, size_t size,
			    const struct rdma_ucm_conn_param *param)
{
	struct ib_cm_ip_header header = { .source_port = id->shown.source.v4.sin_port };
	size_t offset = header_size(id);

	ib_set(&header, IB_CM_IP_VERSION, id->shown.source.any.sa_family == AF_INET ? 4 : 6);
	put_ip_address(header.source, &id->shown.source);
	put_ip_address(header.destination, &id->shown.destination);
	memcpy(field, &header, offset);
	return put_private_data(field + offset, size - offset, param);
}

static struct ib_cm_path path_for_req(const struct ibv_path_record *record)
{
	struct ib_cm_path path = {
		.local_lid = record->slid,
		.remote_lid = record->dlid,
		.flow_label_rate =
			htobe32(cm_path_flow_label(record) << 12 | cm_selected(record->rate)),
		.traffic_class = record->tclass,
		.hop_limit = cm_path_hop_limit(record),
	};

	memcpy(path.local_gid, record->sgid.raw, sizeof(path.local_gid));
	memcpy(path.remote_gid, record->dgid.raw, sizeof(path.remote_gid));
	ib_set(&path, IB_CM_PATH_SL, cm_path_sl(record));
	ib_set(&path, IB_CM_PATH_SUBNET_LOCAL, path.hop_limit <= 1);
	/* There and back: twice the packet lifetime. */
	ib_set(&path, IB_CM_PATH_ACK_TIMEOUT,
	       MIN(cm_selected(record->packetlifetime) + 1, TIME_MAX));
	return path;
}

static uint8_t exactly(unsigned value)
{
	return umad_sa_set_rate_mtu_or_life(UMAD_SA_SELECTOR_EXACTLY, (uint8_t)value);
}

/* The way back along a REQ's path. */
static struct ibv_path_record path_from_req(const struct ib_cm_req *req)
{
	const struct ib_cm_path *path = &req->primary;
	uint32_t flow_label_rate = be32toh(path->flow_label_rate);
	struct ibv_path_record record = {
		.service_id = req->service_id,
		.dlid = path->local_lid,
		.slid = path->remote_lid,
		.flowlabel_hoplimit = htobe32(flow_label_rate >> 12 << 8 | path->hop_limit),
		.tclass = path->traffic_class,
		.reversible_numpath = IBV_PATH_RECORD_REVERSIBLE | 1,
		.qosclass_sl = htobe16(ib_get(path, IB_CM_PATH_SL)),
		.mtu = exactly(ib_get(req, IB_CM_REQ_MTU)),
		.rate = exactly(flow_label_rate),
		.packetlifetime = exactly(MAX(ib_get(path, IB_CM_PATH_ACK_TIMEOUT), 1) - 1),
	};

	memcpy(record.dgid.raw, path->local_gid, sizeof(record.dgid));
	memcpy(record.sgid.raw, path->remote_gid, sizeof(record.sgid));
	return record;
}

static int send_req(struct cm_id *id, const struct rdma_ucm_connect *command)
{
	const struct rdma_ucm_conn_param *param = &command->conn_param;
	struct cm_description *shown = &id->shown;
	struct ib_cm_req req = { .vendor_id = htobe32(command->ece.vendor_id & 0xffffff),
				 .service_id = htobe64(cm_service_id(id, &shown->destination)),
				 .responder_resources = param->responder_resources,
				 .initiator_depth = param->initiator_depth,
				 .pkey = shown->path.pkey,
				 .primary = path_for_req(&shown->path) };
	int rc = put_request_data(id, req.private_data, sizeof(req.private_data), param);

	if (rc)
		return rc;
	shown->terms =
		(struct cm_terms){ .receive_psn = random_below(&id->cm->random, PSN_COUNT),
				   .responder_resources = param->responder_resources,
				   .initiator_depth = param->initiator_depth,
				   .retries = MIN(param->retry_count, RETRIES_MAX),
				   .ack_timeout = ib_get(&req.primary, IB_CM_PATH_ACK_TIMEOUT) };
	shown->has_terms = true;
	ib_cm_set24(req.qpn, param->qp_num);
	ib_cm_set24(req.psn, shown->terms.receive_psn);
	ib_set(&req, IB_CM_REQ_REMOTE_TIMEOUT, CM_RESPONSE_TIME);
	ib_set(&req, IB_CM_REQ_LOCAL_TIMEOUT, CM_RESPONSE_TIME);
	ib_set(&req, IB_CM_REQ_CM_RETRIES, CM_RETRIES);
	ib_set(&req, IB_CM_REQ_TRANSPORT, shown->qp_type == IBV_QPT_UC ? IB_CM_UC : IB_CM_RC);
	ib_set(&req, IB_CM_REQ_FLOW_CONTROL, !!param->flow_control);
	ib_set(&req, IB_CM_REQ_RETRIES, shown->terms.retries);
	ib_set(&req, IB_CM_REQ_RNR_RETRIES, MIN(param->rnr_retry_count, RETRIES_MAX));
	ib_set(&req, IB_CM_REQ_MTU, cm_selected(shown->path.mtu));
	ib_set(&req, IB_CM_REQ_SRQ, !!param->srq);
	return cm_machine_request(&id->connection->machine, &req, clock_now_ms());
}

static int send_sidr_req(struct cm_id *id, const struct rdma_ucm_conn_param *param)
{
	struct ib_cm_sidr_req req = { .pkey = id->shown.path.pkey,
				      .service_id =
					      htobe64(cm_service_id(id, &id->shown.destination)) };
	int rc = put_request_data(id, req.private_data, sizeof(req.private_data), param);

	return rc ? rc : cm_machine_sidr_request(&id->connection->machine, &req, clock_now_ms());
}

int cm_connect(struct cm_id *id, const struct rdma_ucm_connect *command)
{
	const struct cm_description *shown = &id->shown;
	const struct mad_address peer = { .qpn = 1,
					  .qkey = UMAD_QKEY,
					  .lid = be16toh(shown->path.dlid),
					  .pkey_index = shown->pkey_index,
					  .sl = cm_path_sl(&shown->path),
					  .path_bits = shown->path_bits };
	int rc;

	if (id->state != CM_ID_ROUTE_RESOLVED || !command->conn_param.valid)
		return -EINVAL;
	id->connection = cm_connection_create(id->port, &peer);
	if (!id->connection)
		return -ENOMEM;
	rc = is_datagram(id) ? send_sidr_req(id, &command->conn_param) : send_req(id, command);
	if (rc) {
		cm_explain(id, "%u bytes of private data do not fit in a connection request",
			   command->conn_param.private_data_len);
		cm_connection_free(id->connection);
		id->connection = NULL;
		return rc;
	}
	id->state = CM_ID_CONNECTED;
	id->connection->id = id;
	id->connection->machine.message.header.attr_mod = htobe32(command->ece.attr_mod);
	cm_connection_settle(id->connection);
	return 0;
}

static int send_rep(struct cm_id *id, const struct rdma_ucm_accept *command)
{
	const struct rdma_ucm_conn_param *param = &command->conn_param;
	struct cm_machine *machine = &id->connection->machine;
	struct cm_terms *terms = &id->shown.terms;
	struct ib_cm_rep rep = { .vendor_id_high = (uint8_t)(command->ece.vendor_id >> 16),
				 .vendor_id_middle = (uint8_t)(command->ece.vendor_id >> 8),
				 .vendor_id_low = (uint8_t)command->ece.vendor_id,
				 .responder_resources = param->responder_resources,
				 .initiator_depth = param->initiator_depth };
	int rc = put_private_data(rep.private_data, sizeof(rep.private_data), param);

	ib_cm_set24(rep.qpn, param->qp_num);
	ib_cm_set24(rep.psn, terms->receive_psn);
	ib_set(&rep, IB_CM_REP_FLOW_CONTROL, !!param->flow_control);
	ib_set(&rep, IB_CM_REP_RNR_RETRIES, MIN(param->rnr_retry_count, RETRIES_MAX));
	ib_set(&rep, IB_CM_REP_SRQ, !!param->srq);
	if (!rc)
		rc = cm_machine_reply(machine, &rep, clock_now_ms());
	if (rc)
		return rc;
	machine->message.header.attr_mod = htobe32(command->ece.attr_mod);
	terms->responder_resources = param->responder_resources;
	terms->initiator_depth = param->initiator_depth;
	return 0;
}

static int send_sidr_rep(struct cm_id *id, enum ib_cm_sidr_status status, uint32_t qpn,
			 const uint8_t *data, size_t size)
{
	struct ib_cm_sidr_rep rep = { .status = (uint8_t)status,
				      .service_id = id->shown.path.service_id,
				      .qkey = htobe32(id->shown.qkey) };

	if (size > sizeof(rep.private_data))
		return -EINVAL;
	memcpy(rep.private_data, data, size);
	ib_cm_set24(rep.qpn, qpn);
	return cm_machine_sidr_reply(&id->connection->machine, &rep, clock_now_ms());
}

int cm_accept(struct cm_id *id, const struct rdma_ucm_accept *command)
{
	const struct rdma_ucm_conn_param *param = &command->conn_param;
	int rc;

	if (!id->connection)
		return -EINVAL;
	/* The connecting side, too, accepts: the reply, and with no parameters. */
	if (!param->valid)
		rc = cm_machine_confirm(&id->connection->machine);
	else if (is_datagram(id))
		rc = send_sidr_rep(id, IB_CM_SIDR_SUCCESS, param->qp_num, param->private_data,
				   param->private_data_len);
	else
		rc = send_rep(id, command);
	if (!rc && param->valid)
		id->uid = command->uid;
	cm_connection_settle(id->connection);
	return rc;
}

int cm_reject(struct cm_id *id, const struct rdma_ucm_reject *command)
{
	enum ib_cm_reason reason = command->reason ? command->reason : IB_CM_REJ_CONSUMER;
	int rc;

	if (!id->connection || (reason != IB_CM_REJ_CONSUMER && reason != IB_CM_REJ_VENDOR_OPTION))
		return -EINVAL;
	if (is_datagram(id))
		rc = send_sidr_rep(id, IB_CM_SIDR_REJECTED, 0, command->private_data,
				   command->private_data_len);
	else
		rc = cm_machine_reject(&id->connection->machine, reason, command->private_data,
				       command->private_data_len, clock_now_ms());
	cm_connection_settle(id->connection);
	return rc;
}

int cm_disconnect(struct cm_id *id)
{
	if (!id->connection)
		return -EINVAL;
	/* Programs call it whatever the state, and the kernel lets them. */
	cm_machine_disconnect(&id->connection->machine, clock_now_ms());
	cm_connection_settle(id->connection);
	return 0;
}

int cm_notify(struct cm_id *id, uint32_t event)
{
	int rc;

	if (!id->connection || event != IBV_EVENT_COMM_EST)
		return -EINVAL;
	rc = cm_machine_establish(&id->connection->machine);
	cm_connection_settle(id->connection);
	if (!rc)
		cm_event_post(id, CM_EVENT_ESTABLISHED, 0);
	return rc;
}

/* What a REQ and a SIDR_REQ have in common. */
struct request {
	const struct ib_cm_mad *mad;
	uint8_t qp_type;
	__be64 service_id;
	const uint8_t *data;
	size_t size;
	struct ib_cm_ip_header header;
	unsigned ip_version; /* 0 if the data has no IP header */
};

static struct request parse_request(const struct ib_cm_mad *mad)
{
	struct request request = { .mad = mad };
	unsigned version;

	if (mad->header.attr_id == htobe16(UMAD_CM_ATTR_SIDR_REQ)) {
		request.qp_type = IBV_QPT_UD;
		request.service_id = mad->sidr_req.service_id;
		request.data = mad->sidr_req.private_data;
		request.size = sizeof(mad->sidr_req.private_data);
	} else {
		if (ib_get(&mad->req, IB_CM_REQ_TRANSPORT) <= IB_CM_UC)
			request.qp_type = ib_get(&mad->req, IB_CM_REQ_TRANSPORT) == IB_CM_RC
						  ? IBV_QPT_RC
						  : IBV_QPT_UC;
		request.service_id = mad->req.service_id;
		request.data = mad->req.private_data;
		request.size = sizeof(mad->req.private_data);
	}
	memcpy(&request.header, request.data, sizeof(request.header));
	version = ib_get(&request.header, IB_CM_IP_VERSION);
	if (!request.header.version && (version == 4 || version == 6))
		request.ip_version = version;
	return request;
}

static union cm_address ib_address(const struct ibv_path_record *path, const union ibv_gid *gid)
{
	union cm_address address = { .ib = { .sib_family = AF_IB,
					     .sib_pkey = path->pkey,
					     .sib_sid = path->service_id,
					     .sib_sid_mask = UINT64_MAX } };

	memcpy(&address.ib.sib_addr, gid, sizeof(*gid));
	return address;
}

static void learn_addresses(struct cm_id *id, const struct cm_id *listener,
			    const struct request *request)
{
	const struct ib_cm_ip_header *header = &request->header;
	struct cm_description *shown = &id->shown;

	if (listener->shown.source.any.sa_family == AF_IB) {
		shown->source = ib_address(&shown->path, &shown->path.sgid);
		shown->destination = ib_address(&shown->path, &shown->path.dgid);
		return;
	}
	shown->source = get_ip_address(header->destination, request->ip_version,
				       listener->shown.source.v4.sin_port);
	shown->destination =
		get_ip_address(header->source, request->ip_version, header->source_port);
}

static int learn_path(struct cm_id *id, const struct request *request)
{
	const struct ib_cm_req *req = &request->mad->req;
	uint16_t pkey = id->port->state->pkeys[id->connection->peer.pkey_index];
	struct ibv_path_record path;

	id->shown.pkey_index = id->connection->peer.pkey_index;
	id->shown.path.pkey = htobe16(pkey);
	id->shown.path.service_id = request->service_id;
	if (is_datagram(id))
		return 0;
	id->shown.terms =
		(struct cm_terms){ .remote_qpn = ib_cm_get24(req->qpn),
				   .send_psn = ib_cm_get24(req->psn),
				   .receive_psn = random_below(&id->cm->random, PSN_COUNT),
				   .responder_resources = req->initiator_depth,
				   .initiator_depth = req->responder_resources,
				   .retries = ib_get(req, IB_CM_REQ_RETRIES),
				   .rnr_retries = ib_get(req, IB_CM_REQ_RNR_RETRIES),
				   .ack_timeout = ib_get(&req->primary, IB_CM_PATH_ACK_TIMEOUT) };
	id->shown.has_terms = true;
	path = path_from_req(req);
	path.pkey = htobe16(pkey);
	return cm_use_path(id, &path);
}

static void show_terms(struct rdma_ucm_conn_param *param, const struct cm_terms *terms)
{
	param->qp_num = terms->remote_qpn;
	param->responder_resources = terms->responder_resources;
	param->initiator_depth = terms->initiator_depth;
	param->rnr_retry_count = terms->rnr_retries;
}

static void show_private_data(struct cm_event *event, const uint8_t *data, size_t size)
{
	struct rdma_ucm_conn_param *conn = &event->response.param.conn;
	struct rdma_ucm_ud_param *ud = &event->response.param.ud;

	memcpy(is_datagram(event->id) ? ud->private_data : conn->private_data, data, size);
	*(is_datagram(event->id) ? &ud->private_data_len : &conn->private_data_len) = (uint8_t)size;
}

static int announce(struct cm_id *listener, struct cm_id *id, const struct request *request)
{
	struct cm_event *event = cm_event_post(listener, CM_EVENT_CONNECT_REQUEST, 0);
	const struct ib_cm_req *req = &request->mad->req;
	struct rdma_ucm_conn_param *param;

	if (!event)
		return -ENOMEM;
	listener->backlog--;
	id->request = event;
	event->child = id;
	event->response.id = id->shown.id;
	show_private_data(event, request->data + header_size(id), request->size - header_size(id));
	if (is_datagram(id))
		return 0;
	param = &event->response.param.conn;
	show_terms(param, &id->shown.terms);
	param->retry_count = id->shown.terms.retries;
	param->flow_control = ib_get(req, IB_CM_REQ_FLOW_CONTROL);
	param->srq = ib_get(req, IB_CM_REQ_SRQ);
	event->response.ece.vendor_id = be32toh(req->vendor_id);
	event->response.ece.attr_mod = be32toh(request->mad->header.attr_mod);
	return 0;
}

static void refuse(struct cm_connection *connection, enum ib_cm_reason reason)
{
	const struct ib_cm_sidr_rep rep = { .status = reason == IB_CM_REJ_CONSUMER
							      ? IB_CM_SIDR_REJECTED
							      : IB_CM_SIDR_UNSUPPORTED };

	if (connection->machine.state == CM_SIDR_RECEIVED)
		cm_machine_sidr_reply(&connection->machine, &rep, clock_now_ms());
	else
		cm_machine_reject(&connection->machine, reason, NULL, 0, clock_now_ms());
	cm_connection_settle(connection);
}

static void give_id(struct cm_connection *connection, struct cm_id *listener,
		    const struct request *request)
{
	struct cm_id *id;

	if (cm_id_create(listener->file, listener->port_space, request->qp_type, &id)) {
		refuse(connection, IB_CM_REJ_NO_RESOURCES);
		return;
	}
	id->state = CM_ID_CONNECTED;
	id->connection = connection;
	connection->id = id;
	if (cm_id_attach(id, connection->port->index) || learn_path(id, request)) {
		cm_id_destroy(id);
		return;
	}
	learn_addresses(id, listener, request);
	if (announce(listener, id, request))
		cm_id_destroy(id);
}

struct cm_id *cm_listener_for(const struct cm_connection *connection, const struct ib_cm_mad *mad)
{
	const struct request request = parse_request(mad);
	const struct cm_port *port = connection->port;
	union cm_address called = { .ib = { 0 } };

	if (request.ip_version)
		called = get_ip_address(request.header.destination, request.ip_version, 0);
	return cm_find_listener(port->cm, cm_port_host(port), be64toh(request.service_id), &called,
				port->index);
}

void cm_take_request(struct cm_connection *connection, const struct ib_cm_mad *mad)
{
	const struct request request = parse_request(mad);
	struct cm_id *listener = cm_listener_for(connection, mad);

	if (!listener) {
		refuse(connection, IB_CM_REJ_INVALID_SERVICE_ID);
	} else if (request.qp_type != listener->shown.qp_type) {
		refuse(connection, IB_CM_REJ_INVALID_TRANSPORT);
	} else if (!listener->backlog) {
		cm_explain(listener,
			   "refused a connection, because the listener's backlog is full");
		refuse(connection, IB_CM_REJ_CONSUMER);
	} else {
		give_id(connection, listener, &request);
	}
}

static void take_rep(struct cm_id *id, const struct ib_cm_mad *mad)
{
	struct cm_event *event = cm_event_post(id, CM_EVENT_CONNECT_RESPONSE, 0);
	struct cm_terms *terms = &id->shown.terms;
	const struct ib_cm_rep *rep = &mad->rep;

	terms->remote_qpn = ib_cm_get24(rep->qpn);
	terms->send_psn = ib_cm_get24(rep->psn);
	terms->responder_resources = rep->initiator_depth;
	terms->initiator_depth = rep->responder_resources;
	terms->rnr_retries = ib_get(rep, IB_CM_REP_RNR_RETRIES);
	if (!event)
		return;
	show_private_data(event, rep->private_data, sizeof(rep->private_data));
	show_terms(&event->response.param.conn, terms);
	event->response.param.conn.flow_control = ib_get(rep, IB_CM_REP_FLOW_CONTROL);
	event->response.param.conn.srq = ib_get(rep, IB_CM_REP_SRQ);
	event->response.ece.vendor_id = ib_cm_get24((const uint8_t[]){
		rep->vendor_id_high, rep->vendor_id_middle, rep->vendor_id_low });
	event->response.ece.attr_mod = be32toh(mad->header.attr_mod);
}

static void explain_no_listener(const struct cm_id *id)
{
	cm_explain(id, "nothing listens on port %u at LID %u",
		   (uint16_t)cm_service_id(id, &id->shown.destination),
		   be16toh(id->shown.path.dlid));
}

static void take_sidr_rep(struct cm_id *id, const struct ib_cm_sidr_rep *rep)
{
	struct cm_event *event = cm_event_post(
		id, rep->status ? CM_EVENT_UNREACHABLE : CM_EVENT_ESTABLISHED, rep->status);

	if (rep->status == IB_CM_SIDR_UNSUPPORTED)
		explain_no_listener(id);
	if (!event)
		return;
	show_private_data(event, rep->private_data, sizeof(rep->private_data));
	if (rep->status)
		return;
	event->response.param.ud.qp_num = ib_cm_get24(rep->qpn);
	event->response.param.ud.qkey = be32toh(rep->qkey);
	event->response.param.ud.ah_attr = cm_path_address(&id->shown, &id->shown.path);
}

static void take_rej(struct cm_id *id, const struct ib_cm_rej *rej)
{
	struct cm_event *event = cm_event_post(id, CM_EVENT_REJECTED, be16toh(rej->reason));

	if (rej->reason == htobe16(IB_CM_REJ_INVALID_SERVICE_ID))
		explain_no_listener(id);
	if (event)
		show_private_data(event, rej->private_data, sizeof(rej->private_data));
}

void cm_take_news(struct cm_id *id, enum cm_news news, const struct ib_cm_mad *mad)
{
	switch (news) {
	case CM_NEWS_REPLY:
		if (is_datagram(id))
			take_sidr_rep(id, &mad->sidr_rep);
		else
			take_rep(id, mad);
		break;
	case CM_NEWS_REJECTED:
		take_rej(id, &mad->rej);
		break;
	case CM_NEWS_ESTABLISHED:
		cm_event_post(id, CM_EVENT_ESTABLISHED, 0);
		break;
	case CM_NEWS_DISCONNECTED:
		cm_event_post(id, CM_EVENT_DISCONNECTED, 0);
		break;
	case CM_NEWS_DISCONNECT_TIMED_OUT:
		cm_event_post(id, CM_EVENT_DISCONNECTED, -ETIMEDOUT);
		break;
	case CM_NEWS_UNREACHABLE:
		cm_explain(id, "gave up connecting, because LID %u does not answer",
			   id->connection->peer.lid);
		cm_event_post(id, CM_EVENT_UNREACHABLE, -ETIMEDOUT);
		break;
	case CM_NEWS_TIMEWAIT_OVER:
		cm_event_post(id, CM_EVENT_TIMEWAIT_EXIT, 0);
		break;
	default:
		break;
	}
}
