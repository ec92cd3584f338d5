/* Changes to the user's terminal, which are undone however the process ends, short of SIGKILL. */
#ifndef PROCESS_TERMINAL_H
#define PROCESS_TERMINAL_H

#include <stdbool.h>

enum terminal_mode {
    TERMINAL_QUIET, /* typing is not echoed */
    TERMINAL_RAW,   /* every key is passed on */
};

/* Sets the mode, unless we run in the background. `farewell` is written if a signal ends or
 * suspends us first. */
void terminal_take(int fd, enum terminal_mode mode, const char *farewell);

void terminal_set_farewell(const char *farewell);

void terminal_release(void);

/* As Ctrl-Z does. It returns when we are in the foreground again, with the terminal taken. */
void terminal_suspend(void);

void terminal_discard_input(int fd);

bool terminal_is_foreground(int fd);

bool terminal_size(int fd, int *columns, int *rows);

void terminal_copy_size(int from, int to, int fewer_columns);
void terminal_copy_modes(int from, int to);

#endif
