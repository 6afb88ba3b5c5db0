/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Peers that stop, die or fork at the worst moment. */
#include "side.h"

#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>

static bool is_stopped(pid_t pid)
{
	char path[64], state = 0;
	FILE *file;

	snprintf(path, sizeof(path), "/proc/%d/stat", pid);
	CHECK((file = fopen(path, "r")) && fscanf(file, "%*s %*s %c", &state) == 1);
	fclose(file);
	return state == 'T';
}

static void stop_peer(void)
{
	CHECK(!kill(peer.pid, SIGSTOP));
	while (!is_stopped(peer.pid))
		usleep(100);
}

/* The harness takes this for a pass. */
static void await_death(void)
{
	puts("passed");
	meet();
	pause();
}

static void write_until_refused(uint32_t size)
{
	struct ibv_wc completion;

	memset(me.buffer, 1, size);
	do {
		post(IBV_WR_RDMA_WRITE, 0, size);
		while (!ibv_poll_cq(me.cq, 1, &completion))
			;
	} while (!completion.status);
	CHECK(completion.status == IBV_WC_REM_ACCESS_ERR ||
	      completion.status == IBV_WC_RETRY_EXC_ERR);
}

/* The writer is stopped in the middle of its work, and goes on only after losing its access. */
static void withdraw_from_stopped_writer(uint8_t *target, uint32_t size, bool by_error)
{
	join((struct options){ .timeout = 6 });
	for (int round = 0; round < 12; round++) {
		struct ibv_mr *region = offer(target, size, ALL_RIGHTS);

		if (active) {
			write_until_refused(size);
			meet();
		} else {
			for (int writes = 0; writes < 8 + round * 10; writes++) {
				__atomic_store_n(target + size - 1, 0, __ATOMIC_SEQ_CST);
				await_byte(target + size - 1);
			}
			stop_peer();
			if (by_error)
				set_state(IBV_QPS_ERR);
			else
				CHECK(!ibv_dereg_mr(region));
			memset(target, 0, size);
			CHECK(!kill(peer.pid, SIGCONT));
			meet();
			CHECK(is_zero(target, size));
		}
		set_state(IBV_QPS_RESET);
		bring_to(IBV_QPS_RTS);
	}
}

static uint8_t *memory(bool shared)
{
	int fd = shared ? memfd_create("region", 0) : -1;

	CHECK(!shared || !ftruncate(fd, MIB));
	return mmap(NULL, MIB, PROT_READ | PROT_WRITE,
		    shared ? MAP_SHARED : MAP_PRIVATE | MAP_ANONYMOUS, fd, 0);
}

static void deregister_private_memory(void)
{
	withdraw_from_stopped_writer(memory(false), 8000, false);
}

static void deregister_shared_memory(void)
{
	withdraw_from_stopped_writer(memory(true), MIB / 4, false);
}

static void close_a_queue_pair(void)
{
	withdraw_from_stopped_writer(memory(true), MIB / 4, true);
}

static void writer_killed(void)
{
	int writer;

	join((struct options){ 0 });
	if (active) {
		puts("passed");
		write_until_refused(MIB);
		pause();
	}
	writer = (int)syscall(SYS_pidfd_open, peer.pid, 0);
	await_byte(me.buffer + MIB - 1);
	CHECK(writer >= 0 && !kill(peer.pid, SIGKILL) && !ibv_dereg_mr(me.mr));
	memset(me.buffer, 0, MIB);
	CHECK(is_readable(writer, -1) && is_zero(me.buffer, MIB));
}

static void receiver_killed(void)
{
	join((struct options){ .timeout = 8 });
	if (!active)
		await_death();
	meet();
	stop_peer();
	for (size_t i = 0; i < 3; i++)
		post(IBV_WR_SEND, i, MIB);
	CHECK(!kill(peer.pid, SIGKILL));
	complete(IBV_WC_RETRY_EXC_ERR);
	complete(IBV_WC_WR_FLUSH_ERR);
	complete(IBV_WC_WR_FLUSH_ERR);
	expect_log("its process has ended");
}

