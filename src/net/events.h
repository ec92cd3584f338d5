/* What a proxy tells the supervisor. An event is plain bytes, and travels as it is. Events wait in
 * a queue until the step that made them is over. */
#ifndef NET_EVENTS_H
#define NET_EVENTS_H

#include "net/address.h"
#include "net/tally.h"

enum proxy_event_type {
    PROXY_NETWORK,     /* target, and `code` if it was refused */
    PROXY_RESPONSE,    /* route, method, path, status; a challenge or limits as message */
    PROXY_REFUSED,     /* route, method, path, status, code, message */
    PROXY_UNREACHABLE, /* the same */
    PROXY_CALL,        /* route, path, call */
    PROXY_REQUEST,     /* route, method, path; it waits until the route is released */
    PROXY_LOST,        /* message */
    PROXY_QUESTION,    /* target; a connection waits for a decision */
};

/* A call of a model, as far as its response has come. */
struct call_report {
    uint64_t number; /* the same in each report of one call */
    char model[TALLY_WORD_MAX_BYTES + 1];
    char tool[TALLY_WORD_MAX_BYTES + 1]; /* the one that the model has just called, or empty */
    char stop_reason[TALLY_STOP_MAX_BYTES + 1];
    struct token_counts counts;
    uint64_t request_bytes; /* 0 if the body passed unread, with no length given */
    uint64_t text_bytes;
    bool is_turn;
    bool has_usage;
    bool is_fast;
    bool is_us_only;
    bool is_finished;
    bool has_ended; /* this is the last report */
    bool is_whole;
};

struct proxy_event {
    enum proxy_event_type type;
    struct endpoint target;
    uint32_t route; /* its index */
    char code[32];
    int status;
    char method[16];
    char path[256];
    char message[512];
    struct call_report call;
};

typedef void proxy_event_handler(void *owner, const struct proxy_event *event);

struct events {
    proxy_event_handler *handler;
    void *owner;
    struct queued_event *queue;
    struct decision *decisions;
    size_t decision_count;
};

/* Returns a zeroed event, already queued, for the caller to fill. */
struct proxy_event *events_add(struct events *events, enum proxy_event_type type);

/* Queues a PROXY_NETWORK event unless an equal one came before. `reason` is NULL if allowed. */
void events_add_decision(struct events *events, const struct endpoint *target, const char *reason);

void events_deliver(struct events *events);

/* Whether bytes from the proxy's process are an event that it could rightly have sent. */
bool events_is_valid(const struct proxy_event *event, uint32_t route_count);

#endif
