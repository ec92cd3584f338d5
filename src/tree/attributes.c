#include "tree/attributes.h"

#ifdef __linux__

#include "base/memory.h"

#include <errno.h>
#include <linux/limits.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/xattr.h>

struct entry_path {
    char text[32 + NAME_MAX];
};

static struct entry_path path_of(int folder, const char *name)
{
    struct entry_path path;
    snprintf(path.text, sizeof path.text, "/proc/self/fd/%d/%s", folder, name);
    return path;
}

/* An ACL comes last, since it may take away the right to set the others. */
static const char *const namespaces[] = {"user.", "system."};

static void append_attribute(const char *path, const char *key, struct buffer *packed)
{
    char value[XATTR_SIZE_MAX];
    ssize_t length = lgetxattr(path, key, value, sizeof value);
    if (length < 0)
        return;
    buffer_append(packed, key, strlen(key) + 1);
    buffer_append(packed, &(uint32_t){(uint32_t)length}, sizeof(uint32_t));
    buffer_append(packed, value, (size_t)length);
}

void attributes_read(int folder, const char *name, struct buffer *packed)
{
    struct entry_path path = path_of(folder, name);
    char keys[XATTR_LIST_MAX];
    /* Most files have none, and the kernel allocates as much as we offer. */
    if (llistxattr(path.text, NULL, 0) <= 0)
        return;
    ssize_t length = llistxattr(path.text, keys, sizeof keys);
    for (size_t index = 0; index < COUNT_OF(namespaces); index++) {
        for (ssize_t at = 0; at < length; at += (ssize_t)strlen(keys + at) + 1) {
            if (strncmp(keys + at, namespaces[index], strlen(namespaces[index])) == 0)
                append_attribute(path.text, keys + at, packed);
        }
    }
}

bool attributes_write(int folder, const char *name, const char *packed, size_t length)
{
    struct entry_path path = path_of(folder, name);
    if (llistxattr(path.text, NULL, 0) > 0) {
        lremovexattr(path.text, "system.posix_acl_access");
        lremovexattr(path.text, "system.posix_acl_default");
    }
    int cause = 0;
    for (size_t at = 0; at < length;) {
        const char *key = packed + at;
        uint32_t size = 0;
        at += strnlen(key, length - at) + 1 + sizeof size;
        if (at <= length)
            memcpy(&size, packed + at - sizeof size, sizeof size);
        if (at > length || size > length - at) {
            errno = EINVAL;
            return false;
        }
        if (lsetxattr(path.text, key, packed + at, size, 0) != 0)
            cause = errno;
        at += size;
    }
    errno = cause;
    return cause == 0;
}

#else

void attributes_read(int folder, const char *name, struct buffer *packed)
{
    (void)folder, (void)name, (void)packed;
}

bool attributes_write(int folder, const char *name, const char *packed, size_t length)
{
    (void)folder, (void)name, (void)packed;
    return length == 0;
}

#endif
