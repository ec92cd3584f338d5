/* The lasting changes that a program has made to the terminal, so that they can be taken back. */
#ifndef TERMINAL_MODES_H
#define TERMINAL_MODES_H

#include "base/buffer.h"

#include <stdint.h>

enum {
    KEYBOARD_STACK_DEPTH = 7
};

/* The kitty keyboard protocol keeps a stack of flags for each of the two screens. */
struct keyboard_stack {
    unsigned flags[KEYBOARD_STACK_DEPTH];
    unsigned depth;
};

/* A zeroed one is the terminal as a shell leaves it. */
struct modes {
    uint32_t switched; /* a bit for each private mode that is not at its default */
    bool is_alternate;
    struct keyboard_stack keyboards[2]; /* by `is_alternate` */
    unsigned other_keys;                /* xterm's modifyOtherKeys */
    unsigned cursor_shape;
    unsigned margins[2];
    bool has_keypad;
    bool has_progress;
};

/* Each of these notes a change and appends its sequence, unless it could not be taken back. */
void modes_switch(struct modes *modes, unsigned number, bool is_on, struct buffer *out);
void modes_push_keyboard(struct modes *modes, unsigned flags, struct buffer *out);
void modes_pop_keyboard(struct modes *modes, unsigned count, struct buffer *out);
void modes_set_keyboard(struct modes *modes, unsigned flags, unsigned how, struct buffer *out);

/* Append what takes the terminal back to the shell's state, and what brings it here again. */
void modes_undo(const struct modes *modes, struct buffer *out);
void modes_redo(const struct modes *modes, struct buffer *out);

#endif
