#include "net/exchange.h"

#include "base/clock.h"
#include "base/memory.h"
#include "net/gateway.h"
#include "net/meter.h"
#include "net/override.h"
#include "net/relay.h"
#include "net/rewrite.h"
#include "net/screen.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    ALL_HELD_MAX_BYTES = 4 * SCREEN_BODY_MAX_BYTES,
    /* Routers forget an idle connection without telling either end. */
    REUSE_MAX_IDLE_MS = 60000,
    SLOW_BODY_MS = 100,
};

enum phase {
    ADMITTING,
    HOLDING, /* collecting a body that must be read before any of it is sent */
    EXAMINING,
    WAITING, /* until the route's owner has seen to the credential */
    CONNECTING,
    AWAITING_RESPONSE,
    RESPONDING,
};

struct exchange {
    struct link *link;
    struct request request;
    char *head_bytes;
    enum phase phase;
    struct evbuffer *held;  /* NULL if the body streams */
    size_t held_bytes;      /* this exchange's share of the service's count */
    uint64_t release_count; /* the route's, when the wait began */
    bool reuses_upstream;
    bool keeps_alive;
    struct http_body response_body;
    size_t json_bytes;   /* of a held body, once decompressed */
    struct meter *meter; /* NULL unless a response is being counted */
};

struct exchange *exchange_new(struct link *link, const struct request *request, char *head_bytes)
{
    struct exchange *exchange = allocate(sizeof *exchange);
    exchange->link = link;
    exchange->request = *request;
    exchange->head_bytes = head_bytes;
    exchange->keeps_alive = http_keeps_alive(&request->head);
    return exchange;
}

static void count_held(struct exchange *exchange, size_t held_bytes)
{
    struct service *service = exchange->link->service;
    service->held_bytes = service->held_bytes - exchange->held_bytes + held_bytes;
    exchange->held_bytes = held_bytes;
}

void exchange_free(struct exchange *exchange)
{
    if (!exchange)
        return;
    count_held(exchange, 0);
    meter_free(exchange->meter, exchange->response_body.complete);
    if (exchange->held)
        evbuffer_free(exchange->held);
    free(exchange->head_bytes);
    free(exchange);
}

static struct proxy_event *report(struct exchange *exchange, enum proxy_event_type type, int status)
{
    const struct request *request = &exchange->request;
    struct span method = request->head.method;
    struct span path = request_path(request);
    struct proxy_event *event = events_add(&exchange->link->service->events, type);
    event->route = request->route->index;
    event->status = status;
    snprintf(event->method, sizeof event->method, "%.*s", (int)method.length, method.data);
    snprintf(event->path, sizeof event->path, "%.*s", (int)path.length, path.data);
    return event;
}

/* The fields that say when a limit ends, a line for each, as many as fit. */
static void list_limits(const struct http_head *head, char *list, size_t room)
{
    static const char *const NAMES[] = {
        "retry-after",
        "anthropic-ratelimit-unified-reset",
        "x-codex-primary-used-percent",
        "x-codex-primary-reset-at",
        "x-codex-secondary-used-percent",
        "x-codex-secondary-reset-at",
        "x-ratelimit-remaining-requests",
        "x-ratelimit-reset-requests",
        "x-ratelimit-remaining-tokens",
        "x-ratelimit-reset-tokens",
    };
    for (size_t i = 0; i < COUNT_OF(NAMES); i++) {
        struct span value;
        size_t used = strlen(list);
        if (http_find_field(head, NAMES[i], &value) > 0)
            snprintf(list + used, room - used, "%s: %.*s\n", NAMES[i], (int)value.length,
                     value.data);
    }
}

static void report_response(struct exchange *exchange, const struct http_head *head)
{
    struct proxy_event *event = report(exchange, PROXY_RESPONSE, head->status);
    struct span value;
    if (head->status == 429)
        list_limits(head, event->message, sizeof event->message);
    else if (http_find_field(head, "www-authenticate", &value) > 0)
        snprintf(event->message, sizeof event->message, "%.*s", (int)value.length, value.data);
}

static enum exchange_outcome answer(struct exchange *exchange, const struct refusal *refusal)
{
    if (!exchange->request.route) {
        refusal_send_text(refusal, exchange->link->client);
        return EXCHANGE_CLOSE;
    }
    refusal_send_json(refusal, exchange->link->client);
    /* A client that is told 426 falls back to plain requests, and nothing is amiss. */
    if (refusal->status != 426) {
        enum proxy_event_type type = refusal->status == 502 ? PROXY_UNREACHABLE : PROXY_REFUSED;
        struct proxy_event *event = report(exchange, type, refusal->status);
        snprintf(event->code, sizeof event->code, "%s", refusal->code);
        snprintf(event->message, sizeof event->message, "%s", refusal->message);
    }
    return EXCHANGE_CLOSE;
}

