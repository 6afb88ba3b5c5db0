/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "base/span.h"

#include <string.h>

struct span span_of(const struct iovec *segments, size_t count)
{
	struct span span = { .segments = segments };

	for (size_t i = 0; i < count; i++)
		span.length += segments[i].iov_len;
	return span;
}

bool span_next(struct span *span, struct iovec *piece)
{
	if (!span->length)
		return false;
	while (span->offset >= span->segments->iov_len)
		span->offset -= span->segments++->iov_len;
	piece->iov_base = (char *)span->segments->iov_base + span->offset;
	piece->iov_len = MIN(span->length, span->segments->iov_len - span->offset);
	span->offset += piece->iov_len;
	span->length -= piece->iov_len;
	return true;
}

size_t span_pieces(struct span span, struct iovec *pieces, size_t max)
{
	size_t count = 0;

	while (count < max && span_next(&span, &pieces[count]))
		count++;
	return count;
}

void span_gather(void *to, struct span span)
{
	for (struct iovec piece; span_next(&span, &piece);)
		to = mempcpy(to, piece.iov_base, piece.iov_len);
}

void span_scatter(struct span span, const void *from)
{
	for (struct iovec piece; span_next(&span, &piece);) {
		memcpy(piece.iov_base, from, piece.iov_len);
		from = (const char *)from + piece.iov_len;
	}
}

void span_copy(struct span to, struct span from)
{
	size_t done = 0;

	for (struct iovec piece; span_next(&to, &piece); done += piece.iov_len)
		span_gather(piece.iov_base, span_slice(from, done, piece.iov_len));
}
