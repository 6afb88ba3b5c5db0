/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "sm/sweep/port_fields.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

enum {
	VITAL = 1,
	HEX = 2,
	SECRET = 4
};

struct field {
	const char *name;
	uint8_t offset, size;
	uint8_t mask; /* of a field within one byte; 0 for a whole one */
	uint8_t flags;
};

#define WHOLE(member)                                                                              \
	offsetof(struct ib_port_info, member), sizeof(((struct ib_port_info *)0)->member), 0
#define BITS(...)	      BITS_OF(__VA_ARGS__)
#define BITS_OF(member, mask) offsetof(struct ib_port_info, member), 1, mask

static const struct field fields[] = {
	{ "M_Key", WHOLE(m_key), VITAL | SECRET },
	{ "subnet_prefix", WHOLE(gid_prefix), VITAL | HEX },
	{ "LID", WHOLE(lid), VITAL },
	{ "MasterSMLID", WHOLE(sm_lid), VITAL },
	{ "M_KeyLeasePeriod", WHOLE(m_key_lease_s), 0 },
	{ "LinkWidthEnabled", WHOLE(width_enabled), 0 },
	{ "LinkDownDefaultState", BITS(IB_PI_DOWN_DEFAULT), 0 },
	{ "M_KeyProtectBits", BITS(IB_PI_M_KEY_PROTECT), VITAL },
	{ "LMC", BITS(IB_PI_LMC), VITAL },
	{ "LinkSpeedEnabled", BITS(IB_PI_SPEED_ENABLED), 0 },
	{ "NeighborMTU", BITS(IB_PI_NEIGHBOR_MTU), 0 },
	{ "MasterSMSL", BITS(IB_PI_SM_SL), 0 },
	{ "VLHighLimit", WHOLE(vl_high_limit), 0 },
	{ "VLStallCount", BITS(IB_PI_VL_STALL), 0 },
	{ "HOQLife", BITS(IB_PI_HOQ_LIFE), 0 },
	{ "OperationalVLs", BITS(IB_PI_OPERATIONAL_VLS), 0 },
	{ "PartitionEnforcementInbound", BITS(IB_PI_ENFORCE_IN), VITAL },
	{ "PartitionEnforcementOutbound", BITS(IB_PI_ENFORCE_OUT), VITAL },
	{ "SubnetTimeOut", BITS(IB_PI_SUBNET_TIMEOUT), 0 },
	{ "LocalPhyErrors", BITS(IB_PI_PHYS_ERRORS), 0 },
	{ "OverrunErrors", BITS(IB_PI_OVERRUN_ERRORS), 0 },
	{ "LinkSpeedExtEnabled", BITS(IB_PI_EXT_ENABLED), 0 },
};

static uint64_t value_of(const struct ib_port_info *info, const struct field *field)
{
	const uint8_t *bytes = (const uint8_t *)info + field->offset;
	uint64_t value = 0;

	if (field->mask)
		return ib_bits_get(*bytes, field->mask);
	for (unsigned i = 0; i < field->size; i++)
		value = value << 8 | bytes[i];
	return value;
}

static void describe_field(const struct field *field, uint64_t from, uint64_t to, bool refusal,
			   char *out, size_t size)
{
	const char *format = field->flags & HEX ? "0x%016" PRIx64 : "%" PRIu64;
	char before[24], after[24];

	snprintf(before, sizeof(before), format, from);
	snprintf(after, sizeof(after), format, to);
	if (field->flags & SECRET)
		snprintf(out, size, "%s %s", field->name, refusal ? "differs" : "changes");
	else if (refusal)
		snprintf(out, size, "%s is %s, not %s", field->name, after, before);
	else
		snprintf(out, size, "%s %s becomes %s", field->name, before, after);
}

bool port_fields_describe(const struct ib_port_info *from, const struct ib_port_info *to,
			  bool refusal, char *out, size_t size)
{
	out[0] = '\0';
	for (const struct field *field = fields; field < fields + ARRAY_SIZE(fields); field++) {
		char text[128];
		size_t used;

		if ((refusal && !(field->flags & VITAL)) ||
		    value_of(from, field) == value_of(to, field))
			continue;
		describe_field(field, value_of(from, field), value_of(to, field), refusal, text,
			       sizeof(text));
		used = strlen(out);
		snprintf(out + used, size - used, "%s%s", used ? "; " : "", text);
	}
	return out[0];
}
