#include "net/upstream.h"

#include "base/clock.h"
#include "base/fd.h"
#include "base/loop.h"
#include "base/memory.h"
#include "net/http.h"

#include <errno.h>
#include <netinet/in.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>

enum {
    LOOKUP_TIMEOUT_MS = 20000,
    /* Behind a company's proxy there is often no DNS, and the lookup only serves the check. */
    CHECK_TIMEOUT_MS = 1000,
    CONNECT_TIMEOUT_MS = 10000,
    CONNECT_TIMEOUT_WITH_SPARE_MS = 3000, /* while another address is left to try */
    ANSWER_TIMEOUT_MS = 30000,
    MAX_UNDECIDED = 256, /* so that connections are left for the model */
};

static void enter(struct upstream *upstream, enum upstream_state state, int timeout_ms)
{
    struct timeval timeout = clock_timeval(timeout_ms);
    upstream->state = state;
    upstream->timed_out = false;
    event_del(upstream->timer);
    if (timeout_ms > 0)
        event_add(upstream->timer, &timeout);
}

static void give_up(struct upstream *upstream, const char *step, const char *cause)
{
    struct endpoint_text target = endpoint_format(&upstream->goal.target);
    if (upstream->proxy)
        fail(&upstream->error, "cannot reach %s through the proxy %s: %s: %s", target.text,
             endpoint_format(&upstream->proxy->endpoint).text, step, cause);
    else
        fail(&upstream->error, "cannot reach %s: %s: %s", target.text, step, cause);
    enter(upstream, UPSTREAM_FAILED, 0);
}

static void report(struct upstream *upstream, const char *reason)
{
    if (!upstream->goal.is_granted)
        events_add_decision(&upstream->service->events, &upstream->goal.target, reason);
}

static void refuse(struct upstream *upstream, const char *reason)
{
    report(upstream, reason);
    fail(&upstream->error, "%s is not allowed (%s)", endpoint_format(&upstream->goal.target).text,
         reason);
    enter(upstream, UPSTREAM_REFUSED, 0);
}

static void resolve(struct upstream *upstream, const char *host, enum upstream_state state,
                    int timeout_ms)
{
    lookup_release(upstream->lookup);
    enter(upstream, state, timeout_ms);
    upstream->lookup = lookup_start(host, upstream->timer);
}

static void resolve_proxy(struct upstream *upstream)
{
    resolve(upstream, upstream->proxy->endpoint.host, UPSTREAM_RESOLVING_PROXY, LOOKUP_TIMEOUT_MS);
}

/* Returns a socket that is connecting, or -1 with errno set. */
static int dial(const struct address *address, uint16_t port)
{
    struct sockaddr_in ipv4 = {.sin_family = AF_INET, .sin_port = htons(port)};
    struct sockaddr_in6 ipv6 = {.sin6_family = AF_INET6, .sin6_port = htons(port)};
    memcpy(&ipv4.sin_addr, address->bytes, sizeof ipv4.sin_addr);
    memcpy(&ipv6.sin6_addr, address->bytes, sizeof ipv6.sin6_addr);

    int fd = socket(address->family, SOCK_STREAM, 0);
    if (fd < 0)
        return -1;
    int on = 1;
    fd_set_cloexec(fd);
    fd_set_nonblocking(fd);
    setsockopt(fd, SOL_SOCKET, SO_KEEPALIVE, &on, sizeof on);
    int outcome = address->family == AF_INET ? connect(fd, (struct sockaddr *)&ipv4, sizeof ipv4)
                                             : connect(fd, (struct sockaddr *)&ipv6, sizeof ipv6);
    if (outcome != 0 && errno != EINPROGRESS)
        fd_close(&fd);
    return fd;
}

/* `cause` is why the last address failed, if there was one. */
static void dial_next_address(struct upstream *upstream, const char *cause)
{
    const struct lookup *lookup = upstream->lookup;
    uint16_t port = upstream->proxy ? upstream->proxy->endpoint.port : upstream->goal.target.port;
    stream_free(upstream->stream);
    upstream->stream = NULL;

    while (upstream->tried_addresses < lookup->count) {
        int fd = dial(&lookup->addresses[upstream->tried_addresses++], port);
        if (fd < 0) {
            cause = cause ? cause : strerror(errno);
            continue;
        }
        upstream->stream = stream_new(fd, upstream->waker);
        upstream->stream->connecting = true;
        bool has_spare = upstream->tried_addresses < lookup->count;
        enter(upstream, UPSTREAM_CONNECTING,
              has_spare ? CONNECT_TIMEOUT_WITH_SPARE_MS : CONNECT_TIMEOUT_MS);
        return;
    }
    give_up(upstream, "connecting", cause);
}

