/* Every collective in every form, checked against its definition. Usage: every world|inter COUNT...
 *
 * The data are unsigned ints, with or without a gap after each. In calls that only move data, odd and
 * even ranks choose differently. */
#include "forms.h"

#define GAP 0xdeadbeefu

/* Unsigned ints that lie `step` apart. */
typedef struct { unsigned *at; int step, len; MPI_Datatype type; } Vector;

static MPI_Comm comm;
static MPI_Datatype spaced;
static MPI_Op compose_op;
static int rank, size, peers, inter, side, count, gaps, in_place;

static Vector vector(int len, int gapped) {
    Vector v = {NULL, gapped ? 2 : 1, len, gapped ? spaced : MPI_UNSIGNED};
    if (len) v.at = malloc(len * v.step * sizeof *v.at);
    for (int i = 0; i < len * v.step; i++) v.at[i] = GAP;
    return v;
}

/* What rank `from` of a group has for rank `to`. */
static unsigned value(int group, int from, int to, int i) {
    return (((group * 31u + from) * 67u + to) * 1000003u + i) * 2654435761u;
}

static void fill(Vector v, int start, int len, int to) {
    for (int i = 0; i < len; i++) v.at[(start + i) * v.step] = value(side, rank, to, i);
}

/* Checks a block and wipes it, so that `release` finds anything else that was written. */
static void take(Vector v, int start, int len, int from, int to) {
    for (int i = 0; i < len; i++) {
        CHECK_EQ(v.at[(start + i) * v.step], value(side ^ inter, from, to, i));
        v.at[(start + i) * v.step] = GAP;
    }
}

static void release(Vector v) {
    for (int i = 0; i < v.len * v.step; i++) CHECK_EQ(v.at[i], GAP);
    free(v.at);
}

static int uneven(int a, int b) { return (a + b) % 3 * count; }

/* Blocks in reverse order with room between them, or else even blocks in order. Returns the total. */
static int lay_out(int varying, int other, Count *counts, Displ *displs) {
    int total = 0;
    for (int i = 0; i < peers; i++) {
        int peer = varying ? peers - 1 - i : i;
        counts[peer] = varying ? uneven(peer, other) : count;
        displs[peer] = total;
        total += counts[peer] + varying;
    }
    return total;
}

/* The root is rank `root` of the first group. */
typedef struct { int argument, is_root, is_leaf; } Role;

static Role role_of(int root) {
    if (!inter) return (Role){root, rank == root, 1};
    if (side) return (Role){root, 0, 1};
    return (Role){rank == root ? MPI_ROOT : MPI_PROC_NULL, rank == root, 0};
}

static void bcast(int root) {
    Role role = role_of(root);
    Vector v = vector(count, gaps && rank % 2);
    if (role.is_root) fill(v, 0, count, 0);
    RUN(Bcast, Ibcast, v.at, count, v.type, role.argument, comm);
    if (role.is_root) return free(v.at);
    if (role.is_leaf) take(v, 0, count, root, 0);
    release(v);
}

/* With a root of -1, Allgather. */
static void gather(int root, int varying) {
    Role role = root < 0 ? (Role){0, 1, 1} : role_of(root);
    Count counts[peers];
    Displ displs[peers];
    int own = varying ? uneven(rank, 1) : count, here = in_place && role.is_root;
    Vector in = vector(own, gaps && rank % 2), out = vector(lay_out(varying, 1, counts, displs), gaps && rank % 3 == 0);
    fill(here ? out : in, here ? displs[rank] : 0, own, 0);
    void *send = here ? MPI_IN_PLACE : in.at, *recv = role.is_root ? out.at : NULL;
    MPI_Datatype sent = here ? MPI_DATATYPE_NULL : in.type, got = role.is_root ? out.type : MPI_DATATYPE_NULL;
    if (root < 0 && varying) RUN(Allgatherv, Iallgatherv, send, own, sent, recv, counts, displs, got, comm);
    else if (root < 0) RUN(Allgather, Iallgather, send, own, sent, recv, count, got, comm);
    else if (varying) RUN(Gatherv, Igatherv, send, own, sent, recv, role.is_root ? counts : NULL, displs, got, role.argument, comm);
    else RUN(Gather, Igather, send, own, sent, recv, count, got, role.argument, comm);
    for (int from = 0; role.is_root && from < peers; from++) take(out, displs[from], counts[from], from, 0);
    free(in.at);
    release(out);
}

