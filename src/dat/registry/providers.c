/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "dat/registry/providers.h"

#include "base/list.h"
#include "dat/log.h"
#include "dat/registry/conf.h"
#include "dat/status.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

/* A provider that exports this is thread-safe, whatever its line says. */
#define THREAD_SAFE_SYMBOL "dat_provider_is_thread_safe"

/* The bits of DAT_DBG_TYPE. */
enum {
	LOG_ERRORS = 0x1,
	LOG_LOADING = 0x2 | 0x4 | 0x8,
};

/* A registered table. */
struct dat_entry {
	struct list link;
	DAT_PROVIDER_INFO info;
	const DAT_PROVIDER *table;
	unsigned users;
	void *library; /* NULL if the program registered the table itself */
};

/* Recursive, because a provider registers from inside its init and fini. */
static pthread_mutex_t lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
static struct list entries = LIST_INITIALIZER(entries);
static struct dat_conf conf;
static bool file_is_read, present_are_added;

static unsigned long setting(const char *name, unsigned long fallback)
{
	const char *value = getenv(name);

	return value ? strtoul(value, NULL, 0) : fallback;
}

PRINTF_LIKE(2, 3) static void say(unsigned type, const char *format, ...)
{
	va_list arguments;

	if (!(setting("DAT_DBG_TYPE", LOG_ERRORS) & type))
		return;
	va_start(arguments, format);
	dat_log_line(setting("DAT_DBG_DEST", 0), "dat", "", format, arguments);
	va_end(arguments);
}

static void read_file(void)
{
	struct error error;

	if (file_is_read)
		return;
	file_is_read = true;
	if (dat_conf_load(&conf, &error))
		say(LOG_ERRORS, "%s", error.message);
	for (const struct dat_conf_line *line = conf.lines; line < conf.lines + conf.count; line++)
		if (line->problem)
			say(LOG_ERRORS, "%s:%u: %s", conf.path, line->number, line->problem);
}

/* Put off until needed, since it opens every adapter. */
static void add_present(void)
{
	if (!present_are_added)
		present_are_added = !dat_conf_add_present(&conf);
}

/* How far `offered` is from `wanted`: a subtype of DAT_PROVIDER_NOT_FOUND, or 0 for a match. */
static DAT_RETURN_SUBTYPE mismatch(const DAT_PROVIDER_INFO *offered,
				   const DAT_PROVIDER_INFO *wanted)
{
	if (strncmp(offered->ia_name, wanted->ia_name, DAT_NAME_MAX_LENGTH) != 0)
		return DAT_NAME_NOT_REGISTERED;
	if (offered->dapl_version_major != wanted->dapl_version_major)
		return DAT_MAJOR_NOT_FOUND;
	if (offered->dapl_version_minor != wanted->dapl_version_minor)
		return DAT_MINOR_NOT_FOUND;
	return !offered->is_thread_safe != !wanted->is_thread_safe ? DAT_THREAD_SAFETY_NOT_FOUND
								   : DAT_NO_SUBTYPE;
}

static struct dat_entry *find_exact(const DAT_PROVIDER_INFO *info)
{
	list_for_each (struct dat_entry, entry, &entries, link)
		if (!mismatch(&entry->info, info))
			return entry;
	return NULL;
}

/* A thread-safe provider serves either kind of program. */
static struct dat_entry *find(const DAT_PROVIDER_INFO *wanted)
{
	struct dat_entry *entry = find_exact(wanted);
	DAT_PROVIDER_INFO safe = *wanted;

	safe.is_thread_safe = DAT_TRUE;
	return entry ? entry : find_exact(&safe);
}

/* The lines of DAT 1.2 name its libraries, whose work the 2.0 providers do. */
static const char *library_of(const struct dat_conf_line *line)
{
	if (line->info.dapl_version_major != 1)
		return line->library;
	if (strstr(line->library, "libdaplscm.so"))
		return "libdaploscm.so.2";
	if (strstr(line->library, "libdaplcma.so"))
		return "libdaplofa.so.2";
	return strstr(line->library, "libdaplo") ? line->library : NULL;
}

