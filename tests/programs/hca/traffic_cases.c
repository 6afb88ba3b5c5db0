/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* What programs and their sandboxes really do, while data moves between processes. */
#include "traffic.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <signal.h>
#include <stddef.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
	PORT = 7000,
	THREADS = 8,
	PROCESSES = 64,
};

/* Forks, and returns once the child listens. It runs `prepare` first, which may be NULL. */
static pid_t start_server(uint16_t port, void (*prepare)(void), void (*serve)(struct link *link))
{
	struct rdma_cm_id *listener;
	int ready[2];
	pid_t child;
	char byte;

	CHECK(!pipe(ready));
	child = fork();
	if (child) {
		CHECK(child > 0 && !close(ready[1]) && read(ready[0], &byte, 1) == 1);
		close(ready[0]);
		return child;
	}
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	if (prepare)
		prepare();
	listener = listen_at(RDMA_PS_TCP, port, 1);
	CHECK(write(ready[1], "", 1) == 1);
	serve(link_accept(listener));
	_exit(0);
}

static void exercise_and_finish(struct link *link, pid_t server)
{
	link_exercise(link, 4);
	link_finish(link);
	reap(server);
}

static void data_arrives(void)
{
	pid_t server = start_server(PORT, NULL, link_serve);

	exercise_and_finish(link_dial(PORT), server);
}

/* As a container's profile does, for every thread. */
static void refuse_cross_memory_calls(void)
{
	struct sock_filter steps[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ, SYS_process_vm_readv, 3, 0),
		BPF_JUMP(BPF_JMP | BPF_JEQ, SYS_process_vm_writev, 2, 0),
		BPF_JUMP(BPF_JMP | BPF_JEQ, SYS_pidfd_getfd, 1, 0),
		BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW),
		BPF_STMT(BPF_RET, SECCOMP_RET_ERRNO | EPERM),
	};

	CHECK(!prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0));
	CHECK(!syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_TSYNC,
		       &(struct sock_fprog){ sizeof(steps) / sizeof(*steps), steps }));
	CHECK_FAILS(process_vm_readv(getpid(), NULL, 0, NULL, 0, 0), EPERM);
}

static void seccomp_on_both_ends(void)
{
	refuse_cross_memory_calls();
	data_arrives();
}

static void seccomp_on_one_end(void)
{
	pid_t server = start_server(PORT, refuse_cross_memory_calls, link_serve);

	exercise_and_finish(link_dial(PORT), server);
}

static void seccomp_in_mid_transfer(void)
{
	pid_t server = start_server(PORT, NULL, link_serve);
	struct link *link = link_dial(PORT);

	link_exercise(link, 1);
	refuse_cross_memory_calls();
	exercise_and_finish(link, server);
}

static void forbid_dumps(void)
{
	CHECK(!prctl(PR_SET_DUMPABLE, 0));
}

static void a_peer_that_cannot_be_dumped(void)
{
	pid_t server = start_server(PORT, forbid_dumps, link_serve);

	exercise_and_finish(link_dial(PORT), server);
}

static void dumps_forbidden_in_mid_transfer(void)
{
	pid_t server = start_server(PORT, NULL, link_serve);
	struct link *link = link_dial(PORT);

	link_exercise(link, 1);
	forbid_dumps();
	exercise_and_finish(link, server);
}

static void expect_loss_of_peer(struct link *link)
{
	CHECK(link_try(link, IBV_WR_RDMA_WRITE, LARGE) == IBV_WC_RETRY_EXC_ERR);
	CHECK(link_receive(link).status == IBV_WC_WR_FLUSH_ERR);
	expect(link->id->channel, RDMA_CM_EVENT_DISCONNECTED);
}

static void a_killed_peer_gives_errors_and_a_disconnect(void)
{
	pid_t server = start_server(PORT, NULL, link_serve);
	struct link *link = link_dial(PORT);

	link_exercise(link, 1);
	CHECK(!kill(server, SIGKILL) && waitpid(server, NULL, 0) == server);
	expect_loss_of_peer(link);
	data_arrives();
}

static void leave_an_orphan(struct link *link)
{
	pid_t client = getppid();

	if (!fork()) {
		rdma_destroy_event_channel(link->id->channel);
		while (!kill(client, 0))
			usleep(10000);
		_exit(0);
	}
	link_serve(link);
}

static void a_killed_peers_child_does_not_keep_it_alive(void)
{
	pid_t server = start_server(PORT, NULL, leave_an_orphan);
	struct link *link = link_dial(PORT);

	link_exercise(link, 1);
	CHECK(!kill(server, SIGKILL) && waitpid(server, NULL, 0) == server);
	expect_loss_of_peer(link);
}

static void exec_on_request(struct link *link)
{
	link_receive(link);
	execlp("sleep", "sleep", "60", NULL);
}

static void a_peer_that_execs_is_gone(void)
{
	pid_t server = start_server(PORT, NULL, exec_on_request);
	struct link *link = link_dial(PORT);

	link_try(link, IBV_WR_SEND, 0);
	expect(link->id->channel, RDMA_CM_EVENT_DISCONNECTED);
	CHECK(link_try(link, IBV_WR_RDMA_WRITE, LARGE) != IBV_WC_SUCCESS);
	kill(server, SIGKILL);
}

