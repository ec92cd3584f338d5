#ifdef __linux__

#include "sandbox/landlock/call.h"

#include "base/fd.h"
#include "base/memory.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

bool call_receive(struct call *call, int source)
{
    *call = (struct call){.source = source, .process = -1};
    if (ioctl(source, SECCOMP_IOCTL_NOTIF_RECV, &call->notice) != 0)
        return false;
    char path[32];
    snprintf(path, sizeof path, "/proc/%u", call->notice.pid);
    call->process = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    /* If the call still waits, then the number had not passed to another process. */
    if (ioctl(source, SECCOMP_IOCTL_NOTIF_ID_VALID, &call->notice.id) == 0)
        return true;
    call_close(call);
    return false;
}

void call_close(struct call *call)
{
    fd_close(&call->process);
}

uint64_t call_argument(const struct call *call, int index)
{
    return call->notice.data.args[index];
}

int call_integer(const struct call *call, int index)
{
    return (int)call_argument(call, index);
}

/* Stops short where the caller's memory ends. */
static ssize_t read_memory(const struct call *call, int argument, void *bytes, size_t length)
{
    /* On arm64, a pointer's top byte is a tag. */
    off_t address = (off_t)(call_argument(call, argument) & (UINT64_MAX >> 8));
    int memory = openat(call->process, "mem", O_RDONLY | O_CLOEXEC);
    ssize_t count = memory < 0 ? -1 : pread(memory, bytes, length, address);
    fd_close(&memory);
    return count;
}

int call_read(const struct call *call, int argument, void *bytes, size_t length)
{
    return read_memory(call, argument, bytes, length) == (ssize_t)length ? 0 : -EFAULT;
}

int call_read_text(const struct call *call, int argument, char *text, size_t size)
{
    ssize_t count = read_memory(call, argument, text, size);
    if (count > 0 && memchr(text, '\0', (size_t)count) != NULL)
        return 0;
    return count == (ssize_t)size ? -ENAMETOOLONG : -EFAULT;
}

/* Such a path would name one of the broker's descriptors, and the caller means its own. */
static const char *skip_descriptor(const char *path, int *folder)
{
    static const char *const prefixes[] = {"/proc/self/fd/", "/proc/thread-self/fd/", "/dev/fd/"};
    for (size_t index = 0; index < COUNT_OF(prefixes); index++) {
        size_t length = strlen(prefixes[index]);
        if (strncmp(path, prefixes[index], length) == 0) {
            char *rest;
            *folder = (int)strtol(path + length, &rest, 10);
            return rest + strspn(rest, "/");
        }
    }
    return path;
}

int call_resolve(const struct call *call, int folder, const char *path, bool follow)
{
    path = skip_descriptor(path, &folder);
    char name[32] = "cwd";
    if (folder != AT_FDCWD && path[0] != '/')
        snprintf(name, sizeof name, "fd/%d", folder);
    int base = openat(call->process, name, O_PATH | O_CLOEXEC);
    if (base < 0 || path[0] == '\0')
        return base < 0 ? -EBADF : base;

    struct open_how how = {
        .flags = O_PATH | O_CLOEXEC | (follow ? 0 : O_NOFOLLOW),
        .resolve = RESOLVE_NO_MAGICLINKS,
    };
    int fd = (int)syscall(SYS_openat2, base, path, &how, sizeof how);
    fd_close(&base);
    return fd < 0 ? -errno : fd;
}

int call_look_up(const struct call *call, const char *file, const char *label)
{
    char text[1024] = "";
    int fd = openat(call->process, file, O_RDONLY | O_CLOEXEC);
    const char *line = fd >= 0 && read(fd, text, sizeof text - 1) > 0 ? strstr(text, label) : NULL;
    fd_close(&fd);
    return line == NULL ? -1 : (int)strtol(line + strlen(label), NULL, 0);
}

void call_return(const struct call *call, long result)
{
    struct seccomp_notif_resp response = {
        .id = call->notice.id,
        .val = result < 0 ? 0 : result,
        .error = result < 0 ? (int)result : 0,
    };
    ioctl(call->source, SECCOMP_IOCTL_NOTIF_SEND, &response);
}

void call_proceed(const struct call *call)
{
    struct seccomp_notif_resp response = {
        .id = call->notice.id,
        .flags = SECCOMP_USER_NOTIF_FLAG_CONTINUE,
    };
    ioctl(call->source, SECCOMP_IOCTL_NOTIF_SEND, &response);
}

/* The descriptor's number in the caller, or a negated errno. */
static int add_fd(const struct call *call, int fd, bool close_on_exec)
{
    struct seccomp_notif_addfd gift = {
        .id = call->notice.id,
        .srcfd = (uint32_t)fd,
        .newfd_flags = close_on_exec ? O_CLOEXEC : 0,
    };
    int number = ioctl(call->source, SECCOMP_IOCTL_NOTIF_ADDFD, &gift);
    return number < 0 ? -errno : number;
}

bool call_return_fd(const struct call *call, int fd, bool close_on_exec)
{
    int number = add_fd(call, fd, close_on_exec);
    call_return(call, number);
    return number >= 0;
}

void call_hand_over_fd(const struct call *call, int fd, bool close_on_exec)
{
    int number = add_fd(call, fd, close_on_exec);
    close(fd);
    call_return(call, number);
}

struct fd_path fd_path(int fd)
{
    struct fd_path path;
    snprintf(path.text, sizeof path.text, "/proc/self/fd/%d", fd);
    return path;
}

#endif
