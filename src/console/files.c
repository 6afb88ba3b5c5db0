/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "console/files.h"

#include "base/mkdirs.h"
#include "base/text.h"
#include "sm/control/files.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
	TOKEN_MIN = 16,
	TOKEN_RANDOM_BYTES = 24,
};

static int take_token(struct text *text, char token[CONSOLE_TOKEN_MAX + 1], struct error *error)
{
	const char *word = "";
	size_t length = 0;

	for (char *line; !*word && (line = text_next_line(text));)
		word = text_trim(line);
	while (isgraph((unsigned char)word[length]))
		length++;
	if (word[length] || length < TOKEN_MIN || length > CONSOLE_TOKEN_MAX)
		return error_at(error, -EINVAL, text->name, 0,
				"a token is one word of %d to %d ASCII characters; remove the file "
				"to get a new one",
				TOKEN_MIN, CONSOLE_TOKEN_MAX);
	memcpy(token, word, length + 1);
	return 0;
}

int console_read_token(const char *path, char token[CONSOLE_TOKEN_MAX + 1], struct error *error)
{
	struct stat status;
	struct text text;
	int rc;

	if (stat(path, &status))
		return error_set(error, -errno, "cannot read the token in %s: %m", path);
	if (geteuid() && status.st_uid != geteuid())
		return error_at(error, -EACCES, path, 0, "the token belongs to another user");
	if (status.st_mode & (S_IRWXG | S_IRWXO))
		return error_at(error, -EACCES, path, 0,
				"other users can open the token; change it, and run 'chmod 600'");
	rc = text_open(&text, path, error);
	if (rc)
		return rc;
	rc = take_token(&text, token, error);
	text_close(&text);
	return rc;
}

static int make_token(const char *path, struct error *error)
{
	char text[2 * TOKEN_RANDOM_BYTES + 1];
	uint8_t bytes[TOKEN_RANDOM_BYTES];
	int fd, rc = 0;

	if (getrandom(bytes, sizeof(bytes), 0) != sizeof(bytes))
		return error_set(error, -EIO, "cannot draw a token: %m");
	for (size_t i = 0; i < sizeof(bytes); i++)
		snprintf(text + 2 * i, 3, "%02x", bytes[i]);
	fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	if (fd < 0 || dprintf(fd, "%s\n", text) != sizeof(text))
		rc = error_set(error, -errno,
			       "cannot write %s: %m; --http-dir names another folder", path);
	if (fd >= 0 && (close(fd) || rc))
		unlink(path);
	return rc;
}

int console_files_token(const char *folder, char token[CONSOLE_TOKEN_MAX + 1], struct error *error)
{
	char path[PATH_MAX];
	struct stat status;
	int rc = 0;

	snprintf(path, sizeof(path), "%s/" CONSOLE_TOKEN_FILE, folder);
	mkdirs(AT_FDCWD, folder, 0755);
	if (lstat(path, &status))
		rc = make_token(path, error);
	else if (status.st_uid != geteuid() && status.st_uid)
		rc = error_at(error, -EACCES, path, 0, "the token belongs to another user");
	return rc ?: console_read_token(path, token, error);
}

int console_files_announce(const char *folder, const char *url, struct error *error)
{
	char path[PATH_MAX];
	int fd, rc = 0;

	snprintf(path, sizeof(path), "%s/" CONSOLE_ADDRESS_FILE, folder);
	/* A new file, so that no reader's look at the old one's lock is in the way. */
	unlink(path);
	fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0644);
	if (fd < 0 || flock(fd, LOCK_EX) || dprintf(fd, "%s\n", url) < 0)
		rc = error_set(error, -errno,
			       "cannot write %s: %m; --http-dir names another folder", path);
	if (rc && fd >= 0)
		close(fd);
	return rc ?: fd;
}

void console_files_withdraw(const char *folder, int fd)
{
	char path[PATH_MAX];
	struct stat status;

	if (fd < 0)
		return;
	snprintf(path, sizeof(path), "%s/" CONSOLE_ADDRESS_FILE, folder);
	/* Unless a later manager has put its own in the same place. */
	if (!fstat(fd, &status) && status.st_nlink)
		unlink(path);
	close(fd);
}
