/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Local and remote memory regions. */
#include "side.h"

#include <sys/mman.h>

enum {
	PART = 8192 /* where remote regions start */
};

static DAT_RETURN register_as(struct side *side, DAT_MEM_TYPE type, DAT_REGION_DESCRIPTION region,
			      DAT_MEM_PRIV_FLAGS privileges, DAT_VA_TYPE va_type)
{
	return dat_lmr_create(side->ia, type, region, BUFFER_SIZE, side->pz, privileges, va_type,
			      &side->lmr, &side->local_key, &side->remote_key, NULL, NULL);
}

static void write_word(uint64_t address, DAT_RMR_CONTEXT key)
{
	strcpy(client.buffer, "written");
	OK(dat_ep_post_rdma_write(client.ep, 1, LOCAL(client, 0, 8), COOKIE(1),
				  &(DAT_RMR_TRIPLET){ address, 8, key }, 0));
}

static void a_region_of_a_region_has_its_own_rights(void)
{
	DAT_LMR_PARAM param;

	join();
	OK(register_as(&server, DAT_MEM_TYPE_LMR, (DAT_REGION_DESCRIPTION){ server.lmr },
		       DAT_MEM_PRIV_READ_FLAG, DAT_VA_TYPE_VA));
	OK(dat_lmr_query(server.lmr, DAT_LMR_FIELD_ALL, &param));
	CHECK(param.registered_address == (uintptr_t)server.buffer && param.length == BUFFER_SIZE);
	OK(dat_lmr_sync_rdma_read(server.ia, LOCAL(server, 8, 8), 1));
	GIVES(dat_lmr_sync_rdma_write(server.ia, LOCAL(server, BUFFER_SIZE, 8), 1),
	      INVALID_PARAMETER);
	GIVES(dat_pz_free(server.pz), INVALID_STATE);
	write_word((uintptr_t)server.buffer, server.remote_key);
	COMPLETES(client.requests, 1, ERR_REMOTE_ACCESS);
}

static void a_zero_based_region(void)
{
	join();
	GIVES(register_as(&server, DAT_MEM_TYPE_VIRTUAL,
			  (DAT_REGION_DESCRIPTION){ server.buffer + 1 }, DAT_MEM_PRIV_ALL_FLAG,
			  DAT_VA_TYPE_ZB),
	      INVALID_PARAMETER);
	OK(register_as(&server, DAT_MEM_TYPE_VIRTUAL, (DAT_REGION_DESCRIPTION){ server.buffer },
		       DAT_MEM_PRIV_ALL_FLAG, DAT_VA_TYPE_ZB));
	write_word(100, server.remote_key);
	COMPLETES(client.requests, 1, SUCCESS);
	CHECK(!strcmp(server.buffer + 100, "written"));
	OK(dat_ep_post_rdma_write(server.ep, 1, &(DAT_LMR_TRIPLET){ 100, 8, server.local_key },
				  COOKIE(2), REMOTE(client, 200, 8), 0));
	COMPLETES(server.requests, 2, SUCCESS);
	CHECK(!strcmp(client.buffer + 200, "written"));
}

static DAT_RMR_CONTEXT bind_part(DAT_RMR_HANDLE rmr, DAT_SEG_LENGTH length, DAT_VA_TYPE va_type)
{
	DAT_RMR_BIND_COMPLETION_EVENT_DATA result;
	DAT_RMR_CONTEXT key;

	OK(dat_rmr_bind(rmr, server.lmr, LOCAL(server, PART, length), DAT_MEM_PRIV_ALL_FLAG,
			va_type, server.ep, COOKIE(9), 0, &key));
	result = EXPECT(server.requests, RMR_BIND_COMPLETION_EVENT)
			 .event_data.rmr_completion_event_data;
	CHECK(result.rmr_handle == rmr && result.user_cookie.as_64 == 9 && !result.status);
	return key;
}

static void a_remote_region_is_bound_and_bound_again(void)
{
	DAT_RMR_CONTEXT first, second;
	DAT_RMR_PARAM param;
	DAT_RMR_HANDLE rmr;

	join();
	OK(dat_rmr_create(server.pz, &rmr));
	GIVES(dat_rmr_bind(rmr, server.lmr, LOCAL(server, BUFFER_SIZE - 4, 8),
			   DAT_MEM_PRIV_ALL_FLAG, 0, server.ep, COOKIE(0), 0, &first),
	      INVALID_PARAMETER);
	first = bind_part(rmr, 100, DAT_VA_TYPE_VA);
	write_word((uintptr_t)server.buffer + PART, first);
	COMPLETES(client.requests, 1, SUCCESS);
	GIVES(dat_lmr_free(server.lmr), INVALID_STATE);
	second = bind_part(rmr, 100, DAT_VA_TYPE_ZB);
	OK(dat_rmr_query(rmr, DAT_RMR_FIELD_ALL, &param));
	CHECK(second != first && param.rmr_context == second &&
	      param.lmr_triplet.segment_length == 100);
	write_word(50, second);
	COMPLETES(client.requests, 1, SUCCESS);
	CHECK(!strcmp(server.buffer + PART, "written") &&
	      !strcmp(server.buffer + PART + 50, "written"));
	write_word((uintptr_t)server.buffer + PART, first);
	COMPLETES(client.requests, 1, ERR_REMOTE_ACCESS);
}

