/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The data path: commands go to the adapter, and its completions to the client. */
#include "base/clock.h"
#include "proxy/client.h"

enum {
	/* A turn ends at either, so that a busy client cannot hold up the others. */
	TURN_COMMANDS = 32,
	TURN_BYTES = 256 << 10,
	BATCH = 32,
};

/* What a wr_id holds. */
union tag {
	uint64_t id;
	struct {
		uint32_t call;
		unsigned work : 4;
		unsigned payload : 28;
	};
};

static int post_send(struct proxy_connection *connection, const struct mix_command *command,
		     union tag tag, struct ibv_sge *piece)
{
	bool is_frame = command->work == MIX_SEND;
	struct ibv_send_wr *bad, request = {
		.sg_list = piece,
		.num_sge = 1,
		.opcode = is_frame ? IBV_WR_SEND : IBV_WR_RDMA_WRITE,
		.send_flags =
			piece->length <= connection->channels.inline_bytes ? IBV_SEND_INLINE : 0,
		.wr.rdma = { command->address, command->key },
	};

	if (!connection->connected || connection->sending == connection->window.send_slots)
		return -EPROTO;
	tag.payload = piece->length - (is_frame ? MIX_FRAME_HEADER : 0);
	request.wr_id = tag.id;
	connection->sending++;
	return ibv_post_send(connection->channels.send, &request, &bad) ? -EIO : 0;
}

int proxy_post(struct proxy_connection *connection, const struct mix_command *command)
{
	union tag tag = { .call = connection->call, .work = command->work };
	struct ibv_sge piece;
	struct ibv_recv_wr *bad, request = { tag.id, NULL, &piece, 1 };
	size_t offset;

	if (!connection->buffer ||
	    !mix_command_locate(command, &connection->window, &offset, &piece.length))
		return -EPROTO;
	piece.addr = (uintptr_t)connection->buffer + offset;
	piece.lkey = connection->mr->lkey;
	if (command->work != MIX_RECEIVE)
		return post_send(connection, command, tag, &piece);
	if (connection->receiving == connection->window.receive_slots)
		return -EPROTO;
	connection->receiving++;
	return ibv_post_recv(connection->channels.receive, &request, &bad) ? -EIO : 0;
}

static void report(struct proxy_client *client, const struct mix_completion *completion)
{
	if (!mix_ring_put(&client->rings.completions, completion, sizeof(*completion)))
		proxy_client_expel(client, "its ring of completions has overflowed");
}

void proxy_client_notify(struct proxy_client *client)
{
	mix_ring_publish(&client->rings.completions);
	client->proxy->bells_rung +=
		mix_bell_ring(client->bell, &client->rings.board->client_asleep);
}

static bool take_commands(struct proxy_client *client)
{
	struct mix_command command;
	unsigned count = 0;
	int rc = 0;

	for (uint64_t bytes = 0; rc >= 0 && count < TURN_COMMANDS && bytes < TURN_BYTES; count++) {
		struct proxy_connection *connection;

		rc = mix_ring_take(&client->rings.commands, &command, sizeof(command));
		if (rc <= 0)
			break;
		/* A last word, which comes by the socket, may overtake a connection's commands. */
		connection = map_get_pointer(&client->connections, command.call);
		rc = connection ? proxy_post(connection, &command) : 0;
		bytes += connection ? command.length : 0;
		if (rc == -EIO) {
			report(client, &(struct mix_completion){ command.call, command.work,
								 IBV_WC_LOC_QP_OP_ERR, 0, 0 });
			proxy_client_notify(client);
			rc = 0;
		}
	}
	if (rc < 0)
		proxy_client_expel(client, "its ring holds a command that cannot be");
	return count;
}

static void count_payload(struct proxy_connection *connection, bool inward, uint32_t bytes)
{
	struct proxy_traffic *totals[] = { &connection->traffic, &connection->client->traffic,
					   &connection->client->proxy->traffic };

	for (size_t index = 0; bytes && index < ARRAY_SIZE(totals); index++) {
		*(inward ? &totals[index]->bytes_in : &totals[index]->bytes_out) += bytes;
		++*(inward ? &totals[index]->segments_in : &totals[index]->segments_out);
	}
}

static void complete(struct proxy_client *client, const struct ibv_wc *done)
{
	union tag tag = { done->wr_id };
	struct proxy_connection *connection = map_get_pointer(&client->connections, tag.call);
	bool inward = tag.work == MIX_RECEIVE;
	uint32_t length = inward && !done->status ? done->byte_len : 0;

	if (!connection)
		return;
	--*(inward ? &connection->receiving : &connection->sending);
	if (!done->status)
		count_payload(connection, inward,
			      inward ? length - MIN(length, MIX_FRAME_HEADER) : tag.payload);
	report(client, &(struct mix_completion){ tag.call, tag.work, done->status, length, 0 });
}

static bool take_completions(struct proxy_client *client)
{
	struct ibv_wc completions[BATCH];
	int count = ibv_poll_cq(client->cq, BATCH, completions);

	for (int index = 0; index < count; index++)
		complete(client, &completions[index]);
	if (count > 0)
		proxy_client_notify(client);
	return count > 0;
}

bool proxy_pump(struct proxy_client *client)
{
	bool commanded;

	if (!list_empty(&client->doomed))
		return false;
	commanded = take_commands(client);
	return take_completions(client) || commanded;
}

void proxy_pump_dry(struct proxy_client *client)
{
	struct mix_ring *ring = &client->rings.commands;
	uint32_t start = ring->position,
		 waiting = MIN(ring->marks->written - start, ring->capacity);

	while (ring->position - start < waiting && proxy_pump(client))
		;
	while (take_completions(client))
		;
}

void proxy_client_wake(struct proxy_client *client)
{
	client->active_ns = clock_now_ns();
	if (!list_empty(&client->awake))
		return;
	list_append(&client->proxy->awake, &client->awake);
	atomic_store(&client->rings.board->proxy_asleep, 0);
}

static void put_to_sleep(struct proxy_client *client)
{
	if (!client->armed)
		client->armed = !ibv_req_notify_cq(client->cq, 0);
	atomic_store(&client->rings.board->proxy_asleep, 1);
	atomic_thread_fence(memory_order_seq_cst);
	list_remove(&client->awake);
	if (proxy_pump(client))
		proxy_client_wake(client);
}

bool proxy_pump_all(struct proxy *proxy, uint64_t now_ns)
{
	const struct proxy_config *config = proxy->config;
	bool worked = false;

	list_for_each_safe (struct proxy_client, client, &proxy->awake, awake) {
		if (proxy_pump(client)) {
			worked = true;
			client->active_ns = now_ns;
		} else if (!config->always_poll &&
			   now_ns >= client->active_ns + config->spin_us * NS_PER_US) {
			put_to_sleep(client);
		}
	}
	return worked;
}
