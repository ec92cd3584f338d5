#include "net/proxy.h"

#include "base/clock.h"
#include "base/fd.h"
#include "base/loop.h"
#include "base/memory.h"
#include "net/lookup.h"
#include "net/loopback.h"

#include <errno.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/socket.h>

enum {
    MAX_CLIENTS = 1024,
    MAX_SURPLUS_CLIENTS = 16, /* accepted only to be told so; any more wait in the backlog */
    RESERVED_DESCRIPTORS = 128,
    ACCEPT_PAUSE_MS = 100,
};

struct listener {
    struct proxy *proxy;
    struct purpose purpose;
    struct event *readable;
    struct event *pause;
};

/* A client takes two descriptors, and some must be left for pipes and for DNS. */
static size_t client_limit(void)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) != 0 ||
        limit.rlim_cur >= 2 * MAX_CLIENTS + RESERVED_DESCRIPTORS)
        return MAX_CLIENTS;
    rlim_t half = limit.rlim_cur / 2;
    return (half > RESERVED_DESCRIPTORS ? limit.rlim_cur - RESERVED_DESCRIPTORS : half) / 2;
}

/* The socket stays readable, so without a pause the loop would spin. */
static void pause_listener(struct listener *listener)
{
    struct timeval pause = clock_timeval(ACCEPT_PAUSE_MS);
    event_del(listener->readable);
    event_add(listener->pause, &pause);
}

static void on_pause_over(evutil_socket_t fd, short what, void *argument)
{
    (void)fd, (void)what;
    struct listener *listener = argument;
    event_add(listener->readable, NULL);
}

static void on_connection(evutil_socket_t fd, short what, void *argument)
{
    (void)what;
    struct listener *listener = argument;
    size_t count = listener->proxy->service.client_count;
    size_t limit = listener->proxy->client_limit;
    if (count >= limit + MAX_SURPLUS_CLIENTS) {
        pause_listener(listener);
        return;
    }
    int client = accept(fd, NULL, NULL);
    if (client < 0) {
        if (errno != EAGAIN && errno != EINTR && errno != ECONNABORTED)
            pause_listener(listener);
        return;
    }
    fd_set_cloexec(client);
    fd_set_nonblocking(client);
    client_accept(&listener->proxy->service, client, listener->purpose, count >= limit);
}

void proxy_listen(struct proxy *proxy, int fd, struct purpose purpose)
{
    fd_set_cloexec(fd);
    fd_set_nonblocking(fd);
#ifdef __linux__
    /* Connections inherit this. BBR paces its packets, which only slows loopback down. */
    setsockopt(fd, IPPROTO_TCP, TCP_CONGESTION, "reno", strlen("reno"));
#endif
    struct listener *listener = allocate(sizeof *listener);
    *listener = (struct listener){
        .proxy = proxy,
        .purpose = purpose,
        .readable = must(event_new(loop_base(), fd, EV_READ | EV_PERSIST, on_connection, listener)),
        .pause = must(evtimer_new(loop_base(), on_pause_over, listener)),
    };
    event_add(listener->readable, NULL);
}

static char *duplicate_unless_empty(const char *text)
{
    return text && text[0] ? duplicate(text) : NULL;
}

struct proxy *proxy_new(void)
{
    struct proxy *proxy = allocate(sizeof *proxy);
    LIST_INIT(&proxy->service.clients);
    LIST_INIT(&proxy->service.undecided);
    return proxy;
}

bool proxy_configure(struct proxy *proxy, const struct proxy_options *options, struct error *error)
{
    struct service *service = &proxy->service;
    service->token = options->token ? duplicate(options->token) : NULL;
    service->no_proxy = duplicate(options->no_proxy ? options->no_proxy : "");
    service->trust.ca_file = duplicate_unless_empty(options->ca_file);
    service->trust.ca_dir = duplicate_unless_empty(options->ca_dir);
    return company_proxy_parse(options->http_proxy, &service->for_http, error) &&
           company_proxy_parse(options->https_proxy, &service->for_https, error);
}

static void on_new_rules(evutil_socket_t fd, short what, void *argument)
{
    (void)fd, (void)what;
    struct service *service = argument;
    clients_recheck(service);
    events_deliver(&service->events);
}

void proxy_prepare(struct proxy *proxy)
{
    struct service *service = &proxy->service;
    proxy->client_limit = client_limit();
    proxy->recheck = must(event_new(loop_base(), -1, 0, on_new_rules, service));
    event_priority_set(proxy->recheck, PROXY_URGENT);
    lookup_prepare();
    if (service->token)
        loopback_keep_socket();
    const struct route *route = service->routes;
    while (route && !route->url.is_https)
        route = route->next;
    if (route)
        trust_load(&service->trust);
}

void proxy_free(struct proxy *proxy)
{
    struct service *service = &proxy->service;
    for (struct route *next, *route = service->routes; route; route = next) {
        next = route->next;
        route_free(route);
    }
    authority_clear(&service->authority);
    trust_clear(&service->trust);
    company_proxy_clear(&service->for_http);
    company_proxy_clear(&service->for_https);
    free(service->no_proxy);
    free(service->token);
    free(service->rules.allow);
    free(proxy);
}

void proxy_set_rules(struct proxy *proxy, enum reach reach, struct span allow)
{
    struct rules *rules = &proxy->service.rules;
    free(rules->allow);
    *rules = (struct rules){.reach = reach, .count = allow.length / sizeof *rules->allow};
    if (allow.length > 0)
        rules->allow = memcpy(allocate(allow.length), allow.data, allow.length);
    /* Not at once, since a connection that must end may be waiting for the supervisor. */
    if (proxy->recheck)
        event_active(proxy->recheck, EV_READ, 0);
}

struct route *proxy_add_route(struct proxy *proxy, const struct route_spec *spec,
                              struct error *error)
{
    if (proxy_find_route(proxy, spec->name)) {
        fail(error, "two routes are named %s", spec->name);
        return NULL;
    }
    struct route **last = &proxy->service.routes;
    while (*last)
        last = &(*last)->next;
    *last = route_new(spec, error);
    if (*last)
        (*last)->index = proxy->service.route_count++;
    return *last;
}

void proxy_release(struct proxy *proxy, struct route *route)
{
    route->release_count++;
    clients_wake_waiting(&proxy->service);
}

struct route *proxy_find_route(const struct proxy *proxy, const char *name)
{
    struct route *route = proxy->service.routes;
    while (route && strcmp(route->name, name) != 0)
        route = route->next;
    return route;
}