static void scatter(int root, int varying) {
    Role role = role_of(root);
    Count counts[peers];
    Displ displs[peers];
    int own = varying ? uneven(rank, 1) : count, here = in_place && role.is_root;
    Vector in = vector(lay_out(varying, 1, counts, displs), gaps && rank % 3 == 0), out = vector(own, gaps && rank % 2);
    for (int to = 0; to < peers; to++) fill(in, displs[to], counts[to], to);
    void *send = role.is_root ? in.at : NULL, *recv = here ? MPI_IN_PLACE : out.at;
    if (varying) RUN(Scatterv, Iscatterv, send, counts, displs, in.type, recv, own, out.type, role.argument, comm);
    else RUN(Scatter, Iscatter, send, count, in.type, recv, own, out.type, role.argument, comm);
    if (role.is_leaf && !here) take(out, 0, own, root, rank);
    free(in.at);
    release(out);
}

/* 0 is Alltoall, 1 is Alltoallv and 2 is Alltoallw. */
static void alltoall(int variant) {
    Count counts[peers];
    Displ displs[peers], in_bytes[peers], out_bytes[peers];
    MPI_Datatype in_types[peers], out_types[peers];
    int total = lay_out(variant != 0, rank, counts, displs);
    Vector in = vector(total, gaps && rank % 2), out = vector(total, gaps && rank % 3 == 0);
    for (int i = 0; i < peers; i++) {
        fill(in_place ? out : in, displs[i], counts[i], i);
        in_bytes[i] = displs[i] * in.step * sizeof(unsigned), in_types[i] = counts[i] ? in.type : MPI_DATATYPE_NULL;
        out_bytes[i] = displs[i] * out.step * sizeof(unsigned), out_types[i] = out.type;
    }
    void *send = in_place ? MPI_IN_PLACE : in.at;
    if (variant == 0) RUN(Alltoall, Ialltoall, send, count, in.type, out.at, count, out.type, comm);
    else if (variant == 1) RUN(Alltoallv, Ialltoallv, send, counts, displs, in.type, out.at, counts, displs, out.type, comm);
    else RUN(Alltoallw, Ialltoallw, send, counts, in_bytes, in_types, out.at, counts, out_bytes, out_types, comm);
    for (int from = 0; from < peers; from++) take(out, displs[from], counts[from], from, rank);
    free(in.at);
    release(out);
}

/* The halves of a number are a map x -> high * x + low. Composing them is associative, and does not commute. */
static unsigned compose(unsigned a, unsigned b) {
    unsigned factor = a >> 16 | 1;
    return factor * (b >> 16 | 1) << 16 | ((factor * b + a) & 0xffff);
}

static void compose_all(void *in, void *inout, Count *len, MPI_Datatype *type) {
    int step = *type == spaced ? 2 : 1;
    CHECK(*type == spaced || *type == MPI_UNSIGNED);
    for (int i = 0; i < *len * step; i += step) ((unsigned *)inout)[i] = compose(((unsigned *)in)[i], ((unsigned *)inout)[i]);
}

enum { REDUCE, ALLREDUCE, BLOCK, VARYING, SCAN, EXSCAN };

