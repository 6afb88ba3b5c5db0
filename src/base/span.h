/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* A run of bytes within a scatter/gather list, which it borrows. Zeros make an empty span. */
#pragma once

#include "base/util.h"

#include <sys/uio.h>

struct span {
	const struct iovec *segments;
	size_t offset; /* from the start of the first segment; may lie beyond its end */
	size_t length;
};

/* All of a list. */
struct span span_of(const struct iovec *segments, size_t count);

static inline struct span span_slice(struct span span, size_t offset, size_t length)
{
	assert(offset <= span.length && length <= span.length - offset);
	return (struct span){ span.segments, span.offset + offset, length };
}

/* Takes the next contiguous piece, which is never empty, off the front. False at the end. */
bool span_next(struct span *span, struct iovec *piece);

/* Lists the first pieces, at most `max`, and returns their number. */
size_t span_pieces(struct span span, struct iovec *pieces, size_t max);

/* Each copies as many bytes as `span` or `to` has. */
void span_gather(void *to, struct span span);
void span_scatter(struct span span, const void *from);
void span_copy(struct span to, struct span from);
