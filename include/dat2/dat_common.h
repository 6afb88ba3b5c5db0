/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The types that DAT 1.2 and 2.0 lay out alike. Include <dat2/udat.h> or <dat/udat.h> instead. */
#ifndef _DAT_COMMON_H_
#define _DAT_COMMON_H_

#include <dat2/dat_error.h>

/* Handles and scalars */

typedef DAT_PVOID DAT_HANDLE;
typedef DAT_HANDLE DAT_IA_HANDLE, DAT_PZ_HANDLE, DAT_LMR_HANDLE, DAT_RMR_HANDLE, DAT_EP_HANDLE,
	DAT_SRQ_HANDLE, DAT_PSP_HANDLE, DAT_RSP_HANDLE, DAT_CSP_HANDLE, DAT_CR_HANDLE,
	DAT_EVD_HANDLE, DAT_CNO_HANDLE;

#define DAT_HANDLE_NULL ((DAT_HANDLE)0)

/* For dat_ia_open(): make no asynchronous dispatcher. dat_ia_query() then gives the second. */
#define DAT_EVD_ASYNC_EXISTS ((DAT_EVD_HANDLE)1)
#define DAT_EVD_OUT_OF_SCOPE ((DAT_EVD_HANDLE)2)

typedef enum dat_handle_type {
	DAT_HANDLE_TYPE_CR,
	DAT_HANDLE_TYPE_EP,
	DAT_HANDLE_TYPE_EVD,
	DAT_HANDLE_TYPE_IA,
	DAT_HANDLE_TYPE_LMR,
	DAT_HANDLE_TYPE_PSP,
	DAT_HANDLE_TYPE_PZ,
	DAT_HANDLE_TYPE_RMR,
	DAT_HANDLE_TYPE_RSP,
	DAT_HANDLE_TYPE_CNO,
	DAT_HANDLE_TYPE_SRQ,
	DAT_HANDLE_TYPE_CSP,
	DAT_HANDLE_TYPE_EXTENSION_BASE,
} DAT_HANDLE_TYPE;

typedef enum dat_boolean {
	DAT_FALSE,
	DAT_TRUE
} DAT_BOOLEAN;

typedef char *DAT_NAME_PTR;
typedef DAT_SOCK_ADDR *DAT_IA_ADDRESS_PTR;
typedef DAT_UINT32 DAT_LMR_CONTEXT, DAT_RMR_CONTEXT;
typedef DAT_UINT32 DAT_TIMEOUT; /* microseconds */
typedef DAT_UINT64 DAT_VADDR, DAT_VLEN, DAT_CONN_QUAL, DAT_PORT_QUAL;
typedef DAT_UINT64 DAT_IA_ATTR_MASK, DAT_PROVIDER_ATTR_MASK, DAT_EP_PARAM_MASK;

#define DAT_NAME_MAX_LENGTH  256
#define DAT_TIMEOUT_INFINITE ((DAT_TIMEOUT)0xffffffff)
#define DAT_VALUE_UNKNOWN    (-2)

/* The consumer's own value, handed back unchanged. */
typedef union dat_context {
	DAT_PVOID as_ptr;
	DAT_UINT64 as_64;
	DAT_UVERYLONG as_index;
} DAT_CONTEXT, DAT_DTO_COOKIE, DAT_RMR_COOKIE;

typedef struct dat_named_attr {
	const char *name, *value;
} DAT_NAMED_ATTR;

/* Adapters and providers */

typedef struct dat_provider_info {
	char ia_name[DAT_NAME_MAX_LENGTH];
	DAT_UINT32 dapl_version_major, dapl_version_minor;
	DAT_BOOLEAN is_thread_safe;
} DAT_PROVIDER_INFO;

typedef enum dat_close_flags {
	DAT_CLOSE_ABRUPT_FLAG,
	DAT_CLOSE_GRACEFUL_FLAG
} DAT_CLOSE_FLAGS;

#define DAT_CLOSE_DEFAULT DAT_CLOSE_ABRUPT_FLAG

typedef enum dat_iov_ownership {
	DAT_IOV_CONSUMER,
	DAT_IOV_PROVIDER_NOMOD,
	DAT_IOV_PROVIDER_MOD
} DAT_IOV_OWNERSHIP;

