/* Every constructor's arguments come back as they were given, in both forms. */
#include "check.h"

#define INTS(...) (int[]){__VA_ARGS__}
#define SPANS(...) (MPI_Aint[]){__VA_ARGS__}
#define COUNTS(...) (MPI_Count[]){__VA_ARGS__}

static MPI_Datatype type;

/* The contents of `type` as "integers|addresses|large counts|sizes of datatypes". Then frees it. */
static void expect(int expected_combiner, const char *expected) {
    MPI_Count ni, na, nc, nd, counts[20];
    MPI_Aint addresses[20];
    MPI_Datatype types[20];
    int combiner, integers[20], size, narrow[3];
    char text[300], *end = text;
    MPI_Type_get_envelope_c(type, &ni, &na, &nc, &nd, &combiner);
    CHECK_EQ(combiner, expected_combiner);
    if (nc == 0) {
        MPI_Type_get_envelope(type, &narrow[0], &narrow[1], &narrow[2], &combiner);
        CHECK(narrow[0] == ni && narrow[1] == na && narrow[2] == nd && combiner == expected_combiner);
        MPI_Type_get_contents(type, ni, na, nd, integers, addresses, types);
    } else {
        MPI_Type_get_contents_c(type, ni, na, nc, nd, integers, addresses, counts, types);
    }
    for (int i = 0; i < ni; i++) end += sprintf(end, " %d", integers[i]);
    end += sprintf(end, "|");
    for (int i = 0; i < na; i++) end += sprintf(end, " %ld", (long)addresses[i]);
    end += sprintf(end, "|");
    for (int i = 0; i < nc; i++) end += sprintf(end, " %lld", (long long)counts[i]);
    end += sprintf(end, "|");
    for (int i = 0; i < nd; i++) MPI_Type_size(types[i], &size), end += sprintf(end, " %d", size);
    if (strcmp(text, expected)) fprintf(stderr, "got \"%s\", not \"%s\"\n", text, expected);
    CHECK(!strcmp(text, expected));
    if (nd != 0) MPI_Type_free(&type);
}

static void plain(void) {
    MPI_Type_dup(MPI_INT, &type);
    expect(MPI_COMBINER_DUP, "||| 4");
    MPI_Type_contiguous(5, MPI_INT, &type);
    expect(MPI_COMBINER_CONTIGUOUS, " 5||| 4");
    MPI_Type_vector(5, 2, -3, MPI_INT, &type);
    expect(MPI_COMBINER_VECTOR, " 5 2 -3||| 4");
    MPI_Type_create_hvector(5, 2, 24, MPI_INT, &type);
    expect(MPI_COMBINER_HVECTOR, " 5 2| 24|| 4");
    MPI_Type_indexed(2, INTS(1, 0), INTS(7, 8), MPI_INT, &type);
    expect(MPI_COMBINER_INDEXED, " 2 1 0 7 8||| 4");
    MPI_Type_create_hindexed(2, INTS(1, 0), SPANS(7, 8), MPI_INT, &type);
    expect(MPI_COMBINER_HINDEXED, " 2 1 0| 7 8|| 4");
    MPI_Type_create_indexed_block(2, 3, INTS(7, 8), MPI_INT, &type);
    expect(MPI_COMBINER_INDEXED_BLOCK, " 2 3 7 8||| 4");
    MPI_Type_create_hindexed_block(2, 3, SPANS(7, 8), MPI_INT, &type);
    expect(MPI_COMBINER_HINDEXED_BLOCK, " 2 3| 7 8|| 4");
    MPI_Type_create_struct(2, INTS(1, 3), SPANS(8, 0), (MPI_Datatype[]){MPI_INT, MPI_CHAR}, &type);
    expect(MPI_COMBINER_STRUCT, " 2 1 3| 8 0|| 4 1");
    MPI_Type_create_subarray(2, INTS(8, 9), INTS(3, 4), INTS(1, 0), MPI_ORDER_C, MPI_INT, &type);
    expect(MPI_COMBINER_SUBARRAY, " 2 8 9 3 4 1 0 12||| 4");
    MPI_Type_create_darray(3, 2, 1, INTS(50), INTS(MPI_DISTRIBUTE_CYCLIC), INTS(4), INTS(3), MPI_ORDER_FORTRAN, MPI_INT, &type);
    expect(MPI_COMBINER_DARRAY, " 3 2 1 50 18 4 3 15||| 4");
    MPI_Type_create_resized(MPI_INT, -4, 12, &type);
    expect(MPI_COMBINER_RESIZED, "| -4 12|| 4");
    MPI_Type_create_f90_integer(7, &type);
    expect(MPI_COMBINER_F90_INTEGER, " 7|||");
    MPI_Type_create_f90_real(7, MPI_UNDEFINED, &type);
    expect(MPI_COMBINER_F90_REAL, " 7 -32766|||");
    MPI_Type_create_f90_complex(7, 40, &type);
    expect(MPI_COMBINER_F90_COMPLEX, " 7 40|||");
}

