/* JSON to Lua values and back, with nothing in between.
 *
 * A table's metatable says what JSON cannot be told from its contents. Arrays share one. An
 * object's metatable, its shape, lists the keys in order, and objects with the same keys share it.
 *
 * Scripts can reach and change these metatables, and their finalizers can call the codec whenever
 * Lua allocates. So the codec reads tables raw, checks the type of whatever it finds there, and
 * never keeps a pointer into its own buffers across a call that may run the collector. */
#ifndef JSON_CODEC_H
#define JSON_CODEC_H

#include "base/buffer.h"

#include <lua.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The upvalues of every Lua function that calls the codec. */
#define JSON_CODEC_INDEX lua_upvalueindex(1)       /* struct json_codec */
#define JSON_ARRAY_MARK_INDEX lua_upvalueindex(2)  /* the metatable of arrays */
#define JSON_SHAPE_CACHE_INDEX lua_upvalueindex(3) /* shapes, by slot */

enum {
    JSON_MAX_DEPTH = 1000,
    JSON_SHAPE_CACHE_SLOTS = 512,
    /* A shape that is true at this index writes its missing keys as null. */
    JSON_SHAPE_IS_FIXED = 0,
};

struct json_codec {
    struct buffer scratch; /* the string being unescaped, or the text being encoded */
    struct buffer members; /* the keys of the objects being encoded, for sorting */
    uint64_t shape_hashes[JSON_SHAPE_CACHE_SLOTS];
};

enum json_status {
    JSON_OK,
    JSON_INVALID,
    JSON_TRUNCATED,
    JSON_TOO_DEEP,
    JSON_TOO_MANY_VALUES
};

struct json_input {
    const char *cursor; /* moved past the value, or to the fault */
    const char *end;
    int max_depth;
    int64_t max_values;       /* three bytes of text can take a hundred in memory */
    bool drop_nulls;          /* leave out the null members of objects */
    bool allow_control_bytes; /* unescaped, in strings */
};

/* Pushes the value at the cursor and skips the white space around it. On failure it pushes
 * nothing. The input must not move or change meanwhile. */
enum json_status json_decode(lua_State *L, struct json_input *input);

/* Pushes the value at `index` as one line of valid UTF-8, or raises. */
void json_encode(lua_State *L, int index);

/* Pushes one text that has such a line, and a newline, for each item of the table at `list`. */
void json_encode_lines(lua_State *L, int list);

/* Empties a working buffer, and gives its memory back if a long line made it large. */
static inline void json_buffer_reset(struct buffer *buffer)
{
    if (buffer->capacity > (size_t)256 * 1024)
        buffer_free(buffer);
    buffer->length = 0;
}

#endif
