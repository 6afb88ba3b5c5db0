/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * Collectives needed a vendor's library. They are declared so that programs which test for them
 * still build; each returns DAT_NOT_IMPLEMENTED. Include <dat2/dat_ib_extensions.h> instead.
 */
#ifndef _DAT_IB_COLLECTIVES_H_
#define _DAT_IB_COLLECTIVES_H_

#include <dat2/udat.h>

#define DAT_IB_COLL_ALLGATHER	   "DAT_COLL_ALLGATHER"
#define DAT_IB_COLL_ALLGATHERV	   "DAT_COLL_ALLGATHERV"
#define DAT_IB_COLL_ALLREDUCE	   "DAT_COLL_ALLREDUCE"
#define DAT_IB_COLL_ALLTOALL	   "DAT_COLL_ALLTOALL"
#define DAT_IB_COLL_ALLTOALLV	   "DAT_COLL_ALLTOALLV"
#define DAT_IB_COLL_BARRIER	   "DAT_COLL_BARRIER"
#define DAT_IB_COLL_BROADCAST	   "DAT_COLL_BROADCAST"
#define DAT_IB_COLL_GATHER	   "DAT_COLL_GATHER"
#define DAT_IB_COLL_GATHERV	   "DAT_COLL_GATHERV"
#define DAT_IB_COLL_READ_CLOCK	   "DAT_COLL_READ_CLOCK"
#define DAT_IB_COLL_REDUCE	   "DAT_COLL_REDUCE"
#define DAT_IB_COLL_REDUCE_SCATTER "DAT_COLL_REDUCE_SCATTER"
#define DAT_IB_COLL_SCAN	   "DAT_COLL_SCAN"
#define DAT_IB_COLL_SCATTER	   "DAT_COLL_SCATTER"
#define DAT_IB_COLL_SCATTERV	   "DAT_COLL_SCATTERV"
#define DAT_IB_COLL_SET_CLOCK	   "DAT_COLL_SET_CLOCK"

typedef void *DAT_IB_COLLECTIVE_HANDLE, *DAT_IB_COLLECTIVE_MEMBER;
typedef unsigned DAT_IB_COLLECTIVE_RANK, DAT_IB_COLLECTIVE_ID;

typedef enum dat_ib_collective_data_type {
	DAT_IB_COLLECTIVE_TYPE_INT8,
	DAT_IB_COLLECTIVE_TYPE_UINT8,
	DAT_IB_COLLECTIVE_TYPE_INT16,
	DAT_IB_COLLECTIVE_TYPE_UINT16,
	DAT_IB_COLLECTIVE_TYPE_INT32,
	DAT_IB_COLLECTIVE_TYPE_UINT32,
	DAT_IB_COLLECTIVE_TYPE_INT64,
	DAT_IB_COLLECTIVE_TYPE_UINT64,
	DAT_IB_COLLECTIVE_TYPE_FLOAT,
	DAT_IB_COLLECTIVE_TYPE_DOUBLE,
	DAT_IB_COLLECTIVE_TYPE_LONG_DOUBLE,
	DAT_IB_COLLECTIVE_TYPE_SHORT_INT,
	DAT_IB_COLLECTIVE_TYPE_2INT,
	DAT_IB_COLLECTIVE_TYPE_FLOAT_INT,
	DAT_IB_COLLECTIVE_TYPE_LONG_INT,
	DAT_IB_COLLECTIVE_TYPE_DOUBLE_INT,
} DAT_IB_COLLECTIVE_DATA_TYPE;

typedef enum dat_ib_collective_reduce_data_op {
	DAT_IB_COLLECTIVE_REDUCE_OP_MAX,
	DAT_IB_COLLECTIVE_REDUCE_OP_MIN,
	DAT_IB_COLLECTIVE_REDUCE_OP_SUM,
	DAT_IB_COLLECTIVE_REDUCE_OP_PROD,
	DAT_IB_COLLECTIVE_REDUCE_OP_LAND,
	DAT_IB_COLLECTIVE_REDUCE_OP_BAND,
	DAT_IB_COLLECTIVE_REDUCE_OP_LOR,
	DAT_IB_COLLECTIVE_REDUCE_OP_BOR,
	DAT_IB_COLLECTIVE_REDUCE_OP_LXOR,
	DAT_IB_COLLECTIVE_REDUCE_OP_BXOR,
	DAT_IB_COLLECTIVE_REDUCE_OP_MAXLOC,
	DAT_IB_COLLECTIVE_REDUCE_OP_MINLOC,
} DAT_IB_COLLECTIVE_REDUCE_DATA_OP;

