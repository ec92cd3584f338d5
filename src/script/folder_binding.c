#include "script/folder_binding.h"

#include "base/fd.h"
#include "base/file.h"
#include "tree/attributes.h"
#include "tree/folder.h"
#include "tree/survey.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static const char FOLDER[] = "agentrun.tree.folder";

static const int64_t SECOND_NS = 1000000000;

static int check_folder(lua_State *L, int index)
{
    int fd = *(int *)luaL_checkudata(L, index, FOLDER);
    luaL_argcheck(L, fd >= 0, index, "the folder is closed");
    return fd;
}

/* The kernel would follow a link on the way to anything deeper. */
static const char *check_name(lua_State *L, int index)
{
    const char *name = script_check_text(L, index);
    luaL_argcheck(L, strchr(name, '/') == NULL && strcmp(name, "..") != 0, index, "not a name");
    return name;
}

static int push_folder(lua_State *L, int parent, const char *path)
{
    int *fd = script_new_object(L, FOLDER, sizeof *fd);
    *fd = folder_open(parent, path);
    return *fd >= 0 ? 1 : luaL_fileresult(L, false, path);
}

int folder_binding_open(lua_State *L)
{
    return push_folder(L, AT_FDCWD, script_check_text(L, 1));
}

static int folder_method_open(lua_State *L)
{
    return push_folder(L, check_folder(L, 1), script_check_text(L, 2));
}

static int folder_method_list(lua_State *L)
{
    struct buffer listing = {0};
    if (!folder_list(check_folder(L, 1), &listing)) {
        int results = luaL_fileresult(L, false, NULL);
        buffer_free(&listing);
        return results;
    }
    return script_push_buffer(L, &listing);
}

static int folder_method_list_all(lua_State *L)
{
    int root = check_folder(L, 1);
    luaL_checktype(L, 2, LUA_TTABLE);
    size_t count = lua_rawlen(L, 2);
    struct surveyed *folders = lua_newuserdatauv(L, count * sizeof *folders, 0);
    for (size_t index = 0; index < count; index++) {
        /* The table keeps each string alive, which it would not do for a converted number. */
        int type = lua_rawgeti(L, 2, (lua_Integer)index + 1);
        luaL_argcheck(L, type == LUA_TSTRING, 2, "a path is not a string");
        folders[index] = (struct surveyed){.path = script_check_text(L, -1)};
        lua_pop(L, 1);
    }
    survey_folders(root, folders, count);

    lua_createtable(L, (int)count, 0);
    const struct surveyed *failed = NULL;
    for (size_t index = 0; index < count; index++) {
        struct surveyed *folder = &folders[index];
        bool is_gone =
            folder->cause == ENOENT || folder->cause == ENOTDIR || folder->cause == ELOOP;
        if (folder->cause == 0 || is_gone) {
            script_push_buffer(L, &folder->listing);
            lua_rawseti(L, -2, (lua_Integer)index + 1);
        } else {
            buffer_free(&folder->listing);
            failed = folder->cause != EACCES ? folder : failed;
        }
    }
    if (failed == NULL)
        return 1;
    errno = failed->cause;
    return luaL_fileresult(L, false, failed->path);
}

static int folder_method_stat(lua_State *L)
{
    struct stamp stamp;
    const char *path = script_check_text(L, 2);
    if (!folder_stat(check_folder(L, 1), path, &stamp))
        return luaL_fileresult(L, false, path);
    lua_pushinteger(L, stamp.mode);
    lua_pushinteger(L, stamp.mtime_ns);
    return 2;
}

static int folder_method_read(lua_State *L)
{
    int folder = check_folder(L, 1);
    const char *path = script_check_text(L, 2);
    struct buffer content = {0};
    if (folder_read(folder, path, (size_t)luaL_checkinteger(L, 3), &content))
        return script_push_buffer(L, &content);
    int results = luaL_fileresult(L, false, path);
    buffer_free(&content);
    return results;
}

static int folder_method_stamps_writes(lua_State *L)
{
    lua_pushboolean(L, folder_stamps_writes(check_folder(L, 1)));
    return 1;
}

static int folder_method_close(lua_State *L)
{
    fd_close(luaL_checkudata(L, 1, FOLDER));
    return 0;
}

static int folder_method_record(lua_State *L)
{
    struct stamp stamp;
    const char *name = check_name(L, 2);
    if (!folder_stat(check_folder(L, 1), name, &stamp))
        return luaL_fileresult(L, false, name);
    lua_pushlstring(L, (const char *)&stamp, sizeof stamp);
    lua_pushlstring(L, name, strlen(name) + 1);
    lua_concat(L, 2);
    return 1;
}

