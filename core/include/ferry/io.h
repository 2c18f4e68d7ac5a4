/* The io framework: reads and writes ranges of bytes in files. A component serves one process and
 * knows nothing of the others. Views, file pointers and collective access are the library's.
 *
 * Every function that returns an int returns 0, or an errno, from which MPI's error class follows.
 * A file's name is any bytes. */
#ifndef FERRY_IO_H
#define FERRY_IO_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct ferry_file_options {
    bool read;
    bool write;
    bool create;          /* The file is made if it is missing. */
    bool exclusive;       /* With `create`: it must be missing. */
    uint32_t permissions; /* A new file's, before the umask. */
};

enum { FERRY_LOCK_RELEASED, FERRY_LOCK_SHARED, FERRY_LOCK_EXCLUSIVE };

/* How far a file's locks can be trusted. */
enum {
    FERRY_LOCKS_GLOBAL,   /* They keep out the processes of every host, or else fail. */
    FERRY_LOCKS_DOUBTFUL, /* They may keep out only this host's. */
    FERRY_LOCKS_VITAL     /* The same, and without them a write may undo another host's write to other bytes. */
};

/* Evenly spaced pieces of a file, of which there is at least one and none is empty. */
struct ferry_pieces {
    uint32_t offset; /* Of the first, from the call's origin. */
    uint32_t len, count, stride;
};

/* An open file. Its functions are given `state`. Several threads may call them at once, and they may block. */
struct ferry_file {
    void *state;
    /* Sets `filled` to how much it read, which is less than `len` only at the file's end. */
    int (*read)(void *state, uint64_t offset, void *out, size_t len, size_t *filled);
    /* Writes all of the bytes, and changes no other byte. */
    int (*write)(void *state, uint64_t offset, const void *bytes, size_t len);
    int (*size)(void *state, uint64_t *size);
    /* Cuts or extends the file. */
    int (*resize)(void *state, uint64_t size);
    /* Reserves storage for the first `size` bytes, extending the file if it is shorter. `size` is not 0. */
    int (*allocate)(void *state, uint64_t size);
    /* Returns once this process's changes are on the storage device. */
    int (*sync)(void *state);
    /* Waits for a lock on a range that is not empty, against all who have opened the file, or gives it
     * up. The library holds one range at a time. */
    int (*lock)(void *state, uint64_t offset, uint64_t len, uint32_t lock);
    /* Frees `state` even if it fails. Then deletes the file, if it is to be `removed`. */
    int (*close)(void *state, bool removed);
};

/* The table of a component whose framework is "io". Each name goes to the component of the highest
 * priority that serves it. */
struct ferry_io {
    /* Whether the file of this name, which need not exist, is one of its own. */
    bool (*serves)(void *state, const char *name);
    /* Fills in `file`. In a collective call, only the first process is asked to create the file. */
    int (*open)(void *state, const char *name, const struct ferry_file_options *options, struct ferry_file *file);
    int (*remove)(void *state, const char *name);

    /* The rest may be NULL. Each is given the `state` of an open file, and is called as that file's functions are. */

    /* Makes later reads show what other processes have synchronised by now. */
    int (*refresh)(void *file);
    /* Returns a FERRY_LOCKS_ constant. NULL stands for FERRY_LOCKS_GLOBAL. */
    uint32_t (*locks)(void *file);
    /* Sets whether another process is seen to hold a lock on a range that is not empty. It does not wait.
     * The library tests locks with it when any process's are not FERRY_LOCKS_GLOBAL. */
    int (*is_locked)(void *file, uint64_t offset, uint64_t len, bool *locked);
    /* Writes the `len` bytes to ascending pieces, and changes no other byte. NULL stands for a `write` of each. */
    int (*write_pieces)(void *file, uint64_t origin, const struct ferry_pieces *pieces, size_t count,
                        const void *bytes, size_t len);
    /* Tries to fill `out` from such pieces, and says whether it has. If not, for whatever reason, the library reads
     * them together with their gaps. */
    bool (*read_pieces)(void *file, uint64_t origin, const struct ferry_pieces *pieces, size_t count, void *out,
                        size_t len);
    /* Whether reading again what any process of this host has read is only a copy from memory. Ranks then read
     * for themselves, and in small windows. NULL stands for false. */
    bool (*is_cached)(void *file);
};

#endif
