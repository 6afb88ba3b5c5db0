/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* What DAT 2.0 added or changed. */
#ifndef _DAT_H_
#define _DAT_H_

#include <dat2/udat_config.h>

#include <dat2/dat_common.h>

typedef DAT_UINT32 DAT_SEG_LENGTH;

/* Adapters and providers */

#define DAT_IB_EXTENSION 1
#define DAT_IW_EXTENSION 2

typedef enum dat_extension {
	DAT_EXTENSION_NONE,
	DAT_EXTENSION_IB,
	DAT_EXTENSION_IW
} DAT_EXTENSION;

typedef struct dat_ia_attr {
	char adapter_name[DAT_NAME_MAX_LENGTH], vendor_name[DAT_NAME_MAX_LENGTH];
	DAT_UINT32 hardware_version_major, hardware_version_minor;
	DAT_UINT32 firmware_version_major, firmware_version_minor;
	DAT_IA_ADDRESS_PTR ia_address_ptr;
	DAT_COUNT max_eps, max_dto_per_ep, max_rdma_read_per_ep_in, max_rdma_read_per_ep_out;
	DAT_COUNT max_evds, max_evd_qlen, max_iov_segments_per_dto, max_lmrs;
	DAT_SEG_LENGTH max_lmr_block_size;
	DAT_VADDR max_lmr_virtual_address;
	DAT_COUNT max_pzs;
	DAT_SEG_LENGTH max_message_size, max_rdma_size;
	DAT_COUNT max_rmrs;
	DAT_VADDR max_rmr_target_address;
	DAT_COUNT max_srqs, max_ep_per_srq, max_recv_per_srq;
	DAT_COUNT max_iov_segments_per_rdma_read, max_iov_segments_per_rdma_write;
	DAT_COUNT max_rdma_read_in, max_rdma_read_out;
	DAT_BOOLEAN max_rdma_read_per_ep_in_guaranteed, max_rdma_read_per_ep_out_guaranteed;
	DAT_BOOLEAN zb_supported;
	DAT_EXTENSION extension_supported;
	DAT_COUNT extension_version;
	DAT_COUNT num_transport_attr;
	DAT_NAMED_ATTR *transport_attr;
	DAT_COUNT num_vendor_attr;
	DAT_NAMED_ATTR *vendor_attr;
} DAT_IA_ATTR;

#define DAT_IA_FIELD_IA_ZB_SUPPORTED	     DAT_FIELD_BIT(31)
#define DAT_IA_FIELD_IA_EXTENSION	     DAT_FIELD_BIT(32)
#define DAT_IA_FIELD_IA_EXTENSION_VERSION    DAT_FIELD_BIT(33)
#define DAT_IA_FIELD_IA_NUM_TRANSPORT_ATTR   DAT_FIELD_BIT(34)
#define DAT_IA_FIELD_IA_TRANSPORT_ATTR	     DAT_FIELD_BIT(35)
#define DAT_IA_FIELD_IA_NUM_VENDOR_ATTR	     DAT_FIELD_BIT(36)
#define DAT_IA_FIELD_IA_VENDOR_ATTR	     DAT_FIELD_BIT(37)
#define DAT_IA_FIELD_IA_EXTENSIONS_SUPPORTED DAT_IA_FIELD_IA_EXTENSION
#define DAT_IA_FIELD_ALL		     (DAT_FIELD_BIT(38) - 1)

typedef enum dat_pz_support {
	DAT_PZ_UNIQUE,
	DAT_PZ_SHAREABLE
} DAT_PZ_SUPPORT;

/* Which endpoints' peers may use a remote region. */
typedef enum dat_rmr_scope {
	DAT_RMR_SCOPE_EP,
	DAT_RMR_SCOPE_PZ,
	DAT_RMR_SCOPE_ANY
} DAT_RMR_SCOPE;

typedef DAT_UINT32 DAT_HA_LB;
#define DAT_HA_LB_NONE	    0U
#define DAT_HA_LB_INTERCOMM 1U
#define DAT_HA_LB_INTRACOMM 2U

typedef enum dat_ha_relationship {
	DAT_HA_FALSE,
	DAT_HA_TRUE,
	DAT_HA_UNKNOWN,
	DAT_HA_CONFLICTING,
	DAT_HA_EXTENSION_BASE
} DAT_HA_RELATIONSHIP;

