/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Cases with a second process, and those that a test runs alone, in surroundings of its making. */
#include "side.h"

#include <dirent.h>
#include <malloc.h>
#include <semaphore.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>

static char shared_id[DAT_LMR_COOKIE_SIZE] = "one region";

static DAT_RETURN register_shared(struct side *side, void *memory)
{
	DAT_REGION_DESCRIPTION region = { .for_shared_memory = { memory, &shared_id } };

	return dat_lmr_create(side->ia, DAT_MEM_TYPE_SHARED_VIRTUAL, region, BUFFER_SIZE, side->pz,
			      DAT_MEM_PRIV_ALL_FLAG, DAT_VA_TYPE_VA, &side->lmr, &side->local_key,
			      &side->remote_key, NULL, NULL);
}

static void *map_shared(size_t size)
{
	void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);

	CHECK(memory != MAP_FAILED);
	return memory;
}

/* Connects this process to a child, which is the client or the server, and then only waits. */
static pid_t join_child(bool child_serves, void *shared, DAT_RMR_CONTEXT *childs_key)
{
	struct side *card = map_shared(sizeof(*card));
	int ready[2];
	pid_t child;
	char byte;

	CHECK(!pipe(ready) && (child = fork()) >= 0);
	if (!child)
		prctl(PR_SET_PDEATHSIG, SIGKILL);
	if (!child == child_serves) {
		open_side(&server);
		start_listening(&server);
		if (shared)
			OK(register_shared(&server, shared));
		*card = server;
		CHECK(write(ready[1], "", 1) == 1);
		OK(dat_cr_accept(next_request(), server.ep, 0, NULL));
		EXPECT(server.connections, CONNECTION_EVENT_ESTABLISHED);
	} else {
		open_side(&client);
		CHECK(read(ready[0], &byte, 1) == 1);
		server.address = card->address;
		server.qualifier = card->qualifier;
		ask(client.ep, NULL);
		EXPECT(client.connections, CONNECTION_EVENT_ESTABLISHED);
	}
	if (!child)
		for (;;)
			pause();
	*childs_key = card->remote_key;
	return child;
}

static void end_child(pid_t child)
{
	CHECK(!kill(child, SIGKILL) && waitpid(child, NULL, 0) == child);
}

static void lose_peer(bool child_serves, bool with_a_send)
{
	struct side *own = child_serves ? &client : &server;
	DAT_RMR_CONTEXT key;
	DAT_EVENT event;
	pid_t child;

	/* ucm learns of it from its retries, which would take half a minute. */
	setenv("DAPL_ACK_TIMER", "16", 1);
	setenv("DAPL_ACK_RETRY", "2", 1);
	setenv("DAPL_UCM_KEEPALIVE_MS", "50", 1);
	setenv("DAPL_UCM_DREQ_RETRY", "0", 1);
	child = join_child(child_serves, NULL, &key);
	OK(dat_ep_post_rdma_write(own->ep, 0, NULL, COOKIE(0), REMOTE(*own, 0, 0), 0));
	COMPLETES(own->requests, 0, SUCCESS);
	OK(dat_ep_post_recv(own->ep, 1, LOCAL(*own, 0, 8), COOKIE(1), 0));
	if (with_a_send)
		OK(dat_ep_post_send(own->ep, 1, LOCAL(*own, 0, 8), COOKIE(2), 0));
	end_child(child);
	EXPECT(own->connections, CONNECTION_EVENT_BROKEN);
	COMPLETES(own->receives, 1, ERR_FLUSHED);
	if (with_a_send) {
		event = EXPECT(own->requests, DTO_COMPLETION_EVENT);
		CHECK(event.event_data.dto_completion_event_data.status);
	}
	CHECK(stays_empty(own->requests));
}

static void the_server_is_killed(void)
{
	lose_peer(true, false);
}

static void the_client_is_killed_under_a_send(void)
{
	lose_peer(false, true);
}

/* What is written under the child's key is sent on under the parent's. */
static void two_processes_register_one_region(void)
{
	char *shared = map_shared(BUFFER_SIZE);
	DAT_LMR_PARAM param;
	DAT_RMR_CONTEXT key;
	pid_t child = join_child(true, shared, &key);

	GIVES(register_shared(&(struct side){ .ia = client.ia, .pz = client.pz }, client.buffer),
	      INVALID_STATE);
	OK(register_shared(&client, shared));
	OK(dat_lmr_query(client.lmr, DAT_LMR_FIELD_ALL, &param));
	CHECK(!strcmp(*param.region_desc.for_shared_memory.shared_memory_id, shared_id));
	memset(shared, 's', 1000);
	OK(dat_ep_post_rdma_write(
		client.ep, 1, &(DAT_LMR_TRIPLET){ (uintptr_t)shared, 1000, client.local_key },
		COOKIE(1), &(DAT_RMR_TRIPLET){ (uintptr_t)shared + 2000, 1000, key }, 0));
	COMPLETES(client.requests, 1, SUCCESS);
	CHECK(!memcmp(shared, shared + 2000, 1000));
	close_side(&client);
	end_child(child);
}

