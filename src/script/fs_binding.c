/* agentrun.core.fs: what Lua's io and os libraries lack. */
#include "base/fd.h"
#include "base/file.h"
#include "script/host.h"
#include "script/modules.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#ifdef __linux__
#include <sys/xattr.h>
#endif

#ifdef __APPLE__
#define st_ctim st_ctimespec
#define st_mtim st_mtimespec
#endif

static const char *type_name(mode_t mode)
{
    if (S_ISREG(mode))
        return "file";
    if (S_ISDIR(mode))
        return "directory";
    if (S_ISLNK(mode))
        return "link";
    return S_ISSOCK(mode) ? "socket" : "other";
}

static int push_status(lua_State *L, int flags)
{
    const char *path = script_check_text(L, 1);
    struct stat status;
    if (fstatat(AT_FDCWD, path, &status, flags) != 0)
        return luaL_fileresult(L, false, path);
    lua_createtable(L, 0, 6);
    script_set_text(L, "type", type_name(status.st_mode));
    script_set_integer(L, "mode", status.st_mode & 07777);
    script_set_integer(L, "size", status.st_size);
    script_set_integer(L, "uid", status.st_uid);
    script_set_integer(L, "inode", (lua_Integer)status.st_ino);
    script_set_integer(L, "modified_s", status.st_mtime);
    script_set_integer(L, "modified_fraction_ns", status.st_mtim.tv_nsec);
    script_set_integer(L, "changed_ms",
                       status.st_ctim.tv_sec * 1000 + status.st_ctim.tv_nsec / 1000000);
    return 1;
}

static int fs_stat(lua_State *L)
{
    return push_status(L, 0);
}

static int fs_lstat(lua_State *L)
{
    return push_status(L, AT_SYMLINK_NOFOLLOW);
}

static int fs_realpath(lua_State *L)
{
    const char *path = script_check_text(L, 1);
    char real[PATH_MAX];
    if (!file_real_path(path, real))
        return luaL_fileresult(L, false, path);
    lua_pushstring(L, real);
    return 1;
}

static int fs_readlink(lua_State *L)
{
    const char *path = script_check_text(L, 1);
    char target[PATH_MAX];
    ssize_t length = readlink(path, target, sizeof target);
    if (length < 0)
        return luaL_fileresult(L, false, path);
    lua_pushlstring(L, target, (size_t)length);
    return 1;
}

static int fs_is_executable(lua_State *L)
{
    const char *path = script_check_text(L, 1);
    struct stat status;
    bool is_file = stat(path, &status) == 0 && S_ISREG(status.st_mode);
    lua_pushboolean(L, is_file && access(path, X_OK) == 0);
    return 1;
}

static int fs_is_opaque(lua_State *L)
{
    const char *path = script_check_text(L, 1);
    char mark = 0;
#ifdef __linux__
    if (lgetxattr(path, "user.overlay.opaque", &mark, sizeof mark) < 0)
        mark = 0;
#else
    (void)path;
#endif
    lua_pushboolean(L, mark == 'y');
    return 1;
}

static int fs_list(lua_State *L)
{
    const char *path = script_check_text(L, 1);
    lua_newtable(L);
    DIR *listing = opendir(path);
    if (listing == NULL)
        return luaL_fileresult(L, false, path);
    lua_Integer count = 0;
    for (const struct dirent *entry; (entry = readdir(listing)) != NULL;) {
        if (strcmp(entry->d_name, ".") == 0 || strcmp(entry->d_name, "..") == 0)
            continue;
        lua_pushstring(L, entry->d_name);
        lua_seti(L, -2, ++count);
    }
    closedir(listing);
    return 1;
}

