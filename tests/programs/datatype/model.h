/* Random datatypes from every constructor, each beside its type map written out in full, straight
 * from the standard's definitions. */
#ifndef MODEL_H
#define MODEL_H

#include "check.h"

enum { MOST_ELEMENTS = 3000 };

struct element {
    MPI_Aint at;
    int size;
};

struct model {
    MPI_Datatype type;
    int derived;
    int count; /* It goes on counting past MOST_ELEMENTS. */
    struct element elements[MOST_ELEMENTS];
    int marked; /* Whether lb and ub are markers, and not worked out from the elements. */
    MPI_Aint lb, ub, true_lb, true_ub, size, alignment;
    MPI_Aint padded_ub; /* The highest end of a part, with its padding. */
};

static uint64_t seed = 1;

/* A number from low to high, both included. */
static int pick(int low, int high) {
    seed = seed * 6364136223846793005u + 1442695040888963407u;
    return low + (int)((seed >> 33) % (uint64_t)(high - low + 1));
}

static MPI_Aint extent_of(const struct model *model) { return model->ub - model->lb; }

static void discard(struct model *model) {
    if (model->derived) MPI_Type_free(&model->type);
    free(model);
}

static void add_element(struct model *to, MPI_Aint at, int size) {
    if (to->count < MOST_ELEMENTS) to->elements[to->count] = (struct element){at, size};
    if (!to->count || at < to->true_lb) to->true_lb = at;
    if (!to->count || at + size > to->true_ub) to->true_ub = at + size;
    if (size > to->alignment) to->alignment = size;
    to->count++, to->size += size;
}

static void add_block(struct model *to, const struct model *old, MPI_Aint at, int length) {
    for (; length > 0; length--, at += extent_of(old)) {
        if (old->count && (!to->count || at + old->ub > to->padded_ub)) to->padded_ub = at + old->ub;
        for (int i = 0; i < old->count; i++) add_element(to, at + old->elements[i].at, old->elements[i].size);
        if (!old->marked) continue;
        if (!to->marked || at + old->lb < to->lb) to->lb = at + old->lb;
        if (!to->marked || at + old->ub > to->ub) to->ub = at + old->ub;
        to->marked = 1;
    }
}

static void mark(struct model *model, MPI_Aint lb, MPI_Aint extent) {
    model->marked = 1, model->lb = lb, model->ub = lb + extent;
}

static struct model *random_model(int depth);

static void make_named(struct model *new) {
    const struct { MPI_Datatype type; int size, index_at; } named[] = {
        {MPI_CHAR, 1, 0},   {MPI_SHORT, 2, 0},     {MPI_INT, 4, 0},
        {MPI_DOUBLE, 8, 0}, {MPI_SHORT_INT, 2, 4}, {MPI_DOUBLE_INT, 8, 8},
    };
    int which = pick(0, COUNT_OF(named) - 1);
    new->type = named[which].type;
    add_element(new, 0, named[which].size);
    if (named[which].index_at) add_element(new, named[which].index_at, 4);
}

static void make_vector(struct model *new, const struct model *old) {
    int count = pick(0, 7) ? pick(1, 12) : 0, length = pick(0, 3), in_bytes = pick(0, 1);
    int stride = in_bytes ? pick(-60, 90) : pick(-4, 5);
    for (int i = 0; i < count; i++) add_block(new, old, i * stride * (in_bytes ? 1 : extent_of(old)), length);
    if (in_bytes) MPI_Type_create_hvector(count, length, stride, old->type, &new->type);
    else MPI_Type_vector(count, length, stride, old->type, &new->type);
}

/* Blocks lie anywhere, or evenly spaced, or each at or just after the end of the one before. */
static void make_indexed(struct model *new, const struct model *old) {
    int count = pick(0, pick(0, 3) ? 14 : 60), in_bytes = pick(0, 1), even = pick(0, 1), lengths[60] = {0}, places[60];
    int way = pick(0, 4), alike = even || !pick(0, 3), step = pick(-4, 5), widest_hole = pick(0, 3);
    MPI_Aint bytes[60];
    for (int i = 0; i < count; i++) {
        lengths[i] = alike && i ? lengths[0] : pick(0, 3);
        if (i == 0 || way > 1) places[i] = pick(-10, 30);
        else places[i] = places[i - 1] + (way ? step : lengths[i - 1] + pick(0, widest_hole));
        bytes[i] = in_bytes && way > 1 ? pick(-99, 300) : places[i] * extent_of(old);
        add_block(new, old, bytes[i], lengths[i]);
    }
    if (even && in_bytes) MPI_Type_create_hindexed_block(count, lengths[0], bytes, old->type, &new->type);
    else if (even) MPI_Type_create_indexed_block(count, lengths[0], places, old->type, &new->type);
    else if (in_bytes) MPI_Type_create_hindexed(count, lengths, bytes, old->type, &new->type);
    else MPI_Type_indexed(count, lengths, places, old->type, &new->type);
}

