/* Files in folders that somebody hostile may have arranged: no link is ever followed. */
#ifndef BASE_FILE_H
#define BASE_FILE_H

#include "base/error.h"

#include <sys/types.h>

#include <sys/stat.h>

#include <limits.h>
#include <stddef.h>

/* Opens the folder that the first `length` bytes of `part` name, unless that is a link or "..". */
int file_enter(int folder, const char *part, size_t length, bool create);

/* Opens the folder that holds `path`, which lies under `root` and has no ".." in it, and points
 * `name` at the last part of `path`. Returns -1 with errno set if there is a link on the way. */
int file_open_parent(const char *root, const char *path, bool create, const char **name);

/* As realpath, which asks about each part of a path in turn. Most paths are real already, and that
 * takes one question. */
bool file_real_path(const char *path, char real[PATH_MAX]);

/* Removes a file or a whole folder, whatever its modes and its depth. It need not exist. */
bool file_remove_tree(const char *path, struct error *error);

/* Copies a file with its mode and modification time, or a link; `mode` tells which it is. Anything
 * else is left out. Returns false with errno set. */
bool file_copy(int from_folder, int to_folder, const char *name, mode_t mode);

/* Copies the folder `from` into `to`, with modes, modification times and links as they are.
 * Sockets, pipes and devices are left out. */
bool file_copy_tree(const char *from, const char *to, struct error *error);

/* Opens a regular file through no link, without blocking. Anything else fails, with errno set. */
int file_open_regular(int folder, const char *name, int flags, mode_t mode);

#endif
