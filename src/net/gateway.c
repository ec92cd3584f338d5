#include "net/gateway.h"

#include "base/memory.h"
#include "net/meter.h"
#include "net/override.h"

#include <ctype.h>
#include <string.h>

static const char *const CREDENTIAL_FIELDS[] = {"authorization", "x-api-key", "x-goog-api-key",
                                                "api-key"};
static const char *const CREDENTIAL_PARAMETERS[] = {"key", "api-key", "apikey", "access-token"};

static int fold(char byte)
{
    return byte == '_' ? '-' : tolower((unsigned char)byte);
}

/* Some servers make no difference between "_" and "-" in a name. */
static bool is_named(struct span name, const char *wanted)
{
    if (name.length != strlen(wanted))
        return false;
    for (size_t i = 0; i < name.length; i++) {
        if (fold(name.data[i]) != fold(wanted[i]))
            return false;
    }
    return true;
}

static bool is_among(struct span name, const char *const *names, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (is_named(name, names[i]))
            return true;
    }
    return false;
}

static bool carries_credential(const struct route *route, struct span name)
{
    return is_among(name, CREDENTIAL_FIELDS, COUNT_OF(CREDENTIAL_FIELDS)) ||
           (route->header && is_named(name, route->header));
}

static bool adds_authorization(const struct route *route)
{
    return route->kind == ROUTE_HOST && route->credential;
}

static bool is_replaced(const struct route *route, struct span name)
{
    for (const struct route_setting *header = route->headers; header; header = header->next) {
        if (is_named(name, header->name))
            return true;
    }
    return adds_authorization(route) && is_named(name, "authorization");
}

/* Any other scheme is refused, because a server that does not know it may quote the value back. */
static struct span without_scheme(struct span value)
{
    if (!span_take_prefix(&value, "bearer "))
        span_take_prefix(&value, "token ");
    return value;
}

static bool query_has_credential(struct span query)
{
    for (query = span_skip(query, 1); query.length > 0;) {
        char decoded[64];
        struct span parameter = span_split(&query, "&;");
        struct span name = span_head(span_split(&parameter, "="), sizeof decoded);
        name = (struct span){decoded, url_decode(name, decoded)};
        span_take_prefix(&name, "$");
        if (is_among(name, CREDENTIAL_PARAMETERS, COUNT_OF(CREDENTIAL_PARAMETERS)))
            return true;
    }
    return false;
}

static bool check_credentials(const struct request *request, struct refusal *refusal)
{
    const struct route *route = request->route;
    bool has_placeholder = false;
    bool has_other = query_has_credential(request_query(request));
    struct http_field field;
    for (struct span fields = request->head.fields; http_next_field(&fields, &field);) {
        if (!carries_credential(route, field.name) || field.value.length == 0)
            continue;
        if (span_is_secret(without_scheme(field.value), route->placeholder))
            has_placeholder = true;
        else if (!is_replaced(route, field.name))
            has_other = true;
    }
    if (has_other)
        return refuse_with(refusal, 401, "foreign_credential",
                           "the request has a key that is not this run's; "
                           "only the placeholder given to the runtime is accepted");
    if (!has_placeholder)
        return refuse_with(refusal, 401, "missing_credential",
                           "the request does not have this run's placeholder key");
    return true;
}

static bool check_host(const struct request *request, struct refusal *refusal)
{
    const struct url *url = &request->route->url;
    struct span value;
    struct endpoint named;
    if (http_find_field(&request->head, "host", &value) == 1 &&
        endpoint_parse(value, url->is_https ? 443 : 80, &named) &&
        (endpoint_equals(&named, &url->endpoint) ||
         (request->is_local && host_is_loopback(named.host))))
        return true;
    return refuse_with(refusal, 403, "wrong_host", "the Host header must name %s",
                       endpoint_format(&url->endpoint).text);
}

