/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The InfiniBand extensions, which all come through one variadic call. */
#include "dat/core/counters.h"
#include "dat/core/link.h"

#define NEXT(type) va_arg(*arguments, type)

static DAT_RETURN post_atomic(struct dapl_ep *ep, bool swaps, va_list *arguments)
{
	struct dapl_post post = {
		.request = { .num_sge = 1,
			     .opcode = swaps ? IBV_WR_ATOMIC_CMP_AND_SWP
					     : IBV_WR_ATOMIC_FETCH_AND_ADD },
		.operation = (DAT_DTOS)(swaps ? DAT_IB_DTO_CMP_SWAP : DAT_IB_DTO_FETCH_ADD),
	};
	const DAT_RMR_TRIPLET *remote;
	const DAT_LMR_TRIPLET *local;
	struct ibv_sge result;

	post.request.wr.atomic.compare_add = NEXT(DAT_UINT64);
	if (swaps)
		post.request.wr.atomic.swap = NEXT(DAT_UINT64);
	local = NEXT(DAT_LMR_TRIPLET *);
	post.cookie = NEXT(DAT_DTO_COOKIE);
	remote = NEXT(DAT_RMR_TRIPLET *);
	post.flags = NEXT(int);
	if (ep->object.ia->port.limits.atomic_cap == IBV_ATOMIC_NONE)
		return NOT_SUPPORTED;
	if (!local || !remote || remote->virtual_address % sizeof(uint64_t))
		return FAILURE(INVALID_PARAMETER, NO_SUBTYPE);
	if (local->segment_length < sizeof(uint64_t))
		return FAILURE(LENGTH_ERROR, NO_SUBTYPE);
	result = (struct ibv_sge){ local->virtual_address, sizeof(uint64_t), local->lmr_context };
	post.request.sg_list = &result;
	post.request.wr.atomic.remote_addr = remote->virtual_address;
	post.request.wr.atomic.rkey = remote->rmr_context;
	return dapl_ep_post(ep, &post);
}

static DAT_RETURN post_write_with_immediate(struct dapl_ep *ep, va_list *arguments)
{
	struct dapl_post post = { .request.opcode = IBV_WR_RDMA_WRITE_WITH_IMM,
				  .operation = (DAT_DTOS)DAT_IB_DTO_RDMA_WRITE_IMMED };
	const DAT_RMR_TRIPLET *remote;

	post.request.num_sge = NEXT(DAT_COUNT);
	post.request.sg_list = (struct ibv_sge *)NEXT(DAT_LMR_TRIPLET *);
	post.cookie = NEXT(DAT_DTO_COOKIE);
	remote = NEXT(DAT_RMR_TRIPLET *);
	post.request.imm_data = NEXT(DAT_UINT32);
	post.flags = NEXT(int);
	if (!remote)
		return BAD_ARGUMENT(5);
	post.request.wr.rdma.remote_addr = remote->virtual_address;
	post.request.wr.rdma.rkey = remote->rmr_context;
	return dapl_ep_post(ep, &post);
}

static DAT_RETURN post_datagram(struct dapl_ep *ep, va_list *arguments)
{
	struct dapl_post post = { .request.opcode = IBV_WR_SEND,
				  .operation = (DAT_DTOS)DAT_IB_DTO_SEND_UD };
	const DAT_IB_ADDR_HANDLE *address;

	post.request.num_sge = NEXT(DAT_COUNT);
	post.request.sg_list = (struct ibv_sge *)NEXT(DAT_LMR_TRIPLET *);
	address = NEXT(DAT_IB_ADDR_HANDLE *);
	post.cookie = NEXT(DAT_DTO_COOKIE);
	post.flags = NEXT(int);
	if (!address || !address->ah)
		return BAD_ARGUMENT(4);
	post.request.wr.ud.ah = address->ah;
	post.request.wr.ud.remote_qpn = address->qpn;
	post.request.wr.ud.remote_qkey = DAPL_UD_QKEY;
	return dapl_ep_post(ep, &post);
}

