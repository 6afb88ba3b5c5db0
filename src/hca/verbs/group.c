/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "hca/verbs/group.h"

#include "base/array.h"
#include "hca/control.h"
#include "hca/verbs/command.h"
#include "hca/verbs/datagram.h"

#include <string.h>

enum {
	GID_MULTICAST = 0xff
};

struct attachment {
	union ibv_gid gid;
	struct qp *qp;
	uint16_t mlid;
};

static struct attachment *attachments;
static size_t count, capacity;

/* A queue pair can attach before it has a port, so the daemon is told of the whole adapter. */
static int tell_daemon(enum verbs_op op, const struct qp *qp, uint16_t mlid)
{
	struct verbs_group group = { .port = qp->object.context->node->first_port, .mlid = mlid };
	struct hca_call call = {
		.service = FABRIC_VERBS, .op = op, .request = &group, .request_size = sizeof(group)
	};

	return hca_call(&call);
}

static struct attachment *find(const struct qp *qp, const uint8_t *gid, uint16_t mlid)
{
	for (size_t i = 0; i < count; i++) {
		struct attachment *attachment = &attachments[i];

		if (attachment->qp == qp && attachment->mlid == mlid &&
		    !memcmp(&attachment->gid, gid, sizeof(attachment->gid)))
			return attachment;
	}
	return NULL;
}

int command_attach_mcast(struct command *command)
{
	const struct ib_uverbs_attach_mcast *in = command->in;
	struct qp *qp = qp_find(command->context, in->qp_handle);
	int rc;

	if (!qp)
		return -EINVAL;
	if (qp->type != IBV_QPT_UD || in->gid[0] != GID_MULTICAST || !ib_lid_is_multicast(in->mlid))
		return refuse(-EINVAL,
			      "QP %#x: ibv_attach_mcast takes a UD queue pair, a GID that starts "
			      "with ff, and a LID from 0xc000 to 0xfffe",
			      qp->qpn);
	if (find(qp, in->gid, in->mlid))
		return 0;
	if (count == DEVICE_ATTACHMENTS_MAX)
		return refuse(-ENOMEM, "ibv_attach_mcast: a process can have %d attachments",
			      DEVICE_ATTACHMENTS_MAX);
	rc = array_reserve(attachments, capacity, count + 1);
	if (!rc)
		rc = tell_daemon(VERBS_JOIN, qp, in->mlid);
	if (rc)
		return rc;
	attachments[count] = (struct attachment){ .qp = qp, .mlid = in->mlid };
	memcpy(&attachments[count++].gid, in->gid, sizeof(in->gid));
	qp->attachments++;
	return 0;
}

static void detach(struct attachment *attachment)
{
	tell_daemon(VERBS_LEAVE, attachment->qp, attachment->mlid);
	attachment->qp->attachments--;
	*attachment = attachments[--count];
}

int command_detach_mcast(struct command *command)
{
	const struct ib_uverbs_detach_mcast *in = command->in;
	struct qp *qp = qp_find(command->context, in->qp_handle);
	struct attachment *attachment = find(qp, in->gid, in->mlid);

	if (!attachment)
		return refuse(-EINVAL,
			      "ibv_detach_mcast: the queue pair is not attached to that group");
	/* What has reached the port by now is still its to receive. */
	engine_progress();
	detach(attachment);
	return 0;
}

void groups_leave_all(struct qp *qp)
{
	for (size_t i = count; qp->attachments; i--) {
		if (attachments[i - 1].qp == qp)
			detach(&attachments[i - 1]);
	}
}

void groups_receive(const struct packet *packet, const void *payload)
{
	const struct ibv_grh *grh = payload;

	if (packet->opcode != PACKET_DATAGRAM || !(packet->flags & PACKET_GLOBAL))
		return;
	for (size_t i = 0; i < count; i++) {
		const struct attachment *attachment = &attachments[i];
		struct qp *qp = attachment->qp;

		if (attachment->mlid == packet->dlid && qp->port == packet->datagram.port &&
		    qp_can_receive(qp) && !memcmp(&attachment->gid, &grh->dgid, sizeof(grh->dgid)))
			datagram_receive(qp, packet, payload);
	}
}

void groups_forget(void)
{
	count = 0;
}
