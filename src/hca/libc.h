/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * The library's two faces towards libc: the functions that it replaces, and the originals.
 *
 * A plain call to close() or read() from our own code lands in our replacement, as the program's
 * would. libc(close)(fd) reaches the original.
 */
#pragma once

#include "base/util.h"

#include <errno.h>
#include <stdatomic.h>

struct libc_symbol {
	const char *name;
	void *_Atomic address;
};

void *libc_resolve(struct libc_symbol *symbol);

/*
 * The next definition of a function. Every use is listed in one section and resolved at load
 * time, because dlsym() is not safe in a signal handler. A call made before that resolves itself.
 */
#define libc(function)                                                                             \
	({                                                                                         \
		static struct libc_symbol symbol_                                                  \
			__attribute__((section("libc_symbols"), aligned(16))) = { #function,       \
										  NULL };          \
		void *address_ = atomic_load_explicit(&symbol_.address, memory_order_relaxed);     \
		(typeof(&(function)))(likely(address_) ? address_ : libc_resolve(&symbol_));       \
	})

/*
 * Begins the definition of a replacement, which exports.map must also list. It has a C name of
 * its own, so the renames and fortified wrappers of libc's headers do not apply to it.
 */
#define INTERPOSE(type, name, ...)                                                                 \
	__attribute__((visibility("default"))) type interposed_##name(__VA_ARGS__) __asm__(#name); \
	type interposed_##name(__VA_ARGS__)

/* Exports a replacement under a second name, such as its large-file one. */
#define INTERPOSE_ALIAS(name, other)                                                               \
	extern typeof(interposed_##name) interposed_##other __asm__(#other)                        \
		__attribute__((alias(#name), visibility("default")))

static_assert(sizeof(long) == 8, "the large-file calls are taken to equal the plain ones");

/* Turns a count or a negative errno into what a libc call returns. */
static inline long libc_result(long rc)
{
	if (likely(rc >= 0))
		return rc;
	errno = (int)-rc;
	return -1;
}

/*
 * True in a child of vfork(), which has descriptors of its own but its parent's memory, and so
 * must leave our tables alone. Costs a system call.
 */
bool libc_in_vfork_child(void);

/* How a fortified call ends a program whose buffer is too small. */
__attribute__((noreturn)) void fortify_fail(void) __asm__("__chk_fail");
