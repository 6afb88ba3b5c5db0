/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "harness/unit.h"
#include "lnet/config/config.h"

#include <errno.h>
#include <stdio.h>

static struct error error;

/* NULL after a failure. */
static struct lnet_config *read_text(const char *source)
{
	struct lnet_config *config = lnet_config_new();
	struct text text;
	int rc;

	assert_int_equal(text_from_bytes(&text, "f", source, strlen(source), &error), 0);
	rc = config_read(config, &text, &error);
	text_close(&text);
	if (!rc)
		return config;
	lnet_config_free(config);
	return NULL;
}

static void assert_interface(const struct lnet_config *config, unsigned index, const char *net,
			     const char *name)
{
	assert_true(index < config->interface_count);
	assert_string_equal(NET_TEXT(config->interfaces[index].net), net);
	assert_string_equal(config->interfaces[index].name, name);
}

static void modprobe_lines(void **state UNUSED)
{
	struct lnet_config *config = read_text(
		"\xef\xbb\xbf# Lustre\r\n"
		"alias ko2iblnd-opa ko2iblnd\r\n"
		"options mlx5_core prof_sel=2\r\n"
		"options lnet networks=\"o2ib1(ib0, ib1),tcp0(eth0)[0,1], mx\" \\\r\n"
		"\troutes=\"tcp2 2 10.0.0.[1-3/2]@tcp:5; [o2ib7,o2ib8] 10.1.0.9@o2ib1\" # two\r\n"
		"options kmxlnd n_waitd=2 max_peers=64 cksum=1 ntx=128 credits=16 board=1 ep_id=3 "
		"polling=9\r\n"
		"options ko2iblnd peer-credits=32 map_on_demand=1");
	const struct tunables *mx;

	assert_non_null(config);
	assert_int_equal(config->interface_count, 4);
	assert_interface(config, 1, "o2ib1", "ib1");
	assert_interface(config, 2, "tcp", "eth0");
	assert_interface(config, 3, "mx", "");
	assert_int_equal(config->route_count, 4);
	assert_string_equal(NID_TEXT(config->routes[1].gateway), "10.0.0.3@tcp");
	assert_true(config->routes[1].hops == 2 && config->routes[1].priority == 5);
	assert_string_equal(NET_TEXT(config->routes[3].net), "o2ib8");
	mx = &config->modules[MODULE_MX];
	assert_true(mx->threads == 2 && mx->max_peers == 64 && mx->checksum == 1 &&
		    mx->descriptors == 128);
	assert_true(mx->peer_credits == 16 && mx->board == 1 && mx->endpoint == 3 &&
		    mx->polling == 9);
	assert_int_equal(config->modules[MODULE_O2IB].peer_credits, 32);
	assert_int_equal(config->ignored, 1);
	lnet_config_free(config);
}

static void lnetctl_export(void **state UNUSED)
{
	struct lnet_config *config = read_text("net:\n"
					       "    - net type: lo\n"
					       "      local NI(s):\n"
					       "        - nid: 0@lo\n"
					       "    - net type: o2ib1\n"
					       "      local NI(s):\n"
					       "        - nid: 10.1.0.2@o2ib1\n"
					       "          status: up\n"
					       "          interfaces:\n"
					       "              0: ib0\n"
					       "          statistics:\n"
					       "              send_count: 7\n"
					       "          tunables:\n"
					       "              peer_timeout: 180\n"
					       "              peer_credits: 16\n"
					       "          lnd tunables:\n"
					       "              peercredits_hiw: 4\n"
					       "          CPT: \"[0,1]\"\n"
					       "route:\n"
					       "    - net: tcp\n"
					       "      gateway: 10.1.0.9@o2ib1\n"
					       "      hop: -1\n"
					       "      priority: 2\n"
					       "peer:\n"
					       "    - primary nid: 10.1.0.3@o2ib1\n"
					       "      Multi-Rail: True\n"
					       "      peer ni:\n"
					       "        - nid: 10.1.0.3@o2ib1\n"
					       "        - nid: 10.1.0.4@o2ib1\n"
					       "global:\n"
					       "    retry_count: 3\n");

	assert_non_null(config);
	assert_int_equal(config->interface_count, 1);
	assert_interface(config, 0, "o2ib1", "ib0");
	assert_int_equal(config->interfaces[0].tunables.peer_credits, 16);
	assert_int_equal(config->interfaces[0].tunables.peer_credits_high_water, 4);
	assert_true(config->route_count == 1 && config->routes[0].priority == 2);
	assert_int_equal(config->routes[0].hops, 1);
	assert_true(config->peer_count == 1 && config->peers[0].count == 2);
	assert_int_equal(config->modules[MODULE_LNET].retry_count, 3);
	lnet_config_free(config);
}

static void ip2nets_takes_the_first_rule_that_fits(void **state UNUSED)
{
	struct lnet_config *config = read_text("options lnet ip2nets='o2ib 0.0.0.[1-9]; tcp3(lo) "
					       "127.0.*.1; tcp3(eth9) 127.*.*.*'");

	assert_non_null(config);
	assert_int_equal(config->interface_count, 1);
	assert_interface(config, 0, "tcp3", "lo");
	lnet_config_free(config);
}

static void ip2nets_takes_a_prefix_length(void **state UNUSED)
{
	struct lnet_config *config =
		read_text("options lnet ip2nets='tcp1 127.0.0.2/31; tcp2 127.0.0.3/30; "
			  "tcp3 126.1.2.3/8; tcp4 126.1.2.3/7; tcp5 127.0.0.1/32'");

	assert_non_null(config);
	assert_int_equal(config->interface_count, 3);
	assert_interface(config, 0, "tcp2", "");
	assert_interface(config, 1, "tcp4", "");
	assert_interface(config, 2, "tcp5", "");
	lnet_config_free(config);
}

