/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The operations, and their envelope. */
#include "console/cim/cim.h"

#include "console/cim/xml.h"
#include "console/state.h"

#include <errno.h>
#include <string.h>

enum cim_status {
	CIM_OK,
	CIM_FAILED,
	CIM_INVALID_NAMESPACE = 3,
	CIM_INVALID_PARAMETER,
	CIM_INVALID_CLASS,
	CIM_NOT_FOUND,
	CIM_NOT_SUPPORTED,
};

/* What an operation is about. */
enum subject {
	ANY_CLASS, /* which may be left out */
	CLASS_FAMILY,
	ONE_CLASS,
	ONE_INSTANCE,
};

struct operation {
	const char *name;
	enum subject subject;
	void (*run)(const struct cim_writer *writer, const struct operation *operation,
		    struct cim_instance subject);
	/* How it gives each instance */
	const char *wrapper;
	void (*name_it)(const struct cim_writer *writer, struct cim_instance instance);
	bool whole;
};

static void give(const struct cim_writer *writer, const struct operation *operation,
		 struct cim_instance instance)
{
	if (operation->wrapper)
		fprintf(writer->out, "<%s>", operation->wrapper);
	if (operation->name_it)
		operation->name_it(writer, instance);
	if (operation->whole)
		cim_write_instance(writer, instance);
	if (operation->wrapper)
		fprintf(writer->out, "</%s>", operation->wrapper);
}

/* Steps through the instances of a class and its descendants. Start with zeros. */
struct cursor {
	size_t class;
	uint32_t next;
	struct cim_instance instance;
};

static bool advance(const struct view *view, const char *class_name, struct cursor *cursor)
{
	for (const struct cim_class *class; (class = cim_classes[cursor->class]);
	     cursor->class ++) {
		uint32_t count = cim_class_is(class, class_name) ? class->count(view) : 0;

		while (cursor->next < count) {
			cursor->instance = (struct cim_instance){ class, cursor->next++ };
			if (class->exists(view, cursor->instance.index))
				return true;
		}
		cursor->next = 0;
	}
	return false;
}

static void enumerate(const struct cim_writer *writer, const struct operation *operation,
		      UNUSED struct cim_instance subject)
{
	for (struct cursor cursor = { 0 };
	     advance(writer->view, writer->request->class_name, &cursor);)
		give(writer, operation, cursor.instance);
}

static void list_classes(const struct cim_writer *writer, const struct operation *operation,
			 UNUSED struct cim_instance subject)
{
	const char *parent = writer->request->class_name;

	for (const struct cim_class *const *class = cim_classes; *class; class ++) {
		if (!cim_class_is(*class, parent) || !strcasecmp((*class)->name, parent))
			continue;
		if (operation->whole)
			cim_write_class(writer, *class);
		else
			fprintf(writer->out, "<CLASSNAME NAME=\"%s\"/>\n", (*class)->name);
	}
}

static void get_class(const struct cim_writer *writer, UNUSED const struct operation *operation,
		      struct cim_instance subject)
{
	cim_write_class(writer, subject.class);
}

static bool plays(const struct view *view, struct cim_instance association, size_t role,
		  struct cim_instance subject, const char *wanted_role)
{
	const struct cim_role *own = &association.class->roles[role];

	return own->class == subject.class && own->get(view, association.index) == subject.index &&
	       (!*wanted_role || !strcasecmp(wanted_role, own->name));
}

static void references(const struct cim_writer *writer, const struct operation *operation,
		       struct cim_instance subject)
{
	const struct cim_request *request = writer->request;

	for (struct cursor cursor = { 0 }; advance(writer->view, request->result_class, &cursor);) {
		if (plays(writer->view, cursor.instance, 0, subject, request->role) ||
		    plays(writer->view, cursor.instance, 1, subject, request->role))
			give(writer, operation, cursor.instance);
	}
}

static void associators(const struct cim_writer *writer, const struct operation *operation,
			struct cim_instance subject)
{
	const struct cim_request *request = writer->request;

	for (struct cursor cursor = { 0 };
	     advance(writer->view, request->association_class, &cursor);) {
		for (size_t role = 0; role < 2; role++) {
			const struct cim_role *other = &cursor.instance.class->roles[!role];

			if (plays(writer->view, cursor.instance, role, subject, request->role) &&
			    cim_class_is(other->class, request->result_class) &&
			    (!*request->result_role ||
			     !strcasecmp(request->result_role, other->name)))
				give(writer, operation,
				     cim_follow(writer->view, cursor.instance, !role));
		}
	}
}

static const struct operation operations[] = {
	{ "EnumerateInstanceNames", CLASS_FAMILY, enumerate, NULL, cim_write_name, false },
	{ "EnumerateInstances", CLASS_FAMILY, enumerate, "VALUE.NAMEDINSTANCE", cim_write_name,
	  true },
	{ "GetInstance", ONE_INSTANCE, give, NULL, NULL, true },
	{ "EnumerateClassNames", ANY_CLASS, list_classes, NULL, NULL, false },
	{ "EnumerateClasses", ANY_CLASS, list_classes, NULL, NULL, true },
	{ "GetClass", ONE_CLASS, get_class, NULL, NULL, true },
	{ "AssociatorNames", ONE_INSTANCE, associators, "OBJECTPATH", cim_write_path, false },
	{ "Associators", ONE_INSTANCE, associators, "VALUE.OBJECTWITHPATH", cim_write_path, true },
	{ "ReferenceNames", ONE_INSTANCE, references, "OBJECTPATH", cim_write_path, false },
	{ "References", ONE_INSTANCE, references, "VALUE.OBJECTWITHPATH", cim_write_path, true },
};

