/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* ucm's exchange of datagrams, any of which may be lost or come twice. */
#include "base/clock.h"
#include "base/random.h"
#include "dat/ucm/ucm.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

enum {
	ID_MASK = 0xffffff, /* a requester's id is its port too */
	PACE_MS = 25,
	BACKOFF_MAX = 12,
};

enum stage {
	RESOLVING,
	REQUESTING,
	OFFERED,
	REPLYING,
	CONNECTED,
	CLOSING,
	REMEMBERED, /* over, but the peer may have missed our last word */
};

struct conn {
	struct ucm *ucm;
	struct dapl_link *link; /* NULL from CLOSING on */
	enum stage stage;
	uint32_t id;
	uint64_t requester; /* its key in `requests`, or 0 */
	bool peer_has_left;
	unsigned resends;
	struct dapl_timer timer;
	struct list paced;
	bool just_sent;
	struct ats_query query;
	struct dcm_message own;	 /* the last that we sent, or the next */
	struct dcm_message peer; /* its request or its reply */
};

static uint32_t port_in(__be16 low, uint8_t high)
{
	return (uint32_t)high << 16 | ntohs(low);
}

static void transmit(struct ucm *ucm, const struct dcm_message *message)
{
	struct rdma_path path = dcm_path(ucm->ia, DAT_QOS_BEST_EFFORT, &message->target);

	/* A failure is a loss like any other. */
	if (rdma_mailbox_send(ucm->mailbox, &path, ntohl(message->target_qpn), message,
			      dcm_size(message)))
		dapl_count(ucm->ia, CM_ERR_REQ_FULLQ);
}

/* Addresses `message` to the sender of `to`. */
static void address_answer(const struct ucm *ucm, struct dcm_message *message,
			   const struct dcm_message *to)
{
	message->source_port = to->target_port;
	message->source_port_high = to->target_port_high;
	message->target_port = to->source_port;
	message->target_port_high = to->source_port_high;
	message->source_qpn = htonl(rdma_mailbox_qpn(ucm->mailbox));
	message->target_qpn = to->source_qpn;
	message->source_id = to->target_id;
	message->target_id = to->source_id;
	message->target = to->source;
}

static void answer_briefly(struct ucm *ucm, const struct dcm_message *to, enum dcm_op op)
{
	struct dcm_message message = { .version = htons(DCM_VERSION),
				       .op = htons(op),
				       .source = dcm_own_address(ucm->ia) };

	message.source.qp_type = to->source.qp_type;
	address_answer(ucm, &message, to);
	transmit(ucm, &message);
}

/* Twice as long each time, and a little apart from the others. */
static uint64_t patience_ns(const struct conn *conn)
{
	const struct dapl_settings *settings = &conn->ucm->ia->settings;
	uint64_t ns = NS_PER_MS * (conn->stage == REQUESTING ? settings->reply_ms
				   : conn->stage == REPLYING ? settings->ready_ms
							     : settings->disconnect_ms)
		      << MIN(conn->resends, BACKOFF_MAX);

	return ns + random_mix(conn->id) % (ns / 4);
}

static void send_what_may_go(struct ucm *ucm)
{
	struct dapl_loop *loop = &ucm->ia->loop;
	struct conn *conn;

	while (ucm->just_sent_count < ucm->ia->settings.burst &&
	       (conn = list_first(&ucm->unsent, struct conn, paced))) {
		list_remove(&conn->paced);
		list_append(&ucm->just_sent, &conn->paced);
		conn->just_sent = true;
		ucm->just_sent_count++;
		conn->own.resends = conn->resends;
		transmit(ucm, &conn->own);
		dapl_timer_start(loop, &conn->timer, patience_ns(conn));
	}
	if (!list_empty(&ucm->unsent) && !ucm->pace.deadline_ns)
		dapl_timer_start(loop, &ucm->pace, PACE_MS * NS_PER_MS);
}

static void leave_queue(struct conn *conn)
{
	conn->ucm->just_sent_count -= conn->just_sent;
	conn->just_sent = false;
	list_remove(&conn->paced);
}

