# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
pytest_plugins = ["harness.fixtures", "harness.unit"]
