/* What every component has, and what the library does for it. Include <ferry/plugin.h>. */
#ifndef FERRY_COMPONENT_H
#define FERRY_COMPONENT_H

#include <poll.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* ---- Parameters ---- */

enum {
    FERRY_PARAM_TEXT,    /* Any text or, with choices, one of them. */
    FERRY_PARAM_FLAG,    /* True or false, also written as 1 or 0, yes or no, on or off. */
    FERRY_PARAM_INTEGER, /* A whole number. */
    FERRY_PARAM_SIZE     /* A number of bytes, which may end in k, m or g. */
};

/* A parameter that users set with --mca NAME VALUE, the environment or a file. */
struct ferry_param {
    const char *name;         /* In full and in lower case: "btl_mine_eager_limit". */
    const char *default_text; /* As a user would type it. */
    const char *help;         /* One line for ferry-info. */
    const char *choices;      /* For text: NULL, or lower-case words separated by commas. */
    int64_t min, max;         /* For an integer or a size: the least and the most allowed. */
    uint32_t kind;            /* FERRY_PARAM_... */
};

/* A parameter's checked value. The strings are never freed. */
struct ferry_value {
    int64_t number;     /* A flag's, an integer's or a size's value, or the index of a choice. */
    const char *text;
    const char *source; /* Where it was set, for messages, or "default". */
};

/* ---- Processes ---- */

/* This process's number for another process. The ranks of its own job come first, in order, and then
 * the processes of other jobs as it meets them. So only a ferry_process_name may be sent to a peer. */
typedef uint32_t ferry_peer;

/* A process's name, which unlike a ferry_peer means the same to every process. Four bytes of padding
 * follow the rank and may hold anything, so send, hash and compare the two fields, never the struct. */
struct ferry_process_name {
    uint64_t job;
    uint32_t rank;
};

/* Where a process runs. */
struct ferry_placement {
    uint32_t host;       /* Equal for the processes of one host. */
    uint32_t local_rank; /* Its position among those on its host, in rank order. */
    uint32_t local_size; /* How many of its job's processes that host runs. */
};

struct ferry_peer_info {
    struct ferry_process_name name;
    struct ferry_placement placement;
    bool is_local; /* Whether it shares this process's host. */
};

/* ---- The library's services ---- */

struct ferry_buffer;

/* Given to open() and never freed. Any thread may use it. Each function takes the struct itself
 * first, and copies what it is passed. */
struct ferry_host {
    uint32_t size;     /* Of this struct in the running library. Members past it do not exist. */
    ferry_peer me;
    int32_t verbosity; /* The value of <framework>_base_verbose. */
    bool crowded;      /* Whether the ranks on this host outnumber their cores. */
    bool requested;    /* Whether the user asked for this component by name. */
    const void *library; /* Private. */

    /* The value of a parameter that this component declares. */
    struct ferry_value (*param)(const struct ferry_host *, const char *name);
    /* Shows a message if verbosity is at least level. Level 0 is a warning. */
    void (*log)(const struct ferry_host *, int32_t level, const char *message);
    /* Gives the reason for the failure that open() or start() is about to return. */
    void (*refuse)(const struct ferry_host *, const char *reason);
    /* Ends the job and does not return. The library adds the component, the rank and the host. */
    void (*fail)(const struct ferry_host *, const char *message) __attribute__((noreturn));
    /* Ends the library's current or next sleep. For a component's own threads. */
    void (*wake)(const struct ferry_host *);

    /* How many processes are known, this one included. It grows when jobs connect. */
    uint32_t (*peer_count)(const struct ferry_host *);
    struct ferry_peer_info (*peer)(const struct ferry_host *, ferry_peer peer);
    /* The name of the host that runs peer, for messages. It is never freed. */
    const char *(*host_name)(const struct ferry_host *, ferry_peer peer);
    /* Finds the peer that has a name, and says whether there is one. No process sends a frame
     * before its receiver can find it. */
    bool (*find_peer)(const struct ferry_host *, struct ferry_process_name name, ferry_peer *peer);

    /* Sets the address that this component's counterparts will read. Call it in start(), even if
     * the address is empty: it is how they know that the component has started here. Addresses reach
     * only members of the job and of jobs that it connects to, so they may hold keys. */
    void (*publish)(const struct ferry_host *, const uint8_t *address, size_t len);
    /* What this component published in peer, or NULL if it did not start there. Addresses are
     * exchanged after start() has returned. The bytes, which may not be aligned, stay until close().
     * The first call for a peer may ask the launcher. */
    const uint8_t *(*address)(const struct ferry_host *, ferry_peer peer, size_t *len);

    /* The size in the running library of a struct that it allocates, given its name, such as
     * "ferry_access". It is 0 for any other name. Use it through FERRY_HAS. */
    size_t (*size_of)(const struct ferry_host *, const char *name);

