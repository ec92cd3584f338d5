/* Memory for the one Lua state of a process. */
#ifndef SCRIPT_HEAP_H
#define SCRIPT_HEAP_H

#include <stddef.h>

enum {
    HEAP_LARGE_BYTES = 4 << 20
};

/* A lua_Alloc. Only the thread that runs Lua may call it. */
void *heap_resize(void *unused, void *block, size_t old_size, size_t size);

/* Gives free memory back to the system, and from now on each large block as soon as it is freed. */
void heap_trim(void);

#endif