static void children_leave_a_connection_alone(void)
{
	pid_t server = start_server(PORT, NULL, link_serve), child;
	struct link *link = link_dial(PORT);

	link_exercise(link, 1);
	CHECK(!system("true")); /* NOLINT(cert-env33-c): the point of the case */
	link_exercise(link, 1);
	child = fork();
	if (!child) {
		closefrom(STDERR_FILENO + 1);
		exit(0);
	}
	reap(child);
	exercise_and_finish(link, server);
}

/* librdmacm keeps one context for each adapter, so the child uses its parent's. */
static void a_child_makes_connections_of_its_own(void)
{
	pid_t first = start_server(PORT, NULL, link_serve), second;
	struct link *link = link_dial(PORT);

	link_exercise(link, 1);
	second = start_server(PORT + 1, NULL, link_serve);
	exercise_and_finish(link_dial(PORT + 1), second);
	exercise_and_finish(link, first);
}

static void a_completion_channel_can_be_duplicated(void)
{
	pid_t server = start_server(PORT, NULL, link_serve);
	struct link *link = link_dial(PORT);
	int *descriptors[] = { &link->id->recv_cq_channel->fd, &link->id->send_cq_channel->fd,
			       &link->id->verbs->cmd_fd, &link->id->verbs->async_fd };

	for (size_t i = 0; i < sizeof(descriptors) / sizeof(*descriptors); i++) {
		int copy = dup(*descriptors[i]);

		CHECK(copy >= 0 && dup2(STDIN_FILENO, *descriptors[i]) >= 0);
		*descriptors[i] = copy;
	}
	exercise_and_finish(link, server);
}

static void *dial_and_exercise(void *port)
{
	struct link *link = link_dial(*(uint16_t *)port);

	link_exercise(link, 4);
	link_finish(link);
	return NULL;
}

static void threads_each_drive_a_connection(void)
{
	pthread_t threads[THREADS];
	uint16_t ports[THREADS];
	pid_t servers[THREADS];

	for (int i = 0; i < THREADS; i++) {
		ports[i] = (uint16_t)(PORT + i);
		servers[i] = start_server(ports[i], NULL, link_serve);
	}
	for (int i = 0; i < THREADS; i++)
		CHECK(!pthread_create(&threads[i], NULL, dial_and_exercise, &ports[i]));
	for (int i = 0; i < THREADS; i++) {
		pthread_join(threads[i], NULL);
		reap(servers[i]);
	}
}

static void ignore(int number)
{
	(void)number;
}

static void signals_do_not_disturb_a_transfer(void)
{
	const struct itimerval often = { { .tv_usec = 200 }, { .tv_usec = 200 } };
	pid_t server = start_server(PORT, NULL, link_serve);
	struct link *link;

	sigaction(SIGALRM, &(struct sigaction){ .sa_handler = ignore }, NULL);
	setitimer(ITIMER_REAL, &often, NULL);
	link = link_dial(PORT);
	link_exercise(link, 50);
	setitimer(ITIMER_REAL, &(struct itimerval){ 0 }, NULL);
	exercise_and_finish(link, server);
}

static void no_thread_of_the_library_takes_a_signal(void)
{
	pid_t server = start_server(PORT, NULL, link_serve);
	struct link *link = link_dial(PORT);
	sigset_t held;
	int taken;

	link_exercise(link, 1);
	sigemptyset(&held);
	sigaddset(&held, SIGTERM);
	CHECK(!sigprocmask(SIG_BLOCK, &held, NULL) && !kill(getpid(), SIGTERM));
	link_exercise(link, 1);
	CHECK(!sigwait(&held, &taken) && taken == SIGTERM);
	exercise_and_finish(link, server);
}

static void many_processes_at_once(void)
{
	pid_t children[PROCESSES];
	int gate[2];
	char byte;

	for (int i = 0; i < PROCESSES / 2; i++)
		children[i] = start_server((uint16_t)(PORT + i), NULL, link_serve);
	CHECK(!pipe(gate));
	for (int i = 0; i < PROCESSES / 2; i++) {
		children[PROCESSES / 2 + i] = fork();
		if (!children[PROCESSES / 2 + i]) {
			CHECK(!close(gate[1]) && !read(gate[0], &byte, 1));
			dial_and_exercise(&(uint16_t){ (uint16_t)(PORT + i) });
			_exit(0);
		}
	}
	close(gate[1]);
	for (int i = 0; i < PROCESSES; i++)
		reap(children[i]);
}

const struct test_case cases[] = {
	CASE(data_arrives),
	CASE(seccomp_on_both_ends),
	CASE(seccomp_on_one_end),
	CASE(seccomp_in_mid_transfer),
	CASE(a_peer_that_cannot_be_dumped),
	CASE(dumps_forbidden_in_mid_transfer),
	CASE(a_killed_peer_gives_errors_and_a_disconnect),
	CASE(a_killed_peers_child_does_not_keep_it_alive),
	CASE(a_peer_that_execs_is_gone),
	CASE(children_leave_a_connection_alone),
	CASE(a_child_makes_connections_of_its_own),
	CASE(a_completion_channel_can_be_duplicated),
	CASE(threads_each_drive_a_connection),
	CASE(signals_do_not_disturb_a_transfer),
	CASE(no_thread_of_the_library_takes_a_signal),
	CASE(many_processes_at_once),
	{ NULL, NULL },
};
