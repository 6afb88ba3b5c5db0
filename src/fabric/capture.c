/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "fabric/capture.h"

#include "base/log.h"
#include "fabric/mad/wire.h"
#include "fabric/server.h"
#include "ib/packet.h"

#include <errno.h>
#include <event2/buffer.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

enum {
	BACKLOG_MAX = 256 << 20, /* that the reader may leave unread before packets are dropped */
	LINK_TYPE_ERF = 197,	 /* the one wrapping in which tshark decodes InfiniBand */
	ERF_INFINIBAND = 21,
	ERF_VARYING_LENGTH = 4,
	MANAGEMENT_VL = 15,
};

#define PCAP_MAGIC_NANOSECONDS UINT32_C(0xa1b23c4d)

/* pcap's own headers are in the writer's byte order. */
struct file_header {
	uint32_t magic;
	uint16_t major, minor;
	uint32_t reserved[2], snap_length, link_type;
};
static_assert(sizeof(struct file_header) == 24, "a pcap file's header is 24 bytes");

struct record_header {
	uint32_t seconds, nanoseconds, kept_size, size;
	struct erf_header {
		__le64 time; /* seconds, with 32 bits after the point */
		uint8_t type, flags;
		__be16 record_size, lost, wire_size;
	} erf;
};
static_assert(sizeof(struct record_header) == 32, "pcap's and ERF's headers are 16 bytes each");

struct capture {
	struct evbuffer *backlog;
	struct event *writable, *ended;
	uint64_t lost, lost_since_record;
	int fd;
};

void capture_stop(struct fabric *fabric)
{
	struct capture *capture = fabric->capture;

	if (!capture)
		return;
	if (capture->lost)
		log_warning("the capture lost %" PRIu64
			    " packets, because its file was written too slowly",
			    capture->lost);
	fabric->state->capturing = false;
	fabric_advance_epoch(fabric);
	if (capture->backlog) {
		evbuffer_write(capture->backlog, capture->fd);
		evbuffer_free(capture->backlog);
	}
	if (capture->writable)
		event_free(capture->writable);
	if (capture->ended)
		event_free(capture->ended);
	close(capture->fd);
	free(capture);
	fabric->capture = NULL;
}

static void on_writable(evutil_socket_t fd, short what UNUSED, void *context)
{
	struct fabric *fabric = context;
	struct capture *capture = fabric->capture;
	bool failed = evbuffer_get_length(capture->backlog) &&
		      evbuffer_write(capture->backlog, fd) < 0 && errno != EAGAIN;

	if (!failed && evbuffer_get_length(capture->backlog))
		event_add(capture->writable, NULL);
	else if (failed || !fabric->state->capturing)
		capture_stop(fabric);
}

static void on_ended(evutil_socket_t fd UNUSED, short what UNUSED, void *context)
{
	struct fabric *fabric = context;

	server_drain(fabric);
	fabric->state->capturing = false;
	fabric_advance_epoch(fabric);
	event_add(fabric->capture->writable, NULL);
}

int capture_open(struct fabric *fabric, struct error *error)
{
	const struct file_header header = { .magic = PCAP_MAGIC_NANOSECONDS,
					    .major = 2,
					    .minor = 4,
					    .snap_length = UINT16_MAX,
					    .link_type = LINK_TYPE_ERF };
	struct capture *capture;
	int pair[2];

	if (fabric->capture)
		return error_set(error, -EBUSY,
				 "another 'weft capture' is running on this fabric; stop it first");
	capture = calloc(1, sizeof(*capture));
	if (!capture || socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair)) {
		free(capture);
		return error_set(error, -ENOMEM, "cannot start a capture: %m");
	}
	fabric->capture = capture;
	capture->fd = pair[0];
	capture->backlog = evbuffer_new();
	capture->writable = event_new(fabric->events, pair[0], EV_WRITE, on_writable, fabric);
	capture->ended = event_new(fabric->events, pair[0], EV_READ, on_ended, fabric);
	if (!capture->backlog || !capture->writable || !capture->ended ||
	    evutil_make_socket_nonblocking(pair[0]) ||
	    evbuffer_add(capture->backlog, &header, sizeof(header)) ||
	    event_add(capture->writable, NULL) || event_add(capture->ended, NULL)) {
		capture_stop(fabric);
		close(pair[1]);
		return error_set(error, -ENOMEM, "out of memory");
	}
	fabric->state->capturing = true;
	fabric_advance_epoch(fabric);
	return pair[1];
}

