/* The body of a request to a model, plain or compressed, as the gateway screens it. Walking a valid
 * text must visit all of it, and what the meter amends must stay valid and keep its errand. */
#include "fuzz.h"
#include "net/errand.h"
#include "net/meter.h"
#include "net/route.h"
#include "net/screen.h"
#include "net/skim.h"

enum {
    WALKED_DEPTH = 8
};

/* A member that the walk passed over would be an errand that nobody saw. */
static void walk(struct span value, int depth)
{
    struct span checked;
    REQUIRE(skim_parse(value, &checked) && checked.length == value.length);
    bool is_object = value.data[0] == '{';
    if (depth == WALKED_DEPTH || !(is_object || value.data[0] == '['))
        return;

    struct span rest = is_object ? skim_members(value) : skim_items(value);
    struct span key = span_of("\"\"");
    struct span part;
    while (is_object ? skim_next_member(&rest, &key, &part) : skim_next_item(&rest, &part)) {
        REQUIRE(key.data[0] == '"' && strlen(skim_word(key).text) < key.length);
        walk(part, depth + 1);
    }
    REQUIRE(span_equals(rest, is_object ? "}" : "]"));
}

static void check_json(struct span json)
{
    struct route route = {0};
    struct request request = {.route = &route, .url.rest = span_of("/chat/completions?list")};
    struct refusal refusal;
    walk(json, 0);
    const char *errand = errand_find(json);

    struct evbuffer *amended = evbuffer_new();
    if (meter_screen(&request, json, amended, &refusal) && evbuffer_get_length(amended) > 0) {
        REQUIRE(skim_parse(buffer_span(amended), &json));
        REQUIRE(errand_find(json) == errand);
    }
    evbuffer_free(amended);
}

static const char *fields_for(struct span body)
{
    if (span_take_prefix(&body, "\x1f\x8b"))
        return "Content-Encoding: gzip\r\n";
    return span_take_prefix(&body, "\x28\xb5") ? "Content-Encoding: zstd\r\n" : "";
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct span body = input_of(data, size);
    struct http_head head = {.fields = span_of(fields_for(body))};
    struct buffer plain = {0};
    struct span json;
    struct refusal refusal;
    if (screen_read(&head, body, &plain, &json, &refusal) && json.length > 0)
        check_json(json);
    buffer_free(&plain);
    return 0;
}
