/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The console's thread, and its life as one of the manager's services. */
#include "console/api/api.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/thread.h"
#include "console/cfm/cfm.h"
#include "console/files.h"
#include "sm/db/smdb.h"
#include "sm/sa/service.h"

#include <errno.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <sys/resource.h>
#include <unistd.h>

enum {
	NICENESS = 15,
	/* News waits this long: a repair has the processors to itself, and a burst comes as one. */
	SETTLE_US = 50000,
	HEARTBEAT_S = 5,
	PORTS_POLLED_PER_S = 2000,
	COUNTER_INTERVAL_MAX_S = 30,
};

struct service {
	struct console console;
	struct http_server *http;
	const char *folder;
	char token[CONSOLE_TOKEN_MAX + 1];
	int address_fd, wake_fd;
	struct event *woken, *settled, *heartbeat;
	pthread_t thread;
	atomic_bool stopping, has_news;
};

static void wake(void *context)
{
	struct service *service = context;

	if (!atomic_exchange(&service->has_news, true))
		eventfd_write(service->wake_fd, 1);
}

static void ask_for_counters(struct service *service)
{
	struct console *console = &service->console;
	unsigned interval_ms = console->options->counter_interval_ms;

	if (!console->view)
		return;
	if (!interval_ms)
		interval_ms = 1000 * MIN(console->view->link_count * 2 / PORTS_POLLED_PER_S + 1,
					 COUNTER_INTERVAL_MAX_S);
	if (interval_ms != console->counter_interval_ms)
		sm_poller_listen(console->poller, interval_ms, wake, service);
	console->counter_interval_ms = interval_ms;
}

static void on_settled(UNUSED evutil_socket_t fd, UNUSED short what, void *context)
{
	struct service *service = context;

	service->has_news = false;
	console_refresh(&service->console);
	ask_for_counters(service);
	if (api_feed_streams(&service->console, false))
		wake(service);
}

static void on_heartbeat(UNUSED evutil_socket_t fd, UNUSED short what, void *context)
{
	console_refresh(context);
	api_feed_streams(context, true);
}

static void on_woken(evutil_socket_t fd, UNUSED short what, void *context)
{
	struct service *service = context;
	eventfd_t count;

	eventfd_read(fd, &count);
	if (service->stopping)
		event_base_loopbreak(service->console.events);
	else
		evtimer_add(service->settled, &(struct timeval){ .tv_usec = SETTLE_US });
}

static void prepare(void *console)
{
	console_refresh(console);
}

void console_announce_change(struct console *console)
{
	console->revision++;
	wake(container_of(console, struct service, console));
}

static void *run(void *argument)
{
	struct service *service = argument;

	setpriority(PRIO_PROCESS, (id_t)gettid(), MAX(getpriority(PRIO_PROCESS, 0), NICENESS));
	event_base_dispatch(service->console.events);
	return NULL;
}

static void destroy(struct service *service)
{
	struct event *events[] = { service->woken, service->settled, service->heartbeat };

	sm_poller_listen(service->console.poller, 0, NULL, NULL);
	console_files_withdraw(service->folder, service->address_fd);
	http_server_destroy(service->http);
	api_end_cable_job(&service->console);
	for (size_t i = 0; i < ARRAY_SIZE(events); i++) {
		if (events[i])
			event_free(events[i]);
	}
	if (service->console.events)
		event_base_free(service->console.events);
	console_free_state(&service->console);
	if (service->wake_fd >= 0)
		close(service->wake_fd);
	free(service);
}

static int create_loop(struct service *service, struct error *error)
{
	struct event_base *events = service->console.events = event_base_new();

	service->wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	if (events && service->wake_fd >= 0) {
		service->woken = event_new(events, service->wake_fd, EV_READ | EV_PERSIST, on_woken,
					   service);
		service->settled = evtimer_new(events, on_settled, service);
		service->heartbeat =
			event_new(events, -1, EV_PERSIST, on_heartbeat, &service->console);
	}
	if (!service->woken || !service->settled || !service->heartbeat ||
	    event_add(service->woken, NULL) ||
	    event_add(service->heartbeat, &(struct timeval){ .tv_sec = HEARTBEAT_S }))
		return error_set(error, -ENOMEM, "cannot start the console: %m");
	return 0;
}

static int serve(struct service *service, struct error *error)
{
	struct console *console = &service->console;
	struct http_setup setup = {
		.listen = console->options->listen,
		.token = service->token,
		.hosts = console->options->hosts,
		.routes = console_routes,
		.prepare = prepare,
		.context = console,
	};
	int rc;

	while (setup.host_count < CONSOLE_HOSTS_MAX && setup.hosts[setup.host_count])
		setup.host_count++;
	rc = http_server_create(console->events, &setup, &service->http, error);
	if (rc)
		return rc;
	service->address_fd =
		console_files_announce(service->folder, http_server_url(service->http), error);
	if (service->address_fd < 0)
		return service->address_fd;
	log_info("the console is at %s, and its token in %s/" CONSOLE_TOKEN_FILE,
		 http_server_url(service->http), service->folder);
	rc = cfm_watch_units(console->cfm, error);
	if (rc)
		return rc;
	rc = thread_start(&service->thread, "console", run, service);
	return rc ? error_set(error, rc, "cannot start the console's thread") : 0;
}

static int start(struct sm *sm, void **state, struct error *error)
{
	const struct console_options *options = sm_get_options(sm)->settings;
	struct service *service;
	int rc;

	if (!options || !options->listen)
		return 0;
	service = calloc(1, sizeof(*service));
	if (!service)
		return error_set(error, -ENOMEM, "out of memory");
	service->console = (struct console){
		.options = options,
		.sm = sm,
		.db = sm_get_service(sm, &smdb_service),
		.sa = sm_get_service(sm, &sa_service),
		.poller = sm_get_service(sm, &sm_counter_service),
		.cfm = sm_get_service(sm, &cfm_service),
		.started_ns = clock_now_ns(),
	};
	list_init(&service->console.streams);
	service->folder = options->folder ?: sm_get_options(sm)->state_dir;
	service->address_fd = -1;
	rc = create_loop(service, error);
	if (!rc)
		rc = console_load_expected(&service->console, error);
	if (!rc)
		rc = console_files_token(service->folder, service->token, error);
	if (!rc)
		rc = serve(service, error);
	if (rc)
		destroy(service);
	else
		*state = service;
	return rc;
}

static void on_event(void *service, const struct sm_event *event)
{
	if (service && (event->text || event->kind == SM_EVENT_SNAPSHOT))
		wake(service);
}

static void stop(void *state)
{
	struct service *service = state;

	if (!service)
		return;
	service->stopping = true;
	eventfd_write(service->wake_fd, 1);
	pthread_join(service->thread, NULL);
	destroy(service);
}

const struct sm_service console_service = { start, on_event, stop };
