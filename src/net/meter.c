#include "net/meter.h"

#include "base/clock.h"
#include "base/memory.h"
#include "net/decoder.h"
#include "net/skim.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    PROGRESS_INTERVAL_MS = 250,
    /* Bounds the work that a small response can cause. The longest real ones have a fifth. */
    DECODED_MAX_BYTES = 256 * 1024 * 1024,
};

struct meter {
    struct service *service;
    const struct request *request;
    struct call_report report;
    struct tally tally;
    struct decoder *decoder; /* NULL unless the response is compressed */
    bool is_unreadable;
    int64_t reported_ms;
};

bool meter_applies(const struct request *request)
{
    const struct route *route = request->route;
    return route && route->is_metered && span_equals_any_case(request->head.method, "POST");
}

bool meter_is_turn(const struct request *request)
{
    struct span value;
    for (const struct route_setting *side = request->route->side_headers; side; side = side->next) {
        if (http_find_field(&request->head, side->name, &value) > 0)
            return false;
    }
    return true;
}

/* However a server may spell it: in any case, and with escapes. */
static bool path_has(const struct request *request, const char *word)
{
    struct span path = request_path(request);
    char *decoded = allocate(path.length + 1);
    size_t length = url_decode(path, decoded);
    for (size_t i = 0; i < length; i++)
        decoded[i] = (char)tolower((unsigned char)decoded[i]);
    bool is_found = strstr(decoded, word) != NULL;
    free(decoded);
    return is_found;
}

static bool is_key(struct span key, const char *name)
{
    return strcmp(skim_word(key).text, name) == 0;
}

static bool is_off(struct span value)
{
    return span_equals(value, "false") || span_equals(value, "null");
}

static bool asks_for(struct span object, const char *name)
{
    struct span key;
    struct span value;
    for (struct span rest = skim_members(object); skim_next_member(&rest, &key, &value);) {
        if (is_key(key, name) && !is_off(value))
            return true;
    }
    return false;
}

static void write_with_usage_option(struct span json, struct evbuffer *output)
{
    struct span key;
    struct span value;
    evbuffer_add_printf(output, "{");
    for (struct span rest = skim_members(json); skim_next_member(&rest, &key, &value);) {
        if (is_key(key, "stream_options"))
            continue;
        evbuffer_add(output, key.data, (size_t)(value.data + value.length - key.data));
        evbuffer_add_printf(output, ",");
    }
    evbuffer_add_printf(output, "\"stream_options\":{\"include_usage\":true}}");
}

bool meter_screen(const struct request *request, struct span json, struct evbuffer *amended,
                  struct refusal *refusal)
{
    if (path_has(request, "batch") || asks_for(json, "background"))
        return refuse_with(refusal, 403, "uncountable",
                           "this run has a budget, and the gateway cannot count a call that runs "
                           "in a batch or in the background");
    if (!request->route->has_usage_unasked && path_has(request, "completions") &&
        asks_for(json, "stream"))
        write_with_usage_option(json, amended);
    return true;
}

static struct call_report *send_report(struct meter *meter)
{
    struct span path = request_path(meter->request);
    struct proxy_event *event = events_add(&meter->service->events, PROXY_CALL);
    event->route = meter->request->route->index;
    snprintf(event->path, sizeof event->path, "%.*s", (int)path.length, path.data);
    event->call = meter->report;
    event->call.counts = tally_counts(&meter->tally);
    event->call.has_usage = meter->tally.has_usage;
    event->call.is_fast = meter->tally.is_fast;
    event->call.is_us_only = meter->tally.is_us_only;
    event->call.text_bytes = meter->tally.text_bytes;
    memcpy(event->call.model, meter->tally.model, sizeof event->call.model);
    meter->reported_ms = clock_monotonic_ms();
    return &event->call;
}

static void report_tool_call(void *owner, const char *name)
{
    struct call_report *report = send_report(owner);
    snprintf(report->tool, sizeof report->tool, "%s", name);
}

static uint64_t declared_bytes(const struct request *request)
{
    struct http_body body;
    bool is_believable =
        http_request_body(&request->head, &body) && body.remaining_bytes <= UINT32_MAX;
    return is_believable ? body.remaining_bytes : 0;
}

static void count(void *tally, struct span plain)
{
    tally_feed(tally, plain);
}

static void choose_decoder(struct meter *meter, const struct http_head *response)
{
    struct span coding;
    size_t codings = http_find_field(response, "content-encoding", &coding);
    if (codings == 0 || (codings == 1 && span_equals_any_case(coding, "identity")))
        return;
    if (codings == 1)
        meter->decoder = decoder_new(coding, DECODED_MAX_BYTES, count, &meter->tally);
    meter->is_unreadable = meter->decoder == NULL;
}

struct meter *meter_new(struct service *service, const struct request *request,
                        uint64_t request_bytes, const struct http_head *response)
{
    struct span type;
    http_find_field(response, "content-type", &type);
    struct meter *meter = allocate(sizeof *meter);
    meter->service = service;
    meter->request = request;
    choose_decoder(meter, response);
    meter->tally.is_event_stream = span_take_prefix(&type, "text/event-stream");
    meter->tally.on_tool_call = report_tool_call;
    meter->tally.owner = meter;
    meter->reported_ms = clock_monotonic_ms();
    meter->report = (struct call_report){
        .number = ++service->call_count,
        .is_turn = meter_is_turn(request),
        .request_bytes = request_bytes > 0 ? request_bytes : declared_bytes(request),
    };
    return meter;
}

void meter_read(void *owner, struct span content)
{
    struct meter *meter = owner;
    if (meter->decoder)
        meter->is_unreadable = decoder_feed(meter->decoder, content) == PARSE_INVALID;
    else if (!meter->is_unreadable)
        tally_feed(&meter->tally, content);
    struct token_counts counts = tally_counts(&meter->tally);
    if (memcmp(&counts, &meter->report.counts, sizeof counts) != 0 ||
        meter->tally.is_finished != meter->report.is_finished ||
        strcmp(meter->tally.stop_reason, meter->report.stop_reason) != 0 ||
        clock_monotonic_ms() - meter->reported_ms >= PROGRESS_INTERVAL_MS) {
        meter->report.counts = counts;
        meter->report.is_finished = meter->tally.is_finished;
        memcpy(meter->report.stop_reason, meter->tally.stop_reason,
               sizeof meter->report.stop_reason);
        send_report(meter);
    }
}

void meter_free(struct meter *meter, bool is_whole)
{
    if (!meter)
        return;
    meter->report.has_ended = true;
    meter->report.is_whole = is_whole;
    meter->report.is_finished |= meter->is_unreadable && is_whole && !meter->tally.has_usage;
    send_report(meter);
    decoder_free(meter->decoder);
    free(meter);
}
