/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Handles that are null, freed or of the wrong type, and the registry's own calls. */
#include "side.h"

#include <dat2/dat_registry.h>
#include <pthread.h>

#define REFUSED(call) GIVES(call, INVALID_HANDLE)

/* Enough for any result. */
static _Alignas(uint64_t) char out[1024];
#define OUT_ ((void *)out)

static void try_as_adapter(DAT_HANDLE bad)
{
	REFUSED(dat_ia_query(bad, NULL, 0, NULL, 0, NULL));
	REFUSED(dat_ia_close(bad, DAT_CLOSE_ABRUPT_FLAG));
	REFUSED(dat_pz_create(bad, OUT_));
	REFUSED(dat_lmr_create(bad, 0, (DAT_REGION_DESCRIPTION){ out }, 8, client.pz, 0, 0, OUT_,
			       NULL, NULL, NULL, NULL));
	REFUSED(dat_lmr_sync_rdma_read(bad, NULL, 0));
	REFUSED(dat_lmr_sync_rdma_write(bad, NULL, 0));
	REFUSED(dat_ep_create(bad, client.pz, NULL, NULL, NULL, NULL, OUT_));
	REFUSED(dat_srq_create(bad, client.pz, OUT_, OUT_));
	REFUSED(dat_psp_create(bad, 1, client.arrivals, 0, OUT_));
	REFUSED(dat_psp_create_any(bad, OUT_, client.arrivals, 0, OUT_));
	REFUSED(dat_rsp_create(bad, 1, client.ep, client.arrivals, OUT_));
	REFUSED(dat_csp_create(bad, OUT_, OUT_, client.arrivals, OUT_));
	REFUSED(dat_evd_create(bad, 1, NULL, DAT_EVD_CR_FLAG, OUT_));
	REFUSED(dat_cno_create(bad, DAT_OS_WAIT_PROXY_AGENT_NULL, OUT_));
	REFUSED(dat_cno_fd_create(bad, OUT_, OUT_));
	REFUSED(dat_ib_start_counter(bad, DCNT_IA_CM));
}

static void try_as_endpoint(DAT_HANDLE bad)
{
	DAT_LMR_TRIPLET *local = LOCAL(client, 0, 8);
	DAT_RMR_TRIPLET *remote = REMOTE(client, 0, 8);

	REFUSED(dat_ep_query(bad, 0, OUT_));
	REFUSED(dat_ep_modify(bad, 0, OUT_));
	REFUSED(dat_ep_get_status(bad, NULL, NULL, NULL));
	REFUSED(dat_ep_recv_query(bad, NULL, NULL));
	REFUSED(dat_ep_set_watermark(bad, 1, 1));
	REFUSED(dat_ep_reset(bad));
	REFUSED(dat_ep_free(bad));
	REFUSED(dat_ep_connect(bad, OUT_, 1, 1, 0, NULL, 0, 0));
	REFUSED(dat_ep_common_connect(bad, OUT_, 1, 0, NULL));
	REFUSED(dat_ep_dup_connect(bad, client.ep, 1, 0, NULL, 0));
	REFUSED(dat_ep_dup_connect(client.ep, bad, 1, 0, NULL, 0));
	REFUSED(dat_ep_disconnect(bad, 0));
	REFUSED(dat_ep_post_send(bad, 1, local, COOKIE(0), 0));
	REFUSED(dat_ep_post_recv(bad, 1, local, COOKIE(0), 0));
	REFUSED(dat_ep_post_rdma_read(bad, 1, local, COOKIE(0), remote, 0));
	REFUSED(dat_ep_post_rdma_write(bad, 1, local, COOKIE(0), remote, 0));
	REFUSED(dat_ep_post_send_with_invalidate(bad, 1, local, COOKIE(0), 0, DAT_TRUE, 1));
	REFUSED(dat_ep_post_rdma_read_to_rmr(bad, remote, COOKIE(0), remote, 0));
	REFUSED(dat_ib_post_fetch_and_add(bad, 1, local, COOKIE(0), remote, 0));
	REFUSED(dat_rsp_create(client.ia, 1, bad, client.arrivals, OUT_));
}

static void try_as_dispatcher(DAT_HANDLE bad)
{
	REFUSED(dat_evd_query(bad, 0, OUT_));
	REFUSED(dat_evd_dequeue(bad, OUT_));
	REFUSED(dat_evd_wait(bad, 0, 1, OUT_, OUT_));
	REFUSED(dat_evd_post_se(bad, OUT_));
	REFUSED(dat_evd_resize(bad, 1));
	REFUSED(dat_evd_modify_cno(bad, NULL));
	REFUSED(dat_evd_enable(bad));
	REFUSED(dat_evd_disable(bad));
	REFUSED(dat_evd_set_unwaitable(bad));
	REFUSED(dat_evd_clear_unwaitable(bad));
	REFUSED(dat_evd_free(bad));
	REFUSED(dat_psp_create(client.ia, 1, bad, 0, OUT_));
	if (bad)
		REFUSED(dat_ep_create(client.ia, client.pz, bad, NULL, NULL, NULL, OUT_));
}

