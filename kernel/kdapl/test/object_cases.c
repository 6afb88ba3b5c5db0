// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Handles, arguments, and the lives of objects. */

#include "rig.h"

static void opening_checks_its_arguments(struct rig *rig)
{
	struct dat_evd *async = NULL;
	struct dat_ia *ia = NULL;
	int count = 0;

	FAILS(dat_ia_open("no such adapter", 8, &async, &ia), PROVIDER_NOT_FOUND);
	FAILS(dat_ia_openv(rig->adapter, 8, &async, &ia, 2, 0, true), PROVIDER_NOT_FOUND);
	FAILS(dat_ia_openv(rig->adapter, 8, &async, &ia, 1, 3, true), PROVIDER_NOT_FOUND);
	BAD_ARG(dat_ia_open(NULL, 8, &async, &ia), 1);
	BAD_ARG(dat_ia_open(rig->adapter, -1, &async, &ia), 2);
	BAD_ARG(dat_ia_open(rig->adapter, 8, NULL, &ia), 3);
	BAD_ARG(dat_ia_open(rig->adapter, 8, &async, NULL), 4);
	FAILS(dat_ia_open(rig->adapter, 8, &rig->client.async, &ia), INVALID_HANDLE);
	BAD_ARG(dat_ia_close(rig->client.ia, 7), 2);
	BAD_ARG(dat_registry_list_providers(-1, &count, NULL), 1);
	BAD_ARG(dat_registry_list_providers(0, NULL, NULL), 2);
	BAD_ARG(dat_registry_list_providers(1, &count, NULL), 3);
	OK(dat_registry_list_providers(0, &count, NULL));
	TRUE(count >= 1 && !ia && !async);
}

static void queries_describe_objects(struct rig *rig)
{
	struct side *side = &rig->client;
	struct dat_provider_attr provider = { };
	struct dat_evd_param evd = { };
	struct dat_lmr_param lmr = { };
	struct dat_pz_param pz = { };
	union dat_context context = { };
	enum dat_handle_type type = 0;

	TRUE(!strcmp(side->attr.adapter_name, rig->adapter));
	OK(dat_ia_query(side->ia, NULL, 0, NULL, DAT_PROVIDER_FIELD_ALL, &provider));
	EQUAL(provider.dapl_version_major * 10 + provider.dapl_version_minor, 12);
	EQUAL(provider.max_private_data_size, 56);
	OK(dat_pz_query(side->pz, DAT_PZ_FIELD_ALL, &pz));
	TRUE(pz.ia_handle == side->ia);
	OK(dat_evd_query(side->arrivals, DAT_EVD_FIELD_ALL, &evd));
	TRUE(evd.evd_flags == DAT_EVD_CR_FLAG && evd.upcall_policy == DAT_UPCALL_DISABLE);
	OK(dat_lmr_query(side->region.lmr, DAT_LMR_FIELD_ALL, &lmr));
	TRUE(lmr.pz_handle == side->pz && lmr.rmr_context == side->region.rmr_context);
	EQUAL(lmr.registered_address, (uintptr_t)side->memory);
	EQUAL(lmr.registered_size, SIDE_SIZE);
	OK(dat_get_handle_type(side->ep, &type));
	EQUAL(type, DAT_HANDLE_TYPE_EP);
	OK(dat_set_consumer_context(side->ep, cookie(U64_MAX - 1)));
	OK(dat_get_consumer_context(side->ep, &context));
	EQUAL(context.as_64, U64_MAX - 1);

	BAD_ARG(dat_ia_query(side->ia, NULL, DAT_IA_FIELD_ALL, NULL, 0, NULL), 4);
	BAD_ARG(dat_pz_query(side->pz, U64_MAX, &pz), 2);
	BAD_ARG(dat_evd_query(side->arrivals, DAT_EVD_FIELD_ALL, NULL), 3);
	BAD_ARG(dat_lmr_query(side->region.lmr, DAT_LMR_FIELD_ALL, NULL), 3);
	BAD_ARG(dat_ep_query(side->ep, DAT_EP_FIELD_ALL, NULL), 3);
	BAD_ARG(dat_get_handle_type(side->ep, NULL), 2);
	BAD_ARG(dat_get_consumer_context(side->ep, NULL), 2);
}