static void large(void) {
    MPI_Type_contiguous_c(5000000000, MPI_INT, &type);
    expect(MPI_COMBINER_CONTIGUOUS, "|| 5000000000| 4");
    MPI_Type_vector_c(5, 2, -3, MPI_INT, &type);
    expect(MPI_COMBINER_VECTOR, "|| 5 2 -3| 4");
    MPI_Type_create_hvector_c(5, 2, 24, MPI_INT, &type);
    expect(MPI_COMBINER_HVECTOR, "|| 5 2 24| 4");
    MPI_Type_indexed_c(2, COUNTS(1, 0), COUNTS(7, 8), MPI_INT, &type);
    expect(MPI_COMBINER_INDEXED, "|| 2 1 0 7 8| 4");
    MPI_Type_create_hindexed_c(2, COUNTS(1, 0), COUNTS(7, 8), MPI_INT, &type);
    expect(MPI_COMBINER_HINDEXED, "|| 2 1 0 7 8| 4");
    MPI_Type_create_indexed_block_c(2, 3, COUNTS(7, 8), MPI_INT, &type);
    expect(MPI_COMBINER_INDEXED_BLOCK, "|| 2 3 7 8| 4");
    MPI_Type_create_hindexed_block_c(2, 3, COUNTS(7, 8), MPI_INT, &type);
    expect(MPI_COMBINER_HINDEXED_BLOCK, "|| 2 3 7 8| 4");
    MPI_Type_create_struct_c(2, COUNTS(1, 3), COUNTS(8, 0), (MPI_Datatype[]){MPI_INT, MPI_CHAR}, &type);
    expect(MPI_COMBINER_STRUCT, "|| 2 1 3 8 0| 4 1");
    MPI_Type_create_subarray_c(2, COUNTS(8, 9), COUNTS(3, 4), COUNTS(1, 0), MPI_ORDER_C, MPI_INT, &type);
    expect(MPI_COMBINER_SUBARRAY, " 2 12|| 8 9 3 4 1 0| 4");
    MPI_Type_create_darray_c(3, 2, 1, COUNTS(50), INTS(MPI_DISTRIBUTE_CYCLIC), INTS(4), INTS(3), MPI_ORDER_FORTRAN, MPI_INT, &type);
    expect(MPI_COMBINER_DARRAY, " 3 2 1 18 4 3 15|| 50| 4");
    MPI_Type_create_resized_c(MPI_INT, -4, 12, &type);
    expect(MPI_COMBINER_RESIZED, "|| -4 12| 4");
}

/* A derived part is the caller's to free, whether or not the program still has its first handle. */
static void derived_parts(void) {
    MPI_Datatype inner, outer;
    int count;
    MPI_Type_vector(2, 1, 3, MPI_INT, &inner);
    MPI_Type_contiguous(4, inner, &outer);
    for (int round = 0; round < 2; round++) {
        MPI_Type_get_contents(outer, 1, 0, 1, &count, NULL, &type);
        expect(MPI_COMBINER_VECTOR, " 2 1 3||| 4");
        if (round == 0) MPI_Type_free(&inner);
    }
    MPI_Type_free(&outer);
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    plain(), large(), derived_parts();
    return MPI_Finalize();
}
