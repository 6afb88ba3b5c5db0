/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "console/cim/request.h"

#include <errno.h>
#include <expat.h>
#include <stdio.h>
#include <string.h>

struct reader {
	struct cim_request *request;
	XML_Parser parser;
	const char *refusal;
	char parameter[CIM_WORD_SIZE]; /* the one in hand, or empty */
	char key_name[CIM_WORD_SIZE];
	char *text; /* the word that character data goes to, or NULL */
};

static void refuse(struct reader *reader, const char *why)
{
	reader->refusal = why;
	XML_StopParser(reader->parser, false);
}

static void append(struct reader *reader, char *word, const char *more, size_t length)
{
	size_t used = strlen(word);

	if (used + length >= CIM_WORD_SIZE) {
		refuse(reader, "a name or a value is longer than 127 bytes");
		return;
	}
	memcpy(word + used, more, length);
	word[used + length] = '\0';
}

static void take(struct reader *reader, char *word, const char **attributes, const char *name)
{
	for (; *attributes; attributes += 2) {
		if (!strcmp(attributes[0], name))
			append(reader, word, attributes[1], strlen(attributes[1]));
	}
}

/* Where the parameter in hand goes, if it is a single word. */
static char *word_of_parameter(struct reader *reader)
{
	struct cim_request *request = reader->request;
	const struct {
		const char *name;
		char *word;
	} words[] = {
		{ "ClassName", request->class_name },
		{ "InstanceName", request->class_name },
		{ "ObjectName", request->class_name },
		{ "AssocClass", request->association_class },
		{ "ResultClass", request->result_class },
		{ "Role", request->role },
		{ "ResultRole", request->result_role },
	};

	for (size_t i = 0; i < ARRAY_SIZE(words); i++) {
		if (!strcasecmp(reader->parameter, words[i].name))
			return words[i].word;
	}
	return NULL;
}

static void start_in_parameter(struct reader *reader, const char *element, const char **attributes)
{
	struct cim_request *request = reader->request;
	bool listing = !strcasecmp(reader->parameter, "PropertyList");
	char *word = word_of_parameter(reader);

	if (listing && !strcmp(element, "VALUE.ARRAY")) {
		request->has_property_list = true;
	} else if (listing && !strcmp(element, "VALUE")) {
		if (request->property_count == CIM_PROPERTIES_MAX)
			refuse(reader, "the property list has more than 64 names");
		else
			reader->text = request->properties[request->property_count++];
	} else if (word && !strcmp(element, "VALUE")) {
		reader->text = word;
	} else if (word && !*word) {
		take(reader, word, attributes, strcmp(element, "CLASSNAME") ? "CLASSNAME" : "NAME");
	} else if (word && !strcmp(element, "KEYBINDING")) {
		*reader->key_name = '\0';
		take(reader, reader->key_name, attributes, "NAME");
	} else if (word && !strcmp(element, "KEYVALUE")) {
		if (request->key_count == CIM_KEYS_MAX) {
			refuse(reader, "the name has more than 16 keys");
			return;
		}
		memcpy(request->keys[request->key_count].name, reader->key_name, CIM_WORD_SIZE);
		reader->text = request->keys[request->key_count++].value;
	}
}

static void on_start(void *context, const char *element, const char **attributes)
{
	struct reader *reader = context;
	struct cim_request *request = reader->request;

	reader->text = NULL;
	if (*reader->parameter) {
		start_in_parameter(reader, element, attributes);
	} else if (!strcmp(element, "MESSAGE")) {
		take(reader, request->id, attributes, "ID");
	} else if (!strcmp(element, "MULTIREQ")) {
		refuse(reader, "a request takes one operation");
	} else if (!strcmp(element, "IMETHODCALL") || !strcmp(element, "METHODCALL")) {
		request->extrinsic = *element == 'M';
		take(reader, request->method, attributes, "NAME");
	} else if (!strcmp(element, "NAMESPACE")) {
		append(reader, request->space, "/", *request->space ? 1 : 0);
		take(reader, request->space, attributes, "NAME");
	} else if (!strcmp(element, "IPARAMVALUE")) {
		take(reader, reader->parameter, attributes, "NAME");
	}
}

static void on_end(void *context, const char *element)
{
	struct reader *reader = context;

	reader->text = NULL;
	if (!strcmp(element, "IPARAMVALUE"))
		*reader->parameter = '\0';
}

static void on_text(void *context, const char *text, int length)
{
	struct reader *reader = context;

	if (reader->text)
		append(reader, reader->text, text, (size_t)length);
}

/* Entities are the way to make a small request large. */
static void on_doctype(void *reader, UNUSED const char *name, UNUSED const char *system_id,
		       UNUSED const char *public_id, int has_declarations)
{
	if (has_declarations)
		refuse(reader, "a request may declare no entities");
}

int cim_request_parse(struct cim_request *request, const char *xml, size_t size,
		      struct error *error)
{
	struct reader reader = { request, .parser = XML_ParserCreate(NULL) };
	int rc = 0;

	memset(request, 0, sizeof(*request));
	if (!reader.parser)
		return error_set(error, -ENOMEM, "out of memory");
	XML_SetUserData(reader.parser, &reader);
	XML_SetElementHandler(reader.parser, on_start, on_end);
	XML_SetCharacterDataHandler(reader.parser, on_text);
	XML_SetStartDoctypeDeclHandler(reader.parser, on_doctype);
	if (XML_Parse(reader.parser, xml, (int)size, true) != XML_STATUS_OK)
		rc = error_set(error, reader.refusal ? -EINVAL : -EBADMSG, "line %lu: %s",
			       XML_GetCurrentLineNumber(reader.parser),
			       reader.refusal ?: XML_ErrorString(XML_GetErrorCode(reader.parser)));
	else if (!*request->id || !*request->method)
		rc = error_set(error, -EINVAL, "expected a MESSAGE with an ID, and an IMETHODCALL");
	XML_ParserFree(reader.parser);
	return rc;
}
