#include "net/command.h"

#include "net/upstream.h"

/* A text's field is tagged with its index. */
enum {
    BYTES_TAG = COMMAND_MAX_TEXTS
};

static bool configure(struct proxy *proxy, const char *const *texts, struct error *error)
{
    struct proxy_options options = {
        .token = texts[0],
        .http_proxy = texts[1],
        .https_proxy = texts[2],
        .no_proxy = texts[3],
        .ca_file = texts[4],
        .ca_dir = texts[5],
    };
    return proxy_configure(proxy, &options, error);
}

static bool add_route(struct proxy *proxy, const char *const *texts, int flags, struct error *error)
{
    struct route_spec spec = {
        .kind = flags & ROUTE_FLAG_HOST ? ROUTE_HOST : ROUTE_MODEL,
        .name = texts[0],
        .url = texts[1],
        .placeholder = texts[2],
        .credential = texts[3],
        .header = texts[4],
        .intercept = flags & ROUTE_FLAG_INTERCEPT,
        .needs_rule = flags & ROUTE_FLAG_NEEDS_RULE,
        .waits = flags & ROUTE_FLAG_WAITS,
        .dormant = flags & ROUTE_FLAG_DORMANT,
        .read_only = flags & ROUTE_FLAG_READ_ONLY,
    };
    return proxy_add_route(proxy, &spec, error) != NULL;
}

static bool change_route(struct proxy *proxy, const struct command *command, struct error *error)
{
    const char *const *texts = command->texts;
    struct route *route = proxy_find_route(proxy, texts[0]);
    if (!route)
        return fail(error, "no such route");
    switch (command->type) {
    case COMMAND_PATH:
        route_add_path(route, texts[1]);
        return true;
    case COMMAND_SCOPE:
        return route_set_scope(route, texts[1], texts[2], texts[3], error);
    case COMMAND_HEADER:
        return route_add_header(route, texts[1], texts[2], error);
    case COMMAND_CREDENTIAL:
        return route_set_credential(route, texts[1], error);
    case COMMAND_WITHHOLD:
        withheld_add(&route->withheld, span_of(texts[1]), span_of(texts[2]));
        return true;
    case COMMAND_DORMANT:
        route->dormant = command->number;
        return true;
    case COMMAND_REFUSE:
        route_refuse_calls(route, texts[1], command->number);
        return true;
    case COMMAND_USAGE_UNASKED:
        route->has_usage_unasked = true;
        return true;
    case COMMAND_METER:
        route->is_metered = true;
        route->is_strict = command->number;
        return true;
    case COMMAND_SIDE_HEADER:
        route_add_side_header(route, texts[1]);
        return true;
    case COMMAND_RELEASE:
        proxy_release(proxy, route);
        return true;
    default:
        return fail(error, "no such command");
    }
}

static bool decide(struct proxy *proxy, const struct command *command, struct error *error)
{
    struct endpoint target = {.port = (uint16_t)command->number};
    if (!host_parse(span_of(command->texts[0]), target.host))
        return fail(error, "not a host");
    upstreams_decide(&proxy->service, &target, command->type == COMMAND_ADMIT);
    return true;
}

bool command_apply(struct proxy *proxy, const struct command *command, struct error *error)
{
    switch (command->type) {
    case COMMAND_CONFIGURE:
        return configure(proxy, command->texts, error);
    case COMMAND_RULES:
        proxy_set_rules(proxy, (enum reach)command->number, command->bytes);
        return true;
    case COMMAND_AUTHORITY:
        return authority_import(&proxy->service.authority, command->texts[0], command->texts[1],
                                error);
    case COMMAND_ADMIT:
    case COMMAND_TURN_AWAY:
        return decide(proxy, command, error);
    case COMMAND_ROUTE:
        return add_route(proxy, command->texts, command->number, error);
    default:
        return change_route(proxy, command, error);
    }
}

struct message command_encode(const struct command *command)
{
    struct message message = {.head = {.type = command->type, .value = command->number}};
    for (int i = 0; i < COMMAND_MAX_TEXTS; i++) {
        const char *text = command->texts[i];
        if (text)
            field_add(&message.body, (enum field_tag)i, text, strlen(text));
    }
    field_add(&message.body, (enum field_tag)BYTES_TAG, command->bytes.data, command->bytes.length);
    return message;
}

struct command command_decode(const struct message *message)
{
    struct command command = {.type = message->head.type, .number = message->head.value};
    struct field field;
    for (size_t offset = 0; field_next(&message->body, &offset, &field);) {
        if ((unsigned)field.tag < COMMAND_MAX_TEXTS)
            command.texts[field.tag] = field.bytes;
        else
            command.bytes = (struct span){field.bytes, field.length};
    }
    return command;
}
