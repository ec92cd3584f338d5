/* HTTP/1 messages, parsed from bytes. Whatever two servers might read differently is invalid. */
#ifndef NET_HTTP_H
#define NET_HTTP_H

#include "net/span.h"

#include <stdint.h>

enum {
    HTTP_HEAD_MAX_BYTES = 64 * 1024
};

struct http_head {
    struct span bytes;  /* all of it, up to and with the empty line */
    struct span method; /* of a request */
    struct span target; /* of a request */
    int status;         /* of a response */
    int minor_version;
    struct span fields; /* the header lines, for http_next_field */
};

struct http_field {
    struct span name;
    struct span value;
    struct span line; /* as it came, with its line end */
};

/* A head that is still incomplete after HTTP_HEAD_MAX_BYTES stays so. */
enum parse_result http_parse_request(struct span bytes, struct http_head *head);
enum parse_result http_parse_response(struct span bytes, struct http_head *head);

/* Takes the next field from a copy of a parsed head's `fields`. */
bool http_next_field(struct span *fields, struct http_field *field);

/* Returns how many fields have this name. `value` is that of the last, or empty. */
size_t http_find_field(const struct http_head *head, const char *name, struct span *value);

/* Whether a field with this name has `token` in its comma-separated list. */
bool http_has_token(const struct http_head *head, const char *name, const char *token);

/* Whether the sender will take another message on this connection. */
bool http_keeps_alive(const struct http_head *head);

bool http_is_token(struct span text);
bool http_is_field_value(struct span text);

enum http_framing {
    HTTP_SIZED,
    HTTP_CHUNKED,
    HTTP_UNTIL_CLOSE,
};

/* How far a body has been read. */
struct http_body {
    enum http_framing framing;
    bool complete;
    uint64_t remaining_bytes; /* of the body if it is sized, or else of the current chunk */
    enum {
        CHUNK_SIZE,
        CHUNK_DATA,
        CHUNK_DATA_END,
        CHUNK_TRAILER,
    } expected;
    size_t trailer_bytes;
    bool refuses_trailers;
};

/* False if the head leaves the body's length in doubt. */
bool http_request_body(const struct http_head *request, struct http_body *body);
bool http_response_body(const struct http_head *response, struct span method,
                        struct http_body *body);

/* A run of bytes that is either all content or all chunk framing. */
struct http_piece {
    struct span bytes;
    bool is_content;
};

/* Finds the piece that `bytes` begins with, in a body that is not yet complete. */
enum parse_result http_body_next(struct http_body *body, struct span bytes,
                                 struct http_piece *piece);

#endif
