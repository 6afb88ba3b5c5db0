/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "console/cim/xml.h"

#include <string.h>

void cim_write_text(FILE *out, const char *text)
{
	char escaped[4 * CIM_VALUE_SIZE];

	for (const char *at = text_escape(escaped, sizeof(escaped), text); *at; at++) {
		if (strchr("<>&\"'", *at)) {
			fprintf(out, "&%s;",
				*at == '<'   ? "lt"
				: *at == '>' ? "gt"
				: *at == '&' ? "amp"
				: *at == '"' ? "quot"
					     : "apos");
		} else if (!strncmp(at, "\xef\xbf\xbe", 3) || !strncmp(at, "\xef\xbf\xbf", 3)) {
			/* Sound UTF-8, and yet no characters to XML. */
			fputs("\xef\xbf\xbd", out);
			at += 2;
		} else {
			fputc(*at, out);
		}
	}
}

static void write_keys(const struct cim_writer *writer, struct cim_instance instance)
{
	char room[CIM_VALUE_SIZE];

	for (const struct cim_property *property = instance.class->properties; property->name;
	     property++) {
		if (property->key)
			fprintf(writer->out,
				"<KEYBINDING NAME=\"%s\"><KEYVALUE "
				"VALUETYPE=\"string\">%s</KEYVALUE>"
				"</KEYBINDING>",
				property->name, cim_value(writer->view, instance, property, room));
	}
}

static void write_reference(const struct cim_writer *writer, struct cim_instance association,
			    size_t role)
{
	struct cim_instance end = cim_follow(writer->view, association, role);

	fprintf(writer->out, "<VALUE.REFERENCE><INSTANCENAME CLASSNAME=\"%s\">", end.class->name);
	write_keys(writer, end);
	fputs("</INSTANCENAME></VALUE.REFERENCE>", writer->out);
}

void cim_write_name(const struct cim_writer *writer, struct cim_instance instance)
{
	fprintf(writer->out, "<INSTANCENAME CLASSNAME=\"%s\">", instance.class->name);
	write_keys(writer, instance);
	for (size_t role = 0; role < 2 && instance.class->roles[role].name; role++) {
		fprintf(writer->out, "<KEYBINDING NAME=\"%s\">", instance.class->roles[role].name);
		write_reference(writer, instance, role);
		fputs("</KEYBINDING>", writer->out);
	}
	fputs("</INSTANCENAME>\n", writer->out);
}

void cim_write_path(const struct cim_writer *writer, struct cim_instance instance)
{
	fputs("<INSTANCEPATH><NAMESPACEPATH><HOST>", writer->out);
	cim_write_text(writer->out, writer->host);
	fputs("</HOST><LOCALNAMESPACEPATH><NAMESPACE NAME=\"root\"/><NAMESPACE NAME=\"cimv2\"/>"
	      "</LOCALNAMESPACEPATH></NAMESPACEPATH>",
	      writer->out);
	cim_write_name(writer, instance);
	fputs("</INSTANCEPATH>", writer->out);
}

static bool is_wanted(const struct cim_request *request, const char *name)
{
	for (size_t i = 0; i < request->property_count; i++) {
		if (!strcasecmp(request->properties[i], name))
			return true;
	}
	return !request->has_property_list;
}

static void write_property(FILE *out, const struct cim_property *property, const char *qualifiers,
			   const char *value)
{
	const char *kind = property->array ? "PROPERTY.ARRAY" : "PROPERTY";

	fprintf(out, "<%s NAME=\"%s\" TYPE=\"%s\">%s", kind, property->name, property->type,
		qualifiers);
	if (value) {
		fputs(property->array ? "<VALUE.ARRAY><VALUE>" : "<VALUE>", out);
		cim_write_text(out, value);
		fputs(property->array ? "</VALUE></VALUE.ARRAY>" : "</VALUE>", out);
	}
	fprintf(out, "</%s>", kind);
}

#define QUALIFIER(name)                                                                            \
	"<QUALIFIER NAME=\"" name "\" TYPE=\"boolean\"><VALUE>TRUE</VALUE></QUALIFIER>"

/* Without an instance, these are the class's declarations. */
static void write_members(const struct cim_writer *writer, const struct cim_class *class,
			  const struct cim_instance *instance)
{
	char room[CIM_VALUE_SIZE];

	for (size_t role = 0; role < 2 && class->roles[role].name; role++) {
		if (!is_wanted(writer->request, class->roles[role].name))
			continue;
		fprintf(writer->out, "<PROPERTY.REFERENCE NAME=\"%s\" REFERENCECLASS=\"%s\">%s",
			class->roles[role].name, class->roles[role].class->name,
			instance ? "" : QUALIFIER("Key"));
		if (instance)
			write_reference(writer, *instance, role);
		fputs("</PROPERTY.REFERENCE>", writer->out);
	}
	for (const struct cim_property *property = class->properties; property->name; property++) {
		if (is_wanted(writer->request, property->name))
			write_property(writer->out, property,
				       property->key && !instance ? QUALIFIER("Key") : "",
				       instance ? cim_value(writer->view, *instance, property, room)
						: NULL);
	}
}

void cim_write_instance(const struct cim_writer *writer, struct cim_instance instance)
{
	fprintf(writer->out, "<INSTANCE CLASSNAME=\"%s\">", instance.class->name);
	write_members(writer, instance.class, &instance);
	fputs("</INSTANCE>\n", writer->out);
}

void cim_write_class(const struct cim_writer *writer, const struct cim_class *class)
{
	fprintf(writer->out, "<CLASS NAME=\"%s\" SUPERCLASS=\"%s\">%s", class->name,
		class->ancestors[0], class->roles[0].name ? QUALIFIER("Association") : "");
	write_members(writer, class, NULL);
	fputs("</CLASS>\n", writer->out);
}
