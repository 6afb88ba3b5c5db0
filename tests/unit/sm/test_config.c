/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "sm/policy/config.h"
#include "sm/policy/guid_files.h"
#include "sm/policy/value.h"
#include "texts.h"

#include "base/log.h"

static const char sample[] = "# site\nsm_priority 0xe # high\nlmc\t2\nqos true\npart_enforce IN\n"
			     "log_file \"/var/log/sm #1\"\nrouting_engine ftree,updn\n"
			     "root_guid_file roots\nlfts_file lfts\nqos_sl2vl 0,1,15,\n"
			     "qos_ca_vlarb_low 0:4, 1:255\nqos_swe_high_limit 3\nscatter_ports 8\n";

static struct error error;

static int parse(struct sm_config *config, const char *string)
{
	struct text text = text_of(string);
	int rc;

	assert_int_equal(sm_config_init(config), 0);
	rc = sm_config_parse(config, &text, &error);
	text_close(&text);
	sm_config_finish(config);
	return rc;
}

static void values_are_read_and_inherited(UNUSED void **state)
{
	struct sm_config config;

	assert_int_equal(parse(&config, sample), 0);
	assert_true(config.sm_priority == 14 && config.lmc == 2 && config.qos);
	assert_int_equal(config.part_enforce, SM_ENFORCE_IN);
	assert_string_equal(config.log_file, "/var/log/sm #1");
	assert_string_equal(config.routing.root_guid_file, "roots");
	assert_null(config.routing.lfts_file);
	assert_int_equal(config.qos_for[SM_QOS_SWITCH].sl2vl.vls[2], 15);
	assert_int_equal(config.qos_for[SM_QOS_SWITCH].high_limit, 3);
	assert_int_equal(config.qos_for[SM_QOS_ADAPTER].high_limit, 0);
	assert_int_equal(config.qos_for[SM_QOS_ADAPTER].vlarb_low.entries[1].weight, 255);
	assert_int_equal(config.qos_for[SM_QOS_ROUTER].vlarb_low.count, 15);
	assert_int_equal(config.unhonoured.count, 1);
	sm_config_free(&config);
}

static void bad_values_are_refused_with_what_was_expected(UNUSED void **state)
{
	static const char *const cases[][2] = {
		{ "\nsm_priority 16", "file:2: sm_priority takes a number from 0 to 15" },
		{ "lmc -1", "from 0 to 7" },
		{ "lmc", "from 0 to 7" },
		{ "lmc 1 2", "not '1 2'" },
		{ "lmc=1", "did you mean lmc" },
		{ "qos maybe", "TRUE or FALSE" },
		{ "m_key 0x10000000000000000", "at most 64 bits" },
		{ "transaction_timeout 0", "from 1 to" },
		{ "qos_vlarb_low 15:1", "VL:WEIGHT" },
		{ "qos_vlarb_low 1", "VL:WEIGHT" },
		{ "qos_sl2vl 0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0", "up to 16" },
	};
	struct sm_config config;

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		assert_int_not_equal(parse(&config, cases[i][0]), 0);
		assert_contains(error.message, cases[i][1]);
		sm_config_free(&config);
	}
}

static void a_damaged_file_is_read_or_refused_with_its_line(UNUSED void **state)
{
	struct sm_config config;
	uint64_t seed = 1;

	log_set_level(LOG_LEVEL_ERROR);
	for (int i = 0; i < 1000; i++) {
		if (parse(&config, damaged(sample, &seed)))
			assert_contains(error.message, "file:");
		sm_config_free(&config);
	}
}

static void mtus_and_rates_take_codes_and_real_units(UNUSED void **state)
{
	static const struct {
		bool (*parse)(const char *word, uint8_t *code);
		const char *word;
		uint8_t code; /* 0 if it is refused */
	} cases[] = {
		{ value_mtu, "5", 5 },		{ value_mtu, "4096", 5 },
		{ value_mtu, "2K", 4 },		{ value_mtu, "256", 1 },
		{ value_mtu, "1500", 0 },	{ value_mtu, "6", 0 },
		{ value_mtu, "", 0 },		{ value_rate, "3", 3 },
		{ value_rate, "10", 10 },	{ value_rate, "10G", 3 },
		{ value_rate, "2.5Gb/s", 2 },	{ value_rate, "100", 16 },
		{ value_rate, "400 Gbps", 21 }, { value_rate, "99G", 0 },
		{ value_rate, "0", 0 },		{ value_rate, "100MB", 0 },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		uint8_t code = 0;

		assert_int_equal(cases[i].parse(cases[i].word, &code) ? code : 0, cases[i].code);
	}
}

static int keep_range(void *last, uint64_t guid, uint16_t lid, uint8_t lmc)
{
	*(uint64_t *)last = guid << 24 | (uint64_t)lid << 8 | lmc;
	return 0;
}

static void guid_files(UNUSED void **state)
{
	struct text lids = text_of("0x12 0x0008 0x000b\n\n0x13 0x0009 0x0008\n");
	struct text names = text_of("0x1 \"old\"\n0x1\t\"leaf #3\" # rack\n0x2\n");
	struct map by_guid = { 0 };
	uint64_t last = 0;

	assert_int_not_equal(sm_guid2lid_parse(&lids, keep_range, &last, &error), 0);
	assert_int_equal(last, 0x12000802);
	assert_contains(error.message, "file:3: ");
	assert_int_not_equal(sm_node_names_parse(&by_guid, &names, &error), 0);
	assert_string_equal(map_get_pointer(&by_guid, 1), "leaf #3");
	assert_contains(error.message, "file:3: ");
	sm_node_names_free(&by_guid);
	text_close(&names);
	text_close(&lids);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(values_are_read_and_inherited),
		cmocka_unit_test(bad_values_are_refused_with_what_was_expected),
		cmocka_unit_test(a_damaged_file_is_read_or_refused_with_its_line),
		cmocka_unit_test(mtus_and_rates_take_codes_and_real_units),
		cmocka_unit_test(guid_files),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