static enum exchange_outcome answer_with(struct exchange *exchange, int status, const char *code,
                                         const char *message)
{
    struct refusal refusal;
    refuse_with(&refusal, status, code, "%s", message);
    return answer(exchange, &refusal);
}

static enum exchange_outcome answer_bad_body(struct exchange *exchange)
{
    return answer_with(exchange, 400, "bad_request",
                       "the request's body is malformed or cut short");
}

static enum exchange_outcome answer_no_response(struct exchange *exchange, const char *cause)
{
    struct refusal refusal;
    refuse_with(&refusal, 502, "unreachable", "no response from %s: %s",
                endpoint_format(&exchange->request.url.endpoint).text, cause);
    return answer(exchange, &refusal);
}

static bool can_reuse(const struct link *link, const struct upstream_goal *goal)
{
    const struct upstream *upstream = link->upstream;
    return upstream && endpoint_equals(&upstream->goal.target, &goal->target) &&
           upstream->goal.protocol == goal->protocol &&
           upstream->goal.is_granted == goal->is_granted && upstream_is_allowed(upstream) &&
           clock_monotonic_ms() - link->idle_since_ms < REUSE_MAX_IDLE_MS &&
           stream_is_quiet(upstream->stream);
}

static enum exchange_outcome start_connecting(struct exchange *exchange)
{
    struct link *link = exchange->link;
    const struct request *request = &exchange->request;
    struct upstream_goal goal = {
        .target = request->url.endpoint,
        .protocol = request->url.is_https ? UPSTREAM_HTTPS : UPSTREAM_HTTP,
        .is_granted = request->route && !request->route->needs_rule,
    };
    exchange->reuses_upstream = can_reuse(link, &goal);
    if (!exchange->reuses_upstream) {
        upstream_free(link->upstream);
        link->upstream = upstream_open(link->service, &goal, link->waker);
    }
    exchange->phase = CONNECTING;
    return EXCHANGE_BUSY;
}

static enum exchange_outcome start_sending(struct exchange *exchange)
{
    const struct route *route = exchange->request.route;
    if (!route || !route->waits)
        return start_connecting(exchange);
    exchange->release_count = route->release_count;
    exchange->phase = WAITING;
    report(exchange, PROXY_REQUEST, 0);
    return EXCHANGE_BUSY;
}

static enum exchange_outcome await_release(struct exchange *exchange)
{
    bool is_released = exchange->request.route->release_count != exchange->release_count;
    return is_released ? start_connecting(exchange) : EXCHANGE_BUSY;
}

bool exchange_is_waiting(const struct exchange *exchange)
{
    return exchange->phase == WAITING;
}

static bool is_screened(const struct exchange *exchange)
{
    const struct route *route = exchange->request.route;
    enum reach reach = exchange->link->service->rules.reach;
    return route && route->kind == ROUTE_MODEL && reach != REACH_PUBLIC && reach != REACH_ANY;
}

static bool is_counted_strictly(const struct exchange *exchange)
{
    const struct route *route = exchange->request.route;
    return route && route->is_strict && meter_applies(&exchange->request);
}

bool exchange_outlives_client(const struct exchange *exchange)
{
    return is_counted_strictly(exchange) && exchange->phase >= AWAITING_RESPONSE;
}

static bool withholds(const struct exchange *exchange)
{
    return exchange->request.route && exchange->request.route->withheld;
}

static bool may_override(const struct exchange *exchange)
{
    const struct request *request = &exchange->request;
    return request->route && request->route->scope.methods && override_may_be_in_body(request);
}

static enum exchange_outcome admit(struct exchange *exchange)
{
    struct request *request = &exchange->request;
    struct refusal refusal;
    if (request->route && !gateway_admit(request, &refusal))
        return answer(exchange, &refusal);
    bool is_read = is_screened(exchange) || is_counted_strictly(exchange) || withholds(exchange) ||
                   may_override(exchange);
    if (request->body.complete || !is_read)
        return start_sending(exchange);

    exchange->held = must(evbuffer_new());
    if (request->body.remaining_bytes <= SCREEN_BODY_MAX_BYTES) {
        /* In one piece from the start, it need not be copied to be read. */
        evbuffer_expand(exchange->held, (size_t)request->body.remaining_bytes);
        if (http_has_token(&request->head, "expect", "100-continue"))
            stream_write(exchange->link->client, span_of("HTTP/1.1 100 Continue\r\n\r\n"));
    }
    exchange->phase = HOLDING;
    return EXCHANGE_BUSY;
}

