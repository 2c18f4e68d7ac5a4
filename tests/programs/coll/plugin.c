/* A coll component that does Allreduce by passing a running total along the ranks, and declines the rest. */
#include <ferry/plugin.h>
#include <stdio.h>
#include <stdlib.h>

enum stage { RECEIVE, COMBINE, PASS_ON, SHARE };
struct progress { enum stage stage; struct ferry_buffer mine, earlier; };

static void *open_component(const struct ferry_host *host) { return calloc(1, sizeof(int)); }

static void close_component(void *calls) {
    printf("the plugin made %d calls\n", *(int *)calls);
    free(calls);
}

static uint64_t forced(void *calls) { return 0; }
static void *attach(void *calls, const struct ferry_members *members) { return members->remote_size ? NULL : calls; }
static void detach(void *calls) {}
static bool arm(void *calls, const struct ferry_coll_call *call, struct ferry_sleep *sleep) { return true; }

static enum ferry_coll_answer advance(void *calls, const struct ferry_coll_call *call, void **state) {
    if (call->what.kind != FERRY_COLL_ALLREDUCE) return FERRY_COLL_DECLINED;
    const struct ferry_coll_services *library = call->services;
    struct ferry_buffer in = ferry_block(&call->what.input, 0), out = ferry_block(&call->what.output, 0);
    uint32_t rank = call->what.rank, last = call->what.size - 1;
    if (!*state) {
        *state = library->allocate(call, sizeof(struct progress));
        *(struct progress *)*state = (struct progress){
            RECEIVE, {library->allocate(call, in.len), in.len}, {library->allocate(call, in.len), in.len}};
        ++*(int *)calls;
    }
    for (struct progress *at = *state; library->test(call, FERRY_COLL_ALL);) {
        switch (at->stage++) {
        case RECEIVE:
            library->copy(call, &at->mine, &in);
            if (rank > 0) library->recv(call, rank - 1, &at->earlier);
            break;
        case COMBINE:
            if (rank > 0 && !library->combine(call, at->mine.base, at->earlier.base, at->mine.base, in.len))
                return FERRY_COLL_PENDING;
            break;
        case PASS_ON:
            if (rank == last) break;
            library->send(call, rank + 1, &at->mine);
            library->recv(call, last, &out);
            return FERRY_COLL_DONE;
        case SHARE:
            for (uint32_t other = 0; other < last; other++) library->send(call, other, &at->mine);
            library->copy(call, &out, &at->mine);
            return FERRY_COLL_DONE;
        }
    }
    return FERRY_COLL_PENDING;
}

static const struct ferry_coll table = {forced, attach, detach, advance, arm};

static const struct ferry_component component = {
    FERRY_COMPONENT_HEADER, .framework = "coll",       .name = "relay",          .about = "Allreduce along a chain",
    .priority = 90,         .open = open_component,    .close = close_component, .table = &table,
    .table_size = sizeof table};

const struct ferry_component *ferry_plugin_component(size_t index) { return index ? NULL : &component; }