static void expect_invalid(struct rig *rig, void *bad)
{
	struct dat_event event = { .event_number = DAT_SOFTWARE_EVENT };
	struct dat_rmr_triplet far = { };
	struct dat_pz *pz;

	FAILS(dat_ia_query(bad, NULL, 0, NULL, 0, NULL), INVALID_HANDLE);
	FAILS(dat_ia_close(bad, DAT_CLOSE_ABRUPT_FLAG), INVALID_HANDLE);
	FAILS(dat_pz_create(bad, &pz), INVALID_HANDLE);
	FAILS(dat_lmr_sync_rdma_read(bad, NULL, 0), INVALID_HANDLE);
	FAILS(dat_lmr_invalidate(bad, rig->client.ep, cookie(0), 0), INVALID_HANDLE);
	FAILS(dat_lmr_free(bad), INVALID_HANDLE);
	FAILS(dat_evd_dequeue(bad, &event), INVALID_HANDLE);
	FAILS(dat_evd_post_se(bad, &event), INVALID_HANDLE);
	FAILS(dat_evd_resize(bad, 1), INVALID_HANDLE);
	FAILS(dat_evd_modify_upcall(bad, DAT_UPCALL_TEARDOWN, NULL), INVALID_HANDLE);
	FAILS(dat_evd_free(bad), INVALID_HANDLE);
	FAILS(dial(rig, bad, QUALIFIER), INVALID_HANDLE);
	FAILS(dat_ep_dup_connect(rig->client.ep, bad, 1, 0, NULL, 0), INVALID_HANDLE);
	FAILS(dat_ep_post_send(bad, 0, NULL, cookie(0), 0), INVALID_HANDLE);
	FAILS(dat_ep_post_recv(bad, 0, NULL, cookie(0), 0), INVALID_HANDLE);
	FAILS(dat_ep_post_rdma_read(bad, 0, NULL, cookie(0), &far, 0), INVALID_HANDLE);
	FAILS(dat_ep_post_rdma_write(bad, 0, NULL, cookie(0), &far, 0), INVALID_HANDLE);
	FAILS(dat_ep_get_status(bad, NULL, NULL, NULL), INVALID_HANDLE);
	FAILS(dat_ep_disconnect(bad, DAT_CLOSE_ABRUPT_FLAG), INVALID_HANDLE);
	FAILS(dat_ep_reset(bad), INVALID_HANDLE);
	FAILS(dat_ep_free(bad), INVALID_HANDLE);
	FAILS(dat_srq_post_recv(bad, 0, NULL, cookie(0)), INVALID_HANDLE);
	FAILS(dat_srq_resize(bad, 1), INVALID_HANDLE);
	FAILS(dat_srq_set_lw(bad, 1), INVALID_HANDLE);
	FAILS(dat_srq_free(bad), INVALID_HANDLE);
	FAILS(dat_psp_free(bad), INVALID_HANDLE);
	FAILS(dat_rsp_free(bad), INVALID_HANDLE);
	FAILS(dat_cr_accept(bad, rig->server.ep, 0, NULL), INVALID_HANDLE);
	FAILS(dat_cr_reject(bad), INVALID_HANDLE);
	FAILS(dat_cr_handoff(bad, QUALIFIER), INVALID_HANDLE);
}

static void bad_handles_are_errors(struct rig *rig)
{
	struct side *side = &rig->client;
	struct dat_ep *ep = new_ep(rig, side, NULL);

	OK(dat_ep_free(ep));
	expect_invalid(rig, ep);
	expect_invalid(rig, NULL);
	expect_invalid(rig, rig);
	expect_invalid(rig, side->pz);
	FAILS(dat_pz_free((void *)side->ep), INVALID_HANDLE);
	FAILS(dat_set_consumer_context(ep, cookie(0)), INVALID_HANDLE);
	/* Another adapter's zone, and a dispatcher for other events. */
	FAILS(dat_ep_create(side->ia, rig->server.pz, NULL, NULL, NULL, NULL, &ep), INVALID_HANDLE);
	FAILS(dat_ep_create(side->ia, side->pz, side->arrivals, NULL, NULL, NULL, &ep),
	      INVALID_HANDLE);
}

static void objects_in_use_stay(struct rig *rig)
{
	struct side *side = &rig->client;

	FAILS(dat_evd_free(side->async), INVALID_STATE);
	FAILS(dat_evd_free(side->receives), INVALID_STATE);
	OK(dat_ep_free(side->ep));
	FAILS(dat_pz_free(side->pz), INVALID_STATE);
	OK(dat_lmr_free(side->region.lmr));
	OK(dat_pz_free(side->pz));
	OK(dat_evd_free(side->receives));
	OK(dat_evd_free(side->requests));
	OK(dat_evd_free(side->connections));
	FAILS(dat_ia_close(side->ia, DAT_CLOSE_GRACEFUL_FLAG), INVALID_STATE);
	OK(dat_evd_free(side->arrivals));
	OK(dat_ia_close(side->ia, DAT_CLOSE_GRACEFUL_FLAG));
	expect_invalid(rig, side->ia);
	expect_invalid(rig, side->async);
	side->ia = NULL;
}

/* Neither a request nor the endpoint that came with it is the consumer's to free. */
static void an_unanswered_request_allows_a_graceful_close(struct rig *rig)
{
	struct side *side = &rig->server;
	struct dat_psp *psp = new_psp(rig, QUALIFIER, DAT_PSP_PROVIDER_FLAG);

	OK(dial(rig, rig->client.ep, QUALIFIER));
	await_request(rig, side->arrivals);
	OK(dat_psp_free(psp));
	OK(dat_ep_free(side->ep));
	OK(dat_lmr_free(side->region.lmr));
	OK(dat_pz_free(side->pz));
	OK(dat_evd_free(side->receives));
	OK(dat_evd_free(side->requests));
	OK(dat_evd_free(side->connections));
	OK(dat_evd_free(side->arrivals));
	if (OK(dat_ia_close(side->ia, DAT_CLOSE_GRACEFUL_FLAG)))
		side->ia = NULL;
	await(rig, rig->client.connections, DAT_CONNECTION_EVENT_NON_PEER_REJECTED);
}

