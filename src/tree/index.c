#include "tree/index.h"

#include "base/memory.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

enum {
    HEADER_SIZE = 12,
    STATUS_SIZE = 40,
    EXTENSION_HEADER_SIZE = 8,
    FLAG_EXTENDED = 0x4000,
    FLAGS_STAGE = 0x3000,
    FLAGS_NAME_LENGTH = 0x0fff,
    /* Version 4 shares the beginnings of paths, so a small file could unfold without end. */
    MAX_PATHS_BYTES = 1 << 29,
};

struct reader {
    FILE *file;
    size_t left;
};

static bool take(struct reader *reader, unsigned char *bytes, size_t length)
{
    if (length > reader->left)
        return false;
    reader->left -= length;
    return fread(bytes, 1, length, reader->file) == length;
}

/* EOF at the end. */
static int take_byte(struct reader *reader)
{
    if (reader->left == 0)
        return EOF;
    reader->left--;
    return getc_unlocked(reader->file);
}

static bool skip(struct reader *reader, size_t length)
{
    while (length > 0 && take_byte(reader) != EOF)
        length--;
    return length == 0;
}

static uint32_t big_endian(const unsigned char *bytes, size_t length)
{
    uint32_t value = 0;
    for (size_t index = 0; index < length; index++)
        value = value << 8 | bytes[index];
    return value;
}

static int64_t read_time_ns(const unsigned char *bytes)
{
    return (int64_t)big_endian(bytes, 4) * 1000000000 + big_endian(bytes + 4, 4);
}

static bool read_varint(struct reader *reader, size_t *value)
{
    *value = 0;
    for (int byte; *value < MAX_PATHS_BYTES && (byte = take_byte(reader)) != EOF;) {
        *value = *value << 7 | (byte & 0x7f);
        if (byte < 0x80)
            return true;
        ++*value;
    }
    return false;
}

/* A version 4 path begins with the one before it, less a number of bytes. */
static bool repeat_previous_path(struct git_index *index, struct reader *reader)
{
    size_t offset = index->count > 0 ? index->entries[index->count - 1].path_offset : 0;
    size_t length = index->count > 0 ? index->paths.length - offset - 1 : 0;
    size_t dropped;
    if (!read_varint(reader, &dropped) || dropped > length)
        return false;
    if (length > dropped) {
        char *room = buffer_reserve(&index->paths, length - dropped);
        memcpy(room, index->paths.data + offset, length - dropped);
        index->paths.length += length - dropped;
    }
    return true;
}

/* Appends the bytes up to a NUL, and that too. */
static bool read_name(struct reader *reader, struct buffer *paths)
{
    for (int byte; (byte = take_byte(reader)) != EOF;) {
        buffer_append(paths, &(char){(char)byte}, 1);
        if (byte == '\0')
            return true;
    }
    return false;
}

static bool read_entry(struct git_index *index, struct reader *reader, uint32_t version)
{
    size_t left_before = reader->left;
    unsigned char fields[STATUS_SIZE + OBJECT_ID_MAX + 2];
    if (!take(reader, fields, STATUS_SIZE + index->id_size + 2) ||
        index->paths.length > MAX_PATHS_BYTES)
        return false;
    struct index_entry *entry = &index->entries[index->count];
    uint32_t flags = big_endian(fields + STATUS_SIZE + index->id_size, 2);
    *entry = (struct index_entry){
        .ctime_ns = read_time_ns(fields),
        .mtime_ns = read_time_ns(fields + 8),
        .inode = big_endian(fields + 20, 4),
        .mode = big_endian(fields + 24, 4),
        .size = big_endian(fields + 36, 4),
        .flags = flags & ~(uint32_t)(FLAGS_NAME_LENGTH | FLAG_EXTENDED),
        .path_offset = index->paths.length,
    };
    memcpy(entry->id, fields + STATUS_SIZE, index->id_size);

    if (flags & FLAG_EXTENDED) {
        unsigned char more[2];
        if (!take(reader, more, sizeof more))
            return false;
        entry->flags |= big_endian(more, 2) << 16;
    }
    if (version == 4 && !repeat_previous_path(index, reader))
        return false;
    if (!read_name(reader, &index->paths))
        return false;
    index->count++;

    size_t padding = version == 4 ? 0 : (8 - (left_before - reader->left) % 8) % 8;
    return skip(reader, padding);
}

