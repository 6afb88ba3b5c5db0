/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The constants and structures of kDAPL 1.2. */
#ifndef _DAT_KDAT_TYPES_H
#define _DAT_KDAT_TYPES_H

#include <linux/limits.h>
#include <linux/types.h>

#define DAT_VERSION_MAJOR	1
#define DAT_VERSION_MINOR	2
#define DAT_NAME_MAX_LENGTH	256
#define DAT_OPTIMAL_ALIGNMENT	256
#define DAT_TIMEOUT_INFINITE	U32_MAX
#define DAT_HANDLE_NULL		NULL
#define DAT_WATERMARK_INFINITE	(-1)
#define DAT_HW_DEFAULT		DAT_WATERMARK_INFINITE
#define DAT_SRQ_LW_DEFAULT	0
#define DAT_VALUE_UNKNOWN	(-2)

struct device;
struct scatterlist;
struct sockaddr;

/*
 * Handles. These types are never defined: a handle is a number that is looked
 * up on each call, so a stale or forged one is an error and not an oops.
 */
struct dat_cr;
struct dat_ep;
struct dat_evd;
struct dat_ia;
struct dat_lmr;
struct dat_psp;
struct dat_pz;
struct dat_rmr;
struct dat_rsp;
struct dat_srq;

enum dat_handle_type {
	DAT_HANDLE_TYPE_CR,
	DAT_HANDLE_TYPE_EP,
	DAT_HANDLE_TYPE_EVD,
	DAT_HANDLE_TYPE_IA,
	DAT_HANDLE_TYPE_LMR,
	DAT_HANDLE_TYPE_PSP,
	DAT_HANDLE_TYPE_PZ,
	DAT_HANDLE_TYPE_RMR,
	DAT_HANDLE_TYPE_RSP,
	DAT_HANDLE_TYPE_SRQ,
};

union dat_context {
	void *as_ptr;
	u64 as_64;
	unsigned long long as_index;
};

struct dat_named_attr {
	const char *name;
	const char *value;
};

enum dat_close_flags {
	DAT_CLOSE_ABRUPT_FLAG,
	DAT_CLOSE_GRACEFUL_FLAG,
	DAT_CLOSE_DEFAULT = DAT_CLOSE_ABRUPT_FLAG,
};

/* Memory */

enum dat_mem_type {
	DAT_MEM_TYPE_VIRTUAL	= 0x00,
	DAT_MEM_TYPE_LMR	= 0x01,
	DAT_MEM_TYPE_PHYSICAL	= 0x10,
	DAT_MEM_TYPE_PLATFORM	= 0x20,
	DAT_MEM_TYPE_IA		= 0x40,
	DAT_MEM_TYPE_BYPASS	= 0x80,
};

union dat_region_description {
	void *for_va;				/* from kmalloc(), vmalloc() or vmap() */
	struct dat_lmr *for_lmr_handle;
	const phys_addr_t *for_array;		/* whole pages; the length counts them */
	struct scatterlist *for_platform;	/* not mapped; joins on page boundaries */
	dma_addr_t for_ia;			/* mapped for dat_ia_attr.dma_device */
};

enum dat_mem_priv_flags {
	DAT_MEM_PRIV_NONE_FLAG		= 0x00,
	DAT_MEM_PRIV_LOCAL_READ_FLAG	= 0x01,
	DAT_MEM_PRIV_REMOTE_READ_FLAG	= 0x02,
	DAT_MEM_PRIV_READ_FLAG		= 0x03,
	DAT_MEM_PRIV_LOCAL_WRITE_FLAG	= 0x10,
	DAT_MEM_PRIV_REMOTE_WRITE_FLAG	= 0x20,
	DAT_MEM_PRIV_WRITE_FLAG		= 0x30,
	DAT_MEM_PRIV_ALL_FLAG		= 0x33,
};

enum dat_mem_optimize_flags {
	DAT_MEM_OPTIMIZE_DONT_CARE	= 0x00,
	DAT_MEM_OPTIMIZE_IA		= 0x01,
	DAT_MEM_OPTIMIZE_MIN_EXPOSURE	= 0x02,
	DAT_MEM_OPTIMIZE_EXACT_EXPOSURE	= 0x04,
};

enum dat_lmr_scope {
	DAT_LMR_SCOPE_EP,
	DAT_LMR_SCOPE_PZ,
	DAT_LMR_SCOPE_ANY,
};

/* A segment of length 0 is ignored, whatever else it holds. */
struct dat_lmr_triplet {
	u32 lmr_context;
	u32 pad;
	u64 virtual_address;
	u64 segment_length;
};

struct dat_rmr_triplet {
	u32 rmr_context;
	u32 pad;
	u64 target_address;
	u64 segment_length;
};

struct dat_pz_param {
	struct dat_ia *ia_handle;
};

