/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "side.h"

enum {
	QUALIFIER = 20123
};

const char *adapter;
size_t buffer_size = BUFFER_SIZE;
struct side client, server;

void failed(const char *file, int line, const char *what, DAT_RETURN status)
{
	const char *type, *subtype;

	dat_strerror(status, &type, &subtype);
	fprintf(stderr, "%s:%d: %s (%s %s)\n", file, line, what, type, subtype);
	_exit(1);
}

void gives(const char *file, int line, const char *what, DAT_RETURN status, DAT_RETURN type)
{
	if (DAT_GET_TYPE(status) != type)
		failed(file, line, what, status);
}

DAT_EVENT expect(const char *file, int line, DAT_EVD_HANDLE evd, int number)
{
	DAT_EVENT event;
	DAT_COUNT more;

	gives(file, line, "waiting", dat_evd_wait(evd, PATIENCE, 1, &event, &more), DAT_SUCCESS);
	if ((int)event.event_number != number || event.evd_handle != evd) {
		fprintf(stderr, "event %#x came in place of %#x\n", event.event_number, number);
		failed(file, line, "the wrong event", 0);
	}
	return event;
}

DAT_DTO_COMPLETION_EVENT_DATA completes(const char *file, int line, DAT_EVD_HANDLE evd,
					uint64_t cookie, DAT_DTO_COMPLETION_STATUS status)
{
	DAT_DTO_COMPLETION_EVENT_DATA result = expect(file, line, evd, DAT_DTO_COMPLETION_EVENT)
						       .event_data.dto_completion_event_data;

	if (result.user_cookie.as_64 != cookie || result.status != status) {
		fprintf(stderr, "cookie %llu came with status %d\n", result.user_cookie.as_index,
			result.status);
		failed(file, line, "the wrong completion", 0);
	}
	return result;
}

bool stays_empty(DAT_EVD_HANDLE evd)
{
	DAT_EVENT event;
	DAT_COUNT more;

	return DAT_GET_TYPE(dat_evd_wait(evd, MOMENT, 1, &event, &more)) == DAT_TIMEOUT_EXPIRED;
}

DAT_EVD_HANDLE new_evd(const struct side *side, DAT_COUNT qlen, DAT_EVD_FLAGS flags)
{
	DAT_EVD_HANDLE evd;

	OK(dat_evd_create(side->ia, qlen, DAT_HANDLE_NULL, flags, &evd));
	return evd;
}

DAT_EP_HANDLE new_ep(const struct side *side, const DAT_EP_ATTR *attr)
{
	DAT_EP_HANDLE ep;

	OK(dat_ep_create(side->ia, side->pz, side->receives, side->requests, side->connections,
			 attr, &ep));
	return ep;
}

DAT_EP_ATTR attr_of(DAT_EP_HANDLE ep)
{
	DAT_EP_PARAM param;

	OK(dat_ep_query(ep, DAT_EP_FIELD_ALL, &param));
	return param.ep_attr;
}

DAT_EP_STATE state_of(DAT_EP_HANDLE ep)
{
	DAT_EP_STATE state;

	OK(dat_ep_get_status(ep, &state, NULL, NULL));
	return state;
}

void open_side(struct side *side)
{
	DAT_IA_ATTR attr;

	*side = (struct side){ .buffer = memset(aligned_alloc(BUFFER_SIZE, buffer_size), 0,
						buffer_size) };
	OK(dat_ia_open(adapter, 8, &side->async, &side->ia));
	OK(dat_ia_query(side->ia, NULL, DAT_IA_FIELD_ALL, &attr, 0, NULL));
	memcpy(&side->address, attr.ia_address_ptr, sizeof(side->address));
	OK(dat_pz_create(side->ia, &side->pz));
	side->requests = new_evd(side, 64, DAT_EVD_DTO_FLAG | DAT_EVD_RMR_BIND_FLAG);
	side->receives = new_evd(side, 64, DAT_EVD_DTO_FLAG);
	side->connections = new_evd(side, 8192, DAT_EVD_CONNECTION_FLAG);
	side->arrivals = new_evd(side, 8192, DAT_EVD_CR_FLAG);
	side->ep = new_ep(side, NULL);
	OK(dat_lmr_create(side->ia, DAT_MEM_TYPE_VIRTUAL, (DAT_REGION_DESCRIPTION){ side->buffer },
			  buffer_size, side->pz, (DAT_MEM_PRIV_FLAGS)ALL_RIGHTS, DAT_VA_TYPE_VA,
			  &side->lmr, &side->local_key, &side->remote_key, NULL, NULL));
}

