/* Performance variables count a ring's traffic. */
#include "check.h"

enum { LONGEST = 1 << 20, BYTES = 1 + 100 + LONGEST };
static MPI_T_pvar_session session;
static MPI_Comm ring;
static int left, right;

static MPI_T_pvar_handle handle_of(const char *name, int class, int count) {
    int index, its_count, its_class, binding, read_only, continuous;
    MPI_Datatype type;
    MPI_T_pvar_handle handle;
    CHECK(!MPI_T_pvar_get_index(name, class, &index));
    CHECK(!MPI_T_pvar_get_info(index, NULL, NULL, NULL, &its_class, &type, NULL, NULL, NULL, &binding, &read_only, &continuous, NULL));
    CHECK(its_class == class && type == MPI_UNSIGNED_LONG_LONG && !read_only && !continuous);
    CHECK(!MPI_T_pvar_handle_alloc(session, index, binding == MPI_T_BIND_MPI_COMM ? &ring : NULL, &handle, &its_count));
    CHECK_EQ(its_count, count);
    return handle;
}

static long long value(MPI_T_pvar_handle handle, int element) {
    unsigned long long values[64];
    CHECK(!MPI_T_pvar_read(session, handle, values));
    return values[element];
}

/* Three messages, of which the last is taken by a matched probe. */
static void pass(MPI_Comm comm) {
    static char out[LONGEST], in[LONGEST];
    MPI_Request request;
    MPI_Message message;
    MPI_Sendrecv(out, 1, MPI_CHAR, right, 0, in, LONGEST, MPI_CHAR, MPI_ANY_SOURCE, 0, comm, MPI_STATUS_IGNORE);
    MPI_Irecv(in, LONGEST, MPI_CHAR, left, 1, comm, &request);
    MPI_Send(out, LONGEST, MPI_CHAR, right, 1, comm);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Isend(out, 100, MPI_CHAR, right, 2, comm, &request);
    MPI_Mprobe(left, 2, comm, &message, MPI_STATUS_IGNORE);
    MPI_Mrecv(in, LONGEST, MPI_CHAR, &message, MPI_STATUS_IGNORE);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
}

int main(int argc, char **argv) {
    int provided, count, listed, category, indices[64];
    MPI_Init(&argc, &argv);
    CHECK(!MPI_T_init_thread(MPI_THREAD_MULTIPLE, &provided) && provided == MPI_THREAD_MULTIPLE);
    int size = world_size();
    left = (world_rank() + size - 1) % size, right = (world_rank() + 1) % size;
    MPI_Comm_dup(MPI_COMM_WORLD, &ring);
    CHECK(!MPI_T_pvar_get_num(&count) && !MPI_T_category_get_index("pml", &category));
    CHECK(!MPI_T_category_get_info(category, NULL, NULL, NULL, NULL, NULL, &listed, NULL) && listed == count);
    CHECK(!MPI_T_category_get_pvars(category, 64, indices) && indices[count - 1] == count - 1);

    CHECK(!MPI_T_pvar_session_create(&session));
    MPI_T_pvar_handle sent = handle_of("pml_messages_sent", MPI_T_PVAR_CLASS_COUNTER, 1),
                      received = handle_of("pml_bytes_received", MPI_T_PVAR_CLASS_AGGREGATE, 1),
                      sizes = handle_of("pml_message_sizes", MPI_T_PVAR_CLASS_COUNTER, 64),
                      to = handle_of("pml_bytes_sent_to", MPI_T_PVAR_CLASS_AGGREGATE, size),
                      from = handle_of("pml_messages_received_from", MPI_T_PVAR_CLASS_COUNTER, size);
    pass(ring);
    CHECK_EQ(value(sent, 0), 0);
    CHECK(!MPI_T_pvar_start(session, MPI_T_PVAR_ALL_HANDLES));
    pass(ring), pass(MPI_COMM_WORLD);
    CHECK(!MPI_T_pvar_stop(session, sent));
    pass(ring);
    CHECK_EQ(value(sent, 0), 6);
    CHECK_EQ(value(received, 0), 3 * BYTES);
    CHECK(value(sizes, 0) == 0 && value(sizes, 1) == 3 && value(sizes, 7) == 3 && value(sizes, 21) == 3);
    CHECK(value(to, right) == 2 * BYTES && value(to, left) == 0);
    CHECK_EQ(value(from, left), 6);
    CHECK_EQ(value(from, right), 0);

    unsigned long long number = 40;
    CHECK(!MPI_T_pvar_write(session, sent, &number) && !MPI_T_pvar_start(session, sent));
    pass(ring);
    CHECK(!MPI_T_pvar_readreset(session, sent, &number) && number == 43 && value(sent, 0) == 0);
    CHECK(!MPI_T_pvar_reset(session, MPI_T_PVAR_ALL_HANDLES) && value(from, left) == 0);

    MPI_T_pvar_session other;
    MPI_T_pvar_handle unmade;
    CHECK(!MPI_T_pvar_session_create(&other));
    CHECK_EQ(MPI_T_pvar_read(other, sent, &number), MPI_T_ERR_INVALID_HANDLE);
    CHECK_EQ(MPI_T_pvar_read(session, MPI_T_PVAR_ALL_HANDLES, &number), MPI_T_ERR_INVALID_HANDLE);
    CHECK_EQ(MPI_T_pvar_get_index("pml_messages_sent", MPI_T_PVAR_CLASS_TIMER, &listed), MPI_T_ERR_INVALID_NAME);
    CHECK_EQ(MPI_T_pvar_handle_alloc(other, count, NULL, &unmade, &listed), MPI_T_ERR_INVALID_INDEX);
    CHECK_EQ(MPI_T_pvar_handle_alloc(other, count - 1, NULL, &unmade, &listed), MPI_T_ERR_INVALID);
    CHECK(!MPI_T_pvar_handle_free(session, &sent) && sent == MPI_T_PVAR_HANDLE_NULL);
    CHECK(!MPI_T_pvar_session_free(&other) && other == MPI_T_PVAR_SESSION_NULL);
    CHECK_EQ(MPI_T_pvar_start(other, to), MPI_T_ERR_INVALID_SESSION);
    CHECK(!MPI_T_finalize());
    pass(ring);
    return MPI_Finalize();
}
