/* The byte transfer layer, framework "btl". Include <ferry/plugin.h>.
 *
 * A transport gives each pair of processes one reliable, ordered lane of frames in each direction.
 * A frame has from 1 to max_frame bytes, and arrives whole and once.
 *
 * It may also move large blocks without frames: the sender offers a block, the ticket travels in a
 * frame, the receiver fetches it, and when the sender hears of that, it releases the offer.
 *
 * One that has the abilities also reaches memory that a peer has registered, which is how an adapter
 * serves a window. The peer may then be the process itself.
 *
 * No call blocks. A transport that cannot go on ends the job with the host's fail(). One that
 * cannot go on with one peer says so with the host's lose().
 * ferry-btl-check tests these rules.
 */
#ifndef FERRY_BTL_H
#define FERRY_BTL_H

#include "component.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Every transport carries frames of this length. */
#define FERRY_MIN_FRAME 256

/* The sizes that suit a transport. */
struct ferry_limits {
    size_t max_frame;   /* The longest frame. Longer messages are cut into a pipeline. */
    size_t eager_limit; /* The longest message to send before its receive is known to be posted. */
    size_t min_bulk;    /* The shortest block worth offering; SIZE_MAX if none is. */
};

/* How soon a frame must leave. */
typedef uint32_t ferry_pace;
enum {
    FERRY_PACE_NOW,  /* Its sender is waiting for it to go. */
    FERRY_PACE_BURST /* More may follow at once. A transport may gather such frames until the next
                        progress(), but not hold a lone one back from a program that computes. */
};

/* What became of a frame. */
typedef uint32_t ferry_sent;
enum {
    FERRY_SENT_DONE,   /* It will arrive even if this process now computes for a long time. */
    FERRY_SENT_QUEUED, /* It was copied, but needs progress() until flushed(). */
    FERRY_SENT_BUSY    /* There is no room. The caller tries again after progress(). */
};

/* Contiguous memory that belongs to the user. */
struct ferry_region {
    uint8_t *start;
    size_t len;
};

/* A transport's own description of an offer, which the receiving side of it reads. */
struct ferry_ticket {
    uint64_t words[4];
};

/* Where progress() hands over what has arrived. It is valid only during that call, and it never
 * calls back into the transport. */
struct ferry_inbox {
    void *state;
    /* Hands over the next frame from peer, which is consumed whatever the result. False means that
     * nobody is waiting for more, so progress() may go on or may leave the rest for a later call. */
    bool (*deliver)(void *state, ferry_peer peer, const uint8_t *frame, size_t len);
    /* Ends a fetch: neither side touches its target any more. If it is not whole, the data is sent
     * again in frames. */
    void (*fetched)(void *state, uint64_t token, bool whole);
};

/* A transport's share of the library's registration cache, which keeps registrations of the program's buffers
 * for as long as their memory stays what it was and there is room. A handle is the transport's own, and not NULL.
 * The cache may give one back while a transfer uses it, so count its users. `kind` keeps apart those that cannot
 * stand for each other, such as different adapters'. The table is never freed. */
struct ferry_cache {
    size_t size; /* Of this table. */
    const void *library;
    /* The handle of a registration that covers memory, and may start before it; or NULL. */
    const void *(*find)(const void *library, struct ferry_region memory, uint32_t kind);
    /* Offers the cache a new one. With false, it is not kept. */
    bool (*keep)(const void *library, struct ferry_region memory, uint32_t kind, const void *handle);
    /* Gives back a handle that is no longer kept, or with `all` any handle; or NULL. Call it until there is
     * none, before and after each new registration; and with `all` if one fails, and when closing. */
    const void *(*evict)(const void *library, bool all);
};

/* What a transport can do to registered memory. */
enum {
    FERRY_RDMA_PUT_GET = 1,    /* The others need this one. */
    FERRY_RDMA_OFFLOADED = 2,  /* Once two processes have exchanged frames, puts and gets need no call at their target. */
    FERRY_RDMA_ATOMICS_32 = 4, /* Atomics on aligned words of four bytes. They need be atomic only with each other. */
    FERRY_RDMA_ATOMICS_64 = 8  /* The same on words of eight bytes. */
};

