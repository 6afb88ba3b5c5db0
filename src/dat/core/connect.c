/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The calls that start and end a connection. */
#include "base/clock.h"
#include "dat/core/link.h"

#include <errno.h>
#include <string.h>

/* A call's arguments. */
struct attempt {
	const struct sockaddr *address;
	DAT_CONN_QUAL qualifier;
	DAT_TIMEOUT timeout_us;
	DAT_COUNT size;
	const void *data;
	DAT_QOS qos;
	unsigned timeout_position; /* the private data comes next */
};

static DAT_RETURN bad_argument(unsigned position)
{
	return BAD_ARGUMENT(1) + position - 1;
}

DAT_RETURN dapl_private_data_set(struct dapl_private_data *out, size_t limit, DAT_COUNT size,
				 const void *data, unsigned argument)
{
	if (size < 0 || (size_t)size > limit) {
		dapl_log(DAPL_LOG_WARNING, "%d bytes of private data do not fit: %s takes %zu here",
			 size, dapl_manager.name, limit);
		return bad_argument(argument);
	}
	if (size && !data)
		return bad_argument(argument + 1);
	out->size = size;
	if (size)
		memcpy(out->bytes, data, size);
	return DAT_SUCCESS;
}

bool dapl_address_copy(union rdma_address *out, const struct sockaddr *address)
{
	if (!address || (address->sa_family != AF_INET && address->sa_family != AF_INET6))
		return false;
	memset(out, 0, sizeof(*out));
	memcpy(out, address, rdma_address_size(address));
	return true;
}

DAT_RETURN dapl_ep_check_configured(const struct dapl_ep *ep)
{
	if (!ep->qp)
		return BAD_STATE(EP_PZ);
	return ep->connect_evd ? DAT_SUCCESS : BAD_STATE(EP_EVD_CONNECT);
}

/* A datagram endpoint connects any number of times, to learn an address each time. */
DAT_RETURN dapl_ep_check_connectable(const struct dapl_ep *ep)
{
	if (ep->state != DAT_EP_STATE_UNCONNECTED &&
	    !(ep->datagram && ep->state == DAT_EP_STATE_CONNECTED))
		return dapl_ep_bad_state(ep);
	return dapl_ep_check_configured(ep);
}

static DAT_RETURN start(struct dapl_link *link, const struct attempt *attempt)
{
	DAT_RETURN status =
		dapl_private_data_set(&link->sent, dapl_manager.request_data, attempt->size,
				      attempt->data, attempt->timeout_position + 1);
	int rc;

	if (status)
		return status;
	if (!dapl_address_copy(&link->remote, attempt->address))
		return FAILURE(INVALID_ADDRESS, INVALID_ADDRESS_UNSUPPORTED);
	link->active = true;
	link->started_ms = clock_now_ms();
	link->datagram = link->ep->datagram;
	link->qos = attempt->qos ? attempt->qos : link->ep->attr.qos;
	link->remote_port = attempt->qualifier;
	rc = dapl_manager.connect(link);
	if (rc == -EAFNOSUPPORT)
		return FAILURE(INVALID_ADDRESS, INVALID_ADDRESS_UNSUPPORTED);
	if (rc == -EINVAL)
		return FAILURE(INVALID_ADDRESS, INVALID_ADDRESS_MALFORMED);
	if (rc == -ENETUNREACH || rc == -EHOSTUNREACH)
		return FAILURE(INVALID_ADDRESS, INVALID_ADDRESS_UNREACHABLE);
	if (rc)
		dapl_log(DAPL_LOG_ERROR, "cannot start a connection: %s", strerror(-rc));
	return rc ? OUT_OF(DEVICE) : DAT_SUCCESS;
}

