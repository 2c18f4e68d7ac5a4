/* One message above 4 GiB from rank 0 to rank 1, first contiguous and then with holes on both sides.
 * Only the receiver needs that much memory. */
#define _GNU_SOURCE
#include "check.h"
#include <sys/mman.h>
#include <unistd.h>

/* In words. The period of the sender's memory is odd in pages, so an offset cut to 32 bits shows. */
static const size_t PERIOD = 251 * 8192, SENT_ROW = 1000, RECEIVED_ROW = 1600, WORDS = 67200 * 8000;

static uint64_t *map(void *at, size_t words, int flags, int file) {
    void *memory = mmap(at, 8 * words, PROT_READ | PROT_WRITE, flags, file, 0);
    CHECK(memory != MAP_FAILED);
    return memory;
}

/* Rows of `row` words, each followed by a hole of one. */
static MPI_Datatype rows_of(size_t row) {
    MPI_Datatype type;
    MPI_Type_vector_c(WORDS / row, row, row + 1, MPI_UINT64_T, &type);
    MPI_Type_commit(&type);
    return type;
}

static void check_received(const uint64_t *words, size_t holes) {
    size_t expected = 0, sent_left = SENT_ROW, wrong = 0;
    for (size_t row = 0; row < WORDS / RECEIVED_ROW; row++, words += RECEIVED_ROW + holes)
        for (size_t i = 0; i < RECEIVED_ROW; i++) {
            wrong |= words[i] ^ ~expected++;
            if (--sent_left == 0) sent_left = SENT_ROW, expected += holes;
            if (expected >= PERIOD) expected -= PERIOD;
        }
    CHECK(!wrong);
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    size_t span = (WORDS + WORDS / SENT_ROW) / PERIOD * PERIOD + PERIOD;
    uint64_t *words = map(NULL, span, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1);
    if (world_rank() == 0) {
        int file = memfd_create("period", 0);
        CHECK(!ftruncate(file, 8 * PERIOD));
        for (size_t at = 0; at < span; at += PERIOD) map(words + at, PERIOD, MAP_SHARED | MAP_FIXED, file);
        for (size_t i = 0; i < PERIOD; i++) words[i] = ~i;
        MPI_Send_c(words, 8 * WORDS, MPI_BYTE, 1, 0, MPI_COMM_WORLD);
        MPI_Send(words, 1, rows_of(SENT_ROW), 1, 0, MPI_COMM_WORLD);
    } else {
        MPI_Status status;
        MPI_Count count;
        madvise(words, 8 * span, MADV_HUGEPAGE);
        MPI_Recv_c(words, 8 * WORDS + 8, MPI_BYTE, 0, 0, MPI_COMM_WORLD, &status);
        MPI_Get_count_c(&status, MPI_BYTE, &count);
        CHECK(count > 1LL << 32 && count == (MPI_Count)(8 * WORDS) && words[WORDS] == 0);
        check_received(words, 0);

        MPI_Datatype rows = rows_of(RECEIVED_ROW);
        for (size_t hole = RECEIVED_ROW; hole < span; hole += RECEIVED_ROW + 1) words[hole] = 7;
        MPI_Recv(words, 1, rows, 0, 0, MPI_COMM_WORLD, &status);
        MPI_Get_elements_c(&status, rows, &count);
        CHECK_EQ(count, WORDS);
        check_received(words, 1);
        for (size_t hole = RECEIVED_ROW; hole < span; hole += RECEIVED_ROW + 1) CHECK(words[hole] == 7);
    }
    return MPI_Finalize();
}
