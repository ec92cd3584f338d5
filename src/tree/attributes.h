/* The extended attributes and ACLs of a name in a folder, on Linux. No link is followed.
 *
 * They are packed one after another: a name, a NUL, the value's length as a uint32_t, the value.
 * Security labels are left to the system, which gives each new file its own. */
#ifndef TREE_ATTRIBUTES_H
#define TREE_ATTRIBUTES_H

#include "base/buffer.h"

#include <stdbool.h>

/* Appends those that can be read. */
void attributes_read(int folder, const char *name, struct buffer *packed);

/* Sets these, and drops any ACL that was inherited. It does all that it can; a failure sets
 * errno. */
bool attributes_write(int folder, const char *name, const char *packed, size_t length);

#endif
