// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Runs one case, and gives it its tools. */

#define pr_fmt(fmt) KBUILD_MODNAME ": " fmt

#include <linux/slab.h>

#include "rig.h"

#define QLEN	256

bool rig_equal(struct rig *rig, u64 got, u64 wanted, const char *what, const char *file, int line)
{
	if (got != wanted && atomic_inc_return(&rig->failures) <= 10)
		pr_err("%s:%d: %s is %#llx, not %#llx\n", kbasename(file), line, what, got, wanted);
	return got == wanted;
}

bool rig_pause(struct rig *rig, unsigned long start)
{
	usleep_range(1000, 2000);
	return !atomic_read(&rig->failures) && TRUE(time_before(jiffies, start + PATIENCE));
}

void await_count(struct rig *rig, atomic_t *counter, int count)
{
	unsigned long start = jiffies;

	while (atomic_read(counter) < count && rig_pause(rig, start))
		;
	EQUAL(atomic_read(counter), count);
}

struct dat_event await(struct rig *rig, struct dat_evd *evd, enum dat_event_number number)
{
	unsigned long start = jiffies;
	struct dat_event event = { };

	while (dat_evd_dequeue(evd, &event) && rig_pause(rig, start))
		;
	if (!EQUAL(event.event_number, number) || !TRUE(event.evd_handle == evd))
		memset(&event, 0, sizeof(event));
	return event;
}

struct dat_cr *await_request(struct rig *rig, struct dat_evd *evd)
{
	struct dat_event event = await(rig, evd, DAT_CONNECTION_REQUEST_EVENT);

	return event.event_data.cr_arrival_event_data.cr_handle;
}

u64 await_dto(struct rig *rig, struct dat_evd *evd, u64 id, enum dat_dto_completion_status status)
{
	struct dat_event event = await(rig, evd, DAT_DTO_COMPLETION_EVENT);
	struct dat_dto_completion_event_data *dto = &event.event_data.dto_completion_event_data;

	EQUAL(dto->user_cookie.as_64, id);
	if (!EQUAL(dto->status, status))
		pr_err("that was transfer %llu\n", id);
	return dto->transfered_length;
}

bool is_empty(struct dat_evd *evd)
{
	struct dat_event event;

	return DAT_GET_TYPE(dat_evd_dequeue(evd, &event)) == DAT_QUEUE_EMPTY;
}

enum dat_ep_state state_of(struct dat_ep *ep)
{
	enum dat_ep_state state = -1;

	dat_ep_get_status(ep, &state, NULL, NULL);
	return state;
}

struct dat_evd *new_evd(struct rig *rig, struct side *side, int qlen, enum dat_evd_flags flags)
{
	struct dat_evd *evd = NULL;

	OK(dat_evd_kcreate(side->ia, qlen, DAT_UPCALL_DISABLE, NULL, flags, &evd));
	return evd;
}

struct dat_ep *new_ep(struct rig *rig, struct side *side, const struct dat_ep_attr *attr)
{
	struct dat_ep *ep = NULL;

	OK(dat_ep_create(side->ia, side->pz, side->receives, side->requests, side->connections,
			 attr, &ep));
	return ep;
}

struct dat_psp *new_psp(struct rig *rig, u64 conn_qual, enum dat_psp_flags flags)
{
	struct dat_psp *psp = NULL;

	OK(dat_psp_create(rig->server.ia, conn_qual, rig->server.arrivals, flags, &psp));
	return psp;
}

u32 new_region(struct side *side, enum dat_mem_type type, union dat_region_description where,
	       u64 length, enum dat_mem_priv_flags privileges, struct region *region)
{
	memset(region, 0, sizeof(*region));
	return dat_lmr_kcreate(side->ia, type, where, length, side->pz, privileges,
			       DAT_MEM_OPTIMIZE_DONT_CARE, &region->lmr, &region->lmr_context,
			       &region->rmr_context, &region->size, &region->address);
}

u32 dial(struct rig *rig, struct dat_ep *ep, u64 conn_qual)
{
	return dat_ep_connect(ep, rig->server.attr.ia_address_ptr, conn_qual, DAT_TIMEOUT_INFINITE,
			      0, NULL, DAT_QOS_BEST_EFFORT, DAT_CONNECT_DEFAULT_FLAG);
}

void await_established(struct rig *rig)
{
	await(rig, rig->client.connections, DAT_CONNECTION_EVENT_ESTABLISHED);
	await(rig, rig->server.connections, DAT_CONNECTION_EVENT_ESTABLISHED);
}

void join(struct rig *rig, struct dat_ep *client, struct dat_ep *server)
{
	struct dat_psp *psp = new_psp(rig, QUALIFIER, DAT_PSP_CONSUMER_FLAG);

	OK(dial(rig, client, QUALIFIER));
	OK(dat_cr_accept(await_request(rig, rig->server.arrivals), server, 0, NULL));
	await_established(rig);
	OK(dat_psp_free(psp));
}

