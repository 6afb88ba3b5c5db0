/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "mix/socket.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

union files_room {
	struct cmsghdr header;
	char bytes[CMSG_SPACE(MIX_FILES_MAX * sizeof(int))];
};

int mix_socket_address(struct sockaddr_un *address, const char *path, struct error *error)
{
	*address = (struct sockaddr_un){ .sun_family = AF_UNIX };
	if (!*path || strlen(path) >= sizeof(address->sun_path))
		return error_set(error, -ENAMETOOLONG,
				 "a socket's path must have 1 to %zu bytes, unlike \"%s\"",
				 sizeof(address->sun_path) - 1, path);
	memcpy(address->sun_path, path, strlen(path));
	return 0;
}

int mix_dial(const char *path, struct error *error)
{
	const struct timeval patience = { MIX_PATIENCE_S, 0 };
	struct sockaddr_un address;
	int fd, rc = mix_socket_address(&address, path, error);

	if (rc)
		return rc;
	fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
	if (fd < 0)
		return error_set(error, -errno, "cannot make a socket: %s", strerror(errno));
	setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof(patience));
	setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof(patience));
	while ((rc = connect(fd, (struct sockaddr *)&address, sizeof(address))) && errno == EINTR)
		;
	if (!rc)
		return fd;
	rc = -errno;
	close(fd);
	if (rc == -ENOENT || rc == -ECONNREFUSED)
		return error_set(error, rc,
				 "no proxy is running at %s; start `weft proxy --socket %s`, or "
				 "name another socket in WEFT_PROXY",
				 path, path);
	return error_set(error, rc, "cannot reach the proxy at %s: %s%s", path, strerror(-rc),
			 rc == -EACCES ? "; see allow_user in its mpxyd.conf" : "");
}

int mix_tell(int socket, const struct mix_request *request)
{
	while (send(socket, request, sizeof(*request), MSG_NOSIGNAL) < 0)
		if (errno != EINTR)
			return -errno;
	return 0;
}

static size_t files_in(struct msghdr *message, int files[MIX_FILES_MAX])
{
	const struct cmsghdr *header = CMSG_FIRSTHDR(message);
	size_t count;

	if (!header || header->cmsg_level != SOL_SOCKET || header->cmsg_type != SCM_RIGHTS)
		return 0;
	count = MIN((header->cmsg_len - CMSG_LEN(0)) / sizeof(int), MIX_FILES_MAX);
	memcpy(files, CMSG_DATA(header), count * sizeof(int));
	return count;
}

int mix_ask(int socket, const struct mix_request *request, struct mix_answer *answer, int *files,
	    size_t count, struct error *error)
{
	char bytes[sizeof(*answer) + 1];
	union files_room room;
	struct msghdr message = { .msg_iov = &(struct iovec){ bytes, sizeof(bytes) },
				  .msg_iovlen = 1,
				  .msg_control = &room,
				  .msg_controllen = sizeof(room) };
	int came[MIX_FILES_MAX], rc = mix_tell(socket, request);
	size_t came_count;
	ssize_t size = -1;

	/* A proxy that turns us away says why and hangs up, without reading. */
	while (rc != -EAGAIN && (size = recvmsg(socket, &message, MSG_CMSG_CLOEXEC)) < 0 &&
	       (errno == EINTR || errno == ECONNRESET))
		;
	if (size < 0 && errno == EAGAIN)
		return error_set(error, -ETIMEDOUT, "the proxy has not answered for %d seconds",
				 MIX_PATIENCE_S);
	if (size <= 0)
		return error_set(error, -EPIPE, "the proxy has gone");
	came_count = files_in(&message, came);
	rc = mix_answer_parse(answer, bytes, size, error);
	if (!rc && !answer->status && answer->header.op != request->header.op)
		rc = error_set(error, -EPROTO, "the proxy has answered another question");
	if (!rc && !answer->status && came_count != count)
		rc = error_set(error, -EMFILE, "cannot take the proxy's files; see `ulimit -n`");
	for (size_t index = 0; index < came_count; index++)
		if (rc || answer->status)
			close(came[index]);
		else
			files[index] = came[index];
	return rc;
}

int mix_answer_send(int socket, const struct mix_answer *answer, const int *files, size_t count)
{
	union files_room room = { .bytes = { 0 } };
	struct msghdr message = { .msg_iov = &(struct iovec){ (void *)answer, sizeof(*answer) },
				  .msg_iovlen = 1 };

	if (count) {
		room.header.cmsg_len = CMSG_LEN(count * sizeof(int));
		room.header.cmsg_level = SOL_SOCKET;
		room.header.cmsg_type = SCM_RIGHTS;
		memcpy(room.bytes + CMSG_LEN(0), files, count * sizeof(int));
		message.msg_control = &room;
		message.msg_controllen = CMSG_SPACE(count * sizeof(int));
	}
	return sendmsg(socket, &message, MSG_DONTWAIT | MSG_NOSIGNAL) < 0 ? -errno : 0;
}

int mix_file_create(const char *name, size_t size)
{
	int rc, file = memfd_create(name, MFD_CLOEXEC | MFD_ALLOW_SEALING);

	if (file < 0)
		return -errno;
	if (!ftruncate(file, (off_t)size) &&
	    !fcntl(file, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL))
		return file;
	rc = -errno;
	close(file);
	return rc;
}

void *mix_file_map(int file, size_t size)
{
	struct stat status;
	void *memory;

	if (fstat(file, &status) || (size_t)status.st_size < size)
		return NULL;
	memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
	if (memory == MAP_FAILED)
		return NULL;
	madvise(memory, size, MADV_DONTFORK);
	return memory;
}

/* A socket, because the holder of an eventfd's other descriptor could make it block. */
bool mix_bell_ring(int bell, _Atomic uint32_t *asleep)
{
	atomic_thread_fence(memory_order_seq_cst);
	if (!atomic_load_explicit(asleep, memory_order_relaxed) || !atomic_exchange(asleep, 0))
		return false;
	send(bell, "", 1, MSG_DONTWAIT | MSG_NOSIGNAL);
	return true;
}

bool mix_bell_clear(int bell)
{
	char bytes[64];
	ssize_t size = recv(bell, bytes, sizeof(bytes), MSG_DONTWAIT);

	return size > 0 || (size < 0 && (errno == EAGAIN || errno == EINTR));
}
