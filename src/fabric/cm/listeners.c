/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "fabric/cm/listeners.h"

#include "fabric/cm/cm.h"

json_t *cm_listening_ports(const struct fabric *fabric, uint32_t host)
{
	const struct cm *cm = fabric->services[FABRIC_CM];
	json_t *ports = json_array();

	map_for_each (entry, &cm->ids) {
		const struct cm_id *id = (const struct cm_id *)entry->value;

		if (id->state == CM_ID_LISTENING && id->file->opener.host == host &&
		    !cm_file_hung_up(id->file))
			json_array_append_new(ports, json_integer((uint16_t)cm_service_id(
							     id, &id->shown.source)));
	}
	return ports;
}
