/* agentrun.core.net; lua/types/core/net.lua describes it. */
#include "base/memory.h"
#include "net/monitor.h"
#include "script/host.h"
#include "script/modules.h"

#include <limits.h>
#include <string.h>

static const char PROXY_TYPE[] = "agentrun.proxy";

struct proxy_object {
    struct monitor *monitor; /* NULL once closed */
    struct script_callback on_event;
};

static struct monitor *check_monitor(lua_State *L)
{
    struct proxy_object *object = luaL_checkudata(L, 1, PROXY_TYPE);
    luaL_argcheck(L, object->monitor, 1, "the proxy is closed");
    return object->monitor;
}

static const struct route *check_route(lua_State *L, int index)
{
    const struct proxy *settings = monitor_settings(check_monitor(L));
    const struct route *route = proxy_find_route(settings, script_check_text(L, index));
    luaL_argcheck(L, route, index, "no such route");
    return route;
}

static const char *required_text(lua_State *L, int index, const char *name)
{
    const char *text = script_text_field(L, index, name);
    if (!text || !text[0])
        luaL_error(L, "the field '%s' is required", name);
    return text;
}

/* Pushes a field that must be a table, or an empty table in place of nil. Returns its index. */
static int push_table_field(lua_State *L, int index, const char *name)
{
    if (lua_getfield(L, index, name) == LUA_TNIL) {
        lua_pop(L, 1);
        lua_newtable(L);
    }
    if (!lua_istable(L, -1))
        luaL_error(L, "the field '%s' must be a table", name);
    return lua_gettop(L);
}

static void set_call_fields(lua_State *L, const struct call_report *call)
{
    script_set_integer(L, "number", (lua_Integer)call->number);
    script_set_text(L, "model", call->model[0] ? call->model : NULL);
    script_set_integer(L, "request_bytes", (lua_Integer)call->request_bytes);
    script_set_integer(L, "text_bytes", (lua_Integer)call->text_bytes);
    script_set_text(L, "tool", call->tool[0] ? call->tool : NULL);
    script_set_integer(L, "cache_write_1h_tokens", (lua_Integer)call->counts.cache_write_1h);
    script_set_integer(L, "web_searches", (lua_Integer)call->counts.web_searches);
    script_set_boolean(L, "is_fast", call->is_fast);
    script_set_boolean(L, "is_us_only", call->is_us_only);
    script_set_boolean(L, "is_turn", call->is_turn);
    script_set_boolean(L, "is_finished", call->is_finished);
    script_set_text(L, "stop_reason", call->stop_reason[0] ? call->stop_reason : NULL);
    script_set_boolean(L, "has_ended", call->has_ended);
    script_set_boolean(L, "is_whole", call->is_whole);
    if (!call->has_usage)
        return;
    lua_newtable(L);
    script_set_integer(L, "input_tokens", (lua_Integer)call->counts.input);
    script_set_integer(L, "output_tokens", (lua_Integer)call->counts.output);
    script_set_integer(L, "cache_read_tokens", (lua_Integer)call->counts.cache_read);
    script_set_integer(L, "cache_write_tokens", (lua_Integer)call->counts.cache_write);
    lua_setfield(L, -2, "counts");
}

struct delivery {
    const struct proxy_event *event;
    const struct route *routes;
};

static const char *route_name(const struct delivery *delivery)
{
    const struct route *route = delivery->routes;
    while (route->index != delivery->event->route)
        route = route->next;
    return route->name;
}

static int push_event(lua_State *L, const void *data)
{
    static const char *const TYPES[] = {"network", "response", "refused", "unreachable",
                                        "call",    "request",  "lost",    "question"};
    const struct proxy_event *event = ((const struct delivery *)data)->event;
    const char *code = event->code[0] ? event->code : NULL;
    lua_newtable(L);
    script_set_text(L, "type", TYPES[event->type]);
    if (event->type == PROXY_LOST) {
        script_set_text(L, "message", event->message);
        return 1;
    }
    if (event->type == PROXY_QUESTION) {
        script_set_text(L, "host", event->target.host);
        script_set_integer(L, "port", event->target.port);
        return 1;
    }
    if (event->type == PROXY_NETWORK) {
        script_set_text(L, "host", event->target.host);
        script_set_integer(L, "port", event->target.port);
        script_set_boolean(L, "allowed", code == NULL);
        script_set_text(L, "reason", code);
        return 1;
    }
    script_set_text(L, "route", route_name(data));
    script_set_text(L, "path", event->path);
    if (event->type == PROXY_CALL) {
        set_call_fields(L, &event->call);
        return 1;
    }
    script_set_text(L, "method", event->method);
    script_set_integer(L, "status", event->status);
    script_set_text(L, "code", code);
    const char *fields = event->status == 429 ? "limits" : "challenge";
    script_set_text(L, code ? "message" : fields, event->message[0] ? event->message : NULL);
    return 1;
}

