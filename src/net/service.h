/* What all the connections of one proxy share. proxy.c owns it. */
#ifndef NET_SERVICE_H
#define NET_SERVICE_H

#include "net/authority.h"
#include "net/company_proxy.h"
#include "net/events.h"
#include "net/route.h"
#include "net/rules.h"
#include "net/trust.h"

#include <sys/queue.h>

struct service {
    struct rules rules;
    struct route *routes;
    uint32_t route_count;
    char *token; /* NULL if clients need none */

    struct company_proxy for_http;
    struct company_proxy for_https; /* and for every tunnel */
    char *no_proxy;

    struct trust trust;
    struct authority authority;
    struct events events;

    LIST_HEAD(, client) clients;
    size_t client_count;
    LIST_HEAD(, upstream) undecided;
    size_t undecided_count;
    size_t held_bytes;      /* of request bodies that wait to be read */
    int64_t rests_until_ms; /* no body is read before then */
    uint64_t call_count;
};

#endif
