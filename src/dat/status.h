/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Making a DAT_RETURN. */
#pragma once

#include <dat2/dat_error.h>

#define FAILURE(type, subtype) ((DAT_RETURN)(DAT_CLASS_ERROR | DAT_##type | DAT_##subtype))

#define BAD_HANDLE(kind)     FAILURE(INVALID_HANDLE, INVALID_HANDLE_##kind)
#define BAD_ANY_HANDLE	     FAILURE(INVALID_HANDLE, INVALID_HANDLE1)
#define BAD_ARGUMENT(number) FAILURE(INVALID_PARAMETER, INVALID_ARG##number)
#define BAD_STATE(state)     FAILURE(INVALID_STATE, INVALID_STATE_##state)
#define OUT_OF(resource)     FAILURE(INSUFFICIENT_RESOURCES, RESOURCE_##resource)
#define NOT_SUPPORTED	     FAILURE(MODEL_NOT_SUPPORTED, NO_SUBTYPE)
#define NOT_IMPLEMENTED	     FAILURE(NOT_IMPLEMENTED, NO_SUBTYPE)