typedef struct dat_provider_attr {
	char provider_name[DAT_NAME_MAX_LENGTH];
	DAT_UINT32 provider_version_major, provider_version_minor;
	DAT_UINT32 dapl_version_major, dapl_version_minor;
	DAT_MEM_TYPE lmr_mem_types_supported;
	DAT_IOV_OWNERSHIP iov_ownership_on_return;
	DAT_QOS dat_qos_supported;
	DAT_COMPLETION_FLAGS completion_flags_supported;
	DAT_BOOLEAN is_thread_safe;
	DAT_COUNT max_private_data_size;
	DAT_BOOLEAN supports_multipath;
	DAT_EP_CREATOR_FOR_PSP ep_creator;
	DAT_PZ_SUPPORT pz_support;
	DAT_UINT32 optimal_buffer_alignment;
	DAT_BOOLEAN evd_stream_merging_supported[6][6]; /* in the order of DAT_EVD_FLAGS */
	DAT_BOOLEAN srq_supported;
	DAT_COUNT srq_watermarks_supported;
	DAT_BOOLEAN srq_ep_pz_difference_supported;
	DAT_COUNT srq_info_supported, ep_recv_info_supported;
	DAT_BOOLEAN lmr_sync_req, dto_async_return_guaranteed, rdma_write_for_rdma_read_req;
	DAT_BOOLEAN rdma_read_lmr_rmr_context_exposure;
	DAT_RMR_SCOPE rmr_scope_supported;
	DAT_BOOLEAN is_signal_safe, ha_supported;
	DAT_HA_LB ha_loadbalancing;
	DAT_COUNT num_provider_specific_attr;
	DAT_NAMED_ATTR *provider_specific_attr;
} DAT_PROVIDER_ATTR;

#define DAT_PROVIDER_FIELD_RDMA_READ_LMR_RMR_CONTEXT_EXPOSURE DAT_FIELD_BIT(24)
#define DAT_PROVIDER_FIELD_RMR_SCOPE_SUPPORTED		      DAT_FIELD_BIT(25)
#define DAT_PROVIDER_FIELD_IS_SIGNAL_SAFE		      DAT_FIELD_BIT(26)
#define DAT_PROVIDER_FIELD_HA_SUPPORTED			      DAT_FIELD_BIT(27)
#define DAT_PROVIDER_FIELD_HA_LB			      DAT_FIELD_BIT(28)
#define DAT_PROVIDER_FIELD_NUM_PROVIDER_SPECIFIC_ATTR	      DAT_FIELD_BIT(29)
#define DAT_PROVIDER_FIELD_PROVIDER_SPECIFIC_ATTR	      DAT_FIELD_BIT(30)
#define DAT_PROVIDER_FIELD_ALL				      (DAT_FIELD_BIT(31) - 1)

/* Memory */

typedef enum dat_va_type {
	DAT_VA_TYPE_VA,
	DAT_VA_TYPE_ZB, /* addresses count from the region's start */
} DAT_VA_TYPE;

typedef struct dat_lmr_triplet {
	DAT_VADDR virtual_address;
	DAT_SEG_LENGTH segment_length;
	DAT_LMR_CONTEXT lmr_context;
} DAT_LMR_TRIPLET;

typedef struct dat_rmr_triplet {
	DAT_VADDR virtual_address;
	DAT_SEG_LENGTH segment_length;
	DAT_RMR_CONTEXT rmr_context;
} DAT_RMR_TRIPLET;

typedef struct dat_lmr_param {
	DAT_IA_HANDLE ia_handle;
	DAT_MEM_TYPE mem_type;
	DAT_REGION_DESCRIPTION region_desc;
	DAT_VLEN length;
	DAT_PZ_HANDLE pz_handle;
	DAT_MEM_PRIV_FLAGS mem_priv;
	DAT_VA_TYPE va_type;
	DAT_LMR_CONTEXT lmr_context;
	DAT_RMR_CONTEXT rmr_context;
	DAT_VLEN registered_size;
	DAT_VADDR registered_address;
} DAT_LMR_PARAM;