static bool examine_body(struct exchange *exchange, struct refusal *refusal)
{
    struct request *request = &exchange->request;
    if (may_override(exchange))
        return override_screen_body(request, buffer_span(exchange->held), refusal);
    struct evbuffer *amended = must(evbuffer_new());
    struct buffer plain = {0};
    struct buffer masked = {0};
    struct span json;
    bool passes =
        screen_read(&request->head, buffer_span(exchange->held), &plain, &json, refusal) &&
        screen_withhold(request->route->withheld, &json, &masked, refusal) &&
        (!is_screened(exchange) || screen_errands(json, refusal)) &&
        (!is_counted_strictly(exchange) || meter_screen(request, json, amended, refusal));
    if (masked.length > 0 && evbuffer_get_length(amended) == 0)
        evbuffer_add(amended, masked.data, masked.length);
    exchange->json_bytes = json.length;
    request->amended_bytes = evbuffer_get_length(amended);
    if (request->amended_bytes > 0) {
        evbuffer_drain(exchange->held, evbuffer_get_length(exchange->held));
        evbuffer_add_buffer(exchange->held, amended);
        count_held(exchange, request->amended_bytes);
    }
    evbuffer_free(amended);
    buffer_free(&masked);
    buffer_free(&plain);
    return passes;
}

static enum exchange_outcome hold_body(struct exchange *exchange)
{
    struct request *request = &exchange->request;
    struct link *link = exchange->link;
    enum parse_result result = relay_body_to_buffer(&request->body, link->client, exchange->held);
    count_held(exchange, evbuffer_get_length(exchange->held));

    if (exchange->held_bytes + request->body.remaining_bytes > SCREEN_BODY_MAX_BYTES)
        return answer_with(exchange, 413, "too_large", "the request's body is over 64 MiB");
    if (link->service->held_bytes > ALL_HELD_MAX_BYTES)
        return answer_with(exchange, 503, "busy", "over 256 MiB of requests are waiting; retry");
    if (result != PARSE_DONE)
        return result == PARSE_INVALID ? answer_bad_body(exchange) : EXCHANGE_BUSY;

    exchange->phase = EXAMINING;
    return EXCHANGE_BUSY;
}

/* Nothing else runs while a body is read. So after a slow one the other connections get as much
 * time again, however many more are waiting. */
static enum exchange_outcome examine_in_turn(struct exchange *exchange)
{
    struct service *service = exchange->link->service;
    int64_t start_ms = clock_monotonic_ms();
    if (start_ms < service->rests_until_ms)
        return EXCHANGE_BUSY;
    struct refusal refusal;
    bool passes = examine_body(exchange, &refusal);
    int64_t spent_ms = clock_monotonic_ms() - start_ms;
    if (spent_ms >= SLOW_BODY_MS)
        service->rests_until_ms = start_ms + 2 * spent_ms;
    return passes ? start_sending(exchange) : answer(exchange, &refusal);
}

bool exchange_awaits_turn(const struct exchange *exchange)
{
    return exchange->phase == EXAMINING;
}

static void send_held_body(struct exchange *exchange, struct stream *server)
{
    size_t length = evbuffer_get_length(exchange->held);
    const struct request *request = &exchange->request;
    bool is_chunked = request->body.framing == HTTP_CHUNKED && request->amended_bytes == 0;
    if (is_chunked && length > 0)
        evbuffer_add_printf(server->output, "%zx\r\n", length);
    evbuffer_add_buffer(server->output, exchange->held);
    if (is_chunked)
        stream_write(server, span_of(length > 0 ? "\r\n0\r\n\r\n" : "0\r\n\r\n"));
}

static enum exchange_outcome send_request(struct exchange *exchange)
{
    struct upstream *upstream = exchange->link->upstream;
    const struct route *route = exchange->request.route;
    if (!upstream_advance(upstream))
        return EXCHANGE_BUSY;
    if (upstream->state != UPSTREAM_READY) {
        int status = upstream->state == UPSTREAM_REFUSED ? 403 : 502;
        return answer_with(exchange, status, "unreachable", upstream->error.message);
    }
    /* The route may have been stopped while this request was on its way. */
    struct refusal refusal;
    if (route && !gateway_is_open(&exchange->request, &refusal))
        return answer(exchange, &refusal);

    rewrite_request(&exchange->request, exchange->held != NULL, upstream);
    if (exchange->held)
        send_held_body(exchange, upstream->stream);
    exchange->phase = AWAITING_RESPONSE;
    return EXCHANGE_BUSY;
}

