/* The coll framework: components that carry out collective operations. Include ferry/plugin.h.
 *
 * Each communicator gets a module from every component that wants it. A call is offered to the
 * modules in order of priority, and the first that does not decline carries it out. Every rank
 * must make the same choice, so never decide by a buffer's address or layout.
 *
 * "Members" are numbered from 0: first the ranks of this process's group, then those of an
 * intercommunicator's remote group. */
#ifndef FERRY_COLL_H
#define FERRY_COLL_H

#include "component.h"
#include "pml.h"

/* The blocks of each kind of call. n is the size of the remote group if there is one, or else of
 * the group. On an intercommunicator a root has only its n blocks, or its result, and the other
 * processes of its group are not given the call. */
enum ferry_coll_kind {
    FERRY_COLL_BARRIER,        /* none */
    FERRY_COLL_BCAST,          /* the buffer is both the one input and the one output */
    FERRY_COLL_GATHER,         /* one input; n outputs of one length at the root */
    FERRY_COLL_GATHERV,        /* the same, but only the root knows the others' lengths */
    FERRY_COLL_SCATTER,        /* the reverse of GATHER */
    FERRY_COLL_SCATTERV,       /* the reverse of GATHERV */
    FERRY_COLL_ALLGATHER,      /* one input; n outputs of one length */
    FERRY_COLL_ALLGATHERV,     /* one input; n outputs */
    FERRY_COLL_ALLTOALL,       /* n inputs of one length; n outputs of one length */
    FERRY_COLL_ALLTOALLV,      /* n inputs; n outputs */
    FERRY_COLL_REDUCE,         /* one input; one output at the root */
    FERRY_COLL_ALLREDUCE,      /* one input; one output */
    FERRY_COLL_REDUCE_SCATTER, /* an input for each rank of this process's group; one output */
    FERRY_COLL_SCAN,           /* one input; one output */
    FERRY_COLL_EXSCAN,         /* one input; one output except at rank 0 */
    FERRY_COLL_NEIGHBOR        /* an input for each destination; an output for each source */
};

enum ferry_coll_form {
    FERRY_COLL_BLOCKING,    /* a communicator has one such call at a time */
    FERRY_COLL_NONBLOCKING, /* started in the same order on every rank */
    FERRY_COLL_PERSISTENT   /* started in any order */
};

enum ferry_coll_answer {
    FERRY_COLL_PENDING,
    FERRY_COLL_DONE,    /* the call is complete once the transfers that were started are */
    FERRY_COLL_DECLINED, /* it goes to the next module, with its buffers as they were */
    FERRY_COLL_PARKED    /* pending, and it need not be advanced until one of its transfers completes */
};

struct ferry_members {
    uint32_t rank, size;
    uint32_t remote_size;  /* 0 on an intracommunicator */
    bool may_share_memory; /* whether the user's choice of transports allows it */
    const uint32_t *peers; /* every member's process; valid only during attach */
};

/* The input or the output of a call. Read it with ferry_block. */
struct ferry_blocks {
    size_t count;
    struct ferry_buffer first;
    ptrdiff_t stride;
    const struct ferry_buffer *list;
    const uint32_t *neighbors; /* in a NEIGHBOR call, the rank at the other end of each block */
};

static inline struct ferry_buffer ferry_block(const struct ferry_blocks *blocks, size_t index) {
    if (blocks->list) return blocks->list[index];
    struct ferry_buffer block = blocks->first;
    block.base = (uint8_t *)((uintptr_t)block.base + (uintptr_t)blocks->stride * index);
    return block;
}

/* What the user asked for. */
struct ferry_coll_description {
    uint32_t kind, form;
    uint32_t rank, size, remote_size;
    uint32_t root; /* a member */
    bool in_place; /* input and output overlap */
    bool commutative;
    size_t element; /* the packed bytes of one element of a reduction */
    /* What `combine` does, if the operation is predefined, or else null. */
    void (*kernel)(uint8_t *out, const uint8_t *left, const uint8_t *right, size_t len);
    struct ferry_blocks input, output;
};