typedef enum dat_lmr_param_mask {
	DAT_LMR_FIELD_IA_HANDLE = 1 << 0,
	DAT_LMR_FIELD_MEM_TYPE = 1 << 1,
	DAT_LMR_FIELD_REGION_DESC = 1 << 2,
	DAT_LMR_FIELD_LENGTH = 1 << 3,
	DAT_LMR_FIELD_PZ_HANDLE = 1 << 4,
	DAT_LMR_FIELD_MEM_PRIV = 1 << 5,
	DAT_LMR_FIELD_VA_TYPE = 1 << 6,
	DAT_LMR_FIELD_LMR_CONTEXT = 1 << 7,
	DAT_LMR_FIELD_RMR_CONTEXT = 1 << 8,
	DAT_LMR_FIELD_REGISTERED_SIZE = 1 << 9,
	DAT_LMR_FIELD_REGISTERED_ADDRESS = 1 << 10,
	DAT_LMR_FIELD_ALL = (1 << 11) - 1,
} DAT_LMR_PARAM_MASK;

typedef struct dat_rmr_param {
	DAT_IA_HANDLE ia_handle;
	DAT_PZ_HANDLE pz_handle;
	DAT_LMR_TRIPLET lmr_triplet;
	DAT_MEM_PRIV_FLAGS mem_priv;
	DAT_RMR_CONTEXT rmr_context;
	DAT_RMR_SCOPE rmr_scope;
	DAT_VA_TYPE va_type;
} DAT_RMR_PARAM;

typedef enum dat_rmr_param_mask {
	DAT_RMR_FIELD_IA_HANDLE = 1 << 0,
	DAT_RMR_FIELD_PZ_HANDLE = 1 << 1,
	DAT_RMR_FIELD_LMR_TRIPLET = 1 << 2,
	DAT_RMR_FIELD_MEM_PRIV = 1 << 3,
	DAT_RMR_FIELD_RMR_CONTEXT = 1 << 4,
	DAT_RMR_FIELD_RMR_SCOPE = 1 << 5,
	DAT_RMR_FIELD_VA_TYPE = 1 << 6,
	DAT_RMR_FIELD_ALL = (1 << 7) - 1,
} DAT_RMR_PARAM_MASK;

/* Endpoints, shared receive queues and service points */

typedef struct dat_ep_attr {
	DAT_SERVICE_TYPE service_type;
	DAT_SEG_LENGTH max_message_size, max_rdma_size;
	DAT_QOS qos;
	DAT_COMPLETION_FLAGS recv_completion_flags, request_completion_flags;
	DAT_COUNT max_recv_dtos, max_request_dtos, max_recv_iov, max_request_iov;
	DAT_COUNT max_rdma_read_in, max_rdma_read_out;
	DAT_COUNT srq_soft_hw;
	DAT_COUNT max_rdma_read_iov, max_rdma_write_iov;
	DAT_COUNT ep_transport_specific_count;
	DAT_NAMED_ATTR *ep_transport_specific;
	DAT_COUNT ep_provider_specific_count;
	DAT_NAMED_ATTR *ep_provider_specific;
} DAT_EP_ATTR;

typedef struct dat_ep_param {
	DAT_IA_HANDLE ia_handle;
	DAT_EP_STATE ep_state;
	DAT_COMM comm;
	DAT_IA_ADDRESS_PTR local_ia_address_ptr;
	DAT_PORT_QUAL local_port_qual;
	DAT_IA_ADDRESS_PTR remote_ia_address_ptr;
	DAT_PORT_QUAL remote_port_qual;
	DAT_PZ_HANDLE pz_handle;
	DAT_EVD_HANDLE recv_evd_handle, request_evd_handle, connect_evd_handle;
	DAT_SRQ_HANDLE srq_handle;
	DAT_EP_ATTR ep_attr;
} DAT_EP_PARAM;

#define DAT_EP_FIELD_COMM		   DAT_FIELD_BIT(2)
#define DAT_EP_FIELD_LOCAL_IA_ADDRESS_PTR  DAT_FIELD_BIT(3)
#define DAT_EP_FIELD_LOCAL_PORT_QUAL	   DAT_FIELD_BIT(4)
#define DAT_EP_FIELD_REMOTE_IA_ADDRESS_PTR DAT_FIELD_BIT(5)
#define DAT_EP_FIELD_REMOTE_PORT_QUAL	   DAT_FIELD_BIT(6)
#define DAT_EP_FIELD_PZ_HANDLE		   DAT_FIELD_BIT(7)
#define DAT_EP_FIELD_RECV_EVD_HANDLE	   DAT_FIELD_BIT(8)
#define DAT_EP_FIELD_REQUEST_EVD_HANDLE	   DAT_FIELD_BIT(9)
#define DAT_EP_FIELD_CONNECT_EVD_HANDLE	   DAT_FIELD_BIT(10)
#define DAT_EP_FIELD_SRQ_HANDLE		   DAT_FIELD_BIT(11)
#define DAT_EP_FIELD_ALL		   (DAT_FIELD_BIT(31) - 1)