static void on_event(void *owner, const struct proxy_event *event)
{
    struct proxy_object *object = owner;
    struct delivery delivery = {event, monitor_settings(object->monitor)->service.routes};
    script_callback_call(&object->on_event, push_event, &delivery);
}

/* For a command that only misuse can make fail. */
static int command_or_raise(lua_State *L, struct monitor *monitor, struct command command)
{
    struct error error;
    return monitor_command(monitor, &command, &error) ? 0 : luaL_error(L, "%s", error.message);
}

/* One command for each text in a field of the table at `index`. */
static void command_each(lua_State *L, struct monitor *monitor, struct command command, int index,
                         const char *field)
{
    int list = push_table_field(L, index, field);
    for (lua_Integer i = 1; lua_rawgeti(L, list, i) != LUA_TNIL; i++, lua_pop(L, 1)) {
        command.texts[1] = script_check_text(L, -1);
        command_or_raise(L, monitor, command);
    }
}

static bool apply_rules(lua_State *L, struct monitor *monitor, int reach, int allow,
                        struct error *error)
{
    static const char *const REACHES[] = {"listed", "public", "any", "asked", NULL};
    struct command command = {COMMAND_RULES, .number = luaL_checkoption(L, reach, NULL, REACHES)};
    size_t count = lua_rawlen(L, allow);
    size_t size = count * sizeof(struct host_rule);
    struct host_rule *rules = memset(lua_newuserdatauv(L, size, 0), 0, size);
    for (size_t i = 0; i < count; i++) {
        lua_rawgeti(L, allow, (lua_Integer)i + 1);
        int entry = lua_gettop(L);
        if (!host_rule_parse(span_of(required_text(L, entry, "rule")), &rules[i], error))
            return false;
        rules[i].may_be_private = script_boolean_field(L, entry, "may_be_private");
        lua_pop(L, 1);
    }
    command.bytes = (struct span){(const char *)rules, size};
    return monitor_command(monitor, &command, error);
}

static int route_flags(lua_State *L, int index)
{
    static const char *const KINDS[] = {"model", "host", NULL};
    static const struct {
        const char *field;
        enum route_flag flag;
    } SWITCHES[] = {
        {"intercept", ROUTE_FLAG_INTERCEPT}, {"needs_rule", ROUTE_FLAG_NEEDS_RULE},
        {"waits", ROUTE_FLAG_WAITS},         {"dormant", ROUTE_FLAG_DORMANT},
        {"read_only", ROUTE_FLAG_READ_ONLY},
    };
    lua_getfield(L, index, "kind");
    int flags = luaL_checkoption(L, -1, "model", KINDS) == ROUTE_HOST ? ROUTE_FLAG_HOST : 0;
    for (size_t i = 0; i < COUNT_OF(SWITCHES); i++) {
        if (script_boolean_field(L, index, SWITCHES[i].field))
            flags |= (int)SWITCHES[i].flag;
    }
    return flags;
}

static bool set_scope(lua_State *L, int index, struct monitor *monitor, struct error *error)
{
    if (lua_getfield(L, index, "scope") == LUA_TNIL)
        return true;
    int scope = push_table_field(L, index, "scope");
    struct command command = {
        COMMAND_SCOPE,
        .texts = {required_text(L, index, "name"), script_text_field(L, scope, "methods"),
                  required_text(L, scope, "pattern"), required_text(L, scope, "variable")},
    };
    return monitor_command(monitor, &command, error);
}