static void a_remote_region_has_bounds(void)
{
	DAT_RMR_HANDLE rmr;

	join();
	OK(dat_rmr_create(server.pz, &rmr));
	write_word((uintptr_t)server.buffer + PART + 96, bind_part(rmr, 100, DAT_VA_TYPE_VA));
	COMPLETES(client.requests, 1, ERR_REMOTE_ACCESS);
}

static void a_remote_region_is_unbound(void)
{
	DAT_RMR_CONTEXT key;
	DAT_RMR_HANDLE rmr;

	join();
	OK(dat_rmr_create(server.pz, &rmr));
	key = bind_part(rmr, 100, DAT_VA_TYPE_VA);
	bind_part(rmr, 0, DAT_VA_TYPE_VA);
	write_word((uintptr_t)server.buffer + PART, key);
	COMPLETES(client.requests, 1, ERR_REMOTE_ACCESS);
	OK(dat_lmr_free(server.lmr));
	OK(dat_rmr_free(rmr));
}

static void a_send_invalidates_an_endpoints_region(void)
{
	DAT_DTO_COMPLETION_EVENT_DATA result;
	DAT_RMR_CONTEXT key = 0;
	DAT_RMR_PARAM param;
	DAT_RMR_HANDLE rmr;

	join();
	OK(dat_rmr_create_for_ep(server.pz, &rmr));
	for (int round = 0; round < 2; round++) {
		key = bind_part(rmr, 100, DAT_VA_TYPE_VA);
		write_word((uintptr_t)server.buffer + PART, key);
		COMPLETES(client.requests, 1, SUCCESS);
		OK(dat_ep_post_recv(server.ep, 1, LOCAL(server, 0, 8), COOKIE(2), 0));
		OK(dat_ep_post_send_with_invalidate(client.ep, 1, LOCAL(client, 0, 8), COOKIE(3), 0,
						    DAT_TRUE, key));
		COMPLETES(client.requests, 3, SUCCESS);
		result = COMPLETES(server.receives, 2, SUCCESS);
		CHECK(result.operation == DAT_DTO_RECEIVE_WITH_INVALIDATE &&
		      result.rmr_context == key);
	}
	OK(dat_lmr_free(server.lmr));
	OK(dat_rmr_query(rmr, DAT_RMR_FIELD_ALL, &param));
	CHECK(param.rmr_scope == DAT_RMR_SCOPE_EP && !param.lmr_triplet.segment_length);
}

static void a_read_lands_in_a_remote_region(void)
{
	DAT_RMR_TRIPLET target = { 16, 8, 0 };
	DAT_RMR_HANDLE rmr;

	join();
	OK(dat_rmr_create(server.pz, &rmr));
	target.rmr_context = bind_part(rmr, 100, DAT_VA_TYPE_ZB);
	strcpy(client.buffer, "fetched");
	OK(dat_ep_post_rdma_read_to_rmr(server.ep, &target, COOKIE(1), REMOTE(client, 0, 8), 0));
	COMPLETES(server.requests, 1, SUCCESS);
	CHECK(!strcmp(server.buffer + PART + 16, "fetched"));
	target.virtual_address = 96;
	GIVES(dat_ep_post_rdma_read_to_rmr(server.ep, &target, COOKIE(1), REMOTE(client, 0, 8), 0),
	      PRIVILEGES_VIOLATION);
}

static void read_only_memory_takes_no_write_rights(void)
{
	void *page = mmap(NULL, 1, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	DAT_LMR_HANDLE lmr;

	open_side(&client);
	CHECK(dat_lmr_create(client.ia, DAT_MEM_TYPE_VIRTUAL, (DAT_REGION_DESCRIPTION){ page }, 1,
			     client.pz, DAT_MEM_PRIV_ALL_FLAG, DAT_VA_TYPE_VA, &lmr, NULL, NULL,
			     NULL, NULL));
	OK(dat_lmr_create(client.ia, DAT_MEM_TYPE_VIRTUAL, (DAT_REGION_DESCRIPTION){ page }, 1,
			  client.pz, DAT_MEM_PRIV_LOCAL_READ_FLAG, DAT_VA_TYPE_VA, &lmr, NULL, NULL,
			  NULL, NULL));
}

const struct test_case memory_cases[] = {
	CASE(read_only_memory_takes_no_write_rights),
	CASE(a_region_of_a_region_has_its_own_rights),
	CASE(a_zero_based_region),
	CASE(a_remote_region_is_bound_and_bound_again),
	CASE(a_remote_region_has_bounds),
	CASE(a_remote_region_is_unbound),
	CASE(a_send_invalidates_an_endpoints_region),
	CASE(a_read_lands_in_a_remote_region),
	{ 0 },
};
