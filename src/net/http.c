#include "net/http.h"

#include <ctype.h>
#include <string.h>

enum {
    CHUNK_LINE_MAX_BYTES = 4096
};

bool http_is_token(struct span text)
{
    for (size_t i = 0; i < text.length; i++) {
        unsigned char byte = (unsigned char)text.data[i];
        if (byte == '\0' || byte > 0x7e || !(isalnum(byte) || strchr("!#$%&'*+-.^_`|~", byte)))
            return false;
    }
    return text.length > 0;
}

bool http_is_field_value(struct span text)
{
    for (size_t i = 0; i < text.length; i++) {
        unsigned char byte = (unsigned char)text.data[i];
        if ((byte < 0x20 && byte != '\t') || byte == 0x7f)
            return false;
    }
    return true;
}

/* Takes a line from `rest`, and gives it without its CRLF. */
static enum parse_result take_line(struct span *rest, struct span *line)
{
    const char *newline = rest->length > 0 ? memchr(rest->data, '\n', rest->length) : NULL;
    if (!newline)
        return PARSE_INCOMPLETE;
    if (newline == rest->data || newline[-1] != '\r')
        return PARSE_INVALID;
    *line = span_head(*rest, (size_t)(newline - rest->data) - 1);
    *rest = span_skip(*rest, line->length + 2);
    return http_is_field_value(*line) ? PARSE_DONE : PARSE_INVALID;
}

static bool is_field_line(struct span line)
{
    size_t colon = span_find(line, ":");
    return colon < line.length && http_is_token(span_head(line, colon));
}

static bool parse_version(struct span text, struct http_head *head)
{
    head->minor_version = span_equals(text, "HTTP/1.1") ? 1 : 0;
    return head->minor_version == 1 || span_equals(text, "HTTP/1.0");
}

static bool parse_request_line(struct span line, struct http_head *head)
{
    head->method = span_split(&line, " ");
    head->target = span_split(&line, " ");
    return http_is_token(head->method) && head->target.length > 0 &&
           span_find(head->target, "\t") == head->target.length && parse_version(line, head);
}

static bool parse_status_line(struct span line, struct http_head *head)
{
    unsigned long long status;
    if (!parse_version(span_split(&line, " "), head) ||
        !span_to_number(span_split(&line, " "), 999, &status))
        return false;
    head->status = (int)status;
    return status >= 100;
}

static enum parse_result parse_head(struct span bytes, struct http_head *head,
                                    bool (*parse_first_line)(struct span, struct http_head *))
{
    struct span rest = span_head(bytes, HTTP_HEAD_MAX_BYTES);
    struct span line;
    *head = (struct http_head){0};

    enum parse_result result = take_line(&rest, &line);
    if (result != PARSE_DONE)
        return result;
    if (!parse_first_line(line, head))
        return PARSE_INVALID;

    head->fields.data = rest.data;
    while ((result = take_line(&rest, &line)) == PARSE_DONE && line.length > 0) {
        if (!is_field_line(line))
            return PARSE_INVALID;
        head->fields.length += line.length + 2;
    }
    head->bytes = span_head(bytes, (size_t)(rest.data - bytes.data));
    return result;
}

enum parse_result http_parse_request(struct span bytes, struct http_head *head)
{
    /* Another protocol, such as TLS, might never send the newline that would settle it. */
    if (bytes.length > 0 && !http_is_token(span_head(bytes, 1)))
        return PARSE_INVALID;
    return parse_head(bytes, head, parse_request_line);
}

enum parse_result http_parse_response(struct span bytes, struct http_head *head)
{
    return parse_head(bytes, head, parse_status_line);
}

bool http_next_field(struct span *fields, struct http_field *field)
{
    const char *newline = fields->length > 0 ? memchr(fields->data, '\n', fields->length) : NULL;
    if (!newline)
        return false;
    field->line = span_head(*fields, (size_t)(newline - fields->data) + 1);
    *fields = span_skip(*fields, field->line.length);

    struct span rest = span_head(field->line, field->line.length - 2);
    field->name = span_split(&rest, ":");
    field->value = span_trim(rest);
    return true;
}

size_t http_find_field(const struct http_head *head, const char *name, struct span *value)
{
    size_t count = 0;
    struct http_field field;
    *value = span_of("");
    for (struct span fields = head->fields; http_next_field(&fields, &field);) {
        if (span_equals_any_case(field.name, name)) {
            *value = field.value;
            count++;
        }
    }
    return count;
}