/* How many of the request's keys the instance has, or -1 if it has one that is not among them. */
static int match_keys(const struct view *view, struct cim_instance instance,
		      const struct cim_key *keys, size_t count)
{
	char room[CIM_VALUE_SIZE];
	int matched = 0;

	for (const struct cim_property *property = instance.class->properties; property->name;
	     property++) {
		const char *value =
			property->key ? cim_value(view, instance, property, room) : NULL;
		size_t i = 0;

		while (value && i < count &&
		       (strcasecmp(keys[i].name, property->name) != 0 ||
			strcasecmp(keys[i].value, value) != 0))
			i++;
		if (value && i == count)
			return -1;
		matched += value != NULL;
	}
	return matched;
}

/* An association's two references may come in either order. */
static bool is_named(const struct view *view, struct cim_instance instance,
		     const struct cim_request *request)
{
	size_t count = request->key_count;

	if (!instance.class->roles[0].name)
		return match_keys(view, instance, request->keys, count) == (int)count;
	for (size_t first = 0; first < 2; first++) {
		struct cim_instance a = cim_follow(view, instance, first);
		struct cim_instance b = cim_follow(view, instance, !first);
		int used = match_keys(view, a, request->keys, count);

		if (used >= 0 && match_keys(view, a, request->keys, (size_t)used) == used &&
		    match_keys(view, b, request->keys + used, count - (size_t)used) ==
			    (int)count - used)
			return true;
	}
	return false;
}

static enum cim_status find_subject(const struct cim_writer *writer, enum subject kind,
				    struct cim_instance *subject, struct error *error)
{
	const char *name = writer->request->class_name;
	const struct cim_class *const *class = cim_classes;

	if (!*name && kind != ANY_CLASS)
		return error_set(error, CIM_INVALID_PARAMETER,
				 "the operation needs a class's name");
	while (*class && (kind == ONE_CLASS ? strcasecmp((*class)->name, name) != 0
					    : !cim_class_is(*class, name)))
		class ++;
	if (!*class)
		return error_set(error, kind == ONE_CLASS ? CIM_NOT_FOUND : CIM_INVALID_CLASS,
				 "the class %s is not served", name);
	subject->class = *class;
	if (kind != ONE_INSTANCE)
		return CIM_OK;
	for (struct cursor cursor = { 0 }; advance(writer->view, name, &cursor);) {
		*subject = cursor.instance;
		if (is_named(writer->view, cursor.instance, writer->request))
			return CIM_OK;
	}
	return error_set(error, CIM_NOT_FOUND, "no %s has those keys", name);
}

static enum cim_status perform(const struct cim_writer *writer, struct error *error)
{
	const struct cim_request *request = writer->request;
	const struct operation *operation = operations, *end = operations + ARRAY_SIZE(operations);
	struct cim_instance subject = { 0 };
	enum cim_status status;

	while (operation < end && strcasecmp(operation->name, request->method) != 0)
		operation++;
	if (operation == end || request->extrinsic)
		return error_set(error, CIM_NOT_SUPPORTED,
				 "%s is not supported; this provider only reads", request->method);
	if (strcasecmp(request->space, "root/cimv2") != 0)
		return error_set(error, CIM_INVALID_NAMESPACE, "the only namespace is root/cimv2");
	if (!writer->view)
		return error_set(error, CIM_FAILED, "this manager is not master of a subnet");
	status = find_subject(writer, operation->subject, &subject, error);
	if (status)
		return status;
	fputs("<IRETURNVALUE>\n", writer->out);
	operation->run(writer, operation, subject);
	fputs("</IRETURNVALUE>", writer->out);
	return CIM_OK;
}

static void respond(const struct cim_writer *writer)
{
	const char *element = writer->request->extrinsic ? "METHODRESPONSE" : "IMETHODRESPONSE";
	FILE *out = writer->out;
	enum cim_status status;
	struct error error;

	fputs("<?xml version=\"1.0\" encoding=\"utf-8\" ?>\n"
	      "<CIM CIMVERSION=\"2.0\" DTDVERSION=\"2.0\"><MESSAGE ID=\"",
	      out);
	cim_write_text(out, writer->request->id);
	fprintf(out, "\" PROTOCOLVERSION=\"1.0\"><SIMPLERSP><%s NAME=\"", element);
	cim_write_text(out, writer->request->method);
	fputs("\">", out);
	status = perform(writer, &error);
	if (status) {
		fprintf(out, "<ERROR CODE=\"%d\" DESCRIPTION=\"", status);
		cim_write_text(out, error.message);
		fputs("\"/>", out);
	}
	fprintf(out, "</%s></SIMPLERSP></MESSAGE></CIM>\n", element);
}

void cim_post(struct http_call *call)
{
	const struct console *console = call->context;
	struct cim_request request;
	struct http_body *body;
	struct error error;
	size_t size;
	const char *xml = http_content(call, &size);
	int rc = cim_request_parse(&request, xml, size, &error);

	if (rc) {
		http_set_header(call, "CIMError",
				rc == -EBADMSG ? "request-not-well-formed" : "request-not-valid");
		http_fail(call, 400, "not a CIM-XML operation: %s", error.message);
		return;
	}
	body = http_body_create();
	if (body)
		respond(&(struct cim_writer){ body->out, console->view, &request,
					      http_header(call, "Host") });
	http_set_header(call, "CIMOperation", "MethodResponse");
	http_reply(call, 200, "application/xml; charset=\"utf-8\"", body);
}
