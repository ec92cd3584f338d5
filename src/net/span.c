#include "net/span.h"

#include <openssl/crypto.h>
#include <string.h>
#include <strings.h>

struct span span_of(const char *text)
{
    return (struct span){text, strlen(text)};
}

struct span span_head(struct span span, size_t length)
{
    return length < span.length ? (struct span){span.data, length} : span;
}

struct span span_skip(struct span span, size_t length)
{
    size_t skipped = length < span.length ? length : span.length;
    return skipped > 0 ? (struct span){span.data + skipped, span.length - skipped} : span;
}

static bool is_blank(char byte)
{
    return byte == ' ' || byte == '\t';
}

struct span span_trim(struct span span)
{
    while (span.length > 0 && is_blank(span.data[0]))
        span = span_skip(span, 1);
    while (span.length > 0 && is_blank(span.data[span.length - 1]))
        span.length--;
    return span;
}

size_t span_find(struct span span, const char *set)
{
    size_t offset = 0;
    while (offset < span.length && (span.data[offset] == '\0' || !strchr(set, span.data[offset])))
        offset++;
    return offset;
}

struct span span_split(struct span *rest, const char *set)
{
    struct span first = span_head(*rest, span_find(*rest, set));
    *rest = span_skip(*rest, first.length + 1);
    return first;
}

bool span_equals(struct span span, const char *text)
{
    return span.length == strlen(text) &&
           (span.length == 0 || memcmp(span.data, text, span.length) == 0);
}

bool span_equals_any_case(struct span span, const char *text)
{
    return span.length == strlen(text) &&
           (span.length == 0 || strncasecmp(span.data, text, span.length) == 0);
}

bool span_take_prefix(struct span *span, const char *prefix)
{
    size_t length = strlen(prefix);
    if (!span_equals_any_case(span_head(*span, length), prefix))
        return false;
    *span = span_skip(*span, length);
    return true;
}

bool span_contains(struct span span, const char *text)
{
    for (; span.length > 0; span = span_skip(span, 1)) {
        if (span_take_prefix(&span, text))
            return true;
    }
    return false;
}

bool span_to_number(struct span span, unsigned long long maximum, unsigned long long *number)
{
    *number = 0;
    for (size_t i = 0; i < span.length; i++) {
        unsigned digit = (unsigned)(span.data[i] - '0');
        if (digit > 9 || digit > maximum || *number > (maximum - digit) / 10)
            return false;
        *number = *number * 10 + digit;
    }
    return span.length > 0;
}

bool span_is_secret(struct span span, const char *secret)
{
    return span.length == strlen(secret) && CRYPTO_memcmp(span.data, secret, span.length) == 0;
}

int hex_digit_value(char digit)
{
    if (digit >= '0' && digit <= '9')
        return digit - '0';
    if (digit >= 'a' && digit <= 'f')
        return digit - 'a' + 10;
    if (digit >= 'A' && digit <= 'F')
        return digit - 'A' + 10;
    return -1;
}