static void yaml_takes_ranges_of_nids(void **state UNUSED)
{
	struct lnet_config *config = read_text(
		"route:\n- {net: tcp7, gateway: '10.3.3.[6-12/3]@tcp', hop: 8, priority: 20}\n"
		"peer:\n- primary nid: 10.0.0.2@mx\n  peer ni:\n  - nid: 10.0.0.[1-3]@mx\n");

	assert_non_null(config);
	assert_int_equal(config->route_count, 3);
	assert_string_equal(NID_TEXT(config->routes[2].gateway), "10.3.3.12@tcp");
	assert_true(config->routes[2].hops == 8 && config->routes[2].priority == 20);
	assert_int_equal(config->peers[0].count, 3);
	assert_string_equal(NID_TEXT(config->peers[0].nids[2]), "10.0.0.3@mx");
	lnet_config_free(config);
}

static void a_later_option_overrides_an_interfaces_own(void **state UNUSED)
{
	struct lnet_config *config = read_text(
		"net:\n"
		"- {net: o2ib, nid: 10.0.0.1@o2ib, tunables: {peer_credits: 16, credits: 64}}\n"
		"- {net: tcp, nid: 10.0.0.1@tcp, tunables: {peer_credits: 4}}\n");
	struct config_interface o2ib, tcp;

	assert_non_null(config);
	assert_int_equal(lnet_config_set(config, "ko2iblnd", "peer_credits", "32"), 0);
	assert_int_equal(config_resolve(config, 0, &o2ib, &error), 0);
	assert_int_equal(config_resolve(config, 1, &tcp, &error), 0);
	assert_int_equal(o2ib.tunables.peer_credits, 32);
	assert_int_equal(o2ib.tunables.credits, 64);
	assert_int_equal(tcp.tunables.peer_credits, 4);
	lnet_config_free(config);
}

static void faults_name_their_line(void **state UNUSED)
{
	static const char *const cases[][2] = {
		{ "\noptions kmxlnd credits=0",
		  "f:2: credits must be a number from 1 to 255, not '0'" },
		{ "options lnet networks=\"tcp(eth0)", "f:1: a quote is not closed" },
		{ "options lnet networks=tcp(eth0", "f:1: unbalanced parentheses" },
		{ "options lnet networks=tcp(eth0)o2ib(ib0)", "a comma is missing" },
		{ "options lnet networks=gni", "there is no driver for gni" },
		{ "options lnet networks=\xe2\x80\x9ctcp\xe2\x80\x9d", "typographic quotes" },
		{ "options lnet networks=tcp ip2nets=\"tcp 1.1.1.1\"",
		  "either networks or ip2nets" },
		{ "options lnet routes=\"o2ib\"", "has no gateway" },
		{ "options lnet routes=\"o2ib 10.0.0.1@o2ib\"", "on our side" },
		{ "options lnet routes=\"o2ib *.*.*.*@tcp\"", "at most 4096 routes" },
		{ "options lnet ip2nets=\"tcp 10.0.0.0/33\"", "not an address pattern" },
		{ "peer:\n- primary nid: 1.1.1.1@mx\n  peer ni:\n  - nid: 1.*.*.*@mx",
		  "f:4: a peer has at most" },
		{ "options snd index=1", "no options for lnet" },
		{ "net:\n  - net type: tcp\n\tlocal NI(s):", "not tabs" },
		{ "net:\n  - local NI(s):\n", "f:2: 'net type' is missing" },
		{ "net:\n  - net type: tcp\n    local NI(s):\n    - nid: 10.0.0.1@o2ib",
		  "f:4: 10.0.0.1@o2ib is not on tcp" },
		{ "route:\n  - net: tcp\n    gateway: 10.0.0.1@mx\n    hop: far",
		  "f:4: hop must be a number" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		assert_null(read_text(cases[i][0]));
		assert_contains(error.message, cases[i][1]);
	}
}

static void a_mistyped_option_gets_a_suggestion(void **state UNUSED)
{
	struct lnet_config *config = lnet_config_new();

	assert_int_equal(lnet_config_set(config, "kmxlnd", "credit", "4"), -ENOENT);
	assert_contains(lnet_error(), "did you mean credits");
	assert_int_equal(lnet_config_set(config, "mxlnd", "credits", "4"), -EINVAL);
	lnet_config_free(config);
}

static void a_refused_option_leaves_no_trace(void **state UNUSED)
{
	struct lnet_config *config = read_text("options lnet networks=tcp");

	assert_int_equal(lnet_config_set(config, "lnet", "ip2nets", "tcp 1.1.1.1"), -EINVAL);
	assert_int_equal(lnet_config_set(config, "lnet", "routes", "mx 10.0.0.1@tcp"), 0);
	lnet_config_free(config);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(modprobe_lines),
		cmocka_unit_test(lnetctl_export),
		cmocka_unit_test(ip2nets_takes_the_first_rule_that_fits),
		cmocka_unit_test(ip2nets_takes_a_prefix_length),
		cmocka_unit_test(yaml_takes_ranges_of_nids),
		cmocka_unit_test(a_later_option_overrides_an_interfaces_own),
		cmocka_unit_test(faults_name_their_line),
		cmocka_unit_test(a_mistyped_option_gets_a_suggestion),
		cmocka_unit_test(a_refused_option_leaves_no_trace),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
