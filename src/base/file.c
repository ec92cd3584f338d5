#include "base/file.h"

#include "base/fd.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#ifdef __linux__
#include <linux/openat2.h>
#include <sys/syscall.h>
#endif

#ifdef __APPLE__
#define st_mtim st_mtimespec
#endif

/* Passing through a folder needs no right to list it. */
#if defined(O_PATH)
#define PASS_THROUGH O_PATH
#elif defined(O_SEARCH)
#define PASS_THROUGH O_SEARCH
#else
#define PASS_THROUGH O_RDONLY
#endif

enum {
    FOLDER_FLAGS = O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC,
    MAX_REMOVE_DEPTH = 32,
    MAX_COPY_DEPTH = 200,
};

int file_enter(int folder, const char *part, size_t length, bool create)
{
    char name[NAME_MAX + 1];
    if (length > NAME_MAX) {
        errno = ENAMETOOLONG;
        return -1;
    }
    snprintf(name, sizeof name, "%.*s", (int)length, length > 0 ? part : "");
    if (length == 0 || strcmp(name, "..") == 0) {
        errno = EINVAL;
        return -1;
    }
    if (create && mkdirat(folder, name, 0700) != 0 && errno != EEXIST)
        return -1;
    return openat(folder, name, FOLDER_FLAGS | PASS_THROUGH);
}

int file_open_parent(const char *root, const char *path, bool create, const char **name)
{
    int folder = open(root, (FOLDER_FLAGS | PASS_THROUGH) & ~O_NOFOLLOW);
    for (const char *slash; folder >= 0 && (slash = strchr(path, '/')) != NULL; path = slash + 1) {
        int inner = file_enter(folder, path, (size_t)(slash - path), create);
        fd_close(&folder);
        folder = inner;
    }
    if (strcmp(path, "..") == 0) {
        fd_close(&folder);
        errno = EINVAL;
    }
    *name = path;
    return folder;
}

#ifdef __linux__
/* Whether a path is absolute, and has no part that is empty, "." or "..". */
static bool is_plain(const char *path)
{
    if (path[0] != '/')
        return false;
    for (const char *slash = path; slash != NULL; slash = strchr(slash + 1, '/')) {
        size_t length = strcspn(slash + 1, "/");
        if (length <= 2 && strspn(slash + 1, ".") == length)
            return false;
    }
    return true;
}
#endif

bool file_real_path(const char *path, char real[PATH_MAX])
{
#ifdef __linux__
    if (is_plain(path)) {
        struct open_how how = {.flags = O_PATH | O_CLOEXEC, .resolve = RESOLVE_NO_SYMLINKS};
        int fd = (int)syscall(SYS_openat2, AT_FDCWD, path, &how, sizeof how);
        if (fd >= 0) {
            fd_close(&fd);
            snprintf(real, PATH_MAX, "%s", path);
            return true;
        }
        if (errno == ENOENT)
            return false;
    }
#endif
    return realpath(path, real) != NULL;
}

static DIR *open_listing(int parent, const char *name)
{
    int fd = openat(parent, name, FOLDER_FLAGS);
    DIR *listing = fd < 0 ? NULL : fdopendir(fd);
    if (listing == NULL)
        fd_close(&fd);
    return listing;
}

static const char *next_name(DIR *listing)
{
    for (const struct dirent *entry; (entry = readdir(listing)) != NULL;) {
        if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0)
            return entry->d_name;
    }
    return NULL;
}

static bool close_listing(DIR *listing, bool result)
{
    int cause = errno;
    closedir(listing);
    errno = cause;
    return result;
}

/* A tree may be deeper than we have descriptors, so what lies too deep is moved to the top,
 * where a later pass finds it. */
static bool lift(int parent, const char *name, int top, ino_t inode)
{
    char lifted[64];
    snprintf(lifted, sizeof lifted, ".agentrun-deep-%llu", (unsigned long long)inode);
    return renameat(parent, name, top, lifted) == 0;
}

static bool remove_at(int parent, const char *name, int top, int depth)
{
    if (unlinkat(parent, name, 0) == 0 || errno == ENOENT)
        return true;
    int cause = errno;
    struct stat status;
    if (fstatat(parent, name, &status, AT_SYMLINK_NOFOLLOW) != 0 || !S_ISDIR(status.st_mode)) {
        errno = cause;
        return false;
    }
    if ((status.st_mode & S_IRWXU) != S_IRWXU && fchmodat(parent, name, S_IRWXU, 0) != 0)
        return false;
    if (depth == MAX_REMOVE_DEPTH)
        return lift(parent, name, top, status.st_ino);

    while (unlinkat(parent, name, AT_REMOVEDIR) != 0) {
        DIR *listing = errno == ENOTEMPTY || errno == EEXIST ? open_listing(parent, name) : NULL;
        if (listing == NULL)
            return errno == ENOENT;
        int folder = dirfd(listing);
        bool removed = true;
        for (const char *entry; removed && (entry = next_name(listing)) != NULL;)
            removed = remove_at(folder, entry, depth == 0 ? folder : top, depth + 1);
        if (!close_listing(listing, removed))
            return false;
    }
    return true;
}