/* What a peer needs in order to reach registered memory. It may have any length. */
struct ferry_key {
    const uint8_t *bytes;
    size_t len;
};

/* An atomic leaves the word's old value in its local memory. */
typedef uint32_t ferry_verb;
enum {
    FERRY_VERB_PUT,         /* Copies the local memory to the target. */
    FERRY_VERB_GET,         /* Copies the target to the local memory. */
    FERRY_VERB_ADD,         /* Adds the operand, and wraps around. */
    FERRY_VERB_SWAP,        /* Stores the operand. */
    FERRY_VERB_COMPARE_SWAP /* Stores the operand if the word is the expected one. */
};

/* Call it once, inside progress(), to say that an operation has taken effect at its target, or else that the peer is
 * lost. Its local memory is not touched after that. It never calls back into the transport. */
struct ferry_completion {
    void (*call)(void *context, bool succeeded);
    void *context;
};

/* An operation on at least one byte, all of which the peer has registered. The struct is valid only during post(). */
struct ferry_rdma {
    size_t size; /* Of this struct. */
    ferry_verb verb;
    ferry_peer peer;
    uint64_t remote;           /* From import_key(). */
    size_t offset;             /* From the start of that memory. */
    struct ferry_region local; /* As long as the target's bytes. It is not registered, and need not be aligned. */
    uint64_t operand;          /* A word of four bytes uses the low half of these two. */
    uint64_t expected;
    struct ferry_completion completion;
};

/* No put or get as short as this is declined, nor is an atomic that the transport has. */
#define FERRY_NEVER_DECLINED 1024

/* What became of an operation. Only one that has started is reported. */
typedef uint32_t ferry_posted;
enum {
    FERRY_POSTED_DONE,    /* It has taken effect already. */
    FERRY_POSTED_STARTED, /* It is under way, in no order with any other. */
    FERRY_POSTED_BUSY,    /* There is no room. The caller tries again after progress(). */
    FERRY_POSTED_DECLINED /* It cannot be done, as when its local memory cannot be registered. */
};

struct ferry_btl {
    /* Asked after start(). */
    struct ferry_limits (*limits)(void *state);
    /* Whether it could carry frames to peer, judging by the host's peer() alone. It is asked before
     * start(), and both sides must agree. */
    bool (*reaches)(void *state, ferry_peer peer);
    /* Gets ready to receive, and calls the host's publish(); or calls refuse() and returns false.
     * It is called once, and only if some peer has no better transport. */
    bool (*start)(void *state);

    /* Sends header and payload as one frame, connecting if this is the first. Either may be empty,
     * and neither is valid after the call. */
    ferry_sent (*send)(void *state, ferry_peer peer, const uint8_t *header, size_t header_len,
                       const uint8_t *payload, size_t payload_len, ferry_pace pace);
    /* Lends room for a frame of exactly len bytes, or returns NULL if there is none now. The caller
     * fills it in, and its next call is commit(). */
    uint8_t *(*reserve)(void *state, ferry_peer peer, size_t len);
    /* Sends the frame just reserved. The result is not FERRY_SENT_BUSY. */
    ferry_sent (*commit)(void *state, ferry_peer peer, ferry_pace pace);

    /* Moves data, hands what has arrived to inbox, and says whether anything happened. A waiting
     * process calls this in a tight loop. It does a bounded amount of work. */
    bool (*progress)(void *state, struct ferry_inbox *inbox);
    /* Whether every frame that was queued for peer is now as good as done. */
    bool (*flushed)(void *state, ferry_peer peer);
    /* Prepares to sleep, or returns false if progress() has work to do already. The sleep must end
     * when a frame arrives, when there is room for one that was refused, and whenever else
     * progress() is needed. The arming need last only until the next call. */
    bool (*arm)(void *state, struct ferry_sleep *sleep);
    /* Whether the transport can be closed without loss to any peer. At shutdown this is asked between
     * calls to progress(), after the last frame was sent and the last awaited one came. A barrier comes
     * first, so it may wait for the peers that it has exchanged frames with, unless they have closed. */
    bool (*finish)(void *state);

