/* Windows that are reached by messages. Each access and each lock is an order that the target answers. */
#include <ferry/plugin.h>
#include <stdlib.h>
#include <string.h>

struct module {
    struct ferry_window window;
    struct module **targets; /* By rank, each in its own process. */
    uint8_t *allocation;
    int holders; /* Of the lock, or -1 for one that holds it alone. */
};

/* The type map and then the source follow it. */
struct order {
    struct module *target;
    enum ferry_step step; /* FERRY_STEP_OPEN for an access. */
    struct ferry_access access;
};

static const struct ferry_host *host;
static struct module *any; /* A test has one window at a time. */

/* Oldest first. */
static struct message {
    struct message *next;
    bool is_order; /* One that has come, and is not yet carried out. */
    struct ferry_operation operation;
    uint8_t bytes[];
} *messages;

/* A message to or from `rank` with room for `len` bytes, which are its buffer. */
static struct message *make(uint64_t context, int32_t source, uint32_t rank, size_t len) {
    /* What this header does not name stays junk, as it would on the stack. */
    struct message *made = memset(malloc(sizeof *made + len + 8), 0xff, sizeof *made + len + 8), **end = &messages;
    made->next = NULL, made->is_order = false;
    made->operation.envelope = (struct ferry_envelope){context, source, 0, any->window.shape.peers[rank]};
    made->operation.buffer = (struct ferry_buffer){made->bytes, len, NULL};
    made->operation.state = FERRY_STATE_PENDING, made->operation.mode = FERRY_MODE_BLOCKING;
    while (*end) end = &(*end)->next;
    return *end = made;
}

static void pack(struct ferry_buffer from, uint8_t *out, size_t len) {
    if (len && from.layout) from.layout->pack(from.layout->plan, from.base, 0, out, len);
    else if (len) memcpy(out, from.base, len);
}

static uint64_t ask(struct module *it, enum ferry_step step, struct ferry_access access) {
    const struct ferry_window *window = &it->window;
    struct order order = {it->targets[access.rank], step, access};
    struct message *answer = make(window->shape.context, access.rank, access.rank, 0);
    struct message *sent =
        make(window->common_context, window->shape.rank, access.rank, sizeof order + access.map_len + access.source.len);
    memcpy(sent->bytes, &order, sizeof order);
    pack((struct ferry_buffer){(uint8_t *)access.map}, sent->bytes + sizeof order, access.map_len);
    pack(access.source, sent->bytes + sizeof order + access.map_len, access.source.len);
    answer->operation.buffer = access.sink;
    window->services->recv(window->library, &answer->operation);
    window->services->send(window->library, &sent->operation);
    return 1;
}

/* Carries out an access. `old` gets what the target had, if the origin wants that. */
static void perform(const struct ferry_window *window, struct ferry_access access, const uint8_t *map, uint8_t *old) {
    const uint8_t *source = map + access.map_len;
    struct ferry_update update = {FERRY_UPDATE_REPLACE};
    struct ferry_buffer target;
    const void *hold;
    if (!window->services->reach(window->library, access.offset, access.len, map, access.map_len, &target, &hold) ||
        (access.kind == FERRY_ACCESS_UPDATE && !window->services->update(window->library, access.update.code, &update)))
        host->fail(host, "the library does not know what an order names");
    uint8_t *values = malloc(access.len);
    pack(target, old, access.sink.len), pack(target, values, access.len);
    if (update.action == FERRY_UPDATE_COMBINE) update.kernel(values, values, source, access.source.len);
    if (update.action == FERRY_UPDATE_REPLACE) memcpy(values, source, access.source.len);
    if (update.action == FERRY_UPDATE_SWAP && !memcmp(values, source + access.len, access.len))
        memcpy(values, source, access.len);
    if (access.source.len && target.layout) target.layout->unpack(target.layout->plan, target.base, 0, values, access.len);
    else if (access.source.len) memcpy(target.base, values, access.len);
    window->services->release(hold), free(values);
}

