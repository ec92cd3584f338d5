/* One upstream of the gateway, and the credential that it gets. */
#ifndef NET_ROUTE_H
#define NET_ROUTE_H

#include "base/error.h"
#include "net/scope.h"
#include "net/url.h"
#include "net/withheld.h"

#include <openssl/ssl.h>

enum route_kind {
    ROUTE_MODEL, /* swaps the placeholder, and reads each request's body */
    ROUTE_HOST,  /* adds the credential to whatever is sent to the host */
};

struct route_spec {
    enum route_kind kind;
    const char *name;
    const char *url;
    bool intercept;
    bool needs_rule; /* the host rules judge its upstream, as they do any other host */
    bool read_only;  /* it takes only GET and HEAD, and leaves the rest to the next route */
    bool waits;      /* each request waits for proxy_release, so its credential can be renewed */
    bool dormant;    /* it takes nothing, and leaves everything to the next route */
    const char *placeholder;
    const char *credential; /* may be NULL */
    const char *header;     /* may be NULL */
};

struct route_setting {
    struct route_setting *next;
    char *name;
    char *value;
};

struct route {
    struct route *next;
    uint32_t index; /* among its proxy's routes */
    enum route_kind kind;
    char *name;
    char *url_text;
    struct url url;
    struct span base_path; /* without a final slash */
    bool intercept;
    bool needs_rule;
    bool read_only;
    bool waits;
    bool dormant;
    uint64_t release_count;
    char *placeholder;
    char *credential;
    char *header;
    struct scope scope;            /* narrows `paths`, if it has a pattern */
    struct route_setting *paths;   /* names only */
    struct route_setting *headers; /* set on each request, in place of the client's */
    struct withheld *withheld;     /* taken out of each request's body */
    SSL_CTX *impostor;             /* serves the intercepted host; made on first use */

    bool is_metered;
    bool is_strict;                     /* no client may keep a call from being counted */
    bool has_usage_unasked;             /* its streams need no `stream_options` */
    struct route_setting *side_headers; /* names only; a call with one is not a turn */
    char *call_refusal;                 /* while set, the answer to every metered request */
    bool refuses_only_turns;
};

/* NULL on failure. */
struct route *route_new(const struct route_spec *spec, struct error *error);
void route_free(struct route *route);

void route_add_path(struct route *route, const char *prefix);
bool route_set_scope(struct route *route, const char *methods, const char *pattern,
                     const char *variable, struct error *error);
bool route_add_header(struct route *route, const char *name, const char *value,
                      struct error *error);
bool route_set_credential(struct route *route, const char *credential, struct error *error);

/* NULL lets requests through again. */
void route_refuse_calls(struct route *route, const char *message, bool only_turns);

void route_add_side_header(struct route *route, const char *name);

/* `path` has no query. */
bool route_allows_path(const struct route *route, struct span path);

/* The first route from `route` on that intercepts `target`, or NULL. */
struct route *route_intercepting(struct route *route, const struct endpoint *target);

#endif
