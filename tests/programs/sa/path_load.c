/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * path_load SECONDS WINDOW [RATE] <GUIDS: asks for the paths between random pairs of ports, as
 * rdma_cm does, with up to WINDOW queries in flight. It checks each answer, and prints JSON.
 *
 * With RATE, queries fall due at that many a second whatever the SA does, and each one's time
 * counts from then. SIGINT ends the run early.
 */
#include "client.h"

#include "base/array.h"
#include "base/clock.h"
#include "base/random.h"

#include <inttypes.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>

enum {
	TIMEOUT_MS = 20000
};

struct load {
	struct client client;
	void *umad;
	uint64_t *guids;
	size_t guid_count, guid_capacity;
	uint64_t *times_ns; /* of each query: when it was due, and later how long it took */
	size_t sent, ended, time_capacity;
	size_t lost, refused, wrong;
};

static volatile sig_atomic_t interrupted;

static void interrupt(int signal UNUSED)
{
	interrupted = true;
}

static void name_ends(const struct load *load, uint64_t query, struct ibv_path_record *path)
{
	ib_gid_make(path->sgid.raw, IB_SUBNET_PREFIX_DEFAULT,
		    load->guids[random_below(&query, load->guid_count)]);
	ib_gid_make(path->dgid.raw, IB_SUBNET_PREFIX_DEFAULT,
		    load->guids[random_below(&query, load->guid_count)]);
}

static void ask(struct load *load, uint64_t due_ns)
{
	struct umad_sa_packet *packet = umad_get_mad(load->umad);
	struct ibv_path_record path = { .reversible_numpath = IBV_PATH_RECORD_REVERSIBLE | 1,
					.pkey = IB_PKEY_DEFAULT };

	if (array_reserve(load->times_ns, load->time_capacity, load->sent + 1))
		errx(1, "out of memory");
	*packet = (struct umad_sa_packet){
		.mad_hdr = { UMAD_BASE_VERSION, UMAD_CLASS_SUBN_ADM, UMAD_SA_CLASS_VERSION,
			     UMAD_METHOD_GET, .tid = htobe64(load->sent + 1),
			     .attr_id = htobe16(UMAD_SA_ATTR_PATH_REC) },
		.comp_mask = htobe64(IB_PATH_BY_SERVICE_ID | IB_PATH_BY_SGID | IB_PATH_BY_DGID |
				     IB_PATH_BY_REVERSIBLE | IB_PATH_BY_COUNT | IB_PATH_BY_PKEY),
	};
	name_ends(load, load->sent, &path);
	memcpy(packet->data, &path, sizeof(path));
	load->times_ns[load->sent++] = due_ns;
	client_send(&load->client, load->umad, sizeof(*packet), TIMEOUT_MS);
}

static bool take_answer(struct load *load, uint64_t now_ns)
{
	const struct umad_sa_packet *packet = umad_get_mad(load->umad);
	struct ibv_path_record path, expected;
	int size = IB_MAD_SIZE;
	uint32_t query;

	if (umad_recv(load->client.fd, load->umad, &size, 0) < 0)
		return false;
	query = (uint32_t)be64toh(packet->mad_hdr.tid) - 1;
	if (query >= load->sent)
		errx(1, "an answer to no query");
	memcpy(&path, packet->data, sizeof(path));
	name_ends(load, query, &expected);
	if (umad_status(load->umad))
		load->lost++;
	else if (packet->mad_hdr.status)
		load->refused++;
	else if (!path.dlid || memcmp(&path.dgid, &expected.dgid, 2 * sizeof(path.dgid)))
		load->wrong++;
	load->times_ns[query] = now_ns - load->times_ns[query];
	load->ended++;
	return true;
}

static void run(struct load *load, double seconds, size_t window, double rate)
{
	uint64_t start_ns = clock_now_ns(), end_ns = start_ns + (uint64_t)(seconds * NS_PER_S);
	struct pollfd watch = { load->client.fd, POLLIN, 0 };

	for (;;) {
		uint64_t now_ns = clock_now_ns();
		uint64_t due_ns =
			rate ? start_ns + (uint64_t)(load->sent / rate * NS_PER_S) : now_ns;
		bool may_ask, over;

		if (interrupted)
			end_ns = MIN(end_ns, now_ns);
		over = due_ns >= end_ns;
		may_ask = !over && load->sent - load->ended < window;
		if (over && load->sent == load->ended)
			return;
		if (may_ask && due_ns <= now_ns)
			ask(load, due_ns);
		else if (!take_answer(load, now_ns))
			ppoll(&watch, 1,
			      may_ask ? &(struct timespec){ .tv_nsec = (long)(due_ns - now_ns) }
				      : NULL,
			      NULL);
	}
}

static int compare(const void *a, const void *b)
{
	return (*(const uint64_t *)a > *(const uint64_t *)b) -
	       (*(const uint64_t *)a < *(const uint64_t *)b);
}

static double percentile_ms(const struct load *load, size_t percent)
{
	size_t rank = (load->sent - 1) * percent / 100;

	return (double)load->times_ns[rank] / NS_PER_MS;
}

int main(int argc, char **argv)
{
	static struct load load;
	uint64_t guid, start_ns;
	double seconds;

	while (scanf("%" SCNx64, &guid) == 1 &&
	       !array_reserve(load.guids, load.guid_capacity, load.guid_count + 1))
		load.guids[load.guid_count++] = guid;
	if (argc < 3 || !load.guid_count)
		errx(2, "usage: path_load SECONDS WINDOW [RATE] <GUIDS");
	load.client = client_open(false);
	load.umad = calloc(1, umad_size() + IB_MAD_SIZE);
	signal(SIGINT, interrupt);
	fputs("asking\n", stderr);
	start_ns = clock_now_ns();
	run(&load, atof(argv[1]), atol(argv[2]), argc > 3 ? atof(argv[3]) : 0);
	seconds = clock_seconds_since(start_ns);
	if (!load.sent)
		errx(1, "no query was sent");
	qsort(load.times_ns, load.sent, sizeof(*load.times_ns), compare);
	printf("{\"answered\": %zu, \"lost\": %zu, \"refused\": %zu, \"wrong\": %zu, \"seconds\": "
	       "%f, "
	       "\"median_ms\": %f, \"p99_ms\": %f, \"max_ms\": %f}\n",
	       load.sent - load.lost - load.refused - load.wrong, load.lost, load.refused,
	       load.wrong, seconds, percentile_ms(&load, 50), percentile_ms(&load, 99),
	       percentile_ms(&load, 100));
	return 0;
}
