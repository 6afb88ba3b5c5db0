/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "hca/path.h"

#include "fabric/shared/umad.h"
#include "hca/control.h"
#include "hca/libc.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#define DEVICE_FOLDER "/dev/infiniband"

static const struct emulated_folder {
	const char *path;
	bool any_suffix;
} folders[] = {
	{ "/sys/class/infiniband", true },
	{ "/sys/class/misc/rdma_cm", false },
	{ "/sys/class/net/ib", true },
	{ DEVICE_FOLDER, false },
};

static const struct device_kind {
	const char *name;
	hca_opener *open;
	unsigned major, first_minor;
	bool numbered;
} device_kinds[] = {
	{ "uverbs", uverbs_open, FABRIC_DEVICE_MAJOR, FABRIC_UVERBS_MINOR, true },
	{ "umad", umad_device_open, FABRIC_DEVICE_MAJOR, 0, true },
	{ "issm", issm_open, FABRIC_DEVICE_MAJOR, FABRIC_ISSM_MINOR, true },
	{ "rdma_cm", ucma_open, FABRIC_CM_MAJOR, FABRIC_CM_MINOR, false },
};

static bool has_prefix(const char *string, const char *prefix)
{
	return !strncmp(string, prefix, strlen(prefix));
}

static bool is_emulated(const char *path)
{
	for (size_t i = 0; i < ARRAY_SIZE(folders); i++) {
		size_t length = strlen(folders[i].path);

		if (!strncmp(path, folders[i].path, length) &&
		    (folders[i].any_suffix || !path[length] || path[length] == '/'))
			return true;
	}
	return false;
}

static bool is_interface(const char *name)
{
	return has_prefix(name, "ib") && name[2] >= '0' && name[2] <= '9';
}

/* The test that nearly every path of every program stops at. */
static bool may_be_ours(const char *path)
{
	for (const char *name = path; *name; name++) {
		if (name != path && name[-1] != '/')
			continue;
		if (*name == 'i' && (has_prefix(name, "infiniband") || is_interface(name) ||
				     has_prefix(name, "issm")))
			return true;
		if (*name == 'u' && (has_prefix(name, "uverbs") || has_prefix(name, "umad")))
			return true;
		if (*name == 'r' && has_prefix(name, "rdma_cm"))
			return true;
	}
	return false;
}

static bool append(char *out, size_t size, size_t *length, const char *text, size_t text_length)
{
	if (*length + text_length >= size)
		return false;
	memcpy(out + *length, text, text_length);
	*length += text_length;
	out[*length] = '\0';
	return true;
}

/*
 * Copies `path` without "//", "." and ".." up to the emulated folder in it, and the rest, which
 * may hold symbolic links, as it is. False if it leads into no such folder or does not fit.
 */
static bool normalize(const char *path, char *out, size_t size)
{
	size_t length = 0;

	while (*path) {
		const char *name = path + strspn(path, "/");
		size_t name_length = strcspn(name, "/");

		path = name + name_length;
		if (name_length == 2 && has_prefix(name, "..")) {
			while (length && out[--length] != '/')
				;
		} else if (name_length > 1 || (name_length && *name != '.')) {
			if (!append(out, size, &length, "/", 1) ||
			    !append(out, size, &length, name, name_length))
				return false;
			if (is_emulated(out))
				return append(out, size, &length, path, strlen(path));
		}
	}
	return false;
}

static bool make_absolute(int directory, const char *path, char *out, size_t size)
{
	char link[32] = "/proc/self/cwd";
	ssize_t link_length;
	size_t length;

	if (directory != AT_FDCWD)
		snprintf(link, sizeof(link), "/proc/self/fd/%d", directory);
	link_length = libc(readlink)(link, out, size);
	if (link_length <= 0)
		return false;
	length = (size_t)link_length;
	return append(out, size, &length, "/", 1) && append(out, size, &length, path, strlen(path));
}

/* Writes the path of this host's tree, and returns its length, or 0 if no fabric answers. */
static size_t write_root(char *out, size_t size)
{
	const struct hca_host *host = hca_identity();
	size_t length;

	if (!host)
		return 0;
	length = (size_t)snprintf(out, size, "%s/%s", hca_state_folder(), host->view.root);
	return length < size ? length : 0;
}

/* Not inlined, so that other paths do not pay for its stack. */
__attribute__((noinline)) static bool redirect(struct hca_path *redirected, int directory,
					       const char *path)
{
	char absolute[HCA_PATH_MAX], normal[HCA_PATH_MAX];
	size_t length;

	if (*path != '/') {
		if (!make_absolute(directory, path, absolute, sizeof(absolute)))
			return false;
		path = absolute;
		/* A folder that we redirected earlier is known to the kernel by its real name. */
		if (has_prefix(path, hca_state_folder())) {
			length = write_root(redirected->real, HCA_PATH_MAX);
			if (!strncmp(path, redirected->real, length) && path[length] == '/')
				path += length;
		}
	}
	if (!normalize(path, normal, sizeof(normal)))
		return false;
	length = write_root(redirected->real, HCA_PATH_MAX);
	if (!length || !append(redirected->real, HCA_PATH_MAX, &length, normal, strlen(normal)))
		return false;
	redirected->root_length = length - strlen(normal);
	return true;
}

const char *hca_path_redirect(struct hca_path *redirected, int directory, const char *path)
{
	int saved_errno;

	redirected->root_length = 0;
	if (likely(!path || !may_be_ours(path)) || !hca_state_folder())
		return path;
	saved_errno = errno;
	if (redirect(redirected, directory, path))
		path = redirected->real;
	errno = saved_errno;
	return path;
}

void hca_path_restore(const struct hca_path *redirected, char *real)
{
	size_t length = redirected->root_length;

	if (length && !strncmp(real, redirected->real, length) && is_emulated(real + length))
		memmove(real, real + length, strlen(real + length) + 1);
}

bool hca_path_device(const struct hca_path *redirected, struct hca_device *device)
{
	const char *name = redirected->real + redirected->root_length;

	if (!redirected->root_length || !has_prefix(name, DEVICE_FOLDER "/"))
		return false;
	name = strrchr(name, '/') + 1;
	for (size_t i = 0; i < ARRAY_SIZE(device_kinds); i++) {
		const struct device_kind *kind = &device_kinds[i];

		if (!has_prefix(name, kind->name))
			continue;
		device->open = kind->open;
		device->number =
			kind->numbered ? (unsigned)strtoul(name + strlen(kind->name), NULL, 10) : 0;
		device->id = makedev(kind->major, kind->first_minor + device->number);
		return true;
	}
	return false;
}
