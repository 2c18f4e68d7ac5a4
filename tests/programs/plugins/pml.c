/* A messaging layer for jobs of up to MAX_PEERS ranks, which completes an operation by writing its state and
 * calls no waker. Each message is copied whole and sent at once, as a run of frames. */
#include <ferry/plugin.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_PEERS = 16, MAX_TRANSPORTS = 4, RECEIPT = -1 };

struct item {
    struct item *next;
    struct ferry_operation *operation; /* A posted receive, or a send that completes once this has left. */
    size_t moved;
    struct wire {
        struct ferry_envelope envelope;
        struct ferry_operation *unmatched; /* A synchronous send, which a receipt completes. */
        size_t len;
    } wire;
    uint8_t body[];
};

static const struct ferry_host *host;
static const struct ferry_transports *router;
static struct ferry_transport transports[MAX_TRANSPORTS];
static size_t transport_count;
static struct item *outgoing[MAX_PEERS], *arriving[MAX_PEERS], *posted, *unexpected;

static struct item *make(struct wire wire, struct ferry_operation *operation) {
    struct item *item = malloc(sizeof *item + wire.len);
    *item = (struct item){.operation = operation, .wire = wire};
    return item;
}

static void append(struct item **list, struct item *item) {
    while (*list) list = &(*list)->next;
    *list = item;
}

static struct item *take(struct item **place) {
    struct item *item = *place;
    *place = item->next;
    return item;
}

static bool matches(const struct ferry_envelope *pattern, const struct ferry_envelope *it) {
    return pattern->context == it->context && (pattern->source == FERRY_ANY_SOURCE || pattern->source == it->source) &&
           (pattern->tag == FERRY_ANY_TAG || pattern->tag == it->tag);
}

static struct item **find_unexpected(const struct ferry_envelope *pattern) {
    struct item **place = &unexpected;
    while (*place && !matches(pattern, &(*place)->wire.envelope)) place = &(*place)->next;
    return place;
}

static struct ferry_outcome outcome(const struct item *message) {
    return (struct ferry_outcome){message->wire.envelope.source, message->wire.envelope.tag, message->wire.len};
}

static void complete(struct ferry_operation *receive, struct item *message) {
    struct ferry_buffer to = receive->buffer;
    size_t len = message->wire.len < to.len ? message->wire.len : to.len;
    if (len && to.layout) to.layout->unpack(to.layout->plan, to.base, 0, message->body, len);
    else if (len) memcpy(to.base, message->body, len);
    receive->outcome = outcome(message);
    receive->state = len < message->wire.len ? FERRY_STATE_TRUNCATED : FERRY_STATE_DONE;
    if (message->wire.unmatched)
        append(&outgoing[message->wire.envelope.peer], make((struct wire){{.tag = RECEIPT}, message->wire.unmatched}, NULL));
    free(message);
}

static bool deliver(void *state, ferry_peer peer, const uint8_t *frame, size_t len) {
    struct wire wire;
    if (!arriving[peer]) arriving[peer] = make(*(struct wire *)memcpy(&wire, frame, sizeof wire), NULL);
    struct item *message = arriving[peer], **place = &posted;
    memcpy((uint8_t *)&message->wire + message->moved, frame, len);
    if ((message->moved += len) < sizeof wire + message->wire.len) return true;
    arriving[peer] = NULL, message->wire.envelope.peer = peer;
    if (message->wire.envelope.tag == RECEIPT) return message->wire.unmatched->state = FERRY_STATE_DONE, free(message), true;
    while (*place && !matches(&(*place)->operation->envelope, &message->wire.envelope)) place = &(*place)->next;
    if (*place) complete((*place)->operation, message), free(take(place));
    else append(&unexpected, message);
    return true;
}