static void dial_or_give_up(struct upstream *upstream)
{
    const struct lookup *lookup = upstream->lookup;
    if (lookup->count > 0)
        dial_next_address(upstream, NULL);
    else
        give_up(upstream, "looking up the name", lookup->done ? lookup->failure : "timed out");
}

static void keep_public_addresses(struct lookup *lookup)
{
    size_t kept = 0;
    for (size_t i = 0; i < lookup->count; i++) {
        if (!address_is_private(&lookup->addresses[i]))
            lookup->addresses[kept++] = lookup->addresses[i];
    }
    lookup->count = kept;
}

/* What passes here is what is dialled: the name is never looked up a second time. */
static void check_addresses(struct upstream *upstream)
{
    if (upstream->access == ACCESS_PUBLIC && upstream->lookup->count > 0) {
        keep_public_addresses(upstream->lookup);
        if (upstream->lookup->count == 0) {
            refuse(upstream, "private_address");
            return;
        }
    }
    report(upstream, NULL);
    if (upstream->proxy)
        resolve_proxy(upstream);
    else
        dial_or_give_up(upstream);
}

static void secure(struct upstream *upstream)
{
    if (upstream->goal.protocol != UPSTREAM_HTTPS) {
        enter(upstream, UPSTREAM_READY, 0);
        return;
    }
    struct error error;
    SSL *tls = trust_connect(&upstream->service->trust, upstream->goal.target.host, &error);
    if (!tls) {
        give_up(upstream, "TLS", error.message);
        return;
    }
    stream_start_tls(upstream->stream, tls);
    enter(upstream, UPSTREAM_HANDSHAKING, ANSWER_TIMEOUT_MS);
}

static void ask_proxy(struct upstream *upstream)
{
    struct endpoint_text target = endpoint_format(&upstream->goal.target);
    const char *login_line = upstream->proxy->login_line;
    evbuffer_add_printf(upstream->stream->output, "CONNECT %s HTTP/1.1\r\nHost: %s\r\n%s\r\n",
                        target.text, target.text, login_line ? login_line : "");
    enter(upstream, UPSTREAM_ASKING_PROXY, ANSWER_TIMEOUT_MS);
}

static void await_connection(struct upstream *upstream)
{
    const struct stream *stream = upstream->stream;
    if (stream->connecting) {
        if (upstream->timed_out)
            dial_next_address(upstream, "timed out");
    } else if (stream->failure) {
        dial_next_address(upstream, stream->failure);
    } else if (upstream->proxy && upstream->goal.protocol != UPSTREAM_HTTP) {
        ask_proxy(upstream);
    } else {
        secure(upstream);
    }
}

/* NULL while an answer may still come. */
static const char *explain_silence(const struct upstream *upstream)
{
    if (upstream->stream->ended)
        return upstream->stream->failure ? upstream->stream->failure : "the connection was closed";
    return upstream->timed_out ? "timed out" : NULL;
}

static void await_proxy(struct upstream *upstream)
{
    struct http_head response;
    enum parse_result result = http_parse_response(stream_peek(upstream->stream), &response);
    if (result == PARSE_INCOMPLETE) {
        if (explain_silence(upstream))
            give_up(upstream, "CONNECT", explain_silence(upstream));
    } else if (result == PARSE_INVALID) {
        give_up(upstream, "CONNECT", "its answer is not HTTP");
    } else if (response.status / 100 != 2) {
        struct error cause;
        fail(&cause, "it answered %d%s", response.status,
             response.status == 407 ? "; check the login in https_proxy" : "");
        give_up(upstream, "CONNECT", cause.message);
    } else {
        stream_consume(upstream->stream, response.bytes.length);
        secure(upstream);
    }
}

static void await_handshake(struct upstream *upstream)
{
    if (!upstream->stream->handshaking)
        enter(upstream, UPSTREAM_READY, 0);
    else if (explain_silence(upstream))
        give_up(upstream, "TLS", explain_silence(upstream));
}

static enum access judge(const struct upstream *upstream)
{
    if (upstream->goal.is_granted)
        return ACCESS_ANY;
    enum access access = rules_judge(&upstream->service->rules, &upstream->goal.target);
    return access == ACCESS_NONE && upstream->is_admitted ? ACCESS_PUBLIC : access;
}

static void set_out(struct upstream *upstream)
{
    upstream->access = judge(upstream);
    if (upstream->access == ACCESS_NONE) {
        refuse(upstream, "not_allowed");
    } else if (upstream->proxy && upstream->access == ACCESS_ANY) {
        report(upstream, NULL);
        resolve_proxy(upstream);
    } else {
        resolve(upstream, upstream->goal.target.host, UPSTREAM_RESOLVING_TARGET,
                upstream->proxy ? CHECK_TIMEOUT_MS : LOOKUP_TIMEOUT_MS);
    }
}

