/* A client's bytes, through the proxy or the gateway, as far as the head that the upstream would
 * get. That head must name the host that was judged and frame the same body, and the credential
 * must go only with a request that has the placeholder and a listed path. No socket is opened. */
#include "fuzz.h"
#include "net/gateway.h"
#include "net/intake.h"
#include "net/rewrite.h"

static const char PLACEHOLDER[] = "placeholder";
static const char PASSWORD[] = "password";
static const char CREDENTIAL[] = "credential";

static struct route *model_route(void)
{
    static struct route *route;
    if (route == NULL) {
        struct error error;
        struct route_spec spec = {.name = "model",
                                  .url = "https://api.example.com/v1",
                                  .intercept = true,
                                  .placeholder = PLACEHOLDER,
                                  .credential = CREDENTIAL};
        route = route_new(&spec, &error);
        REQUIRE(route != NULL && route_add_header(route, "X-Account", "ours", &error));
        route_add_path(route, "messages");
        route->is_metered = route->is_strict = true;
    }
    return route;
}

static struct stream new_stream(void)
{
    return (struct stream){.input = evbuffer_new(), .output = evbuffer_new()};
}

static void free_stream(struct stream *stream)
{
    evbuffer_free(stream->input);
    evbuffer_free(stream->output);
}

static void check_credential(const struct request *request, const struct http_head *sent)
{
    struct http_field field;
    for (struct span fields = sent->fields; http_next_field(&fields, &field);) {
        REQUIRE(!span_equals_any_case(field.name, "proxy-authorization"));
        if (request->route && span_equals_any_case(field.name, "x-api-key"))
            REQUIRE(field.value.length == 0 || contains(field.line, CREDENTIAL));
    }
    if (request->route) {
        REQUIRE(contains(request->head.fields, PLACEHOLDER));
        REQUIRE(strcmp(request->url.endpoint.host, "api.example.com") == 0);
        REQUIRE(spans_equal(span_head(sent->target, 4), span_of("/v1/")));
        REQUIRE(!contains(request_path(request), "/../"));
    }
}

static void check_rewritten(const struct request *request)
{
    struct stream server = new_stream();
    struct upstream upstream = {.stream = &server};
    rewrite_request(request, false, &upstream);

    struct span bytes = buffer_span(server.output);
    struct http_head sent;
    struct http_body body;
    REQUIRE(http_parse_request(bytes, &sent) == PARSE_DONE && sent.bytes.length == bytes.length);
    REQUIRE(http_request_body(&sent, &body) && body.framing == request->body.framing &&
            body.remaining_bytes == request->body.remaining_bytes);

    struct span host;
    struct endpoint named;
    REQUIRE(http_find_field(&sent, "host", &host) == 1);
    REQUIRE(endpoint_parse(host, request->url.is_https ? 443 : 80, &named) &&
            endpoint_equals(&named, &request->url.endpoint));
    check_credential(request, &sent);
    free_stream(&server);
}

static void serve(struct span input, struct intake intake)
{
    struct service service = {.routes = model_route()};
    struct stream client = new_stream();
    intake.service = &service;
    intake.stream = &client;

    struct wish wish = {0};
    enum wish_kind kind = WISH_UNKNOWN;
    for (size_t step = input.length / 3 + 1; kind == WISH_UNKNOWN && input.length > 0;) {
        evbuffer_add(client.input, input.data, span_head(input, step).length);
        input = span_skip(input, step);
        kind = intake_read(&intake, &wish);
    }

    struct refusal refusal;
    if (kind == WISH_REFUSED)
        REQUIRE(evbuffer_get_length(client.output) > 0);
    else if (kind == WISH_TUNNEL)
        require_one_spelling(&wish.target);
    else if (kind == WISH_REQUEST && wish.request.route && !gateway_admit(&wish.request, &refusal))
        intake_refuse(&intake, &refusal);
    else if (kind == WISH_REQUEST)
        check_rewritten(&wish.request);
    free(wish.head_bytes);
    free_stream(&client);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct span input = input_of(data, size);
    serve(input, (struct intake){0});
    serve(input, (struct intake){.token = PASSWORD});
    serve(input, (struct intake){.state = INTAKE_HTTP, .route = model_route(), .is_local = true});
    return 0;
}
