/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* local_load LIBRARY ADAPTER: opens the adapter as a plug-in would, with RTLD_LOCAL, twice. */
#include <dat2/udat.h>
#include <dlfcn.h>

int main(int argc, char **argv)
{
	for (int round = 0; argc == 3 && round < 2; round++) {
		void *library = dlopen(argv[1], RTLD_NOW | RTLD_LOCAL);
		__typeof__(dat_ia_openv) *open_ia = library ? dlsym(library, "dat_ia_openv") : NULL;
		__typeof__(dat_ia_close) *close_ia =
			library ? dlsym(library, "dat_ia_close") : NULL;
		DAT_EVD_HANDLE async = DAT_HANDLE_NULL;
		DAT_IA_HANDLE ia;

		if (!open_ia || !close_ia || open_ia(argv[2], 1, &async, &ia, 2, 0, DAT_FALSE) ||
		    close_ia(ia, DAT_CLOSE_ABRUPT_FLAG) || dlclose(library))
			return 1;
		puts("opened");
	}
	return 0;
}