void join_sides(struct rig *rig)
{
	join(rig, rig->client.ep, rig->server.ep);
}

void fill_pattern(u8 *bytes, size_t size, u8 seed)
{
	while (size--)
		bytes[size] = size % 251 + seed;
}

bool has_pattern(const u8 *bytes, size_t size, u8 seed)
{
	while (size--)
		if (bytes[size] != (u8)(size % 251 + seed))
			return false;
	return true;
}

u32 post_send(struct side *side, u64 offset, u64 length, u64 id)
{
	struct dat_lmr_triplet iov = local(&side->region, offset, length);

	return dat_ep_post_send(side->ep, 1, &iov, cookie(id), 0);
}

u32 post_recv(struct side *side, u64 offset, u64 length, u64 id)
{
	struct dat_lmr_triplet iov = local(&side->region, offset, length);

	return dat_ep_post_recv(side->ep, 1, &iov, cookie(id), 0);
}

u32 post_write(struct side *side, u64 offset, struct dat_rmr_triplet to, u64 id)
{
	struct dat_lmr_triplet iov = local(&side->region, offset, to.segment_length);

	return dat_ep_post_rdma_write(side->ep, 1, &iov, cookie(id), &to, 0);
}

u32 post_read(struct side *side, u64 offset, struct dat_rmr_triplet from, u64 id)
{
	struct dat_lmr_triplet iov = local(&side->region, offset, from.segment_length);

	return dat_ep_post_rdma_read(side->ep, 1, &iov, cookie(id), &from, 0);
}

void expect_traffic(struct rig *rig)
{
	fill_pattern(rig->client.memory, 100, 77);
	memset(rig->server.memory, 0, 100);
	OK(post_recv(&rig->server, 0, 200, 901));
	OK(post_send(&rig->client, 0, 100, 902));
	EQUAL(await_dto(rig, rig->server.receives, 901, DAT_DTO_SUCCESS), 100);
	await_dto(rig, rig->client.requests, 902, DAT_DTO_SUCCESS);
	TRUE(has_pattern(rig->server.memory, 100, 77));
}

static void side_open(struct rig *rig, struct side *side)
{
	side->memory = kzalloc(SIDE_SIZE, GFP_KERNEL);
	if (!TRUE(side->memory) || !OK(dat_ia_open(rig->adapter, 8, &side->async, &side->ia)))
		return;
	OK(dat_ia_query(side->ia, NULL, DAT_IA_FIELD_ALL, &side->attr, 0, NULL));
	OK(dat_pz_create(side->ia, &side->pz));
	side->receives = new_evd(rig, side, QLEN, DAT_EVD_DTO_FLAG);
	side->requests = new_evd(rig, side, QLEN, DAT_EVD_DTO_FLAG);
	side->connections = new_evd(rig, side, QLEN, DAT_EVD_CONNECTION_FLAG);
	side->arrivals = new_evd(rig, side, QLEN, DAT_EVD_CR_FLAG);
	side->ep = new_ep(rig, side, NULL);
	OK(new_region(side, DAT_MEM_TYPE_VIRTUAL, at_va(side->memory), SIDE_SIZE,
		      DAT_MEM_PRIV_ALL_FLAG, &side->region));
}

static void side_close(struct rig *rig, struct side *side)
{
	if (side->ia)
		OK(dat_ia_close(side->ia, DAT_CLOSE_ABRUPT_FLAG));
	kfree(side->memory);
}

static const struct test_case *find_case(const char *name)
{
	static const struct test_case * const lists[] = {
		object_cases, upcall_cases, connection_cases, transfer_cases, memory_cases,
		fault_cases,
	};
	const struct test_case *each;
	int i;

	for (i = 0; i < ARRAY_SIZE(lists); i++)
		for (each = lists[i]; each->name; each++)
			if (!strcmp(each->name, name))
				return each;
	return NULL;
}

int run_case(const char *adapter, const char *name)
{
	const struct test_case *chosen = find_case(name);
	struct rig *rig;
	int failures;

	if (!chosen)
		return -ENOENT;
	rig = kzalloc(sizeof(*rig), GFP_KERNEL);
	if (!rig)
		return -ENOMEM;
	rig->adapter = adapter;
	side_open(rig, &rig->client);
	side_open(rig, &rig->server);
	if (!atomic_read(&rig->failures))
		chosen->run(rig);
	side_close(rig, &rig->client);
	side_close(rig, &rig->server);
	failures = atomic_read(&rig->failures);
	kfree(rig);

	pr_info("%s: %s\n", name, failures ? "failed" : "passed");
	return failures ? -EIO : 0;
}