static int folder_method_open_file(lua_State *L)
{
    int folder = check_folder(L, 1);
    const char *name = check_name(L, 2);
    luaL_Stream *stream = script_new_file(L);
    return script_open_file(L, stream, file_open_regular(folder, name, O_RDONLY, 0), "r", name);
}

static int folder_method_create(lua_State *L)
{
    int folder = check_folder(L, 1);
    const char *name = check_name(L, 2);
    luaL_Stream *stream = script_new_file(L);
    int fd = file_open_regular(folder, name, O_WRONLY | O_CREAT | O_EXCL, 0600);
    return script_open_file(L, stream, fd, "w", name);
}

static int folder_method_make_folder(lua_State *L)
{
    const char *name = check_name(L, 2);
    return luaL_fileresult(L, mkdirat(check_folder(L, 1), name, 0700) == 0, name);
}

static int folder_method_make_link(lua_State *L)
{
    const char *name = check_name(L, 2);
    return luaL_fileresult(L, symlinkat(script_check_text(L, 3), check_folder(L, 1), name) == 0,
                           name);
}

static int folder_method_hard_link(lua_State *L)
{
    const char *name = check_name(L, 2);
    int result = linkat(check_folder(L, 1), name, check_folder(L, 3), check_name(L, 4), 0);
    return luaL_fileresult(L, result == 0, name);
}

static int folder_method_rename(lua_State *L)
{
    int folder = check_folder(L, 1);
    const char *name = check_name(L, 3);
    return luaL_fileresult(L, renameat(folder, check_name(L, 2), folder, name) == 0, name);
}

static int folder_method_remove(lua_State *L)
{
    const char *name = check_name(L, 2);
    int flags = lua_toboolean(L, 3) ? AT_REMOVEDIR : 0;
    return luaL_fileresult(L, unlinkat(check_folder(L, 1), name, flags) == 0, name);
}

static int folder_method_set_mode(lua_State *L)
{
    const char *name = check_name(L, 2);
    mode_t mode = (mode_t)luaL_checkinteger(L, 3) & 07777;
    return luaL_fileresult(L, fchmodat(check_folder(L, 1), name, mode, AT_SYMLINK_NOFOLLOW) == 0,
                           name);
}

static int folder_method_set_owner(lua_State *L)
{
    const char *name = check_name(L, 2);
    uint64_t owner = (uint64_t)luaL_checkinteger(L, 3);
    int result =
        fchownat(check_folder(L, 1), name, (uid_t)(owner >> 32), (gid_t)owner, AT_SYMLINK_NOFOLLOW);
    return luaL_fileresult(L, result == 0, name);
}

static int folder_method_set_time(lua_State *L)
{
    const char *name = check_name(L, 2);
    int64_t mtime_ns = luaL_checkinteger(L, 3);
    int64_t fraction_ns = (mtime_ns % SECOND_NS + SECOND_NS) % SECOND_NS;
    const struct timespec times[] = {
        {.tv_nsec = UTIME_OMIT},
        {.tv_sec = mtime_ns / SECOND_NS - (mtime_ns % SECOND_NS < 0), .tv_nsec = fraction_ns},
    };
    return luaL_fileresult(L, utimensat(check_folder(L, 1), name, times, AT_SYMLINK_NOFOLLOW) == 0,
                           name);
}

static int folder_method_attributes(lua_State *L)
{
    struct buffer packed = {0};
    attributes_read(check_folder(L, 1), check_name(L, 2), &packed);
    return script_push_buffer(L, &packed);
}

static int folder_method_set_attributes(lua_State *L)
{
    const char *name = check_name(L, 2);
    size_t length;
    const char *packed = luaL_checklstring(L, 3, &length);
    return luaL_fileresult(L, attributes_write(check_folder(L, 1), name, packed, length), name);
}

void folder_binding_define(lua_State *L)
{
    static const luaL_Reg methods[] = {
        {"open", folder_method_open},
        {"list", folder_method_list},
        {"list_all", folder_method_list_all},
        {"stat", folder_method_stat},
        {"record", folder_method_record},
        {"read", folder_method_read},
        {"stamps_writes", folder_method_stamps_writes},
        {"open_file", folder_method_open_file},
        {"create", folder_method_create},
        {"make_folder", folder_method_make_folder},
        {"make_link", folder_method_make_link},
        {"hard_link", folder_method_hard_link},
        {"rename", folder_method_rename},
        {"remove", folder_method_remove},
        {"set_mode", folder_method_set_mode},
        {"set_owner", folder_method_set_owner},
        {"set_time", folder_method_set_time},
        {"attributes", folder_method_attributes},
        {"set_attributes", folder_method_set_attributes},
        {"close", folder_method_close},
        {NULL, NULL},
    };
    script_define_type(L, FOLDER, methods);
}
