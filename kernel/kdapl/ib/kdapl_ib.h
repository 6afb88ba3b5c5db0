/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * The provider for InfiniBand and RoCE. Functions need the adapter's mutex
 * unless they say otherwise; kdat_provider.h has the order of the locks.
 */
#ifndef _KDAPL_IB_H
#define _KDAPL_IB_H

#include <linux/cleanup.h>
#include <linux/workqueue.h>
#include <rdma/ib_cm.h>
#include <rdma/ib_verbs.h>
#include <rdma/rdma_cm.h>

#include <kdat_provider.h>

/* The segments of one transfer are built on the stack. */
#define KDAPL_MAX_IOV		16
/* What rdma_cm's own header leaves of a REQ. */
#define KDAPL_REQUEST_DATA_SIZE	56

union kdapl_address {
	struct sockaddr any;
	struct sockaddr_in v4;
	struct sockaddr_in6 v6;
};

struct kdapl_ia {
	struct dat_adapter base;
	struct ib_device *device;
	u32 port;
	u8 gid_index;
	bool software;		/* DMA addresses are kernel addresses */
	union kdapl_address address;
	struct ib_event_handler device_events;

	spinlock_t link_lock;	/* protects both lists, and the news in each link */
	struct list_head quiet_links;
	struct list_head raised_links;
	struct work_struct link_work;
};

struct kdapl_pz {
	struct dat_object obj;
	struct ib_pd *pd;
	u32 dma_lkey;
	struct kdapl_registrar *registrar;
};

struct kdapl_srq {
	struct dat_object obj;
	spinlock_t lock;	/* protects all that follows */
	struct ib_srq *srq;
	struct dat_srq_attr attr;
	int capacity;		/* of the device's queue, which never shrinks */
	int outstanding;
};

/* What may have happened to a link, in the order in which it is dealt with. */
enum kdapl_news {
	KDAPL_REQUESTED,
	KDAPL_ADDRESS_RESOLVED,
	KDAPL_ROUTE_RESOLVED,
	KDAPL_ESTABLISHED,
	KDAPL_FAULT,
	KDAPL_ENDED,
	KDAPL_DRAINED,
	KDAPL_TIMED_OUT,
};

/*
 * An rdma_cm ID. Its callbacks only leave news here for the adapter's worker,
 * so that they never wait for the mutex under which IDs are destroyed.
 */
struct kdapl_link {
	struct kdapl_ia *ia;
	struct rdma_cm_id *id;
	struct dat_object *owner;	/* an endpoint, request or service point, or none */
	void *listener;			/* the handle of a service point */
	struct delayed_work timer;
	struct completion last_wqe;

	struct list_head node;
	unsigned long news;
	/* From the peer, and valid once the news that brings them is raised. */
	enum dat_event_number ending;
	u8 reads_in, reads_out;
	u8 data_size;
	u8 data[IB_CM_REP_PRIVATE_DATA_SIZE];
};

struct kdapl_slot {
	union dat_context cookie;
	struct dat_object *region;	/* that this request fills or empties */
	u32 length;
	u8 flags;
	u8 segments;
};

/*
 * Each transfer that has not completed. The provider keeps this list itself
 * because receives are posted before there is a queue pair, and because a
 * device that is going away cannot be relied on to flush.
 */
struct kdapl_ring {
	struct kdapl_slot *slots;
	struct ib_sge *sges;	/* for receives: @width for each slot */
	u32 size, width;
	u32 head, tail;
};

struct kdapl_queue {
	struct kdapl_ep *ep;
	struct kdapl_ring ring;
	struct dat_object *evd;
	struct ib_cq *cq;
	struct work_struct work;
};

struct kdapl_ep {
	struct dat_object obj;
	union kdapl_address remote;
	u16 local_port, remote_port;
	/* Ours until the request is sent, and then the peer's. */
	u8 data_size;
	u8 data[IB_CM_REP_PRIVATE_DATA_SIZE];

	spinlock_t lock;	/* the data path takes it to read what follows */
	enum dat_ep_state state;
	struct dat_ep_attr attr;
	struct kdapl_pz *pz;
	struct kdapl_srq *srq;
	struct kdapl_link *link;
	struct ib_qp *qp;
	struct kdapl_queue recv, request;
	bool polling;		/* the workers may use the completion queues */
	bool may_read;
	bool faulted;
	bool released;
};

extern struct workqueue_struct *kdapl_wq;

static inline struct kdapl_ia *to_ia(struct dat_adapter *base)
{
	return container_of(base, struct kdapl_ia, base);
}

static inline struct kdapl_pz *to_pz(struct dat_object *obj)
{
	return container_of(obj, struct kdapl_pz, obj);
}

static inline struct kdapl_srq *to_srq(struct dat_object *obj)
{
	return container_of(obj, struct kdapl_srq, obj);
}

static inline struct kdapl_ep *to_ep(struct dat_object *obj)
{
	return container_of(obj, struct kdapl_ep, obj);
}

static inline u32 kdapl_ring_count(const struct kdapl_ring *ring)
{
	return ring->tail - ring->head;
}

/* Allocates a structure that starts with a dat_object. */
void *kdapl_object_new(struct dat_adapter *ia, size_t size, const struct dat_object_ops *ops);

/* Ends a constructor: gives the object a handle if @ret is DAT_SUCCESS, or destroys it. */
u32 kdapl_object_finish(struct dat_object *obj, enum dat_handle_type type, u32 ret,
			struct dat_object **result);

/* Must come between destroying a queue pair and destroying its completion queues. */
void kdapl_finish_notifications(struct kdapl_ia *ia);