typedef enum dat_srq_state {
	DAT_SRQ_STATE_ERROR,
	DAT_SRQ_STATE_OPERATIONAL,
	DAT_SRQ_STATE_SHUTDOWN
} DAT_SRQ_STATE;

typedef struct dat_srq_param {
	DAT_IA_HANDLE ia_handle;
	DAT_SRQ_STATE srq_state;
	DAT_PZ_HANDLE pz_handle;
	DAT_COUNT max_recv_dtos, max_recv_iov, low_watermark;
	DAT_COUNT available_dto_count;	 /* buffers that no message has filled */
	DAT_COUNT outstanding_dto_count; /* those, and filled ones not yet dequeued */
} DAT_SRQ_PARAM;

typedef struct dat_csp_param {
	DAT_IA_HANDLE ia_handle;
	DAT_COMM *comm;
	DAT_IA_ADDRESS_PTR address_ptr;
	DAT_EVD_HANDLE evd_handle;
} DAT_CSP_PARAM;

typedef enum dat_csp_param_mask {
	DAT_CSP_FIELD_IA_HANDLE = 1 << 0,
	DAT_CSP_FIELD_COMM = 1 << 1,
	DAT_CSP_FIELD_IA_ADDRESS = 1 << 2,
	DAT_CSP_FIELD_EVD_HANDLE = 1 << 3,
	DAT_CSP_FIELD_ALL = (1 << 4) - 1,
} DAT_CSP_PARAM_MASK;

/* Notification objects and events */

typedef enum dat_proxy_type {
	DAT_PROXY_TYPE_NONE,
	DAT_PROXY_TYPE_AGENT,
	DAT_PROXY_TYPE_FD
} DAT_PROXY_TYPE;

typedef struct dat_cno_param {
	DAT_IA_HANDLE ia_handle;
	DAT_PROXY_TYPE proxy_type;
	union {
		DAT_OS_WAIT_PROXY_AGENT agent;
		DAT_FD fd;
		DAT_PVOID none;
	} proxy;
} DAT_CNO_PARAM;

/* Numbered, unlike the other masks. */
typedef enum dat_cno_param_mask {
	DAT_CNO_FIELD_IA_HANDLE = 1,
	DAT_CNO_FIELD_PROXY_TYPE,
	DAT_CNO_FIELD_PROXY,
	DAT_CNO_FIELD_ALL
} DAT_CNO_PARAM_MASK;

typedef enum dat_dtos {
	DAT_DTO_SEND,
	DAT_DTO_RDMA_WRITE,
	DAT_DTO_RDMA_READ,
	DAT_DTO_RECEIVE,
	DAT_DTO_RECEIVE_WITH_INVALIDATE,
	DAT_DTO_BIND_MW,
	DAT_DTO_LMR_FMR,
	DAT_DTO_LMR_INVALIDATE,
	DAT_DTO_EXTENSION_BASE,
} DAT_DTOS;

typedef struct dat_dto_completion_event_data {
	DAT_EP_HANDLE ep_handle;
	DAT_DTO_COOKIE user_cookie;
	DAT_DTO_COMPLETION_STATUS status;
	DAT_SEG_LENGTH transfered_length;
	DAT_DTOS operation;
	DAT_RMR_CONTEXT rmr_context; /* the one that a receive invalidated */
} DAT_DTO_COMPLETION_EVENT_DATA;

typedef struct dat_cr_arrival_event_data {
	DAT_SP_HANDLE sp_handle;
	DAT_IA_ADDRESS_PTR local_ia_address_ptr;
	DAT_CONN_QUAL conn_qual;
	DAT_CR_HANDLE cr_handle;
	DAT_BOOLEAN truncate_flag;
} DAT_CR_ARRIVAL_EVENT_DATA;