static bool add_route(lua_State *L, int index, struct monitor *monitor, struct error *error)
{
    int flags = route_flags(L, index);
    const char *name = required_text(L, index, "name");
    struct command route = {
        COMMAND_ROUTE,
        .number = flags,
        .texts = {name, required_text(L, index, "url"),
                  flags & ROUTE_FLAG_HOST ? NULL : required_text(L, index, "placeholder"),
                  script_text_field(L, index, "credential"), script_text_field(L, index, "header")},
    };
    if (!monitor_command(monitor, &route, error) || !set_scope(L, index, monitor, error))
        return false;
    command_each(L, monitor, (struct command){COMMAND_PATH, .texts = {name}}, index, "paths");

    int headers = push_table_field(L, index, "headers");
    for (lua_pushnil(L); lua_next(L, headers); lua_pop(L, 1)) {
        luaL_checktype(L, -2, LUA_TSTRING);
        struct command header = {
            COMMAND_HEADER, .texts = {name, script_check_text(L, -2), script_check_text(L, -1)}};
        if (!monitor_command(monitor, &header, error))
            return false;
    }
    return true;
}

static bool configure(lua_State *L, struct monitor *monitor, struct error *error)
{
    int upstream = push_table_field(L, 1, "upstream");
    struct command options = {
        COMMAND_CONFIGURE,
        .texts = {script_text_field(L, 1, "token"), script_text_field(L, upstream, "http"),
                  script_text_field(L, upstream, "https"),
                  script_text_field(L, upstream, "no_proxy"), script_text_field(L, 1, "ca_file"),
                  script_text_field(L, 1, "ca_dir")},
    };
    if (!monitor_command(monitor, &options, error))
        return false;
    int routes = push_table_field(L, 1, "routes");
    for (lua_Integer i = 1; lua_rawgeti(L, routes, i) != LUA_TNIL; i++, lua_settop(L, routes)) {
        if (!add_route(L, routes + 1, monitor, error))
            return false;
    }
    int allow = push_table_field(L, 1, "allow");
    lua_getfield(L, 1, "reach");
    return apply_rules(L, monitor, allow + 1, allow, error);
}

static int net_proxy(lua_State *L)
{
    luaL_checktype(L, 1, LUA_TTABLE);
    struct proxy_object *object = script_new_object(L, PROXY_TYPE, sizeof *object);
    int result = lua_gettop(L);
    struct error error;
    object->monitor = monitor_new(on_event, object);
    if (!configure(L, object->monitor, &error))
        return script_failure(L, &error);

    lua_getfield(L, 1, "on_event");
    script_callback_set(L, lua_gettop(L), &object->on_event);
    lua_settop(L, result);
    return 1;
}

static int net_parse_rule(lua_State *L)
{
    struct span text;
    struct host_rule rule;
    struct error error;
    text.data = luaL_checklstring(L, 1, &text.length);
    if (!host_rule_parse(text, &rule, &error))
        return script_failure(L, &error);

    lua_newtable(L);
    script_set_text(L, "host", rule.endpoint.host);
    if (rule.endpoint.port != 0)
        script_set_integer(L, "port", rule.endpoint.port);
    script_set_boolean(L, "wildcard", rule.wildcard);
    script_set_boolean(L, "private", host_is_private(rule.endpoint.host));
    return 1;
}

static int net_check_pattern(lua_State *L)
{
    struct span text;
    struct error error;
    text.data = luaL_checklstring(L, 1, &text.length);
    return script_result(L, scope_check_pattern(text, &error), &error);
}

static int hand_over_listener(lua_State *L, struct command command)
{
    lua_Integer fd = luaL_checkinteger(L, 2);
    luaL_argcheck(L, fd >= 0 && fd <= INT_MAX, 2, "not a descriptor");
    monitor_listen(check_monitor(L), &command, (int)fd);
    return 0;
}

static int method_listen(lua_State *L)
{
    return hand_over_listener(L, (struct command){COMMAND_LISTEN, .number = lua_toboolean(L, 3)});
}

static int method_listen_route(lua_State *L)
{
    const char *route = check_route(L, 3)->name;
    return hand_over_listener(L, (struct command){COMMAND_LISTEN_ROUTE, .texts = {route}});
}

static int method_forward(lua_State *L)
{
    lua_Integer port = luaL_checkinteger(L, 3);
    luaL_argcheck(L, port >= 1 && port <= UINT16_MAX, 3, "not a port");
    return hand_over_listener(L, (struct command){COMMAND_FORWARD, .number = (int)port});
}

static int method_set_rules(lua_State *L)
{
    struct error error;
    luaL_checktype(L, 3, LUA_TTABLE);
    if (!apply_rules(L, check_monitor(L), 2, 3, &error))
        return luaL_error(L, "%s", error.message);
    return 0;
}

