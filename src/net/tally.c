#include "net/tally.h"

#include "base/memory.h"

#include <stdio.h>
#include <string.h>

/* Far beyond any real count, and small enough for sums to stay exact. */
static const uint64_t COUNT_MAX = UINT64_C(1) << 40;

enum role {
    ROLE_NONE,
    ROLE_ENVELOPE, /* holds a whole response inside an event */
    ROLE_USAGE,
    ROLE_COUNT,
    ROLE_DETAILS,
    ROLE_DETAIL,
    ROLE_MODEL,
    ROLE_STATUS,
    ROLE_STOP_REASON,
    ROLE_INCOMPLETE,
    ROLE_CAUSE,
    ROLE_TEXT,
    ROLE_SPEED,
    ROLE_REGION,
    ROLE_TOOL_CALL,
    ROLE_NAME,
};

static const struct member {
    const char *key;
    enum role role;
    enum tally_counter counter;
} MEMBERS[] = {
    {"", .role = ROLE_NONE}, /* stands for any other */
    {"message", .role = ROLE_ENVELOPE},
    {"response", .role = ROLE_ENVELOPE},
    {"usage", .role = ROLE_USAGE},
    {"usageMetadata", .role = ROLE_USAGE},
    {"input_tokens", ROLE_COUNT, TALLY_INPUT},
    {"prompt_tokens", ROLE_COUNT, TALLY_INPUT},
    {"promptTokenCount", ROLE_COUNT, TALLY_INPUT},
    {"toolUsePromptTokenCount", ROLE_COUNT, TALLY_TOOL_INPUT},
    {"prompt_cache_hit_tokens", ROLE_COUNT, TALLY_READ_IN_INPUT},
    {"cachedContentTokenCount", ROLE_COUNT, TALLY_READ_IN_INPUT},
    {"cache_read_input_tokens", ROLE_COUNT, TALLY_READ},
    {"cache_creation_input_tokens", ROLE_COUNT, TALLY_WRITTEN},
    {"output_tokens", ROLE_COUNT, TALLY_OUTPUT},
    {"completion_tokens", ROLE_COUNT, TALLY_OUTPUT},
    {"candidatesTokenCount", ROLE_COUNT, TALLY_OUTPUT},
    {"thoughtsTokenCount", ROLE_COUNT, TALLY_THOUGHTS},
    {"input_tokens_details", .role = ROLE_DETAILS},
    {"prompt_tokens_details", .role = ROLE_DETAILS},
    {"cached_tokens", ROLE_DETAIL, TALLY_READ_IN_INPUT},
    {"cache_write_tokens", ROLE_DETAIL, TALLY_WRITTEN_IN_INPUT},
    {"cache_creation", .role = ROLE_DETAILS},
    {"ephemeral_1h_input_tokens", ROLE_DETAIL, TALLY_WRITTEN_1H},
    {"server_tool_use", .role = ROLE_DETAILS},
    {"web_search_requests", ROLE_DETAIL, TALLY_SEARCHES},
    {"speed", .role = ROLE_SPEED},
    {"inference_geo", .role = ROLE_REGION},
    {"content_block", .role = ROLE_TOOL_CALL},
    {"item", .role = ROLE_TOOL_CALL},
    {"output", .role = ROLE_TOOL_CALL},
    {"function", .role = ROLE_TOOL_CALL},
    {"functionCall", .role = ROLE_TOOL_CALL},
    {"name", .role = ROLE_NAME},
    {"model", .role = ROLE_MODEL},
    {"modelVersion", .role = ROLE_MODEL},
    {"status", .role = ROLE_STATUS},
    {"stop_reason", .role = ROLE_STOP_REASON},
    {"finish_reason", .role = ROLE_STOP_REASON},
    {"finishReason", .role = ROLE_STOP_REASON},
    {"incomplete_details", .role = ROLE_INCOMPLETE},
    {"reason", .role = ROLE_CAUSE},
    {"text", .role = ROLE_TEXT},
    {"content", .role = ROLE_TEXT},
    {"delta", .role = ROLE_TEXT},
    {"arguments", .role = ROLE_TEXT},
    {"partial_json", .role = ROLE_TEXT},
    {"thinking", .role = ROLE_TEXT},
    {"reasoning", .role = ROLE_TEXT},
    {"reasoning_content", .role = ROLE_TEXT},
};

