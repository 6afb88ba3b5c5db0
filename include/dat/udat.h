/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* DAT 1.2 for user programs (uDAPL). See weft-dat(3). Link with -ldat. */
#ifndef _UDAT_1_H_
#define _UDAT_1_H_

#ifdef _DAT_H_
#error "one source file cannot use both DAT 1.2 and DAT 2.0"
#endif

#define DAT_VERSION_MAJOR 1
#define DAT_VERSION_MINOR 2

#ifndef DAT_THREADSAFE
#define DAT_THREADSAFE DAT_FALSE
#endif

#include <dat2/dat_common.h>

#define DAT_IA_FIELD_IA_NUM_TRANSPORT_ATTR DAT_FIELD_BIT(31)
#define DAT_IA_FIELD_IA_TRANSPORT_ATTR	   DAT_FIELD_BIT(32)
#define DAT_IA_FIELD_IA_NUM_VENDOR_ATTR	   DAT_FIELD_BIT(33)
#define DAT_IA_FIELD_IA_VENDOR_ATTR	   DAT_FIELD_BIT(34)
#define DAT_IA_FIELD_ALL		   (DAT_FIELD_BIT(35) - 1)

#define DAT_PROVIDER_FIELD_NUM_PROVIDER_SPECIFIC_ATTR DAT_FIELD_BIT(24)
#define DAT_PROVIDER_FIELD_PROVIDER_SPECIFIC_ATTR     DAT_FIELD_BIT(25)
#define DAT_PROVIDER_FIELD_ALL			      (DAT_FIELD_BIT(26) - 1)

#define DAT_EP_FIELD_LOCAL_IA_ADDRESS_PTR  DAT_FIELD_BIT(2)
#define DAT_EP_FIELD_LOCAL_PORT_QUAL	   DAT_FIELD_BIT(3)
#define DAT_EP_FIELD_REMOTE_IA_ADDRESS_PTR DAT_FIELD_BIT(4)
#define DAT_EP_FIELD_REMOTE_PORT_QUAL	   DAT_FIELD_BIT(5)
#define DAT_EP_FIELD_PZ_HANDLE		   DAT_FIELD_BIT(6)
#define DAT_EP_FIELD_RECV_EVD_HANDLE	   DAT_FIELD_BIT(7)
#define DAT_EP_FIELD_REQUEST_EVD_HANDLE	   DAT_FIELD_BIT(8)
#define DAT_EP_FIELD_CONNECT_EVD_HANDLE	   DAT_FIELD_BIT(9)
#define DAT_EP_FIELD_SRQ_HANDLE		   DAT_FIELD_BIT(10)
#define DAT_EP_FIELD_ALL		   (DAT_EP_FIELD_EP_ATTR_ALL | (DAT_FIELD_BIT(11) - 1))

typedef enum dat_lmr_param_mask {
	DAT_LMR_FIELD_IA_HANDLE = 0x001,
	DAT_LMR_FIELD_MEM_TYPE = 0x002,
	DAT_LMR_FIELD_REGION_DESC = 0x004,
	DAT_LMR_FIELD_LENGTH = 0x008,
	DAT_LMR_FIELD_PZ_HANDLE = 0x010,
	DAT_LMR_FIELD_MEM_PRIV = 0x020,
	DAT_LMR_FIELD_LMR_CONTEXT = 0x040,
	DAT_LMR_FIELD_RMR_CONTEXT = 0x080,
	DAT_LMR_FIELD_REGISTERED_SIZE = 0x100,
	DAT_LMR_FIELD_REGISTERED_ADDRESS = 0x200,
	DAT_LMR_FIELD_ALL = 0x3ff,
} DAT_LMR_PARAM_MASK;

typedef enum dat_rmr_param_mask {
	DAT_RMR_FIELD_IA_HANDLE = 0x01,
	DAT_RMR_FIELD_PZ_HANDLE = 0x02,
	DAT_RMR_FIELD_LMR_TRIPLET = 0x04,
	DAT_RMR_FIELD_MEM_PRIV = 0x08,
	DAT_RMR_FIELD_RMR_CONTEXT = 0x10,
	DAT_RMR_FIELD_ALL = 0x1f,
} DAT_RMR_PARAM_MASK;

typedef enum dat_cno_param_mask {
	DAT_CNO_FIELD_IA_HANDLE = 0x1,
	DAT_CNO_FIELD_AGENT = 0x2,
	DAT_CNO_FIELD_ALL = 0x3
} DAT_CNO_PARAM_MASK;

typedef enum dat_pz_support {
	DAT_PZ_UNIQUE,
	DAT_PZ_SAME,
	DAT_PZ_SHAREABLE
} DAT_PZ_SUPPORT;

typedef enum dat_srq_state {
	DAT_SRQ_STATE_OPERATIONAL,
	DAT_SRQ_STATE_ERROR
} DAT_SRQ_STATE;

#define DAT1_STRUCT(name) dat_##name
#include <dat/dat_layout.h>

typedef struct dat_ia_attr DAT_IA_ATTR;
typedef struct dat_provider_attr DAT_PROVIDER_ATTR;
typedef struct dat_lmr_triplet DAT_LMR_TRIPLET;
typedef struct dat_rmr_triplet DAT_RMR_TRIPLET;
typedef struct dat_lmr_param DAT_LMR_PARAM;
typedef struct dat_rmr_param DAT_RMR_PARAM;
typedef struct dat_ep_attr DAT_EP_ATTR;
typedef struct dat_ep_param DAT_EP_PARAM;
typedef struct dat_srq_param DAT_SRQ_PARAM;
typedef struct dat_cno_param DAT_CNO_PARAM;
typedef struct dat_dto_completion_event_data DAT_DTO_COMPLETION_EVENT_DATA;
typedef struct dat_cr_arrival_event_data DAT_CR_ARRIVAL_EVENT_DATA;
typedef struct dat_event DAT_EVENT;
typedef union dat_event_data DAT_EVENT_DATA;

#include <dat2/dat_calls.h>

#ifdef __cplusplus
extern "C" {
#endif

DAT_RETURN dat_lmr_create(DAT_IA_HANDLE ia, DAT_MEM_TYPE type, DAT_REGION_DESCRIPTION region,
			  DAT_VLEN length, DAT_PZ_HANDLE pz, DAT_MEM_PRIV_FLAGS privileges,
			  DAT_LMR_HANDLE *lmr, DAT_LMR_CONTEXT *lmr_context,
			  DAT_RMR_CONTEXT *rmr_context, DAT_VLEN *registered_size,
			  DAT_VADDR *registered_address);
DAT_RETURN dat_rmr_bind(DAT_RMR_HANDLE rmr, const DAT_LMR_TRIPLET *range,
			DAT_MEM_PRIV_FLAGS privileges, DAT_EP_HANDLE ep, DAT_RMR_COOKIE cookie,
			DAT_COMPLETION_FLAGS flags, DAT_RMR_CONTEXT *rmr_context);
DAT_RETURN dat_cr_reject(DAT_CR_HANDLE cr);

#ifdef __cplusplus
}
#endif

#endif
