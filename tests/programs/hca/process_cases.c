/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* What programs really do to their descriptors, threads and signals, around a live adapter. */
#include "cases.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <unistd.h>

#define DEVICE "/dev/infiniband/rdma_cm"

enum {
	PORT = 7000
};

static bool is_device(int fd)
{
	struct stat status;

	return !fstat(fd, &status) && S_ISCHR(status.st_mode);
}

static void connect_once(void)
{
	struct rdma_cm_id *listener = listen_at(RDMA_PS_TCP, 0, 1), *client = new_id(RDMA_PS_TCP);
	struct rdma_event_channel *channels[] = { listener->channel, client->channel };
	struct rdma_cm_id *server = connect_to(client, listener);

	CHECK(!rdma_destroy_id(client));
	expect(server->channel, RDMA_CM_EVENT_DISCONNECTED);
	CHECK(!rdma_destroy_id(server) && !rdma_destroy_id(listener));
	rdma_destroy_event_channel(channels[0]);
	rdma_destroy_event_channel(channels[1]);
}

static bool port_is_free(void)
{
	struct rdma_cm_id *id = new_id(RDMA_PS_TCP);
	bool free = !rdma_bind_addr(id, own_address(PORT));

	rdma_destroy_id(id);
	return free;
}

static void duplicates_keep_a_file_open(void)
{
	struct rdma_cm_id *listener = listen_at(RDMA_PS_TCP, PORT, 1);
	int *fd = &listener->channel->fd;

	for (int way = 0; way < 4; way++) {
		int copy = way == 0   ? dup(*fd)
			   : way == 1 ? dup2(*fd, 100)
			   : way == 2 ? dup3(*fd, 101, O_CLOEXEC)
				      : fcntl(*fd, F_DUPFD_CLOEXEC, 200);

		CHECK(!close(*fd) && !is_device(*fd));
		*fd = copy;
		CHECK(is_device(copy));
		connect_to(new_id(RDMA_PS_TCP), listener);
	}
	CHECK(!port_is_free());
	close(*fd);
	CHECK(port_is_free());
}

static void a_closed_number_is_ordinary_again(void)
{
	for (int way = 0; way < 5; way++) {
		int ends[2], fd;
		char byte;

		CHECK(!pipe(ends));
		fd = open(DEVICE, O_RDWR);
		CHECK(is_device(fd));
		if (way == 0)
			fclose(fdopen(fd, "r+"));
		if (way == 1)
			close_range((unsigned)fd, (unsigned)fd, 0);
		if (way == 2)
			syscall(SYS_close, fd);
		if (way == 3)
			closefrom(fd);
		CHECK((way == 4 ? dup2(ends[1], fd) : syscall(SYS_dup, ends[1])) == fd);
		CHECK(write(fd, "x", 1) == 1 && read(ends[0], &byte, 1) == 1);
	}
}

static void closing_everything_spares_the_library(void)
{
	int null;

	CHECK(is_device(open(DEVICE, O_RDWR)));
	for (int fd = 3; fd < 1024; fd++)
		close(fd);
	closefrom(3);
	syscall(SYS_close_range, 3, ~0U, 0);
	null = open("/dev/null", O_RDWR);
	CHECK(null == 3);
	for (int fd = 4; fd < 900; fd++)
		CHECK(dup2(null, fd) == fd);
	closefrom(3);
	connect_once();
}

static void a_child_shares_its_parents_channel(void)
{
	struct rdma_cm_id *listener = listen_at(RDMA_PS_TCP, PORT, 1),
			  *client = new_id(RDMA_PS_TCP);
	pid_t child;

	CHECK(!rdma_connect(route_to(client, own_address(PORT)), parameters(NULL)));
	child = fork();
	if (!child) {
		struct rdma_cm_id *id =
			expect(listener->channel, RDMA_CM_EVENT_CONNECT_REQUEST)->id;

		_exit(rdma_accept(id, parameters(NULL)));
	}
	reap(child);
	expect(client->channel, RDMA_CM_EVENT_CONNECT_RESPONSE);
	CHECK(!port_is_free());
}