/* Only objects add to the depth, so an array stands for each of its items. */
static const struct member *member_at(const struct tally *tally, uint64_t depth)
{
    return &MEMBERS[depth <= TALLY_MAX_DEPTH ? tally->keys[depth] : 0];
}

/* Whether a member at this depth belongs to the response itself. */
static bool is_top(const struct tally *tally, uint64_t depth)
{
    return depth == 1 || (depth == 2 && member_at(tally, 1)->role == ROLE_ENVELOPE);
}

static bool is_usage(const struct tally *tally, uint64_t depth)
{
    return is_top(tally, depth) && member_at(tally, depth)->role == ROLE_USAGE;
}

static void take_number(struct tally *tally)
{
    uint64_t depth = tally->depth;
    const struct member *member = member_at(tally, depth);
    bool is_detail = member->role == ROLE_DETAIL && is_usage(tally, depth - 2) &&
                     member_at(tally, depth - 1)->role == ROLE_DETAILS;
    if (!is_detail && !(member->role == ROLE_COUNT && is_usage(tally, depth - 1)))
        return;
    if (tally->number > tally->counters[member->counter]) {
        tally->counters[member->counter] = tally->number;
        tally->has_usage = true;
    }
}

/* A response may also repeat the tools that were offered, whose names lie elsewhere. */
static bool is_in_tool_call(const struct tally *tally)
{
    const struct member *holder = member_at(tally, tally->depth - 1);
    return holder->role == ROLE_TOOL_CALL || strcmp(holder->key, "content") == 0;
}

static void keep_stop_reason(struct tally *tally)
{
    snprintf(tally->stop_reason, sizeof tally->stop_reason, "%.*s", TALLY_STOP_MAX_BYTES,
             tally->word);
}

static void take_string(struct tally *tally)
{
    enum role role = member_at(tally, tally->depth)->role;
    if (role == ROLE_TEXT) {
        tally->text_bytes += tally->word_length;
    } else if (role == ROLE_STOP_REASON && tally->word_length > 0) {
        /* It is in the response, or in its delta, choice or candidate. */
        if (tally->depth == 1 || is_top(tally, tally->depth - 1)) {
            tally->is_finished = true;
            keep_stop_reason(tally);
        }
    } else if (role == ROLE_CAUSE && is_top(tally, tally->depth - 1) &&
               member_at(tally, tally->depth - 1)->role == ROLE_INCOMPLETE) {
        keep_stop_reason(tally);
    } else if (role == ROLE_STATUS && is_top(tally, tally->depth)) {
        if (strcmp(tally->word, "completed") == 0 || strcmp(tally->word, "incomplete") == 0)
            tally->is_finished = true;
    } else if (role == ROLE_MODEL && is_top(tally, tally->depth) && tally->word_length > 0) {
        memcpy(tally->model, tally->word, strlen(tally->word) + 1);
    } else if (role == ROLE_SPEED && is_usage(tally, tally->depth - 1)) {
        tally->is_fast = strcmp(tally->word, "fast") == 0;
    } else if (role == ROLE_REGION && is_usage(tally, tally->depth - 1)) {
        tally->is_us_only = strcmp(tally->word, "us") == 0;
    } else if (role == ROLE_NAME && tally->on_tool_call && is_in_tool_call(tally)) {
        tally->on_tool_call(tally->owner, tally->word);
    }
}

static void set_key(struct tally *tally, size_t member)
{
    if (tally->depth >= 1 && tally->depth <= TALLY_MAX_DEPTH)
        tally->keys[tally->depth] = (unsigned char)member;
}