struct dat_lmr_param {
	struct dat_ia *ia_handle;
	enum dat_mem_type mem_type;
	union dat_region_description region_desc;
	u64 length;
	struct dat_pz *pz_handle;
	enum dat_mem_priv_flags mem_priv;
	u32 lmr_context;
	u32 rmr_context;
	u64 registered_size;
	u64 registered_address;
};

struct dat_rmr_param {
	struct dat_ia *ia_handle;
	struct dat_pz *pz_handle;
	struct dat_lmr_triplet lmr_triplet;
	enum dat_mem_priv_flags mem_priv;
	u32 rmr_context;
};

/* Endpoints */

enum dat_service_type {
	DAT_SERVICE_TYPE_RC,
};

enum dat_qos {
	DAT_QOS_BEST_EFFORT	= 0x00,
	DAT_QOS_HIGH_THROUGHPUT	= 0x01,
	DAT_QOS_LOW_LATENCY	= 0x02,
	DAT_QOS_ECONOMY		= 0x04,
	DAT_QOS_PREMIUM		= 0x08,
};

enum dat_connect_flags {
	DAT_CONNECT_DEFAULT_FLAG,
	DAT_CONNECT_MULTIPATH_FLAG,
};

enum dat_completion_flags {
	DAT_COMPLETION_DEFAULT_FLAG		= 0x00,
	DAT_COMPLETION_SUPPRESS_FLAG		= 0x01,	/* an event only on failure */
	DAT_COMPLETION_SOLICITED_WAIT_FLAG	= 0x02,
	DAT_COMPLETION_UNSIGNALLED_FLAG		= 0x04,	/* an event, but it starts no upcall */
	DAT_COMPLETION_BARRIER_FENCE_FLAG	= 0x08,
};

enum dat_ep_state {
	DAT_EP_STATE_UNCONNECTED,
	DAT_EP_STATE_UNCONFIGURED_UNCONNECTED,
	DAT_EP_STATE_RESERVED,
	DAT_EP_STATE_UNCONFIGURED_RESERVED,
	DAT_EP_STATE_PASSIVE_CONNECTION_PENDING,
	DAT_EP_STATE_UNCONFIGURED_PASSIVE,
	DAT_EP_STATE_ACTIVE_CONNECTION_PENDING,
	DAT_EP_STATE_TENTATIVE_CONNECTION_PENDING,
	DAT_EP_STATE_UNCONFIGURED_TENTATIVE,
	DAT_EP_STATE_CONNECTED,
	DAT_EP_STATE_DISCONNECT_PENDING,
	DAT_EP_STATE_DISCONNECTED,
	DAT_EP_STATE_COMPLETION_PENDING,
};

struct dat_ep_attr {
	enum dat_service_type service_type;
	u64 max_message_size;
	u64 max_rdma_size;
	enum dat_qos qos;
	enum dat_completion_flags recv_completion_flags;
	enum dat_completion_flags request_completion_flags;
	int max_recv_dtos;
	int max_request_dtos;
	int max_recv_iov;
	int max_request_iov;
	int max_rdma_read_in;
	int max_rdma_read_out;
	int srq_soft_hw;
	int max_rdma_read_iov;
	int max_rdma_write_iov;
	int ep_transport_specific_count;
	struct dat_named_attr *ep_transport_specific;
	int ep_provider_specific_count;
	struct dat_named_attr *ep_provider_specific;
};

struct dat_ep_param {
	struct dat_ia *ia_handle;
	enum dat_ep_state ep_state;
	struct sockaddr *local_ia_address_ptr;
	u64 local_port_qual;
	struct sockaddr *remote_ia_address_ptr;
	u64 remote_port_qual;
	struct dat_pz *pz_handle;
	struct dat_evd *recv_evd_handle;
	struct dat_evd *request_evd_handle;
	struct dat_evd *connect_evd_handle;
	struct dat_srq *srq_handle;
	struct dat_ep_attr ep_attr;
};

enum dat_srq_state {
	DAT_SRQ_STATE_OPERATIONAL,
	DAT_SRQ_STATE_ERROR,
};

struct dat_srq_attr {
	int max_recv_dtos;
	int max_recv_iov;
	int low_watermark;
};

struct dat_srq_param {
	struct dat_ia *ia_handle;
	enum dat_srq_state srq_state;
	struct dat_pz *pz_handle;
	int max_recv_dtos;
	int max_recv_iov;
	int low_watermark;
	int available_dto_count;
	int outstanding_dto_count;
};

/* Service points and connection requests */

enum dat_psp_flags {
	DAT_PSP_CONSUMER_FLAG,
	DAT_PSP_PROVIDER_FLAG,	/* each request comes with a new endpoint */
};

