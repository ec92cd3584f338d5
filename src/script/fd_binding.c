/* agentrun.core.fd: reads and writes that never wait. agentrun.stream adds the waiting. */
#include "base/fd.h"
#include "script/host.h"
#include "script/modules.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#ifdef __linux__
#include <sys/inotify.h>
#endif

enum {
    /* All that is made of a chunk is alive at once, so this sets what a stream costs in memory. */
    CHUNK_BYTES = 32 * 1024,
    PROBED_DESCRIPTORS = 256,
};

static int check_fd(lua_State *L)
{
    return (int)luaL_checkinteger(L, 1);
}

static int push_ends(lua_State *L, bool (*make)(int[2], struct error *))
{
    int ends[2];
    struct error error;
    if (!make(ends, &error))
        return script_failure(L, &error);
    lua_pushinteger(L, ends[0]);
    lua_pushinteger(L, ends[1]);
    return 2;
}

static int make_pipe(lua_State *L)
{
    return push_ends(L, fd_pipe);
}

static int make_socket_pair(lua_State *L)
{
    return push_ends(L, fd_socket_pair);
}

static int push_not_ready_or_failure(lua_State *L)
{
    if (errno != EAGAIN && errno != EINTR)
        return luaL_fileresult(L, false, NULL);
    lua_pushboolean(L, false);
    return 1;
}

/* Asks first, because an inherited descriptor is shared and must stay blocking. */
static int read_ready(lua_State *L)
{
    static char bytes[CHUNK_BYTES];
    int fd = check_fd(L);
    errno = EAGAIN;
    if (poll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, 0) <= 0)
        return push_not_ready_or_failure(L);
    ssize_t count = read(fd, bytes, sizeof bytes);
    if (count < 0)
        return push_not_ready_or_failure(L);
    if (count == 0)
        return 0;
    lua_pushlstring(L, bytes, (size_t)count);
    return 1;
}

static int write_ready(lua_State *L)
{
    size_t length;
    const char *bytes = luaL_checklstring(L, 2, &length);
    size_t skipped = (size_t)luaL_optinteger(L, 3, 0);
    luaL_argcheck(L, skipped <= length, 3, "beyond the end");
    ssize_t count = write(check_fd(L), bytes + skipped, length - skipped);
    if (count < 0)
        return push_not_ready_or_failure(L);
    lua_pushinteger(L, count);
    return 1;
}

static int set_nonblocking(lua_State *L)
{
    fd_set_nonblocking(check_fd(L));
    return 0;
}

static int close_fd(lua_State *L)
{
    close(check_fd(L));
    return 0;
}

static int is_terminal(lua_State *L)
{
    lua_pushboolean(L, isatty(check_fd(L)));
    return 1;
}

static int is_pipe(lua_State *L)
{
    struct stat status;
    lua_pushboolean(L, fstat(check_fd(L), &status) == 0 && S_ISFIFO(status.st_mode));
    return 1;
}

static int same_file(lua_State *L)
{
    struct stat one;
    struct stat other;
    bool known = fstat(check_fd(L), &one) == 0 && fstat((int)luaL_checkinteger(L, 2), &other) == 0;
    lua_pushboolean(L, known && one.st_dev == other.st_dev && one.st_ino == other.st_ino);
    return 1;
}

static int path_of(lua_State *L)
{
    char path[PATH_MAX];
#ifdef __APPLE__
    bool is_known = fcntl(check_fd(L), F_GETPATH, path) == 0;
#else
    bool is_known = realpath(lua_pushfstring(L, "/proc/self/fd/%d", check_fd(L)), path) != NULL;
#endif
    lua_pushstring(L, is_known ? path : NULL);
    return 1;
}

static int has_spare(lua_State *L)
{
    lua_Integer wanted = luaL_checkinteger(L, 1);
    long limit = sysconf(_SC_OPEN_MAX);
    struct pollfd highest[PROBED_DESCRIPTORS];
    int count = 0;
    for (; count < PROBED_DESCRIPTORS && count < limit; count++)
        highest[count] = (struct pollfd){.fd = (int)(limit - 1 - count), .events = POLLIN};
    bool is_known = count > 0 && limit <= INT_MAX && poll(highest, (nfds_t)count, 0) >= 0;
    for (int index = 0; index < count; index++)
        wanted -= highest[index].revents == POLLNVAL;
    lua_pushboolean(L, !is_known || wanted <= 0);
    return 1;
}

static int watch_paths(lua_State *L)
{
#ifdef __linux__
    static const char *const kinds[] = {"entries", "writers", NULL};
    static const uint32_t masks[] = {IN_DELETE | IN_MOVED_FROM | IN_MOVED_TO, IN_CLOSE_WRITE};
    uint32_t mask = masks[luaL_checkoption(L, 1, NULL, kinds)];
    luaL_checktype(L, 2, LUA_TTABLE);
    int fd = inotify_init1(IN_CLOEXEC | IN_NONBLOCK);
    if (fd < 0)
        return 0;
    lua_pushinteger(L, fd);
    lua_newtable(L);
    for (lua_Integer index = 1; lua_rawgeti(L, 2, index) == LUA_TSTRING; index++) {
        int number = inotify_add_watch(fd, lua_tostring(L, -1), mask);
        if (number >= 0)
            lua_rawseti(L, -2, number);
        else
            lua_pop(L, 1);
    }
    lua_pop(L, 1);
    return 2;
#else
    (void)L;
    return 0;
#endif
}

static int unwatch_paths(lua_State *L)
{
    int fd = (int)luaL_checkinteger(L, 1);
    luaL_checktype(L, 2, LUA_TTABLE);
#ifdef __linux__
    for (lua_pushnil(L); lua_next(L, 2); lua_pop(L, 1))
        inotify_rm_watch(fd, (int)lua_tointeger(L, -2));
#else
    (void)fd;
#endif
    return 0;
}

int luaopen_agentrun_core_fd(lua_State *L)
{
    static const luaL_Reg functions[] = {
        {"pipe", make_pipe},
        {"socket_pair", make_socket_pair},
        {"read", read_ready},
        {"write", write_ready},
        {"set_nonblocking", set_nonblocking},
        {"close", close_fd},
        {"is_terminal", is_terminal},
        {"is_pipe", is_pipe},
        {"same_file", same_file},
        {"path", path_of},
        {"has_spare", has_spare},
        {"watch", watch_paths},
        {"unwatch", unwatch_paths},
        {NULL, NULL},
    };
    luaL_newlib(L, functions);
    return 1;
}