/* A consumer may take its time to answer, so a burst does not wait for the one before for long. */
static void next_burst(struct dapl_timer *timer)
{
	struct ucm *ucm = container_of(timer, struct ucm, pace);

	list_for_each_safe (struct conn, conn, &ucm->just_sent, paced)
		leave_queue(conn);
	send_what_may_go(ucm);
}

static void stop_asking(struct conn *conn)
{
	dapl_timer_stop(&conn->ucm->ia->loop, &conn->timer);
	ats_cancel(&conn->query);
	leave_queue(conn);
	send_what_may_go(conn->ucm);
}

/* Sends `own` when its turn comes, and again until it is answered. */
static void ask(struct conn *conn, enum stage stage)
{
	leave_queue(conn);
	dapl_timer_stop(&conn->ucm->ia->loop, &conn->timer);
	conn->stage = stage;
	list_append(&conn->ucm->unsent, &conn->paced);
	send_what_may_go(conn->ucm);
}

static void set_bare(struct conn *conn, enum dcm_op op)
{
	conn->own.op = htons(op);
	conn->own.data_size = 0;
	conn->own.resends = conn->resends = 0;
}

static void destroy(struct conn *conn)
{
	struct ucm *ucm = conn->ucm;

	stop_asking(conn);
	ucm->closing -= conn->stage == CLOSING;
	map_remove(&ucm->conns, conn->id);
	if (map_get_pointer(&ucm->requests, conn->requester) == conn)
		map_remove(&ucm->requests, conn->requester);
	free(conn);
}

static void remember(struct conn *conn)
{
	struct dapl_ia *ia = conn->ucm->ia;

	stop_asking(conn);
	conn->link = NULL;
	conn->stage = REMEMBERED;
	dapl_timer_start(&ia->loop, &conn->timer, ia->settings.remember_ms * NS_PER_MS);
}

/* However many connections there are, they are probed about a thousand times a second at most. */
static void schedule_probe(struct conn *conn)
{
	struct dapl_ia *ia = conn->ucm->ia;
	uint64_t ns = MAX(ia->settings.keepalive_ms, conn->ucm->conns.count) * NS_PER_MS;

	if (ia->settings.keepalive_ms)
		dapl_timer_start(&ia->loop, &conn->timer, ns + random_mix(conn->id) % (ns / 4));
}

static int resolve(struct conn *conn)
{
	struct dapl_link *link = conn->link;

	conn->stage = RESOLVING;
	return ats_resolve(conn->ucm->ats, link->remote.in.sin_addr, link->remote_port,
			   &conn->query);
}

static void ask_again(struct conn *conn)
{
	struct dapl_ia *ia = conn->ucm->ia;
	struct dapl_link *link = conn->link;

	if (conn->resends++ >= ia->settings.handshake_retries) {
		dapl_count(ia, CM_ERR_TIMEOUT);
		dapl_link_ended(link, link->active ? DAT_CONNECTION_EVENT_UNREACHABLE
						   : DAT_CONNECTION_EVENT_BROKEN);
		return;
	}
	ia->counters[link->active ? DCNT_IA_CM_ERR_REQ_RETRY : DCNT_IA_CM_ERR_REP_RETRY]++;
	leave_queue(conn);
	/* The record may have been that of a listener that was killed. */
	if (!link->active || link->remote.any.sa_family != AF_INET || resolve(conn))
		ask(conn, link->active ? REQUESTING : REPLYING);
}

static void expired(struct dapl_timer *timer)
{
	struct conn *conn = container_of(timer, struct conn, timer);
	struct dapl_ia *ia = conn->ucm->ia;

	if (conn->stage == CONNECTED) {
		/* Nothing else would tell an idle endpoint that its peer has died. */
		if (!dapl_ep_pending_requests(conn->link->ep))
			dapl_ep_probe(conn->link->ep);
		schedule_probe(conn);
	} else if (conn->link) {
		ask_again(conn);
	} else if (conn->stage == CLOSING && conn->resends++ < ia->settings.disconnect_retries) {
		dapl_count(ia, CM_ERR_DREQ_RETRY);
		ask(conn, CLOSING);
	} else {
		destroy(conn);
	}
}