/* Sends what there is room for, and says whether anything happened. */
static bool push(ferry_peer peer) {
    bool moved = false;
    for (struct item *item; (item = outgoing[peer]); moved = true) {
        struct ferry_transport by = transports[router->route(router->state, peer)];
        size_t left = sizeof item->wire + item->wire.len - item->moved, most = by.table->limits(by.state).max_frame;
        size_t len = left < most ? left : most;
        if (len) {
            const uint8_t *bytes = (uint8_t *)&item->wire + item->moved;
            if (by.table->send(by.state, peer, NULL, 0, bytes, len, FERRY_PACE_NOW) == FERRY_SENT_BUSY) break;
            item->moved += len;
        } else if (by.table->flushed(by.state, peer)) {
            if (item->operation) item->operation->state = FERRY_STATE_DONE;
            free(take(&outgoing[peer]));
        } else break;
    }
    return moved;
}

static bool start(void *state, const struct ferry_transports *given) {
    (router = given)->start(given->state);
    while (transport_count < MAX_TRANSPORTS && given->next(given->state, &transports[transport_count])) transport_count++;
    host->publish(host, NULL, 0);
    return true;
}

static void send(void *state, struct ferry_operation *send) {
    bool waits = send->mode == FERRY_MODE_SYNCHRONOUS;
    struct ferry_buffer from = send->buffer;
    struct item *message = make((struct wire){send->envelope, waits ? send : NULL, from.len}, waits ? NULL : send);
    if (from.len && from.layout) from.layout->pack(from.layout->plan, from.base, 0, message->body, from.len);
    else if (from.len) memcpy(message->body, from.base, from.len);
    append(&outgoing[send->envelope.peer], message);
    push(send->envelope.peer);
}

static void recv(void *state, struct ferry_operation *receive) {
    struct item **place = find_unexpected(&receive->envelope);
    if (*place) complete(receive, take(place));
    else append(&posted, make((struct wire){0}, receive));
}

static bool probe(void *state, const struct ferry_envelope *pattern, bool claim, struct ferry_found *found) {
    struct item **place = find_unexpected(pattern);
    if (!*place) return false;
    *found = (struct ferry_found){outcome(*place), (uintptr_t)*place};
    if (claim) take(place);
    return true;
}

static void recv_claimed(void *state, uint64_t claim, struct ferry_operation *receive) {
    complete(receive, (struct item *)(uintptr_t)claim);
}

static void cancel(void *state, struct ferry_operation *operation) {
    struct item **place = &posted;
    while (*place && (*place)->operation != operation) place = &(*place)->next;
    if (*place) operation->state = FERRY_STATE_CANCELLED, free(take(place));
}

static bool progress(void *state) {
    struct ferry_inbox inbox = {NULL, deliver, NULL};
    bool moved = false;
    for (size_t i = 0; i < transport_count; i++) moved |= transports[i].table->progress(transports[i].state, &inbox);
    for (ferry_peer peer = 0; peer < MAX_PEERS; peer++) moved |= push(peer);
    return moved;
}

static bool arm(void *state, struct ferry_sleep *sleep) {
    bool idle = !progress(state);
    for (size_t i = 0; i < transport_count; i++) idle = idle && transports[i].table->arm(transports[i].state, sleep);
    return idle;
}

static bool finish(void *state) {
    bool done = true;
    for (ferry_peer peer = 0; peer < MAX_PEERS; peer++) done = done && !outgoing[peer];
    for (size_t i = 0; i < transport_count; i++) done = done && transports[i].table->finish(transports[i].state);
    return done;
}

static void *open_component(const struct ferry_host *given) { return (void *)(host = given); }
static void close_component(void *state) {}

static const struct ferry_pml table = {start, send, recv, probe, recv_claimed, cancel, progress, arm, finish};

static const struct ferry_component component = {
    FERRY_COMPONENT_HEADER, .framework = "pml",     .name = "plain",          .about = "Whole messages in lists",
    .priority = 1,          .open = open_component, .close = close_component, .table = &table,
    .table_size = sizeof table};

const struct ferry_component *ferry_plugin_component(size_t index) { return index ? NULL : &component; }