typedef enum dat_ep_creator_for_psp {
	DAT_PSP_CREATES_EP_NEVER,
	DAT_PSP_CREATES_EP_IFASKED,
	DAT_PSP_CREATES_EP_ALWAYS
} DAT_EP_CREATOR_FOR_PSP;

/* Memory */

typedef struct dat_pz_param {
	DAT_IA_HANDLE ia_handle;
} DAT_PZ_PARAM;

typedef enum dat_mem_type {
	DAT_MEM_TYPE_VIRTUAL,
	DAT_MEM_TYPE_LMR,
	DAT_MEM_TYPE_SHARED_VIRTUAL
} DAT_MEM_TYPE;

typedef enum dat_mem_priv_flags {
	DAT_MEM_PRIV_NONE_FLAG = 0,
	DAT_MEM_PRIV_LOCAL_READ_FLAG = 1 << 0,
	DAT_MEM_PRIV_REMOTE_READ_FLAG = 1 << 1,
	DAT_MEM_PRIV_LOCAL_WRITE_FLAG = 1 << 4,
	DAT_MEM_PRIV_REMOTE_WRITE_FLAG = 1 << 5,
	DAT_MEM_PRIV_EXTENSION_BASE = 1 << 6,
	DAT_MEM_PRIV_ALL_FLAG = 0x33,
} DAT_MEM_PRIV_FLAGS;

#define DAT_MEM_PRIV_READ_FLAG	(DAT_MEM_PRIV_LOCAL_READ_FLAG | DAT_MEM_PRIV_REMOTE_READ_FLAG)
#define DAT_MEM_PRIV_WRITE_FLAG (DAT_MEM_PRIV_LOCAL_WRITE_FLAG | DAT_MEM_PRIV_REMOTE_WRITE_FLAG)

#define DAT_LMR_COOKIE_SIZE 40
typedef char (*DAT_LMR_COOKIE)[DAT_LMR_COOKIE_SIZE];

typedef struct dat_shared_memory {
	DAT_PVOID virtual_address;
	DAT_LMR_COOKIE shared_memory_id;
} DAT_SHARED_MEMORY;

/* The DAT_MEM_TYPE picks the member. */
typedef union dat_region_description {
	DAT_PVOID for_va;
	DAT_LMR_HANDLE for_lmr_handle;
	DAT_SHARED_MEMORY for_shared_memory;
} DAT_REGION_DESCRIPTION;

/* Endpoints and shared receive queues */

typedef enum dat_service_type {
	DAT_SERVICE_TYPE_RC,
	DAT_SERVICE_TYPE_EXTENSION_BASE
} DAT_SERVICE_TYPE;

typedef enum dat_qos {
	DAT_QOS_BEST_EFFORT = 0,
	DAT_QOS_HIGH_THROUGHPUT = 1 << 0,
	DAT_QOS_LOW_LATENCY = 1 << 1,
	DAT_QOS_ECONOMY = 1 << 2,
	DAT_QOS_PREMIUM = 1 << 3,
} DAT_QOS;

typedef enum dat_completion_flags {
	DAT_COMPLETION_DEFAULT_FLAG = 0,
	DAT_COMPLETION_SUPPRESS_FLAG = 1 << 0, /* no event unless it fails */
	DAT_COMPLETION_SOLICITED_WAIT_FLAG = 1 << 1,
	DAT_COMPLETION_UNSIGNALLED_FLAG = 1 << 2,
	DAT_COMPLETION_BARRIER_FENCE_FLAG = 1 << 3, /* start after earlier reads */
	DAT_COMPLETION_EVD_THRESHOLD_FLAG = 1 << 4,
	DAT_COMPLETION_LMR_INVALIDATE_FENCE_FLAG = 1 << 5,
} DAT_COMPLETION_FLAGS;

typedef enum dat_connect_flags {
	DAT_CONNECT_DEFAULT_FLAG,
	DAT_CONNECT_MULTIPATH_FLAG,
	DAT_CONNECT_MULTIPATH_REQUIRED_FLAG
} DAT_CONNECT_FLAGS;

#define DAT_CONNECT_MULTIPATH_REQUESTED_FLAG DAT_CONNECT_MULTIPATH_FLAG

typedef enum dat_ep_state {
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
	DAT_EP_STATE_CONNECTED_SINGLE_PATH,
	DAT_EP_STATE_CONNECTED_MULTI_PATH,
} DAT_EP_STATE;