const struct test_case fault_cases[] = {
	CASE(the_server_is_killed),
	CASE(the_client_is_killed_under_a_send),
	CASE(two_processes_register_one_region),
	{ 0 },
};

static unsigned count_entries(const char *path)
{
	DIR *folder = opendir(path);
	unsigned count = 0;

	while (readdir(folder))
		count++;
	closedir(folder);
	return count;
}

static void open_listen_and_close(void)
{
	open_side(&server);
	start_listening(&server);
	close_side(&server);
}

static void a_thousand_opens(void)
{
	unsigned descriptors, threads;
	size_t heap;

	CHECK(!setrlimit(RLIMIT_NOFILE, &(struct rlimit){ 50, 50 }));
	for (int round = 0; round < 10; round++)
		open_listen_and_close();
	descriptors = count_entries("/proc/self/fd");
	threads = count_entries("/proc/self/task");
	heap = mallinfo2().uordblks;
	for (int round = 0; round < 1000; round++)
		open_listen_and_close();
	CHECK(count_entries("/proc/self/fd") == descriptors);
	/* A thread that has been joined can linger there for a moment. */
	CHECK(count_entries("/proc/self/task") <= threads + 2);
	CHECK(mallinfo2().uordblks < heap + 16000);
}

static void too_little_locked_memory(void)
{
	size_t size = 64 << 20;

	CHECK(!setrlimit(RLIMIT_MEMLOCK, &(struct rlimit){ 1 << 20, 1 << 20 }));
	open_side(&client);
	GIVES(dat_lmr_create(client.ia, DAT_MEM_TYPE_VIRTUAL,
			     (DAT_REGION_DESCRIPTION){ map_shared(size) }, size, client.pz,
			     DAT_MEM_PRIV_ALL_FLAG, DAT_VA_TYPE_VA, &client.lmr, NULL, NULL, NULL,
			     NULL),
	      INSUFFICIENT_RESOURCES);
}

static void the_log_changes_between_opens(void)
{
	static const char *const types[] = { "0x1000000", "0", "0x2800000" };

	setenv("DAPL_DBG_DEST", "1", 1);
	setenv("DAPL_DBG_SYS_MEM", "100", 1);
	for (size_t index = 0; index < ARRAY_SIZE(types); index++) {
		puts("opening");
		setenv("DAPL_DBG_TYPE", types[index], 1);
		open_side(&client);
		close_side(&client);
	}
}

/* Prints where it listens, and what comes of each request, until one asks it to stop. */
static void report_requests(void)
{
	DAT_CR_PARAM param;
	DAT_EVENT event;
	DAT_COUNT more;

	open_side(&server);
	start_listening(&server);
	printf("qualifier %llu\n", (unsigned long long)server.qualifier);
	for (;;) {
		DAT_CR_HANDLE request;

		fflush(stdout);
		OK(dat_cr_query(request = next_request(), DAT_CR_FIELD_ALL, &param));
		printf("request '%.*s'", param.private_data_size, (char *)param.private_data);
		if (param.private_data_size == 4 && !memcmp(param.private_data, "stop", 4))
			return;
		OK(dat_cr_accept(request, new_ep(&server, NULL), 2, "ok"));
		do {
			OK(dat_evd_wait(server.connections, PATIENCE, 1, &event, &more));
			printf(" %#x", event.event_number);
		} while (event.event_number == DAT_CONNECTION_EVENT_ESTABLISHED);
		putchar('\n');
	}
}

static void no_descriptor_is_left(void)
{
	struct rlimit before;
	DAT_EP_HANDLE second;

	join();
	exchange(client.ep, server.ep);
	second = new_ep(&client, NULL);
	CHECK(!getrlimit(RLIMIT_NOFILE, &before));
	CHECK(!setrlimit(RLIMIT_NOFILE, &(struct rlimit){ 3, before.rlim_max }));
	GIVES(dat_ep_connect(second, (DAT_IA_ADDRESS_PTR)&server.address, server.qualifier,
			     PATIENCE, 0, NULL, DAT_QOS_BEST_EFFORT, DAT_CONNECT_DEFAULT_FLAG),
	      INSUFFICIENT_RESOURCES);
	CHECK(!setrlimit(RLIMIT_NOFILE, &before));
	exchange(client.ep, server.ep);
	connect_eps(second, new_ep(&server, NULL));
}

