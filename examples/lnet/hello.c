/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * Sends one message over LNet, and waits for its acknowledgement.
 *
 *	cc hello.c -o hello -pthread $(pkg-config --cflags --libs weft-lnet)
 *	weft up pair
 *	weft run h0 -- ./hello $(weft addr h0)@o2ib &
 *	weft run h1 -- ./hello $(weft addr h1)@o2ib $(weft addr h0)@o2ib 'good day'
 */
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <weft/lnet.h>

#define PORTAL	   10
#define MATCH_BITS 0x1234

static sem_t finished;
static int status;
static char inbox[256];

static void check(int rc)
{
	if (rc) {
		fprintf(stderr, "hello: %s\n", lnet_error());
		exit(1);
	}
}

/* Runs on a completion thread. */
static void on_event(const struct lnet_event *event)
{
	char peer[LNET_NID_TEXT_MAX];

	lnet_nid_format(event->peer.nid, peer);
	if (event->status)
		fprintf(stderr, "hello: %s failed: %s\n", lnet_step_name(event->step),
			event->cause);
	else if (event->type == LNET_EVENT_PUT)
		printf("%s says: %.*s\n", peer, (int)event->length, inbox);
	else if (event->type == LNET_EVENT_ACK)
		printf("%u bytes arrived at %s\n", event->length, peer);
	status |= event->status != 0;
	/* The descriptor's last event. */
	if (event->unlinked)
		sem_post(&finished);
}

static void await_text(struct lnet *lnet)
{
	const struct lnet_match match = { .portal = PORTAL,
					  .sender = { LNET_NID_ANY, LNET_PID_ANY },
					  .bits = MATCH_BITS };
	const struct lnet_md md = { .start = inbox,
				    .length = sizeof(inbox),
				    .threshold = 1,
				    .options =
					    LNET_MD_OP_PUT | LNET_MD_TRUNCATE | LNET_MD_AUTO_UNLINK,
				    .handler = on_event };

	check(lnet_md_attach(lnet, &match, &md, NULL));
	puts("waiting");
	fflush(stdout);
}

static void send_text(struct lnet *lnet, const char *server, char *text)
{
	const struct lnet_md md = { .start = text,
				    .length = strlen(text),
				    .threshold = 1,
				    .options = LNET_MD_AUTO_UNLINK,
				    .handler = on_event };
	struct lnet_request request = {
		.portal = PORTAL, .match_bits = MATCH_BITS, .ack = true, .timeout_ms = 10000
	};
	lnet_handle_t handle;

	check(lnet_nid_parse(server, &request.target.nid));
	check(lnet_md_bind(lnet, &md, &handle));
	check(lnet_put(lnet, handle, &request));
}

int main(int argc, char **argv)
{
	struct lnet_config *config;
	struct lnet *lnet;
	lnet_nid_t self;

	if (argc != 2 && argc != 4) {
		fputs("usage: hello OWN_NID [SERVER_NID TEXT]\n", stderr);
		return 2;
	}
	config = lnet_config_new();
	if (!config)
		return 1;
	check(lnet_nid_parse(argv[1], &self));
	check(lnet_config_add_nid(config, self));
	check(lnet_open(config, argc == 4 ? LNET_OPEN_CLIENT : 0, &lnet));
	lnet_config_free(config);

	sem_init(&finished, 0, 0);
	if (argc == 4)
		send_text(lnet, argv[2], argv[3]);
	else
		await_text(lnet);
	sem_wait(&finished);
	lnet_close(lnet);
	return status;
}
