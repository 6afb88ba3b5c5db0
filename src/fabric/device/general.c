/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "fabric/device/general.h"

#include "fabric/device/device.h"
#include "ib/mad.h"

#include <string.h>

enum {
	RESPONSE_TIME_BITS = 5
};

uint16_t general_class_port_info(void *data, uint16_t capabilities, uint32_t capabilities2)
{
	struct umad_class_port_info info = {
		.base_ver = UMAD_BASE_VERSION,
		.class_ver = 1,
		.cap_mask = htobe16(capabilities),
		.cap_mask2_resp_time =
			htobe32(capabilities2 << RESPONSE_TIME_BITS | DEVICE_RESPONSE_TIME),
	};

	memcpy(data, &info, sizeof(info));
	return 0;
}

bool general_receive(struct fabric *fabric, uint32_t port, struct wire_packet *packet)
{
	const struct device_node *node = &fabric->device_nodes[fabric->ports[port].node];
	const struct umad_hdr *header = &packet->header;
	bool performance = header->mgmt_class == UMAD_CLASS_PERF_MGMT;
	uint16_t status;

	if (node->mute)
		return true;
	if (ib_mad_is_response(header) || header->base_version != UMAD_BASE_VERSION ||
	    !(performance || (header->mgmt_class == UMAD_CLASS_DEVICE_MGMT && node->controllers)))
		return false;
	if (header->class_version != 1)
		status = UMAD_STATUS_BAD_VERSION;
	else if (header->method != UMAD_METHOD_GET && header->method != UMAD_METHOD_SET)
		status = UMAD_STATUS_METHOD_NOT_SUPPORTED;
	else
		status =
			(performance ? general_performance : general_io_unit)(fabric, port, packet);
	wire_respond(fabric, port, packet, status);
	return true;
}
