#include "net/events.h"

#include "base/memory.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    MAX_DECISIONS = 1024,
    MAX_STATUS = 999,
};

/* Above any sum of a tally's counters, and small enough for the supervisor's sums to stay exact. */
static const uint64_t MAX_COUNT = UINT64_C(1) << 42;

struct queued_event {
    struct proxy_event event;
    struct queued_event *next;
};

struct decision {
    bool allowed;
    struct endpoint target;
};

struct proxy_event *events_add(struct events *events, enum proxy_event_type type)
{
    struct queued_event **last = &events->queue;
    while (*last)
        last = &(*last)->next;
    *last = allocate(sizeof **last);
    (*last)->event.type = type;
    return &(*last)->event;
}

/* A full table remembers no more. Later decisions are then reported each time, not hidden. */
static bool is_news(struct events *events, const struct endpoint *target, bool allowed)
{
    for (size_t i = 0; i < events->decision_count; i++) {
        const struct decision *known = &events->decisions[i];
        if (known->allowed == allowed && endpoint_equals(&known->target, target))
            return false;
    }
    if (!events->decisions)
        events->decisions = allocate(MAX_DECISIONS * sizeof *events->decisions);
    if (events->decision_count < MAX_DECISIONS)
        events->decisions[events->decision_count++] = (struct decision){allowed, *target};
    return true;
}

void events_add_decision(struct events *events, const struct endpoint *target, const char *reason)
{
    if (!is_news(events, target, reason == NULL))
        return;
    struct proxy_event *event = events_add(events, PROXY_NETWORK);
    event->target = *target;
    snprintf(event->code, sizeof event->code, "%s", reason ? reason : "");
}

void events_deliver(struct events *events)
{
    while (events->queue) {
        struct queued_event *first = events->queue;
        events->queue = first->next;
        events->handler(events->owner, &first->event);
        free(first);
    }
}

#define IS_TEXT(array) (memchr(array, '\0', sizeof(array)) != NULL)

static bool is_valid_call(const struct call_report *call)
{
    const struct token_counts *counts = &call->counts;
    const uint64_t numbers[] = {
        call->number,        call->text_bytes,       counts->input,
        counts->output,      counts->cache_read,     counts->cache_write,
        call->request_bytes, counts->cache_write_1h, counts->web_searches,
    };
    for (size_t i = 0; i < COUNT_OF(numbers); i++) {
        if (numbers[i] > MAX_COUNT)
            return false;
    }
    const bool *const flags[] = {
        &call->is_turn,     &call->has_usage, &call->is_fast,  &call->is_us_only,
        &call->is_finished, &call->has_ended, &call->is_whole,
    };
    for (size_t i = 0; i < COUNT_OF(flags); i++) {
        if (*(const unsigned char *)flags[i] > 1)
            return false;
    }
    return IS_TEXT(call->model) && IS_TEXT(call->tool) && IS_TEXT(call->stop_reason);
}

static bool is_valid_target(const struct endpoint *target)
{
    char host[HOST_MAX_BYTES + 1];
    struct address address;
    return IS_TEXT(target->host) &&
           (address_parse(target->host, &address) ||
            (host_parse(span_of(target->host), host) && strcmp(host, target->host) == 0));
}

bool events_is_valid(const struct proxy_event *event, uint32_t route_count)
{
    if (!IS_TEXT(event->code) || !IS_TEXT(event->method) || !IS_TEXT(event->path) ||
        !IS_TEXT(event->message) || event->status < 0 || event->status > MAX_STATUS ||
        event->code[strspn(event->code, "abcdefghijklmnopqrstuvwxyz_")] != '\0')
        return false;
    switch (event->type) {
    case PROXY_NETWORK:
    case PROXY_QUESTION:
        return is_valid_target(&event->target);
    case PROXY_RESPONSE:
    case PROXY_REFUSED:
    case PROXY_UNREACHABLE:
    case PROXY_REQUEST:
        return event->route < route_count;
    case PROXY_CALL:
        return event->route < route_count && is_valid_call(&event->call);
    case PROXY_LOST:
        return true;
    }
    return false;
}
