#include "net/override.h"

#include "base/memory.h"
#include "net/skim.h"

#include <ctype.h>
#include <stdlib.h>

enum {
    NAME_MAX_BYTES = 256
};

/* Without their punctuation, which servers fold in many ways. */
static const char *const OVERRIDES[] = {
    "httpmethod",          "methodoverride",  "xhttpmethod",
    "xhttpmethodoverride", "xmethodoverride", "xoriginalmethod",
    "xforwardedmethod",    "xoriginalurl",    "xoriginaluri",
    "xrewriteurl",         "xforwardeduri",   "xforwardedprefix",
    "xforwardedhost",      "xoriginalhost",   "xhost",
    "xhttphostoverride",
};

static bool refuse_ambiguous(struct refusal *refusal, const char *what)
{
    return refuse_with(refusal, 403, "ambiguous_request",
                       "a token with methods or paths is not added to a request with %s; "
                       "send it without",
                       what);
}

/* A plain "method" is an ordinary name, but PHP reads ".method" and "_method[]" as "_method". */
static bool is_override(struct span name)
{
    char bytes[NAME_MAX_BYTES];
    struct span letters = {bytes, 0};
    bool has_prefix = false;
    for (size_t i = 0; i < name.length && letters.length < sizeof bytes; i++) {
        char byte = name.data[i];
        if (byte == '\0' || (byte == '[' && letters.length > 0))
            break;
        if (isalnum((unsigned char)byte))
            bytes[letters.length++] = byte;
        else if (letters.length == 0 && (byte == '_' || byte == '.'))
            has_prefix = true;
    }
    for (size_t i = 0; i < COUNT_OF(OVERRIDES); i++) {
        if (span_equals_any_case(letters, OVERRIDES[i]))
            return true;
    }
    return has_prefix && span_equals_any_case(letters, "method");
}

static bool is_encoded_override(struct span name)
{
    char *bytes = allocate(name.length + 1);
    bool is_found = is_override((struct span){bytes, url_decode(name, bytes)});
    free(bytes);
    return is_found;
}

static bool form_has_override(struct span form)
{
    while (form.length > 0) {
        struct span parameter = span_split(&form, "&;");
        if (is_encoded_override(span_split(&parameter, "=")))
            return true;
    }
    return false;
}

/* Servers differ on where a part begins, so this takes every `name=` for a part's. */
static bool parts_have_override(struct span body)
{
    while (body.length > 0) {
        struct span value = span_split(&body, ";\r\n");
        struct span key = span_trim(span_split(&value, "="));
        if (span_contains(key, "name*"))
            return true;
        if (span_contains(key, "name") && !span_contains(key, "filename") &&
            is_encoded_override(value))
            return true;
    }
    return false;
}

static bool json_has_override(struct span json)
{
    struct span key;
    struct span value;
    for (struct span members = skim_members(json); skim_next_member(&members, &key, &value);) {
        if (is_override(span_of(skim_word(key).text)))
            return true;
    }
    return false;
}

static struct span type_of(const struct request *request)
{
    struct span type;
    http_find_field(&request->head, "content-type", &type);
    return type;
}

static bool is_json(struct span type)
{
    return span_contains(type, "/json") || span_contains(type, "+json");
}

bool override_screen_head(const struct request *request, struct refusal *refusal)
{
    const struct http_head *head = &request->head;
    struct http_field field;
    for (struct span fields = head->fields; http_next_field(&fields, &field);) {
        if (is_override(field.name) || span_equals_any_case(field.name, "forwarded"))
            return refuse_ambiguous(refusal, "a header that overrides its method, path or host");
    }
    if (form_has_override(request_query(request)))
        return refuse_ambiguous(refusal, "_method, or the like, in its query");
    struct span type;
    if (http_find_field(head, "content-type", &type) > 1)
        return refuse_ambiguous(refusal, "a second Content-Type");
    /* A server that expects no body would take it for the next request. */
    if (!request->body.complete &&
        (span_equals(head->method, "GET") || span_equals(head->method, "HEAD")))
        return refuse_ambiguous(refusal, "a body on GET or HEAD");
    return true;
}

bool override_may_be_in_body(const struct request *request)
{
    struct span type = type_of(request);
    bool is_stated = span_contains(span_head(type, span_find(type, ";,")), "/");
    return !is_stated || is_json(type) || span_contains(type, "urlencoded") ||
           span_contains(type, "multipart/");
}

bool override_screen_body(const struct request *request, struct span body, struct refusal *refusal)
{
    struct span type = type_of(request);
    struct span coding;
    struct span json;
    if (http_find_field(&request->head, "content-encoding", &coding) > 0)
        return refuse_ambiguous(refusal, "a Content-Encoding on a form or on JSON");
    bool parses = body.length > 0 && skim_parse(body, &json);
    if (is_json(type) && body.length > 0 && !parses)
        return refuse_ambiguous(refusal, "JSON that is not valid");
    bool may_be_form = !is_json(type) || span_contains(type, "urlencoded");
    if ((parses && json_has_override(json)) || (may_be_form && form_has_override(body)) ||
        (span_contains(type, "multipart/") && parts_have_override(body)))
        return refuse_ambiguous(refusal, "_method, or the like, in its body");
    return true;
}
