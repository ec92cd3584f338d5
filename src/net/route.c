#include "net/route.h"

#include "base/memory.h"
#include "net/http.h"

#include <stdlib.h>
#include <string.h>

static void replace_text(char **field, const char *text)
{
    if (*field)
        OPENSSL_clear_free(*field, strlen(*field));
    *field = text ? must(OPENSSL_strdup(text)) : NULL;
}

static bool set_url(struct route *route, const char *url, struct error *error)
{
    replace_text(&route->url_text, url);
    struct span text = span_of(route->url_text);
    if (!url_parse(text, &route->url) || !http_is_field_value(text) || strchr(url, ' '))
        return fail(error,
                    "the base URL of %s is not valid; write it as http[s]://HOST[:PORT]/PATH",
                    route->name);
    if (route->url.userinfo.length > 0)
        return fail(error, "the base URL of %s has a login in it; give that as its key instead",
                    route->name);

    struct span path = span_head(route->url.rest, span_find(route->url.rest, "?#"));
    while (path.length > 0 && path.data[path.length - 1] == '/')
        path.length--;
    route->base_path = path;
    return true;
}

struct route *route_new(const struct route_spec *spec, struct error *error)
{
    struct route *route = allocate(sizeof *route);
    route->kind = spec->kind;
    route->intercept = spec->intercept;
    route->needs_rule = spec->needs_rule;
    route->read_only = spec->read_only;
    route->waits = spec->waits;
    route->dormant = spec->dormant;
    replace_text(&route->name, spec->name);
    replace_text(&route->placeholder, spec->placeholder);
    replace_text(&route->header, spec->header);
    if (set_url(route, spec->url, error) && route_set_credential(route, spec->credential, error))
        return route;
    route_free(route);
    return NULL;
}

static void add_setting(struct route_setting **list, const char *name, const char *value)
{
    struct route_setting *setting = allocate(sizeof *setting);
    replace_text(&setting->name, name);
    replace_text(&setting->value, value);
    setting->next = *list;
    *list = setting;
}

static void free_settings(struct route_setting *setting)
{
    while (setting) {
        struct route_setting *next = setting->next;
        replace_text(&setting->name, NULL);
        replace_text(&setting->value, NULL);
        free(setting);
        setting = next;
    }
}

void route_free(struct route *route)
{
    char **texts[] = {&route->name,          &route->url_text,      &route->placeholder,
                      &route->credential,    &route->header,        &route->call_refusal,
                      &route->scope.methods, &route->scope.pattern, &route->scope.variable};
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        replace_text(texts[i], NULL);
    free_settings(route->paths);
    free_settings(route->headers);
    free_settings(route->side_headers);
    withheld_free(route->withheld);
    SSL_CTX_free(route->impostor);
    free(route);
}

void route_add_path(struct route *route, const char *prefix)
{
    add_setting(&route->paths, prefix[0] == '/' ? prefix + 1 : prefix, NULL);
}

bool route_set_scope(struct route *route, const char *methods, const char *pattern,
                     const char *variable, struct error *error)
{
    replace_text(&route->scope.methods, methods);
    replace_text(&route->scope.pattern, pattern);
    replace_text(&route->scope.variable, variable);
    return scope_check_pattern(span_of(pattern), error);
}

bool route_add_header(struct route *route, const char *name, const char *value, struct error *error)
{
    struct span field = span_of(name);
    bool frames_body = span_equals_any_case(field, "content-length") ||
                       span_equals_any_case(field, "transfer-encoding");
    if (frames_body || !http_is_token(field) || !http_is_field_value(span_of(value)))
        return fail(error, "the header '%s' of %s cannot be sent; remove it or check its value",
                    name, route->name);
    add_setting(&route->headers, name, value);
    return true;
}

bool route_set_credential(struct route *route, const char *credential, struct error *error)
{
    if (credential && !http_is_field_value(span_of(credential)))
        return fail(error, "the credential for %s has a line break or a control character in it",
                    route->name);
    replace_text(&route->credential, credential);
    return true;
}

void route_refuse_calls(struct route *route, const char *message, bool only_turns)
{
    replace_text(&route->call_refusal, message);
    route->refuses_only_turns = only_turns;
}

void route_add_side_header(struct route *route, const char *name)
{
    add_setting(&route->side_headers, name, NULL);
}

/* A prefix ends at a segment's end, or at the colon of a method such as "models/x:generate". */
static bool is_under(struct span path, struct span prefix)
{
    if (path.length < prefix.length || memcmp(path.data, prefix.data, prefix.length) != 0)
        return false;
    return prefix.length == 0 || prefix.data[prefix.length - 1] == '/' ||
           span_find(span_skip(path, prefix.length), "/:") == 0;
}

bool route_allows_path(const struct route *route, struct span path)
{
    struct span rest = span_skip(path, route->base_path.length);
    if (!is_under(path, route->base_path) || (rest.length > 0 && !span_take_prefix(&rest, "/")))
        return false;
    for (const struct route_setting *prefix = route->paths; prefix; prefix = prefix->next) {
        bool is_own_path = strcmp(prefix->name, ".") == 0;
        if (is_own_path ? rest.length == 0 : is_under(rest, span_of(prefix->name)))
            return url_path_is_plain(path);
    }
    return false;
}

struct route *route_intercepting(struct route *route, const struct endpoint *target)
{
    while (route && !(route->intercept && endpoint_equals(&route->url.endpoint, target)))
        route = route->next;
    return route;
}
