/* agentrun.core.tree: reads a hostile folder quickly, and knows git's file formats. */
#include "script/folder_binding.h"
#include "script/host.h"
#include "script/modules.h"
#include "tree/copy.h"
#include "tree/folder.h"
#include "tree/index.h"

/* The EVP interface would first set up all of OpenSSL, which takes milliseconds. */
#define OPENSSL_SUPPRESS_DEPRECATED
#include <errno.h>
#include <fnmatch.h>
#include <openssl/sha.h>
#include <string.h>
#include <sys/stat.h>

#ifdef __linux__
#include <linux/fs.h>
#include <sys/ioctl.h>
#endif

static const char INDEX[] = "agentrun.tree.index";

static void append_id(struct buffer *text, const unsigned char *id, size_t id_size)
{
    static const char digits[] = "0123456789abcdef";
    char *room = buffer_reserve(text, 2 * id_size);
    for (size_t index = 0; index < id_size; index++) {
        room[2 * index] = digits[id[index] >> 4];
        room[2 * index + 1] = digits[id[index] & 15];
    }
    text->length += 2 * id_size;
}

static int push_id(lua_State *L, const unsigned char *id, size_t id_size)
{
    struct buffer text = {0};
    append_id(&text, id, id_size);
    return script_push_buffer(L, &text);
}

static size_t check_id_size(lua_State *L, int argument)
{
    static const char *const hashes[] = {"sha1", "sha256", NULL};
    return luaL_checkoption(L, argument, NULL, hashes) == 0 ? OBJECT_ID_SHA1 : OBJECT_ID_SHA256;
}

static int tree_summarize(lua_State *L)
{
    size_t length;
    const char *listing = luaL_checklstring(L, 1, &length);
    lua_Integer count = 0;
    int64_t newest_ctime_ns = 0;
    uint64_t bytes = 0;
    struct record record;
    lua_newtable(L);
    for (const char *cursor = listing; listing_next(&cursor, listing + length, &record);) {
        if (S_ISDIR(record.stamp.mode)) {
            lua_pushstring(L, record.name);
            lua_rawseti(L, -2, ++count);
        } else {
            bytes += (uint64_t)record.stamp.size;
        }
        if (record.stamp.ctime_ns > newest_ctime_ns)
            newest_ctime_ns = record.stamp.ctime_ns;
    }
    lua_pushinteger(L, newest_ctime_ns);
    lua_pushinteger(L, (lua_Integer)bytes);
    return 3;
}

static int tree_digest(lua_State *L)
{
    FILE *file = script_check_file(L, 1);
    lua_Integer bytes_left = luaL_checkinteger(L, 2);
    SHA256_CTX context;
    SHA256_Init(&context);
    while (bytes_left > 0) {
        char chunk[64 * 1024];
        size_t wanted = (size_t)bytes_left < sizeof chunk ? (size_t)bytes_left : sizeof chunk;
        size_t length = fread(chunk, 1, wanted, file);
        SHA256_Update(&context, chunk, length);
        bytes_left = length == wanted ? bytes_left - (lua_Integer)length : 0;
    }
    unsigned char digest[SHA256_DIGEST_LENGTH];
    SHA256_Final(digest, &context);
    return ferror(file) ? luaL_fileresult(L, false, NULL) : push_id(L, digest, sizeof digest);
}

static int tree_clone(lua_State *L)
{
#ifdef __linux__
    int from = fileno(script_check_file(L, 1));
    lua_pushboolean(L, ioctl(fileno(script_check_file(L, 2)), FICLONE, from) == 0);
#else
    lua_pushboolean(L, false);
#endif
    return 1;
}

/* Pushes an empty index, with the hash's name at `first` and the time after it. */
static struct git_index *push_index(lua_State *L, int first)
{
    size_t id_size = check_id_size(L, first);
    int64_t mtime_ns = luaL_checkinteger(L, first + 1);
    struct git_index *index = script_new_object(L, INDEX, sizeof *index);
    *index = (struct git_index){.id_size = id_size, .mtime_ns = mtime_ns};
    return index;
}

static int tree_parse_index(lua_State *L)
{
    size_t length;
    const char *bytes = luaL_checklstring(L, 1, &length);
    struct error error;
    return git_index_parse(push_index(L, 2), bytes, length, &error) ? 1 : script_failure(L, &error);
}

static int tree_read_index(lua_State *L)
{
    FILE *file = script_check_file(L, 1);
    size_t length = (size_t)luaL_checkinteger(L, 2);
    struct error error;
    return git_index_read(push_index(L, 3), file, length, &error) ? 1 : script_failure(L, &error);
}

static int index_method_find(lua_State *L)
{
    const struct git_index *index = luaL_checkudata(L, 1, INDEX);
    const char *path = script_check_text(L, 2);
    size_t position = git_index_seek(index, path);
    if (position < index->count && strcmp(git_index_path(index, position), path) == 0)
        return push_id(L, index->entries[position].id, index->id_size);
    lua_pushnil(L);
    return 1;
}