/* Says whether the order could be carried out now. */
static bool serve(struct message *message) {
    struct order order;
    struct module *it = ((struct order *)memcpy(&order, message->bytes, sizeof order))->target;
    if (order.step == FERRY_STEP_LOCK_SHARED ? it->holders < 0 : order.step == FERRY_STEP_LOCK_EXCLUSIVE && it->holders)
        return false;
    if (order.step == FERRY_STEP_LOCK_SHARED || order.step == FERRY_STEP_UNLOCK_EXCLUSIVE) it->holders++;
    if (order.step == FERRY_STEP_LOCK_EXCLUSIVE || order.step == FERRY_STEP_UNLOCK_SHARED) it->holders--;
    const struct ferry_window *window = &it->window;
    uint32_t origin = message->operation.outcome.source;
    struct message *answer = make(window->shape.context, window->shape.rank, origin, order.access.sink.len);
    if (order.step == FERRY_STEP_OPEN) perform(window, order.access, message->bytes + sizeof order, answer->bytes);
    window->services->send(window->library, &answer->operation);
    return true;
}

static bool progress(void *state) {
    if (!any) return false;
    const struct ferry_window *window = &any->window;
    struct ferry_envelope pattern = {window->common_context, FERRY_ANY_SOURCE, FERRY_ANY_TAG};
    for (struct ferry_found found; window->services->claim(window->library, &pattern, &found);) {
        struct message *order = make(pattern.context, found.outcome.source, found.outcome.source, found.outcome.len);
        order->is_order = true;
        window->services->recv_claimed(window->library, found.claim, &order->operation);
    }
    for (struct message **place = &messages, *it; (it = *place);) {
        bool is_pending = it->operation.state == FERRY_STATE_PENDING;
        if (is_pending && it->is_order) break;
        if (is_pending || (it->is_order && !serve(it))) place = &it->next;
        else *place = it->next, place = it->is_order ? &messages : place, free(it); /* It may have freed a lock. */
    }
    return true;
}

static enum ferry_osc_answer attach(void *state, const struct ferry_window *window, void **module,
                                    struct ferry_card *card) {
    if (any || window->shape.flavor == FERRY_FLAVOR_SHARED)
        return host->refuse(host, "it serves one window, and shares no memory"), FERRY_OSC_UNSUITABLE;
    *module = any = calloc(1, sizeof *any);
    any->window = *window;
    memcpy(card->bytes, &any, sizeof any);
    return FERRY_OSC_YES;
}

static enum ferry_osc_answer join(void *state, void *module, const struct ferry_card *cards, uint32_t count) {
    struct ferry_window_shape *shape = &any->window.shape;
    any->targets = calloc(count, sizeof any);
    for (uint32_t rank = 0; rank < count; rank++) memcpy(&any->targets[rank], cards[rank].bytes, sizeof any);
    if (shape->flavor == FERRY_FLAVOR_ALLOCATE) shape->base = any->allocation = malloc(shape->extents[shape->rank].size);
    return FERRY_OSC_YES;
}

static uint8_t *memory(void *state, void *module, uint32_t rank) {
    return rank == any->window.shape.rank ? any->window.shape.base : NULL;
}

static uint64_t access(void *state, void *module, const struct ferry_access *access) {
    return ask(module, FERRY_STEP_OPEN, *access);
}

static uint64_t synchronize(void *state, void *module, enum ferry_step step, uint32_t rank) {
    bool concerns_lock = step >= FERRY_STEP_LOCK_SHARED && step <= FERRY_STEP_UNLOCK_EXCLUSIVE;
    for (uint32_t other = 0; concerns_lock && other < any->window.shape.size; other++)
        if (rank == other || rank == FERRY_EVERY_RANK) ask(module, step, (struct ferry_access){.rank = other});
    return 1;
}

/* Every ticket stands for all that this rank has started. */
static bool test(void *state, void *module, uint64_t ticket, uint32_t rank) {
    progress(state);
    struct message *it = messages;
    while (it && it->is_order) it = it->next;
    return !it;
}

static void detach(void *state, void *module) { free(any->targets), free(any->allocation), free(any), any = NULL; }
static void *open_component(const struct ferry_host *given) { return (void *)(host = given); }
static void close_component(void *state) {}

static const struct ferry_osc table = {attach, progress, join, memory, access, synchronize, test, detach};

static const struct ferry_component component = {
    FERRY_COMPONENT_HEADER, .framework = "osc",     .name = "orders",         .about = "An answered message for each call",
    .priority = 90,         .open = open_component, .close = close_component, .table = &table,
    .table_size = sizeof table};

const struct ferry_component *ferry_plugin_component(size_t index) { return index ? NULL : &component; }