static void try_as_zone(DAT_HANDLE bad)
{
	REFUSED(dat_pz_query(bad, 0, OUT_));
	REFUSED(dat_pz_free(bad));
	REFUSED(dat_rmr_create(bad, OUT_));
	REFUSED(dat_rmr_create_for_ep(bad, OUT_));
	REFUSED(dat_srq_create(client.ia, bad, OUT_, OUT_));
}

/* The types of which the cases make no live one. */
static void try_as_the_rest(DAT_HANDLE bad)
{
	REFUSED(dat_rmr_query(bad, 0, OUT_));
	REFUSED(dat_rmr_bind(bad, client.lmr, OUT_, 0, 0, client.ep, COOKIE(0), 0, NULL));
	REFUSED(dat_rmr_free(bad));
	REFUSED(dat_srq_query(bad, 0, OUT_));
	REFUSED(dat_srq_post_recv(bad, 0, NULL, COOKIE(0)));
	REFUSED(dat_srq_resize(bad, 1));
	REFUSED(dat_srq_set_lw(bad, 1));
	REFUSED(dat_srq_free(bad));
	REFUSED(dat_ep_create_with_srq(client.ia, client.pz, client.receives, NULL, NULL, bad, NULL,
				       OUT_));
	REFUSED(dat_psp_query(bad, 0, OUT_));
	REFUSED(dat_psp_free(bad));
	REFUSED(dat_rsp_query(bad, 0, OUT_));
	REFUSED(dat_rsp_free(bad));
	REFUSED(dat_csp_query(bad, 0, OUT_));
	REFUSED(dat_csp_free(bad));
	REFUSED(dat_cr_query(bad, 0, OUT_));
	REFUSED(dat_cr_accept(bad, client.ep, 0, NULL));
	REFUSED(dat_cr_reject(bad, 0, NULL));
	REFUSED(dat_cr_handoff(bad, 1));
	REFUSED(dat_cno_query(bad, DAT_CNO_FIELD_ALL, OUT_));
	REFUSED(dat_cno_modify_agent(bad, DAT_OS_WAIT_PROXY_AGENT_NULL));
	REFUSED(dat_cno_wait(bad, 0, OUT_));
	REFUSED(dat_cno_trigger(bad, OUT_));
	REFUSED(dat_cno_free(bad));
}

static void try_everywhere(DAT_HANDLE bad)
{
	DAT_HANDLE_TYPE type = DAT_HANDLE_TYPE_EXTENSION_BASE;

	if (dat_get_handle_type(bad, &type)) {
		REFUSED(dat_set_consumer_context(bad, COOKIE(1)));
		REFUSED(dat_get_consumer_context(bad, OUT_));
	}
	if (type != DAT_HANDLE_TYPE_IA)
		try_as_adapter(bad);
	if (type != DAT_HANDLE_TYPE_EP)
		try_as_endpoint(bad);
	if (type != DAT_HANDLE_TYPE_EVD)
		try_as_dispatcher(bad);
	if (type != DAT_HANDLE_TYPE_PZ)
		try_as_zone(bad);
	if (type != DAT_HANDLE_TYPE_LMR) {
		REFUSED(dat_lmr_query(bad, 0, OUT_));
		REFUSED(dat_lmr_free(bad));
	}
	try_as_the_rest(bad);
}

static void try_all_of(struct side side)
{
	const DAT_HANDLE handles[] = { side.ia, side.pz,       side.lmr,
				       side.ep, side.requests, side.async };

	for (size_t index = 0; index < ARRAY_SIZE(handles); index++)
		try_everywhere(handles[index]);
}

static void null_and_wrong_types(void)
{
	open_side(&client);
	try_everywhere(DAT_HANDLE_NULL);
	try_everywhere((DAT_HANDLE)4000);
	try_all_of(client);
}

static void freed_even_after_others_are_made(void)
{
	struct side old;

	open_side(&server);
	start_listening(&server);
	old = server;
	close_side(&server);
	REFUSED(dat_ep_free(old.ep));
	open_side(&client);
	try_all_of(old);
	try_everywhere(old.psp);
	old.ep = new_ep(&client, NULL);
	OK(dat_ep_free(old.ep));
	for (int round = 0; round < 100; round++)
		new_ep(&client, NULL);
	try_everywhere(old.ep);
}