static void end_string(struct tally *tally)
{
    bool fits = tally->word_length < TALLY_WORD_MAX_BYTES;
    tally->word[fits ? tally->word_length : TALLY_WORD_MAX_BYTES] = '\0';
    tally->state = TALLY_BETWEEN;
    if (tally->expects_value) {
        take_string(tally);
        return;
    }
    size_t member = COUNT_OF(MEMBERS) - 1;
    while (member > 0 && strcmp(MEMBERS[member].key, tally->word) != 0)
        member--;
    set_key(tally, member);
}

static void read_in_string(struct tally *tally, char byte)
{
    if (tally->state == TALLY_IN_STRING && byte == '"') {
        end_string(tally);
    } else if (tally->state == TALLY_IN_STRING && byte == '\\') {
        tally->state = TALLY_IN_ESCAPE;
    } else {
        if (tally->word_length < TALLY_WORD_MAX_BYTES)
            tally->word[tally->word_length] = byte;
        tally->word_length++;
        tally->state = TALLY_IN_STRING;
    }
}

static bool is_digit(char byte)
{
    return byte >= '0' && byte <= '9';
}

/* What is not JSON, such as the "data:" before an event, has no effect. */
static void read_between(struct tally *tally, char byte)
{
    if (byte == '"') {
        tally->state = TALLY_IN_STRING;
        tally->word_length = 0;
    } else if (is_digit(byte) && tally->expects_value) {
        tally->state = TALLY_IN_NUMBER;
        tally->number = (uint64_t)(byte - '0');
    } else if (byte == '{') {
        tally->depth++;
        tally->expects_value = false;
        set_key(tally, 0);
    } else if (byte == '}' && tally->depth > 0) {
        tally->depth--;
        tally->expects_value = false;
    } else if (byte == ':' || byte == ',' || byte == '-') {
        tally->expects_value = byte == ':' && tally->depth > 0;
    }
}

static void read_json(struct tally *tally, char byte)
{
    if (tally->state == TALLY_IN_NUMBER && is_digit(byte)) {
        uint64_t number = tally->number * 10 + (uint64_t)(byte - '0');
        tally->number = number < COUNT_MAX ? number : COUNT_MAX;
        return;
    }
    if (tally->state == TALLY_IN_NUMBER) {
        take_number(tally);
        tally->state = TALLY_BETWEEN;
        tally->expects_value = false;
    }
    if (tally->state == TALLY_BETWEEN)
        read_between(tally, byte);
    else
        read_in_string(tally, byte);
}

/* An empty line ends an event, so a broken one cannot hide those that follow. */
static void read_framing(struct tally *tally, char byte)
{
    if (byte == '\n' && tally->line_is_empty) {
        tally->depth = 0;
        tally->expects_value = false;
    }
    if (byte == '\n')
        tally->state = TALLY_BETWEEN;
    if (byte != '\r')
        tally->line_is_empty = byte == '\n';
}

void tally_feed(struct tally *tally, struct span bytes)
{
    for (size_t i = 0; i < bytes.length; i++) {
        read_json(tally, bytes.data[i]);
        if (tally->is_event_stream)
            read_framing(tally, bytes.data[i]);
    }
}

static uint64_t larger(uint64_t one, uint64_t other)
{
    return one > other ? one : other;
}

struct token_counts tally_counts(const struct tally *tally)
{
    const uint64_t *counters = tally->counters;
    uint64_t cached = counters[TALLY_READ_IN_INPUT] + counters[TALLY_WRITTEN_IN_INPUT];
    /* Some relays give a cache count in both styles. */
    return (struct token_counts){
        .input = larger(counters[TALLY_INPUT], cached) - cached + counters[TALLY_TOOL_INPUT],
        .output = counters[TALLY_OUTPUT] + counters[TALLY_THOUGHTS],
        .cache_read = larger(counters[TALLY_READ], counters[TALLY_READ_IN_INPUT]),
        .cache_write = larger(counters[TALLY_WRITTEN], counters[TALLY_WRITTEN_IN_INPUT]),
        .cache_write_1h = counters[TALLY_WRITTEN_1H],
        .web_searches = counters[TALLY_SEARCHES],
    };
}