static int index_method_holds(lua_State *L)
{
    const struct git_index *index = luaL_checkudata(L, 1, INDEX);
    const char *prefix = script_check_text(L, 2);
    const char *path = git_index_path(index, git_index_seek(index, prefix));
    lua_pushboolean(L, strncmp(path, prefix, strlen(prefix)) == 0);
    return 1;
}

static int index_method_unconfirmed(lua_State *L)
{
    const struct git_index *index = luaL_checkudata(L, 1, INDEX);
    const char *prefix = script_check_text(L, 2);
    size_t length;
    const char *listing = luaL_checklstring(L, 3, &length);
    struct buffer unconfirmed = {0};
    git_index_unconfirmed(index, prefix, listing, length, &unconfirmed);
    return script_push_buffer(L, &unconfirmed);
}

static void append_staged(struct buffer *staged, const struct git_index *index, size_t position)
{
    const struct index_entry *entry = &index->entries[position];
    const char *path = git_index_path(index, position);
    buffer_append(staged, &entry->mode, sizeof entry->mode);
    buffer_append(staged, &entry->flags, sizeof entry->flags);
    append_id(staged, entry->id, index->id_size);
    buffer_append(staged, "", 1);
    buffer_append(staged, path, strlen(path) + 1);
}

static int index_method_staged(lua_State *L)
{
    const struct git_index *index = luaL_checkudata(L, 1, INDEX);
    bool takes_all = lua_isnoneornil(L, 2);
    lua_Integer mode = luaL_optinteger(L, 2, 0);
    struct buffer staged = {0};
    for (size_t position = 0; position < index->count; position++) {
        if (takes_all || index->entries[position].mode == mode)
            append_staged(&staged, index, position);
    }
    return script_push_buffer(L, &staged);
}

static int index_method_digest(lua_State *L)
{
    const struct git_index *index = luaL_checkudata(L, 1, INDEX);
    struct buffer staged = {0};
    SHA256_CTX context;
    SHA256_Init(&context);
    for (size_t position = 0; position < index->count; position++) {
        staged.length = 0;
        append_staged(&staged, index, position);
        SHA256_Update(&context, staged.data, staged.length);
    }
    buffer_free(&staged);
    unsigned char digest[SHA256_DIGEST_LENGTH];
    SHA256_Final(digest, &context);
    return push_id(L, digest, sizeof digest);
}

static int index_method_shared_id(lua_State *L)
{
    const struct git_index *index = luaL_checkudata(L, 1, INDEX);
    return index->is_split ? push_id(L, index->shared_id, index->id_size) : 0;
}

static int index_method_close(lua_State *L)
{
    git_index_free(luaL_checkudata(L, 1, INDEX));
    return 0;
}

static int tree_matches(lua_State *L)
{
    lua_pushboolean(L, fnmatch(luaL_checkstring(L, 1), luaL_checkstring(L, 2), 0) == 0);
    return 1;
}

/* The table at the top of the stack keeps the string alive. */
static const char *text_field(lua_State *L, const char *key, size_t *length)
{
    luaL_argcheck(L, lua_getfield(L, -1, key) == LUA_TSTRING, 1, "a parcel lacks a string");
    const char *text = lua_tolstring(L, -1, length);
    lua_pop(L, 1);
    return text;
}

static int tree_copy(lua_State *L)
{
    luaL_checktype(L, 1, LUA_TTABLE);
    size_t count = lua_rawlen(L, 1);
    struct parcel *parcels = lua_newuserdatauv(L, count * sizeof *parcels, 0);
    for (size_t index = 0; index < count; index++) {
        struct parcel *parcel = &parcels[index];
        lua_rawgeti(L, 1, (lua_Integer)index + 1);
        parcel->from = text_field(L, "from", NULL);
        parcel->to = text_field(L, "to", NULL);
        parcel->listing = text_field(L, "listing", &parcel->length);
        lua_pop(L, 1);
    }
    copy_parcels(parcels, count);
    for (const struct parcel *parcel = parcels; parcel < parcels + count; parcel++) {
        if (parcel->cause != 0) {
            const char *name = lua_pushfstring(L, "%s/%s", parcel->from, parcel->failed);
            errno = parcel->cause;
            return luaL_fileresult(L, false, name);
        }
    }
    lua_pushboolean(L, true);
    return 1;
}

int luaopen_agentrun_core_tree(lua_State *L)
{
    static const luaL_Reg index_methods[] = {
        {"find", index_method_find},
        {"holds", index_method_holds},
        {"unconfirmed", index_method_unconfirmed},
        {"staged", index_method_staged},
        {"digest", index_method_digest},
        {"shared_id", index_method_shared_id},
        {"close", index_method_close},
        {NULL, NULL},
    };
    static const luaL_Reg functions[] = {
        {"open", folder_binding_open},
        {"summarize", tree_summarize},
        {"parse_index", tree_parse_index},
        {"read_index", tree_read_index},
        {"digest", tree_digest},
        {"clone", tree_clone},
        {"copy", tree_copy},
        {"matches", tree_matches},
        {NULL, NULL},
    };
    folder_binding_define(L);
    script_define_type(L, INDEX, index_methods);
    luaL_newlib(L, functions);
    return 1;
}
