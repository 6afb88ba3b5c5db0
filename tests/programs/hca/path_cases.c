/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Every way in which libc reaches the emulated parts of /sys and /dev. */
#include "cases.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <linux/netlink.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#define ADAPTER "/sys/class/infiniband/weft0"
#define VERSION "/sys/class/misc/rdma_cm/abi_version"

static bool holds_version(int fd)
{
	char digit = 0;

	return read(fd, &digit, 1) == 1 && digit == '4' && !close(fd);
}

static void files_open_by_any_spelling(void)
{
	FILE *stream = fopen(VERSION, "re");

	CHECK(stream && fgetc(stream) == '4');
	CHECK(freopen(VERSION, "r", stream) && fgetc(stream) == '4' && !fclose(stream));
	CHECK(holds_version(open(VERSION, O_RDONLY)));
	CHECK(holds_version(open("//sys/./kernel/../class//misc/rdma_cm/abi_version", O_RDONLY)));
	CHECK(holds_version(openat(open("/", O_PATH), VERSION + 1, O_RDONLY)));
	CHECK(holds_version(
		openat(open("/sys/class/misc/rdma_cm", O_PATH), "abi_version", O_RDONLY)));
	CHECK(!chdir("/") && holds_version(open(VERSION + 1, O_RDONLY)));
	CHECK(!access(VERSION, R_OK) && !faccessat(AT_FDCWD, VERSION, R_OK, AT_EACCESS));
	CHECK_FAILS(open("/sys/class/misc/rdma_cmx/abi_version", O_RDONLY), ENOENT);
}

static void the_tree_cannot_be_written(void)
{
	CHECK_FAILS(open(VERSION, O_WRONLY | O_TRUNC), EACCES);
	CHECK(!fopen(VERSION, "w") && errno == EACCES);
	CHECK(holds_version(open(VERSION, O_RDONLY)));
}

static void check_device(const char *name, unsigned major, unsigned minor)
{
	int folder = open("/dev/infiniband", O_RDONLY), fd = openat(folder, name, O_RDWR);
	struct stat found[5];
	struct statx extended;
	char path[64];

	snprintf(path, sizeof(path), "/dev/infiniband/%s", name);
	CHECK(!stat(path, &found[0]) && !lstat(path, &found[1]) && !fstat(fd, &found[2]));
	CHECK(!fstatat(folder, name, &found[3], 0) && !fstatat(fd, "", &found[4], AT_EMPTY_PATH));
	for (int i = 0; i < 5; i++)
		CHECK(S_ISCHR(found[i].st_mode) && found[i].st_rdev == makedev(major, minor));
	CHECK(!statx(AT_FDCWD, path, 0, STATX_BASIC_STATS, &extended));
	CHECK(S_ISCHR(extended.stx_mode) && extended.stx_rdev_minor == minor);
	CHECK(!close(fd) && !close(folder));
}

static void devices_are_character_devices(void)
{
	check_device("uverbs0", 231, 192);
	check_device("umad0", 231, 0);
	check_device("issm0", 231, 64);
	check_device("rdma_cm", 10, 58);
	CHECK_FAILS(open("/dev/infiniband/uverbs99", O_RDWR), ENOENT);
}

static void listings_give_the_usual_paths(void)
{
	char *resolved = realpath(ADAPTER "/ports/../node_guid", NULL);
	struct dirent **entries;
	glob_t found;

	CHECK(resolved && !access(resolved, R_OK));
	free(resolved);
	CHECK(scandir("/sys/class/infiniband", &entries, NULL, alphasort) == 3);
	CHECK(!strcmp(entries[2]->d_name, "weft0"));
	CHECK(!glob("/sys/class/infiniband/*/ports/?", 0, NULL, &found));
	CHECK(found.gl_pathc == 1 && !strcmp(found.gl_pathv[0], ADAPTER "/ports/1"));
}

static void the_machines_adapters_stay_hidden(void)
{
	CHECK_FAILS(socket(AF_NETLINK, SOCK_RAW, NETLINK_RDMA), EPROTONOSUPPORT);
}

const struct test_case cases[] = {
	CASE(files_open_by_any_spelling),	 CASE(the_tree_cannot_be_written),
	CASE(devices_are_character_devices),	 CASE(listings_give_the_usual_paths),
	CASE(the_machines_adapters_stay_hidden), { NULL, NULL },
};
