/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The checks of addresses, rates and XML, with no socket. */
#include "base/random.h"
#include "console/cim/request.h"
#include "console/http/guard.h"
#include "console/http/pace.h"
#include "harness/unit.h"

#include <errno.h>
#include <stdio.h>

static void only_loopback_counts_as_private(UNUSED void **state)
{
	static const char *const private[] = { "80", ":80", "localhost:0", "127.3.2.1:80",
					       "[::1]:80" };
	static const char *const public[] = { "0.0.0.0:80", "192.0.2.1:80", "[::]:80" };
	static const char *const bad[] = { "",	    "127.0.0.1", "::1:80", "[::1:80",
					   "65536", "a:80",	 ":-1" };
	union guard_address address;

	for (size_t i = 0; i < ARRAY_SIZE(private); i++)
		assert_true(!guard_parse_address(private[i], &address, NULL) &&
			    guard_is_loopback(&address));
	for (size_t i = 0; i < ARRAY_SIZE(public); i++)
		assert_true(!guard_parse_address(public[i], &address, NULL) &&
			    !guard_is_loopback(&address));
	for (size_t i = 0; i < ARRAY_SIZE(bad); i++)
		assert_int_equal(guard_parse_address(bad[i], &address, NULL), -EINVAL);
}

static void an_exposed_console_answers_to_addresses_and_its_own_name(UNUSED void **state)
{
	struct guard guard = { "token", .exposed = true, .own_name = "head" };

	assert_true(guard_allows_host(&guard, "192.0.2.1:80") && guard_allows_host(&guard, "HEAD"));
	assert_false(guard_allows_host(&guard, "head.example") || guard_allows_host(&guard, NULL));
	guard.exposed = false;
	assert_false(guard_allows_host(&guard, "192.0.2.1:80") ||
		     guard_allows_host(&guard, "head"));
}

static void requests_pass_then_wait_then_fail(UNUSED void **state)
{
	const struct pace_limit limit = { 10, .burst = 2, .bytes_per_us = 1, .wait_max_ms = 200 };
	static const int64_t waits_us[] = { 0, 0, 100000, 200000, -1, -1 };
	uint64_t booked_us = 0;

	for (size_t i = 0; i < ARRAY_SIZE(waits_us); i++)
		assert_int_equal(pace_admit(&limit, &booked_us, 1000000), waits_us[i]);
	assert_int_equal(pace_admit(&limit, &booked_us, 2000000), 0);
	pace_charge(&limit, &booked_us, 150000);
	assert_int_equal(pace_admit(&limit, &booked_us, 2000000), 150000);
}

static void xml_in_any_order_stays_within_its_fields(UNUSED void **state)
{
	static const char *const elements[] = {
		"IPARAMVALUE NAME='InstanceName'",
		"IPARAMVALUE NAME='PropertyList'",
		"VALUE",
		"KEYVALUE",
		"INSTANCENAME CLASSNAME='c'",
		"KEYBINDING NAME='k'",
		"NAMESPACE NAME='nnnnnnnn'",
	};
	static struct cim_request request;
	unsigned accepted = 0, refused = 0;
	uint64_t seed = 1;

	for (unsigned trial = 0; trial < 500; trial++) {
		char xml[16384], *end = stpcpy(xml, "<MESSAGE ID='1'><IMETHODCALL NAME='m'>");

		end += sprintf(end, "<%s>", elements[trial % 2]);
		for (uint64_t count = random_next(&seed) % 200; count; count--)
			end += sprintf(end, "<%s/>text", elements[2 + random_next(&seed) % 5]);
		end = stpcpy(end, "</IPARAMVALUE></IMETHODCALL></MESSAGE>");
		if (cim_request_parse(&request, xml, (size_t)(end - xml), NULL))
			refused++;
		else
			accepted++;
		assert_true(request.key_count <= CIM_KEYS_MAX &&
			    request.property_count <= CIM_PROPERTIES_MAX);
		assert_in_range(strlen(request.class_name), 0, CIM_WORD_SIZE - 1);
	}
	assert_true(accepted && refused);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(only_loopback_counts_as_private),
		cmocka_unit_test(an_exposed_console_answers_to_addresses_and_its_own_name),
		cmocka_unit_test(requests_pass_then_wait_then_fail),
		cmocka_unit_test(xml_in_any_order_stays_within_its_fields),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