static void request(struct conn *conn, const union dcm_address *target)
{
	conn->own.target = *target;
	conn->own.target.qpn = 0;
	conn->own.target_qpn = target->qpn;
	ask(conn, REQUESTING);
}

static void resolved(struct ats_query *query, int status, const union dcm_address *address)
{
	struct conn *conn = container_of(query, struct conn, query);

	if (!status)
		request(conn, address);
	else if (conn->resends)
		ask(conn, REQUESTING);
	else if (status == -ENOENT)
		dapl_link_refused(conn->link);
	else
		dapl_link_ended(conn->link, DAT_CONNECTION_EVENT_UNREACHABLE);
}

static struct conn *create(struct ucm *ucm)
{
	struct conn *conn = ucm->conns.count < ID_MASK / 2 ? calloc(1, sizeof(*conn)) : NULL;

	if (!conn)
		return NULL;
	do
		ucm->last_id = (ucm->last_id + 1) & ID_MASK;
	while (!(uint16_t)ucm->last_id || map_get_pointer(&ucm->conns, ucm->last_id));
	conn->ucm = ucm;
	conn->id = ucm->last_id;
	conn->timer.expired = expired;
	conn->query.done = resolved;
	list_init(&conn->paced);
	if (!map_put_pointer(&ucm->conns, conn->id, conn))
		return conn;
	free(conn);
	return NULL;
}

int ucm_connect(struct dapl_link *link)
{
	const union dcm_address target = { link->remote };
	struct ucm *ucm = link->ia->state;
	struct conn *conn;
	int rc = 0;

	if (!(uint16_t)link->remote_port || (target.family == AF_INET6 && !target.qpn))
		return -EINVAL;
	conn = create(ucm);
	if (!conn)
		return -ENOMEM;
	conn->link = link;
	link->local_port = conn->id;
	dcm_describe(&conn->own, DCM_REQUEST, link);
	conn->own.source_port = htons(conn->id);
	conn->own.source_port_high = conn->id >> 16;
	conn->own.target_port = htons(link->remote_port);
	conn->own.source_qpn = htonl(rdma_mailbox_qpn(ucm->mailbox));
	conn->own.source_id = htonl(conn->id);
	if (target.family == AF_INET)
		rc = resolve(conn);
	else
		request(conn, &target);
	if (rc) {
		destroy(conn);
		return rc;
	}
	link->ia->counters[link->datagram ? DCNT_IA_CM_AH_REQ_TX : DCNT_IA_CM_REQ_TX]++;
	link->state = conn;
	return 0;
}

static void describe_answer(struct conn *conn, enum dcm_op op)
{
	dcm_describe(&conn->own, op, conn->link);
	address_answer(conn->ucm, &conn->own, &conn->peer);
	conn->own.source_id = htonl(conn->id);
}

int ucm_accept(struct dapl_link *link)
{
	struct conn *conn = link->state;
	int rc = dcm_connect(link, &conn->peer);

	if (rc)
		return rc;
	dapl_count(link->ia, CM_REP_TX);
	describe_answer(conn, DCM_REPLY);
	ask(conn, REPLYING);
	return 0;
}

static void refuse(struct conn *conn, enum dcm_op op)
{
	describe_answer(conn, op);
	transmit(conn->ucm, &conn->own);
	remember(conn);
}

void ucm_reject(struct dapl_link *link)
{
	refuse(link->state, DCM_USER_REJECT);
}

void ucm_release(struct dapl_link *link)
{
	struct conn *conn = link->state;

	if (conn->peer_has_left || conn->stage <= REQUESTING) {
		destroy(conn);
	} else if (conn->stage == OFFERED) {
		dapl_count(link->ia, CM_ERR_REJ_TX);
		refuse(conn, DCM_REFUSE);
	} else if (link->datagram) {
		remember(conn);
	} else {
		dapl_count(link->ia, CM_DREQ_TX);
		conn->link = NULL;
		conn->ucm->closing++;
		set_bare(conn, DCM_DISCONNECT);
		ask(conn, CLOSING);
	}
}

