/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "topo/names.h"

#include "base/text.h"

#include <ctype.h>
#include <fnmatch.h>
#include <stdio.h>
#include <string.h>

/* Whole descriptions that firmware and drivers leave behind. */
static const char *const default_descriptions[] = {
	"MT[0-9][0-9][0-9][0-9]* *Mellanox*",
	"Mellanox *",
	"NVIDIA *",
	"ConnectX*",
	"Connect-IB*",
	"BlueField[- ]*Mellanox*",
	"Infiniscale*",
	"SwitchX*Mellanox*",
	"Switch*IB*Mellanox*",
	"Quantum*Mellanox*",
	"QLogic Infiniband*",
	"InfiniPath*",
	"Intel Infiniband*",
	"Voltaire HCA*",
	"Topspin *",
	"Unconfigured*",
	"(none)*",
	"[HSR]-????????????????", /* a net file with no descriptions */
};

static const char *const no_hosts[] = { "localhost", "localhost.*", "UNKNOWN" };

/* What sites write beside the host's name to tell its adapters apart. */
static const char *const devices[] = {
	"HCA-[0-9]*", "HCA", "mlx[0-9]_*", "mthca[0-9]*", "qib[0-9]*", "hfi1_[0-9]*",
};

static bool matches_any(const char *text, const char *const *patterns, size_t count, int flags)
{
	for (size_t i = 0; i < count; i++) {
		if (fnmatch(patterns[i], text, flags) == 0)
			return true;
	}
	return false;
}

static bool is_default(const char *description)
{
	return matches_any(description, default_descriptions, ARRAY_SIZE(default_descriptions), 0);
}

static bool is_device(const char *word)
{
	return matches_any(word, devices, ARRAY_SIZE(devices), 0);
}

/* Copies the first run of a host name's characters, and returns what follows it. */
static const char *take_word(const char *text, char out[IB_DESCRIPTION_SIZE + 1])
{
	size_t length = 0;

	text += strspn(text, " \t");
	while (length < IB_DESCRIPTION_SIZE && text[length] &&
	       (isalnum((unsigned char)text[length]) || (text[length] & 0x80) ||
		strchr("-_.", text[length])))
		length++;
	memcpy(out, text, length);
	out[length] = '\0';
	return text + length;
}

/* Managed switches and gateways write "MF0;NAME:MODEL/U1". */
static const char *skip_management_prefix(const char *description)
{
	return fnmatch("MF[0-9];*", description, 0) == 0 ? description + 4 : description;
}

bool names_host(const char *description, char out[IB_DESCRIPTION_SIZE + 1])
{
	const char *rest = take_word(skip_management_prefix(description), out);

	if (is_device(out))
		take_word(rest, out);
	/* "node17_mlx5_0" */
	for (char *c = out; *c; c++) {
		if (c > out && strchr("-_.", *c) && (!c[1] || is_device(c + 1))) {
			*c = '\0';
			break;
		}
	}
	if (is_default(description + strspn(description, " \t")) || is_device(out) || *out == '-' ||
	    *out == '.' || matches_any(out, no_hosts, ARRAY_SIZE(no_hosts), FNM_CASEFOLD))
		*out = '\0';
	return *out;
}

bool names_switch(const char *description, char out[IB_DESCRIPTION_SIZE + 1])
{
	const char *start = skip_management_prefix(description);
	const char *mark = strstr(description, " # ");
	int length = start == description ? IB_DESCRIPTION_SIZE : (int)strcspn(start, ":");
	char name[IB_DESCRIPTION_SIZE + 1];

	snprintf(name, sizeof(name), "%.*s", length, mark ? mark + 3 : start);
	snprintf(out, IB_DESCRIPTION_SIZE + 1, "%s", text_trim(name));
	if (is_default(out))
		*out = '\0';
	return *out;
}