static void another_adapters(void)
{
	open_both();
	REFUSED(dat_ep_create(client.ia, server.pz, NULL, NULL, NULL, NULL, OUT_));
	REFUSED(dat_ep_create(client.ia, client.pz, server.receives, NULL, NULL, NULL, OUT_));
	REFUSED(dat_ep_create(client.ia, client.pz, client.arrivals, NULL, NULL, NULL, OUT_));
}

static void contexts_and_a_graceful_close(void)
{
	DAT_CONTEXT context;

	open_side(&client);
	OK(dat_set_consumer_context(client.ia, COOKIE(5)));
	OK(dat_set_consumer_context(client.ep, COOKIE(6)));
	OK(dat_get_consumer_context(client.ia, &context));
	CHECK(context.as_64 == 5);
	GIVES(dat_ia_close(client.ia, DAT_CLOSE_GRACEFUL_FLAG), INVALID_STATE);
	OK(dat_ep_free(client.ep));
	OK(dat_lmr_free(client.lmr));
	OK(dat_pz_free(client.pz));
	OK(dat_evd_free(client.requests));
	OK(dat_evd_free(client.receives));
	OK(dat_evd_free(client.connections));
	OK(dat_evd_free(client.arrivals));
	OK(dat_ia_close(client.ia, DAT_CLOSE_GRACEFUL_FLAG));
	client.ia = NULL;
}

static DAT_PROVIDER own_table, *own_adapter = &own_table;

static DAT_RETURN own_open(UNUSED DAT_NAME_PTR name, UNUSED DAT_COUNT qlen,
			   UNUSED DAT_EVD_HANDLE *evd, DAT_IA_HANDLE *ia)
{
	*ia = &own_adapter;
	return DAT_SUCCESS;
}

static DAT_RETURN own_close(DAT_IA_HANDLE ia, UNUSED DAT_CLOSE_FLAGS flags)
{
	return ia == &own_adapter ? DAT_SUCCESS : DAT_ABORT;
}

static void a_program_registers_a_provider(void)
{
	DAT_PROVIDER_INFO info = { "mine", 2, 0, DAT_FALSE }, listed[8], *list[8];
	DAT_EVD_HANDLE async = NULL;
	DAT_HA_RELATIONSHIP relationship;
	DAT_IA_HANDLE ia;
	DAT_COUNT count;

	own_table = (DAT_PROVIDER){ .ia_open_func = own_open, .ia_close_func = own_close };
	OK(dat_registry_add_provider(&own_table, &info));
	GIVES(dat_registry_add_provider(&own_table, &info), PROVIDER_ALREADY_REGISTERED);
	for (size_t index = 0; index < ARRAY_SIZE(list); index++)
		list[index] = &listed[index];
	OK(dat_registry_list_providers(ARRAY_SIZE(list), &count, list));
	CHECK(count == 5 && !strcmp(listed[4].ia_name, "mine"));
	OK(dat_registry_providers_related("mine", (DAT_NAME_PTR)adapter, &relationship));
	CHECK(relationship == DAT_HA_FALSE);
	OK(dat_ia_open("mine", 1, &async, &ia));
	GIVES(dat_cno_fd_create(ia, OUT_, OUT_), NOT_IMPLEMENTED);
	GIVES(dat_registry_remove_provider(&own_table, &info), PROVIDER_IN_USE);
	OK(dat_ia_close(ia, DAT_CLOSE_ABRUPT_FLAG));
	OK(dat_registry_remove_provider(&own_table, &info));
	GIVES(dat_ia_open("mine", 1, &async, &ia), PROVIDER_NOT_FOUND);
}

static void *open_and_close(UNUSED void *argument)
{
	for (int round = 0; round < 5; round++) {
		DAT_EVD_HANDLE async = NULL;
		DAT_IA_HANDLE ia;

		OK(dat_ia_openv((DAT_NAME_PTR)adapter, 1, &async, &ia, 2, 0, round % 2));
		OK(dat_ia_close(ia, DAT_CLOSE_GRACEFUL_FLAG));
	}
	return NULL;
}

static void threads_open_and_close(void)
{
	pthread_t threads[4];

	for (size_t index = 0; index < ARRAY_SIZE(threads); index++)
		CHECK(!pthread_create(&threads[index], NULL, open_and_close, NULL));
	for (size_t index = 0; index < ARRAY_SIZE(threads); index++)
		pthread_join(threads[index], NULL);
}

const struct test_case handle_cases[] = {
	CASE(null_and_wrong_types),
	CASE(freed_even_after_others_are_made),
	CASE(another_adapters),
	CASE(contexts_and_a_graceful_close),
	CASE(a_program_registers_a_provider),
	CASE(threads_open_and_close),
	{ 0 },
};