static void step(struct upstream *upstream)
{
    switch (upstream->state) {
    case UPSTREAM_DECIDED:
        set_out(upstream);
        break;
    case UPSTREAM_RESOLVING_TARGET:
        if (upstream->lookup->done || upstream->timed_out)
            check_addresses(upstream);
        break;
    case UPSTREAM_RESOLVING_PROXY:
        if (upstream->lookup->done || upstream->timed_out)
            dial_or_give_up(upstream);
        break;
    case UPSTREAM_CONNECTING:
        await_connection(upstream);
        break;
    case UPSTREAM_ASKING_PROXY:
        await_proxy(upstream);
        break;
    case UPSTREAM_HANDSHAKING:
        await_handshake(upstream);
        break;
    default:
        break;
    }
}

bool upstream_advance(struct upstream *upstream)
{
    enum upstream_state before;
    do {
        before = upstream->state;
        step(upstream);
    } while (upstream->state != before);
    return upstream->state >= UPSTREAM_READY;
}

/* A lookup that is done activates the timer too, but not with EV_TIMEOUT. */
static void on_timer(evutil_socket_t fd, short what, void *argument)
{
    (void)fd;
    struct upstream *upstream = argument;
    upstream->timed_out = (what & EV_TIMEOUT) != 0;
    upstream->waker.wake(upstream->waker.owner);
}

static const struct company_proxy *choose_proxy(const struct service *service,
                                                const struct upstream_goal *goal)
{
    const struct company_proxy *proxy =
        goal->protocol == UPSTREAM_HTTP ? &service->for_http : &service->for_https;
    bool is_direct = proxy->endpoint.port == 0 || host_is_loopback(goal->target.host) ||
                     no_proxy_matches(span_of(service->no_proxy), goal->target.host);
    return is_direct ? NULL : proxy;
}

static bool may_ask(const struct upstream *upstream)
{
    const struct service *service = upstream->service;
    return service->rules.reach == REACH_ASKED && service->undecided_count < MAX_UNDECIDED &&
           !host_is_private(upstream->goal.target.host);
}

/* The name is not looked up meanwhile, since a lookup would carry it out. */
static void ask(struct upstream *upstream)
{
    struct service *service = upstream->service;
    enter(upstream, UPSTREAM_UNDECIDED, 0);
    LIST_INSERT_HEAD(&service->undecided, upstream, undecided);
    service->undecided_count++;
    events_add(&service->events, PROXY_QUESTION)->target = upstream->goal.target;
}

static void stop_waiting(struct upstream *upstream)
{
    LIST_REMOVE(upstream, undecided);
    upstream->service->undecided_count--;
    upstream->state = UPSTREAM_DECIDED;
}

/* Each goes on in a turn of its own, since one may be in the middle of a step. */
void upstreams_decide(struct service *service, const struct endpoint *target, bool is_admitted)
{
    for (struct upstream *next, *one = LIST_FIRST(&service->undecided); one; one = next) {
        next = LIST_NEXT(one, undecided);
        if (endpoint_equals(&one->goal.target, target)) {
            stop_waiting(one);
            one->is_admitted = is_admitted;
            event_active(one->timer, EV_READ, 0);
        }
    }
}

struct upstream *upstream_open(struct service *service, const struct upstream_goal *goal,
                               struct waker waker)
{
    struct upstream *upstream = allocate(sizeof *upstream);
    upstream->goal = *goal;
    upstream->service = service;
    upstream->waker = waker;
    upstream->timer = must(evtimer_new(loop_base(), on_timer, upstream));
    upstream->proxy = choose_proxy(service, goal);

    if (judge(upstream) == ACCESS_NONE && may_ask(upstream))
        ask(upstream);
    else
        set_out(upstream);
    return upstream;
}

void upstream_free(struct upstream *upstream)
{
    if (!upstream)
        return;
    if (upstream->state == UPSTREAM_UNDECIDED)
        stop_waiting(upstream);
    lookup_release(upstream->lookup);
    stream_free(upstream->stream);
    event_free(upstream->timer);
    free(upstream);
}

static bool is_known_to_be_public(const struct upstream *upstream)
{
    return upstream->state == UPSTREAM_READY && !upstream->proxy &&
           !address_is_private(&upstream->lookup->addresses[upstream->tried_addresses - 1]);
}

bool upstream_is_allowed(const struct upstream *upstream)
{
    enum access access = judge(upstream);
    return access >= upstream->access ||
           (access == ACCESS_PUBLIC && is_known_to_be_public(upstream));
}
