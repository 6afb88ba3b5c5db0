// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/*
 * The test consumer. A line written to kdapl_test in debugfs runs in the writer's
 * thread, and reports to the kernel log:
 *
 *   list
 *   serve ADAPTER QUALIFIER
 *   connect ADAPTER ADDRESS QUALIFIER ROUNDS
 *   case ADAPTER NAME
 */

#define pr_fmt(fmt) KBUILD_MODNAME ": " fmt

#include <linux/debugfs.h>
#include <linux/inet.h>
#include <linux/module.h>
#include <linux/slab.h>
#include <linux/string.h>
#include <net/net_namespace.h>

#include "test.h"

#define MAX_LISTED	32
#define MAX_LINE	512

static struct dentry *control;

static int list_adapters(void)
{
	struct dat_provider_info *infos, *list[MAX_LISTED];
	int count = 0, i;

	infos = kcalloc(MAX_LISTED, sizeof(*infos), GFP_KERNEL);
	if (!infos)
		return -ENOMEM;
	for (i = 0; i < MAX_LISTED; i++)
		list[i] = &infos[i];
	dat_registry_list_providers(MAX_LISTED, &count, list);
	for (i = 0; i < count; i++)
		pr_info("adapter %s\n", infos[i].ia_name);
	kfree(infos);
	return 0;
}

static int run(int count, char **words)
{
	struct sockaddr_storage address = { };
	u64 conn_qual;
	u32 rounds;

	if (count == 1 && !strcmp(words[0], "list"))
		return list_adapters();
	if (count == 3 && !strcmp(words[0], "case"))
		return run_case(words[1], words[2]);
	if (count == 3 && !strcmp(words[0], "serve") && !kstrtou64(words[2], 0, &conn_qual))
		return example_serve(words[1], conn_qual);
	if (count == 5 && !strcmp(words[0], "connect") &&
	    !inet_pton_with_scope(&init_net, AF_UNSPEC, words[2], NULL, &address) &&
	    !kstrtou64(words[3], 0, &conn_qual) && !kstrtou32(words[4], 0, &rounds))
		return example_connect(words[1], (struct sockaddr *)&address, conn_qual, rounds);

	pr_info("usage: list | serve ADAPTER QUALIFIER | connect ADAPTER ADDRESS QUALIFIER ROUNDS | case ADAPTER NAME\n");
	return -EINVAL;
}

static ssize_t control_write(struct file *file, const char __user *from, size_t size, loff_t *at)
{
	char *line, **words;
	int count, ret;

	if (size > MAX_LINE)
		return -E2BIG;
	line = memdup_user_nul(from, size);
	if (IS_ERR(line))
		return PTR_ERR(line);
	words = argv_split(GFP_KERNEL, line, &count);
	kfree(line);
	if (!words)
		return -ENOMEM;
	ret = run(count, words);
	argv_free(words);
	return ret ?: size;
}

static const struct file_operations control_ops = {
	.owner = THIS_MODULE,
	.write = control_write,
};

static int __init kdapl_test_init(void)
{
	control = debugfs_create_file(KBUILD_MODNAME, 0200, NULL, NULL, &control_ops);
	return PTR_ERR_OR_ZERO(control);
}

static void __exit kdapl_test_exit(void)
{
	debugfs_remove(control);
}

module_init(kdapl_test_init);
module_exit(kdapl_test_exit);

MODULE_DESCRIPTION("kDAPL example and tests");
MODULE_LICENSE("Dual BSD/GPL");
