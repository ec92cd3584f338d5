/* Descriptors. Every one that the C core opens is closed on exec. */
#ifndef BASE_FD_H
#define BASE_FD_H

#include "base/error.h"

#include <stddef.h>

bool fd_pipe(int ends[2], struct error *error);
bool fd_socket_pair(int ends[2], struct error *error);

void fd_set_cloexec(int fd);
void fd_set_nonblocking(int fd);

/* Closes it if it is open, and sets it to -1. Leaves errno as it was. */
void fd_close(int *fd);

/* Closes every descriptor from `first` up. */
void fd_close_from(int first);

/* Makes sure that 0, 1 and 2 are taken, and that no other inherited descriptor is passed on. */
void fd_tidy_inherited(void);

/* Both block until all is done. They return false with errno set, to 0 at the end of input. */
bool fd_read_all(int fd, void *bytes, size_t length);
bool fd_write_all(int fd, const void *bytes, size_t length);

#endif