#define DAT_EP_STATE_ERROR DAT_EP_STATE_DISCONNECTED

#define DAT_WATERMARK_INFINITE (-1)
#define DAT_HW_DEFAULT	       DAT_WATERMARK_INFINITE
#define DAT_SRQ_LW_DEFAULT     0

typedef struct dat_srq_attr {
	DAT_COUNT max_recv_dtos, max_recv_iov, low_watermark;
} DAT_SRQ_ATTR;

/* Service points and connection requests */

typedef enum dat_psp_flags {
	DAT_PSP_CONSUMER_FLAG,
	DAT_PSP_PROVIDER_FLAG, /* each request comes with a new endpoint */
} DAT_PSP_FLAGS;

typedef struct dat_psp_param {
	DAT_IA_HANDLE ia_handle;
	DAT_CONN_QUAL conn_qual;
	DAT_EVD_HANDLE evd_handle;
	DAT_PSP_FLAGS psp_flags;
} DAT_PSP_PARAM;

typedef struct dat_rsp_param {
	DAT_IA_HANDLE ia_handle;
	DAT_CONN_QUAL conn_qual;
	DAT_EVD_HANDLE evd_handle;
	DAT_EP_HANDLE ep_handle;
} DAT_RSP_PARAM;

typedef union dat_sp_handle {
	DAT_RSP_HANDLE rsp_handle;
	DAT_PSP_HANDLE psp_handle;
	DAT_CSP_HANDLE csp_handle;
} DAT_SP_HANDLE;

typedef struct dat_cr_param {
	DAT_IA_ADDRESS_PTR remote_ia_address_ptr;
	DAT_PORT_QUAL remote_port_qual;
	DAT_COUNT private_data_size;
	DAT_PVOID private_data;
	DAT_EP_HANDLE local_ep_handle;
} DAT_CR_PARAM;

/* Dispatchers and events */

typedef enum dat_evd_flags {
	DAT_EVD_SOFTWARE_FLAG = 1 << 0,
	DAT_EVD_CR_FLAG = 1 << 4,
	DAT_EVD_DTO_FLAG = 1 << 5,
	DAT_EVD_CONNECTION_FLAG = 1 << 6,
	DAT_EVD_RMR_BIND_FLAG = 1 << 7,
	DAT_EVD_ASYNC_FLAG = 1 << 8,
	DAT_EVD_EXTENSION_BASE = 1 << 9,
	DAT_EVD_DEFAULT_FLAG = 0x1f0, /* all but software events */
} DAT_EVD_FLAGS;

/* A query gives one of each group. */
typedef enum dat_evd_state {
	DAT_EVD_STATE_ENABLED = 1,
	DAT_EVD_STATE_DISABLED = 2,

	DAT_EVD_STATE_WAITABLE = 1 << 2,
	DAT_EVD_STATE_UNWAITABLE = 2 << 2,

	DAT_EVD_STATE_CONFIG_NOTIFY = 1 << 4,
	DAT_EVD_STATE_CONFIG_SOLICITED = 2 << 4,
	DAT_EVD_STATE_CONFIG_THRESHOLD = 3 << 4,
} DAT_EVD_STATE;

typedef struct dat_evd_param {
	DAT_IA_HANDLE ia_handle;
	DAT_COUNT evd_qlen;
	DAT_EVD_STATE evd_state;
	DAT_CNO_HANDLE cno_handle;
	DAT_EVD_FLAGS evd_flags;
} DAT_EVD_PARAM;

typedef void (*DAT_AGENT_FUNC)(DAT_PVOID instance_data, DAT_EVD_HANDLE evd);

typedef struct dat_os_wait_proxy_agent {
	DAT_PVOID instance_data;
	DAT_AGENT_FUNC proxy_agent_func;
} DAT_OS_WAIT_PROXY_AGENT;

#define DAT_OS_WAIT_PROXY_AGENT_NULL ((DAT_OS_WAIT_PROXY_AGENT){ 0, 0 })

