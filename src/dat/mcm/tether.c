/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* A client's end of the link to its proxy. */
#include "dat/mcm/mcm.h"
#include "mix/socket.h"

#include <stdio.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

static void take_notices(struct mcm *mcm)
{
	struct mix_notice notice;

	while (mix_ring_take(&mcm->engine.rings.notices, &notice, sizeof(notice)) > 0)
		mcm_heard(mcm, &notice);
}

static void notices_ready(struct dapl_watch *watch)
{
	eventfd_t unused;

	eventfd_read(watch->fd, &unused);
	take_notices(container_of(watch, struct mcm, notice_watch));
}

static void proxy_lost(struct dapl_watch *watch)
{
	struct mcm *mcm = container_of(watch, struct mcm, socket_watch);
	struct dapl_ia *ia = mcm->ia;

	dapl_watch_stop(&ia->loop, watch);
	dapl_log(DAPL_LOG_ERROR, "%s: the proxy has gone; close the adapter and open it again",
		 ia->entry->info.ia_name);
	take_notices(mcm);
	mcm_break_all(mcm);
	dapl_async_post(ia, DAT_ASYNC_ERROR_IA_CATASTROPHIC, dapl_ia_number(ia),
			DAT_IA_CATASTROPHIC_ERROR);
}

/* Returns the proxy's refusal too. */
static int ask(struct mcm *mcm, const struct mix_request *request, struct mix_answer *answer,
	       int *files, size_t count, struct error *error)
{
	int rc = mix_ask(mcm->socket, request, answer, files, count, error);

	if (rc && rc != -EMFILE)
		shutdown(mcm->socket, SHUT_RDWR);
	if (rc)
		return rc;
	return answer->status
		       ? error_set(error, answer->status, "the proxy refuses: %s", answer->reason)
		       : 0;
}

static void tell(struct mcm *mcm, const struct mix_request *request)
{
	if (mix_tell(mcm->socket, request))
		shutdown(mcm->socket, SHUT_RDWR);
}

static int watch(struct mcm *mcm)
{
	struct dapl_loop *loop = &mcm->ia->loop;
	int rc;

	mcm->engine.notice_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	if (mcm->engine.notice_fd < 0)
		return -errno;
	mcm->notice_watch = (struct dapl_watch){ mcm->engine.notice_fd, notices_ready };
	mcm->socket_watch = (struct dapl_watch){ mcm->socket, proxy_lost };
	rc = dapl_watch_start(loop, &mcm->notice_watch, EPOLLIN);
	return rc ? rc : dapl_watch_start(loop, &mcm->socket_watch, EPOLLRDHUP);
}

int mcm_tether_open(struct mcm *mcm, enum mix_kind kind, const char *device, unsigned port,
		    struct error *error)
{
	const char *path = mcm->ia->settings.proxy_socket;
	struct mix_request hello = { mix_header_for(MIX_HELLO), .kind = kind, .port = port };
	struct mix_answer answer;
	int rc, files[2];
	void *memory;

	snprintf(hello.device, sizeof(hello.device), "%s", device ? device : "");
	mcm->socket = mix_dial(*path ? path : MIX_DEFAULT_SOCKET, error);
	if (mcm->socket < 0)
		return -ENODEV;
	if (ask(mcm, &hello, &answer, files, ARRAY_SIZE(files), error))
		return -ENODEV;
	mcm->welcome = answer.welcome;
	mcm->engine.bell = files[1];
	mcm->engine.eager = answer.welcome.eager;
	memory = mix_file_map(files[0], mix_rings_bytes(&mcm->welcome));
	close(files[0]);
	if (!memory)
		return error_set(error, -ENOMEM, "cannot map the proxy's rings");
	mix_rings_attach(&mcm->engine.rings, memory, &mcm->welcome);
	rc = mcm->ia->query_only ? 0 : watch(mcm);
	return rc ? error_set(error, rc, "cannot watch the proxy: %s", strerror(-rc)) : 0;
}

void mcm_tether_close(struct mcm *mcm)
{
	struct mcm_engine *engine = &mcm->engine;
	int *const fds[] = { &mcm->socket, &engine->bell, &engine->notice_fd };

	dapl_watch_stop(&mcm->ia->loop, &mcm->socket_watch);
	dapl_watch_stop(&mcm->ia->loop, &mcm->notice_watch);
	if (engine->rings.board)
		munmap(engine->rings.board, mix_rings_bytes(&mcm->welcome));
	engine->rings.board = NULL;
	engine->eager = false;
	for (size_t index = 0; index < ARRAY_SIZE(fds); index++) {
		if (*fds[index] >= 0)
			close(*fds[index]);
		*fds[index] = -1;
	}
}

int mcm_tether_listen(struct mcm *mcm, uint64_t *qualifier, bool any)
{
	struct mix_request request = { mix_header_for(MIX_LISTEN), .any = any,
				       .qualifier = *qualifier };
	struct mix_answer answer;
	struct error error;
	int rc = ask(mcm, &request, &answer, NULL, 0, &error);

	if (!rc)
		*qualifier = answer.qualifier;
	else if (rc != -EADDRINUSE)
		dapl_log(DAPL_LOG_ERROR, "%s", error.message);
	return rc;
}

void mcm_tether_unlisten(struct mcm *mcm, uint64_t qualifier)
{
	tell(mcm, &(struct mix_request){ mix_header_for(MIX_UNLISTEN), .qualifier = qualifier });
}

int mcm_tether_window(struct mcm *mcm, uint32_t *call, const union rdma_address *remote,
		      char **buffer, struct mix_window *window, struct error *error)
{
	struct mix_request request = { mix_header_for(MIX_OPEN), .call = *call, .remote = *remote };
	struct mix_answer answer;
	int file, rc = ask(mcm, &request, &answer, &file, 1, error);

	if (!rc || (rc == -EMFILE && !answer.status))
		*call = answer.call;
	if (rc)
		return rc;
	*window = answer.window;
	*buffer = mix_file_map(file, mix_window_bytes(window));
	close(file);
	return *buffer ? 0 : error_set(error, -ENOMEM, "cannot map the proxy's buffer");
}

void mcm_tether_say(struct mcm *mcm, uint32_t call, const struct mix_greeting *greeting)
{
	tell(mcm, &(struct mix_request){ mix_header_for(MIX_SAY), call, .greeting = *greeting });
}