void fabric_capture(struct fabric *fabric, const void *packet, size_t size)
{
	struct capture *capture = fabric->capture;
	size_t record_size = sizeof(struct erf_header) + size;
	struct record_header header;
	struct timespec now;

	if (!fabric->state->capturing || record_size > UINT16_MAX)
		return;
	if (evbuffer_get_length(capture->backlog) > BACKLOG_MAX ||
	    evbuffer_expand(capture->backlog, sizeof(header) + size)) {
		capture->lost++;
		capture->lost_since_record++;
		return;
	}
	clock_gettime(CLOCK_REALTIME, &now);
	header = (struct record_header){
		.seconds = (uint32_t)now.tv_sec,
		.nanoseconds = (uint32_t)now.tv_nsec,
		.kept_size = (uint32_t)record_size,
		.size = (uint32_t)record_size,
		.erf = { .time = htole64((uint64_t)now.tv_sec << 32 |
					 ((uint64_t)now.tv_nsec << 32) / 1000000000),
			 .type = ERF_INFINIBAND,
			 .flags = ERF_VARYING_LENGTH,
			 .record_size = htobe16((uint16_t)record_size),
			 .lost = htobe16((uint16_t)MIN(capture->lost_since_record, UINT16_MAX)),
			 .wire_size = htobe16((uint16_t)size) },
	};
	capture->lost_since_record = 0;
	evbuffer_add(capture->backlog, &header, sizeof(header));
	evbuffer_add(capture->backlog, packet, size);
	event_add(capture->writable, NULL);
}

/* The checksums stay zero. */
struct datagram {
	struct ib_bth bth;
	struct ib_deth deth;
	uint8_t mad[IB_MAD_SIZE];
	uint8_t icrc[IB_ICRC_SIZE], vcrc[IB_VCRC_SIZE];
} PACKED;

void capture_mad(struct fabric *fabric, const struct wire_packet *packet)
{
	uint8_t bytes[sizeof(struct ib_lrh) + sizeof(struct ib_grh) + sizeof(struct datagram)];
	size_t size = sizeof(bytes) - (packet->has_grh ? 0 : sizeof(struct ib_grh));
	struct ib_lrh lrh = {
		.vl_version = packet->destination_qpn ? 0 : MANAGEMENT_VL << 4,
		.sl_next = (uint8_t)(packet->sl << 4 |
				     (packet->has_grh ? IB_LRH_NEXT_GRH : IB_LRH_NEXT_BTH)),
		.dlid = htobe16(packet->dlid),
		.words = htobe16((uint16_t)((size - IB_VCRC_SIZE) / 4)),
		.slid = htobe16(packet->slid),
	};
	struct datagram datagram = {
		.bth = { .opcode = IB_BTH_UD | IB_BTH_SEND_ONLY,
			 .pkey = htobe16(packet->pkey),
			 .qpn = htobe32(packet->destination_qpn) },
		.deth = { htobe32(packet->qkey), htobe32(packet->source_qpn) },
	};

	memcpy(bytes, &lrh, sizeof(lrh));
	if (packet->has_grh) {
		struct ib_grh grh = wire_encode_grh(&packet->grh);

		memcpy(bytes + sizeof(lrh), &grh, sizeof(grh));
	}
	memcpy(datagram.mad, packet->bytes, IB_MAD_SIZE);
	memcpy(bytes + size - sizeof(datagram), &datagram, sizeof(datagram));
	fabric_capture(fabric, bytes, size);
}
