/* An example transport that moves bulk data and serves windows. Its frames are the datagram example's. The kernel's
 * copies between processes stand in for an adapter: like one, they need nothing of the process that they reach.
 *
 *     cc -shared -fPIC -I INSTALLATION/include cwindow.c -o mca_btl_cwindow.so
 */
#define _GNU_SOURCE
#define ferry_plugin_component cdgram_component
#include "../btl-cdgram/cdgram.c"
#undef ferry_plugin_component

#include <sys/prctl.h>
#include <sys/uio.h>

/* What reaches a block. It serves as an offer's ticket, and as the key of registered memory. */
struct block {
    uint64_t pid, address;
};

/* The library calls a transport from one thread at a time, and opens it once in a process. */
static struct { uint64_t token; bool whole; } fetches[64];
static size_t fetch_count;

static bool copy(struct block there, size_t offset, struct ferry_region here, bool is_write) {
    /* One call moves at most 2 GiB. */
    for (size_t done = 0; done < here.len;) {
        struct iovec local = {here.start + done, here.len - done};
        struct iovec remote = {(void *)(uintptr_t)(there.address + offset + done), local.iov_len};
        ssize_t count = (is_write ? process_vm_writev : process_vm_readv)((pid_t)there.pid, &local, 1, &remote, 1, 0);
        if (count <= 0) return false;
        done += (size_t)count;
    }
    return true;
}

static bool cwindow_start(void *state) {
    /* Where the kernel limits such copies to a process's descendants, allow those of the launcher. */
    prctl(PR_SET_PTRACER, getppid());
    return cdgram_start(state);
}

static struct ferry_limits cwindow_limits(void *state) {
    return (struct ferry_limits){.max_frame = 32 << 10, .eager_limit = 16 << 10, .min_bulk = 16 << 10};
}

/* ---- Bulk transfer ---- */

static bool cwindow_offer(void *state, ferry_peer peer, struct ferry_region source, struct ferry_ticket *ticket) {
    *ticket = (struct ferry_ticket){{(uint64_t)getpid(), (uintptr_t)source.start}};
    return true;
}

/* The copy is over at once, but only progress() may say so. If it has failed, the data comes again in frames. */
static bool cwindow_fetch(void *state, ferry_peer peer, const struct ferry_ticket *ticket, struct ferry_region target,
                          uint64_t token) {
    if (fetch_count == sizeof fetches / sizeof *fetches) return false;
    fetches[fetch_count].token = token;
    fetches[fetch_count++].whole = copy((struct block){ticket->words[0], ticket->words[1]}, 0, target, false);
    return true;
}

static bool cwindow_progress(void *state, struct ferry_inbox *inbox) {
    bool has_fetched = fetch_count > 0;
    while (fetch_count > 0) {
        fetch_count--;
        inbox->fetched(inbox->state, fetches[fetch_count].token, fetches[fetch_count].whole);
    }
    return cdgram_progress(state, inbox) || has_fetched;
}

static bool cwindow_arm(void *state, struct ferry_sleep *sleep) { return fetch_count == 0 && cdgram_arm(state, sleep); }

/* ---- Windows. There are no atomics, so the library sends as messages the updates that would need them. ---- */

static uint32_t cwindow_abilities(void *state) { return FERRY_RDMA_PUT_GET | FERRY_RDMA_OFFLOADED; }

static bool cwindow_register(void *state, struct ferry_region memory, uint64_t *id, struct ferry_key *key) {
    static struct block lent;
    lent = (struct block){(uint64_t)getpid(), (uintptr_t)memory.start};
    *key = (struct ferry_key){(const uint8_t *)&lent, sizeof lent};
    *id = 0; /* An adapter would have pinned the pages, and would need a name for them. */
    return true;
}

static void cwindow_deregister(void *state, uint64_t id) {}

static uint64_t cwindow_import(void *state, ferry_peer peer, const uint8_t *key, size_t len) {
    const struct ferry_host *host = ((struct cdgram *)state)->host;
    struct block *block = malloc(sizeof *block);
    if (!block) host->fail(host, "out of memory");
    return (uintptr_t)memcpy(block, key, sizeof *block);
}

static void cwindow_forget(void *state, uint64_t remote) { free((void *)(uintptr_t)remote); }

/* An adapter would return FERRY_POSTED_STARTED, keep the operation's completion, and call that from progress(). */
static ferry_posted cwindow_post(void *state, const struct ferry_rdma *operation) {
    const struct ferry_host *host = ((struct cdgram *)state)->host;
    const struct block *there = (const struct block *)(uintptr_t)operation->remote;
    if (!copy(*there, operation->offset, operation->local, operation->verb == FERRY_VERB_PUT))
        host->fail(host, strerror(errno));
    return FERRY_POSTED_DONE;
}

static const struct ferry_btl cwindow_table = {
    .limits = cwindow_limits, .reaches = cdgram_reaches, .start = cwindow_start,
    .send = cdgram_send, .reserve = cdgram_reserve, .commit = cdgram_commit,
    .progress = cwindow_progress, .flushed = cdgram_flushed, .arm = cwindow_arm, .finish = cdgram_finish,
    .offer = cwindow_offer, .fetch = cwindow_fetch, .release = no_release,
    .abilities = cwindow_abilities, .register_memory = cwindow_register, .deregister_memory = cwindow_deregister,
    .import_key = cwindow_import, .forget_key = cwindow_forget, .post = cwindow_post,
};

static const struct ferry_component cwindow = {
    FERRY_COMPONENT_HEADER,
    .framework = "btl", .name = "cwindow", .about = "Datagrams, bulk data and windows (an example in C)", .priority = 4,
    .open = cdgram_open, .close = cdgram_close,
    .table = &cwindow_table, .table_size = sizeof cwindow_table,
};

const struct ferry_component *ferry_plugin_component(size_t index) { return index == 0 ? &cwindow : NULL; }
