/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * Between the registry and its providers. Not for consumers, and not stable.
 *
 * The registry owns names, handles and event dispatchers. A provider owns all
 * that touches a device. Locks nest in this order:
 *
 *   the registry's mutex	providers, and which adapters each has open
 *   dat_adapter.lock		all objects of one adapter, and every call that may sleep
 *   a provider's spinlocks	the data path
 *   a dispatcher's spinlock
 *
 * Calls for any context run under rcu_read_lock() alone, so they may meet an
 * object that has just been stopped or released. No lock is held in an upcall.
 */
#ifndef _KDAT_PROVIDER_H
#define _KDAT_PROVIDER_H

#include <linux/kref.h>
#include <linux/list.h>
#include <linux/mutex.h>
#include <linux/rcupdate.h>
#include <linux/sizes.h>

#include <dat/kdat.h>

#define DAT_MAX_EVD_QLEN	SZ_1M

#define DAT_BAD_ARG(n)		DAT_ERROR(DAT_INVALID_PARAMETER, DAT_INVALID_ARG##n)
#define DAT_BAD_HANDLE(kind)	DAT_ERROR(DAT_INVALID_HANDLE, DAT_INVALID_HANDLE_##kind)
#define DAT_BAD_STATE(what)	DAT_ERROR(DAT_INVALID_STATE, DAT_INVALID_STATE_##what)
#define DAT_OUT_OF(what)	DAT_ERROR(DAT_INSUFFICIENT_RESOURCES, DAT_RESOURCE_##what)
#define DAT_UNSUPPORTED		DAT_ERROR(DAT_MODEL_NOT_SUPPORTED, DAT_NO_SUBTYPE)
#define DAT_UNIMPLEMENTED	DAT_ERROR(DAT_NOT_IMPLEMENTED, DAT_NO_SUBTYPE)

/* The parts that an object may play for another, which keeps it from being freed. */
enum dat_role {
	DAT_ROLE_PZ,
	DAT_ROLE_RECV_EVD,
	DAT_ROLE_REQUEST_EVD,
	DAT_ROLE_CONNECT_EVD,
	DAT_ROLE_SRQ,
	DAT_ROLE_CR_EVD,
	DAT_ROLE_EP,
	DAT_ROLES
};

struct dat_object;

/* Both are optional, and are called with the adapter locked. */
struct dat_object_ops {
	/* Gives back all that needs the device. May be called again. */
	void (*stop)(struct dat_object *obj);
	/* Follows stop(), and frees all but the object itself. */
	void (*release)(struct dat_object *obj);
};

/* The first member of whatever has a handle, which must come from kmalloc(). */
struct dat_object {
	u32 id;
	enum dat_handle_type type;
	struct dat_adapter *ia;
	const struct dat_object_ops *ops;
	struct dat_object *uses[DAT_ROLES];
	unsigned int users;
	bool provided;		/* an endpoint that came with a request, until that is accepted */
	atomic_t posted;	/* work requests on it that have not completed */
	u64 context;
	struct list_head node;
	struct rcu_head rcu;
};

/* An open adapter. */
struct dat_adapter {
	struct dat_object obj;
	const struct dat_provider_ops *ops;
	struct mutex lock;	/* see the top of this file */
	struct kref ref;
	struct list_head node;
	struct list_head objects[DAT_HANDLE_TYPE_SRQ + 1];
	struct dat_object *async_evd;
	struct dat_object *reserved_lmr;
	struct dat_ia_attr attr;
	bool stopped;		/* the device must no longer be touched */
};

/* One name in the registry. */
struct dat_provider {
	const struct dat_provider_ops *ops;
	char name[DAT_NAME_MAX_LENGTH];
	struct list_head node;
	struct list_head adapters;
};

enum dat_dto_op {
	DAT_OP_SEND,
	DAT_OP_RECV,
	DAT_OP_RDMA_WRITE,
	DAT_OP_RDMA_READ,
	DAT_OP_REGION,		/* filling or emptying one; never given to ep_post() */
};

struct dat_dto {
	enum dat_dto_op op;
	int count;
	const struct dat_lmr_triplet *iov;
	union dat_context cookie;
	const struct dat_rmr_triplet *remote;
	enum dat_completion_flags flags;
};

struct dat_ep_status {
	enum dat_ep_state state;
	int receives;		/* DAT_VALUE_UNKNOWN with a shared queue */
	int requests;
};

struct dat_private_data {
	int size;
	const void *bytes;
};

/*
 * Handles are resolved and pointers checked before these are called. Those that
 * create or connect are not called once the adapter has stopped.
 */
struct dat_provider_ops {
	struct module *owner;
	const struct dat_provider_attr *attr;
	int max_reply_data_size;