static DAT_RETURN connect_locked(struct dapl_ep *ep, const struct attempt *attempt)
{
	DAT_RETURN status = dapl_ep_check_connectable(ep);
	struct dapl_link *link;

	if (status)
		return status;
	if (!attempt->timeout_us)
		return bad_argument(attempt->timeout_position);
	if (attempt->qos & ~DAPL_QOS_ALL)
		return NOT_SUPPORTED;
	link = dapl_link_create(ep->object.ia);
	if (!link)
		return OUT_OF(MEMORY);
	dapl_link_attach(link, ep);
	status = start(link, attempt);
	if (status) {
		dapl_link_destroy(link);
		return status;
	}
	ep->connects++;
	if (!ep->datagram)
		dapl_ep_set_state(ep, DAT_EP_STATE_ACTIVE_CONNECTION_PENDING);
	if (attempt->timeout_us != DAT_TIMEOUT_INFINITE)
		dapl_timer_start(&link->ia->loop, &link->deadline, attempt->timeout_us * NS_PER_US);
	return DAT_SUCCESS;
}

DAT_RETURN dapl_ep_connect(DAT_EP_HANDLE handle, DAT_IA_ADDRESS_PTR address,
			   DAT_CONN_QUAL qualifier, DAT_TIMEOUT timeout_us, DAT_COUNT size,
			   DAT_PVOID data, DAT_QOS qos, DAT_CONNECT_FLAGS flags)
{
	struct dapl_ep *ep = dapl_find(EP, handle);

	if (!ep)
		return BAD_HANDLE(EP);
	if (flags > DAT_CONNECT_MULTIPATH_REQUESTED_FLAG)
		return flags == DAT_CONNECT_MULTIPATH_REQUIRED_FLAG ? NOT_SUPPORTED
								    : BAD_ARGUMENT(8);
	DAPL_HOLD_IA(ep);
	return connect_locked(
		ep, &(struct attempt){ address, qualifier, timeout_us, size, data, qos, 4 });
}

/* The address's port is the qualifier. */
DAT_RETURN dapl_ep_common_connect(DAT_EP_HANDLE handle, DAT_IA_ADDRESS_PTR address,
				  DAT_TIMEOUT timeout_us, DAT_COUNT size, DAT_PVOID data)
{
	struct dapl_ep *ep = dapl_find(EP, handle);
	union rdma_address copy;

	if (!ep)
		return BAD_HANDLE(EP);
	if (!dapl_address_copy(&copy, address))
		return FAILURE(INVALID_ADDRESS, INVALID_ADDRESS_UNSUPPORTED);
	DAPL_HOLD_IA(ep);
	return connect_locked(ep, &(struct attempt){ address, ntohs(copy.in.sin_port), timeout_us,
						     size, data, DAT_QOS_BEST_EFFORT, 3 });
}

DAT_RETURN dapl_ep_dup_connect(DAT_EP_HANDLE handle, DAT_EP_HANDLE model_handle,
			       DAT_TIMEOUT timeout_us, DAT_COUNT size, DAT_PVOID data, DAT_QOS qos)
{
	struct dapl_ep *ep = dapl_find(EP, handle);
	struct dapl_ep *model = ep ? dapl_find_in(ep->object.ia, EP, model_handle) : NULL;
	const struct dapl_link *link;

	if (!model)
		return BAD_HANDLE(EP);
	DAPL_HOLD_IA(ep);
	link = dapl_ep_link(model);
	if (!link || model->state != DAT_EP_STATE_CONNECTED)
		return dapl_ep_bad_state(model);
	return connect_locked(ep, &(struct attempt){ &link->remote.any, link->remote_port,
						     timeout_us, size, data, qos, 3 });
}

DAT_RETURN dapl_ep_disconnect(DAT_EP_HANDLE handle, DAT_CLOSE_FLAGS flags)
{
	struct dapl_ep *ep = dapl_find(EP, handle);

	if (!ep)
		return BAD_HANDLE(EP);
	if (flags != DAT_CLOSE_ABRUPT_FLAG && flags != DAT_CLOSE_GRACEFUL_FLAG)
		return BAD_ARGUMENT(2);
	DAPL_HOLD_IA(ep);
	if (ep->datagram || ep->state == DAT_EP_STATE_DISCONNECTED)
		return DAT_SUCCESS;
	if (!dapl_ep_link(ep))
		return dapl_ep_bad_state(ep);
	ep->disconnects++;
	dapl_ep_hang_up(ep, flags == DAT_CLOSE_GRACEFUL_FLAG);
	return DAT_SUCCESS;
}