static DAT_RETURN on_endpoint(struct dapl_ep *ep, DAT_EXTENDED_OP operation, va_list *arguments)
{
	if (!ep)
		return BAD_HANDLE(EP);
	if (operation == DAT_IB_FETCH_AND_ADD_OP || operation == DAT_IB_CMP_AND_SWAP_OP)
		return post_atomic(ep, operation == DAT_IB_CMP_AND_SWAP_OP, arguments);
	if (operation == DAT_IB_RDMA_WRITE_IMMED_OP)
		return post_write_with_immediate(ep, arguments);
	if (operation == DAT_IB_UD_SEND_OP)
		return post_datagram(ep, arguments);
	DAPL_HOLD_IA(ep);
	return operation == DAT_IB_UD_CM_FREE_OP
		       ? dapl_ep_forget_link(ep, NEXT(void *))
		       : dapl_ep_forget_address(ep, NEXT(DAT_IB_ADDR_HANDLE *));
}

static DAT_RETURN on_counters(DAT_HANDLE handle, bool prints, va_list *arguments)
{
	int counter = NEXT(int);
	DAT_UINT64 *values = prints ? NULL : NEXT(DAT_UINT64 *);
	bool reset = NEXT(int);

	return prints ? dapl_counters_print(handle, counter, reset)
		      : dapl_counters_query(handle, counter, values, reset);
}

static DAT_RETURN open_query(const char *name, va_list *arguments)
{
	DAT_IA_HANDLE *handle = NEXT(DAT_IA_HANDLE *);
	DAT_IA_ATTR_MASK ia_mask = NEXT(DAT_IA_ATTR_MASK);
	DAT_IA_ATTR *ia_attr = NEXT(DAT_IA_ATTR *);
	DAT_PROVIDER_ATTR_MASK provider_mask = NEXT(DAT_PROVIDER_ATTR_MASK);
	DAT_PROVIDER_ATTR *provider_attr = NEXT(DAT_PROVIDER_ATTR *);
	DAT_RETURN status = handle ? dapl_ia_open_query(name, handle) : BAD_ARGUMENT(2);

	if (status)
		return status;
	status = dapl_ia_query(*handle, NULL, ia_mask, ia_attr, provider_mask, provider_attr);
	if (status)
		dapl_ia_close(*handle, DAT_CLOSE_ABRUPT_FLAG);
	return status;
}

static DAT_RETURN dispatch(DAT_HANDLE handle, DAT_EXTENDED_OP operation, va_list *arguments)
{
	switch (operation) {
	case DAT_IB_FETCH_AND_ADD_OP:
	case DAT_IB_CMP_AND_SWAP_OP:
	case DAT_IB_RDMA_WRITE_IMMED_OP:
	case DAT_IB_UD_SEND_OP:
	case DAT_IB_UD_CM_FREE_OP:
	case DAT_IB_UD_AH_FREE_OP:
		return on_endpoint(dapl_find(EP, handle), operation, arguments);
	case DAT_IB_QUERY_COUNTERS_OP:
	case DAT_IB_PRINT_COUNTERS_OP:
		return on_counters(handle, operation == DAT_IB_PRINT_COUNTERS_OP, arguments);
	case DAT_IB_START_COUNTERS_OP:
	case DAT_IB_STOP_COUNTERS_OP:
		return dapl_counters_run(handle, NEXT(int), operation == DAT_IB_START_COUNTERS_OP);
	case DAT_IB_OPEN_QUERY_OP:
		return open_query(handle, arguments);
	case DAT_IB_CLOSE_QUERY_OP:
		return dapl_ia_close(handle, DAT_CLOSE_ABRUPT_FLAG);
	default:
		return NOT_IMPLEMENTED;
	}
}

DAT_RETURN dapl_extensions(DAT_HANDLE handle, DAT_EXTENDED_OP operation, va_list arguments)
{
	DAT_RETURN status;
	va_list copy;

	va_copy(copy, arguments);
	status = dispatch(handle, operation, &copy);
	va_end(copy);
	return status;
}
