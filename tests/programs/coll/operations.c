/* Every predefined operation on every type, against C's own arithmetic, at counts on both sides of each
 * vector width. A pair that the standard does not define must be refused. */
#include <complex.h>
#include <stdbool.h>

#include "check.h"

enum { MOST = 65, ARITHMETIC = 1, ORDER = 2, BITWISE = 4, LOGICAL = 8, LOCATION = 16 };
enum { INTEGER = ARITHMETIC | ORDER | BITWISE, C_INTEGER = INTEGER | LOGICAL, REAL = ARITHMETIC | ORDER };

static int rank, size;

/* Integers of all widths, a quarter of them zero. Sums and products of them overflow. */
static unsigned long long bits(int from, int i) {
    unsigned long long mixed = (from * 131ull + i + 1) * 0x9e3779b97f4a7c15ull;
    return mixed >> 40 & 3 ? mixed ^ mixed >> 29 : 0;
}

/* Numbers whose sums and products are exact in any order. */
static int small(int from, int i) { return (int)(bits(from, i) % 5) - 2; }

static void only(MPI_Datatype type, int allowed) {
    const struct { MPI_Op op; int group; } all[] = {
        {MPI_SUM, ARITHMETIC}, {MPI_PROD, ARITHMETIC}, {MPI_MIN, ORDER},       {MPI_MAX, ORDER},
        {MPI_BAND, BITWISE},   {MPI_BOR, BITWISE},     {MPI_BXOR, BITWISE},    {MPI_LAND, LOGICAL},
        {MPI_LOR, LOGICAL},    {MPI_LXOR, LOGICAL},    {MPI_MINLOC, LOCATION}, {MPI_MAXLOC, LOCATION},
        {MPI_REPLACE, 0},      {MPI_NO_OP, 0}};
    char in[64] = {0}, inout[64] = {0};
    for (int i = 0; i < COUNT_OF(all); i++)
        CHECK_ERROR(MPI_Reduce_local(in, inout, 1, type, all[i].op), all[i].group & allowed ? MPI_SUCCESS : MPI_ERR_OP);
}