static void reduction(int kind, int root, MPI_Op op) {
    Role role = kind == REDUCE ? role_of(root) : (Role){0, 1, 1};
    Count counts[size];
    int total = count, start = 0, own = count, last = kind == SCAN ? rank : kind == EXSCAN ? rank - 1 : peers - 1;
    if (kind == BLOCK || kind == VARYING) {
        /* Both groups of an intercommunicator must have the same total. */
        own = inter ? count * peers : count, total = own * size;
        for (int i = 0; i < size; i++) counts[i] = own;
        if (kind == VARYING && size > 1) counts[size - 1] += counts[0], counts[0] = 0;
        for (int i = 0; i < rank; i++) start += counts[i];
        own = counts[rank];
    }
    int here = in_place && role.is_root;
    Vector in = vector(total, gaps), out = vector(here ? total : own, gaps);
    fill(here ? out : in, 0, total, 0);
    void *send = here ? MPI_IN_PLACE : in.at, *recv = role.is_root ? out.at : NULL;
    switch (kind) {
    case REDUCE: RUN(Reduce, Ireduce, send, recv, count, in.type, op, role.argument, comm); break;
    case ALLREDUCE: RUN(Allreduce, Iallreduce, send, recv, count, in.type, op, comm); break;
    case BLOCK: RUN(Reduce_scatter_block, Ireduce_scatter_block, send, recv, own, in.type, op, comm); break;
    case VARYING: RUN(Reduce_scatter, Ireduce_scatter, send, recv, counts, in.type, op, comm); break;
    case SCAN: RUN(Scan, Iscan, send, recv, count, in.type, op, comm); break;
    case EXSCAN: RUN(Exscan, Iexscan, send, recv, count, in.type, op, comm); break;
    }
    for (int i = 0; role.is_root && last >= 0 && i < own; i++) {
        unsigned expected = value(side ^ inter, 0, 0, start + i);
        for (int from = 1; from <= last; from++) {
            unsigned next = value(side ^ inter, from, 0, start + i);
            expected = op == MPI_SUM ? expected + next : compose(expected, next);
        }
        CHECK_EQ(out.at[i * out.step], expected);
        out.at[i * out.step] = GAP;
    }
    for (int i = 0; here && i < total; i++) out.at[i * out.step] = GAP;
    for (int i = 0; !here && i < total; i++) CHECK_EQ(in.at[i * in.step], value(side, rank, 0, i));
    free(in.at);
    release(out);
}

static void everything(int root) {
    barrier(comm);
    bcast(root);
    for (int varying = 0; varying < 2; varying++) {
        gather(root, varying);
        gather(-1, varying);
        scatter(root, varying);
    }
    for (int variant = 0; variant < 3; variant++) alltoall(variant);
    for (int kind = REDUCE; kind <= (inter ? VARYING : EXSCAN); kind++) {
        reduction(kind, root, compose_op);
        if (!gaps) reduction(kind, root, MPI_SUM);
    }
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    comm = MPI_COMM_WORLD;
    int roots = peers = world_size();
    if ((inter = !strcmp(argv[1], "inter"))) {
        MPI_Comm group;
        roots = (world_size() + 1) / 3, side = world_rank() >= roots;
        MPI_Comm_split(MPI_COMM_WORLD, side, 0, &group);
        MPI_Intercomm_create(group, 0, MPI_COMM_WORLD, side ? 0 : roots, 0, &comm);
        MPI_Comm_remote_size(comm, &peers);
    }
    MPI_Comm_rank(comm, &rank);
    MPI_Comm_size(comm, &size);
    MPI_Type_create_resized(MPI_UNSIGNED, 0, 2 * sizeof(unsigned), &spaced);
    MPI_Type_commit(&spaced);
    SIZED(MPI_Op_create)(compose_all, 0, &compose_op);

    int turn = 0;
    for (int i = 2; i < argc; i++)
        for (count = atoi(argv[i]), form = 0; form < FORMS; form++)
            for (gaps = 0; gaps < 2; gaps++)
                for (in_place = 0; in_place < 2 - inter; in_place++) everything(turn++ % roots);

    MPI_Op_free(&compose_op);
    CHECK(compose_op == MPI_OP_NULL);
    return MPI_Finalize();
}
