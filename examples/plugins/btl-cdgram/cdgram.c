/* An example transport: Unix datagrams between the processes of one host.
 * Such datagrams are reliable and ordered, so each is one frame.
 *
 *     cc -shared -fPIC -I INSTALLATION/include cdgram.c -o mca_btl_cdgram.so
 */
#include <errno.h>
#include <ferry/plugin.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

enum { LONGEST_FRAME = 64 << 10 };

/* What a process publishes. Anyone on the host can write to its socket, but only the members of the
 * job know its key. */
struct address {
    uint8_t key[16];
    socklen_t name_len;
    struct sockaddr_un name;
};

struct datagram {
    uint8_t key[16]; /* The receiver's. */
    struct ferry_process_name sender;
    uint8_t frame[LONGEST_FRAME];
};

#define PREFIX_LEN offsetof(struct datagram, frame)

struct cdgram {
    const struct ferry_host *host;
    int socket;
    struct address own, target;
    struct datagram incoming, outgoing;
    size_t outgoing_len;
    bool queued; /* Whether outgoing is a committed frame that found no room at target. */
};

static const struct ferry_param params[] = {
    {.name = "btl_cdgram_max_frame", .default_text = "32k", .help = "The longest datagram",
     .kind = FERRY_PARAM_SIZE, .min = FERRY_MIN_FRAME, .max = LONGEST_FRAME},
};

static void *cdgram_open(const struct ferry_host *host) {
    struct cdgram *self = calloc(1, sizeof *self);
    if (!self) {
        host->refuse(host, "out of memory");
        return NULL;
    }
    self->host = host;
    self->socket = -1;
    return self;
}

static void cdgram_close(void *state) {
    struct cdgram *self = state;
    if (self->socket >= 0) close(self->socket);
    free(self);
}

static struct ferry_limits cdgram_limits(void *state) {
    const struct ferry_host *host = ((struct cdgram *)state)->host;
    size_t max_frame = (size_t)host->param(host, params[0].name).number;
    return (struct ferry_limits){.max_frame = max_frame, .eager_limit = max_frame, .min_bulk = SIZE_MAX};
}

static bool cdgram_reaches(void *state, ferry_peer peer) {
    const struct ferry_host *host = ((struct cdgram *)state)->host;
    return peer != host->me && host->peer(host, peer).is_local;
}

static bool cdgram_start(void *state) {
    struct cdgram *self = state;
    struct sockaddr *name = (struct sockaddr *)&self->own.name;
    name->sa_family = AF_UNIX;
    self->own.name_len = sizeof self->own.name;
    self->socket = socket(AF_UNIX, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    /* Given only the family, bind() picks a free name that leaves no file behind. */
    if (self->socket < 0 || bind(self->socket, name, sizeof name->sa_family) ||
        getsockname(self->socket, name, &self->own.name_len) || getrandom(self->own.key, sizeof self->own.key, 0) < 0) {
        self->host->refuse(self->host, strerror(errno));
        return false;
    }
    self->host->publish(self->host, (const uint8_t *)&self->own, sizeof self->own);
    return true;
}

/* Says whether a queued frame has now left. */
static bool send_queued(struct cdgram *self) {
    if (!self->queued) return false;
    const struct sockaddr *name = (const struct sockaddr *)&self->target.name;
    if (sendto(self->socket, &self->outgoing, self->outgoing_len, 0, name, self->target.name_len) < 0) {
        if (errno == EAGAIN) return false;
        /* A peer that has shut down awaits nothing more. One that died is the launcher's concern. */
        if (errno != ECONNREFUSED) self->host->fail(self->host, strerror(errno));
    }
    self->queued = false;
    return true;
}

static uint8_t *cdgram_reserve(void *state, ferry_peer peer, size_t len) {
    struct cdgram *self = state;
    if (self->queued) return NULL;
    size_t address_len;
    const uint8_t *address = self->host->address(self->host, peer, &address_len);
    if (!address || address_len != sizeof self->target) self->host->fail(self->host, "a peer has no address");
    memcpy(&self->target, address, address_len);
    memcpy(self->outgoing.key, self->target.key, sizeof self->target.key);
    self->outgoing.sender = self->host->peer(self->host, self->host->me).name;
    self->outgoing_len = PREFIX_LEN + len;
    return self->outgoing.frame;
}

static ferry_sent cdgram_commit(void *state, ferry_peer peer, ferry_pace pace) {
    struct cdgram *self = state;
    self->queued = true;
    return send_queued(self) ? FERRY_SENT_DONE : FERRY_SENT_QUEUED;
}

static ferry_sent cdgram_send(void *state, ferry_peer peer, const uint8_t *header, size_t header_len,
                              const uint8_t *payload, size_t payload_len, ferry_pace pace) {
    uint8_t *frame = cdgram_reserve(state, peer, header_len + payload_len);
    if (!frame) return FERRY_SENT_BUSY;
    if (header_len) memcpy(frame, header, header_len);
    if (payload_len) memcpy(frame + header_len, payload, payload_len);
    return cdgram_commit(state, peer, pace);
}

static bool cdgram_progress(void *state, struct ferry_inbox *inbox) {
    struct cdgram *self = state;
    bool sent = send_queued(self);
    ssize_t len = recv(self->socket, &self->incoming, sizeof self->incoming, 0);
    if (len < 0) return sent;
    ferry_peer sender;
    if ((size_t)len > PREFIX_LEN && !memcmp(self->incoming.key, self->own.key, sizeof self->own.key) &&
        self->host->find_peer(self->host, self->incoming.sender, &sender))
        inbox->deliver(inbox->state, sender, self->incoming.frame, (size_t)len - PREFIX_LEN);
    return true;
}

static bool cdgram_finish(void *state) { return !((struct cdgram *)state)->queued; }

static bool cdgram_flushed(void *state, ferry_peer peer) { return cdgram_finish(state); }

static bool cdgram_arm(void *state, struct ferry_sleep *sleep) {
    struct cdgram *self = state;
    ferry_sleep_until_readable(sleep, self->socket);
    /* An unconnected socket gives no sign of room at its peer. */
    if (self->queued) ferry_sleep_at_most(sleep, 200000);
    return true;
}

/* There are no bulk transfers: large messages go in frames. */
static bool no_offer(void *state, ferry_peer peer, struct ferry_region source, struct ferry_ticket *ticket) {
    return false;
}

static bool no_fetch(void *state, ferry_peer peer, const struct ferry_ticket *ticket, struct ferry_region target,
                     uint64_t token) {
    return false;
}

static void no_release(void *state, ferry_peer peer, const struct ferry_ticket *ticket) {}

static const struct ferry_btl table = {
    .limits = cdgram_limits, .reaches = cdgram_reaches, .start = cdgram_start,
    .send = cdgram_send, .reserve = cdgram_reserve, .commit = cdgram_commit,
    .progress = cdgram_progress, .flushed = cdgram_flushed, .arm = cdgram_arm, .finish = cdgram_finish,
    .offer = no_offer, .fetch = no_fetch, .release = no_release,
};

static const struct ferry_component component = {
    FERRY_COMPONENT_HEADER,
    .framework = "btl", .name = "cdgram", .about = "Unix datagrams (an example in C)", .priority = 4,
    .params = params, .param_count = sizeof params / sizeof *params,
    .open = cdgram_open, .close = cdgram_close,
    .table = &table, .table_size = sizeof table,
};

const struct ferry_component *ferry_plugin_component(size_t index) { return index == 0 ? &component : NULL; }
