/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * LNet, Lustre's network layer, in user space. See weft-lnet(3).
 *
 * Functions return 0 or a negative errno; after a failure lnet_error() has the words for it. Any
 * thread may call any function on a node, and so may a handler, except where it says "blocks".
 */
#ifndef WEFT_LNET_H
#define WEFT_LNET_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/uio.h>

#ifdef __cplusplus
extern "C" {
#endif

#define LNET_MTU	   (1u << 20) /* the largest message */
#define LNET_PORTALS	   64	      /* portal 0 belongs to ping and discovery */
#define LNET_SEGMENTS_MAX  256
#define LNET_PEER_NIDS_MAX 128

/* Why the calling thread's last call failed. Valid until its next failure. */
const char *lnet_error(void);

/* Addresses */

/* Driver type << 48 | network number << 32 | IPv4 address. */
typedef uint64_t lnet_nid_t;

#define LNET_NID_ANY	  (~(lnet_nid_t)0)
#define LNET_NID_TEXT_MAX 32
#define LNET_PID_ANY	  (~(uint32_t)0)
#define LNET_PID_LUSTRE	  12345u      /* every node that listens */
#define LNET_PID_CLIENT	  0x80000000u /* set for a process that cannot be called back */

struct lnet_id {
	lnet_nid_t nid;
	uint32_t pid;
};

/* Reads "10.0.0.1@o2ib1", "host@mx", "10.0.0.1" (on tcp) or "0@lo". A host name blocks. */
int lnet_nid_parse(const char *text, lnet_nid_t *nid);

/* Returns `text`. */
const char *lnet_nid_format(lnet_nid_t nid, char text[LNET_NID_TEXT_MAX]);

/* Configuration. One thread at a time may use a configuration. */

struct lnet_config;

/* NULL when out of memory. */
struct lnet_config *lnet_config_new(void);
void lnet_config_free(struct lnet_config *config);

/*
 * Sets a module option, such as ("kmxlnd", "credits", "16") or ("lnet", "networks", "tcp(eth0)").
 * `networks`, `ip2nets` and `routes` add to what is there; any other replaces the earlier value.
 */
int lnet_config_set(struct lnet_config *config, const char *module, const char *name,
		    const char *value);

/* Reads modprobe's `options` lines or lnetctl's YAML. */
int lnet_config_read(struct lnet_config *config, const char *path);

/* Adds a local interface. The first is the node's primary NID. */
int lnet_config_add_nid(struct lnet_config *config, lnet_nid_t nid);

/* Nodes */

struct lnet;

enum lnet_open_flags {
	/* Listen nowhere and take a pid of one's own, so that a host can run many. */
	LNET_OPEN_CLIENT = 1,
};

/* Brings up the interfaces and starts the completion threads. Keeps nothing of `config`. */
int lnet_open(const struct lnet_config *config, unsigned flags, struct lnet **lnet);

/* Ends every operation with -ESHUTDOWN, unlinks every descriptor, and frees the node. Blocks. */
void lnet_close(struct lnet *lnet);

/* The node's `index`th interface, without 0@lo, or -ENOENT past the last. */
int lnet_get_id(struct lnet *lnet, unsigned index, struct lnet_id *id);

/*
 * Registers memory with every adapter once, instead of for each transfer. A peer that was given
 * one buffer in the region holds a key to all of it. No descriptor may be in a region that ends.
 */
int lnet_region_add(struct lnet *lnet, void *start, size_t length);
void lnet_region_remove(struct lnet *lnet, void *start);

/* Later releases add fields at the end. */
struct lnet_counters {
	uint64_t sent, received, forwarded, dropped; /* messages */
	uint64_t sent_bytes, received_bytes, forwarded_bytes, dropped_bytes;
	uint64_t errors;	  /* messages that failed */
	uint64_t resent;	  /* messages moved to another path */
	uint64_t timeouts;	  /* messages and connections */
	uint64_t connections;	  /* established, ever */
	uint64_t protocol_errors; /* connections dropped for what the peer sent */
	uint64_t peer_restarts;
	uint64_t stale; /* messages from or for an earlier incarnation */
	uint64_t noops; /* sent */
};

/* `size` is sizeof(*counters). */
void lnet_get_counters(struct lnet *lnet, struct lnet_counters *counters, size_t size);

/* Events */

/* Names a memory descriptor. Never 0, and never used twice. */
typedef uint64_t lnet_handle_t;

enum lnet_event_type {
	LNET_EVENT_GET = 1, /* at the target: the data has been read */
	LNET_EVENT_PUT,	    /* at the target: the data has arrived */
	LNET_EVENT_REPLY,   /* at the initiator of a GET */
	LNET_EVENT_ACK,	    /* at the initiator of a PUT that asked for it */
	LNET_EVENT_SEND,    /* at the initiator: the request has left */
	LNET_EVENT_UNLINK,  /* the descriptor ended, and no other event could say so */
};

/* How far a failed operation came. */
enum lnet_step {
	LNET_STEP_NONE,
	LNET_STEP_ROUTE,   /* choosing an interface and a gateway */
	LNET_STEP_RESOLVE, /* finding the address on the fabric */
	LNET_STEP_CONNECT,
	LNET_STEP_HANDSHAKE,
	LNET_STEP_TRANSFER,
	LNET_STEP_RESPONSE, /* waiting for the ACK or the REPLY */
};

const char *lnet_step_name(enum lnet_step step);

/* Valid until the handler returns. Later releases add fields at the end. */
struct lnet_event {
	enum lnet_event_type type;
	int status;
	enum lnet_step step; /* with a status other than 0 */
	const char *cause;   /* likewise; otherwise "" */
	bool completes;	     /* the last event of its operation: each has exactly one */
	bool unlinked;	     /* the descriptor's last event: its memory is the caller's again */
	lnet_handle_t md;
	void *context;	       /* the descriptor's */
	void *request_context; /* the request's, at the initiator */
	struct lnet_id peer;
	lnet_nid_t self; /* the local interface */
	unsigned portal;
	uint64_t match_bits;
	uint64_t header_data;
	uint32_t requested; /* bytes */
	uint32_t length;    /* bytes moved, or for an ACK accepted */
	size_t offset;	    /* in the descriptor */
};

/* Runs on a completion thread. One descriptor's events come one at a time, in order. */
typedef void lnet_handler_t(const struct lnet_event *event);

/* Memory descriptors and match entries */

enum lnet_md_options {
	LNET_MD_OP_PUT = 0x1,
	LNET_MD_OP_GET = 0x2,
	LNET_MD_MANAGE_REMOTE = 0x4, /* the sender chooses the offset */
	LNET_MD_TRUNCATE = 0x10,
	LNET_MD_ACK_DISABLE = 0x20,
	LNET_MD_MAX_SIZE = 0x80,
	LNET_MD_AUTO_UNLINK = 0x10000, /* once it is used up */
};

#define LNET_MD_THRESHOLD_INFINITE (-1)

struct lnet_md {
	void *start;
	size_t length;
	const struct iovec *segments; /* if not NULL, in place of the two above; copied */
	unsigned segment_count;
	int threshold;	   /* how many operations it takes part in */
	uint32_t max_size; /* with LNET_MD_MAX_SIZE: the most for one message */
	unsigned options;
	unsigned timeout_ms;	 /* if not 0, it unlinks itself then */
	lnet_handler_t *handler; /* may be NULL */
	void *context;
};

struct lnet_match {
	unsigned portal;
	struct lnet_id sender; /* either part may be ANY */
	uint64_t bits;
	uint64_t ignore_bits;
	bool first; /* ahead of the portal's other entries, not behind them */
};

/* Adds a match entry with its descriptor. `handle` may be NULL, and is set before any event. */
int lnet_md_attach(struct lnet *lnet, const struct lnet_match *match, const struct lnet_md *md,
		   lnet_handle_t *handle);

/* Makes a descriptor for lnet_put() and lnet_get(). */
int lnet_md_bind(struct lnet *lnet, const struct lnet_md *md, lnet_handle_t *handle);

/*
 * Ends a descriptor and its match entry. Operations that only wait end with -ECANCELED; data
 * that is moving finishes first. An event with `unlinked` follows. -ENOENT if it has ended.
 */
int lnet_md_unlink(struct lnet *lnet, lnet_handle_t handle);

/* On a lazy portal, a PUT that matches nothing waits for an entry until it times out. */
int lnet_portal_set_lazy(struct lnet *lnet, unsigned portal, bool lazy);

/* Operations */

struct lnet_request {
	struct lnet_id target; /* a pid of 0 is LNET_PID_LUSTRE */
	/* The interface to send from, or LNET_NID_ANY. 0 also lets multi-rail change target.nid. */
	lnet_nid_t self;
	unsigned portal;
	uint64_t match_bits;
	uint32_t offset;      /* at the target */
	uint64_t header_data; /* PUT only */
	bool ack;	      /* PUT only */
	unsigned timeout_ms;  /* 0 is lnet_transaction_timeout */
	void *context;
};

/*
 * Each moves the whole of a bound descriptor. After a return of 0 comes a SEND event, and, if
 * that succeeded and one is due, an ACK or a REPLY event. After an error comes no event.
 */
int lnet_put(struct lnet *lnet, lnet_handle_t md, const struct lnet_request *request);
int lnet_get(struct lnet *lnet, lnet_handle_t md, const struct lnet_request *request);

/* Ping and discovery */

enum lnet_features {
	LNET_FEATURE_BASE = 0x1,
	LNET_FEATURE_STATUS = 0x2,
	LNET_FEATURE_NOT_ROUTING = 0x4,
	LNET_FEATURE_MULTI_RAIL = 0x8,
	LNET_FEATURE_DISCOVERY = 0x10,
	LNET_FEATURE_LARGE_ADDRESSES = 0x20,
};

struct lnet_peer_info {
	enum lnet_step failed_step;
	uint32_t pid;
	uint32_t features;
	uint32_t count; /* without 0@lo; the first is the primary NID */
	struct {
		lnet_nid_t nid;
		bool up;
	} nids[LNET_PEER_NIDS_MAX];
};

/* Asks a node for its NIDs. Blocks. */
int lnet_ping(struct lnet *lnet, lnet_nid_t nid, unsigned timeout_ms, struct lnet_peer_info *info);

/* The same, and then spreads traffic over those NIDs and tells the peer ours. Blocks. */
int lnet_discover(struct lnet *lnet, lnet_nid_t nid, unsigned timeout_ms,
		  struct lnet_peer_info *info);

#ifdef __cplusplus
}
#endif

#endif