void close_side(struct side *side)
{
	if (side->ia)
		OK(dat_ia_close(side->ia, DAT_CLOSE_ABRUPT_FLAG));
	free(side->buffer);
	*side = (struct side){ 0 };
}

void start_listening(struct side *side)
{
	OK(dat_psp_create_any(side->ia, &side->qualifier, side->arrivals, DAT_PSP_CONSUMER_FLAG,
			      &side->psp));
}

void swap_address(const char *path, bool serves)
{
	FILE *file = fopen(path, serves ? "w" : "r");

	if (serves) {
		server.qualifier = QUALIFIER;
		while (dat_psp_create(server.ia, server.qualifier, server.arrivals, 0, &server.psp))
			CHECK(++server.qualifier < QUALIFIER + 1000);
	}
	CHECK(file && (serves ? fwrite(&server, sizeof(server), 1, file)
			      : fread(&server, sizeof(server), 1, file)) == 1);
	fclose(file);
	puts("ready");
	fflush(stdout);
}

void open_both(void)
{
	open_side(&client);
	open_side(&server);
	start_listening(&server);
}

void ask(DAT_EP_HANDLE ep, const char *private_data)
{
	OK(dat_ep_connect(ep, (DAT_IA_ADDRESS_PTR)&server.address, server.qualifier, PATIENCE,
			  private_data ? (DAT_COUNT)strlen(private_data) + 1 : 0,
			  (DAT_PVOID)private_data, DAT_QOS_BEST_EFFORT, DAT_CONNECT_DEFAULT_FLAG));
}

DAT_CR_HANDLE next_request(void)
{
	return EXPECT(server.arrivals, CONNECTION_REQUEST_EVENT)
		.event_data.cr_arrival_event_data.cr_handle;
}

void connect_eps(DAT_EP_HANDLE active, DAT_EP_HANDLE passive)
{
	ask(active, NULL);
	OK(dat_cr_accept(next_request(), passive, 0, NULL));
	EXPECT(client.connections, CONNECTION_EVENT_ESTABLISHED);
	EXPECT(server.connections, CONNECTION_EVENT_ESTABLISHED);
}

void join(void)
{
	open_both();
	connect_eps(client.ep, server.ep);
}

void exchange(DAT_EP_HANDLE from, DAT_EP_HANDLE to)
{
	static unsigned serial;

	snprintf(client.buffer, 32, "message %u", ++serial);
	OK(dat_ep_post_recv(to, 1, LOCAL(server, 0, 64), COOKIE(serial), 0));
	OK(dat_ep_post_send(from, 1, LOCAL(client, 0, 32), COOKIE(serial), 0));
	CHECK(COMPLETES(server.receives, serial, SUCCESS).transfered_length == 32);
	CHECK(COMPLETES(client.requests, serial, SUCCESS).ep_handle == from);
	CHECK(!strcmp(server.buffer, client.buffer));
}

const char *attribute(const struct side *side, const char *name)
{
	DAT_PROVIDER_ATTR attr;

	OK(dat_ia_query(side->ia, NULL, 0, NULL, DAT_PROVIDER_FIELD_ALL, &attr));
	for (DAT_COUNT index = 0; index < attr.num_provider_specific_attr; index++)
		if (!strcmp(attr.provider_specific_attr[index].name, name))
			return attr.provider_specific_attr[index].value;
	return NULL;
}