/* `make` sees `from` and `i`; `combine` and `same` see `a` and `b`. */
#define TRY(T, type, op, make, combine, same)                                      \
    for (int count = 1; count <= MOST; count++) {                                  \
        T all[size][MOST], out[MOST];                                              \
        memset(all, 0, sizeof all);                                                \
        for (int from = 0; from < size; from++)                                    \
            for (int i = 0; i < count; i++) all[from][i] = make;                   \
        memcpy(out, all[size - 1], sizeof out);                                    \
        if (count % 16 == 1) MPI_Allreduce(all[rank], out, count, type, op, MPI_COMM_WORLD); \
        else for (int from = size - 2; from >= 0; from--) MPI_Reduce_local(all[from], out, count, type, op); \
        for (int i = 0; i < count; i++) {                                          \
            T a = all[0][i], b;                                                    \
            for (int from = 1; from < size; from++) b = all[from][i], a = combine; \
            b = out[i];                                                            \
            CHECK((same) || !#type " with " #op);                                  \
        }                                                                          \
    }

#define SUMS(T, type, make, Wide)                            \
    TRY(T, type, MPI_SUM, make, (Wide)a + (Wide)b, a == b)   \
    TRY(T, type, MPI_PROD, make, (Wide)a * (Wide)b, a == b)
#define EXTREMES(T, type, make)                          \
    TRY(T, type, MPI_MIN, make, a < b ? a : b, a == b)   \
    TRY(T, type, MPI_MAX, make, a > b ? a : b, a == b)
#define BITS(T, type)                                       \
    TRY(T, type, MPI_BAND, bits(from, i), a & b, a == b)    \
    TRY(T, type, MPI_BOR, bits(from, i), a | b, a == b)     \
    TRY(T, type, MPI_BXOR, bits(from, i), a ^ b, a == b)
#define TRUTHS(T, type, make)                      \
    TRY(T, type, MPI_LAND, make, a && b, a == b)   \
    TRY(T, type, MPI_LOR, make, a || b, a == b)    \
    TRY(T, type, MPI_LXOR, make, !a != !b, a == b)

#define INTEGERS(T, type, allowed) \
    only(type, allowed);           \
    SUMS(T, type, bits(from, i), unsigned __int128) EXTREMES(T, type, bits(from, i)) BITS(T, type)
#define C_INTEGERS(T, type) INTEGERS(T, type, C_INTEGER) TRUTHS(T, type, bits(from, i))
#define REALS(T, type) only(type, REAL); SUMS(T, type, small(from, i), T) EXTREMES(T, type, small(from, i))
#define COMPLEXES(T, type) only(type, ARITHMETIC); SUMS(T, type, small(from, i) + I * small(from, i + 99), T)
#define LOGICALS(T, type) only(type, LOGICAL); TRUTHS(T, type, !bits(from, i))
#define BEST(type, op, better) \
    TRY(Pair, type, op, ((Pair){small(from, i), bits(from, i + 99) % 50}), \
        better || (a.value == b.value && a.index < b.index) ? a : b, a.value == b.value && a.index == b.index)
#define PAIRS(V, Index, type)                          \
    {                                                  \
        typedef struct { V value; Index index; } Pair; \
        only(type, LOCATION);                          \
        BEST(type, MPI_MINLOC, a.value < b.value)      \
        BEST(type, MPI_MAXLOC, a.value > b.value)      \
    }

static void c_integers(void) {
    C_INTEGERS(signed char, MPI_SIGNED_CHAR) C_INTEGERS(unsigned char, MPI_UNSIGNED_CHAR) C_INTEGERS(char, MPI_CHAR)
    C_INTEGERS(short, MPI_SHORT) C_INTEGERS(unsigned short, MPI_UNSIGNED_SHORT)
    C_INTEGERS(int, MPI_INT) C_INTEGERS(unsigned, MPI_UNSIGNED)
    C_INTEGERS(long, MPI_LONG) C_INTEGERS(unsigned long, MPI_UNSIGNED_LONG)
    C_INTEGERS(long long, MPI_LONG_LONG) C_INTEGERS(unsigned long long, MPI_UNSIGNED_LONG_LONG)
    C_INTEGERS(int8_t, MPI_INT8_T) C_INTEGERS(int16_t, MPI_INT16_T)
    C_INTEGERS(int32_t, MPI_INT32_T) C_INTEGERS(int64_t, MPI_INT64_T)
    C_INTEGERS(uint8_t, MPI_UINT8_T) C_INTEGERS(uint16_t, MPI_UINT16_T)
    C_INTEGERS(uint32_t, MPI_UINT32_T) C_INTEGERS(uint64_t, MPI_UINT64_T)
}

static void other_integers(void) {
    C_INTEGERS(MPI_Aint, MPI_AINT) C_INTEGERS(MPI_Count, MPI_COUNT) C_INTEGERS(MPI_Offset, MPI_OFFSET)
    INTEGERS(int, MPI_INTEGER, INTEGER) INTEGERS(int8_t, MPI_INTEGER1, INTEGER) INTEGERS(int16_t, MPI_INTEGER2, INTEGER)
    INTEGERS(int32_t, MPI_INTEGER4, INTEGER) INTEGERS(int64_t, MPI_INTEGER8, INTEGER)
    INTEGERS(__int128, MPI_INTEGER16, INTEGER)
    only(MPI_BYTE, BITWISE);
    BITS(uint8_t, MPI_BYTE)
    LOGICALS(bool, MPI_C_BOOL) LOGICALS(bool, MPI_CXX_BOOL) LOGICALS(int, MPI_LOGICAL)
    LOGICALS(int8_t, MPI_LOGICAL1) LOGICALS(int16_t, MPI_LOGICAL2) LOGICALS(int32_t, MPI_LOGICAL4)
    LOGICALS(int64_t, MPI_LOGICAL8) LOGICALS(__int128, MPI_LOGICAL16)
}

static void floating(void) {
    REALS(float, MPI_FLOAT) REALS(double, MPI_DOUBLE) REALS(long double, MPI_LONG_DOUBLE)
    REALS(float, MPI_REAL) REALS(double, MPI_DOUBLE_PRECISION) REALS(float, MPI_REAL4) REALS(double, MPI_REAL8)
    COMPLEXES(float complex, MPI_C_FLOAT_COMPLEX) COMPLEXES(float complex, MPI_CXX_FLOAT_COMPLEX)
    COMPLEXES(double complex, MPI_C_DOUBLE_COMPLEX) COMPLEXES(double complex, MPI_CXX_DOUBLE_COMPLEX)
    COMPLEXES(long double complex, MPI_C_LONG_DOUBLE_COMPLEX) COMPLEXES(long double complex, MPI_CXX_LONG_DOUBLE_COMPLEX)
    COMPLEXES(float complex, MPI_COMPLEX) COMPLEXES(double complex, MPI_DOUBLE_COMPLEX)
    COMPLEXES(float complex, MPI_COMPLEX8) COMPLEXES(double complex, MPI_COMPLEX16)
#ifdef __FLT128_MAX__
    REALS(_Float128, MPI_REAL16) COMPLEXES(_Float128 complex, MPI_COMPLEX32)
#endif
#ifdef __FLT16_MAX__
    REALS(_Float16, MPI_REAL2) COMPLEXES(_Float16 complex, MPI_COMPLEX4)
#endif
    /* This is lost in a double. */
    long double tiny = 0x1p-60L, one = 1;
    MPI_Reduce_local(&tiny, &one, 1, MPI_LONG_DOUBLE, MPI_SUM);
    CHECK(one - 1 == tiny);
}

static void pairs(void) {
    PAIRS(float, int, MPI_FLOAT_INT) PAIRS(double, int, MPI_DOUBLE_INT) PAIRS(long, int, MPI_LONG_INT)
    PAIRS(int, int, MPI_2INT) PAIRS(short, int, MPI_SHORT_INT) PAIRS(long double, int, MPI_LONG_DOUBLE_INT)
    PAIRS(float, float, MPI_2REAL) PAIRS(double, double, MPI_2DOUBLE_PRECISION) PAIRS(int, int, MPI_2INTEGER)
}

static void other_types(void) {
    MPI_Datatype copy, kind, derived;
    MPI_Type_dup(MPI_DOUBLE, &copy);
    MPI_Type_create_f90_integer(4, &kind);
    MPI_Type_contiguous(2, MPI_INT, &derived);
    MPI_Type_commit(&derived);
    REALS(double, copy) INTEGERS(int16_t, kind, INTEGER)
    only(derived, 0), only(MPI_PACKED, 0), only(MPI_WCHAR, 0), only(MPI_CHARACTER, 0);
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    return_errors();
    rank = world_rank(), size = world_size();
    c_integers();
    other_integers();
    floating();
    pairs();
    other_types();
    return MPI_Finalize();
}