/* The original providers expect our symbols without naming us, which RTLD_LOCAL would defeat. */
static void *open_library(const char *name)
{
	void *library = dlopen(name, RTLD_NOW), *self;

	if (library)
		return library;
	self = dlopen("libdat2.so.2", RTLD_NOW | RTLD_NOLOAD | RTLD_GLOBAL);
	if (self)
		dlclose(self);
	return dlopen(name, RTLD_NOW);
}

/* Has the provider register, or else returns why it cannot. */
static const char *start_provider(void *library, const struct dat_conf_line *line,
				  const DAT_PROVIDER_INFO *wanted)
{
	DAT_PROVIDER_INIT_FUNC init = dlsym(library, DAT_PROVIDER_INIT_FUNC_STR);
	DAT_PROVIDER_INFO info = line->info;
	struct dat_entry *entry;

	if (dlsym(library, THREAD_SAFE_SYMBOL))
		info.is_thread_safe = DAT_TRUE;
	if (!init)
		return "the library is not a DAT provider";
	if (wanted->is_thread_safe && !info.is_thread_safe)
		return "the provider is not thread-safe";
	init(&info, line->parameters);
	entry = find_exact(&info);
	if (!entry)
		return "the provider did not take its parameters, which should be \"DEVICE PORT\"";
	entry->library = library;
	return NULL;
}

static bool load(const struct dat_conf_line *line, const DAT_PROVIDER_INFO *wanted)
{
	const char *name = library_of(line), *problem;
	void *library = name ? open_library(name) : NULL;

	if (library)
		problem = start_provider(library, line, wanted);
	else
		problem = name ? dlerror() : "a provider built for DAT 1.2 cannot be loaded";
	if (!problem) {
		say(LOG_LOADING, "%s: loaded %s for \"%s\"", wanted->ia_name, name,
		    line->parameters);
		return true;
	}
	say(LOG_ERRORS, "%s: %s", wanted->ia_name, problem);
	if (library)
		dlclose(library);
	return false;
}

/* Tries each line of that name in turn. Returns 0, or the subtype of the nearest miss. */
static DAT_RETURN_SUBTYPE load_any(const DAT_PROVIDER_INFO *wanted)
{
	DAT_RETURN_SUBTYPE nearest = DAT_NAME_NOT_REGISTERED;

	for (size_t index = 0; index < conf.count; index++) {
		const struct dat_conf_line *line = &conf.lines[index];
		DAT_RETURN_SUBTYPE miss = mismatch(&line->info, wanted);

		if (!dat_conf_is_usable(line))
			continue;
		if ((!miss || miss == DAT_THREAD_SAFETY_NOT_FOUND) && load(line, wanted))
			return DAT_NO_SUBTYPE;
		nearest = MAX(nearest, miss);
	}
	return nearest;
}

static bool file_names(const char *name)
{
	for (size_t index = 0; index < conf.count; index++)
		if (!strcmp(conf.lines[index].info.ia_name, name))
			return true;
	return false;
}

DAT_RETURN dat_entry_get(const char *name, DAT_UINT32 major, DAT_UINT32 minor, bool thread_safe,
			 struct dat_entry **entry)
{
	DAT_PROVIDER_INFO wanted = { "", major, minor, thread_safe };
	DAT_RETURN_SUBTYPE miss = DAT_NO_SUBTYPE;

	if (!name || strlen(name) >= sizeof(wanted.ia_name))
		return BAD_ARGUMENT(1);
	memcpy(wanted.ia_name, name, strlen(name));
	pthread_mutex_lock(&lock);
	if (!find(&wanted)) {
		read_file();
		if (!file_names(name))
			add_present();
		miss = load_any(&wanted);
	}
	*entry = find(&wanted);
	if (*entry)
		(*entry)->users++;
	pthread_mutex_unlock(&lock);
	return *entry ? DAT_SUCCESS : FAILURE(PROVIDER_NOT_FOUND, NO_SUBTYPE) | miss;
}

static void forget(struct dat_entry *entry)
{
	if (entry)
		list_remove(&entry->link);
	free(entry);
}

