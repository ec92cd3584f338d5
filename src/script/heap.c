/* Lua's collector frees small blocks by the thousand, and Lua soon asks for the same sizes again.
 * That is more than malloc's own cache holds, so a bounded stock of them is kept here. */
#include "script/heap.h"

#include <stdlib.h>
#include <string.h>

#ifdef __GLIBC__
#include <malloc.h>
#endif

enum {
    /* glibc's blocks hold 24, 40, 56... bytes, so rounding up to those wastes nothing. */
    SMALLEST_BYTES = 24,
    STEP_BYTES = 16,
    CLASS_COUNT = 24,
#ifdef AGENTRUN_SANITIZE
    MAX_STOCK_BYTES = 0, /* The sanitizer must see every block freed. */
#else
    MAX_STOCK_BYTES = 2 << 20,
#endif
};

struct spare {
    struct spare *next;
};

static struct spare *spares[CLASS_COUNT];
static size_t stock_bytes;

static size_t class_of(size_t size)
{
    return size <= SMALLEST_BYTES ? 0 : ((size - SMALLEST_BYTES - 1) / STEP_BYTES) + 1;
}

static size_t bytes_of(size_t class)
{
    return SMALLEST_BYTES + (class * STEP_BYTES);
}

static void *take(size_t size)
{
    size_t class = class_of(size);
    if (class >= CLASS_COUNT)
        return malloc(size);
    struct spare *spare = spares[class];
    if (spare == NULL)
        return malloc(bytes_of(class));
    spares[class] = spare->next;
    stock_bytes -= bytes_of(class);
    return spare;
}

static void give_back(void *block, size_t size)
{
    size_t class = class_of(size);
    if (class >= CLASS_COUNT || stock_bytes + bytes_of(class) > MAX_STOCK_BYTES) {
        free(block);
        return;
    }
    struct spare *spare = block;
    spare->next = spares[class];
    spares[class] = spare;
    stock_bytes += bytes_of(class);
}

void *heap_resize(void *unused, void *block, size_t old_size, size_t size)
{
    (void)unused;
    if (block == NULL)
        return size > 0 ? take(size) : NULL;
    if (size == 0) {
        give_back(block, old_size);
        return NULL;
    }
    if (class_of(size) >= CLASS_COUNT)
        return realloc(block, size);
    void *moved = take(size);
    if (moved != NULL) {
        memcpy(moved, block, size < old_size ? size : old_size);
        give_back(block, old_size);
    }
    return moved;
}

void heap_trim(void)
{
#ifdef __GLIBC__
    mallopt(M_MMAP_THRESHOLD, HEAP_LARGE_BYTES);
    mallopt(M_TRIM_THRESHOLD, HEAP_LARGE_BYTES);
    malloc_trim(0);
#endif
}
