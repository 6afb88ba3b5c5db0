/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * The structures that DAT 1.2 lays out differently from 2.0. Include <dat/udat.h> instead. The tags
 * go through DAT1_STRUCT() so that the library can see both versions at once.
 */
#ifndef _DAT_LAYOUT_H_
#define _DAT_LAYOUT_H_

/* clang-format off */
struct DAT1_STRUCT(ia_attr) {
	char adapter_name[DAT_NAME_MAX_LENGTH], vendor_name[DAT_NAME_MAX_LENGTH];
	DAT_UINT32 hardware_version_major, hardware_version_minor;
	DAT_UINT32 firmware_version_major, firmware_version_minor;
	DAT_IA_ADDRESS_PTR ia_address_ptr;
	DAT_COUNT max_eps, max_dto_per_ep, max_rdma_read_per_ep_in, max_rdma_read_per_ep_out;
	DAT_COUNT max_evds, max_evd_qlen, max_iov_segments_per_dto, max_lmrs;
	DAT_VLEN max_lmr_block_size;
	DAT_VADDR max_lmr_virtual_address;
	DAT_COUNT max_pzs;
	DAT_VLEN max_message_size, max_rdma_size;
	DAT_COUNT max_rmrs;
	DAT_VADDR max_rmr_target_address;
	DAT_COUNT max_srqs, max_ep_per_srq, max_recv_per_srq;
	DAT_COUNT max_iov_segments_per_rdma_read, max_iov_segments_per_rdma_write;
	DAT_COUNT max_rdma_read_in, max_rdma_read_out;
	DAT_BOOLEAN max_rdma_read_per_ep_in_guaranteed, max_rdma_read_per_ep_out_guaranteed;
	DAT_COUNT num_transport_attr;
	DAT_NAMED_ATTR *transport_attr;
	DAT_COUNT num_vendor_attr;
	DAT_NAMED_ATTR *vendor_attr;
};

struct DAT1_STRUCT(provider_attr) {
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
	DAT_BOOLEAN evd_stream_merging_supported[6][6], srq_supported;
	DAT_COUNT srq_watermarks_supported;
	DAT_BOOLEAN srq_ep_pz_difference_supported;
	DAT_COUNT srq_info_supported, ep_recv_info_supported;
	DAT_BOOLEAN lmr_sync_req, dto_async_return_guaranteed, rdma_write_for_rdma_read_req;
	DAT_COUNT num_provider_specific_attr;
	DAT_NAMED_ATTR *provider_specific_attr;
};

struct DAT1_STRUCT(lmr_triplet) {
	DAT_LMR_CONTEXT lmr_context;
	DAT_UINT32 pad;
	DAT_VADDR virtual_address;
	DAT_VLEN segment_length;
};

struct DAT1_STRUCT(rmr_triplet) {
	DAT_RMR_CONTEXT rmr_context;
	DAT_UINT32 pad;
	DAT_VADDR target_address;
	DAT_VLEN segment_length;
};

struct DAT1_STRUCT(lmr_param) {
	DAT_IA_HANDLE ia_handle;
	DAT_MEM_TYPE mem_type;
	DAT_REGION_DESCRIPTION region_desc;
	DAT_VLEN length;
	DAT_PZ_HANDLE pz_handle;
	DAT_MEM_PRIV_FLAGS mem_priv;
	DAT_LMR_CONTEXT lmr_context;
	DAT_RMR_CONTEXT rmr_context;
	DAT_VLEN registered_size;
	DAT_VADDR registered_address;
};

struct DAT1_STRUCT(rmr_param) {
	DAT_IA_HANDLE ia_handle;
	DAT_PZ_HANDLE pz_handle;
	struct DAT1_STRUCT(lmr_triplet) lmr_triplet;
	DAT_MEM_PRIV_FLAGS mem_priv;
	DAT_RMR_CONTEXT rmr_context;
};

struct DAT1_STRUCT(ep_attr) {
	DAT_SERVICE_TYPE service_type;
	DAT_VLEN max_message_size, max_rdma_size;
	DAT_QOS qos;
	DAT_COMPLETION_FLAGS recv_completion_flags, request_completion_flags;
	DAT_COUNT max_recv_dtos, max_request_dtos, max_recv_iov, max_request_iov;
	DAT_COUNT max_rdma_read_in, max_rdma_read_out, srq_soft_hw;
	DAT_COUNT max_rdma_read_iov, max_rdma_write_iov, ep_transport_specific_count;
	DAT_NAMED_ATTR *ep_transport_specific;
	DAT_COUNT ep_provider_specific_count;
	DAT_NAMED_ATTR *ep_provider_specific;
};

struct DAT1_STRUCT(ep_param) {
	DAT_IA_HANDLE ia_handle;
	DAT_EP_STATE ep_state;
	DAT_IA_ADDRESS_PTR local_ia_address_ptr;
	DAT_PORT_QUAL local_port_qual;
	DAT_IA_ADDRESS_PTR remote_ia_address_ptr;
	DAT_PORT_QUAL remote_port_qual;
	DAT_PZ_HANDLE pz_handle;
	DAT_EVD_HANDLE recv_evd_handle, request_evd_handle, connect_evd_handle;
	DAT_SRQ_HANDLE srq_handle;
	struct DAT1_STRUCT(ep_attr) ep_attr;
};

struct DAT1_STRUCT(srq_param) {
	DAT_IA_HANDLE ia_handle;
	DAT_SRQ_STATE srq_state;
	DAT_PZ_HANDLE pz_handle;
	DAT_COUNT max_recv_dtos, max_recv_iov, low_watermark;
	DAT_COUNT available_dto_count, outstanding_dto_count;
};

struct DAT1_STRUCT(cno_param) {
	DAT_IA_HANDLE ia_handle;
	DAT_OS_WAIT_PROXY_AGENT agent;
};

struct DAT1_STRUCT(dto_completion_event_data) {
	DAT_EP_HANDLE ep_handle;
	DAT_DTO_COOKIE user_cookie;
	DAT_DTO_COMPLETION_STATUS status;
	DAT_VLEN transfered_length;
};

struct DAT1_STRUCT(cr_arrival_event_data) {
	DAT_SP_HANDLE sp_handle;
	DAT_IA_ADDRESS_PTR local_ia_address_ptr;
	DAT_CONN_QUAL conn_qual;
	DAT_CR_HANDLE cr_handle;
};

union DAT1_STRUCT(event_data) {
	struct DAT1_STRUCT(dto_completion_event_data) dto_completion_event_data;
	DAT_RMR_BIND_COMPLETION_EVENT_DATA rmr_completion_event_data;
	struct DAT1_STRUCT(cr_arrival_event_data) cr_arrival_event_data;
	DAT_CONNECTION_EVENT_DATA connect_event_data;
	DAT_ASYNCH_ERROR_EVENT_DATA asynch_error_event_data;
	DAT_SOFTWARE_EVENT_DATA software_event_data;
};

struct DAT1_STRUCT(event) {
	DAT_EVENT_NUMBER event_number;
	DAT_EVD_HANDLE evd_handle;
	union DAT1_STRUCT(event_data) event_data;
};
/* clang-format on */

#endif
