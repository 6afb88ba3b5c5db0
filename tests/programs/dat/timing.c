/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * timing ADAPTER MODE COUNT SIZE FILE serve|ask: one end of a measurement, on whichever libdat2 is
 * loaded. The server leaves its address in FILE, and the client prints a figure.
 */
#include "side.h"

#include "base/clock.h"

enum {
	WINDOW = 16,
	WARM_UP = 200,
};

static struct side *own, *peer;
static unsigned count, size;
static bool serves;

static void next_completion(DAT_EVD_HANDLE evd, bool polls)
{
	DAT_EVENT event;
	DAT_COUNT more;

	if (polls)
		while (dat_evd_dequeue(evd, &event))
			continue;
	else
		OK(dat_evd_wait(evd, PATIENCE, 1, &event, &more));
	CHECK(!event.event_data.dto_completion_event_data.status);
}

/* Returns how many seconds it took. */
static double connect_all(DAT_EP_HANDLE *eps, unsigned total)
{
	uint64_t start_ns = clock_now_ns();

	for (unsigned index = 0; index < total; index++)
		if (serves)
			OK(dat_cr_accept(next_request(), eps[index], 0, NULL));
		else
			ask(eps[index], NULL);
	for (unsigned index = 0; index < total; index++)
		EXPECT(own->connections, CONNECTION_EVENT_ESTABLISHED);
	return clock_seconds_since(start_ns);
}

/* Microseconds one way. */
static double ping_pong(bool polls)
{
	uint64_t start_ns = 0;

	for (unsigned round = 0; round < WARM_UP + count; round++) {
		if (round == WARM_UP)
			start_ns = clock_now_ns();
		if (serves)
			next_completion(own->receives, polls);
		OK(dat_ep_post_recv(own->ep, 1, LOCAL(*own, 0, size), COOKIE(0), 0));
		OK(dat_ep_post_send(own->ep, 1, LOCAL(*own, 0, size), COOKIE(0), 0));
		if (!serves)
			next_completion(own->receives, polls);
		next_completion(own->requests, polls);
	}
	return clock_seconds_since(start_ns) * 1e6 / count / 2;
}

/* Gigabytes a second. */
static double stream(unsigned window)
{
	uint64_t start_ns = clock_now_ns();

	for (unsigned round = 0; round < count + window - 1; round++) {
		if (round < count)
			OK(dat_ep_post_rdma_write(own->ep, 1, LOCAL(*own, 0, size), COOKIE(0),
						  REMOTE(*peer, 0, size), 0));
		if (round >= window - 1)
			next_completion(own->requests, true);
	}
	return (double)count * size / 1e9 / clock_seconds_since(start_ns);
}

static double measure(const char *mode, const char *path)
{
	bool connects = !strcmp(mode, "connect");
	DAT_EP_HANDLE *eps = calloc(count + 1, sizeof(*eps));
	double seconds;

	eps[0] = own->ep;
	for (unsigned index = 1; connects && index <= count; index++)
		eps[index] = new_ep(own, NULL);
	OK(dat_ep_post_recv(own->ep, 1, LOCAL(*own, 0, size), COOKIE(0), 0));
	swap_address(path, serves);
	connect_all(eps, 1);
	seconds = connects ? connect_all(eps + 1, count) : 0;
	free(eps);
	if (connects)
		return count / seconds;
	if (!strcmp(mode, "poll") || !strcmp(mode, "wait"))
		return ping_pong(!strcmp(mode, "poll"));
	return serves ? 0 : stream(!strcmp(mode, "stream") ? WINDOW : 1);
}

int main(int argc, char **argv)
{
	DAT_EVENT event;
	DAT_COUNT more;

	CHECK(argc == 7);
	adapter = argv[1];
	count = strtoul(argv[3], NULL, 10);
	size = strtoul(argv[4], NULL, 10);
	serves = !strcmp(argv[6], "serve");
	own = serves ? &server : &client;
	peer = serves ? &client : &server;
	buffer_size = ROUND_UP(size, BUFFER_SIZE);
	open_side(own);
	printf("figure %f\n", measure(argv[2], argv[5]));
	/* The server has seen every connection before the client goes. */
	if (serves && !strcmp(argv[2], "connect"))
		OK(dat_ep_post_send(own->ep, 0, NULL, COOKIE(0), 0));
	else if (!strcmp(argv[2], "connect"))
		next_completion(own->receives, false);
	if (!serves)
		OK(dat_ep_disconnect(own->ep, DAT_CLOSE_ABRUPT_FLAG));
	OK(dat_evd_wait(own->connections, PATIENCE, 1, &event, &more));
	return 0;
}
