/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "sm/sa/reports.h"

#include "sm/sa/ports.h"

#include <errno.h>
#include <stdlib.h>

enum {
	IN_FLIGHT_MAX = 1024,
	SENDS_PER_RUN = 32,
	MATCHES_PER_RUN = 16384,
	ANY = 0xffff,
};

struct posted {
	struct ib_sa_notice wire;
	/* Whom it concerns: a group's partition if there is a `pkey`, else those that see `port`.
	 */
	uint16_t pkey;
	uint32_t port;
};

struct sa_reports {
	struct list all;
	struct list idle;    /* at the ring's end */
	struct list ready;   /* with notices to look at */
	struct list waiting; /* for a response, oldest first */
	size_t in_flight;
	uint32_t last_tid;
	uint64_t notice_count;
	struct posted notices[SA_NOTICES_MAX];
};

struct sa_reports *sa_reports_create(void)
{
	struct sa_reports *reports = calloc(1, sizeof(*reports));

	if (!reports)
		return NULL;
	list_init(&reports->all);
	list_init(&reports->idle);
	list_init(&reports->ready);
	list_init(&reports->waiting);
	return reports;
}

void sa_reports_destroy(struct sa_reports *reports)
{
	if (!reports)
		return;
	list_for_each_safe (struct sa_subscription, subscription, &reports->all, link)
		free(subscription);
	free(reports);
}

static struct smdb_change as_change(const struct sa_subscription *subscription, bool removed)
{
	return (struct smdb_change){ SMDB_SUBSCRIPTION, removed,
				     .subscription = subscription->saved };
}

int sa_subscribe(struct sa *sa, struct sa_client *client, const struct smdb_subscription *saved)
{
	struct sa_subscription *subscription = calloc(1, sizeof(*subscription));
	struct list *before = client->subscriptions.next;
	struct smdb_change change;

	if (!subscription)
		return -ENOMEM;
	subscription->saved = *saved;
	subscription->client = client;
	subscription->next_notice = sa->reports->notice_count;
	while (before != &client->subscriptions &&
	       container_of(before, struct sa_subscription, client_link)->saved.number <
		       saved->number)
		before = before->next;
	list_append(before, &subscription->client_link);
	list_append(&sa->reports->all, &subscription->link);
	list_append(&sa->reports->idle, &subscription->state_link);
	sa->stats.subscriptions++;
	change = as_change(subscription, false);
	sa_record_change(sa, &change);
	return 0;
}

void sa_unsubscribe(struct sa *sa, struct sa_subscription *subscription)
{
	struct smdb_change change = as_change(subscription, true);

	sa_record_change(sa, &change);
	list_remove(&subscription->link);
	list_remove(&subscription->client_link);
	list_remove(&subscription->state_link);
	sa->reports->in_flight -= subscription->tid != 0;
	sa->stats.subscriptions--;
	free(subscription);
}

void sa_reports_drop_port(struct sa *sa, struct sa_client *client)
{
	list_for_each_safe (struct sa_subscription, subscription, &client->subscriptions,
			    client_link)
		sa_unsubscribe(sa, subscription);
}

static void post(struct sa *sa, const struct ib_notice *notice, uint64_t issuer_guid, uint16_t pkey,
		 uint32_t port)
{
	struct sa_reports *reports = sa->reports;
	struct posted *posted = &reports->notices[reports->notice_count % SA_NOTICES_MAX];

	if (list_empty(&reports->all))
		return;
	*posted = (struct posted){ .wire.notice = *notice, .pkey = pkey, .port = port };
	ib_gid_make(posted->wire.issuer, sa->policy->config.subnet_prefix, issuer_guid);
	reports->notice_count++;
	list_splice(&reports->ready, &reports->idle);
}

