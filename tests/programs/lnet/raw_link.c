/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * One rdma_cm connection that a test drives byte by byte, to play a peer of its own making.
 *
 * usage: raw_link ADDRESS LISTEN_PORT|0
 * It prints "ready ADDRESS KEY" of 1 MiB that the peer may write, and takes commands on stdin:
 *   dial ADDRESS PORT HEX, accept HEX, refuse HEX, send HEX, write ADDRESS KEY HEX, dump LENGTH
 * It prints events: called HEX, established HEX, received HEX, refused HEX, failed, memory HEX.
 */
#include "rdma/hub.h"

#include <arpa/inet.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static struct rdma_hub *hub;
static struct rdma_link *current, *caller;
static struct rdma_memory exposed;
static uint8_t memory[1 << 20], bytes[1 << 16];

static void print(const char *event, const void *data, size_t size)
{
	printf("%s ", event);
	for (size_t i = 0; i < size; i++)
		printf("%02x", ((const uint8_t *)data)[i]);
	putchar('\n');
	fflush(stdout);
}

static void called(void *context UNUSED, struct rdma_link *link, const void *greeting, size_t size)
{
	/* Nothing happens on the link until the test accepts or refuses it. */
	caller = link;
	print("called", greeting, size);
}

static void established(void *owner UNUSED, const void *answer, size_t size)
{
	print("established", answer, size);
}

static void received(void *owner UNUSED, void *buffer, size_t size)
{
	print("received", buffer, size);
	rdma_link_repost(current, buffer);
}

static void sent(void *owner UNUSED, void *token UNUSED)
{
}

static void failed(void *owner UNUSED, const struct rdma_failure *failure)
{
	print(failure->refusal ? "refused" : "failed", failure->refusal, failure->refusal_size);
}

static char *word(void)
{
	char *next = strtok(NULL, " \n");

	return next ? next : "";
}

static uint64_t number(void)
{
	return strtoull(word(), NULL, 0);
}

static size_t take_hex(void)
{
	size_t size = 0;

	for (const char *hex = word(); hex[0] && hex[1]; hex += 2)
		bytes[size++] = strtoul((char[]){ hex[0], hex[1], '\0' }, NULL, 16);
	return size;
}

static struct sockaddr_in address_of(const char *text, unsigned port)
{
	return (struct sockaddr_in){ AF_INET, htons(port), { inet_addr(text) }, { 0 } };
}

static void connect_link(const struct sockaddr_in *target)
{
	const struct rdma_link_config config = { .receives = 64,
						 .sends = 64,
						 .message_size = 8192,
						 .retries = 7,
						 .rnr_retries = 7,
						 .greeting = bytes,
						 .greeting_size = take_hex(),
						 .resolve_timeout_ms = 2000 };

	rdma_link_close(current);
	current = caller;
	if (target ? rdma_link_dial(&current, hub, target, &config, NULL)
		   : rdma_link_accept(current, &config, NULL))
		exit(1);
}

/* A write takes its bytes from the start of the exposed memory, and goes out with the next send. */
static void obey(const char *command)
{
	static uint64_t write_address, write_key, write_size;

	if (strcmp(command, "dial") == 0) {
		const char *host = word();
		const struct sockaddr_in target = address_of(host, number());

		connect_link(&target);
	} else if (strcmp(command, "accept") == 0) {
		connect_link(NULL);
	} else if (strcmp(command, "refuse") == 0) {
		rdma_link_refuse(caller, bytes, take_hex());
	} else if (strcmp(command, "write") == 0) {
		write_address = number();
		write_key = number();
		write_size = take_hex();
		memcpy(memory, bytes, write_size);
	} else if (strcmp(command, "dump") == 0) {
		print("memory", memory, number());
	} else {
		size_t size = take_hex();
		struct span source = exposed.span;
		void *buffer = rdma_link_begin(current, true);

		if (!buffer)
			return;
		rdma_link_write(current, &source, exposed.mr->lkey, write_address, write_key,
				write_size);
		write_size = 0;
		memcpy(buffer, bytes, size);
		rdma_link_send(current, size, NULL);
	}
}

int main(int argc UNUSED, char **argv)
{
	static const struct rdma_hub_handlers handlers = { called, established, received, sent,
							   failed };
	static const struct iovec whole = { memory, sizeof(memory) };
	const struct sockaddr_in address = address_of(argv[1], strtoul(argv[2], NULL, 0));
	static char line[2 * sizeof(bytes)];
	struct error error;

	if (rdma_hub_open(&hub, &address, address.sin_port, &handlers, NULL, &error) ||
	    rdma_memory_hold(&exposed, rdma_hub_domain(hub), span_of(&whole, 1), RDMA_SINK, 1,
			     &error))
		return fprintf(stderr, "%s\n", error.message), 1;
	setvbuf(stdin, NULL, _IONBF, 0);
	printf("ready %016lx%08x\n", (unsigned long)memory, exposed.mr->rkey);
	fflush(stdout);
	for (;;) {
		struct pollfd fds[] = { { rdma_hub_fd(hub, 0), POLLIN, 0 },
					{ rdma_hub_fd(hub, 1), POLLIN, 0 },
					{ 0, POLLIN, 0 } };

		poll(fds, ARRAY_SIZE(fds), rdma_hub_poll(hub) || rdma_hub_arm(hub) ? 0 : -1);
		for (unsigned i = 0; i < RDMA_HUB_FDS; i++) {
			if (fds[i].revents)
				rdma_hub_read(hub, i);
		}
		if (fds[2].revents && !fgets(line, sizeof(line), stdin))
			return 0;
		if (fds[2].revents)
			obey(strtok(line, " \n"));
	}
}