static void an_endpoint_is_configured_in_steps(struct rig *rig)
{
	struct side *side = &rig->client;
	struct dat_ep_param param = {
		.pz_handle = side->pz,
		.recv_evd_handle = side->receives,
		.request_evd_handle = side->requests,
		.connect_evd_handle = side->connections,
		.ep_attr.max_recv_dtos = side->attr.max_dto_per_ep + 1,
	};

	BAD_ARG(dat_ep_create(side->ia, NULL, NULL, NULL, NULL, &param.ep_attr, &side->ep), 6);
	BAD_ARG(dat_ep_create(side->ia, NULL, NULL, NULL, NULL, NULL, NULL), 7);
	OK(dat_ep_create(side->ia, NULL, NULL, NULL, NULL, NULL, &side->ep));
	EQUAL(state_of(side->ep), DAT_EP_STATE_UNCONFIGURED_UNCONNECTED);
	FAILS(dial(rig, side->ep, QUALIFIER), INVALID_STATE);
	FAILS(post_recv(side, 0, 1, 1), INVALID_STATE);

	BAD_ARG(dat_ep_modify(side->ep, DAT_EP_FIELD_EP_STATE, &param), 2);
	BAD_ARG(dat_ep_modify(side->ep, DAT_EP_FIELD_EP_ATTR_MAX_RECV_DTOS, &param), 3);
	param.ep_attr.max_recv_dtos = 3;
	OK(dat_ep_modify(side->ep, DAT_EP_FIELD_PZ_HANDLE | DAT_EP_FIELD_RECV_EVD_HANDLE |
			 DAT_EP_FIELD_REQUEST_EVD_HANDLE | DAT_EP_FIELD_CONNECT_EVD_HANDLE |
			 DAT_EP_FIELD_EP_ATTR_MAX_RECV_DTOS, &param));
	OK(dat_ep_query(side->ep, DAT_EP_FIELD_ALL, &param));
	EQUAL(param.ep_state, DAT_EP_STATE_UNCONNECTED);
	EQUAL(param.ep_attr.max_recv_dtos, 3);
	EQUAL(param.ep_attr.max_request_dtos, 64);

	/* A posted receive fixes the queue that holds it. */
	OK(post_recv(side, 0, 1, 1));
	param.ep_attr.max_recv_dtos = 4;
	FAILS(dat_ep_modify(side->ep, DAT_EP_FIELD_EP_ATTR_MAX_RECV_DTOS, &param), INVALID_STATE);
	join_sides(rig);
	expect_traffic(rig);
	FAILS(dat_ep_modify(side->ep, DAT_EP_FIELD_PZ_HANDLE, &param), INVALID_STATE);
}

static void what_linux_lacks_is_not_implemented(struct rig *rig)
{
	struct side *side = &rig->client;
	struct region region;
	struct dat_rmr *rmr = NULL;

	FAILS(dat_rmr_create(side->pz, &rmr), NOT_IMPLEMENTED);
	FAILS(dat_rmr_query(rmr, 0, NULL), NOT_IMPLEMENTED);
	FAILS(dat_rmr_bind(rmr, NULL, 0, side->ep, cookie(0), 0, NULL), NOT_IMPLEMENTED);
	FAILS(dat_rmr_free(rmr), NOT_IMPLEMENTED);
	FAILS(dat_ep_set_watermark(side->ep, 1, 2), NOT_IMPLEMENTED);
	FAILS(new_region(side, DAT_MEM_TYPE_BYPASS, at_va(side->memory), 1, 0, &region),
	      NOT_IMPLEMENTED);
}

static void every_error_has_a_name(struct rig *rig)
{
	const char *major = "", *minor = "";
	u32 code;

	OK(dat_strerror(dat_ep_free(NULL), &major, &minor));
	TRUE(!strcmp(major, "DAT_INVALID_HANDLE") && !strcmp(minor, "DAT_INVALID_HANDLE_EP"));
	for (code = 0; code <= DAT_CONN_QUAL_UNAVAILABLE; code += DAT_ABORT)
		OK(dat_strerror(code, &major, NULL));
	for (code = 0; code <= DAT_MINOR_NOT_FOUND; code++)
		OK(dat_strerror(DAT_ERROR(DAT_NOT_IMPLEMENTED, code), &major, &minor));
	BAD_ARG(dat_strerror(code, &major, &minor), 1);
	BAD_ARG(dat_strerror(DAT_SUCCESS, NULL, NULL), 2);
}

const struct test_case object_cases[] = {
	CASE(opening_checks_its_arguments),
	CASE(queries_describe_objects),
	CASE(bad_handles_are_errors),
	CASE(objects_in_use_stay),
	CASE(an_unanswered_request_allows_a_graceful_close),
	CASE(an_endpoint_is_configured_in_steps),
	CASE(what_linux_lacks_is_not_implemented),
	CASE(every_error_has_a_name),
	{ }
};
