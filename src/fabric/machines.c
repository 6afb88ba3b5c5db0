/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "fabric/machines.h"

#include "base/json.h"
#include "fabric/device/device.h"

#include <errno.h>
#include <limits.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

enum {
	MACHINES_MAX = 1024,
	RELAY_EXIT_MS = 3000,
};

struct machine {
	char *identity, *name;
	bool present;
};

struct machines {
	char *address;
	struct event *relay_ended;
	int fd;
	uint32_t announced_epoch;
	uint32_t end; /* of the numbers in use */
	struct machine list[MACHINES_MAX + 1];
};

static void cut_off(struct fabric *fabric, uint32_t host, bool cut)
{
	const struct topo_host *adapters = &fabric->topo_hosts.hosts[host];

	for (uint32_t i = 0; i < adapters->adapter_count; i++)
		device_cut_off(fabric, adapters->adapters[i], cut);
}

static void set_present(struct fabric *fabric, uint32_t number, bool present)
{
	struct machine *machine = &fabric->machines->list[number];

	if (machine->present == present)
		return;
	machine->present = present;
	log_info("the machine %s has %s", machine->name, present ? "joined" : "gone");
	for (uint32_t host = 0; host < fabric->state->host_count; host++) {
		if (fabric->hosts[host].machine == number)
			cut_off(fabric, host, !present);
	}
}

void machines_depart(struct fabric *fabric, uint32_t machine)
{
	if (fabric->machines && machine > FABRIC_MACHINE_HEAD && machine < fabric->machines->end)
		set_present(fabric, machine, false);
}

int machines_arrive(struct fabric *fabric, const char *identity, const char *name,
		    struct error *error)
{
	struct machines *machines = fabric->machines;
	uint32_t number = FABRIC_MACHINE_HEAD + 1;

	if (!machines)
		return error_set(error, -EINVAL, "the fabric does not listen");
	while (number < machines->end && strcmp(machines->list[number].identity, identity) != 0)
		number++;
	if (number > MACHINES_MAX)
		return error_set(error, -ENOSPC, "a fabric takes at most %d machines",
				 MACHINES_MAX);
	if (number == machines->end) {
		struct machine added = { strdup(identity), strdup(name), false };

		if (!added.identity || !added.name) {
			free(added.identity);
			free(added.name);
			return error_set(error, -ENOMEM, "the fabric is out of memory");
		}
		machines->list[machines->end++] = added;
	}
	set_present(fabric, number, true);
	return (int)number;
}

int machines_place(struct fabric *fabric, uint32_t index, uint32_t machine, struct error *error)
{
	struct fabric_host *host = &fabric->hosts[index];
	uint32_t home = host->machine;

	if (home == machine)
		return 0;
	if (home && fabric->machines->list[home].present)
		return error_set(error, -EBUSY,
				 "%s lives on the machine %s, which ran it first; run it there, or "
				 "choose another host",
				 host->name, fabric->machines->list[home].name);
	host->machine = machine;
	if (home)
		cut_off(fabric, index, false);
	if (fabric->machines)
		fabric_advance_epoch(fabric);
	return 0;
}

void machines_announce(struct fabric *fabric)
{
	struct machines *machines = fabric->machines;

	if (!machines || machines->announced_epoch == fabric->state->epoch)
		return;
	machines->announced_epoch = fabric->state->epoch;
	send(machines->fd, "", 1, MSG_DONTWAIT | MSG_NOSIGNAL);
}

static void on_relay_ended(evutil_socket_t fd UNUSED, short what UNUSED, void *context)
{
	struct fabric *fabric = context;

	log_error("the relay has ended, so no other machine can take part");
	for (uint32_t number = 0; number < fabric->machines->end; number++)
		machines_depart(fabric, number);
}

int machines_start(struct fabric *fabric, const char *address, struct error *error)
{
	struct machines *machines;
	char name[HOST_NAME_MAX + 1] = "";
	int pair[2];

	if (fabric->machines)
		return error_set(error, -EBUSY, "the fabric listens already");
	machines = calloc(1, sizeof(*machines));
	if (!machines || socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair)) {
		free(machines);
		return error_set(error, -ENOMEM, "cannot start to listen: %m");
	}
	gethostname(name, sizeof(name) - 1);
	fabric->machines = machines;
	machines->fd = pair[0];
	machines->address = strdup(address);
	machines->list[FABRIC_MACHINE_HEAD] = (struct machine){ NULL, strdup(name), true };
	machines->end = FABRIC_MACHINE_HEAD + 1;
	machines->relay_ended = event_new(fabric->events, pair[0], EV_READ, on_relay_ended, fabric);
	if (!machines->address || !machines->list[FABRIC_MACHINE_HEAD].name ||
	    !machines->relay_ended || event_add(machines->relay_ended, NULL)) {
		close(pair[1]);
		machines_stop(fabric);
		return error_set(error, -ENOMEM, "the fabric is out of memory");
	}
	fabric->state->spans_machines = true;
	fabric_advance_epoch(fabric);
	return pair[1];
}

void machines_stop(struct fabric *fabric)
{
	struct machines *machines = fabric->machines;

	if (!machines)
		return;
	shutdown(machines->fd, SHUT_WR);
	poll(&(struct pollfd){ .fd = machines->fd }, 1, RELAY_EXIT_MS);
	if (machines->relay_ended)
		event_free(machines->relay_ended);
	close(machines->fd);
	for (uint32_t number = 0; number < machines->end; number++) {
		free(machines->list[number].identity);
		free(machines->list[number].name);
	}
	free(machines->address);
	free(machines);
	fabric->machines = NULL;
}

void machines_report(const struct fabric *fabric, json_t *status)
{
	const struct machines *machines = fabric->machines;
	json_t *list;

	if (!machines)
		return;
	list = json_array();
	for (uint32_t number = FABRIC_MACHINE_HEAD; number < machines->end; number++)
		json_array_append_new(list, json_pack("{so sb s[]}", "name",
						      json_escaped(machines->list[number].name),
						      "present", machines->list[number].present,
						      "hosts"));
	for (uint32_t host = 0; host < fabric->state->host_count; host++) {
		uint32_t number = fabric->hosts[host].machine;

		if (number)
			json_array_append_new(
				json_object_get(json_array_get(list, number - FABRIC_MACHINE_HEAD),
						"hosts"),
				json_escaped(fabric->hosts[host].name));
	}
	json_object_set_new(status, "listen", json_escaped(machines->address));
	json_object_set_new(status, "machines", list);
}
