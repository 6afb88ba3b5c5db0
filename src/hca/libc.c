/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "hca/libc.h"

#include <dlfcn.h>
#include <pthread.h>
#include <unistd.h>

/* The linker marks the ends of the section that libc() fills. */
extern struct libc_symbol first_symbol[] __asm__("__start_libc_symbols")
	__attribute__((visibility("hidden")));
extern struct libc_symbol end_of_symbols[] __asm__("__stop_libc_symbols")
	__attribute__((visibility("hidden")));

/* The process that this memory belongs to; 0 until the constructor has run. */
static pid_t owner;

void *libc_resolve(struct libc_symbol *symbol)
{
	int saved_errno = errno;
	void *address = dlsym(RTLD_NEXT, symbol->name);

	atomic_store_explicit(&symbol->address, address, memory_order_relaxed);
	errno = saved_errno;
	return address;
}

bool libc_in_vfork_child(void)
{
	return owner && getpid() != owner;
}

static void claim_memory(void)
{
	owner = getpid();
}

__attribute__((constructor(101))) static void libc_start(void)
{
	claim_memory();
	pthread_atfork(NULL, NULL, claim_memory);
	for (struct libc_symbol *symbol = first_symbol; symbol != end_of_symbols; symbol++)
		libc_resolve(symbol);
}

/*
 * AddressSanitizer refuses to start unless it is the first library, in case an earlier one hides
 * its allocator. We replace no allocator, and pass every call on to it.
 */
INTERPOSE(const char *, __asan_default_options, void)
{
	return "verify_asan_link_order=0";
}

/*
 * ThreadSanitizer sees our copies but not the atomics that order them. It must still see the calls
 * that we pass on for the program, so "called_from_lib" would be too much.
 */
INTERPOSE(const char *, __tsan_default_suppressions, void)
{
	return "race:libweft-hca.so\nmutex:libweft-hca.so\nthread:libweft-hca.so\n";
}

/* A program with one thread of its own may fork, and its child needs a progress thread too. */
INTERPOSE(const char *, __tsan_default_options, void)
{
	return "die_after_fork=0";
}