/* An adapter would go on answering, so the time that a process is stopped must not count. */
static void receiver_stopped_for_long(void)
{
	join((struct options){ .timeout = 4 });
	post_receive(0, 8);
	meet();
	if (active) {
		stop_peer();
		post(IBV_WR_SEND, 0, 8);
		usleep(100000);
		CHECK(!kill(peer.pid, SIGCONT));
	}
	complete(IBV_WC_SUCCESS);
}

static void datagrams_to_a_stopped_receiver(void)
{
	join((struct options){ .type = IBV_QPT_UD });
	if (active) {
		stop_peer();
		for (int i = 0; i < 1000; i++) {
			post(IBV_WR_SEND, 0, 4096);
			complete(IBV_WC_SUCCESS);
		}
		CHECK(!kill(peer.pid, SIGCONT));
	}
	meet();
}

/* Both poll, so the receiver puts off its acknowledgement, and then never calls again. */
static void receiver_exits_at_once(void)
{
	join((struct options){ 0 });
	post_receive(0, 8);
	for (int i = 0; i < 1000; i++)
		CHECK(!has_completion());
	if (!active)
		puts("passed");
	meet();
	if (active)
		post(IBV_WR_SEND, 0, 8);
	complete(IBV_WC_SUCCESS);
	if (!active)
		_exit(0);
}

static void child_leaves_the_connection_alone(void)
{
	struct ibv_send_wr wr = { .opcode = IBV_WR_SEND };
	pid_t child;
	int status;

	join((struct options){ 0 });
	post_receive(0, 8);
	child = fork();
	if (!child) {
		CHECK(try_post(&wr) == EINVAL && !has_completion());
		CHECK(!ibv_destroy_qp(me.qp) && !ibv_dereg_mr(me.mr) &&
		      !ibv_close_device(me.context));
		/* It can have a queue pair of its own, here connected to itself. */
		set_up((struct options){ 0 });
		peer = own;
		bring_to(IBV_QPS_RTS);
		post(IBV_WR_ATOMIC_FETCH_AND_ADD, 0, 8);
		complete(IBV_WC_SUCCESS);
		_exit(0);
	}
	CHECK(waitpid(child, &status, 0) == child && !status);
	expect_log("was made before fork(), so only the parent can use it");
	meet();
	if (active) {
		fill(me.buffer, 100, 1);
		post(IBV_WR_RDMA_WRITE, 0, 100);
		complete(IBV_WC_SUCCESS);
	}
	meet();
	CHECK(holds(me.buffer, 100, 1));
}

/* It outlasts the adapter's look, once a second, at whether the program is still there. */
static void *pass_late(void *unused)
{
	usleep(1200000);
	puts("passed");
	return unused;
}

static void check_signals_arrive(void)
{
	sigset_t blocked;

	CHECK(!pthread_sigmask(SIG_BLOCK, NULL, &blocked) && !sigismember(&blocked, SIGTERM));
}

static void process_ends_with_its_last_thread(void)
{
	pthread_t thread;

	set_up((struct options){ 0 });
	CHECK(!atexit(check_signals_arrive) && !pthread_create(&thread, NULL, pass_late, NULL));
	pthread_exit(NULL);
}

const struct test_case cases[] = {
	CASE(deregister_private_memory),
	CASE(deregister_shared_memory),
	CASE(close_a_queue_pair),
	CASE(writer_killed),
	CASE(receiver_killed),
	CASE(receiver_stopped_for_long),
	CASE(datagrams_to_a_stopped_receiver),
	CASE(receiver_exits_at_once),
	CASE(child_leaves_the_connection_alone),
	CASE(process_ends_with_its_last_thread),
	{ NULL, NULL },
};
