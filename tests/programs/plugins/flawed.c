/* The example transport, with bulk transfers added, with RDMA if FLAW mentions it, and with the one flaw that FLAW names. */
#define _GNU_SOURCE
#define ferry_plugin_component sound_component
#include "../../../examples/plugins/btl-cdgram/cdgram.c"
#undef ferry_plugin_component

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/prctl.h>
#include <sys/uio.h>

static bool has(const char *flaw) { return !strcmp(FLAW, flaw); }

static bool yes(void *state) { return true; }

/* ---- Flaws in behaviour ---- */

static bool flawed_reaches(void *state, ferry_peer peer) {
    if (has("one-sided")) return peer > ((struct cdgram *)state)->host->me;
    return !has("reaches-nobody") && cdgram_reaches(state, peer);
}

static void *flawed_open(const struct ferry_host *host) {
    if (!FERRY_HAS(host, ferry_coll_services, has_mismatch) || host->size_of(host, "ferry_nonesuch"))
        host->fail(host, "the library does not know its structs' sizes");
    if (has("undeclared")) host->param(host, "btl_flawed_secret");
    if (!has("declines")) return cdgram_open(host);
    host->refuse(host, "the moon is down");
    return NULL;
}

static bool flawed_start(void *state) {
    const struct ferry_host *host = ((struct cdgram *)state)->host;
    prctl(PR_SET_PTRACER, getppid());
    if (has("cannot-start") || (has("starts-on-rank-0") && host->me != 0)) {
        host->refuse(host, "no cable");
        return false;
    }
    return cdgram_start(state);
}

static struct ferry_limits flawed_limits(void *state) {
    return (struct ferry_limits){has("tiny-frames") ? 100 : 32768, 4096, 65536};
}

static ferry_sent flawed_send(void *state, ferry_peer peer, const uint8_t *header, size_t header_len,
                              const uint8_t *payload, size_t payload_len, ferry_pace pace) {
    static int taken;
    struct cdgram *self = state;
    if (has("loses") && taken == 500 && taken++) return FERRY_SENT_DONE;
    if (has("crashes") && taken == 500) raise(SIGKILL);
    if (has("cuts") && header_len + payload_len == 1234) payload_len--;
    if (has("drops-when-full") && self->queued) return FERRY_SENT_DONE;
    while (has("blocks") && self->queued) send_queued(self);
    ferry_sent sent = cdgram_send(state, peer, header, header_len, payload, payload_len, pace);
    taken += sent != FERRY_SENT_BUSY;
    return sent;
}

static ferry_sent flawed_commit(void *state, ferry_peer peer, ferry_pace pace) {
    struct cdgram *self = state;
    if (has("corrupts") && self->outgoing_len > 4000) self->outgoing.frame[3000] ^= 1;
    if (has("anonymous")) self->outgoing.sender.rank = !peer;
    if (!has("lingers") && !has("quits-early")) return cdgram_commit(state, peer, pace);
    self->queued = true;
    return FERRY_SENT_QUEUED;
}

static ferry_sent lingering_send(void *state, ferry_peer peer, const uint8_t *header, size_t header_len,
                                 const uint8_t *payload, size_t payload_len, ferry_pace pace) {
    uint8_t *frame = cdgram_reserve(state, peer, header_len + payload_len);
    if (!frame) return FERRY_SENT_BUSY;
    memcpy(mempcpy(frame, header, header_len), payload, payload_len);
    return flawed_commit(state, peer, pace);
}

static bool deliver_again_if_refused(void *state, ferry_peer peer, const uint8_t *frame, size_t len) {
    struct ferry_inbox *inbox = state;
    return inbox->deliver(inbox->state, peer, frame, len) || inbox->deliver(inbox->state, peer, frame, len);
}

static uint64_t tokens[256];
static bool wholes[256];
static size_t token_count;

static bool flawed_progress(void *state, struct ferry_inbox *inbox) {
    bool fetched = token_count > 0;
    for (; token_count; token_count--) inbox->fetched(inbox->state, tokens[token_count - 1], wholes[token_count - 1]);
    struct ferry_inbox repeating = {inbox, deliver_again_if_refused};
    return cdgram_progress(state, has("repeats") ? &repeating : inbox) || fetched;
}

static bool flawed_flushed(void *state, ferry_peer peer) { return has("lingers") || cdgram_flushed(state, peer); }

static bool flawed_finish(void *state) { return has("quits-early") || cdgram_finish(state); }

static bool flawed_arm(void *state, struct ferry_sleep *sleep) {
    if (has("restless") || token_count) return false;
    if (has("deaf")) return true;
    if (!has("forgets-room")) return cdgram_arm(state, sleep);
    ferry_sleep_until_readable(sleep, ((struct cdgram *)state)->socket);
    return true;
}

static bool bulk_offer(void *state, ferry_peer peer, struct ferry_region source, struct ferry_ticket *ticket) {
    *ticket = (struct ferry_ticket){{(uint64_t)getpid(), (uintptr_t)source.start, source.len}};
    return true;
}

