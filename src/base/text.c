/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "base/text.h"

#include "base/array.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum encoding {
	UTF8,
	UTF16_LITTLE,
	UTF16_BIG
};

/* Without a mark, UTF-16 shows by the zero half of an ASCII first character. */
static enum encoding detect_encoding(const uint8_t *bytes, size_t size)
{
	if (size < 2)
		return UTF8;
	if ((bytes[0] == 0xff && bytes[1] == 0xfe) || (bytes[0] && !bytes[1]))
		return UTF16_LITTLE;
	if ((bytes[0] == 0xfe && bytes[1] == 0xff) || (!bytes[0] && bytes[1]))
		return UTF16_BIG;
	return UTF8;
}

static char *put_utf8(char *out, uint32_t code)
{
	static const uint8_t lead[] = { 0, 0xc0, 0xe0, 0xf0 };
	int extra = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);

	*out++ = (char)(lead[extra] | code >> (6 * extra));
	while (extra--)
		*out++ = (char)(0x80 | ((code >> (6 * extra)) & 0x3f));
	return out;
}

static size_t decode_utf16(char *out, const uint8_t *bytes, size_t size, bool big)
{
	char *end = out;

	for (size_t i = 0; i + 1 < size; i += 2) {
		uint32_t code = (uint32_t)bytes[i + !big] << 8 | bytes[i + big];

		if ((code & 0xfc00) == 0xd800 && i + 3 < size &&
		    (bytes[i + 2 + !big] & 0xfc) == 0xdc) {
			i += 2;
			code = 0x10000 + ((code & 0x3ff) << 10 | (bytes[i + !big] & 3U) << 8 |
					  bytes[i + big]);
		}
		end = put_utf8(end, code);
	}
	return (size_t)(end - out);
}

static int decode(struct text *text, const char *name, const void *bytes, size_t size,
		  enum encoding encoding, struct error *error)
{
	char *data = malloc(encoding == UTF8 ? size + 1 : size / 2 * 3 + 1);

	*text = (struct text){ .name = name };
	if (!data)
		return error_at(error, -ENOMEM, name, 0, "out of memory");
	if (encoding != UTF8)
		size = decode_utf16(data, bytes, size, encoding == UTF16_BIG);
	else if (size)
		memcpy(data, bytes, size);
	data[size] = '\0';
	if (strlen(data) != size) {
		free(data);
		return error_at(
			error, -EINVAL, name, 0,
			"not a text file: it holds zero bytes (unpack it if it is compressed)");
	}
	text->data = data;
	text->cursor = data + (strncmp(data, "\xef\xbb\xbf", 3) ? 0 : 3);
	return 0;
}

int text_from_bytes(struct text *text, const char *name, const void *bytes, size_t size,
		    struct error *error)
{
	return decode(text, name, bytes, size, detect_encoding(bytes, size), error);
}

static int read_all(int fd, char **bytes, size_t *size)
{
	size_t capacity = 0;
	struct stat status;

	if (!fstat(fd, &status) && S_ISREG(status.st_mode) && status.st_size > TEXT_SIZE_MAX)
		return -EFBIG;
	while (*size <= TEXT_SIZE_MAX) {
		ssize_t got;

		if (array_reserve(*bytes, capacity, *size + 65536))
			return -ENOMEM;
		got = read(fd, *bytes + *size, MIN(capacity - *size, 1U << 20));
		if (got == 0)
			return 0;
		if (got < 0 && errno != EINTR)
			return -errno;
		*size += (size_t)MAX(got, 0);
	}
	return -EFBIG;
}

int text_open(struct text *text, const char *path, struct error *error)
{
	bool is_stdin = strcmp(path, "-") == 0;
	int fd = is_stdin ? STDIN_FILENO : open(path, O_RDONLY | O_CLOEXEC);
	char *bytes = NULL;
	size_t size = 0;
	int rc = fd < 0 ? -errno : read_all(fd, &bytes, &size);

	*text = (struct text){ .name = path };
	if (fd >= 0 && !is_stdin)
		close(fd);
	if (rc == -EFBIG)
		error_at(error, rc, path, 0, "larger than the limit of %d MiB",
			 TEXT_SIZE_MAX >> 20);
	else if (rc)
		error_at(error, rc, path, 0, "%s", strerror(-rc));
	else
		rc = text_from_bytes(text, is_stdin ? "standard input" : path, bytes, size, error);
	free(bytes);
	return rc;
}

/* The length of the bytes up to and with the last `ending`, or 0. */
static size_t cut_after(const uint8_t *bytes, size_t size, enum encoding encoding, char ending)
{
	size_t unit = encoding == UTF8 ? 1 : 2;
	uint8_t wanted[2] = { 0 };

	wanted[encoding == UTF16_BIG] = (uint8_t)ending;
	while (size && memcmp(bytes + size - unit, wanted, unit) != 0)
		size -= unit;
	return size;
}

static int scan_pieces(FILE *in, uint8_t *bytes, const char *name, text_piece_fn *take,
		       void *context, struct error *error)
{
	size_t size = fread(bytes, 1, TEXT_PIECE_SIZE, in);
	enum encoding encoding = detect_encoding(bytes, size);
	unsigned line = 0;
	int rc = 0;

	while (!rc && size && !ferror(in)) {
		size_t whole =
			size < TEXT_PIECE_SIZE ? size : cut_after(bytes, size, encoding, '\n');
		struct text piece;

		if (!whole)
			whole = cut_after(bytes, size, encoding, '\r');
		rc = decode(&piece, name, bytes, whole ? whole : size, encoding, error);
		piece.line = line;
		if (!rc)
			rc = whole ? take(context, &piece)
				   : error_at(error, -EFBIG, name, line + 1,
					      "this line is longer than the limit of %d MiB",
					      TEXT_PIECE_SIZE >> 20);
		line = piece.line;
		text_close(&piece);
		size -= whole;
		memmove(bytes, bytes + whole, size);
		size += fread(bytes + size, 1, TEXT_PIECE_SIZE - size, in);
	}
	return !rc && ferror(in) ? error_at(error, -errno, name, 0, "%s", strerror(errno)) : rc;
}

