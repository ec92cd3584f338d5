/* A list of the machine's processes at one moment. Each system has its own way to take it. */
#ifndef PROCESS_CENSUS_H
#define PROCESS_CENSUS_H

#include "base/buffer.h"

#include <stdint.h>
#include <sys/types.h>

struct resident {
    pid_t pid;
    pid_t parent;
    uint64_t birth; /* tells it from another process that had its number; only on macOS */
};

/* Appends a `struct resident` for each process that we may see. */
void census_take(struct buffer *residents);

/* What a process holds that the system could not simply read from a file again. 0 if it is gone. */
int64_t census_memory_bytes(pid_t pid);

/* The same, but a page that processes share is divided among them. It is slower to find out. */
int64_t census_memory_share_bytes(pid_t pid);

/* One of the two, summed over the descendants of `root`. */
int64_t census_tree_memory_bytes(pid_t root, int64_t (*measure)(pid_t));

#endif