/* The client's proxy is stopped, so the send completes but stays in its buffer. */
static void eager_sends_are_overtaken(void)
{
	pid_t proxy = (pid_t)strtol(getenv("CLIENTS_PROXY_PID") ?: "0", NULL, 10);

	CHECK(proxy > 0);
	open_side(&client);
	setenv("DAPL_MCM_MODE", "hst", 1);
	open_side(&server);
	start_listening(&server);
	OK(dat_ep_post_recv(server.ep, 1, LOCAL(server, 0, 8), COOKIE(1), 0));
	connect_eps(client.ep, server.ep);
	CHECK(!kill(proxy, SIGSTOP));
	CHECK(stays_empty(client.requests));
	OK(dat_ep_post_send(client.ep, 1, LOCAL(client, 0, 8), COOKIE(2), 0));
	COMPLETES(client.requests, 2, SUCCESS);
	OK(dat_ep_disconnect(server.ep, DAT_CLOSE_GRACEFUL_FLAG));
	COMPLETES(server.receives, 1, ERR_FLUSHED);
	CHECK(!kill(proxy, SIGCONT));
	EXPECT(client.connections, CONNECTION_EVENT_BROKEN);
}

static void a_send_cannot_invalidate(void)
{
	join();
	GIVES(dat_ep_post_send_with_invalidate(client.ep, 1, LOCAL(client, 0, 8), COOKIE(1), 0,
					       DAT_TRUE, server.remote_key),
	      MODEL_NOT_SUPPORTED);
	exchange(client.ep, server.ep);
}

static DAT_UINT32 major_version_of(DAT_IA_HANDLE ia)
{
	DAT_PROVIDER_ATTR attr;

	OK(dat_ia_query(ia, NULL, 0, NULL, DAT_PROVIDER_FIELD_ALL, &attr));
	return attr.dapl_version_major;
}

/* dat.conf has the name twice, for DAT 1.2 and for 2.0. */
static void one_name_in_two_versions(void)
{
	DAT_EVD_HANDLE async = DAT_HANDLE_NULL;
	DAT_IA_HANDLE old;

	OK(dat_ia_openv((DAT_NAME_PTR)adapter, 1, &async, &old, 1, 2, DAT_FALSE));
	open_side(&client);
	CHECK(major_version_of(old) == 1 && major_version_of(client.ia) == 2);
	OK(dat_ia_close(old, DAT_CLOSE_ABRUPT_FLAG));
	CHECK(major_version_of(client.ia) == 2);
}

static sem_t thread_is_held, thread_may_go;

static void hold_the_thread(UNUSED void *data, UNUSED DAT_EVD_HANDLE evd)
{
	sem_post(&thread_is_held);
	CHECK(!sem_wait(&thread_may_go));
}

/* An agent keeps the client's thread from its socket until both messages are there. */
static void a_goodbye_comes_with_the_reply(void)
{
	DAT_EVD_HANDLE software;
	DAT_CR_HANDLE request;
	DAT_CNO_HANDLE cno;

	sem_init(&thread_is_held, 0, 0);
	sem_init(&thread_may_go, 0, 0);
	open_both();
	ask(client.ep, NULL);
	request = next_request();
	OK(dat_cno_create(client.ia, (DAT_OS_WAIT_PROXY_AGENT){ NULL, hold_the_thread }, &cno));
	OK(dat_evd_create(client.ia, 1, cno, DAT_EVD_SOFTWARE_FLAG, &software));
	OK(dat_evd_post_se(software, &(DAT_EVENT){ .event_number = DAT_SOFTWARE_EVENT }));
	CHECK(!sem_wait(&thread_is_held));
	OK(dat_cr_accept(request, server.ep, 0, NULL));
	OK(dat_ep_disconnect(server.ep, DAT_CLOSE_ABRUPT_FLAG));
	sem_post(&thread_may_go);
	EXPECT(client.connections, CONNECTION_EVENT_ESTABLISHED);
	EXPECT(client.connections, CONNECTION_EVENT_DISCONNECTED);
}

const struct test_case special_cases[] = {
	CASE(a_send_cannot_invalidate),
	CASE(one_name_in_two_versions),
	CASE(a_goodbye_comes_with_the_reply),
	CASE(no_descriptor_is_left),
	CASE(eager_sends_are_overtaken),
	CASE(a_thousand_opens),
	CASE(too_little_locked_memory),
	CASE(the_log_changes_between_opens),
	CASE(report_requests),
	{ 0 },
};
