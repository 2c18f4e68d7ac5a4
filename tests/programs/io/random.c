/* Seeded random views, buffers and hints against a model of the file. Ranks leave holes, which must
 * keep their bytes, write over each other with the same bytes, and read past the file's end. */
#include "io.h"

enum { MOST = 40000, MOST_BLOCKS = 12, UNTOUCHED = 0xee };

struct access {
    int unit, displacement, extent, blocks, lengths[MOST_BLOCKS], starts[MOST_BLOCKS];
    int repeats, period; /* The blocks are a vector's element. */
    int offset, count;   /* In units. */
    int places[MOST];    /* Where in the file each byte of the access is. */
};

static uint64_t state;
static int below(int limit) {
    state = state * 6364136223846793005u + 1442695040888963407u;
    return (state >> 33) % limit;
}

static unsigned char byte_at(int place, int version) { return (place * 7 + place / 251 + version * 101) % 199; }

static void invent(struct access *a, int unit) {
    int end = 0, bytes = 0, longest = below(3) ? 3 : 200;
    a->unit = unit;
    a->displacement = below(2) ? unit * below(20) : below(100);
    a->blocks = 1 + below(below(2) ? 1 : MOST_BLOCKS);
    for (int i = 0; i < a->blocks; i++) {
        a->starts[i] = end + below(4);
        a->lengths[i] = below(longest) + (i == 0);
        end = a->starts[i] + a->lengths[i];
    }
    a->repeats = 1 + below(5);
    a->period = end + below(3);
    a->extent = a->repeats * a->period + below(3);
    a->offset = below(30);
    int wanted = below(6) ? below(MOST / 4 / unit) : 0, skip = a->offset;
    for (int tile = 0;; tile++)
        for (int repeat = 0; repeat < a->repeats; repeat++)
            for (int i = 0; i < a->blocks; i++)
                for (int j = 0; j < a->lengths[i]; j++) {
                    int place = a->displacement + unit * (tile * a->extent + repeat * a->period + a->starts[i] + j);
                    if (skip-- > 0) continue;
                    a->count = bytes / unit;
                    if (a->count == wanted || place + unit > MOST) return;
                    for (int k = 0; k < unit; k++) a->places[bytes++] = place + k;
                }
}

/* Returns the etype. */
static MPI_Datatype set_view(MPI_File file, const struct access *a, MPI_Info info) {
    MPI_Datatype etype, blocks, repeated, filetype;
    MPI_Type_contiguous(a->unit, MPI_BYTE, &etype);
    MPI_Type_indexed(a->blocks, a->lengths, a->starts, etype, &blocks);
    MPI_Type_create_hvector(a->repeats, 1, a->period * a->unit, blocks, &repeated);
    MPI_Type_create_resized(repeated, 0, a->extent * a->unit, &filetype);
    MPI_Type_commit(&etype);
    MPI_Type_commit(&filetype);
    MPI_File_set_view(file, a->displacement, etype, filetype, "native", info);
    MPI_Type_free(&blocks);
    MPI_Type_free(&repeated);
    MPI_Type_free(&filetype);
    return etype;
}

static MPI_Info random_hints(int is_late) {
    char window[16], aggregators[16];
    MPI_Info info;
    sprintf(window, "%d", below(2) ? 512 << below(8) : 512 + below(9000));
    sprintf(aggregators, "%d", 1 + below(size));
    MPI_Info_create(&info);
    MPI_Info_set(info, "cb_buffer_size", window);
    MPI_Info_set(info, "cb_nodes", aggregators);
    /* Until this is given, ranks read a local file for themselves. */
    if (is_late) MPI_Info_set(info, "collective_buffering", "true");
    return info;
}

static void trial(MPI_File file, int seed) {
    static struct access mine, other;
    static unsigned char model[MOST], found[MOST + 1], buffer[2 * MOST];
    state = seed;
    int unit = (int[]){1, 2, 3, 4, 8, 16}[below(6)], len = below(MOST), collective = below(4);
    MPI_Info info = random_hints(seed >= 20 * 16);

    memset(model, 0, MOST);
    for (int i = 0; i < len; i++) model[i] = byte_at(i, 0);
    MPI_File_set_size(file, 0);
    MPI_File_set_view(file, 0, MPI_BYTE, MPI_BYTE, "native", info);
    MPI_File_write_at_all(file, 0, model, rank == 0 ? len : 0, MPI_BYTE, MPI_STATUS_IGNORE);

    for (int reading = 0; reading < 2; reading++) {
        int spread = 1;
        for (int r = 0; r < size; r++) {
            struct access *a = r == rank ? &mine : &other;
            invent(a, unit);
            int its_spread = 1 + below(2);
            if (r == rank) spread = its_spread;
            for (int i = 0; i < a->count * unit && !reading; i++) {
                model[a->places[i]] = byte_at(a->places[i], 1);
                if (a->places[i] >= len) len = a->places[i] + 1;
            }
        }
        MPI_Datatype etype = set_view(file, &mine, MPI_INFO_NULL), memory = one_in(spread, etype);
        MPI_Status status;
        int bytes = mine.count * unit, present = 0;
#define IN_BUFFER(i) buffer[(i) / unit * unit * spread + (i) % unit]
        memset(buffer, UNTOUCHED, sizeof buffer);
        if (reading) {
            (collective ? MPI_File_read_at_all : MPI_File_read_at)(file, mine.offset, buffer, mine.count, memory, &status);
            for (; present < bytes && mine.places[present] < len; present++) {
                CHECK_EQ(IN_BUFFER(present), model[mine.places[present]]);
                IN_BUFFER(present) = UNTOUCHED;
            }
            CHECK_EQ(count_of(&status, MPI_BYTE), present);
            for (size_t i = 0; i < sizeof buffer; i++) CHECK(buffer[i] == UNTOUCHED);
        } else {
            for (int i = 0; i < bytes; i++) IN_BUFFER(i) = model[mine.places[i]];
            (collective ? MPI_File_write_at_all : MPI_File_write_at)(file, mine.offset, buffer, mine.count, memory, &status);
            CHECK_EQ(count_of(&status, MPI_BYTE), bytes);
            CHECK_EQ(contents("random", found, sizeof found), len);
            CHECK(!memcmp(found, model, len));
        }
        MPI_Offset place, end;
        if (bytes) {
            MPI_File_get_byte_offset(file, mine.offset + mine.count - 1, &place);
            CHECK_EQ(place, mine.places[bytes - unit]);
        }
        if (present > 0 && present < bytes) {
            MPI_File_seek(file, 0, MPI_SEEK_END);
            MPI_File_get_position(file, &end);
            CHECK_EQ(end, mine.offset + (present + unit - 1) / unit);
        }
        MPI_Type_free(&memory);
        MPI_Type_free(&etype);
    }
    MPI_Info_free(&info);
}

/* Usage: random FOLDER TRIALS */
int main(int argc, char **argv) {
    start(argc, argv, MPI_THREAD_SINGLE);
    MPI_File file = scratch_file("random", MPI_INFO_NULL);
    for (int seed = 0; seed < atoi(argv[2]); seed++) trial(file, seed * 16 + size);
    MPI_File_close(&file);
    return MPI_Finalize();
}
