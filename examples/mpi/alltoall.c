/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Each rank sends each other a block that only it could have made, and checks what it gets. */
#include <mpi.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

enum {
	BLOCK_WORDS = 1 << 17 /* 1 MiB */
};

static uint64_t word(int from, int to, size_t index)
{
	return (uint64_t)from << 48 | (uint64_t)to << 32 | index;
}

int main(int argc, char **argv)
{
	char host[MPI_MAX_PROCESSOR_NAME];
	int rank, ranks, length;
	size_t words, wrong = 0;
	uint64_t *out, *in;

	MPI_Init(&argc, &argv);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	MPI_Comm_size(MPI_COMM_WORLD, &ranks);
	MPI_Get_processor_name(host, &length);
	words = (size_t)ranks * BLOCK_WORDS;
	out = calloc(2 * words, sizeof(*out));
	if (!out)
		return MPI_Abort(MPI_COMM_WORLD, EXIT_FAILURE);
	in = out + words;
	for (size_t i = 0; i < words; i++)
		out[i] = word(rank, (int)(i / BLOCK_WORDS), i % BLOCK_WORDS);
	MPI_Alltoall(out, BLOCK_WORDS, MPI_UINT64_T, in, BLOCK_WORDS, MPI_UINT64_T, MPI_COMM_WORLD);
	for (size_t i = 0; i < words; i++)
		wrong += in[i] != word((int)(i / BLOCK_WORDS), rank, i % BLOCK_WORDS);
	printf("rank %d of %d on %s: %zu wrong words in %zu\n", rank, ranks, host, wrong, words);
	free(out);
	MPI_Finalize();
	return wrong ? EXIT_FAILURE : EXIT_SUCCESS;
}