static void make_struct(struct model *new, int depth) {
    int count = pick(0, 4), lengths[4];
    MPI_Aint places[4];
    MPI_Datatype types[4];
    struct model *fields[4];
    for (int i = 0; i < count; i++) {
        fields[i] = random_model(pick(0, depth - 1));
        types[i] = fields[i]->type, lengths[i] = pick(0, 3), places[i] = pick(0, 1) ? new->true_ub : pick(-50, 200);
        add_block(new, fields[i], places[i], lengths[i]);
    }
    MPI_Type_create_struct(count, lengths, places, types, &new->type);
    while (count--) discard(fields[count]);
}

/* Adds the cells of an array whose every index is wanted. */
static void add_cells(struct model *new, const struct model *old, int ndims, const int *sizes, int order, char wanted[][9]) {
    int cells = 1;
    for (int d = 0; d < ndims; d++) cells *= sizes[d];
    for (int cell = 0; cell < cells; cell++) {
        int all = 1;
        for (int i = 0, rest = cell; i < ndims; i++) {
            int d = order == MPI_ORDER_C ? ndims - 1 - i : i;
            all &= wanted[d][rest % sizes[d]], rest /= sizes[d];
        }
        add_block(new, old, cell * extent_of(old), all);
    }
    mark(new, 0, cells * extent_of(old));
}

static void make_subarray(struct model *new, const struct model *old) {
    int ndims = pick(1, 3), order = pick(0, 1) ? MPI_ORDER_C : MPI_ORDER_FORTRAN, sizes[3], subsizes[3], starts[3];
    char wanted[3][9] = {{0}};
    for (int d = 0; d < ndims; d++) {
        sizes[d] = pick(1, 6), subsizes[d] = pick(1, sizes[d]), starts[d] = pick(0, sizes[d] - subsizes[d]);
        memset(&wanted[d][starts[d]], 1, subsizes[d]);
    }
    add_cells(new, old, ndims, sizes, order, wanted);
    MPI_Type_create_subarray(ndims, sizes, subsizes, starts, order, old->type, &new->type);
}

static void make_darray(struct model *new, const struct model *old) {
    int ndims = pick(1, 3), order = pick(0, 1) ? MPI_ORDER_C : MPI_ORDER_FORTRAN;
    int size = 1, rank = 0, sizes[3], ways[3], dargs[3], grid[3];
    char wanted[3][9];
    for (int d = 0; d < ndims; d++) {
        ways[d] = (int[]){MPI_DISTRIBUTE_NONE, MPI_DISTRIBUTE_BLOCK, MPI_DISTRIBUTE_CYCLIC}[pick(0, 2)];
        sizes[d] = pick(1, 9), grid[d] = ways[d] == MPI_DISTRIBUTE_NONE ? 1 : pick(1, 3);
        int here = pick(0, grid[d] - 1), more = pick(-1, 3);
        int block = ways[d] == MPI_DISTRIBUTE_CYCLIC ? 1 : (sizes[d] + grid[d] - 1) / grid[d];
        dargs[d] = more < 0 ? MPI_DISTRIBUTE_DFLT_DARG : (block += more);
        for (int i = 0; i < sizes[d]; i++) wanted[d][i] = i / block % grid[d] == here;
        size *= grid[d], rank = rank * grid[d] + here;
    }
    add_cells(new, old, ndims, sizes, order, wanted);
    MPI_Type_create_darray(size, rank, ndims, sizes, ways, dargs, grid, order, old->type, &new->type);
}

static void make_derived(struct model *new, int depth) {
    struct model *old = random_model(depth - 1);
    int count = pick(0, 5), lb = pick(-20, 20), extent = pick(-30, 90);
    if (pick(0, 3) == 0 && old->derived) MPI_Type_commit(&old->type);
    switch (pick(0, 10)) {
    case 0:
        add_block(new, old, 0, count);
        MPI_Type_contiguous(count, old->type, &new->type);
        break;
    case 1:
        add_block(new, old, 0, 1);
        MPI_Type_dup(old->type, &new->type);
        break;
    case 2:
        add_block(new, old, 0, 1), mark(new, lb, extent);
        MPI_Type_create_resized(old->type, lb, extent, &new->type);
        break;
    case 3: make_subarray(new, old); break;
    case 4: make_darray(new, old); break;
    case 5: case 6: make_vector(new, old); break;
    case 7: case 8: make_indexed(new, old); break;
    default: make_struct(new, depth);
    }
    discard(old);
}

/* Its parts are freed before it is returned. */
static struct model *random_model(int depth) {
    for (;;) {
        struct model *new = calloc(1, sizeof *new);
        new->alignment = 1, new->derived = depth > 0;
        if (new->derived) make_derived(new, depth);
        else make_named(new);
        if (!new->marked) {
            new->lb = new->true_lb, new->ub = new->derived ? new->padded_ub : new->true_ub;
            while (extent_of(new) % new->alignment) new->ub++;
        }
        if (new->count <= MOST_ELEMENTS && new->true_ub - new->true_lb + labs(extent_of(new)) < 1 << 20) return new;
        discard(new);
    }
}

#endif
