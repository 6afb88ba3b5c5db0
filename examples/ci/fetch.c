/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * The code under test: an ordinary librdmacm program, which knows nothing of Weft.
 *
 *   fetch serve FILE    offers the file to one client
 *   fetch get HOST      reads it with RDMA, and writes it to standard output
 */
#include <endian.h>
#include <err.h>
#include <fcntl.h>
#include <rdma/rdma_verbs.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>

#define PORT "7471"

enum {
	CHUNK_SIZE = 64 << 10,
	ACK_TIMEOUT = 16, /* 4.096 us << 16, so eight tries take two seconds */
};

/* The server's private data. */
struct offer {
	__be64 address, size;
	__be32 rkey, reserved;
};

static void check(int failed, const char *call)
{
	if (failed)
		err(EXIT_FAILURE, "%s", call);
}

/* To connect to `host`, or for NULL to listen. */
static struct rdma_cm_id *create_endpoint(const char *host)
{
	struct rdma_addrinfo hints = { .ai_flags = host ? 0 : RAI_PASSIVE,
				       .ai_port_space = RDMA_PS_TCP },
			     *address;
	struct ibv_qp_init_attr queues = { .cap = { 1, 1, 1, 1, 0 }, .sq_sig_all = 1 };
	struct rdma_cm_id *id;

	if (rdma_getaddrinfo(host, PORT, &hints, &address))
		errx(EXIT_FAILURE, "cannot resolve %s", host ? host : "the local address");
	check(rdma_create_ep(&id, address, NULL, &queues), "rdma_create_ep");
	rdma_freeaddrinfo(address);
	return id;
}

static void serve(const char *path)
{
	struct rdma_cm_id *listener = create_endpoint(NULL), *id;
	int fd = open(path, O_RDONLY);
	struct rdma_cm_event *event;
	struct offer offer;
	struct rdma_conn_param answer = { .private_data = &offer,
					  .private_data_len = sizeof(offer),
					  .responder_resources = 1 };
	struct ibv_mr *region;
	struct stat file;
	void *data;

	check(fd < 0 || fstat(fd, &file), path);
	data = mmap(NULL, (size_t)file.st_size, PROT_READ | PROT_WRITE, MAP_PRIVATE, fd, 0);
	check(data == MAP_FAILED, path);
	check(rdma_listen(listener, 1), "rdma_listen");
	check(rdma_get_request(listener, &id), "rdma_get_request");
	region = rdma_reg_read(id, data, (size_t)file.st_size);
	check(!region, "rdma_reg_read");
	offer = (struct offer){ .address = htobe64((uintptr_t)data),
				.size = htobe64((uint64_t)file.st_size),
				.rkey = htobe32(region->rkey) };
	check(rdma_accept(id, &answer), "rdma_accept");
	check(rdma_get_cm_event(id->channel, &event), "rdma_get_cm_event");
	if (event->event != RDMA_CM_EVENT_DISCONNECTED)
		errx(EXIT_FAILURE, "unexpected %s", rdma_event_str(event->event));
}

static void get(const char *host)
{
	static char chunk[CHUNK_SIZE];
	struct rdma_conn_param request = { .initiator_depth = 1, .retry_count = 7 };
	struct rdma_cm_id *id = create_endpoint(host);
	struct ibv_mr *region = rdma_reg_msgs(id, chunk, sizeof(chunk));
	uint8_t timeout = ACK_TIMEOUT;
	struct offer offer;

	check(!region, "rdma_reg_msgs");
	check(rdma_set_option(id, RDMA_OPTION_ID, RDMA_OPTION_ID_ACK_TIMEOUT, &timeout, 1),
	      "rdma_set_option");
	check(rdma_connect(id, &request), "rdma_connect");
	memcpy(&offer, id->event->param.conn.private_data, sizeof(offer));
	for (uint64_t done = 0, size = be64toh(offer.size); done < size; done += CHUNK_SIZE) {
		size_t length = size - done < CHUNK_SIZE ? size - done : CHUNK_SIZE;
		struct ibv_wc completion;

		check(rdma_post_read(id, NULL, chunk, length, region, 0,
				     be64toh(offer.address) + done, be32toh(offer.rkey)),
		      "rdma_post_read");
		check(rdma_get_send_comp(id, &completion) <= 0, "rdma_get_send_comp");
		if (completion.status != IBV_WC_SUCCESS)
			errx(EXIT_FAILURE, "read failed: %s", ibv_wc_status_str(completion.status));
		check(fwrite(chunk, 1, length, stdout) != length, "standard output");
	}
	check(fflush(stdout), "standard output");
}

int main(int argc, char **argv)
{
	if (argc == 3 && strcmp(argv[1], "serve") == 0)
		serve(argv[2]);
	else if (argc == 3 && strcmp(argv[1], "get") == 0)
		get(argv[2]);
	else
		errx(2, "usage: fetch serve FILE, or fetch get HOST");
	return 0;
}
