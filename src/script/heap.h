/* Memory for the one Lua state of a process. */
#ifndef SCRIPT_HEAP_H
#define SCRIPT_HEAP_H

#include <stddef.h>

/* A lua_Alloc. Only the thread that runs Lua may call it. */
void *heap_resize(void *unused, void *block, size_t old_size, size_t size);

#endif