void sa_reports_post(struct sa *sa, const struct sa_notice *event)
{
	const struct topo *topo = sa->snapshot->topo;
	uint32_t node = topo_find_node(topo, event->node_guid);
	uint16_t trap = be16toh(event->notice.trap);
	uint32_t port = sm_snapshot_find_guid(sa->snapshot, event->issuer_guid);

	if (trap >= UMAD_SM_GID_IN_SERVICE_TRAP && trap <= UMAD_SM_MGID_DESTROYED_TRAP &&
	    ib_get(&event->notice, IB_NOTICE_GENERIC)) {
		/* A port that sends one of these poses as the manager. */
		if (port != sa->snapshot->local_port || node == TOPO_NONE ||
		    event->port_number > topo->nodes[node].port_count)
			return;
		port = topo_port_index(topo, node, event->port_number);
	}
	if (port != TOPO_NONE)
		post(sa, &event->notice, event->issuer_guid, 0, port);
}

void sa_reports_post_group(struct sa *sa, uint16_t trap,
			   const struct umad_sa_mcmember_record *group)
{
	struct ib_notice notice = { .producer = { 0, 0, IB_PRODUCER_CLASS_MANAGER },
				    .trap = htobe16(trap) };
	const struct topo_port *local;

	if (!sa->master || !sa->snapshot)
		return;
	local = &sa->snapshot->topo->ports[sa->snapshot->local_port];
	notice.issuer_lid = htobe16(local->lid);
	ib_set(&notice, IB_NOTICE_GENERIC, 1);
	ib_set(&notice, IB_NOTICE_TYPE, IB_NOTICE_SUBNET);
	memcpy(notice.gid.gid, group->mgid, IB_GID_SIZE);
	post(sa, &notice, local->guid, be16toh(group->pkey), TOPO_NONE);
}

static bool is_from_wanted_issuer(const struct ib_inform_info *info,
				  const struct ib_sa_notice *wire)
{
	uint16_t first = be16toh(info->first_lid), last = be16toh(info->last_lid);
	uint16_t lid = be16toh(wire->notice.issuer_lid);

	if (!ib_gid_is_zero(info->gid))
		return ib_gid_guid(info->gid) == ib_gid_guid(wire->issuer);
	return first == ANY || (lid >= first && lid <= (last ? last : first));
}

static bool is_wanted(const struct smdb_subscription *subscription, const struct ib_sa_notice *wire)
{
	const struct ib_inform_info *info = &subscription->info;
	const struct ib_notice *notice = &wire->notice;

	return !info->generic == !ib_get(notice, IB_NOTICE_GENERIC) &&
	       (info->trap == ANY || info->trap == notice->trap) &&
	       (info->type == ANY || be16toh(info->type) == ib_get(notice, IB_NOTICE_TYPE)) &&
	       (!memcmp(info->producer, "\xff\xff\xff", sizeof(info->producer)) ||
		!memcmp(info->producer, notice->producer, sizeof(info->producer))) &&
	       is_from_wanted_issuer(info, wire) &&
	       (subscription->trusted || !info->generic ||
		!sa_trap_shows_keys(be16toh(notice->trap)));
}

static bool may_hear(const struct sm_snapshot *snapshot, uint32_t port, const struct posted *posted)
{
	const struct sm_pkeys *pkeys = sa_port_pkeys(snapshot, port);

	if (posted->pkey)
		return sm_pkeys_find(pkeys, posted->pkey);
	return port == posted->port || sa_pkeys_meet(pkeys, sa_port_pkeys(snapshot, posted->port));
}

static void send_report(struct sa *sa, struct sa_subscription *subscription, uint32_t port,
			const struct ib_sa_notice *wire)
{
	struct sa_reports *reports = sa->reports;
	const ib_mad_addr_t to = {
		.qpn = htobe32(be32toh(subscription->saved.info.qpn_response_time) >> 8),
		.qkey = htobe32(UMAD_QKEY),
		.lid = htobe16(sa_port_lid(sa->snapshot, port)),
		.sl = subscription->saved.sl,
		.pkey_index = sm_snapshot_pkey_index(sa->snapshot, subscription->saved.pkey),
	};
	struct umad_sa_packet packet = {
		.mad_hdr = { .base_version = UMAD_BASE_VERSION,
			     .mgmt_class = UMAD_CLASS_SUBN_ADM,
			     .class_version = UMAD_SA_CLASS_VERSION,
			     .method = UMAD_METHOD_REPORT,
			     .attr_id = htobe16(UMAD_ATTR_NOTICE) },
		.attr_offset = htobe16(sizeof(*wire) / sizeof(uint64_t)),
	};

	reports->last_tid = reports->last_tid % UINT32_MAX + 1;
	subscription->tid = reports->last_tid;
	subscription->deadline_ms = sa->time.now_ms + SA_REPORT_TIMEOUT_MS * SA_REPORT_TRIES;
	list_append(&reports->waiting, &subscription->state_link);
	reports->in_flight++;
	sa->stats.reports++;
	packet.mad_hdr.tid = htobe64(subscription->tid);
	memcpy(packet.data, wire, sizeof(*wire));
	sa->io.send(sa->io.context, &to, &packet, sizeof(packet));
}