/* Goes on beside the response. False if the body is malformed. */
static bool send_body(struct exchange *exchange)
{
    struct stream *client = exchange->link->client;
    struct stream *server = exchange->link->upstream->stream;
    if (is_counted_strictly(exchange))
        return true; /* It was held, and the server must not hear that the client has left. */
    enum parse_result result = relay_body(&exchange->request.body, client, server);
    if (client->ended && (result == PARSE_INVALID || stream_is_exhausted(client))) {
        /* The server hears of the client's half-close, and decides whether to answer still. */
        stream_finish(server);
        exchange->keeps_alive = false;
        return true;
    }
    return result != PARSE_INVALID;
}

static enum exchange_outcome give_up_on_response(struct exchange *exchange)
{
    struct stream *server = exchange->link->upstream->stream;
    bool said_nothing = stream_is_exhausted(server);
    /* The server closed an idle connection just as it was used. The client, which has reused its
     * own, sees the same and knows whether it may try again. Or the client itself has left. */
    if (said_nothing && (exchange->reuses_upstream || server->finished))
        return EXCHANGE_CLOSE;
    if (!said_nothing)
        return answer_no_response(exchange, "what it sent is not valid HTTP");
    return answer_no_response(exchange, server->failure ? server->failure : "it hung up");
}

/* A company's proxy that had not switched too would take what follows for unjudged requests. */
static bool may_upgrade(const struct exchange *exchange)
{
    return !exchange->request.route && !exchange->link->upstream->proxy;
}

static enum exchange_outcome await_response(struct exchange *exchange)
{
    const struct request *request = &exchange->request;
    struct stream *client = exchange->link->client;
    struct stream *server = exchange->link->upstream->stream;
    if (!send_body(exchange))
        return answer_bad_body(exchange);

    while (exchange->phase == AWAITING_RESPONSE && stream_has_room(client)) {
        struct span bytes = stream_peek(server);
        struct http_head head;
        enum parse_result result = http_parse_response(bytes, &head);
        if (result == PARSE_INCOMPLETE && !server->ended && bytes.length < HTTP_HEAD_MAX_BYTES)
            break;
        if (result != PARSE_DONE || (head.status == 101 && !may_upgrade(exchange)) ||
            !http_response_body(&head, request->head.method, &exchange->response_body))
            return give_up_on_response(exchange);

        if (head.status >= 200) {
            exchange->keeps_alive = exchange->keeps_alive && http_keeps_alive(&head) &&
                                    exchange->response_body.framing != HTTP_UNTIL_CLOSE;
            exchange->phase = RESPONDING;
            if (request->route)
                report_response(exchange, &head);
            if (head.status < 300 && meter_applies(request))
                exchange->meter =
                    meter_new(exchange->link->service, request, exchange->json_bytes, &head);
        }
        stream_write(client, head.bytes);
        stream_consume(server, head.bytes.length);
        if (head.status == 101)
            return EXCHANGE_UPGRADED;
    }
    return EXCHANGE_BUSY;
}

static enum exchange_outcome respond(struct exchange *exchange)
{
    struct http_body *body = &exchange->response_body;
    struct stream *client = exchange->link->client;
    struct stream *server = exchange->link->upstream->stream;
    bool request_is_sound = send_body(exchange);
    struct tap tap = {exchange->meter ? meter_read : NULL, exchange->meter};
    enum parse_result result = exchange->request.route
                                   ? relay_body_tapped(body, server, client, tap)
                                   : relay_body_unseen(body, server, client);
    if (result == PARSE_INVALID || !request_is_sound)
        return body->framing == HTTP_UNTIL_CLOSE ? EXCHANGE_RESET : EXCHANGE_CLOSE;
    if (result == PARSE_INCOMPLETE)
        return EXCHANGE_BUSY;

    /* A server may answer first and read the rest of the request afterwards. */
    bool is_sent = exchange->request.body.complete && stream_is_flushed(server);
    if (!is_sent)
        return server->ended || server->finished ? EXCHANGE_CLOSE : EXCHANGE_BUSY;
    exchange->link->idle_since_ms = clock_monotonic_ms();
    return exchange->keeps_alive ? EXCHANGE_KEEP_ALIVE : EXCHANGE_CLOSE;
}

enum exchange_outcome exchange_advance(struct exchange *exchange)
{
    static enum exchange_outcome (*const STEPS[])(struct exchange *) = {
        [ADMITTING] = admit,           [HOLDING] = hold_body,
        [EXAMINING] = examine_in_turn, [WAITING] = await_release,
        [CONNECTING] = send_request,   [AWAITING_RESPONSE] = await_response,
        [RESPONDING] = respond,
    };
    enum phase before;
    enum exchange_outcome outcome;
    do {
        before = exchange->phase;
        outcome = STEPS[before](exchange);
    } while (outcome == EXCHANGE_BUSY && exchange->phase != before);
    return outcome;
}