    /* Whether the job goes on when a process fails, as under mpirun --with-ft ulfm. */
    bool (*tolerates_failures)(const struct ferry_host *);
    /* Says that peer can no longer be reached. That is fail(), unless the job tolerates failures. Then
     * it returns, the launcher makes sure that the peer is dead, and the library abandons it a little later. */
    void (*lose)(const struct ferry_host *, ferry_peer peer, const char *message);

    /* Whether a buffer that the library gave is in a device's memory. Each call of its layout then takes some
     * microseconds, and a message within the host may go from device to device. */
    bool (*is_on_device)(const struct ferry_host *, const struct ferry_buffer *buffer);

    /* For a transport that has lost peer. True says that it is of another job and has no communicator with
     * this process, so the transport may just forget it. It is then refused if it connects again. */
    bool (*try_forget)(const struct ferry_host *, ferry_peer peer);
};

/* Whether the running library has a member that was added to one of its structs after the first release,
 * as in FERRY_HAS(host, ferry_coll_services, recv_exact). Ask once, in open(). */
#define FERRY_HAS(host, type, member) \
    ((host)->size > offsetof(struct ferry_host, size_of) && (host)->size_of(host, #type) > offsetof(struct type, member))

/* ---- Sleeping ---- */

#define FERRY_SLEEP_CAPACITY 64

/* What ends one sleep of an idle process. Add to it with the two functions below. */
struct ferry_sleep {
    struct pollfd fds[FERRY_SLEEP_CAPACITY];
    uint32_t count;
    uint64_t timeout_ns;
};

/* Wakes after this many nanoseconds at the latest. */
static inline void ferry_sleep_at_most(struct ferry_sleep *sleep, uint64_t timeout_ns) {
    if (timeout_ns < sleep->timeout_ns) sleep->timeout_ns = timeout_ns;
}

/* Wakes when fd is readable. A component with many descriptors passes one epoll descriptor. */
static inline void ferry_sleep_until_readable(struct ferry_sleep *sleep, int fd) {
    struct pollfd entry = {fd, POLLIN, 0};
    if (sleep->count < FERRY_SLEEP_CAPACITY) sleep->fds[sleep->count++] = entry;
    else ferry_sleep_at_most(sleep, 1000000);
}

/* ---- Users' memory ---- */

/* A committed datatype's packing functions. The stream is that type repeated at its extent, and a
 * call may start and end at any byte of it. */
struct ferry_layout {
    const void *plan;
    /* Copies len bytes of the stream, from offset on, to out. */
    void (*pack)(const void *plan, const uint8_t *base, size_t offset, uint8_t *out, size_t len);
    /* Copies len bytes into the stream, from offset on. */
    void (*unpack)(const void *plan, uint8_t *base, size_t offset, const uint8_t *bytes, size_t len);
};

/* The memory of one send or receive, seen as the stream of bytes that it packs into. */
struct ferry_buffer {
    uint8_t *base; /* The first byte or, with a layout, where its displacements count from. */
    size_t len;    /* The length of the stream. */
    const struct ferry_layout *layout; /* NULL if the stream lies in one block. */
};

/* ---- The component ---- */

#define FERRY_MAGIC UINT64_C(0x46657272794d4341)
#define FERRY_ABI_VERSION 1

/* A component's description. It and all that it points to must never change. */
struct ferry_component {
    uint64_t magic; /* FERRY_COMPONENT_HEADER fills in these three. */
    uint32_t abi_version;
    uint32_t size;

    const char *framework; /* Such as "btl". */
    const char *name;      /* Lower-case letters and digits, as in the file's name. */
    const char *aliases;   /* NULL, or other names, separated by commas. */
    const char *about;     /* One line for ferry-info. */
    int32_t priority;      /* The default of <framework>_<name>_priority. The highest wins. */
    uint32_t param_count;
    const struct ferry_param *params;

    /* Returns the state that every slot of the table is given first. It reads parameters and does
     * nothing costly, since the component may never be used. To decline, it calls refuse() and
     * returns NULL, which is an error only if the user asked for the component by name.
     *
     * The library calls a component from one thread at a time, but not always the same thread. */
    void *(*open)(const struct ferry_host *host);
    /* Frees the state. It is called whether or not the component was started. */
    void (*close)(void *state);

    const void *table; /* The framework's struct, such as struct ferry_btl. Only optional slots may be NULL. */
    size_t table_size;
};

/* The first initialisers of a struct ferry_component. */
#define FERRY_COMPONENT_HEADER \
    .magic = FERRY_MAGIC, .abi_version = FERRY_ABI_VERSION, .size = sizeof(struct ferry_component)

/* The one function that a plugin exports: its components for index 0, 1, ..., and then NULL. */
__attribute__((visibility("default"))) const struct ferry_component *ferry_plugin_component(size_t index);

#ifdef __cplusplus
}
#endif

#endif
