/* Reads what a model's response says about its own cost, as the bytes pass and in fixed memory.
 *
 * It knows Anthropic Messages, OpenAI Responses and Chat Completions, and Google's, each as plain
 * JSON or as server-sent events. Only the places where these put their counts are looked at, so
 * nothing that the model writes can pass for one. */
#ifndef NET_TALLY_H
#define NET_TALLY_H

#include "net/span.h"

#include <stdint.h>

enum {
    TALLY_WORD_MAX_BYTES = 127,
    TALLY_STOP_MAX_BYTES = 31,
    TALLY_MAX_DEPTH = 6, /* nothing of interest lies deeper */
};

struct token_counts {
    uint64_t input; /* without the two kinds of cache */
    uint64_t output;
    uint64_t cache_read;
    uint64_t cache_write;
    uint64_t cache_write_1h; /* the part of `cache_write` that is kept for an hour */
    uint64_t web_searches;
};

/* The counts as the APIs give them. Each is a running total. */
enum tally_counter {
    TALLY_INPUT,
    TALLY_READ_IN_INPUT,
    TALLY_WRITTEN_IN_INPUT,
    TALLY_TOOL_INPUT,
    TALLY_READ,
    TALLY_WRITTEN,
    TALLY_WRITTEN_1H,
    TALLY_SEARCHES,
    TALLY_OUTPUT,
    TALLY_THOUGHTS,
    TALLY_COUNTERS,
};

/* Begins zeroed, but for the first three. */
struct tally {
    bool is_event_stream;
    void (*on_tool_call)(void *owner, const char *name); /* may be NULL, and may repeat a call */
    void *owner;

    char model[TALLY_WORD_MAX_BYTES + 1];
    char stop_reason[TALLY_STOP_MAX_BYTES + 1]; /* in the vendor's words */
    bool has_usage;
    bool is_fast;        /* it is billed for fast mode */
    bool is_us_only;     /* it is billed for inference within the United States */
    bool is_finished;    /* the model has said why it stopped */
    uint64_t text_bytes; /* of what the model wrote, for a guess where there is no usage */

    /* The rest is private. */
    uint64_t counters[TALLY_COUNTERS];
    uint64_t depth;
    unsigned char keys[TALLY_MAX_DEPTH + 1]; /* by depth, the member that is being read */
    enum {
        TALLY_BETWEEN,
        TALLY_IN_STRING,
        TALLY_IN_ESCAPE,
        TALLY_IN_NUMBER,
    } state;
    bool expects_value;
    bool line_is_empty;
    uint64_t number;
    uint64_t word_length;
    char word[TALLY_WORD_MAX_BYTES + 1];
};

void tally_feed(struct tally *tally, struct span bytes);
struct token_counts tally_counts(const struct tally *tally);

#endif