typedef struct dat_ib_collective_group {
	int local_size, local_rank, *local_ranks;
	int external_size, external_rank, *external_ranks;
	int *intranode_table, *internode_table;
	int is_comm_world;
} DAT_IB_COLLECTIVE_GROUP;

typedef struct dat_ib_collective_event_data {
	DAT_HANDLE handle;
	DAT_CONTEXT context;
} DAT_IB_COLLECTIVE_EVENT_DATA;

#define DAT_IB_COLLECTIVE_CALL(name, handle, ...)                                                  \
	dat_extension_op(handle, DAT_IB_COLLECTIVE_##name##_OP, __VA_ARGS__)

#define dat_ib_collective_create_group(members, size, self, id, group, evd, pz, context)           \
	DAT_IB_COLLECTIVE_CALL(CREATE_GROUP, evd, members, size, self, id, group, pz, context)
#define dat_ib_collective_free_group(handle) DAT_IB_COLLECTIVE_CALL(FREE_GROUP, handle, 0)

#define dat_ib_collective_allgather(...)      DAT_IB_COLLECTIVE_CALL(ALLGATHER, __VA_ARGS__)
#define dat_ib_collective_allgatherv(...)     DAT_IB_COLLECTIVE_CALL(ALLGATHERV, __VA_ARGS__)
#define dat_ib_collective_allreduce(...)      DAT_IB_COLLECTIVE_CALL(ALLREDUCE, __VA_ARGS__)
#define dat_ib_collective_alltoall(...)	      DAT_IB_COLLECTIVE_CALL(ALLTOALL, __VA_ARGS__)
#define dat_ib_collective_alltoallv(...)      DAT_IB_COLLECTIVE_CALL(ALLTOALLV, __VA_ARGS__)
#define dat_ib_collective_barrier(...)	      DAT_IB_COLLECTIVE_CALL(BARRIER, __VA_ARGS__)
#define dat_ib_collective_broadcast(...)      DAT_IB_COLLECTIVE_CALL(BROADCAST, __VA_ARGS__)
#define dat_ib_collective_create_member(...)  DAT_IB_COLLECTIVE_CALL(CREATE_MEMBER, __VA_ARGS__)
#define dat_ib_collective_free_member(...)    DAT_IB_COLLECTIVE_CALL(FREE_MEMBER, __VA_ARGS__)
#define dat_ib_collective_gather(...)	      DAT_IB_COLLECTIVE_CALL(GATHER, __VA_ARGS__)
#define dat_ib_collective_gatherv(...)	      DAT_IB_COLLECTIVE_CALL(GATHERV, __VA_ARGS__)
#define dat_ib_collective_read_clock(...)     DAT_IB_COLLECTIVE_CALL(READ_CLOCK, __VA_ARGS__)
#define dat_ib_collective_reduce(...)	      DAT_IB_COLLECTIVE_CALL(REDUCE, __VA_ARGS__)
#define dat_ib_collective_reduce_scatter(...) DAT_IB_COLLECTIVE_CALL(REDUCE_SCATTER, __VA_ARGS__)
#define dat_ib_collective_scan(...)	      DAT_IB_COLLECTIVE_CALL(SCAN, __VA_ARGS__)
#define dat_ib_collective_scatter(...)	      DAT_IB_COLLECTIVE_CALL(SCATTER, __VA_ARGS__)
#define dat_ib_collective_scatterv(...)	      DAT_IB_COLLECTIVE_CALL(SCATTERV, __VA_ARGS__)
#define dat_ib_collective_set_clock(...)      DAT_IB_COLLECTIVE_CALL(SET_CLOCK, __VA_ARGS__)

#endif