int text_scan(const char *path, text_piece_fn *take, void *context, struct error *error)
{
	bool is_stdin = strcmp(path, "-") == 0;
	FILE *in = is_stdin ? stdin : fopen(path, "re");
	uint8_t *bytes;
	int rc;

	if (!in)
		return error_at(error, -errno, path, 0, "%s", strerror(errno));
	bytes = malloc(TEXT_PIECE_SIZE);
	rc = bytes ? scan_pieces(in, bytes, is_stdin ? "standard input" : path, take, context,
				 error)
		   : error_at(error, -ENOMEM, path, 0, "out of memory");
	free(bytes);
	if (!is_stdin)
		fclose(in);
	return rc;
}

void text_close(struct text *text)
{
	free(text->data);
	text->data = NULL;
	text->cursor = NULL;
}

/* The ASCII that a word processor turned into the punctuation at `in`, or 0. */
static char plain_punctuation(const char *in)
{
	if (strncmp(in, "\xe2\x80", 2) != 0 || !in[2])
		return 0;
	if (strchr("\x98\x99", in[2]))
		return '\'';
	if (strchr("\x9c\x9d", in[2]))
		return '"';
	return strchr("\x93\x94", in[2]) ? '-' : 0;
}

void text_tidy(struct text *text, bool straighten)
{
	char *out = strpbrk(text->cursor, "\033\xc2\xe2");

	if (!out)
		return;
	for (const char *in = out; *in;) {
		if (in[0] == '\033' && in[1] == '[') {
			in += 2 + strspn(in + 2, "0123456789;?");
			in += *in >= '@';
		} else if (in[0] == '\xc2' && in[1] == '\xa0') {
			*out++ = ' ';
			in += 2;
		} else if (straighten && plain_punctuation(in)) {
			*out++ = plain_punctuation(in);
			in += 3;
		} else {
			*out++ = *in++;
		}
	}
	*out = '\0';
}

char *text_next_line(struct text *text)
{
	char *line = text->cursor, *end;
	size_t returns;

	if (!line || !*line)
		return NULL;
	end = line + strcspn(line, "\r\n");
	/* Terminal logs end a line with several CRs before the LF. */
	returns = strspn(end, "\r");
	if (end[returns] == '\n')
		text->cursor = end + returns + 1;
	else
		text->cursor = end + (*end != '\0');
	*end = '\0';
	text->line++;
	return line;
}

char *text_trim(char *string)
{
	size_t length;

	while (isspace((unsigned char)*string))
		string++;
	length = strlen(string);
	while (length && isspace((unsigned char)string[length - 1]))
		length--;
	string[length] = '\0';
	return string;
}

bool text_next_word(char **rest, char **word)
{
	char *in = *rest + strspn(*rest, " \t"), *out = in, quote = '\0';

	*word = *in && *in != '#' ? in : NULL;
	if (!*word)
		return true;
	for (; *in && (quote || !isblank((unsigned char)*in)); in++) {
		if (quote ? *in == quote : *in == '"' || *in == '\'')
			quote = (char)(quote ? '\0' : *in);
		else
			*out++ = *in;
	}
	*rest = *in ? in + 1 : in;
	*out = '\0';
	return !quote;
}

bool text_to_number(const char *string, uint64_t max, uint64_t *number)
{
	uint64_t sum = 0;

	do {
		if (!isdigit((unsigned char)*string) || __builtin_mul_overflow(sum, 10, &sum) ||
		    __builtin_add_overflow(sum, *string - '0', &sum) || sum > max)
			return false;
	} while (*++string);
	*number = sum;
	return true;
}

void text_append(char *out, size_t size, const char *format, ...)
{
	size_t used = strlen(out);
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(out + used, size - used, format, arguments);
	va_end(arguments);
}

/* The length of the valid, printable character at `s`, or 0. */
static size_t printable_length(const uint8_t *s)
{
	static const uint32_t least[] = { 0, 0, 0xa0, 0x800, 0x10000 };
	size_t length = 2U + (s[0] >= 0xe0) + (s[0] >= 0xf0);
	uint32_t code = s[0] & (0x7fU >> length);

	if (s[0] < 0x80)
		return s[0] >= ' ' && s[0] != 0x7f;
	if (s[0] < 0xc0 || s[0] > 0xf4)
		return 0;
	for (size_t i = 1; i < length; i++) {
		if ((s[i] & 0xc0) != 0x80)
			return 0;
		code = code << 6 | (s[i] & 0x3f);
	}
	if (code < least[length] || code > 0x10ffff || (code & ~0x7ffU) == 0xd800)
		return 0;
	return length;
}

const char *text_escape(char *out, size_t size, const char *string)
{
	size_t used = 0;

	while (*string) {
		size_t length = printable_length((const uint8_t *)string);

		if (used + (length ? length : 4) >= size)
			break;
		if (length) {
			memcpy(out + used, string, length);
			string += length;
			used += length;
		} else {
			used += (size_t)snprintf(out + used, 5, "\\x%02x", (uint8_t)*string++);
		}
	}
	out[used] = '\0';
	return out;
}