static bool read_extension(struct git_index *index, struct reader *reader)
{
    unsigned char header[EXTENSION_HEADER_SIZE];
    if (!take(reader, header, sizeof header))
        return false;
    size_t size = big_endian(header + 4, 4);
    if (memcmp(header, "link", 4) != 0 || size < index->id_size)
        return skip(reader, size);
    index->is_split = true;
    return take(reader, index->shared_id, index->id_size) && skip(reader, size - index->id_size);
}

bool git_index_read(struct git_index *index, FILE *file, size_t length, struct error *error)
{
    struct reader reader = {.file = file, .left = length};
    unsigned char header[HEADER_SIZE];
    if (!take(&reader, header, sizeof header) || memcmp(header, "DIRC", 4) != 0)
        return fail(error, "it is not a git index");
    uint32_t version = big_endian(header + 4, 4);
    if (version < 2 || version > 4)
        return fail(error, "its version, %u, is unknown", version);
    size_t count = big_endian(header + 8, 4);

    bool intact = count <= reader.left / (STATUS_SIZE + index->id_size);
    if (intact)
        index->entries = allocate((count + 1) * sizeof *index->entries);
    while (intact && index->count < count)
        intact = read_entry(index, &reader, version);
    /* What remains after the extensions is the file's checksum. */
    while (intact && reader.left > index->id_size)
        intact = read_extension(index, &reader);
    return (intact && skip(&reader, index->id_size)) || fail(error, "it is damaged");
}

bool git_index_parse(struct git_index *index, const char *bytes, size_t length, struct error *error)
{
    if (length == 0)
        return fail(error, "it is not a git index");
    FILE *file = must(fmemopen((char *)bytes, length, "r"));
    bool is_intact = git_index_read(index, file, length, error);
    fclose(file);
    return is_intact;
}

void git_index_free(struct git_index *index)
{
    free(index->entries);
    buffer_free(&index->paths);
    *index = (struct git_index){0};
}

const char *git_index_path(const struct git_index *index, size_t position)
{
    return position < index->count ? index->paths.data + index->entries[position].path_offset : "";
}

size_t git_index_seek(const struct git_index *index, const char *path)
{
    size_t low = 0;
    for (size_t high = index->count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (strcmp(git_index_path(index, middle), path) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* Stricter than git: to the nanosecond, and whatever the flags and the configuration say. A file
 * as young as the index may have been written again within the same tick, and git marks such
 * entries with a size of zero. */
static bool confirms(const struct git_index *index, const struct index_entry *entry,
                     const struct stamp *stamp)
{
    return S_ISREG(stamp->mode) && S_ISREG(entry->mode) && (entry->flags & FLAGS_STAGE) == 0 &&
           entry->size > 0 && entry->size == stamp->size &&
           entry->inode == (uint32_t)stamp->inode && entry->mtime_ns == stamp->mtime_ns &&
           entry->ctime_ns == stamp->ctime_ns && entry->ctime_ns < index->mtime_ns;
}

void git_index_unconfirmed(const struct git_index *index, const char *prefix, const char *listing,
                           size_t length, struct buffer *unconfirmed)
{
    struct buffer path = {0};
    size_t prefix_length = strlen(prefix);
    size_t position = 0;
    struct record record;
    for (const char *cursor = listing; listing_next(&cursor, listing + length, &record);) {
        if (S_ISDIR(record.stamp.mode))
            continue;
        path.length = 0;
        buffer_append(&path, prefix, prefix_length);
        buffer_append(&path, record.name, strlen(record.name) + 1);

        /* Both are sorted, so the entry after the last one is most often the right one. */
        bool found = strcmp(git_index_path(index, ++position), path.data) == 0;
        if (!found) {
            position = git_index_seek(index, path.data);
            found = strcmp(git_index_path(index, position), path.data) == 0;
        }
        if (!found || position >= index->count ||
            !confirms(index, &index->entries[position], &record.stamp))
            buffer_append(unconfirmed, record.start, record.length);
    }
    buffer_free(&path);
}
