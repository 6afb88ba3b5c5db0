/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The listening socket, who may use it, and the loop. */
#include "base/clock.h"
#include "proxy/client.h"

#include <libgen.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
	LOOK_UP_US = 50, /* how long a busy proxy goes without looking at its descriptors */
	RESUME_US = 100000,
	STRANGERS_MAX = 256,
};

static bool is_admitted(const struct proxy *proxy, int socket, const struct ucred *peer)
{
	socklen_t size = 0;
	gid_t *groups;
	bool admitted;

	if (proxy_config_admits(proxy->config, geteuid(), peer->uid, &peer->gid, 1))
		return true;
	getsockopt(socket, SOL_SOCKET, SO_PEERGROUPS, NULL, &size);
	groups = size ? malloc(size) : NULL;
	admitted = groups && !getsockopt(socket, SOL_SOCKET, SO_PEERGROUPS, groups, &size) &&
		   proxy_config_admits(proxy->config, geteuid(), peer->uid, groups,
				       size / sizeof(*groups));
	free(groups);
	return admitted;
}

/* The oldest makes way, so that silent ones cannot keep others out. */
static void drop_a_stranger(struct proxy *proxy)
{
	list_for_each (struct proxy_client, client, &proxy->clients, link)
		if (!client->kind) {
			proxy_client_drop(client, true);
			return;
		}
}

static void admit(struct proxy *proxy, int socket)
{
	struct ucred peer = { .uid = (uid_t)-1 };
	socklen_t size = sizeof(peer);
	struct error error;

	if (!getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &size) &&
	    is_admitted(proxy, socket, &peer)) {
		if (proxy->stranger_count >= STRANGERS_MAX)
			drop_a_stranger(proxy);
		proxy_client_create(proxy, socket, &peer);
		return;
	}
	error_set(&error, -EACCES, "user %u is not allowed; see allow_user in mpxyd.conf",
		  peer.uid);
	proxy->clients_refused++;
	if (log_limit_allows(&proxy->complaints, clock_now_ms()))
		log_warning("process %d is refused: %s", peer.pid, error.message);
	proxy_refuse(socket, 0, -EACCES, error.message);
	close(socket);
}