static bool bulk_fetch(void *state, ferry_peer peer, const struct ferry_ticket *ticket, struct ferry_region target,
                       uint64_t token) {
    if (token_count == sizeof tokens / sizeof *tokens) return false;
    size_t len = target.len + (has("overruns") && target.len < ticket->words[2]) - has("underruns");
    struct iovec local = {target.start, len}, remote = {(void *)(uintptr_t)ticket->words[1], len};
    wholes[token_count] = process_vm_readv((pid_t)ticket->words[0], &local, 1, &remote, 1, 0) == (ssize_t)len;
    tokens[token_count] = token;
    token_count += !has("never-reports");
    return true;
}

static uint32_t rdma_abilities(void *state) { return FERRY_RDMA_PUT_GET | FERRY_RDMA_ATOMICS_64; }

/* A process has one registration. Its key is longer than a frame. */
static struct { pid_t pid; uint8_t *start, padding[300]; } own_key, keys[2];

static bool rdma_register(void *state, struct ferry_region memory, uint64_t *id, struct ferry_key *key) {
    own_key.pid = getpid(), own_key.start = memory.start;
    *key = (struct ferry_key){(uint8_t *)&own_key, sizeof own_key};
    return true;
}

static uint64_t rdma_import(void *state, ferry_peer peer, const uint8_t *key, size_t len) {
    memcpy(keys + peer, key, sizeof *keys);
    return peer;
}

static void rdma_forget(void *state, uint64_t id) {}

/* A lock on the target's folder in /proc keeps operations apart. */
static ferry_posted rdma_post(void *state, const struct ferry_rdma *op) {
    if (has("rdma-declines")) return FERRY_POSTED_DECLINED;
    bool is_put = op->verb == FERRY_VERB_PUT;
    size_t len = op->local.len - (is_put && has("rdma-puts-less")) + (!is_put && has("rdma-gets-more"));
    struct iovec local = {op->local.start, len}, remote = {keys[op->remote].start + op->offset, len};
    char path[32];
    snprintf(path, sizeof path, "/proc/%d", keys[op->remote].pid);
    int lock = open(path, O_RDONLY);
    flock(lock, LOCK_EX);
    (is_put ? process_vm_writev : process_vm_readv)(keys[op->remote].pid, &local, 1, &remote, 1, 0);
    if (op->verb >= FERRY_VERB_ADD) {
        uint64_t word;
        memcpy(&word, op->local.start, sizeof word);
        if (op->verb == FERRY_VERB_ADD) word += op->operand;
        else if (op->verb == FERRY_VERB_SWAP || word == op->expected || has("rdma-always-swaps")) word = op->operand;
        process_vm_writev(keys[op->remote].pid, &(struct iovec){&word, sizeof word}, 1, &remote, 1, 0);
    }
    close(lock);
    return FERRY_POSTED_DONE;
}

/* ---- Flaws in the description ---- */

#ifdef UNRESOLVED
void vendor_function(void);
void uses_the_vendor_library(void) { vendor_function(); }
#endif

__attribute__((visibility("default"))) const struct ferry_component *ferry_plugin_component(size_t index) {
    static struct ferry_btl slots;
    static struct ferry_component flawed;
    static struct ferry_param param = {"btl_flawed_size", "1k", "A size", NULL, 0, INT64_MAX, FERRY_PARAM_SIZE};
    bool holds_frames = has("lingers") || has("quits-early");
    slots = (struct ferry_btl){
        flawed_limits, flawed_reaches, flawed_start, holds_frames ? lingering_send : flawed_send, cdgram_reserve,
        flawed_commit, flawed_progress, flawed_flushed, flawed_arm, flawed_finish, bulk_offer, bulk_fetch, no_release,
    };
    flawed = component;
    flawed.name = has("misnamed") ? "other" : "flawed";
    flawed.aliases = "faulty";
    flawed.priority = 1000;
    flawed.params = &param;
    flawed.open = has("no-open") ? NULL : flawed_open;
    flawed.table = &slots;
    if (has("shares-memory")) slots.shares_memory = yes;
    if (strstr(FLAW, "rdma")) {
        slots.abilities = rdma_abilities, slots.register_memory = rdma_register, slots.deregister_memory = rdma_forget;
        slots.import_key = rdma_import, slots.forget_key = rdma_forget, slots.post = rdma_post;
    }
    if (has("magic")) flawed.magic++;
    if (has("version")) flawed.abi_version = 99;
    if (has("short-descriptor")) flawed.size -= 8;
    if (has("short-table")) flawed.table_size = 10 * sizeof(void *);
    if (has("null-slot")) slots.arm = NULL;
    if (has("bad-default")) param.default_text = "plenty";
    if (has("bad-parameter")) param.name = NULL;
    if (has("from-the-future")) {
        static struct { struct ferry_component component; bool (*more)(void *); } longer = {.more = yes};
        static struct { struct ferry_btl slots; bool (*more)(void *); } table = {.more = yes};
        table.slots = slots, flawed.table = &table, flawed.table_size = sizeof table;
        flawed.size = sizeof longer, longer.component = flawed;
        return index ? NULL : &longer.component;
    }
    return index == 0 || has("endless") ? &flawed : NULL;
}