	/* Allocates the adapter, and fills in its attr, obj.ops and reserved_lmr. */
	u32 (*ia_open)(struct dat_provider *provider, struct dat_adapter **ia);
	/* With no lock held, after all has stopped. The registry frees the adapter. */
	void (*ia_close)(struct dat_adapter *ia);

	u32 (*pz_create)(struct dat_adapter *ia, struct dat_object **pz);
	/* Completes @param. @source is the region that DAT_MEM_TYPE_LMR names. */
	u32 (*lmr_create)(struct dat_object *pz, struct dat_object *source,
			  struct dat_lmr_param *param, struct dat_object **lmr);
	u32 (*lmr_allocate)(struct dat_object *pz, int max_pages, struct dat_object **lmr);
	u32 (*lmr_fill)(struct dat_object *lmr, struct dat_lmr_param *param, struct dat_object *ep,
			const struct dat_dto *dto);
	u32 (*lmr_invalidate)(struct dat_object *lmr, struct dat_object *ep,
			      const struct dat_dto *dto);
	void (*lmr_query)(struct dat_object *lmr, struct dat_lmr_param *param);

	u32 (*ep_create)(struct dat_adapter *ia, struct dat_object *const uses[DAT_ROLES],
			 const struct dat_ep_attr *attr, struct dat_object **ep);
	void (*ep_query)(struct dat_object *ep, struct dat_ep_param *param);
	u32 (*ep_modify)(struct dat_object *ep, struct dat_object *const uses[DAT_ROLES],
			 const struct dat_ep_attr *attr);
	u32 (*ep_connect)(struct dat_object *ep, const struct sockaddr *address, u64 conn_qual,
			  u32 timeout_us, struct dat_private_data data);
	u32 (*ep_disconnect)(struct dat_object *ep, bool graceful);
	u32 (*ep_reset)(struct dat_object *ep);

	u32 (*srq_create)(struct dat_object *pz, const struct dat_srq_attr *attr,
			  struct dat_object **srq);
	void (*srq_query)(struct dat_object *srq, struct dat_srq_param *param);
	u32 (*srq_resize)(struct dat_object *srq, int size);
	u32 (*srq_set_lw)(struct dat_object *srq, int low_watermark);

	/* Reserved if there is an @ep. A qualifier of 0 asks for a free one. */
	u32 (*sp_create)(struct dat_object *evd, struct dat_object *ep, u64 conn_qual,
			 enum dat_psp_flags flags, struct dat_object **sp);
	void (*sp_query)(struct dat_object *sp, u64 *conn_qual, enum dat_psp_flags *flags);
	void (*cr_query)(struct dat_object *cr, struct dat_cr_param *param);
	u32 (*cr_accept)(struct dat_object *cr, struct dat_object *ep,
			 struct dat_private_data data);
	void (*cr_reject)(struct dat_object *cr);
	u32 (*cr_handoff)(struct dat_object *cr, u64 conn_qual);

	/* Any context. */
	u32 (*ep_post)(struct dat_object *ep, const struct dat_dto *dto);
	void (*ep_status)(struct dat_object *ep, struct dat_ep_status *status);
	u32 (*srq_post)(struct dat_object *srq, const struct dat_dto *dto);
	u32 (*lmr_sync)(struct dat_adapter *ia, const struct dat_lmr_triplet *segment);
};

int dat_registry_add_provider(struct dat_provider *provider, const char *name);
void dat_registry_rename_provider(struct dat_provider *provider, const char *name);

/* Stops the open adapters, whose handles stay valid until their consumers free them. */
void dat_registry_remove_provider(struct dat_provider *provider);

static inline void *dat_handle(const struct dat_object *obj)
{
	return obj ? (void *)(uintptr_t)obj->id : NULL;
}

/* With the adapter locked. dat_object_add() gives a complete object its handle. */
u32 dat_object_add(struct dat_adapter *ia, struct dat_object *obj, enum dat_handle_type type);
void dat_object_use(struct dat_object *obj, enum dat_role role, struct dat_object *used);

/* Stops, releases and frees an object, whether or not it was added. */
void dat_object_destroy(struct dat_object *obj);

/* With the adapter locked, or under RCU. NULL unless it is this adapter's, and of this type. */
struct dat_object *dat_object_find(struct dat_adapter *ia, const void *handle,
				   enum dat_handle_type type);

/* Any context. An event that does not fit is dropped, and reported as an overflow. */
void dat_evd_deliver(struct dat_object *evd, const struct dat_event *event, bool notify);
void dat_async_deliver(struct dat_object *about, enum dat_event_number number, int reason);

/* Any context. False, and no overflow, if there is no room. */
bool dat_evd_offer(struct dat_object *evd, const struct dat_event *event);

/* Takes private data that is about to go out of the events that are still queued. */
void dat_evd_forget(struct dat_object *evd, const void *private_data);

#endif
