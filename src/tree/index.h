/* Reads git's index file, versions 2 to 4 (see gitformat-index). The bytes are not trusted. */
#ifndef TREE_INDEX_H
#define TREE_INDEX_H

#include "base/buffer.h"
#include "base/error.h"
#include "tree/folder.h"

#include <stdio.h>

enum {
    OBJECT_ID_SHA1 = 20,
    OBJECT_ID_SHA256 = 32,
    OBJECT_ID_MAX = OBJECT_ID_SHA256
};

struct index_entry {
    int64_t ctime_ns;
    int64_t mtime_ns;
    uint32_t inode;
    uint32_t mode;
    uint32_t size;
    uint32_t flags; /* the stage, and bits such as assume-unchanged and intent-to-add */
    size_t path_offset;
    unsigned char id[OBJECT_ID_MAX];
};

/* Set `id_size` and `mtime_ns`, and zero the rest, before parsing. */
struct git_index {
    size_t id_size;
    int64_t mtime_ns;
    struct index_entry *entries;
    size_t count;
    struct buffer paths;
    bool is_split;
    unsigned char shared_id[OBJECT_ID_MAX];
};

/* Reads the file's next `length` bytes, without ever holding them all. */
bool git_index_read(struct git_index *index, FILE *file, size_t length, struct error *error);
bool git_index_parse(struct git_index *index, const char *bytes, size_t length,
                     struct error *error);
void git_index_free(struct git_index *index);

const char *git_index_path(const struct git_index *index, size_t position);

/* The first position whose path is not less than `path`; `count` if there is none. */
size_t git_index_seek(const struct git_index *index, const char *path);

/* Appends the records, other than folders, that may differ from what git recorded for them.
 * `prefix` is where the listed folder lies in the repository: "" or "src/". */
void git_index_unconfirmed(const struct git_index *index, const char *prefix, const char *listing,
                           size_t length, struct buffer *unconfirmed);

#endif