/* Sends the next notice that the subscription wants. Returns how many notices it looked at. */
static size_t advance(struct sa *sa, struct sa_subscription *subscription)
{
	struct sa_reports *reports = sa->reports;
	uint32_t port = sm_snapshot_find_guid(sa->snapshot, subscription->client->guid);
	size_t seen = 1;

	list_remove(&subscription->state_link);
	if (port == TOPO_NONE)
		subscription->next_notice = reports->notice_count;
	if (reports->notice_count - subscription->next_notice > SA_NOTICES_MAX) {
		sa->stats.reports_lost +=
			reports->notice_count - SA_NOTICES_MAX - subscription->next_notice;
		subscription->next_notice = reports->notice_count - SA_NOTICES_MAX;
	}
	for (; subscription->next_notice < reports->notice_count; seen++) {
		const struct posted *posted =
			&reports->notices[subscription->next_notice++ % SA_NOTICES_MAX];

		if (is_wanted(&subscription->saved, &posted->wire) &&
		    may_hear(sa->snapshot, port, posted)) {
			send_report(sa, subscription, port, &posted->wire);
			return seen + MATCHES_PER_RUN / SENDS_PER_RUN;
		}
	}
	list_append(&reports->idle, &subscription->state_link);
	return seen;
}

static void end_wait(struct sa_reports *reports, struct sa_subscription *subscription)
{
	subscription->tid = 0;
	reports->in_flight--;
	list_remove(&subscription->state_link);
	list_append(&reports->ready, &subscription->state_link);
}

uint64_t sa_reports_send(struct sa *sa)
{
	struct sa_reports *reports = sa->reports;
	struct sa_subscription *first;

	while ((first = list_first(&reports->waiting, struct sa_subscription, state_link)) &&
	       first->deadline_ms <= sa->time.now_ms) {
		sa->stats.reports_lost++;
		end_wait(reports, first);
	}
	for (size_t work = 0; !list_empty(&reports->ready) && reports->in_flight < IN_FLIGHT_MAX;) {
		if (work >= MATCHES_PER_RUN)
			return sa->time.now_ms;
		work += advance(sa,
				list_first(&reports->ready, struct sa_subscription, state_link));
	}
	first = list_first(&reports->waiting, struct sa_subscription, state_link);
	return first ? first->deadline_ms : 0;
}

void sa_reports_confirm(struct sa *sa, uint64_t guid, uint32_t tid)
{
	struct sa_client *client = map_get_pointer(&sa->clients, guid);

	if (!client || !tid)
		return;
	list_for_each (struct sa_subscription, subscription, &client->subscriptions, client_link) {
		if (subscription->tid == tid)
			end_wait(sa->reports, subscription);
	}
}

int sa_reports_restore(struct sa *sa, const struct smdb_subscription *saved)
{
	struct sa_client *client = sa_client(sa, saved->port_guid);

	return client ? sa_subscribe(sa, client, saved) : -ENOMEM;
}

int sa_reports_export(const struct sa *sa, struct smdb_batch *batch)
{
	list_for_each (struct sa_subscription, subscription, &sa->reports->all, link) {
		struct smdb_change change = as_change(subscription, false);

		if (sa_batch_add(batch, &change))
			return -ENOMEM;
	}
	return 0;
}