static void unload(struct dat_entry *entry)
{
	DAT_PROVIDER_INFO info = entry->info;
	void *library = entry->library;
	DAT_PROVIDER_FINI_FUNC fini = dlsym(library, DAT_PROVIDER_FINI_FUNC_STR);

	if (fini)
		fini(&info);
	forget(find_exact(&info));
	dlclose(library);
}

void dat_entry_put(struct dat_entry *entry)
{
	pthread_mutex_lock(&lock);
	if (!--entry->users && entry->library)
		unload(entry);
	pthread_mutex_unlock(&lock);
}

const DAT_PROVIDER *dat_entry_table(const struct dat_entry *entry)
{
	return entry->table;
}

DAT_RETURN dat_registry_add_provider(const DAT_PROVIDER *provider, const DAT_PROVIDER_INFO *info)
{
	DAT_RETURN status = DAT_SUCCESS;
	struct dat_entry *entry;

	if (!provider || !info)
		return provider ? BAD_ARGUMENT(2) : BAD_ARGUMENT(1);
	pthread_mutex_lock(&lock);
	if (find_exact(info)) {
		status = FAILURE(PROVIDER_ALREADY_REGISTERED, NO_SUBTYPE);
	} else if (!(entry = malloc(sizeof(*entry)))) {
		status = OUT_OF(MEMORY);
	} else {
		*entry = (struct dat_entry){ .info = *info, .table = provider };
		list_append(&entries, &entry->link);
	}
	pthread_mutex_unlock(&lock);
	return status;
}

DAT_RETURN dat_registry_remove_provider(const DAT_PROVIDER *provider, const DAT_PROVIDER_INFO *info)
{
	DAT_RETURN status = DAT_SUCCESS;
	struct dat_entry *entry;

	if (!provider || !info)
		return provider ? BAD_ARGUMENT(2) : BAD_ARGUMENT(1);
	pthread_mutex_lock(&lock);
	entry = find_exact(info);
	if (!entry)
		status = FAILURE(PROVIDER_NOT_FOUND, NAME_NOT_REGISTERED);
	else if (entry->users)
		status = FAILURE(PROVIDER_IN_USE, NO_SUBTYPE);
	else
		forget(entry);
	pthread_mutex_unlock(&lock);
	return status;
}

/* Whether one of the first `count` lines offers it. */
static bool is_offered(const DAT_PROVIDER_INFO *info, size_t count)
{
	for (size_t index = 0; index < count; index++)
		if (dat_conf_is_usable(&conf.lines[index]) &&
		    !mismatch(&conf.lines[index].info, info))
			return true;
	return false;
}

static void list_one(const DAT_PROVIDER_INFO *info, DAT_COUNT room, DAT_COUNT *total,
		     DAT_PROVIDER_INFO *list[])
{
	if (*total < room && list[*total])
		*list[*total] = *info;
	++*total;
}

DAT_RETURN dat_registry_list_providers(DAT_COUNT room, DAT_COUNT *count, DAT_PROVIDER_INFO *list[])
{
	DAT_COUNT total = 0, usable_room = list ? room : 0;

	if (!count)
		return BAD_ARGUMENT(2);
	pthread_mutex_lock(&lock);
	read_file();
	add_present();
	for (size_t index = 0; index < conf.count; index++)
		if (dat_conf_is_usable(&conf.lines[index]) &&
		    !is_offered(&conf.lines[index].info, index))
			list_one(&conf.lines[index].info, usable_room, &total, list);
	list_for_each (struct dat_entry, entry, &entries, link)
		if (!entry->library && !is_offered(&entry->info, conf.count))
			list_one(&entry->info, usable_room, &total, list);
	pthread_mutex_unlock(&lock);
	/* Asking with no room is how a program learns the number. */
	*count = usable_room > 0 ? MIN(total, room) : total;
	if (usable_room <= 0)
		return BAD_ARGUMENT(1);
	for (DAT_COUNT index = 0; index < *count; index++)
		if (!list[index])
			return BAD_ARGUMENT(3);
	return DAT_SUCCESS;
}
