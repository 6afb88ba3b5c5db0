/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "base/random.h"
#include "base/text.h"
#include "harness/unit.h"

#include <errno.h>
#include <stdio.h>

/* Checks the lines, joined with '|'. */
#define assert_lines(literal, expected) check_lines(literal, sizeof(literal) - 1, expected)

static void check_lines(const char *bytes, size_t size, const char *expected)
{
	char joined[128] = "", *line;
	struct text text;
	size_t used = 0;

	assert_int_equal(text_from_bytes(&text, "t", bytes, size, NULL), 0);
	while ((line = text_next_line(&text)))
		used += (size_t)snprintf(joined + used, sizeof(joined) - used, "%u%s|", text.line,
					 line);
	assert_string_equal(joined, expected);
	text_close(&text);
}

static void every_line_ending_counts_once(UNUSED void **state)
{
	assert_lines("", "");
	assert_lines("a\n\nb", "1a|2|3b|");
	assert_lines("a\r\n\r\nb\r\n", "1a|2|3b|");
	assert_lines("a\r\rb\r", "1a|2|3b|");
	assert_lines("a\r\r\nb\r\r\n", "1a|2b|");
}

static void every_encoding_becomes_utf8(UNUSED void **state)
{
	assert_lines("\xef\xbb\xbfx\n", "1x|");
	assert_lines("\xff\xfex\0\xe9\0\r\0\n\0", "1x\xc3\xa9|");
	assert_lines("\xfe\xff\0x\0\xe9", "1x\xc3\xa9|");
	assert_lines("x\0y\0", "1xy|");
	assert_lines("\0x\0y", "1xy|");
	assert_lines("\xff\xfe\x3d\xd8\x00\xde", "1\xf0\x9f\x98\x80|");
}

static void what_is_not_text_is_refused(UNUSED void **state)
{
	struct error error;
	struct text text;

	assert_int_equal(text_from_bytes(&text, "a.gz", "\x1f\x8b\x08\0\0", 5, &error), -EINVAL);
	assert_contains(error.message, "a.gz: not a text file");
	assert_int_equal(text_open(&text, "/", &error), -EISDIR);
	assert_int_equal(text_open(&text, "/nonexistent", &error), -ENOENT);
	assert_contains(error.message, "/nonexistent: No such file");
}

static void trim_cuts_both_ends(UNUSED void **state)
{
	char padded[] = " \ta b\t ", blank[] = "  ";

	assert_string_equal(text_trim(padded), "a b");
	assert_string_equal(text_trim(blank), "");
}

static void escape_passes_only_printable_utf8(UNUSED void **state)
{
	char out[64];

	assert_string_equal(text_escape(out, sizeof(out), "n\xc3\xa9 \xe2\x82\xac"),
			    "n\xc3\xa9 \xe2\x82\xac");
	assert_string_equal(text_escape(out, sizeof(out), "\033\x7f\xe9"), "\\x1b\\x7f\\xe9");
	assert_string_equal(text_escape(out, sizeof(out), "\xc2\x9b"), "\\xc2\\x9b");
	assert_string_equal(text_escape(out, sizeof(out), "\xc0\xaf"), "\\xc0\\xaf");
	assert_string_equal(text_escape(out, sizeof(out), "\xed\xa0\x80"), "\\xed\\xa0\\x80");
	assert_string_equal(text_escape(out, 3, "a\xc3\xa9"), "a");
}

static void escaping_twice_changes_nothing(UNUSED void **state)
{
	uint64_t seed = 1;

	for (int round = 0; round < 20000; round++) {
		char in[9] = "", once[40], twice[160];

		for (size_t i = 0; i + 1 < sizeof(in); i++)
			in[i] = (char)random_next(&seed);
		text_escape(once, 1 + random_below(&seed, sizeof(once)), in);
		assert_string_equal(text_escape(twice, sizeof(twice), once), once);
	}
}

static void words_lose_their_quotes_and_end_at_a_comment(UNUSED void **state)
{
	char line[] = " a\tb'c \"d'e \"\" f#g # h", unclosed[] = "'a b", *rest = line, *word;
	static const char *const expected[] = { "a", "bc \"de", "", "f#g" };

	for (size_t i = 0; i < ARRAY_SIZE(expected); i++) {
		assert_true(text_next_word(&rest, &word));
		assert_string_equal(word, expected[i]);
	}
	assert_true(text_next_word(&rest, &word));
	assert_null(word);
	rest = unclosed;
	assert_false(text_next_word(&rest, &word));
}

static void a_number_is_only_digits(UNUSED void **state)
{
	static const char *const refused[] = { "",   "-1",  "+1",  " 1",
					       "1 ", "0x1", "256", "18446744073709551617" };
	uint64_t number = 7;

	for (size_t i = 0; i < ARRAY_SIZE(refused); i++)
		assert_false(text_to_number(refused[i], 255, &number));
	assert_false(text_to_number("18446744073709551616", UINT64_MAX, &number));
	assert_int_equal(number, 7);
	assert_true(text_to_number("0255", 255, &number));
	assert_int_equal(number, 255);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(every_line_ending_counts_once),
		cmocka_unit_test(every_encoding_becomes_utf8),
		cmocka_unit_test(what_is_not_text_is_refused),
		cmocka_unit_test(trim_cuts_both_ends),
		cmocka_unit_test(words_lose_their_quotes_and_end_at_a_comment),
		cmocka_unit_test(a_number_is_only_digits),
		cmocka_unit_test(escape_passes_only_printable_utf8),
		cmocka_unit_test(escaping_twice_changes_nothing),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
