/* One-sided communication, framework "osc". Include <ferry/plugin.h>.
 *
 * The library checks arguments, ranges and epochs, and builds fences and MPI_Win_post epochs from
 * flushes and signals. A component only moves data, flushes and locks. It may carry the signals too,
 * which are otherwise the library's own messages. A new window goes to the best component that every
 * rank can both attach and join. No call blocks.
 */
#ifndef FERRY_OSC_H
#define FERRY_OSC_H

#include "pml.h"

#ifdef __cplusplus
extern "C" {
#endif

#define FERRY_EVERY_RANK UINT32_MAX

enum {
    FERRY_FLAVOR_CREATE = 311, /* From the program's memory. */
    FERRY_FLAVOR_ALLOCATE,     /* From memory that the component allocates. */
    FERRY_FLAVOR_DYNAMIC,      /* From what the program attaches later. Offsets are addresses. */
    FERRY_FLAVOR_SHARED        /* From memory that the component allocates and every rank maps. */
};

/* One rank's part of a window. */
struct ferry_extent {
    size_t size;
    ptrdiff_t unit;
};

struct ferry_window_shape {
    uint32_t flavor;
    uint32_t rank;
    uint32_t size;
    bool may_share_memory; /* Whether the user's choice of transports allows shared memory. */
    bool adjacent;         /* Whether each rank's memory must start where the last one's ends. */
    size_t alignment;      /* Of each rank's allocated memory, or the first's if adjacent. Alike on all. */
    uint8_t *base;         /* The program's memory, for FERRY_FLAVOR_CREATE. */
    const ferry_peer *peers;            /* By rank. */
    const struct ferry_extent *extents; /* By rank. */
    uint64_t context;                   /* For this window's messages. */
};

enum {
    FERRY_UPDATE_KEEP,    /* There is no operand. */
    FERRY_UPDATE_REPLACE, /* Store the operand. */
    FERRY_UPDATE_COMBINE, /* kernel(target, operand, target, len). */
    FERRY_UPDATE_SWAP     /* The operand is one element to store, then one that the target must equal. */
};

/* An operation on one predefined type. */
struct ferry_update {
    uint32_t action;
    uint32_t size; /* Of one packed element. */
    void (*kernel)(uint8_t *out, const uint8_t *left, const uint8_t *right, size_t len);
    /* Its name in every process: the standard ABI's value of the MPI_Op in the high half, which is 0 for
     * FERRY_UPDATE_SWAP, and that of the MPI_Datatype in the low half. */
    uint64_t code;
};

enum { FERRY_ACCESS_PUT, FERRY_ACCESS_GET, FERRY_ACCESS_UPDATE };

/* An operation. It moves at least one byte, and unless the window is dynamic, all are inside. */
struct ferry_access {
    uint32_t kind;
    uint32_t rank;
    ptrdiff_t offset;                  /* The base of the target's buffer, from the start of its memory. */
    size_t len;                        /* Of the target's stream. */
    const struct ferry_layout *layout; /* How that lies in memory, or NULL. */
    const uint8_t *map;                /* The same as bytes for reach(). */
    size_t map_len;
    /* A put's len bytes, or an update's operand, which may be shorter. It is valid until the operation
     * is done, but for FERRY_UPDATE_SWAP only during the call. */
    struct ferry_buffer source;
    struct ferry_buffer sink; /* For the len bytes that the target had, or empty. Valid until it is done. */
    struct ferry_update update;
    /* Whether that is a sum of integers, which processors and adapters have an instruction for. A library
     * that has this member keeps `layout` and `map` until the operation is done, and any other during the call. */
    bool adds_integers;
};

/* A module's modex entry: what it tells the other ranks' modules, such as an address and a key. */
struct ferry_card {
    uint8_t bytes[32];
};

/* What the library does for a window. The first argument is the window's `library`. */
struct ferry_window_services {
    size_t size; /* Of this table. */
    /* As in struct ferry_pml. claim() is a probe that claims. */
    void (*send)(const void *library, struct ferry_operation *operation);
    void (*recv)(const void *library, struct ferry_operation *operation);
    bool (*claim)(const void *library, const struct ferry_envelope *pattern, struct ferry_found *found);
    void (*recv_claimed)(const void *library, uint64_t claim, struct ferry_operation *operation);
    /* Finds the update that has a code. */
    bool (*update)(const void *library, uint64_t code, struct ferry_update *update);
    /* Finds what an access to this rank names, if all of it is in the window. The buffer's layout is
     * valid until the hold is released. */
    bool (*reach)(const void *library, ptrdiff_t offset, size_t len, const uint8_t *map, size_t map_len,
                  struct ferry_buffer *buffer, const void **hold);
    /* Reports that an operation of this rank's was outside the memory that `rank` has attached. */
    void (*strayed)(const void *library, uint32_t rank);
    void (*release)(const void *hold);
    /* Says that the component has served something, or has new work. progress() is then called often for a
     * while, even if it has returned false. This needs FERRY_OSC_WAKES, and is only for the library's own calls. */
    void (*wake)(const void *library);
    /* Finds where the host's other processes can map some of this one's memory, which is so for most of
     * what MPI_Alloc_mem gives. The segment is a handle of the crate ferry-sys. */
    bool (*locate)(const void *library, uintptr_t address, size_t len, struct ferry_card *segment, uint64_t *offset);
    /* Finds the best started transport that has abilities and may be used for every other rank. Only its slots from
     * abilities() to post() may be called, and only in the library's own calls. Ranks may differ, so compare the name. */
    bool (*transport)(const void *library, struct ferry_transport *transport, const char **name);
};

/* It may be copied, and what it points to is valid until the module is detached. */
struct ferry_window {
    struct ferry_window_shape shape;
    uint64_t common_context; /* All of this component's windows share it. */
    const struct ferry_window_services *services;
    const void *library;
};

/* Call the host's refuse() before any answer but the first. */
enum ferry_osc_answer { FERRY_OSC_YES, FERRY_OSC_UNSUITABLE, FERRY_OSC_NO_MEMORY };

enum ferry_step {
    FERRY_STEP_OPEN,             /* Every rank has joined. This comes first. */
    FERRY_STEP_FLUSH_LOCAL,      /* Finish with the buffers of earlier operations. */
    FERRY_STEP_FLUSH,            /* Complete earlier operations at the target too. */
    FERRY_STEP_LOCK_SHARED,      /* Of every rank's, those whose memory is not reached may be left for later. */
    FERRY_STEP_LOCK_EXCLUSIVE,   /* Always of one rank. */
    FERRY_STEP_UNLOCK_SHARED,    /* Flush, and give up the lock. */
    FERRY_STEP_UNLOCK_EXCLUSIVE, /* Likewise. */
    FERRY_STEP_CLOSE             /* Every rank has ended its epochs. This comes last. */
};

/* What a module says of itself. Those of a window say the same, but for the first. */
enum {
    /* Other ranks' passive epochs end only if this rank's progress() is called. While the program
     * computes, a thread of the library's does that. */
    FERRY_OSC_NEEDS_SERVING = 1,
    /* The component calls wake(). While it does not, progress() is called only now and then, and before
     * each sleep. */
    FERRY_OSC_WAKES = 2,
    /* Fences are to be built from FERRY_SIGNAL_FENCE, and not from the communicator's barrier. */
    FERRY_OSC_FENCES = 4,
    /* FERRY_SIGNAL_COMPLETE arrives only when earlier operations are complete there, so it needs no flush. */
    FERRY_OSC_ORDERS_COMPLETE = 8,
    /* Where a rank's memory() is mapped, the processor's fence completes stores to it and operations that
     * are done. So the library may leave out a flush. */
    FERRY_OSC_COHERENT = 16,
    /* FERRY_SIGNAL_FENCE arrives only when earlier operations are complete there, and holds back later ones until
     * that rank has taken one from every other. So a fence is one such signal to each rank, with no flush. */
    FERRY_OSC_ORDERS_FENCES = 32
};

/* What one rank tells another to open or close an active epoch. Each is counted for each pair of ranks,
 * and at most two are on their way. */
enum ferry_signal {
    FERRY_SIGNAL_POST,     /* From a target's MPI_Win_post to an origin. */
    FERRY_SIGNAL_COMPLETE, /* From an origin's MPI_Win_complete to a target. */
    FERRY_SIGNAL_FENCE     /* One step of a barrier. */
};

enum ferry_notice {
    FERRY_NOTICE_BY_MESSAGE, /* The signal is, or will be, a message of the library's. */
    FERRY_NOTICE_PENDING,
    FERRY_NOTICE_CAME /* And it is now taken. */
};

/* A ticket is a module's own name for something that it has started, or 0 if that is done already. */
struct ferry_osc {
    /* Offers it a window. This is local. The other ranks are given the card. */
    enum ferry_osc_answer (*attach)(void *state, const struct ferry_window *window, void **module,
                                    struct ferry_card *card);
    /* Serves other ranks' operations. From when it is given a window, this is called whenever the
     * library makes progress, until it returns false. */
    bool (*progress)(void *state);
    /* Gets ready, given every rank's card. If the flavour says so, it allocates the memory. */
    enum ferry_osc_answer (*join)(void *state, void *module, const struct ferry_card *cards, uint32_t count);
    /* Where loads and stores reach a rank's memory, or NULL. Unless it is empty, this rank's own is always
     * reached, and so is every rank's in a shared window. The library may carry out puts and gets there. */
    uint8_t *(*memory)(void *state, void *module, uint32_t rank);
    /* Starts an operation, which is done when its source and sink are no longer needed. Updates from one
     * origin are applied in order, and each element's is atomic. */
    uint64_t (*access)(void *state, void *module, const struct ferry_access *access);
    /* Starts a step, for one rank or FERRY_EVERY_RANK. */
    uint64_t (*synchronize)(void *state, void *module, enum ferry_step step, uint32_t rank);
    /* Whether what was started for `rank` is done. A ticket may be tested again after that, unless it is
     * a lock's, and an operation's may never be tested. A lock is polled. For anything else that no
     * message ends, call the host's wake() or shorten sleeps. */
    bool (*test)(void *state, void *module, uint64_t ticket, uint32_t rank);
    void (*detach)(void *state, void *module);

    /* The rest are optional. */

    /* Shortens a sleep, if progress() is waiting for something that no message will end. */
    void (*arm)(void *state, struct ferry_sleep *sleep);
    /* Asked once FERRY_STEP_OPEN is done. Without it, a window needs serving if progress() returns true. */
    uint32_t (*features)(void *state, void *module);
    /* Carries a signal to `rank`, or returns false if the library is to send it. */
    bool (*notify)(void *state, void *module, enum ferry_signal signal, uint32_t rank);
    /* Looks for the next signal from `rank`. If the caller sleeps until it comes, the answer may be
     * FERRY_NOTICE_PENDING only if a message will bring it. */
    enum ferry_notice (*notified)(void *state, void *module, enum ferry_signal signal, uint32_t rank, bool sleeps);
    /* Hears that `len` bytes have been attached to a dynamic window, or with a `len` of 0, detached. */
    void (*expose)(void *state, void *module, uintptr_t address, size_t len);
    /* Lends what the other ranks need beyond the card, such as an adapter's keys. It may have any length. */
    struct ferry_key (*key)(void *state, void *module);
    /* Hears what key() gave at `rank`, unless that was empty at every rank. This comes before join(). */
    void (*learn)(void *state, void *module, uint32_t rank, const uint8_t *key, size_t len);
    /* Whether it has abandon(). A job that tolerates failures passes over the other components. */
    bool (*survives)(void *state);
    /* Drops all that a module has started and stops serving, because a rank has failed or the window is revoked.
     * That may be at any time after attach(). The window's own context has been closed, and messages may have
     * failed before this is called.
     *
     * It is polled until it returns true. From then on no process touches the buffers of its operations, or
     * memory that is the program's own. Only memory() and expose() are called before detach(), and other ranks
     * may go on sending for a while even after that. */
    bool (*abandon)(void *state, void *module);
};

#ifdef __cplusplus
}
#endif

#endif