/* zone.c */
u32 kdapl_pz_create(struct dat_adapter *ia, struct dat_object **result);
int kdapl_pz_register(struct kdapl_pz *pz, struct ib_mr *mr, int access);

/* region.c */
struct dat_object *kdapl_lmr_reserved(struct dat_adapter *ia);
u32 kdapl_lmr_create(struct dat_object *pz, struct dat_object *source, struct dat_lmr_param *param,
		     struct dat_object **result);
u32 kdapl_lmr_allocate(struct dat_object *pz, int max_pages, struct dat_object **result);
u32 kdapl_lmr_fill(struct dat_object *obj, struct dat_lmr_param *param, struct dat_object *ep,
		   const struct dat_dto *dto);
u32 kdapl_lmr_invalidate(struct dat_object *obj, struct dat_object *ep, const struct dat_dto *dto);
void kdapl_lmr_query(struct dat_object *obj, struct dat_lmr_param *param);
u32 kdapl_lmr_sync(struct dat_adapter *ia, const struct dat_lmr_triplet *segment);

/* Any context. A request on the region has completed, and the region may now be freed. */
void kdapl_lmr_settle(struct dat_object *obj, bool failed);

struct kdapl_iov {
	int count;
	u64 length;
	struct ib_sge sges[KDAPL_MAX_IOV];
};

/* Under RCU. Checks a transfer's segments against their regions. */
u32 kdapl_translate(struct kdapl_pz *pz, const struct dat_dto *dto, struct kdapl_iov *iov);

/* endpoint.c */
u32 kdapl_ep_create(struct dat_adapter *ia, struct dat_object *const uses[DAT_ROLES],
		    const struct dat_ep_attr *attr, struct dat_object **result);
u32 kdapl_ep_modify(struct dat_object *obj, struct dat_object *const uses[DAT_ROLES],
		    const struct dat_ep_attr *attr);
void kdapl_ep_query(struct dat_object *obj, struct dat_ep_param *param);
void kdapl_ep_status(struct dat_object *obj, struct dat_ep_status *status);
u32 kdapl_ep_reset(struct dat_object *obj);
void kdapl_ep_set_state(struct kdapl_ep *ep, enum dat_ep_state state);
u32 kdapl_ep_state_error(const struct kdapl_ep *ep);

/* transfer.c */
void kdapl_queue_init(struct kdapl_queue *queue, struct kdapl_ep *ep);
u32 kdapl_ep_post(struct dat_object *obj, const struct dat_dto *dto);
u32 kdapl_ep_post_region(struct kdapl_ep *ep, const struct dat_dto *dto, struct dat_object *region,
			 struct ib_send_wr *wr);
int kdapl_qp_create(struct kdapl_ep *ep);
void kdapl_qp_destroy(struct kdapl_ep *ep);

/* These two need the endpoint's spinlock as well. */
void kdapl_ep_start_polling(struct kdapl_ep *ep);
void kdapl_ep_flush(struct kdapl_ep *ep);

/* srq.c */
u32 kdapl_srq_create(struct dat_object *pz, const struct dat_srq_attr *attr,
		     struct dat_object **result);
void kdapl_srq_query(struct dat_object *obj, struct dat_srq_param *param);
u32 kdapl_srq_resize(struct dat_object *obj, int size);
u32 kdapl_srq_set_lw(struct dat_object *obj, int low_watermark);

/* Any context. */
u32 kdapl_srq_post(struct dat_object *obj, const struct dat_dto *dto);
void kdapl_srq_consumed(struct kdapl_srq *srq);

/* link.c */
void kdapl_links_init(struct kdapl_ia *ia);
void kdapl_links_destroy(struct kdapl_ia *ia);
u16 kdapl_port_of(u64 conn_qual);
u16 kdapl_address_split(union kdapl_address *address, const struct sockaddr_storage *from);
void kdapl_address_join(union kdapl_address *joined, const union kdapl_address *address, u16 port);

/* Bound to the adapter's address and @port, or to a free port. Returns an ERR_PTR on failure. */
struct kdapl_link *kdapl_link_create(struct kdapl_ia *ia, struct dat_object *owner, u16 port);
void kdapl_link_destroy(struct kdapl_link *link);

/* Any context. */
void kdapl_link_raise(struct kdapl_link *link, enum kdapl_news news);

/* connect.c */
u32 kdapl_ep_connect(struct dat_object *obj, const struct sockaddr *address, u64 conn_qual,
		     u32 timeout_us, struct dat_private_data data);
u32 kdapl_ep_disconnect(struct dat_object *obj, bool graceful);
u32 kdapl_ep_check_configured(const struct kdapl_ep *ep);
void kdapl_ep_news(struct kdapl_ep *ep, enum kdapl_news news);

/* Takes over the link. A failure is reported as an event. */
void kdapl_ep_accept(struct kdapl_ep *ep, struct kdapl_link *link, struct dat_private_data data);

/* Ends any connection, flushes all transfers, and reports @event unless it is 0. */
void kdapl_ep_close(struct kdapl_ep *ep, enum dat_event_number event);

/* listen.c */
u32 kdapl_sp_create(struct dat_object *evd, struct dat_object *ep, u64 conn_qual,
		    enum dat_psp_flags flags, struct dat_object **result);
void kdapl_sp_query(struct dat_object *obj, u64 *conn_qual, enum dat_psp_flags *flags);
void kdapl_cr_arrive(struct kdapl_link *link);
void kdapl_cr_query(struct dat_object *obj, struct dat_cr_param *param);
u32 kdapl_cr_accept(struct dat_object *obj, struct dat_object *ep, struct dat_private_data data);
void kdapl_cr_reject(struct dat_object *obj);
u32 kdapl_cr_handoff(struct dat_object *obj, u64 conn_qual);

#endif