    /* Lets peer fetch source, which stays readable until the ticket is released. With false, the
     * data goes in frames. The offering process may compute before it next calls progress(). */
    bool (*offer)(void *state, ferry_peer peer, struct ferry_region source, struct ferry_ticket *ticket);
    /* Starts copying the first target.len bytes of what peer offered, and later reports token to the
     * inbox's fetched(), until when target stays writable. With false, nothing was started and the
     * data goes in frames. */
    bool (*fetch)(void *state, ferry_peer peer, const struct ferry_ticket *ticket,
                  struct ferry_region target, uint64_t token);
    /* Ends an offer. The peer's fetch is over or will never start. */
    void (*release)(void *state, ferry_peer peer, const struct ferry_ticket *ticket);

    /* The slots from here on may be NULL, which stands for false. The first two are asked before start(). */

    /* Whether it encrypts what it carries. If it then cannot be used for a peer, no transport that
     * sends in clear takes its place. */
    bool (*encrypts)(void *state);
    /* Whether it works through memory that the processes of a host share. Collectives, windows and
     * files use shared memory of their own only if one of the selected transports does. */
    bool (*shares_memory)(void *state);
    /* Sends a frame of two little-endian words and len bytes, if that can be FERRY_SENT_DONE there and
     * then. Otherwise it does nothing and returns false, and the frame goes to send(). */
    bool (*try_send)(void *state, const uint8_t *payload, size_t len, ferry_peer peer, uint64_t first, uint64_t second);

    /* Takes its share of the cache, before start(). That is for a transport whose registrations are slow, and
     * whose network's library keeps none itself. */
    void (*take_cache)(void *state, const struct ferry_cache *cache);
    /* Some of FERRY_RDMA_..., asked after start(). With any, the next five slots are needed. */
    uint32_t (*abilities)(void *state);
    /* Lets the job's processes read and write memory, which is not empty. It names the registration, and lends the
     * key until its next call. Or it logs the cause as a warning and returns false; messages then serve the window. */
    bool (*register_memory)(void *state, struct ferry_region memory, uint64_t *id, struct ferry_key *key);
    /* Ends a registration, on which no operation is under way. */
    void (*deregister_memory)(void *state, uint64_t id);
    /* Prepares to reach the memory for which peer got a key, and returns its own name for that memory. */
    uint64_t (*import_key)(void *state, ferry_peer peer, const uint8_t *key, size_t len);
    /* Undoes that. No operation on the memory is under way, and the peer may have deregistered it. */
    void (*forget_key)(void *state, uint64_t remote);
    /* Starts an operation, whose local memory stays valid until it is reported. Until then, arm() wakes whichever
     * side it needs. */
    ferry_posted (*post)(void *state, const struct ferry_rdma *operation);

    /* Whether it has abandon(). If not, the failure of a peer that it reaches ends the job. */
    bool (*survives)(void *state);
    /* Gives up on a peer that has failed, which it may never have heard from. This is asked between calls
     * to progress() until it returns true, and until then a sleep must end when it might.
     *
     * From then on it delivers nothing of that peer's and reports no fetch from it, neither side touches the
     * targets of those fetches, and finish() does not wait for it. The offers to the peer are then released.
     * Apart from that, no call after the first of these names the peer. */
    bool (*abandon)(void *state, ferry_peer peer);

    /* The same as send(), for a long payload. It may go on reading that instead of copying it, and then answers
     * FERRY_SENT_QUEUED. The payload stays as it is until the frame has arrived, or the peer is flushed or abandoned. */
    ferry_sent (*send_borrowed)(void *state, ferry_peer peer, const uint8_t *header, size_t header_len,
                                const uint8_t *payload, size_t payload_len, ferry_pace pace);
};

#ifdef __cplusplus
}
#endif

#endif