static void accept_one(evutil_socket_t fd, short what UNUSED, void *context)
{
	int socket = accept4(fd, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
	struct proxy *proxy = context;

	if (socket >= 0) {
		admit(proxy, socket);
	} else if (errno != EAGAIN && errno != EINTR && errno != ECONNABORTED) {
		if (log_limit_allows(&proxy->complaints, clock_now_ms()))
			log_warning("cannot take a client: %s", strerror(errno));
		event_del(proxy->accepting);
		event_add(proxy->resuming, &(struct timeval){ 0, RESUME_US });
	}
}

static void resume(evutil_socket_t fd UNUSED, short what UNUSED, void *context)
{
	event_add(((struct proxy *)context)->accepting, NULL);
}

static void signalled(evutil_socket_t number, short what UNUSED, void *context)
{
	struct proxy *proxy = context;

	if (number != SIGHUP)
		proxy->stopping = true;
	else if (*proxy->config->log_file)
		log_open(proxy->config->log_file);
}

/* Makes its folder, or removes the socket of a proxy that was killed. */
static int clear_the_way(struct sockaddr_un address, struct error *error)
{
	const char *path = address.sun_path;
	struct stat status;
	int other;

	if (lstat(path, &status)) {
		mkdir(dirname(address.sun_path), 0755);
		return 0;
	}
	if (!S_ISSOCK(status.st_mode))
		return error_set(error, -EEXIST, "%s exists, and is not a socket", path);
	other = mix_dial(path, NULL);
	if (other == -ECONNREFUSED) {
		unlink(path);
		return 0;
	}
	if (other >= 0)
		close(other);
	return error_set(error, -EADDRINUSE, "%s is in use; is a proxy running already?", path);
}

static int listen_on(struct proxy *proxy, struct error *error)
{
	const struct proxy_config *config = proxy->config;
	bool shared = config->users.count || config->users.all || config->groups.count ||
		      config->groups.all;
	struct sockaddr_un address;
	int rc = mix_socket_address(&address, config->socket, error);
	mode_t mask;

	if (rc || (rc = clear_the_way(address, error)))
		return rc;
	proxy->socket = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	mask = umask(shared ? 0111 : 0177);
	proxy->bound = proxy->socket >= 0 &&
		       !bind(proxy->socket, (struct sockaddr *)&address, sizeof(address));
	umask(mask);
	if (!proxy->bound || listen(proxy->socket, (int)config->backlog))
		return error_set(error, -errno,
				 "cannot listen on %s: %s; name another with --socket",
				 config->socket, strerror(errno));
	return 0;
}

static bool start_events(struct proxy *proxy)
{
	static const int numbers[] = { SIGTERM, SIGINT, SIGHUP };

	proxy->base = event_base_new();
	if (!proxy->base)
		return false;
	for (size_t index = 0; index < ARRAY_SIZE(numbers); index++) {
		proxy->signals[index] = evsignal_new(proxy->base, numbers[index], signalled, proxy);
		if (!proxy->signals[index] || event_add(proxy->signals[index], NULL))
			return false;
	}
	proxy->resuming = evtimer_new(proxy->base, resume, proxy);
	proxy->accepting =
		event_new(proxy->base, proxy->socket, EV_READ | EV_PERSIST, accept_one, proxy);
	return proxy->resuming && proxy->accepting && !event_add(proxy->accepting, NULL);
}

int proxy_open(struct proxy **out, const struct proxy_config *config, struct error *error)
{
	struct proxy *proxy = malloc(sizeof(*proxy));
	int rc;

	if (!proxy)
		return error_set(error, -ENOMEM, "out of memory");
	*proxy = (struct proxy){ .config = config, .socket = -1, .started_ms = clock_now_ms() };
	list_init(&proxy->clients);
	list_init(&proxy->awake);
	list_init(&proxy->doomed);
	rc = listen_on(proxy, error);
	if (!rc && !start_events(proxy))
		rc = error_set(error, -ENOMEM, "cannot make an event loop");
	if (rc)
		proxy_close(proxy);
	else
		*out = proxy;
	return rc;
}

void proxy_run(struct proxy *proxy)
{
	uint64_t looked_ns = 0;

	while (!proxy->stopping) {
		uint64_t now_ns = clock_now_ns();
		bool worked = proxy_pump_all(proxy, now_ns);

		list_for_each_safe (struct proxy_client, client, &proxy->doomed, doomed)
			proxy_client_drop(client, false);
		if (list_empty(&proxy->awake)) {
			event_base_loop(proxy->base, EVLOOP_ONCE);
		} else if (now_ns - looked_ns >= LOOK_UP_US * NS_PER_US) {
			event_base_loop(proxy->base, EVLOOP_ONCE | EVLOOP_NONBLOCK);
			looked_ns = clock_now_ns();
		} else if (!worked) {
			sched_yield();
		}
	}
}

void proxy_close(struct proxy *proxy)
{
	if (!proxy)
		return;
	if (proxy->bound)
		unlink(proxy->config->socket);
	list_for_each_safe (struct proxy_client, client, &proxy->clients, link)
		proxy_client_drop(client, true);
	for (size_t index = 0; index < ARRAY_SIZE(proxy->signals); index++)
		if (proxy->signals[index])
			event_free(proxy->signals[index]);
	if (proxy->accepting)
		event_free(proxy->accepting);
	if (proxy->resuming)
		event_free(proxy->resuming);
	if (proxy->base)
		event_base_free(proxy->base);
	if (proxy->socket >= 0)
		close(proxy->socket);
	map_clear(&proxy->qpns);
	free(proxy);
}