/* One call. It stays valid and in place until the call ends. */
struct ferry_coll_call {
    struct ferry_coll_description what;
    const struct ferry_coll_services *services;
    const void *library;
};

/* The ticket that stands for every transfer started so far. */
#define FERRY_COLL_ALL UINT64_MAX

/* What a module keeps from one start of a persistent call to the next. It starts as nulls. The library calls
 * `release`, if that is set, when the request goes and before it detaches the module. */
struct ferry_coll_kept {
    void *value;
    void (*release)(void *value);
};

/* What a module may ask of the library during `advance`. */
struct ferry_coll_services {
    size_t size;
    /* Start a transfer and return its ticket. Between two members, a call's transfers match in order. */
    uint64_t (*send)(const struct ferry_coll_call *call, uint32_t to, const struct ferry_buffer *data);
    uint64_t (*recv)(const struct ferry_coll_call *call, uint32_t from, const struct ferry_buffer *data);
    /* Whether a transfer is complete. */
    bool (*test)(const struct ferry_coll_call *call, uint64_t ticket);
    void (*copy)(const struct ferry_coll_call *call, const struct ferry_buffer *to, const struct ferry_buffer *from);
    /* out = left op right, on packed elements; out may be either operand. After false, answer
     * FERRY_COLL_PENDING at once: the result is there by the next `advance`. */
    bool (*combine)(const struct ferry_coll_call *call, uint8_t *out, const uint8_t *left, const uint8_t *right,
                    size_t len);
    /* Memory, aligned to 64 bytes, that the library frees when the call ends. Never null. */
    void *(*allocate)(const struct ferry_coll_call *call, size_t len);
    /* Makes the call fail with MPI_ERR_TRUNCATE when it ends. */
    void (*mismatch)(const struct ferry_coll_call *call);
    /* Says that the call got further by other means than transfers, so the process is not idle. */
    void (*advanced)(const struct ferry_coll_call *call);
    /* As `recv`, but a message that is too short is a mismatch too, and not only one that is too long. */
    uint64_t (*recv_exact)(const struct ferry_coll_call *call, uint32_t from, const struct ferry_buffer *data);
    /* Whether there has been a mismatch. A few seconds after one, the library cancels what the call waits for. */
    bool (*has_mismatch)(const struct ferry_coll_call *call);
    /* Makes the next FERRY_COLL_PENDING count as parked. The waker, unless it is null, has the call advanced
     * again. It is never freed, and may be used while any call is being advanced. */
    const struct ferry_waker *(*park)(const struct ferry_coll_call *call);
    /* This module's place in a persistent call. `arm` may ask for it too. */
    struct ferry_coll_kept *(*kept)(const struct ferry_coll_call *call);
};

/* The table of a coll component. No slot blocks. */
struct ferry_coll {
    /* A bit (1 << kind) for each kind of call that the user's parameters force on this component. */
    uint64_t (*forced)(void *self);
    /* Returns a module for a communicator, or null. It cannot communicate. */
    void *(*attach)(void *self, const struct ferry_members *members);
    void (*detach)(void *module);
    /* Called until it answers done or declined. *state is null at first, and is the module's own. */
    enum ferry_coll_answer (*advance)(void *module, const struct ferry_coll_call *call, void **state);
    /* Prepares to sleep while a call is pending, or returns false if it could go on already.
     * A module that waits only for its transfers returns true. */
    bool (*arm)(void *module, const struct ferry_coll_call *call, struct ferry_sleep *sleep);

    /* Optional. Frees the state of a pending call that will not be advanced again, because a member has failed
     * or the communicator is revoked. No process may touch the call's buffers afterwards, and the module gets
     * no new call. A job that tolerates failures passes over a component that lacks this. */
    void (*abandon)(void *module, const struct ferry_coll_call *call, void *state);
};

#endif
