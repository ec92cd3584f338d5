/* agentrun.core.http: requests and responses, read by the proxy's strict parser. */
#include "net/http.h"
#include "script/host.h"
#include "script/modules.h"

#include <ctype.h>
#include <sys/resource.h>

#define BODY_TYPE "agentrun.http_body"

static struct span check_span(lua_State *L, int index)
{
    struct span span;
    span.data = luaL_checklstring(L, index, &span.length);
    return span;
}

static void push_span(lua_State *L, struct span span)
{
    lua_pushlstring(L, span.data, span.length);
}

static int reserve_descriptors(lua_State *L)
{
    rlim_t wanted = (rlim_t)luaL_checkinteger(L, 1);
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0 && limit.rlim_cur < wanted) {
        limit.rlim_cur = wanted < limit.rlim_max ? wanted : limit.rlim_max;
        setrlimit(RLIMIT_NOFILE, &limit);
    }
    return 0;
}

static void push_lower_case(lua_State *L, struct span text)
{
    luaL_Buffer buffer;
    char *lower = luaL_buffinitsize(L, &buffer, text.length);
    for (size_t index = 0; index < text.length; index++)
        lower[index] = (char)tolower((unsigned char)text.data[index]);
    luaL_pushresultsize(&buffer, text.length);
}

/* A repeated field becomes one list, so a second Host or Origin matches nothing. */
static void push_headers(lua_State *L, struct span fields)
{
    lua_newtable(L);
    for (struct http_field field; http_next_field(&fields, &field);) {
        push_lower_case(L, field.name);
        lua_pushvalue(L, -1);
        bool is_repeated = lua_rawget(L, -3) != LUA_TNIL;
        if (is_repeated)
            lua_pushliteral(L, ", ");
        else
            lua_pop(L, 1);
        push_span(L, field.value);
        lua_concat(L, is_repeated ? 3 : 1);
        lua_rawset(L, -3);
    }
}

static int push_head(lua_State *L, const struct http_head *head, const struct http_body *body)
{
    lua_newtable(L);
    push_headers(L, head->fields);
    lua_setfield(L, -2, "headers");
    script_set_integer(L, "bytes", (lua_Integer)head->bytes.length);
    script_set_integer(L, "minor_version", head->minor_version);
    script_set_boolean(L, "keeps_alive", http_keeps_alive(head));
    if (!body->complete) {
        *(struct http_body *)script_new_object(L, BODY_TYPE, sizeof *body) = *body;
        lua_setfield(L, -2, "body");
    }
    return 1;
}

static int push_no_head(lua_State *L, enum parse_result result)
{
    if (result != PARSE_INCOMPLETE)
        return 0;
    lua_pushboolean(L, false);
    return 1;
}

static int parse_head(lua_State *L)
{
    struct http_head head;
    struct http_body body;
    enum parse_result result = http_parse_request(check_span(L, 1), &head);
    if (result != PARSE_DONE || !http_request_body(&head, &body))
        return push_no_head(L, result);

    push_head(L, &head, &body);
    push_span(L, head.method);
    lua_setfield(L, -2, "method");
    push_span(L, head.target);
    lua_setfield(L, -2, "target");
    return 1;
}

static int parse_response(lua_State *L)
{
    struct http_head head;
    struct http_body body;
    enum parse_result result = http_parse_response(check_span(L, 1), &head);
    if (result != PARSE_DONE || !http_response_body(&head, span_of("GET"), &body))
        return push_no_head(L, result);

    push_head(L, &head, &body);
    script_set_integer(L, "status", head.status);
    return 1;
}

static int body_take(lua_State *L)
{
    struct http_body *body = luaL_checkudata(L, 1, BODY_TYPE);
    struct span rest = check_span(L, 2);
    luaL_Buffer content;
    luaL_buffinit(L, &content);
    while (!body->complete) {
        struct http_piece piece;
        enum parse_result result = http_body_next(body, rest, &piece);
        if (result == PARSE_INVALID)
            return 0;
        if (result == PARSE_INCOMPLETE)
            break;
        if (piece.is_content)
            luaL_addlstring(&content, piece.bytes.data, piece.bytes.length);
        rest = span_skip(rest, piece.bytes.length);
    }
    luaL_pushresult(&content);
    push_span(L, rest);
    lua_pushboolean(L, body->complete);
    return 3;
}

static int is_secret(lua_State *L)
{
    lua_pushboolean(L, span_is_secret(check_span(L, 1), script_check_text(L, 2)));
    return 1;
}

int luaopen_agentrun_core_http(lua_State *L)
{
    static const luaL_Reg methods[] = {{"take", body_take}, {NULL, NULL}};
    static const luaL_Reg functions[] = {
        {"reserve_descriptors", reserve_descriptors},
        {"parse_head", parse_head},
        {"parse_response", parse_response},
        {"is_secret", is_secret},
        {NULL, NULL},
    };
    script_define_type(L, BODY_TYPE, methods);
    luaL_newlib(L, functions);
    script_set_integer(L, "MAX_HEAD_BYTES", HTTP_HEAD_MAX_BYTES);
    return 1;
}
