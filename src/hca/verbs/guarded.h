/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * Copies that go on only while `*guard` is not NULL. They are restartable sequences: whenever the
 * thread has been preempted, stopped or signalled, the kernel sends it back to look at the guard
 * again. So whoever clears the guard and then sees the thread at rest knows that it copies no more.
 */
#pragma once

#include "base/util.h"

#if defined(__x86_64__) && __has_include(<sys/rseq.h>)

#include <sys/rseq.h>

/*
 * The descriptor, the store that arms it, the guard's test, `body`, and the way back in. The
 * kernel wants libc's signature just before the address to which it sends the thread.
 */
#define GUARDED_SEQUENCE(body)                                                                     \
	".pushsection .data.rel.ro, \"aw\"\n"                                                      \
	".balign 32\n"                                                                             \
	"3: .long 0, 0\n"                                                                          \
	".quad 1f, 2f - 1f, 4f\n"                                                                  \
	".popsection\n"                                                                            \
	"0: leaq 3b(%%rip), %%rax\n"                                                               \
	"movq %%rax, %%fs:%c[field](%[area])\n"                                                    \
	"1: movq %[guard], %%rax\n"                                                                \
	"testq %%rax, %%rax\n"                                                                     \
	"jz 2f\n" body "2:\n"                                                                      \
	".pushsection .text.unlikely, \"ax\"\n"                                                    \
	".long %c[signature]\n"                                                                    \
	"4: jmp 0b\n"                                                                              \
	".popsection\n"

#define GUARDED_INPUTS(guard_pointer)                                                              \
	[guard] "m"(*(guard_pointer)), [area] "r"(__rseq_offset),                                  \
		[field] "i"(offsetof(struct rseq, rseq_cs)), [signature] "i"(RSEQ_SIG)

/* libc registers each thread with the kernel, unless it is told not to or is refused. */
static inline bool guarded_copy_works(void)
{
	return __rseq_size != 0;
}

/* An interrupted string move leaves its progress in its registers, so it resumes where it was. */
static inline bool guarded_copy(void *to, const void *from, size_t size, void *const *guard)
{
	void *seen;

	__asm__ volatile(GUARDED_SEQUENCE("rep movsb\n")
			 : "=&a"(seen), "+D"(to), "+S"(from), "+c"(size)
			 : GUARDED_INPUTS(guard)
			 : "memory", "cc");
	return seen;
}

/* Stores eight bytes at once. */
static inline bool guarded_store(void *to, const void *from, void *const *guard)
{
	uint64_t word;
	void *seen;

	__builtin_memcpy(&word, from, sizeof(word));
	__asm__ volatile(GUARDED_SEQUENCE("movq %[word], (%[to])\n")
			 : "=&a"(seen)
			 : [word] "r"(word), [to] "r"(to), GUARDED_INPUTS(guard)
			 : "memory", "cc");
	return seen;
}

#else

/* Elsewhere every direct transfer is a cross-memory call. */
static inline bool guarded_copy_works(void)
{
	return false;
}

#define guarded_copy(to, from, size, guard) ((void)(guard), false)
#define guarded_store(to, from, guard)	    false

#endif