struct dat_psp_param {
	struct dat_ia *ia_handle;
	u64 conn_qual;
	struct dat_evd *evd_handle;
	enum dat_psp_flags psp_flags;
};

struct dat_rsp_param {
	struct dat_ia *ia_handle;
	u64 conn_qual;
	struct dat_evd *evd_handle;
	struct dat_ep *ep_handle;
};

/* The pointers are valid as long as the request's handle. */
struct dat_cr_param {
	struct sockaddr *remote_ia_address_ptr;
	u64 remote_port_qual;
	int private_data_size;
	void *private_data;
	struct dat_ep *local_ep_handle;
};

/* Events */

enum dat_event_number {
	DAT_DTO_COMPLETION_EVENT			= 0x00001,
	DAT_RMR_BIND_COMPLETION_EVENT			= 0x01001,
	DAT_CONNECTION_REQUEST_EVENT			= 0x02001,
	DAT_CONNECTION_EVENT_ESTABLISHED		= 0x04001,
	DAT_CONNECTION_EVENT_PEER_REJECTED		= 0x04002,
	DAT_CONNECTION_EVENT_NON_PEER_REJECTED		= 0x04003,
	DAT_CONNECTION_EVENT_ACCEPT_COMPLETION_ERROR	= 0x04004,
	DAT_CONNECTION_EVENT_DISCONNECTED		= 0x04005,
	DAT_CONNECTION_EVENT_BROKEN			= 0x04006,
	DAT_CONNECTION_EVENT_TIMED_OUT			= 0x04007,
	DAT_CONNECTION_EVENT_UNREACHABLE		= 0x04008,
	DAT_ASYNC_ERROR_EVD_OVERFLOW			= 0x08001,
	DAT_ASYNC_ERROR_IA_CATASTROPHIC			= 0x08002,
	DAT_ASYNC_ERROR_EP_BROKEN			= 0x08003,
	DAT_ASYNC_ERROR_TIMED_OUT			= 0x08004,
	DAT_ASYNC_ERROR_PROVIDER_INTERNAL_ERROR		= 0x08005,
	DAT_SOFTWARE_EVENT				= 0x10001,
};

enum dat_dto_completion_status {
	DAT_DTO_SUCCESS,
	DAT_DTO_ERR_FLUSHED,
	DAT_DTO_ERR_LOCAL_LENGTH,
	DAT_DTO_ERR_LOCAL_EP,
	DAT_DTO_ERR_LOCAL_PROTECTION,
	DAT_DTO_ERR_BAD_RESPONSE,
	DAT_DTO_ERR_REMOTE_ACCESS,
	DAT_DTO_ERR_REMOTE_RESPONDER,
	DAT_DTO_ERR_TRANSPORT,
	DAT_DTO_ERR_RECEIVER_NOT_READY,
	DAT_DTO_ERR_PARTIAL_PACKET,
	DAT_RMR_OPERATION_FAILED,
};

struct dat_dto_completion_event_data {
	struct dat_ep *ep_handle;
	union dat_context user_cookie;
	enum dat_dto_completion_status status;
	u64 transfered_length;
};

union dat_sp_handle {
	struct dat_rsp *rsp_handle;
	struct dat_psp *psp_handle;
};

/* A reserved service point ends with its request, so its handle here is NULL. */
struct dat_cr_arrival_event_data {
	union dat_sp_handle sp_handle;
	struct sockaddr *local_ia_address_ptr;
	u64 conn_qual;
	struct dat_cr *cr_handle;
};

/* The private data is valid until the endpoint is reset or freed. */
struct dat_connection_event_data {
	struct dat_ep *ep_handle;
	int private_data_size;
	void *private_data;
};

enum dat_ia_async_error_reason {
	DAT_IA_CATASTROPHIC_ERROR,
	DAT_IA_OTHER_ERROR,
};

enum dat_evd_async_error_reason {
	DAT_EVD_OVERFLOW_ERROR,
	DAT_EVD_OTHER_ERROR,
};

enum dat_srq_async_error_reason {
	DAT_SRQ_TRANSFER_TO_ERROR,
	DAT_SRQ_OTHER_ERROR,
	DAT_SRQ_LOW_WATERMARK_EVENT,
};

/* The handle's type says which of the lists above the reason is from. */
struct dat_asynch_error_event_data {
	void *dat_handle;
	int reason;
};

struct dat_software_event_data {
	void *pointer;
};

union dat_event_data {
	struct dat_dto_completion_event_data dto_completion_event_data;
	struct dat_cr_arrival_event_data cr_arrival_event_data;
	struct dat_connection_event_data connect_event_data;
	struct dat_asynch_error_event_data asynch_error_event_data;
	struct dat_software_event_data software_event_data;
};

struct dat_event {
	enum dat_event_number event_number;
	struct dat_evd *evd_handle;
	union dat_event_data event_data;
};

