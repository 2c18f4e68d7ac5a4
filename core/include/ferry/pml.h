/* The point-to-point messaging layer, framework "pml". Include <ferry/plugin.h>.
 *
 * It matches messages with receives, and moves them over Ferry's transports or by its own means.
 * Everything else in MPI is built on these calls. Every process of a job uses the same layer.
 * No call blocks.
 */
#ifndef FERRY_PML_H
#define FERRY_PML_H

#include "btl.h"

#ifdef __cplusplus
extern "C" {
#endif

#define FERRY_ANY_SOURCE (-1)
#define FERRY_ANY_TAG (-2)

/* What a message is matched by. */
struct ferry_envelope {
    uint64_t context; /* Messages match only within one context, which may be any number. */
    int32_t source;   /* The sender's rank in that context. A receive may give FERRY_ANY_SOURCE. */
    int32_t tag;      /* Not negative. A receive may give FERRY_ANY_TAG. */
    ferry_peer peer;  /* The other process. It means nothing with FERRY_ANY_SOURCE. */
};

/* The part of an envelope that fits in one register. */
struct ferry_sender {
    int32_t source;
    int32_t tag;
};

/* What was received. */
struct ferry_outcome {
    int32_t source;
    int32_t tag;
    size_t len; /* Of the whole message, even if it was truncated. */
};

enum {
    FERRY_MODE_BLOCKING,    /* The caller waits for the send next. */
    FERRY_MODE_NONBLOCKING, /* The caller may start more before it waits. */
    FERRY_MODE_SYNCHRONOUS  /* The send completes only once it is matched. */
};

enum {
    FERRY_STATE_PENDING,   /* The messaging layer still holds it. */
    FERRY_STATE_DONE,      /* The message was sent or received. */
    FERRY_STATE_TRUNCATED, /* The message was longer than the buffer, which holds its start. */
    FERRY_STATE_CANCELLED, /* It was cancelled and had no effect. */
    FERRY_STATE_FAILED     /* Its peer has failed or its context is closed. Nothing touches its buffer any more. */
};

/* Whoever is to be told that an operation is complete. */
struct ferry_waker {
    void (*wake)(const struct ferry_waker *waker);
};

/* The bits of ferry_operation.fields. Others may be set. */
#define FERRY_OPERATION_WAKER 1
#define FERRY_OPERATION_DIRECT 2 /* The buffer's layout is the start of a struct ferry_direct. */

enum { FERRY_FETCH_PENDING, FERRY_FETCH_DONE, FERRY_FETCH_FAILED };

/* A buffer in device memory, which the library may be able to copy straight from one process to another. A layer
 * that ignores this packs and unpacks the buffer like any other that has a layout. */
struct ferry_direct {
    struct ferry_layout layout;
    /* A send's: a few hundred bytes at most, for its receiver's fetch(). They hold until the send is complete. */
    const uint8_t *offer;
    size_t offer_len;
    /* A receive's: starts copying the first len bytes of the message that peer has offered, and says whether it
     * could. The plan is the layout's. */
    bool (*fetch)(const void *plan, ferry_peer peer, const uint8_t *offer, size_t offer_len, size_t len);
    /* FERRY_FETCH_..., asked whenever there is progress. After a failure the data must come in frames. */
    uint32_t (*fetched)(const void *plan);
};

/* A send or a receive, in the library's memory. It comes pending, and it and its buffer stay valid
 * until the layer completes it. The layer does that inside one of its slots, by writing a receive's
 * outcome and calling ferry_complete(), and never touches it afterwards. */
struct ferry_operation {
    struct ferry_envelope envelope;
    struct ferry_buffer buffer;
    struct ferry_outcome outcome;
    uint64_t note;  /* The layer's own, for finding the operation when it is cancelled. */
    uint16_t state; /* FERRY_STATE_... */
    uint16_t mode;  /* FERRY_MODE_..., for a send. */
    uint32_t fields; /* A bit for each of the fields below that is there. */
    const struct ferry_waker *waker;
};

/* Sets the final state, and tells whoever waits for that. */
static inline void ferry_complete(struct ferry_operation *operation, uint16_t state) {
    operation->state = state;
    if (operation->fields & FERRY_OPERATION_WAKER) operation->waker->wake(operation->waker);
}

/* A message that has arrived and has no receive yet. */
struct ferry_found {
    struct ferry_outcome outcome;
    uint64_t claim; /* The layer's own name for it, if it was claimed. */
};

/* A started transport. The layer may call any slot but start(). */
struct ferry_transport {
    void *state;
    const struct ferry_btl *table;
};

/* The transports that the user's parameters select. It stays valid until the layer is closed. */
struct ferry_transports {
    const void *state;
    /* Starts the best transport for each known peer. A peer that none reaches ends the job. */
    void (*start)(const void *state);
    /* Gives the next started transport that was not given before, and says whether there is one.
     * They are numbered from 0, in this order. */
    bool (*next)(const void *state, struct ferry_transport *transport);
    /* The number of the transport for peer, once addresses have been exchanged. If the two sides
     * have none in common, this ends the job. It calls no transport, so an inbox may call it. */
    size_t (*route)(const void *state, ferry_peer peer);
};

struct ferry_pml {
    /* Gets ready to reach every known peer, and calls the host's publish(); or calls refuse() and
     * returns false. It is called again whenever more peers become known. */
    bool (*start)(void *state, const struct ferry_transports *transports);
    /* Starts a send. Messages to one peer are matched in the order of these calls. */
    void (*send)(void *state, struct ferry_operation *operation);
    /* Posts a receive. */
    void (*recv)(void *state, struct ferry_operation *operation);
    /* Finds the message that a receive for pattern would take now, and says whether there is one.
     * With claim, that message is taken out of matching and kept for recv_claimed(). */
    bool (*probe)(void *state, const struct ferry_envelope *pattern, bool claim, struct ferry_found *found);
    /* Receives a claimed message. */
    void (*recv_claimed)(void *state, uint64_t claim, struct ferry_operation *operation);
    /* Tries to cancel a pending operation. Either way, it then completes as usual. */
    void (*cancel)(void *state, struct ferry_operation *operation);
    /* Moves messages, and says whether anything happened. */
    bool (*progress)(void *state);
    /* Prepares to sleep, or returns false if progress() has work to do already. */
    bool (*arm)(void *state, struct ferry_sleep *sleep);
    /* Whether everything that was sent has left. At shutdown it is asked between calls to progress(). */
    bool (*finish)(void *state);

    /* The slots from here on may be null. */

    /* Whether the layer completes every operation with ferry_complete(). If it only writes the state,
     * the library polls each pending nonblocking collective and file call whenever it makes progress. */
    bool (*wakes)(void *state);
    /* Sends a contiguous message in standard mode, if that can be complete there and then, so that it needs
     * no operation. Otherwise it does nothing and returns false, and the message goes to send(). */
    bool (*try_send)(void *state, const uint8_t *message, size_t len, ferry_peer peer, struct ferry_sender sender,
                     uint64_t context);
    /* Whether it has the next two, which a job that tolerates failures needs. */
    bool (*survives)(void *state);
    /* Gives up on a peer that has failed. Every operation that names it or has matched it completes soon, as
     * failed unless its data has moved. Of its unexpected messages, only those stay that have come whole and
     * follow none that is lost. The library starts no more sends to it, and only receives that a probe matches. */
    void (*abandon)(void *state, ferry_peer peer);
    /* Closes a context for ever. Its operations fail unless they are matched, and its unexpected messages are
     * of no more use. The library starts no more in it, except to receive a message that is claimed. */
    void (*close)(void *state, uint64_t context);
};

#ifdef __cplusplus
}
#endif

#endif