static void a_vfork_child_leaves_our_files_alone(void)
{
	struct rdma_cm_id *listener = listen_at(RDMA_PS_TCP, PORT, 1);
	pid_t child = vfork(); /* NOLINT: the point of the case */

	if (!child) {
		dup2(STDERR_FILENO, listener->channel->fd); /* NOLINT */
		closefrom(3);
		execlp("test", "test", "-c", DEVICE, NULL);
		_exit(1);
	}
	reap(child);
	connect_to(new_id(RDMA_PS_TCP), listener);
}

static void exec_frees_a_port(void)
{
	int ends[2];
	pid_t child;
	char byte;

	CHECK(!pipe(ends));
	child = fork();
	if (!child) {
		listen_at(RDMA_PS_TCP, PORT, 1);
		dup2(ends[1], STDOUT_FILENO);
		execlp("sh", "sh", "-c", "echo; exec sleep 60", NULL);
		_exit(1);
	}
	CHECK(read(ends[0], &byte, 1) == 1);
	CHECK(port_is_free());
	kill(child, SIGKILL);
}

static void *connect_often(void *unused)
{
	for (int i = 0; i < 20; i++)
		connect_once();
	return unused;
}

static void threads_connect_while_one_forks(void)
{
	pthread_t threads[4];

	connect_once();
	for (int i = 0; i < 4; i++)
		CHECK(!pthread_create(&threads[i], NULL, connect_often, NULL));
	for (int i = 0; i < 20; i++) {
		pid_t child = fork();

		if (!child)
			_exit(!is_device(open(DEVICE, O_RDWR)));
		reap(child);
	}
	for (int i = 0; i < 4; i++)
		pthread_join(threads[i], NULL);
}

static void *wait_for_ever(void *channel)
{
	expect(channel, RDMA_CM_EVENT_CONNECT_REQUEST);
	return NULL;
}

static void a_waiting_thread_can_be_cancelled(void)
{
	struct rdma_event_channel *channel = listen_at(RDMA_PS_TCP, PORT, 1)->channel;
	pthread_t thread;
	void *result;

	CHECK(!pthread_create(&thread, NULL, wait_for_ever, channel));
	connect_once();
	CHECK(!pthread_cancel(thread) && !pthread_join(thread, &result));
	CHECK(result == PTHREAD_CANCELED);
	rdma_destroy_event_channel(channel);
	CHECK(port_is_free());
}

static void use_library_in_handler(int number)
{
	int saved_errno = errno;
	struct stat status;

	CHECK(number == SIGALRM && !stat(DEVICE, &status));
	CHECK(!close(
		open("/sys/class/infiniband/weft0/ports/1/counters/port_xmit_data", O_RDONLY)));
	errno = saved_errno;
}

static void signals_interrupt_only_a_wait(void)
{
	const struct itimerval often = { { .tv_usec = 3000 }, { .tv_usec = 3000 } };
	struct rdma_cm_id *idle = listen_at(RDMA_PS_TCP, PORT, 1);
	struct rdma_cm_event *event;

	sigaction(SIGALRM, &(struct sigaction){ .sa_handler = use_library_in_handler }, NULL);
	setitimer(ITIMER_REAL, &often, NULL);
	CHECK_FAILS(rdma_get_cm_event(idle->channel, &event), EINTR);
	connect_often(NULL);
	setitimer(ITIMER_REAL, &(struct itimerval){ 0 }, NULL);
}

static void a_cleared_environment_keeps_the_host(void)
{
	clearenv();
	connect_once();
}

static bool found_before_constructors;

static void look_early(void)
{
	found_before_constructors = !access("/", F_OK) && !close(dup(STDIN_FILENO));
}
__attribute__((section(".preinit_array"), used)) static void (*early)(void) = look_early;

static void calls_work_before_constructors(void)
{
	CHECK(found_before_constructors);
	connect_once();
}

const struct test_case cases[] = {
	CASE(duplicates_keep_a_file_open),	     CASE(a_closed_number_is_ordinary_again),
	CASE(closing_everything_spares_the_library), CASE(a_child_shares_its_parents_channel),
	CASE(a_vfork_child_leaves_our_files_alone),  CASE(exec_frees_a_port),
	CASE(threads_connect_while_one_forks),	     CASE(a_waiting_thread_can_be_cancelled),
	CASE(signals_interrupt_only_a_wait),	     CASE(a_cleared_environment_keeps_the_host),
	CASE(calls_work_before_constructors),	     { NULL, NULL },
};