static bool takes(const struct route *route, const struct request *request)
{
    struct span method = request->head.method;
    bool only_reads = span_equals(method, "GET") || span_equals(method, "HEAD");
    if (route->scope.pattern && !scope_covers(&route->scope, method, request_path(request)))
        return false;
    return !route->dormant && (only_reads || !route->read_only) &&
           route_allows_path(route, request_path(request));
}

static bool refuse_unrouted(const struct request *request, struct refusal *refusal)
{
    const struct route *route = request->route;
    while (route && !route->scope.pattern)
        route = route_intercepting(route->next, &route->url.endpoint);
    if (route)
        return scope_refuse(&route->scope, request->head.method, route->url.authority,
                            request_path(request), refusal);
    return refuse_with(refusal, 403, "path_not_allowed",
                       "this path is not among those that %s may be asked for",
                       request->route->name);
}

static bool choose_route(struct request *request, struct refusal *refusal)
{
    struct route *route = request->route;
    while (!takes(route, request)) {
        route = request->is_local ? NULL : route_intercepting(route->next, &route->url.endpoint);
        if (!route)
            return refuse_unrouted(request, refusal);
    }
    request->route = route;
    request->url.is_https = route->url.is_https;
    request->url.endpoint = route->url.endpoint;
    request->url.authority = route->url.authority;
    return true;
}

/* TRACE would send the credential back, and CONNECT would open a tunnel beside the checks. */
static bool check_method(const struct request *request, struct refusal *refusal)
{
    static const char *const METHODS[] = {"GET",   "HEAD",   "POST",   "PUT",
                                          "PATCH", "DELETE", "OPTIONS"};
    if (is_among(request->head.method, METHODS, COUNT_OF(METHODS)))
        return true;
    return refuse_with(refusal, 403, "method_not_allowed", "the gateway does not pass this method");
}

bool gateway_is_open(const struct request *request, struct refusal *refusal)
{
    const struct route *route = request->route;
    if (route->call_refusal && meter_applies(request) &&
        (!route->refuses_only_turns || meter_is_turn(request)))
        return refuse_with(refusal, 403, "over_budget", "%s", route->call_refusal);
    return true;
}

bool gateway_admit(struct request *request, struct refusal *refusal)
{
    if (!check_host(request, refusal))
        return false;
    if (http_has_token(&request->head, "upgrade", "websocket"))
        return refuse_with(refusal, 426, "websocket", "the gateway does not carry WebSockets");
    if (!check_method(request, refusal) || !choose_route(request, refusal))
        return false;
    if (request->route->kind == ROUTE_MODEL && !check_credentials(request, refusal))
        return false;
    if (request->route->scope.pattern) {
        request->body.refuses_trailers = true;
        if (!override_screen_head(request, refusal))
            return false;
    }
    return gateway_is_open(request, refusal);
}

void gateway_write_field(const struct route *route, const struct http_field *field,
                         struct evbuffer *output)
{
    if (is_replaced(route, field->name) || is_named(field->name, "upgrade"))
        return;
    if (route->kind == ROUTE_HOST || !carries_credential(route, field->name) ||
        field->value.length == 0) {
        evbuffer_add(output, field->line.data, field->line.length);
    } else if (route->credential) {
        const char *placeholder = without_scheme(field->value).data;
        evbuffer_add(output, field->line.data, (size_t)(placeholder - field->line.data));
        evbuffer_add_printf(output, "%s\r\n", route->credential);
    }
}

void gateway_write_own_fields(const struct route *route, struct evbuffer *output)
{
    for (const struct route_setting *header = route->headers; header; header = header->next)
        evbuffer_add_printf(output, "%s: %s\r\n", header->name, header->value);
    if (adds_authorization(route)) {
        bool has_scheme = strchr(route->credential, ' ') != NULL;
        evbuffer_add_printf(output, "Authorization: %s%s\r\n", has_scheme ? "" : "Bearer ",
                            route->credential);
    }
}
