/* An outgoing connection: judged, resolved, dialled, taken through the company's proxy and
 * secured, in that order. */
#ifndef NET_UPSTREAM_H
#define NET_UPSTREAM_H

#include "net/lookup.h"
#include "net/service.h"
#include "net/stream.h"

enum upstream_protocol {
    UPSTREAM_TUNNEL,
    UPSTREAM_HTTP,
    UPSTREAM_HTTPS,
};

struct upstream_goal {
    struct endpoint target;
    enum upstream_protocol protocol;
    bool is_granted; /* a route or a forwarded port, to which the host rules do not apply */
};

enum upstream_state {
    UPSTREAM_UNDECIDED,
    UPSTREAM_DECIDED,
    UPSTREAM_RESOLVING_TARGET,
    UPSTREAM_RESOLVING_PROXY,
    UPSTREAM_CONNECTING,
    UPSTREAM_ASKING_PROXY,
    UPSTREAM_HANDSHAKING,
    /* The last three are final. */
    UPSTREAM_READY,
    UPSTREAM_REFUSED,
    UPSTREAM_FAILED,
};

struct upstream {
    struct upstream_goal goal;
    enum upstream_state state;
    struct error error;                /* why it was refused or failed */
    struct stream *stream;             /* may be NULL before it is ready */
    const struct company_proxy *proxy; /* NULL if the connection is direct */

    /* The rest is private. */
    struct service *service;
    struct waker waker;
    struct event *timer;
    bool timed_out;
    enum access access;
    bool is_admitted;               /* by a decision, though no rule may allow it */
    LIST_ENTRY(upstream) undecided; /* while that is its state */
    struct lookup *lookup;
    size_t tried_addresses;
};

struct upstream *upstream_open(struct service *service, const struct upstream_goal *goal,
                               struct waker waker);
void upstream_free(struct upstream *upstream);

/* Goes as far as it can. True once the state is final. */
bool upstream_advance(struct upstream *upstream);

/* Settles the connections that wait for this target. One that is admitted gets a public address. */
void upstreams_decide(struct service *service, const struct endpoint *target, bool is_admitted);

/* Whether the service's present rules allow it. */
bool upstream_is_allowed(const struct upstream *upstream);

#endif