bool file_remove_tree(const char *path, struct error *error)
{
    return remove_at(AT_FDCWD, path, -1, 0) || fail_errno(error, "cannot remove %s", path);
}

static bool copy_bytes(int from, int to, off_t size)
{
#ifdef __linux__
    /* Shares the blocks where the file system can. The loop below finishes what it does not. */
    for (ssize_t copied; (copied = copy_file_range(from, NULL, to, NULL, INT_MAX, 0)) > 0;) {
        size -= copied;
        if (size <= 0)
            return true;
    }
#else
    (void)size;
#endif
    char bytes[64 * 1024];
    ssize_t count;
    while ((count = read(from, bytes, sizeof bytes)) > 0) {
        if (!fd_write_all(to, bytes, (size_t)count))
            return false;
    }
    return count == 0;
}

static bool copy_attributes(int to, const struct stat *status)
{
    const struct timespec times[2] = {{.tv_nsec = UTIME_OMIT}, status->st_mtim};
    return fchmod(to, status->st_mode & 0777) == 0 && futimens(to, times) == 0;
}

static bool copy_file(int from_folder, int to_folder, const char *name)
{
    int from = openat(from_folder, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    struct stat status;
    if (from < 0 || fstat(from, &status) != 0) {
        fd_close(&from);
        return false;
    }
    bool copied = !S_ISREG(status.st_mode);
    int flags = O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC;
    int to = copied ? -1 : openat(to_folder, name, flags, 0600);
    if (to >= 0)
        copied = copy_bytes(from, to, status.st_size) && copy_attributes(to, &status);
    fd_close(&from);
    fd_close(&to);
    return copied;
}

static bool copy_link(int from_folder, int to_folder, const char *name)
{
    char target[PATH_MAX];
    ssize_t length = readlinkat(from_folder, name, target, sizeof target - 1);
    if (length < 0)
        return false;
    target[length] = '\0';
    return symlinkat(target, to_folder, name) == 0;
}

bool file_copy(int from_folder, int to_folder, const char *name, mode_t mode)
{
    if (S_ISLNK(mode))
        return copy_link(from_folder, to_folder, name);
    return !S_ISREG(mode) || copy_file(from_folder, to_folder, name);
}

static bool copy_folder(int from_parent, const char *from_name, int to_parent, const char *to_name,
                        int depth, struct error *error);

static bool copy_entry(int from, int to, const char *name, int depth, struct error *error)
{
    struct stat status;
    if (fstatat(from, name, &status, AT_SYMLINK_NOFOLLOW) != 0)
        return errno == ENOENT || fail_errno(error, "cannot copy %s", name);
    if (S_ISDIR(status.st_mode))
        return copy_folder(from, name, to, name, depth + 1, error);
    return file_copy(from, to, name, status.st_mode) || fail_errno(error, "cannot copy %s", name);
}

static bool copy_folder(int from_parent, const char *from_name, int to_parent, const char *to_name,
                        int depth, struct error *error)
{
    if (depth > MAX_COPY_DEPTH)
        return fail(error, "cannot copy %s: it is over %d folders deep", from_name, MAX_COPY_DEPTH);
    if (mkdirat(to_parent, to_name, 0700) != 0 && errno != EEXIST)
        return fail_errno(error, "cannot create %s", to_name);
    DIR *listing = open_listing(from_parent, from_name);
    if (listing == NULL)
        return fail_errno(error, "cannot copy %s", from_name);

    int to = openat(to_parent, to_name, FOLDER_FLAGS);
    bool copied = to >= 0 || fail_errno(error, "cannot open %s", to_name);
    for (const char *name; copied && (name = next_name(listing)) != NULL;)
        copied = copy_entry(dirfd(listing), to, name, depth, error);

    struct stat status;
    if (copied && (fstat(dirfd(listing), &status) != 0 || !copy_attributes(to, &status)))
        copied = fail_errno(error, "cannot copy the mode of %s", from_name);
    fd_close(&to);
    return close_listing(listing, copied);
}

bool file_copy_tree(const char *from, const char *to, struct error *error)
{
    return copy_folder(AT_FDCWD, from, AT_FDCWD, to, 0, error);
}

int file_open_regular(int folder, const char *name, int flags, mode_t mode)
{
    int fd = openat(folder, name, flags | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC, mode);
    struct stat status;
    if (fd >= 0 && fstat(fd, &status) == 0 && !S_ISREG(status.st_mode)) {
        fd_close(&fd);
        errno = S_ISDIR(status.st_mode) ? EISDIR : EINVAL;
    }
    return fd;
}