static uint64_t requester_key(const struct ucm *ucm, const struct dcm_message *message)
{
	struct rdma_path path = dcm_path(ucm->ia, DAT_QOS_BEST_EFFORT, &message->source);
	uint64_t port = random_mix(rdma_path_key(&path)) + message->source_port;

	return random_mix(random_mix(port) +
			  ((uint64_t)message->source_qpn << 32 | message->source_id));
}

/* An adapter that is opened anew can come with the very same numbers, but not as a resend. */
static bool is_repeated(const struct conn *conn, const struct dcm_message *message)
{
	return conn && conn->peer.source.qpn == message->source.qpn &&
	       (message->resends || conn->stage == OFFERED || conn->stage == REPLYING);
}

static void take_request(struct ucm *ucm, const struct dcm_message *message)
{
	struct dapl_sp *sp = map_get_pointer(&ucm->listeners, ntohs(message->target_port));
	uint64_t key = requester_key(ucm, message);
	struct conn *conn = map_get_pointer(&ucm->requests, key);
	union dcm_address remote = message->source;

	if (is_repeated(conn, message)) {
		dapl_count(ucm->ia, CM_ERR_REQ_DUP);
		if (conn->stage == REPLYING || conn->stage == REMEMBERED)
			transmit(ucm, &conn->own);
		return;
	}
	conn = sp ? create(ucm) : NULL;
	if (conn && !map_put_pointer(&ucm->requests, key, conn)) {
		conn->requester = key;
		conn->peer = *message;
		conn->stage = OFFERED;
		remote.family = AF_INET6;
		remote.qpn = message->source_qpn;
		conn->link = dapl_link_arrived(
			sp, &(struct dapl_request){
				    conn, remote.socket,
				    port_in(message->source_port, message->source_port_high),
				    dcm_is_datagram(message), message->data,
				    ntohs(message->data_size) });
	}
	if (conn && conn->link)
		return;
	if (conn)
		destroy(conn);
	dapl_count(ucm->ia, CM_ERR_REJ_TX);
	answer_briefly(ucm, message, DCM_REFUSE);
}

static void finish(struct conn *conn)
{
	stop_asking(conn);
	conn->stage = CONNECTED;
	if (!conn->link->datagram)
		schedule_probe(conn);
	dcm_finish(conn->link, &conn->peer);
}

static void take_answer(struct conn *conn, const struct dcm_message *message)
{
	struct dapl_link *link = conn->link;
	enum dcm_op op = ntohs(message->op);

	dapl_link_receive(link, message->data, ntohs(message->data_size));
	if (op == DCM_REFUSE) {
		dapl_link_refused(link);
	} else if (op == DCM_USER_REJECT) {
		dapl_count(link->ia, CM_USER_REJ_RX);
		dapl_link_ended(link, DAT_CONNECTION_EVENT_PEER_REJECTED);
	} else if (dcm_connect(link, message)) {
		answer_briefly(conn->ucm, message, DCM_REFUSE);
		dapl_link_ended(link, DAT_CONNECTION_EVENT_BROKEN);
	} else {
		dapl_count(link->ia, CM_REP_RX);
		dapl_count(link->ia, CM_RTU_TX);
		conn->peer = *message;
		conn->own.target_id = message->source_id;
		conn->own.target = message->source;
		set_bare(conn, DCM_READY);
		transmit(conn->ucm, &conn->own);
		finish(conn);
	}
}

static void take_disconnect(struct conn *conn)
{
	struct dapl_link *link = conn->link;

	dapl_count(conn->ucm->ia, CM_DREQ_RX);
	if (conn->stage == CLOSING) {
		destroy(conn);
	} else if (link && !link->datagram) {
		/* The peer's confirmation may have been lost, or else its reply. */
		if (conn->stage == REPLYING)
			finish(conn);
		conn->peer_has_left = true;
		dapl_link_ended(link, link->established ? DAT_CONNECTION_EVENT_DISCONNECTED
							: DAT_CONNECTION_EVENT_BROKEN);
	}
}

static bool is_same_port(const struct ucm *ucm, const union dcm_address *one,
			 const union dcm_address *other)
{
	return rdma_port_is_ethernet(&ucm->ia->port)
		       ? !memcmp(one->gid, other->gid, sizeof(one->gid))
		       : one->lid == other->lid;
}

