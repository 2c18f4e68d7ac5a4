/* The byte transfer layer, framework "btl". Include <ferry/plugin.h>.
 *
 * A transport gives each pair of processes one reliable, ordered lane of frames in each direction.
 * A frame has from 1 to max_frame bytes, and arrives whole and once.
 *
 * It may also move large blocks without frames: the sender offers a block, the ticket travels in a
 * frame, the receiver fetches it, and when the sender hears of that, it releases the offer.
 *
 * No call blocks. A transport that cannot go on ends the job with the host's fail().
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

    /* The slots from here on may be NULL, which stands for false. They are asked before start(). */

    /* Whether it encrypts what it carries. If it then cannot be used for a peer, no transport that
     * sends in clear takes its place. */
    bool (*encrypts)(void *state);
    /* Whether it works through memory that the processes of a host share. Collectives, windows and
     * files use shared memory of their own only if one of the selected transports does. */
    bool (*shares_memory)(void *state);
    /* Sends a frame of two little-endian words and len bytes, if that can be FERRY_SENT_DONE there and
     * then. Otherwise it does nothing and returns false, and the frame goes to send(). */
    bool (*try_send)(void *state, const uint8_t *payload, size_t len, ferry_peer peer, uint64_t first, uint64_t second);
};

#ifdef __cplusplus
}
#endif

#endif
