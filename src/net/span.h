/* A view of bytes that someone else owns. The parsers in this folder take and give these. */
#ifndef NET_SPAN_H
#define NET_SPAN_H

#include <stdbool.h>
#include <stddef.h>

struct span {
    const char *data;
    size_t length;
};

/* What a parser made of the bytes that have arrived so far. */
enum parse_result {
    PARSE_DONE,
    PARSE_INCOMPLETE,
    PARSE_INVALID,
};

struct span span_of(const char *text);
struct span span_head(struct span span, size_t length);
struct span span_skip(struct span span, size_t length);
struct span span_trim(struct span span);

/* The offset of the first byte that is one of `set`, or the length if there is none. */
size_t span_find(struct span span, const char *set);

/* Takes from `rest` what comes before the first byte of `set`, and drops that byte too. */
struct span span_split(struct span *rest, const char *set);

bool span_equals(struct span span, const char *text);
bool span_equals_any_case(struct span span, const char *text);

/* In any case. */
bool span_contains(struct span span, const char *text);

/* Drops `prefix`, in any case, from the start of `span` if it is there. */
bool span_take_prefix(struct span *span, const char *prefix);

/* Digits only, and not above `maximum`. */
bool span_to_number(struct span span, unsigned long long maximum, unsigned long long *number);

/* Takes as long wherever the two differ. */
bool span_is_secret(struct span span, const char *secret);

/* -1 if the byte is not one. */
int hex_digit_value(char digit);

#endif
