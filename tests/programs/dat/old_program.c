/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* old_program ADAPTER: a DAT 1.2 program that connects to itself, and uses each changed layout. */
#include <dat/udat.h>
#include <stdlib.h>
#include <string.h>

#define CHECK(condition)                                                                           \
	((condition) ? (void)0 : (printf("line %d: %s\n", __LINE__, #condition), exit(1)))
#define OK(call)       CHECK((call) == DAT_SUCCESS)
#define COOKIE(number) ((DAT_DTO_COOKIE){ .as_64 = (number) })
#define AT(offset, length)                                                                         \
	{                                                                                          \
		lmr_key, 0, (uintptr_t)buffer + (offset), length                                   \
	}

_Static_assert(sizeof(DAT_EVENT) == 48 && sizeof(DAT_LMR_TRIPLET) == 24, "the layouts of 1.2");

static DAT_HANDLE ia, pz, lmr, evd, active, passive, srq;
static DAT_LMR_CONTEXT lmr_key;
static DAT_RMR_CONTEXT rmr_key;
static DAT_IA_ATTR ia_attr;
static char buffer[4096];

static DAT_EVENT_DATA expect(DAT_EVENT_NUMBER number)
{
	struct {
		DAT_EVENT event;
		uint64_t guard;
	} out = { .guard = 1 };
	DAT_COUNT more;

	OK(dat_evd_wait(evd, 60000000, 1, &out.event, &more));
	CHECK(out.event.event_number == number && out.event.evd_handle == evd && out.guard == 1);
	return out.event.event_data;
}

static void open_adapter(const char *name)
{
	DAT_PROVIDER_INFO first, *list[] = { &first };
	DAT_EVD_HANDLE async = DAT_HANDLE_NULL;
	DAT_PROVIDER_ATTR provider;
	DAT_LMR_PARAM param;
	DAT_COUNT count;

	OK(dat_registry_list_providers(1, &count, list));
	CHECK(count == 1 && first.dapl_version_major == 1 && first.dapl_version_minor == 2);
	OK(dat_ia_open(name, 8, &async, &ia));
	OK(dat_ia_query(ia, NULL, DAT_IA_FIELD_ALL, &ia_attr, DAT_PROVIDER_FIELD_ALL, &provider));
	CHECK(ia_attr.max_rdma_size == ia_attr.max_message_size && ia_attr.max_rdma_size >= 65536);
	CHECK(ia_attr.max_rdma_read_per_ep_out_guaranteed == DAT_TRUE && !ia_attr.num_vendor_attr);
	CHECK(provider.dapl_version_minor == 2 && provider.srq_supported == DAT_TRUE);
	printf("provider %s\n", provider.provider_specific_attr[0].value);
	OK(dat_pz_create(ia, &pz));
	OK(dat_evd_create(ia, 16, NULL, DAT_EVD_DEFAULT_FLAG | DAT_EVD_SOFTWARE_FLAG, &evd));
	OK(dat_lmr_create(ia, DAT_MEM_TYPE_VIRTUAL, (DAT_REGION_DESCRIPTION){ buffer },
			  sizeof(buffer), pz, DAT_MEM_PRIV_ALL_FLAG, &lmr, &lmr_key, &rmr_key, NULL,
			  NULL));
	OK(dat_lmr_query(lmr, DAT_LMR_FIELD_ALL, &param));
	CHECK(param.lmr_context == lmr_key && param.registered_address == (uintptr_t)buffer);
}

static void make_endpoints(void)
{
	DAT_EP_PARAM param;
	DAT_SRQ_PARAM shared;

	OK(dat_ep_create(ia, pz, evd, evd, NULL, NULL, &active));
	OK(dat_ep_query(active, DAT_EP_FIELD_ALL, &param));
	CHECK(param.pz_handle == pz && param.ep_attr.max_message_size == ia_attr.max_message_size);
	param.connect_evd_handle = evd;
	param.ep_attr.max_request_dtos = 7;
	OK(dat_ep_modify(active,
			 DAT_EP_FIELD_CONNECT_EVD_HANDLE | DAT_EP_FIELD_EP_ATTR_MAX_REQUEST_DTOS,
			 &param));
	OK(dat_srq_create(ia, pz, &(DAT_SRQ_ATTR){ 4, 2, 0 }, &srq));
	OK(dat_srq_query(srq, DAT_SRQ_FIELD_ALL, &shared));
	CHECK(shared.srq_state == DAT_SRQ_STATE_OPERATIONAL && shared.max_recv_dtos == 4);
	OK(dat_ep_create_with_srq(ia, pz, evd, evd, evd, srq, &param.ep_attr, &passive));
	OK(dat_ep_query(passive, DAT_EP_FIELD_ALL, &param));
	CHECK(param.srq_handle == srq && param.ep_attr.max_request_dtos == 7);
}

static void connect_them(void)
{
	DAT_CONN_QUAL qualifier;
	DAT_PSP_HANDLE psp;

	OK(dat_psp_create_any(ia, &qualifier, evd, DAT_PSP_CONSUMER_FLAG, &psp));
	OK(dat_ep_connect(active, ia_attr.ia_address_ptr, qualifier, 60000000, 0, NULL, 0, 0));
	OK(dat_cr_reject(expect(DAT_CONNECTION_REQUEST_EVENT).cr_arrival_event_data.cr_handle));
	expect(DAT_CONNECTION_EVENT_PEER_REJECTED);
	OK(dat_ep_reset(active));
	OK(dat_ep_connect(active, ia_attr.ia_address_ptr, qualifier, 60000000, 0, NULL, 0, 0));
	OK(dat_cr_accept(expect(DAT_CONNECTION_REQUEST_EVENT).cr_arrival_event_data.cr_handle,
			 passive, 0, NULL));
	expect(DAT_CONNECTION_EVENT_ESTABLISHED);
	expect(DAT_CONNECTION_EVENT_ESTABLISHED);
}

static void move_data(void)
{
	DAT_LMR_TRIPLET from[] = { AT(0, 3), AT(8, 4) }, to = AT(100, 50), window = AT(200, 50);
	DAT_RMR_TRIPLET remote = AT(200, 7);
	DAT_DTO_COMPLETION_EVENT_DATA done;
	DAT_RMR_PARAM param;
	DAT_RMR_HANDLE rmr;

	strcpy(buffer, "DAT.....1.2");
	OK(dat_srq_post_recv(srq, 1, &to, COOKIE(1)));
	OK(dat_ep_post_send(active, 2, from, COOKIE(2), DAT_COMPLETION_SUPPRESS_FLAG));
	done = expect(DAT_DTO_COMPLETION_EVENT).dto_completion_event_data;
	CHECK(done.ep_handle == passive && done.transfered_length == 7 &&
	      !strcmp(buffer + 100, "DAT1.2"));
	OK(dat_rmr_create(pz, &rmr));
	OK(dat_rmr_bind(rmr, &window, DAT_MEM_PRIV_ALL_FLAG, passive, COOKIE(3), 0,
			&remote.rmr_context));
	CHECK(expect(DAT_RMR_BIND_COMPLETION_EVENT).rmr_completion_event_data.rmr_handle == rmr);
	OK(dat_rmr_query(rmr, DAT_RMR_FIELD_ALL, &param));
	CHECK(param.lmr_triplet.segment_length == 50 && param.rmr_context == remote.rmr_context);
	OK(dat_ep_post_rdma_write(active, 2, from, COOKIE(4), &remote, 0));
	OK(dat_ep_post_rdma_read(active, 1, &(DAT_LMR_TRIPLET)AT(300, 7), COOKIE(5), &remote, 0));
	expect(DAT_DTO_COMPLETION_EVENT);
	CHECK(expect(DAT_DTO_COMPLETION_EVENT).dto_completion_event_data.transfered_length == 7);
	CHECK(!strcmp(buffer + 300, "DAT1.2"));
	OK(dat_lmr_sync_rdma_write(ia, from, 2));
	to.segment_length = 1ULL << 32;
	CHECK(DAT_GET_TYPE(dat_ep_post_recv(active, 1, &to, COOKIE(6), 0)) == DAT_LENGTH_ERROR);
}

static void check_failure(DAT_RETURN status, DAT_RETURN_SUBTYPE subtype, const char *name)
{
	const char *type, *text;

	OK(dat_strerror(status, &type, &text));
	CHECK(DAT_GET_SUBTYPE(status) == subtype && !strcmp(text, name));
}

#define FAILS(call, subtype) check_failure(call, subtype, #subtype)

int main(int argc, char **argv)
{
	DAT_EVD_HANDLE async = DAT_HANDLE_NULL;
	DAT_IA_HANDLE other;

	CHECK(argc == 2);
	open_adapter(argv[1]);
	make_endpoints();
	connect_them();
	move_data();
	OK(dat_evd_post_se(evd, &(DAT_EVENT){ DAT_SOFTWARE_EVENT,
					      .event_data.software_event_data.pointer = buffer }));
	CHECK(expect(DAT_SOFTWARE_EVENT).software_event_data.pointer == buffer);
	FAILS(dat_ep_free(pz), DAT_INVALID_HANDLE_EP);
	FAILS(dat_pz_free(pz), DAT_INVALID_STATE_PZ_IN_USE);
	FAILS(dat_ia_open("absent", 8, &async, &other), DAT_NAME_NOT_REGISTERED);
	OK(dat_ia_close(ia, DAT_CLOSE_ABRUPT_FLAG));
	puts("passed");
	return 0;
}
