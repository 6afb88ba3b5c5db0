/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * Decodes one direction of a socklnd connection from stdin, lists what it finds on stderr, and
 * encodes it again to stdout. The stream may start with its greetings, or at any frame.
 */
#include "lnet/wire/sock.h"

#include <stdio.h>

int main(void)
{
	static char input[1 << 22];
	size_t size = fread(input, 1, sizeof(input), stdin), at = 0;
	struct sock_request request;
	struct sock_hello hello;
	struct sock_frame frame;
	char output[sizeof(frame)];
	bool swapped = false;
	int rc = sock_request_decode(&request, input, size, NULL);

	if (rc > 0) {
		at += fwrite(output, 1, sock_request_encode(output, &request, false), stdout);
		fputs("request\n", stderr);
	}
	if (sock_hello_decode(&hello, &swapped, input + at, size - at, NULL) > 0) {
		at += fwrite(output, 1, sock_hello_encode(output, &hello, swapped), stdout);
		fputs("hello\n", stderr);
	} else {
		swapped = false;
	}
	while (at < size) {
		rc = sock_frame_decode(&frame, swapped, input + at, size - at, NULL);
		if (rc <= 0 || frame.kind != SOCK_LNET || frame.header.length > size - at - rc)
			return 1;
		at += fwrite(output, 1, sock_frame_encode(output, &frame, swapped), stdout);
		at += fwrite(input + at, 1, frame.header.length, stdout);
		fprintf(stderr, "frame %u %u %llu\n", frame.header.type, frame.header.length,
			(unsigned long long)frame.header.match_bits);
	}
	return 0;
}