bool http_has_token(const struct http_head *head, const char *name, const char *token)
{
    struct http_field field;
    for (struct span fields = head->fields; http_next_field(&fields, &field);) {
        if (!span_equals_any_case(field.name, name))
            continue;
        while (field.value.length > 0) {
            if (span_equals_any_case(span_trim(span_split(&field.value, ",")), token))
                return true;
        }
    }
    return false;
}

bool http_keeps_alive(const struct http_head *head)
{
    return !http_has_token(head, "connection", "close") &&
           (head->minor_version == 1 || http_has_token(head, "connection", "keep-alive"));
}

/* Leaves `body` as it is if the head declares neither a length nor chunks. */
static bool parse_framing(const struct http_head *head, struct http_body *body)
{
    struct span coding;
    struct span length;
    size_t codings = http_find_field(head, "transfer-encoding", &coding);
    size_t lengths = http_find_field(head, "content-length", &length);
    /* A proxy further on would drop such a field, and take the body for another request. */
    if (http_has_token(head, "connection", "transfer-encoding") ||
        http_has_token(head, "connection", "content-length"))
        return false;
    if (codings + lengths != 1)
        return codings + lengths == 0;

    if (codings == 1) {
        *body = (struct http_body){.framing = HTTP_CHUNKED};
        return head->minor_version == 1 && span_equals_any_case(coding, "chunked");
    }
    unsigned long long size;
    if (!span_to_number(length, INT64_MAX, &size))
        return false;
    *body = (struct http_body){.framing = HTTP_SIZED, .remaining_bytes = size, .complete = !size};
    return true;
}

bool http_request_body(const struct http_head *request, struct http_body *body)
{
    *body = (struct http_body){.framing = HTTP_SIZED, .complete = true};
    return parse_framing(request, body);
}

bool http_response_body(const struct http_head *response, struct span method,
                        struct http_body *body)
{
    if (span_equals(method, "HEAD") || response->status == 204 || response->status == 304) {
        *body = (struct http_body){.framing = HTTP_SIZED, .complete = true};
        return true;
    }
    *body = (struct http_body){.framing = HTTP_UNTIL_CLOSE};
    return parse_framing(response, body);
}

static bool parse_chunk_size(struct span line, uint64_t *size)
{
    struct span digits = span_split(&line, "; \t");
    *size = 0;
    for (size_t i = 0; i < digits.length; i++) {
        int value = hex_digit_value(digits.data[i]);
        if (value < 0 || *size > INT64_MAX / 16)
            return false;
        *size = *size * 16 + (uint64_t)value;
    }
    return digits.length > 0;
}

static bool accept_chunk_line(struct http_body *body, struct span line)
{
    switch (body->expected) {
    case CHUNK_SIZE:
        if (!parse_chunk_size(line, &body->remaining_bytes))
            return false;
        body->expected = body->remaining_bytes > 0 ? CHUNK_DATA : CHUNK_TRAILER;
        return true;
    case CHUNK_DATA_END:
        body->expected = CHUNK_SIZE;
        return line.length == 0;
    default:
        body->trailer_bytes += line.length;
        body->complete = line.length == 0;
        return body->complete || (!body->refuses_trailers && is_field_line(line) &&
                                  body->trailer_bytes <= HTTP_HEAD_MAX_BYTES);
    }
}

static enum parse_result next_chunk_line(struct http_body *body, struct span bytes,
                                         struct http_piece *piece)
{
    struct span rest = span_head(bytes, CHUNK_LINE_MAX_BYTES);
    struct span line;
    enum parse_result result = take_line(&rest, &line);
    if (result != PARSE_DONE)
        return bytes.length < CHUNK_LINE_MAX_BYTES ? result : PARSE_INVALID;
    *piece = (struct http_piece){.bytes = span_head(bytes, line.length + 2)};
    return accept_chunk_line(body, line) ? PARSE_DONE : PARSE_INVALID;
}

enum parse_result http_body_next(struct http_body *body, struct span bytes,
                                 struct http_piece *piece)
{
    if (bytes.length == 0)
        return PARSE_INCOMPLETE;
    if (body->framing == HTTP_CHUNKED && body->expected != CHUNK_DATA)
        return next_chunk_line(body, bytes, piece);

    *piece = (struct http_piece){.bytes = bytes, .is_content = true};
    if (body->framing == HTTP_UNTIL_CLOSE)
        return PARSE_DONE;
    if (bytes.length > body->remaining_bytes)
        piece->bytes.length = (size_t)body->remaining_bytes;
    body->remaining_bytes -= piece->bytes.length;
    if (body->remaining_bytes == 0) {
        body->expected = CHUNK_DATA_END;
        body->complete = body->framing == HTTP_SIZED;
    }
    return PARSE_DONE;
}
