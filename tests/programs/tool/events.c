/* Events of the messages that a process sends to itself. */
#include <stddef.h>

#include "check.h"

struct data {
    int rank, tag;
    MPI_Count bytes;
};

struct log {
    MPI_T_event_registration registration;
    struct data last;
    MPI_Count time, events, dropped, freed;
};

static MPI_T_event_instance past;

static void on_event(MPI_T_event_instance event, MPI_T_event_registration registration, MPI_T_cb_safety safety, void *state) {
    struct log *log = state;
    MPI_Count time, bytes;
    int source;
    CHECK(registration == log->registration && safety == MPI_T_CB_REQUIRE_NONE && !log->freed);
    CHECK(!MPI_T_event_copy(event, &log->last) && !MPI_T_event_read(event, 2, &bytes) && bytes == log->last.bytes);
    CHECK_EQ(MPI_T_event_read(event, 3, &bytes), MPI_T_ERR_INVALID_INDEX);
    CHECK(!MPI_T_event_get_source(event, &source) && source == 0);
    CHECK(!MPI_T_event_get_timestamp(event, &time) && time >= log->time);
    log->time = time, log->events++, past = event;
}

static void on_dropped(MPI_Count count, MPI_T_event_registration registration, int source, MPI_T_cb_safety safety, void *state) {
    ((struct log *)state)->dropped += count;
}

static void on_free(MPI_T_event_registration registration, MPI_T_cb_safety safety, void *state) {
    ((struct log *)state)->freed++;
}

static void is_empty(MPI_Info info) {
    int keys;
    MPI_Info_get_nkeys(info, &keys);
    CHECK(keys == 0 && !MPI_Info_free(&info));
}

static void watch(struct log *log, const char *name) {
    int index, count = 4, binding, items;
    MPI_Datatype types[4];
    MPI_Aint places[4];
    MPI_T_enum names;
    MPI_Info info;
    MPI_Comm comm = MPI_COMM_SELF;
    CHECK(!MPI_T_event_get_index(name, &index));
    CHECK(!MPI_T_event_get_info(index, NULL, NULL, NULL, types, places, &count, &names, &info, NULL, NULL, &binding));
    CHECK(count == 3 && binding == MPI_T_BIND_MPI_COMM && types[1] == MPI_INT && types[2] == MPI_COUNT);
    CHECK(places[1] == offsetof(struct data, tag) && places[2] == offsetof(struct data, bytes));
    CHECK(!MPI_T_enum_get_info(names, &items, NULL, NULL) && items == 3);
    CHECK(!MPI_T_event_handle_alloc(index, &comm, MPI_INFO_NULL, &log->registration));
    CHECK(!MPI_T_event_register_callback(log->registration, MPI_T_CB_REQUIRE_THREAD_SAFE, info, log, on_event));
    CHECK(!MPI_T_event_set_dropped_handler(log->registration, on_dropped));
    CHECK(!MPI_T_event_handle_set_info(log->registration, info));
    CHECK(!MPI_T_event_callback_set_info(log->registration, MPI_T_CB_REQUIRE_THREAD_SAFE, info));
    CHECK_EQ(MPI_T_event_callback_set_info(log->registration, (MPI_T_cb_safety)1, info), MPI_T_ERR_INVALID);
    is_empty(info);
    CHECK(!MPI_T_event_handle_get_info(log->registration, &info));
    is_empty(info);
    CHECK(!MPI_T_event_callback_get_info(log->registration, MPI_T_CB_REQUIRE_THREAD_SAFE, &info));
    is_empty(info);
    CHECK(!MPI_T_source_get_timestamp(0, &log->time));
}

int main(int argc, char **argv) {
    int provided, count, listed, category, flag, indices[8], out[5] = {0}, in[9];
    MPI_T_source_order order;
    MPI_Count rate, now;
    struct log sent = {0}, posted = {0}, received = {0};
    CHECK(!MPI_T_init_thread(MPI_THREAD_SINGLE, &provided));
    MPI_Init(&argc, &argv);
    CHECK(!MPI_T_source_get_num(&count) && count == 1);
    CHECK(!MPI_T_source_get_info(0, NULL, NULL, NULL, NULL, &order, &rate, NULL, NULL) && order == MPI_T_SOURCE_ORDERED);
    double before = MPI_Wtime();
    CHECK(!MPI_T_source_get_timestamp(0, &now) && (double)now / rate > before - 1e-3 && (double)now / rate < MPI_Wtime() + 1e-3);
    CHECK(!MPI_T_event_get_num(&count) && !MPI_T_category_get_index("pml", &category));
    CHECK(!MPI_T_category_get_num_events(category, &listed) && listed == count);
    CHECK(!MPI_T_category_get_events(category, 8, indices) && indices[count - 1] == count - 1);

    watch(&sent, "pml_message_sent"), watch(&posted, "pml_receive_posted"), watch(&received, "pml_message_received");
    MPI_Sendrecv(out, 5, MPI_INT, 0, 7, in, 9, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_SELF, MPI_STATUS_IGNORE);
    MPI_Sendrecv(out, 1, MPI_INT, 0, 8, in, 9, MPI_INT, 0, 8, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Iprobe(0, 0, MPI_COMM_SELF, &flag, MPI_STATUS_IGNORE);
    CHECK(sent.events == 1 && sent.last.rank == 0 && sent.last.tag == 7 && sent.last.bytes == 20);
    CHECK(posted.events == 1 && posted.last.rank == MPI_ANY_SOURCE && posted.last.bytes == 36);
    CHECK(received.events == 1 && received.last.tag == 7 && received.last.bytes == 20 && received.time >= sent.time);
    CHECK_EQ(MPI_T_event_get_timestamp(past, &now), MPI_T_ERR_INVALID_HANDLE);
    CHECK(!MPI_T_event_handle_free(posted.registration, &posted, on_free) && posted.freed == 1);
    CHECK_EQ(MPI_T_event_handle_free(posted.registration, NULL, NULL), MPI_T_ERR_INVALID_HANDLE);

    /* Receives of messages that have arrived need no progress, so their events overflow the queue. */
    enum { MANY = 70000 };
    for (int i = 0; i < MANY; i++) {
        MPI_Request request;
        MPI_Isend(out, 0, MPI_INT, 0, 0, MPI_COMM_SELF, &request);
        MPI_Request_free(&request);
    }
    MPI_Sendrecv(out, 0, MPI_INT, 0, 1, in, 0, MPI_INT, 0, 1, MPI_COMM_SELF, MPI_STATUS_IGNORE);
    for (int i = 0; i < MANY; i++) MPI_Recv(in, 0, MPI_INT, 0, 0, MPI_COMM_SELF, MPI_STATUS_IGNORE);
    CHECK(!MPI_T_event_handle_free(sent.registration, &sent, on_free));
    CHECK(!MPI_T_event_handle_free(received.registration, &received, on_free));
    CHECK_EQ(sent.events + sent.dropped, MANY + 2);
    CHECK_EQ(received.events + received.dropped, MANY + 2);
    CHECK(sent.dropped + received.dropped > 0 && posted.events == 1);
    CHECK(!MPI_T_finalize());
    return MPI_Finalize();
}