static int method_decide(lua_State *L)
{
    lua_Integer port = luaL_checkinteger(L, 3);
    luaL_argcheck(L, port >= 0 && port <= UINT16_MAX, 3, "not a port");
    struct command command = {lua_toboolean(L, 4) ? COMMAND_ADMIT : COMMAND_TURN_AWAY,
                              .texts = {script_check_text(L, 2)}, .number = (int)port};
    return command_or_raise(L, check_monitor(L), command);
}

static int method_set_credential(lua_State *L)
{
    struct error error;
    struct command command = {COMMAND_CREDENTIAL,
                              .texts = {check_route(L, 2)->name, script_check_text(L, 3)}};
    return script_result(L, monitor_command(check_monitor(L), &command, &error), &error);
}

/* For the route that the method's first argument names. */
static int change_route(lua_State *L, struct command command)
{
    command.texts[0] = check_route(L, 2)->name;
    return command_or_raise(L, check_monitor(L), command);
}

static int method_withhold(lua_State *L)
{
    const char *text = script_check_text(L, 3);
    const char *stand_in = script_check_text(L, 4);
    luaL_argcheck(L, strlen(text) >= WITHHELD_MIN_BYTES, 3, "too short");
    return change_route(L, (struct command){COMMAND_WITHHOLD, .texts = {NULL, text, stand_in}});
}

static int method_release(lua_State *L)
{
    return change_route(L, (struct command){.type = COMMAND_RELEASE});
}

static int method_set_dormant(lua_State *L)
{
    return change_route(L, (struct command){COMMAND_DORMANT, .number = lua_toboolean(L, 3)});
}

/* A budget says this again at each of the run's events, and the process need not hear that. */
static int method_refuse_calls(lua_State *L)
{
    const struct route *route = check_route(L, 2);
    const char *message = lua_isnoneornil(L, 3) ? NULL : script_check_text(L, 3);
    bool only_turns = lua_toboolean(L, 4);
    const char *before = route->call_refusal;
    if (!message && !before)
        return 0;
    if (message && before && strcmp(message, before) == 0 &&
        only_turns == route->refuses_only_turns)
        return 0;
    return change_route(
        L, (struct command){COMMAND_REFUSE, .texts = {NULL, message}, .number = only_turns});
}

static int method_meter(lua_State *L)
{
    struct monitor *monitor = check_monitor(L);
    const char *route = check_route(L, 2)->name;
    luaL_checktype(L, 3, LUA_TTABLE);
    command_each(L, monitor, (struct command){COMMAND_SIDE_HEADER, .texts = {route}}, 3,
                 "side_headers");
    if (script_boolean_field(L, 3, "has_usage_unasked"))
        change_route(L, (struct command){.type = COMMAND_USAGE_UNASKED});
    bool is_strict = script_boolean_field(L, 3, "strict");
    return change_route(L, (struct command){COMMAND_METER, .number = is_strict});
}

static int method_authority(lua_State *L)
{
    struct error error;
    const char *pem = monitor_authority(check_monitor(L), &error);
    if (!pem)
        return script_failure(L, &error);
    lua_pushstring(L, pem);
    return 1;
}

static int method_close(lua_State *L)
{
    struct proxy_object *object = luaL_checkudata(L, 1, PROXY_TYPE);
    if (object->monitor)
        monitor_free(object->monitor);
    object->monitor = NULL;
    script_callback_clear(&object->on_event);
    return 0;
}

int luaopen_agentrun_core_net(lua_State *L)
{
    static const luaL_Reg METHODS[] = {
        {"listen", method_listen},
        {"listen_route", method_listen_route},
        {"forward", method_forward},
        {"set_rules", method_set_rules},
        {"decide", method_decide},
        {"set_credential", method_set_credential},
        {"withhold", method_withhold},
        {"release", method_release},
        {"set_dormant", method_set_dormant},
        {"refuse_calls", method_refuse_calls},
        {"meter", method_meter},
        {"authority", method_authority},
        {"close", method_close},
        {NULL, NULL},
    };
    static const luaL_Reg FUNCTIONS[] = {
        {"check_pattern", net_check_pattern},
        {"parse_rule", net_parse_rule},
        {"proxy", net_proxy},
        {NULL, NULL},
    };
    script_define_type(L, PROXY_TYPE, METHODS);
    luaL_newlib(L, FUNCTIONS);
    return 1;
}
