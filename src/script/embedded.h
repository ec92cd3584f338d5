/* The built-in scripts, as bytecode. scripts/cmake/embed.lua writes the table. */
#ifndef SCRIPT_EMBEDDED_H
#define SCRIPT_EMBEDDED_H

#include <stddef.h>

struct embedded_module {
    const char *name;
    size_t length;
    size_t offset; /* in embedded_bytes */
};

/* Sorted by name. */
extern const struct embedded_module embedded_modules[];
extern const size_t embedded_module_count;

extern const char embedded_bytes[];

#endif
