/* A system call that waits for the broker. Its caller's other threads can rewrite memory and swap
 * descriptors meanwhile. So the broker reads each argument once and acts on its own copy, and lets
 * a call go ahead only on what the registers say. */
#ifndef SANDBOX_LANDLOCK_CALL_H
#define SANDBOX_LANDLOCK_CALL_H

#include <linux/seccomp.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct call {
    int source;  /* where it arrived */
    int process; /* the caller's folder in /proc */
    struct seccomp_notif notice;
};

/* False if the caller has given up. */
bool call_receive(struct call *call, int source);
void call_close(struct call *call);

uint64_t call_argument(const struct call *call, int index);
int call_integer(const struct call *call, int index);

/* These return 0, or a descriptor, or a negative errno, as the kernel would. */
int call_read(const struct call *call, int argument, void *bytes, size_t length);
int call_read_text(const struct call *call, int argument, char *text, size_t size);

/* Opens with O_PATH what the caller means by a folder's descriptor, or AT_FDCWD, and a path. An
 * empty path means the descriptor itself. */
int call_resolve(const struct call *call, int folder, const char *path, bool follow);

/* The number after `label` in one of the caller's files in /proc, or -1. It may be octal. */
int call_look_up(const struct call *call, const char *file, const char *label);

/* A call gets one of these answers. */
void call_return(const struct call *call, long result);
void call_proceed(const struct call *call);
bool call_return_fd(const struct call *call, int fd, bool close_on_exec);
/* Closes `fd` before the caller goes on: a file that we had open for writing could not be run. */
void call_hand_over_fd(const struct call *call, int fd, bool close_on_exec);

/* A path that leads to what one of our descriptors has open, whatever has been renamed since. */
struct fd_path {
    char text[32];
};
struct fd_path fd_path(int fd);

#endif
