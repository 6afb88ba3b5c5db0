/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * The console's server, API and CIM provider, for a manager that has swept a small fabric. An input
 * is an HTTP request without its Content-Length, and goes over loopback to this process.
 */
#include "console/cfm/cfm.h"
#include "console/state.h"
#include "manager_port.h"

#include <arpa/inet.h>
#include <signal.h>
#include <sys/uio.h>
#include <unistd.h>

enum {
	TURNS_MAX = 8
};

#define HEADERS " HTTP/1.1\nHost: localhost\nAuthorization: Bearer token\n"

static struct console console;
static struct http_server *server;
static struct sockaddr_in address = { .sin_family = AF_INET };
static char answer[1 << 18];

void manager_time_is_up(void)
{
	sm_request(console.sm, SM_REQUEST_STOP);
}

static void start_manager(void)
{
	static const struct sm_override overrides[] = { { "partition_config_file", "/dev/null" },
							{ "routing_threads", "1" } };
	static const struct sm_service *const services[] = { &cfm_service, NULL };
	static const struct sm_options options = {
		.source = { "/dev/null", NULL, overrides, ARRAY_SIZE(overrides), NULL },
		.services = services,
		.state_dir = "/dev/null/nowhere",
		.once = true,
	};
	struct sm_policy *policy;

	manager_fabric_start();
	check(!sm_policy_load(&options.source, &policy, NULL));
	check(!sm_create(&options, policy, &console.sm, NULL) && !sm_run(console.sm, NULL));
	sm_policy_release(policy);
	console.cfm = sm_get_service(console.sm, &cfm_service);
}

static void seed_request(const char *method, const char *path, const char *body)
{
	char text[1024];

	fuzz_seed(text,
		  (size_t)snprintf(text, sizeof(text), "%s %s" HEADERS "\n%s", method, path, body));
}

static void seed_cim(const char *method, const char *parameter)
{
	char body[768];

	snprintf(body, sizeof(body),
		 "<CIM><MESSAGE ID='1'><IMETHODCALL NAME='%s'><NAMESPACE NAME='root'/><NAMESPACE "
		 "NAME='cimv2'/><IPARAMVALUE NAME=%s</IPARAMVALUE></IMETHODCALL></MESSAGE></CIM>",
		 method, parameter);
	seed_request("POST", "/cimom", body);
}

static void make_seeds(void)
{
	static const char instance[] =
		"'ObjectName'><INSTANCENAME CLASSNAME='CIM_ComputerSystem'><KEYBINDING NAME='Name'>"
		"<KEYVALUE>0257460100000000</KEYVALUE></KEYBINDING></INSTANCENAME>";

	for (const struct http_route *route = console_routes; route->path; route++) {
		const char *star = strchrnul(route->path, '*');
		char path[128];

		snprintf(path, sizeof(path), "%.*s%s%s%s", (int)(star - route->path), route->path,
			 !*star			       ? ""
			 : strstr(route->path, "node") ? "h1"
						       : "h1:1",
			 star + !!*star, route->post ? "" : "?from=h0&to=h1&limit=2");
		seed_request(route->post ? "POST" : "GET", path,
			     route->post ? "{\"mode\":\"drained\"}" : "");
	}
	seed_request("POST", "/api/v1/storage/preview",
		     "{\"allow\":[{\"target\":\"h1\",\"host\":\"h2\"}],\"deny\":[]}");
	seed_cim("EnumerateInstances", "'ClassName'><CLASSNAME NAME='CIM_IBPort'/>");
	seed_cim("GetClass", "'ClassName'><CLASSNAME NAME='CIM_SystemDevice'/>");
	seed_cim("EnumerateClasses",
		 "'PropertyList'><VALUE.ARRAY><VALUE>Name</VALUE></VALUE.ARRAY>");
	seed_cim("GetInstance", instance);
	seed_cim("Associators", instance);
	seed_cim("References", instance);
}

static void refresh(void *context)
{
	console_refresh(context);
}

void fuzz_start(void)
{
	static const struct console_options options = { 0 };
	static const struct http_setup setup = { .listen = "127.0.0.1:0",
						 .token = "token",
						 .routes = console_routes,
						 .prepare = refresh,
						 .context = &console };
	static const char probe[] = "GET /api/v1/nodes/h1" HEADERS "\n";

	signal(SIGPIPE, SIG_IGN);
	start_manager();
	console.options = &options;
	console.events = event_base_new();
	list_init(&console.streams);
	console_refresh(&console);
	check(console.view && !http_server_create(console.events, &setup, &server, NULL));
	address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
	address.sin_port = htons(strtoul(strrchr(http_server_url(server), ':') + 1, NULL, 10));
	make_seeds();
	fuzz_one((const uint8_t *)probe, strlen(probe));
	check(strstr(answer, " 200 "));
}

static void send_request(int fd, const uint8_t *data, size_t size)
{
	const uint8_t *gap = memmem(data, size, "\n\n", 2);
	size_t head = gap ? (size_t)(gap - data) : size, body = gap ? size - head - 2 : 0;
	char length[48];
	struct iovec parts[] = {
		{ (void *)data, head },
		{ length, (size_t)sprintf(length, "\nContent-Length: %zu\n\n", body) },
		{ (void *)(data + size - body), body },
	};

	check(writev(fd, parts, ARRAY_SIZE(parts)) > 0);
}

static void check_answer(void)
{
	const char *body = strstr(answer, "\r\n\r\n");
	const char *type = strstr(answer, "Content-Type: " HTTP_TYPE_JSON);
	json_t *value;

	check(strncmp(answer, "HTTP/1.1 500", strlen("HTTP/1.1 500")) != 0);
	if (!body || !type || type > body || (body[4] != '{' && body[4] != '['))
		return;
	value = json_loads(body, JSON_DISABLE_EOF_CHECK | JSON_DECODE_INT_AS_REAL, NULL);
	check(value);
	json_decref(value);
}

void fuzz_one(const uint8_t *data, size_t size)
{
	int fd = socket(AF_INET, SOCK_STREAM, 0);
	ssize_t length;

	/* A reset leaves no port in TIME_WAIT. */
	setsockopt(fd, SOL_SOCKET, SO_LINGER, &(struct linger){ 1, 0 }, sizeof(struct linger));
	check(!connect(fd, (struct sockaddr *)&address, sizeof(address)));
	send_request(fd, data, size);
	fuzz_clock_advance(1000);
	for (int turn = 0; turn < TURNS_MAX; turn++)
		event_base_loop(console.events, EVLOOP_ONCE | EVLOOP_NONBLOCK);
	length = recv(fd, answer, sizeof(answer) - 1, MSG_DONTWAIT);
	answer[MAX(length, 0)] = '\0';
	check_answer();
	close(fd);
	event_base_loop(console.events, EVLOOP_NONBLOCK);
	console_refresh(&console);
}