enum dat_evd_flags {
	DAT_EVD_SOFTWARE_FLAG	= 0x001,
	DAT_EVD_CR_FLAG		= 0x010,
	DAT_EVD_DTO_FLAG	= 0x020,
	DAT_EVD_CONNECTION_FLAG	= 0x040,
	DAT_EVD_RMR_BIND_FLAG	= 0x080,
	DAT_EVD_ASYNC_FLAG	= 0x100,
	DAT_EVD_DEFAULT_FLAG	= 0x1f0,
};

enum dat_upcall_policy {
	DAT_UPCALL_TEARDOWN		= -1,	/* disable, and wait for those that run */
	DAT_UPCALL_DISABLE		= 0,	/* events wait for dat_evd_dequeue() */
	DAT_UPCALL_SINGLE_INSTANCE	= 1,	/* one at a time, in order */
	DAT_UPCALL_MANY			= 100,	/* several at once */
};

/* An upcall runs in process context with no lock held, and consumes its event. */
struct dat_upcall_object {
	void *instance_data;
	void (*upcall_func)(void *instance_data, const struct dat_event *event, bool more_events);
};

#define DAT_UPCALL_NULL	((struct dat_upcall_object) { })
#define DAT_UPCALL_SAME	NULL

struct dat_evd_param {
	struct dat_ia *ia_handle;
	int evd_qlen;
	enum dat_upcall_policy upcall_policy;
	struct dat_upcall_object upcall;
	enum dat_evd_flags evd_flags;
};

/* Adapters and providers */

struct dat_provider_info {
	char ia_name[DAT_NAME_MAX_LENGTH];
	u32 dapl_version_major;
	u32 dapl_version_minor;
	bool is_thread_safe;
};

struct dat_ia_attr {
	char adapter_name[DAT_NAME_MAX_LENGTH];
	char vendor_name[DAT_NAME_MAX_LENGTH];
	u32 hardware_version_major;
	u32 hardware_version_minor;
	u32 firmware_version_major;
	u32 firmware_version_minor;
	struct sockaddr *ia_address_ptr;
	int max_eps;
	int max_dto_per_ep;
	int max_rdma_read_per_ep_in;
	int max_rdma_read_per_ep_out;
	int max_evds;
	int max_evd_qlen;
	int max_iov_segments_per_dto;
	int max_lmrs;
	u64 max_lmr_block_size;
	u64 max_lmr_virtual_address;
	int max_pzs;
	u64 max_message_size;
	u64 max_rdma_size;
	int max_rmrs;
	u64 max_rmr_target_address;
	int max_srqs;
	int max_ep_per_srq;
	int max_recv_per_srq;
	int max_iov_segments_per_rdma_read;
	int max_iov_segments_per_rdma_write;
	int max_rdma_read_in;
	int max_rdma_read_out;
	bool max_rdma_read_per_ep_in_guaranteed;
	bool max_rdma_read_per_ep_out_guaranteed;
	int num_transport_attr;
	struct dat_named_attr *transport_attr;
	int num_vendor_attr;
	struct dat_named_attr *vendor_attr;
	/*
	 * Linux only, and held until the adapter is closed. NULL for a software
	 * device, whose DMA addresses are the kernel's linear addresses.
	 */
	struct device *dma_device;
};

enum dat_iov_ownership {
	DAT_IOV_CONSUMER,
	DAT_IOV_PROVIDER_NOMOD,
	DAT_IOV_PROVIDER_MOD,
};

enum dat_ep_creator_for_psp {
	DAT_PSP_CREATES_EP_NEVER,
	DAT_PSP_CREATES_EP_IFASKED,
	DAT_PSP_CREATES_EP_ALWAYS,
};

struct dat_provider_attr {
	char provider_name[DAT_NAME_MAX_LENGTH];
	u32 provider_version_major;
	u32 provider_version_minor;
	u32 dapl_version_major;
	u32 dapl_version_minor;
	enum dat_mem_type lmr_mem_types_supported;
	enum dat_iov_ownership iov_ownership_on_return;
	enum dat_qos dat_qos_supported;
	enum dat_completion_flags completion_flags_supported;
	bool is_thread_safe;
	int max_private_data_size;
	bool supports_multipath;
	enum dat_ep_creator_for_psp ep_creator;
	enum dat_upcall_policy upcall_policy;
	u32 optimal_buffer_alignment;
	bool evd_stream_merging_supported[6][6];
	bool srq_supported;
	int srq_watermarks_supported;
	bool srq_ep_pz_difference_supported;
	int srq_info_supported;
	int ep_recv_info_supported;
	bool lmr_sync_req;
	bool dto_async_return_guaranteed;
	bool rdma_write_for_rdma_read_req;
	int num_provider_specific_attr;
	struct dat_named_attr *provider_specific_attr;
};

#endif
