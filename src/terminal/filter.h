/* Stands between a program and the user's terminal. What comes out is valid UTF-8 and whole
 * sequences of the kinds in sequences.h, so no terminal can read it in another way than we did. */
#ifndef TERMINAL_FILTER_H
#define TERMINAL_FILTER_H

#include "terminal/modes.h"

enum {
    FILTER_MAX_SEQUENCE_BYTES = 4096
};

/* A zeroed one is ready. */
struct filter {
    enum {
        FILTER_TEXT,
        FILTER_ESCAPE,        /* after ESC */
        FILTER_CONTROL,       /* in CSI */
        FILTER_STRING,        /* in OSC, DCS and their kin */
        FILTER_STRING_ESCAPE, /* after ESC in one of those */
    } state;
    char body[FILTER_MAX_SEQUENCE_BYTES + 1];
    size_t length;
    bool is_dropped; /* the sequence will not pass, however it ends */

    unsigned char character[4]; /* the UTF-8 that has begun */
    size_t character_length;

    struct modes modes;
};

/* Appends what may pass. The result does not depend on how the input is cut into pieces. */
void filter_feed(struct filter *filter, const char *bytes, size_t length, struct buffer *out);

#endif