typedef enum dat_event_number {
	DAT_DTO_COMPLETION_EVENT = 0x0001,
	DAT_RMR_BIND_COMPLETION_EVENT = 0x1001,
	DAT_CONNECTION_REQUEST_EVENT = 0x2001,

	DAT_CONNECTION_EVENT_ESTABLISHED = 0x4001,
	DAT_CONNECTION_EVENT_PEER_REJECTED,
	DAT_CONNECTION_EVENT_NON_PEER_REJECTED,
	DAT_CONNECTION_EVENT_ACCEPT_COMPLETION_ERROR,
	DAT_CONNECTION_EVENT_DISCONNECTED,
	DAT_CONNECTION_EVENT_BROKEN,
	DAT_CONNECTION_EVENT_TIMED_OUT,
	DAT_CONNECTION_EVENT_UNREACHABLE,

	DAT_ASYNC_ERROR_EVD_OVERFLOW = 0x8001,
	DAT_ASYNC_ERROR_IA_CATASTROPHIC,
	DAT_ASYNC_ERROR_EP_BROKEN,
	DAT_ASYNC_ERROR_TIMED_OUT,
	DAT_ASYNC_ERROR_PROVIDER_INTERNAL_ERROR,

	DAT_HA_DOWN_TO_1 = 0x8101,
	DAT_HA_UP_TO_MULTI_PATH,

	DAT_SOFTWARE_EVENT = 0x10001,
	DAT_EXTENSION_EVENT = 0x20000,
	DAT_IB_EXTENSION_RANGE_BASE = 0x40000,
	DAT_IW_EXTENSION_RANGE_BASE = 0x80000,
} DAT_EVENT_NUMBER;

typedef enum dat_dto_completion_status {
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
	DAT_DTO_ERR_LOCAL_MM_ERROR,
} DAT_DTO_COMPLETION_STATUS, DAT_RMR_BIND_COMPLETION_STATUS;

#define DAT_DTO_FAILURE	     DAT_DTO_ERR_FLUSHED
#define DAT_DTO_LENGTH_ERROR DAT_DTO_ERR_LOCAL_LENGTH
#define DAT_RMR_BIND_SUCCESS DAT_DTO_SUCCESS
#define DAT_RMR_BIND_FAILURE DAT_DTO_ERR_FLUSHED

typedef struct dat_rmr_bind_completion_event_data {
	DAT_RMR_HANDLE rmr_handle;
	DAT_RMR_COOKIE user_cookie;
	DAT_RMR_BIND_COMPLETION_STATUS status;
} DAT_RMR_BIND_COMPLETION_EVENT_DATA;

/* The private data holds until the endpoint is reset or freed. */
typedef struct dat_connection_event_data {
	DAT_EP_HANDLE ep_handle;
	DAT_COUNT private_data_size;
	DAT_PVOID private_data;
} DAT_CONNECTION_EVENT_DATA;

typedef struct dat_software_event_data {
	DAT_PVOID pointer;
} DAT_SOFTWARE_EVENT_DATA;

/* The handle's type picks which of the enumerations below the reason is from. */
typedef struct dat_asynch_error_event_data {
	DAT_HANDLE dat_handle;
	DAT_COUNT reason;
} DAT_ASYNCH_ERROR_EVENT_DATA;

typedef enum ia_async_error_reason {
	DAT_IA_CATASTROPHIC_ERROR,
	DAT_IA_OTHER_ERROR
} DAT_IA_ASYNC_ERROR_REASON;

typedef enum ep_async_error_reason {
	DAT_EP_TRANSFER_TO_ERROR,
	DAT_EP_OTHER_ERROR,
	DAT_SRQ_SOFT_HIGH_WATERMARK_EVENT
} DAT_EP_ASYNC_ERROR_REASON;

typedef enum evd_async_error_reason {
	DAT_EVD_OVERFLOW_ERROR,
	DAT_EVD_OTHER_ERROR
} DAT_EVD_ASYNC_ERROR_REASON;

typedef enum srq_async_error_reason {
	DAT_SRQ_TRANSFER_TO_ERROR,
	DAT_SRQ_OTHER_ERROR,
	DAT_SRQ_LOW_WATERMARK_EVENT
} DAT_SRQ_ASYNC_ERROR_REASON;

typedef enum lmr_async_error_reason {
	DAT_LMR_OTHER_ERROR
} DAT_LMR_ASYNC_ERROR_REASON;

typedef enum rmr_async_error_reason {
	DAT_RMR_OTHER_ERROR
} DAT_RMR_ASYNC_ERROR_REASON;

typedef enum pz_async_error_reason {
	DAT_PZ_OTHER_ERROR
} DAT_PZ_ASYNC_ERROR_REASON;

#include <dat2/dat_fields.h>

#endif