static bool is_folder_entry(DIR *listing, const struct dirent *entry)
{
    struct stat status;
    if (entry->d_type != DT_UNKNOWN)
        return entry->d_type == DT_DIR;
    return fstatat(dirfd(listing), entry->d_name, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
           S_ISDIR(status.st_mode);
}

static int fs_list_by_kind(lua_State *L)
{
    const char *path = script_check_text(L, 1);
    lua_newtable(L);
    lua_newtable(L);
    DIR *listing = opendir(path);
    if (listing == NULL)
        return 2;
    for (const struct dirent *entry; (entry = readdir(listing)) != NULL;) {
        if (strcmp(entry->d_name, ".") == 0 || strcmp(entry->d_name, "..") == 0)
            continue;
        int list = lua_absindex(L, is_folder_entry(listing, entry) ? -1 : -2);
        lua_pushstring(L, entry->d_name);
        lua_rawseti(L, list, (lua_Integer)lua_rawlen(L, list) + 1);
    }
    closedir(listing);
    return 2;
}

static int fs_mkdir(lua_State *L)
{
    const char *path = script_check_text(L, 1);
    return luaL_fileresult(L, mkdir(path, (mode_t)luaL_optinteger(L, 2, 0700)) == 0, path);
}

static int fs_chmod(lua_State *L)
{
    const char *path = script_check_text(L, 1);
    return luaL_fileresult(L, chmod(path, (mode_t)luaL_checkinteger(L, 2)) == 0, path);
}

static int fs_symlink(lua_State *L)
{
    const char *path = script_check_text(L, 2);
    return luaL_fileresult(L, symlink(script_check_text(L, 1), path) == 0, path);
}

static int fs_remove_tree(lua_State *L)
{
    struct error error;
    return script_result(L, file_remove_tree(script_check_text(L, 1), &error), &error);
}

static int fs_copy_tree(lua_State *L)
{
    const char *from = script_check_text(L, 1);
    const char *to = script_check_text(L, 2);
    struct error error;
    return script_result(L, file_copy_tree(from, to, &error), &error);
}

/* A pipe or a device in a file's place would stall us, or worse. */
static int fs_open_beneath(lua_State *L)
{
    static const char *const modes[] = {"r", "w", NULL};
    const char *root = script_check_text(L, 1);
    const char *path = script_check_text(L, 2);
    bool writing = luaL_checkoption(L, 3, "r", modes) == 1;
    mode_t mode = (mode_t)luaL_optinteger(L, 4, 0600);
    luaL_Stream *stream = script_new_file(L);

    const char *name;
    int folder = file_open_parent(root, path, writing, &name);
    int flags = writing ? O_WRONLY | O_CREAT | O_EXCL : O_RDONLY;
    int fd = folder < 0 ? -1 : file_open_regular(folder, name, flags, mode);
    fd_close(&folder);
    return script_open_file(L, stream, fd, modes[writing], path);
}

static int fs_rename_beneath(lua_State *L)
{
    const char *root = script_check_text(L, 1);
    const char *from = script_check_text(L, 2);
    const char *to = script_check_text(L, 3);
    const char *from_name;
    const char *to_name;
    int source = file_open_parent(root, from, false, &from_name);
    int target = source < 0 ? -1 : file_open_parent(root, to, false, &to_name);
    bool is_renamed = target >= 0 && renameat(source, from_name, target, to_name) == 0;
    fd_close(&source);
    fd_close(&target);
    return luaL_fileresult(L, is_renamed, to);
}

static int fs_remove_beneath(lua_State *L)
{
    const char *path = script_check_text(L, 2);
    const char *name;
    int folder = file_open_parent(script_check_text(L, 1), path, false, &name);
    bool removed = folder >= 0 &&
                   (unlinkat(folder, name, 0) == 0 || unlinkat(folder, name, AT_REMOVEDIR) == 0);
    fd_close(&folder);
    return luaL_fileresult(L, removed, path);
}

static int fs_set_modified(lua_State *L)
{
    const struct timespec times[2] = {{.tv_nsec = UTIME_OMIT},
                                      {.tv_sec = (time_t)luaL_checkinteger(L, 2)}};
    return luaL_fileresult(L, futimens(fileno(script_check_file(L, 1)), times) == 0, NULL);
}

static int fs_descriptor(lua_State *L)
{
    lua_pushinteger(L, fileno(script_check_file(L, 1)));
    return 1;
}

static int fs_try_lock(lua_State *L)
{
    int kind = lua_toboolean(L, 2) ? LOCK_SH : LOCK_EX;
    int fd = fileno(script_check_file(L, 1));
    if (!lua_toboolean(L, 3))
        fd_set_cloexec(fd); /* Or a child would hold the lock after we have ended. */
    lua_pushboolean(L, flock(fd, kind | LOCK_NB) == 0);
    return 1;
}

static int fs_temp_file(lua_State *L)
{
    luaL_Stream *stream = script_new_file(L);
    FILE *file = tmpfile();
    int fd = file != NULL ? fcntl(fileno(file), F_DUPFD_CLOEXEC, 0) : -1;
    if (file != NULL)
        fclose(file);
    return script_open_file(L, stream, fd, "w+", NULL);
}

static int fs_sync(lua_State *L)
{
    return luaL_fileresult(L, fsync(fileno(script_check_file(L, 1))) == 0, NULL);
}

int luaopen_agentrun_core_fs(lua_State *L)
{
    static const luaL_Reg functions[] = {
        {"stat", fs_stat},
        {"lstat", fs_lstat},
        {"realpath", fs_realpath},
        {"readlink", fs_readlink},
        {"is_executable", fs_is_executable},
        {"is_opaque", fs_is_opaque},
        {"list", fs_list},
        {"list_by_kind", fs_list_by_kind},
        {"rename_beneath", fs_rename_beneath},
        {"mkdir", fs_mkdir},
        {"chmod", fs_chmod},
        {"symlink", fs_symlink},
        {"remove_tree", fs_remove_tree},
        {"copy_tree", fs_copy_tree},
        {"open_beneath", fs_open_beneath},
        {"remove_beneath", fs_remove_beneath},
        {"set_modified", fs_set_modified},
        {"descriptor", fs_descriptor},
        {"try_lock", fs_try_lock},
        {"temp_file", fs_temp_file},
        {"sync", fs_sync},
        {NULL, NULL},
    };
    luaL_newlib(L, functions);
    script_set_integer(L, "ENOENT", ENOENT);
    script_set_integer(L, "EACCES", EACCES);
    script_set_integer(L, "EXDEV", EXDEV);
    script_set_integer(L, "ENOTDIR", ENOTDIR);
    script_set_integer(L, "EEXIST", EEXIST);
    return 1;
}
