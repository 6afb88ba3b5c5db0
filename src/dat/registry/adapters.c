/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Opening and closing adapters, in both the ordinary and the query-only way. */
#include "dat/registry/adapters.h"

#include "dat/registry/providers.h"
#include "dat/status.h"

#include <pthread.h>
#include <stdatomic.h>
#include <string.h>

struct adapter {
	_Atomic(DAT_IA_HANDLE) object;
	struct dat_entry *entry; /* NULL if the number is free */
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct adapter adapters[DAT_ADAPTERS_MAX];
static size_t last_number;

/* Numbers go round, so that a closed one stays invalid for as long as it can. 0 if none is free. */
static size_t take_number(struct dat_entry *entry)
{
	size_t number = 0;

	pthread_mutex_lock(&lock);
	for (size_t tries = 1; tries < DAT_ADAPTERS_MAX && !number; tries++) {
		last_number = last_number % (DAT_ADAPTERS_MAX - 1) + 1;
		if (!adapters[last_number].entry)
			number = last_number;
	}
	if (number)
		adapters[number].entry = entry;
	pthread_mutex_unlock(&lock);
	return number;
}

static void release_number(size_t number)
{
	struct dat_entry *entry;

	pthread_mutex_lock(&lock);
	entry = adapters[number].entry;
	adapters[number].entry = NULL;
	pthread_mutex_unlock(&lock);
	dat_entry_put(entry);
}

/* 0 unless it is an open adapter, in either form. */
static size_t number_of(DAT_IA_HANDLE ia)
{
	if (dat_is_number(ia))
		return adapters[(uintptr_t)ia].object ? (uintptr_t)ia : 0;
	for (size_t number = 1; number < DAT_ADAPTERS_MAX; number++)
		if (adapters[number].object == ia)
			return number;
	return 0;
}

DAT_IA_HANDLE dat_adapter_object(DAT_IA_HANDLE ia)
{
	return adapters[number_of(ia)].object;
}

DAT_RETURN dats_get_ia_handle(DAT_IA_HANDLE ia, DAT_IA_HANDLE *other_form)
{
	size_t number = number_of(ia);

	if (!number)
		return BAD_HANDLE(IA);
	if (!other_form)
		return BAD_ARGUMENT(2);
	*other_form = dat_is_number(ia) ? adapters[number].object : DAT_UL_TO_IA_HANDLE(number);
	return DAT_SUCCESS;
}

static DAT_RETURN begin_open(const char *name, DAT_UINT32 major, DAT_UINT32 minor, bool thread_safe,
			     size_t *number)
{
	struct dat_entry *entry;
	DAT_RETURN status = dat_entry_get(name, major, minor, thread_safe, &entry);

	if (status)
		return status;
	*number = take_number(entry);
	if (*number)
		return DAT_SUCCESS;
	dat_entry_put(entry);
	return OUT_OF(DEVICE);
}

/* The table's own copy of the name if it has one, which tells a provider which entry is meant. */
static DAT_NAME_PTR name_in(const DAT_PROVIDER *table, DAT_NAME_PTR name)
{
	return table->device_name && !strcmp(table->device_name, name)
		       ? (DAT_NAME_PTR)table->device_name
		       : name;
}

static DAT_RETURN end_open(size_t number, DAT_RETURN status, DAT_IA_HANDLE *ia)
{
	if (status) {
		release_number(number);
		return status;
	}
	adapters[number].object = *ia;
	*ia = DAT_UL_TO_IA_HANDLE(number);
	return DAT_SUCCESS;
}

DAT_RETURN dat_ia_openv(DAT_NAME_PTR name, DAT_COUNT async_qlen, DAT_EVD_HANDLE *async_evd,
			DAT_IA_HANDLE *ia, DAT_UINT32 major, DAT_UINT32 minor,
			DAT_BOOLEAN thread_safe)
{
	const DAT_PROVIDER *table;
	DAT_RETURN status;
	size_t number;

	if (!ia)
		return BAD_HANDLE(IA);
	status = begin_open(name, major, minor, thread_safe, &number);
	if (status)
		return status;
	table = dat_entry_table(adapters[number].entry);
	status = table->ia_open_func(name_in(table, name), async_qlen, async_evd, ia);
	return end_open(number, status, ia);
}

/* Of two threads that close one adapter, only one gets it. */
static DAT_IA_HANDLE begin_close(size_t number)
{
	return atomic_exchange(&adapters[number].object, NULL);
}

static DAT_RETURN end_close(size_t number, DAT_IA_HANDLE object, DAT_RETURN status)
{
	if (status)
		adapters[number].object = object;
	else
		release_number(number);
	return status;
}

DAT_RETURN dat_ia_close(DAT_IA_HANDLE ia, DAT_CLOSE_FLAGS flags)
{
	size_t number = number_of(ia);
	DAT_IA_HANDLE object = begin_close(number);

	if (!object)
		return BAD_HANDLE(IA);
	return end_close(number, object,
			 DAT_HANDLE_TO_PROVIDER(object)->ia_close_func(object, flags));
}

static DAT_RETURN extend(const DAT_PROVIDER *table, DAT_HANDLE handle, DAT_EXTENDED_OP operation,
			 va_list arguments)
{
	if (!table->handle_extendedop_func)
		return NOT_IMPLEMENTED;
	return table->handle_extendedop_func(handle, operation, arguments);
}

/* The provider gets the name in place of a handle, and the arguments after it. */
static DAT_RETURN open_extension(DAT_EXTENDED_OP operation, va_list arguments)
{
	DAT_NAME_PTR name = va_arg(arguments, DAT_NAME_PTR);
	const DAT_PROVIDER *table;
	DAT_IA_HANDLE *ia;
	DAT_RETURN status;
	size_t number;
	va_list ahead;

	va_copy(ahead, arguments);
	ia = va_arg(ahead, DAT_IA_HANDLE *);
	va_end(ahead);
	if (!ia)
		return BAD_ARGUMENT(2);
	status = begin_open(name, DAT_VERSION_MAJOR, DAT_VERSION_MINOR, false, &number);
	if (status)
		return status;
	table = dat_entry_table(adapters[number].entry);
	status = extend(table, name_in(table, name), operation, arguments);
	return end_open(number, status, ia);
}

static DAT_RETURN close_extension(DAT_IA_HANDLE ia, DAT_EXTENDED_OP operation, va_list arguments)
{
	size_t number = number_of(ia);
	DAT_IA_HANDLE object = begin_close(number);

	if (!object)
		return BAD_HANDLE(IA);
	return end_close(number, object,
			 extend(DAT_HANDLE_TO_PROVIDER(object), object, operation, arguments));
}

DAT_RETURN dat_extension_op(DAT_HANDLE handle, DAT_EXTENDED_OP operation, ...)
{
	DAT_HANDLE object = dat_any_object(handle);
	DAT_RETURN status = BAD_ANY_HANDLE;
	va_list arguments;

	va_start(arguments, operation);
	if (operation & DAT_OPEN_EXTENSION_BASE)
		status = open_extension(operation, arguments);
	else if (operation & DAT_CLOSE_EXTENSION_BASE)
		status = close_extension(handle, operation, arguments);
	else if (object)
		status = extend(DAT_HANDLE_TO_PROVIDER(object), object, operation, arguments);
	va_end(arguments);
	return status;
}

/* What the provider of `name` says of `other`. */
static DAT_RETURN ask_related(DAT_NAME_PTR name, DAT_NAME_PTR other, DAT_HA_RELATIONSHIP *answer)
{
	DAT_EVD_HANDLE async_evd = DAT_HANDLE_NULL;
	DAT_IA_HANDLE ia, object;
	DAT_IA_HA_RELATED_FUNC ask;
	DAT_BOOLEAN related;
	DAT_RETURN status = dat_ia_open(name, 1, &async_evd, &ia);

	*answer = DAT_HA_UNKNOWN;
	if (status)
		return DAT_GET_TYPE(status) == DAT_PROVIDER_NOT_FOUND ? status : DAT_SUCCESS;
	object = dat_adapter_object(ia);
	ask = DAT_HANDLE_TO_PROVIDER(object)->ia_ha_related_func;
	if (ask && !ask(object, other, &related))
		*answer = related ? DAT_HA_TRUE : DAT_HA_FALSE;
	return dat_ia_close(ia, DAT_CLOSE_ABRUPT_FLAG);
}

DAT_RETURN dat_registry_providers_related(DAT_NAME_PTR first, DAT_NAME_PTR second,
					  DAT_HA_RELATIONSHIP *relationship)
{
	DAT_HA_RELATIONSHIP one, other;
	DAT_RETURN status;

	if (!first || !second || !relationship)
		return !first ? BAD_ARGUMENT(1) : !second ? BAD_ARGUMENT(2) : BAD_ARGUMENT(3);
	if ((status = ask_related(first, second, &one)) ||
	    (status = ask_related(second, first, &other)))
		return status;
	if (one == DAT_HA_UNKNOWN || other == DAT_HA_UNKNOWN)
		*relationship = one == DAT_HA_UNKNOWN ? other : one;
	else
		*relationship = one == other ? one : DAT_HA_CONFLICTING;
	return DAT_SUCCESS;
}
