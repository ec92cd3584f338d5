#include "net/scope.h"

#include "base/memory.h"
#include "net/url.h"

#include <string.h>

enum {
    SEGMENT_MAX_BYTES = 8192,
    SUGGESTED_MAX_BYTES = 256,
};

static bool has_any(struct span text, const char *set)
{
    return span_find(text, set) < text.length;
}

/* Whether a pattern can spell the path out, also between a shell's single quotes. */
static bool can_be_named(struct span path)
{
    for (size_t i = 0; i < path.length; i++) {
        unsigned char byte = (unsigned char)path.data[i];
        if (byte <= ' ' || byte >= 0x7f)
            return false;
    }
    return !has_any(path, "\\;?#'") && !span_contains(path, "//") && url_path_is_plain(path);
}

bool scope_check_pattern(struct span pattern, struct error *error)
{
    if (has_any(pattern, "?"))
        return fail(error, "a rule has no query; leave it out, and every query is allowed");
    if (!can_be_named(pattern) || !span_take_prefix(&pattern, "/"))
        return fail(error, "write the path as it is sent, with %%XX for a space or a quote, "
                           "and without '.', '..', '//', ';', '#' or '\\'");
    while (pattern.length > 0) {
        bool is_rest = span_equals(pattern, "**");
        struct span segment = span_split(&pattern, "/");
        if (has_any(segment, "*") && !is_rest && !span_equals(segment, "*"))
            return fail(error, "* stands for a whole segment of the path, and ** only for its end");
    }
    return true;
}

/* Whether every server takes it for one segment, however often it decodes or normalises it. */
static bool is_one_segment(struct span segment)
{
    /* What Unicode's compatibility forms turn into dots and slashes. */
    static const char *const DISGUISES[] = {"\u2024", "\u2025", "\ufe30", "\ufe52",
                                            "\ufe68", "\uff0e", "\uff0f", "\uff3c"};
    char bytes[SEGMENT_MAX_BYTES];
    if (segment.length == 0 || segment.length > sizeof bytes || span_contains(segment, "%2e"))
        return false;
    struct span decoded = {bytes, url_decode(segment, bytes)};
    for (size_t i = 0; i < COUNT_OF(DISGUISES); i++) {
        if (span_contains(decoded, DISGUISES[i]))
            return false;
    }
    return !has_any(decoded, "/\\;?#%");
}

/* Takes a slash, and the segment after it, from `rest`. */
static struct span take_segment(struct span *rest)
{
    struct span after = span_skip(*rest, 1);
    size_t length = span_find(after, "/");
    *rest = span_skip(after, length);
    return span_head(after, length);
}

static bool has_only_segments(struct span path)
{
    while (path.length > 0 && !span_equals(path, "/")) {
        if (!is_one_segment(take_segment(&path)))
            return false;
    }
    return true;
}

static bool fits(struct span segment, struct span wanted)
{
    if (span_equals(wanted, "*"))
        return is_one_segment(segment);
    return segment.length == wanted.length && memcmp(segment.data, wanted.data, wanted.length) == 0;
}

static bool covers_path(struct span pattern, struct span path)
{
    while (!span_equals(pattern, "/**")) {
        if (pattern.length == 0 || path.length == 0)
            return pattern.length == path.length;
        if (!fits(take_segment(&path), take_segment(&pattern)))
            return false;
    }
    return has_only_segments(path);
}

static bool covers_method(struct span methods, struct span method)
{
    while (methods.length > 0) {
        struct span listed = span_split(&methods, ",");
        if (fits(method, listed) || (span_equals(listed, "GET") && span_equals(method, "HEAD")))
            return true;
    }
    return false;
}

bool scope_covers(const struct scope *scope, struct span method, struct span path)
{
    return (!scope->methods || covers_method(span_of(scope->methods), method)) &&
           url_path_is_plain(path) && covers_path(span_of(scope->pattern), path);
}

bool scope_refuse(const struct scope *scope, struct span method, struct span host, struct span path,
                  struct refusal *refusal)
{
    if (!can_be_named(path) || has_any(path, "*"))
        return refuse_with(refusal, 403, "ambiguous_request",
                           "%.*s could read this path as another; send it without dot segments, "
                           "doubled slashes, ';' or the like",
                           (int)host.length, host.data);
    if (path.length > SUGGESTED_MAX_BYTES)
        path = span_of("/PATH");
    return refuse_with(refusal, 403, "out_of_scope",
                       "no rule allows this request; --host-auth '%.*s %.*s%.*s=%s' would",
                       (int)method.length, method.data, (int)host.length, host.data,
                       (int)path.length, path.data, scope->variable);
}
