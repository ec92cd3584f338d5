/* agentrun.core.system: facts about this process, clocks, randomness and hashing. */
#include "base/clock.h"
#include "base/memory.h"
#include "script/heap.h"
#include "script/host.h"
#include "script/modules.h"

/* The one-shot SHA256() would first set up all of OpenSSL, which takes milliseconds. */
#define OPENSSL_SUPPRESS_DEPRECATED
#include <openssl/sha.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <unistd.h>

#ifdef __APPLE__
extern char **environ;
#define PLATFORM "macos"
#else
#define PLATFORM "linux"
#endif

enum {
    MAX_RANDOM_BYTES = 256
};

static int push_hex(lua_State *L, const unsigned char *bytes, size_t length)
{
    static const char digits[] = "0123456789abcdef";
    luaL_Buffer hex;
    luaL_buffinit(L, &hex);
    for (size_t index = 0; index < length; index++) {
        luaL_addchar(&hex, digits[bytes[index] >> 4]);
        luaL_addchar(&hex, digits[bytes[index] & 15]);
    }
    luaL_pushresult(&hex);
    return 1;
}

static int system_random_hex(lua_State *L)
{
    unsigned char bytes[MAX_RANDOM_BYTES];
    size_t length = (size_t)luaL_checkinteger(L, 1);
    luaL_argcheck(L, length <= sizeof bytes, 1, "too many bytes");
    if (getentropy(bytes, length) != 0)
        return luaL_error(L, "the system has no source of randomness");
    return push_hex(L, bytes, length);
}

/* Only for the ids of git's objects. */
static int system_sha1(lua_State *L)
{
    size_t length;
    const char *bytes = luaL_checklstring(L, 1, &length);
    unsigned char digest[SHA_DIGEST_LENGTH];
    SHA_CTX context;
    SHA1_Init(&context);
    SHA1_Update(&context, bytes, length);
    SHA1_Final(digest, &context);
    return push_hex(L, digest, sizeof digest);
}

static int system_make_room(lua_State *L)
{
    if (luaL_checkinteger(L, 1) >= HEAP_LARGE_BYTES) {
        lua_gc(L, LUA_GCCOLLECT);
        heap_trim();
    }
    return 0;
}

static int system_sha256(lua_State *L)
{
    size_t length;
    const char *bytes = luaL_checklstring(L, 1, &length);
    unsigned char digest[SHA256_DIGEST_LENGTH];
    SHA256_CTX context;
    SHA256_Init(&context);
    SHA256_Update(&context, bytes, length);
    SHA256_Final(digest, &context);
    return push_hex(L, digest, sizeof digest);
}

static int system_environment(lua_State *L)
{
    lua_newtable(L);
    for (char **entry = environ; *entry != NULL; entry++) {
        const char *equals = strchr(*entry, '=');
        if (equals == NULL || equals == *entry)
            continue;
        lua_pushlstring(L, *entry, (size_t)(equals - *entry));
        lua_pushstring(L, equals + 1);
        lua_settable(L, -3);
    }
    return 1;
}

static int system_monotonic_ms(lua_State *L)
{
    lua_pushinteger(L, clock_monotonic_ms());
    return 1;
}

static int system_wall_ms(lua_State *L)
{
    lua_pushinteger(L, clock_wall_ms());
    return 1;
}

static int system_file_clock_ms(lua_State *L)
{
    lua_pushinteger(L, clock_file_ms());
    return 1;
}

static int system_set_variable(lua_State *L)
{
    if (setenv(script_check_text(L, 1), script_check_text(L, 2), true) != 0)
        return luaL_error(L, "cannot set the variable %s", lua_tostring(L, 1));
    return 0;
}

int luaopen_agentrun_core_system(lua_State *L)
{
    static const luaL_Reg functions[] = {
        {"random_hex", system_random_hex},
        {"make_room", system_make_room},
        {"sha256", system_sha256},
        {"environment", system_environment},
        {"monotonic_ms", system_monotonic_ms},
        {"wall_ms", system_wall_ms},
        {"file_clock_ms", system_file_clock_ms},
        {"set_variable", system_set_variable},
        {"sha1", system_sha1},
        {NULL, NULL},
    };
    luaL_newlib(L, functions);
    script_set_text(L, "version", AGENTRUN_VERSION);
    script_set_text(L, "platform", PLATFORM);
    script_set_integer(L, "uid", geteuid());
    script_set_integer(L, "pid", getpid());
    return 1;
}