/* The original leaves the ids out of a refusal, and compares only the low bits of ports. */
static struct conn *find(const struct ucm *ucm, const struct dcm_message *message)
{
	uint32_t id = message->target_id ? ntohl(message->target_id)
					 : port_in(message->target_port, message->target_port_high);
	struct conn *conn = map_get_pointer(&ucm->conns, id);
	const struct dcm_message *own = conn ? &conn->own : NULL;

	return own && own->source_port == message->target_port &&
			       own->target_port == message->source_port &&
			       own->target_qpn == message->source_qpn &&
			       is_same_port(ucm, &own->target, &message->source)
		       ? conn
		       : NULL;
}

/* False if it makes no sense. */
static bool take_other(struct ucm *ucm, const struct dcm_message *message)
{
	struct conn *conn = find(ucm, message);
	enum dcm_op op = ntohs(message->op);

	if (op == DCM_DISCONNECT) {
		dapl_count(ucm->ia, CM_DREP_TX);
		answer_briefly(ucm, message, DCM_DISCONNECTED);
		if (conn)
			take_disconnect(conn);
	} else if (!conn) {
		if (op == DCM_REPLY)
			answer_briefly(ucm, message, DCM_REFUSE);
		return op == DCM_DISCONNECTED;
	} else if (conn->stage <= REQUESTING && op <= DCM_REFUSE) {
		take_answer(conn, message);
	} else if (op == DCM_REPLY && ntohs(conn->own.op) == DCM_READY) {
		dapl_count(ucm->ia, CM_ERR_REP_DUP);
		transmit(ucm, &conn->own);
	} else if (conn->stage == REPLYING && op == DCM_READY) {
		dapl_count(ucm->ia, CM_RTU_RX);
		finish(conn);
	} else if (conn->stage == REPLYING && op == DCM_REFUSE) {
		dapl_count(ucm->ia, CM_ERR_REJ_RX);
		conn->peer_has_left = true;
		dapl_link_ended(conn->link, DAT_CONNECTION_EVENT_BROKEN);
	} else if (conn->stage == CLOSING && op == DCM_DISCONNECTED) {
		dapl_count(ucm->ia, CM_DREP_RX);
		destroy(conn);
	} else {
		return op == DCM_READY || op == DCM_REPLY;
	}
	return true;
}

void ucm_receive(void *context, const void *bytes, size_t size)
{
	struct dcm_message message = { 0 };
	struct ucm *ucm = context;
	unsigned op;

	memcpy(&message, bytes, MIN(size, sizeof(message)));
	op = ntohs(message.op);
	if (size >= DCM_HEADER_SIZE && ntohs(message.version) >= DCM_VERSION_LEAST && op &&
	    op <= DCM_DISCONNECTED && ntohs(message.data_size) <= DCM_DATA_MAX) {
		/* The original leaves the size of its last private data in a message with none. */
		message.data_size = htons(MIN(ntohs(message.data_size), size - DCM_HEADER_SIZE));
		if (op == DCM_REQUEST && dcm_names_queue_pair(&message)) {
			take_request(ucm, &message);
			return;
		}
		if (op != DCM_REQUEST && take_other(ucm, &message))
			return;
	}
	dapl_count(ucm->ia, CM_ERR_UNEXPECTED);
}

/* Ids start anywhere, so that a peer does not take a new process for the one before it. */
void ucm_handshakes_init(struct ucm *ucm)
{
	list_init(&ucm->unsent);
	list_init(&ucm->just_sent);
	ucm->pace.expired = next_burst;
	ucm->last_id = random_mix(clock_now_ns()) & ID_MASK;
}

void ucm_handshakes_clear(struct ucm *ucm)
{
	map_for_each (entry, &ucm->conns)
		dapl_timer_stop(&ucm->ia->loop, &((struct conn *)entry->value)->timer);
	dapl_timer_stop(&ucm->ia->loop, &ucm->pace);
	map_for_each (entry, &ucm->conns)
		free((void *)entry->value);
	map_clear(&ucm->conns);
	map_clear(&ucm->requests);
}
