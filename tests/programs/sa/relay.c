/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * relay [reports]: sends the MADs on its input to the SA, and writes out those that arrive.
 * harness/sa.py is its other end.
 */
#include "client.h"

#include <poll.h>
#include <stdio.h>
#include <stdlib.h>

enum {
	MAD_MAX = 16 << 20
};

/* Comes before each MAD. */
struct frame {
	uint32_t size;
	uint32_t detail; /* going out, the timeout in ms; coming back, umad's status */
};

static void pass_back(const struct client *client, void *umad)
{
	int size = MAD_MAX;

	if (umad_recv(client->fd, umad, &size, 0) < 0)
		err(1, "umad_recv");
	fwrite(&(struct frame){ size, umad_status(umad) }, sizeof(struct frame), 1, stdout);
	fwrite(umad_get_mad(umad), 1, size, stdout);
	fflush(stdout);
}

static bool pass_on(const struct client *client, void *umad)
{
	struct frame frame;

	if (!fread(&frame, sizeof(frame), 1, stdin) || frame.size > MAD_MAX ||
	    !fread(umad_get_mad(umad), frame.size, 1, stdin))
		return false;
	client_send(client, umad, frame.size, (int)frame.detail);
	return true;
}

int main(int argc, char **argv UNUSED)
{
	struct client client = client_open(argc > 1);
	struct pollfd fds[] = { { 0, POLLIN, 0 }, { client.fd, POLLIN, 0 } };
	void *in = calloc(1, umad_size() + MAD_MAX), *out = calloc(1, umad_size() + MAD_MAX);

	setvbuf(stdin, NULL, _IONBF, 0);
	while (in && out && poll(fds, ARRAY_SIZE(fds), -1) > 0) {
		if (fds[1].revents)
			pass_back(&client, in);
		else if (!pass_on(&client, out))
			break;
	}
	free(in);
	free(out);
	return 0;
}
