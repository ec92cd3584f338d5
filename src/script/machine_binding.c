/* agentrun.core.machine: what the host has, and what is used of it. */
#include "process/census.h"
#include "script/host.h"
#include "script/modules.h"

#include <ftw.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>
#include <sys/statvfs.h>

enum {
    BLOCK_BYTES = 512,
    OPEN_FOLDERS = 32
};

static int disk(lua_State *L)
{
    struct statvfs volume;
    if (statvfs(script_check_text(L, 1), &volume) != 0)
        return luaL_fileresult(L, false, NULL);
    lua_pushinteger(L, (lua_Integer)volume.f_blocks * (lua_Integer)volume.f_frsize);
    lua_pushinteger(L, (lua_Integer)volume.f_bavail * (lua_Integer)volume.f_frsize);
    lua_pushinteger(L, volume.f_files == 0 ? LUA_MAXINTEGER : (lua_Integer)volume.f_favail);
    lua_pushinteger(L,
                    (lua_Integer)(volume.f_blocks - volume.f_bfree) * (lua_Integer)volume.f_frsize);
    return 4;
}

struct identity {
    uint64_t device, inode;
};

static lua_Integer counted_bytes;

/* A search tree of the counted files that have several names. */
static void *linked;

static int compare_identities(const void *one, const void *other)
{
    return memcmp(one, other, sizeof(struct identity));
}

static bool is_first_name(const struct stat *status)
{
    struct identity *file = status->st_nlink > 1 ? malloc(sizeof *file) : NULL;
    if (file == NULL)
        return true;
    *file = (struct identity){(uint64_t)status->st_dev, status->st_ino};
    struct identity **found = tsearch(file, &linked, compare_identities);
    if (found != NULL && *found == file)
        return true;
    free(file);
    return found == NULL;
}

static int count_entry(const char *path, const struct stat *status, int kind, struct FTW *place)
{
    (void)path, (void)place;
    if (kind != FTW_NS && is_first_name(status))
        counted_bytes += (lua_Integer)status->st_blocks * BLOCK_BYTES;
    return 0;
}

static int folder_bytes(lua_State *L)
{
    counted_bytes = 0;
    nftw(script_check_text(L, 1), count_entry, OPEN_FOLDERS, FTW_PHYS);
    while (linked != NULL) {
        struct identity *file = *(struct identity **)linked;
        tdelete(file, &linked, compare_identities);
        free(file);
    }
    lua_pushinteger(L, counted_bytes);
    return 1;
}

static int tree_memory_bytes(lua_State *L)
{
    pid_t root = (pid_t)luaL_checkinteger(L, 1);
    lua_pushinteger(L, census_tree_memory_bytes(root, census_memory_share_bytes));
    return 1;
}

int luaopen_agentrun_core_machine(lua_State *L)
{
    static const luaL_Reg functions[] = {
        {"disk", disk},
        {"folder_bytes", folder_bytes},
        {"tree_memory_bytes", tree_memory_bytes},
        {NULL, NULL},
    };
    luaL_newlib(L, functions);
    return 1;
}
