/* Events from the proxy's process, which the supervisor must not trust. */
#include "fuzz.h"
#include "net/events.h"

enum {
    ROUTE_COUNT = 2
};

#define REQUIRE_TEXT(array) REQUIRE(strnlen(array, sizeof(array)) < sizeof(array))

/* UBSan stops at a flag that is neither true nor false. */
static void check_call(const struct call_report *call)
{
    REQUIRE_TEXT(call->model);
    REQUIRE_TEXT(call->tool);
    REQUIRE_TEXT(call->stop_reason);
    const struct token_counts *counts = &call->counts;
    uint64_t bits = call->number | call->request_bytes | call->text_bytes | counts->input |
                    counts->output | counts->cache_read | counts->cache_write |
                    counts->cache_write_1h | counts->web_searches;
    REQUIRE(bits < UINT64_C(1) << 43);
    volatile int flags = call->is_turn + call->has_usage + call->is_fast + call->is_us_only +
                         call->is_finished + call->has_ended + call->is_whole;
    (void)flags;
}

/* All that net_binding.c takes for granted. */
static void check_event(const struct proxy_event *event)
{
    REQUIRE((unsigned)event->type <= PROXY_QUESTION);
    REQUIRE_TEXT(event->code);
    REQUIRE_TEXT(event->method);
    REQUIRE_TEXT(event->path);
    REQUIRE_TEXT(event->message);
    if (event->type == PROXY_NETWORK || event->type == PROXY_QUESTION)
        REQUIRE_TEXT(event->target.host);
    else if (event->type != PROXY_LOST)
        REQUIRE(event->route < ROUTE_COUNT);
    if (event->type == PROXY_CALL)
        check_call(&event->call);
}

/* An event is mostly zeros, so the input is a list of runs: an offset, a length and a byte. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct proxy_event event;
    uint8_t *bytes = memset(&event, 0, sizeof event);
    for (; size >= 4; data += 4, size -= 4) {
        size_t offset = (size_t)(data[0] | data[1] << 8) % sizeof event;
        size_t room = sizeof event - offset;
        memset(bytes + offset, data[3], data[2] < room ? data[2] : room);
    }
    if (events_is_valid(&event, ROUTE_COUNT))
        check_event(&event);
    return 0;
}