typedef union dat_event_data {
	DAT_DTO_COMPLETION_EVENT_DATA dto_completion_event_data;
	DAT_RMR_BIND_COMPLETION_EVENT_DATA rmr_completion_event_data;
	DAT_CR_ARRIVAL_EVENT_DATA cr_arrival_event_data;
	DAT_CONNECTION_EVENT_DATA connect_event_data;
	DAT_ASYNCH_ERROR_EVENT_DATA asynch_error_event_data;
	DAT_SOFTWARE_EVENT_DATA software_event_data;
} DAT_EVENT_DATA;

typedef struct dat_event {
	DAT_EVENT_NUMBER event_number;
	DAT_EVD_HANDLE evd_handle;
	DAT_EVENT_DATA event_data;
	DAT_UINT64 event_extension_data[8]; /* see <dat2/dat_ib_extensions.h> */
} DAT_EVENT;

/* Calls */

typedef int DAT_EXTENDED_OP;
#define DAT_OPEN_EXTENSION_BASE	 0x1000
#define DAT_CLOSE_EXTENSION_BASE 0x2000

#include <dat2/dat_calls.h>

#ifdef __cplusplus
extern "C" {
#endif

DAT_RETURN dat_lmr_create(DAT_IA_HANDLE ia, DAT_MEM_TYPE type, DAT_REGION_DESCRIPTION region,
			  DAT_VLEN length, DAT_PZ_HANDLE pz, DAT_MEM_PRIV_FLAGS privileges,
			  DAT_VA_TYPE va_type, DAT_LMR_HANDLE *lmr, DAT_LMR_CONTEXT *lmr_context,
			  DAT_RMR_CONTEXT *rmr_context, DAT_VLEN *registered_size,
			  DAT_VADDR *registered_address);
DAT_RETURN dat_rmr_create_for_ep(DAT_PZ_HANDLE pz, DAT_RMR_HANDLE *rmr);
DAT_RETURN dat_rmr_bind(DAT_RMR_HANDLE rmr, DAT_LMR_HANDLE lmr, const DAT_LMR_TRIPLET *range,
			DAT_MEM_PRIV_FLAGS privileges, DAT_VA_TYPE va_type, DAT_EP_HANDLE ep,
			DAT_RMR_COOKIE cookie, DAT_COMPLETION_FLAGS flags,
			DAT_RMR_CONTEXT *rmr_context);

DAT_RETURN dat_ep_common_connect(DAT_EP_HANDLE ep, DAT_IA_ADDRESS_PTR address, DAT_TIMEOUT timeout,
				 DAT_COUNT private_data_size, DAT_PVOID private_data);
DAT_RETURN dat_ep_post_send_with_invalidate(DAT_EP_HANDLE ep, DAT_COUNT count,
					    DAT_LMR_TRIPLET *local, DAT_DTO_COOKIE cookie,
					    DAT_COMPLETION_FLAGS flags, DAT_BOOLEAN invalidate,
					    DAT_RMR_CONTEXT rmr_context);
DAT_RETURN dat_ep_post_rdma_read_to_rmr(DAT_EP_HANDLE ep, const DAT_RMR_TRIPLET *local,
					DAT_DTO_COOKIE cookie, const DAT_RMR_TRIPLET *remote,
					DAT_COMPLETION_FLAGS flags);

DAT_RETURN dat_csp_create(DAT_IA_HANDLE ia, DAT_COMM *comm, DAT_IA_ADDRESS_PTR address,
			  DAT_EVD_HANDLE evd, DAT_CSP_HANDLE *csp);
DAT_RETURN dat_csp_query(DAT_CSP_HANDLE csp, DAT_CSP_PARAM_MASK mask, DAT_CSP_PARAM *param);
DAT_RETURN dat_csp_free(DAT_CSP_HANDLE csp);
DAT_RETURN dat_cr_reject(DAT_CR_HANDLE cr, DAT_COUNT private_data_size, DAT_PVOID private_data);

DAT_RETURN dat_cno_fd_create(DAT_IA_HANDLE ia, DAT_FD *fd, DAT_CNO_HANDLE *cno);
DAT_RETURN dat_cno_trigger(DAT_CNO_HANDLE cno, DAT_EVD_HANDLE *evd);

DAT_RETURN dat_extension_op(DAT_HANDLE handle, DAT_EXTENDED_OP operation, ...);
DAT_RETURN dat_registry_providers_related(DAT_NAME_PTR first, DAT_NAME_PTR second,
					  DAT_HA_RELATIONSHIP *relationship);

#ifdef __cplusplus
}
#endif

#endif
