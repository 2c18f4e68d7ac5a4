/* The convertor framework: datatypes compiled into packing functions. Include ferry/plugin.h. */
#ifndef FERRY_CONVERTOR_H
#define FERRY_CONVERTOR_H

#include <assert.h>

#include "component.h"

#ifdef __cplusplus
extern "C" {
#endif

/* How a number is encoded in memory. Characters, truth values and plain bytes are unsigned. */
enum { FERRY_CLASS_UNSIGNED, FERRY_CLASS_SIGNED, FERRY_CLASS_FLOAT, FERRY_CLASS_X87 };

/* A value of a predefined type. */
struct ferry_element {
    uint32_t datatype;      /* Its handle in MPI's standard ABI. */
    uint8_t encoding;       /* One of FERRY_CLASS_*. */
    uint8_t parts;          /* Two for a complex number, and otherwise one. */
    uint8_t width;          /* The bytes of each part in memory, */
    uint8_t external_width; /* and in external32. */
};

/* How much data a node holds, and where it lies. */
struct ferry_footprint {
    size_t size;
    ptrdiff_t low, high; /* The lowest byte, and just past the highest. */
    bool contiguous;     /* Whether the stream is the bytes from low to high, in that order. */
};

/* An element at displacement zero if block_count is zero, and otherwise a sequence of blocks. */
struct ferry_node {
    struct ferry_footprint footprint;
    size_t first_block, block_count;
    struct ferry_element element;
};

/* Evenly spaced copies of an earlier node. No block is empty. */
struct ferry_block {
    ptrdiff_t displacement;
    size_t count;
    ptrdiff_t stride;
    size_t node;
    size_t start; /* How many bytes of the enclosing node's stream come before this block. */
};

/* A datatype of at least one byte. Parts come before wholes, and the last node is the type itself. */
struct ferry_type_map {
    const struct ferry_node *nodes;
    size_t node_count;
    const struct ferry_block *blocks;
    size_t block_count;
    ptrdiff_t extent;
};

/* One dimension of a grid. It has at least two points. */
struct ferry_axis {
    size_t count;
    ptrdiff_t stride;
};

/* A datatype of at least one byte that is the same bytes at each point of a grid. */
struct ferry_grid {
    size_t size;            /* Of this struct. */
    ptrdiff_t displacement; /* Of the first point. */
    size_t len;             /* The bytes of a run. */
    size_t axis_count;
    struct ferry_axis axes[4]; /* The fastest first. */
    /* If indices is NULL, one run lies at each point. Otherwise index_count do, each indices[i] * unit
     * bytes from it, and of lengths[i] * len bytes unless lengths is NULL. A length may be zero. */
    const int32_t *indices, *lengths;
    size_t index_count;
    ptrdiff_t unit;
};

/* One compiled type. Its functions are given layout.plan, and a base that may be null. Several
 * threads may call them at once. */
struct ferry_plan {
    struct ferry_layout layout;
    /* The length of the stream of one instance. */
    size_t size;
    /* Whether the representation can hold every value in the first len bytes. Null means always. */
    bool (*fits)(const void *plan, const uint8_t *base, size_t len);
    /* Called once, before the component is closed. */
    void (*release)(const void *plan);
};

/* The table of a component whose framework is "convertor". */
struct ferry_convertor {
    /* "native" for a convertor of messages. Any other is also the component's name, such as
     * "external32", and its plans are given only whole elements to unpack. */
    const char *(*representation)(void *self);
    /* Fills in the plan, or gives its reason to the host's refuse and returns false. The map is
     * valid only during the call. */
    bool (*compile)(void *self, const struct ferry_type_map *map, struct ferry_plan *plan);

    /* May be NULL. The library tries this first on a native convertor, for a type that is a grid with
     * instances extent apart. False asks for the map. The grid is valid only during the call. */
    bool (*compile_grid)(void *self, const struct ferry_grid *grid, ptrdiff_t extent, struct ferry_plan *plan);
};

#if SIZE_MAX == UINT64_MAX
static_assert(sizeof(struct ferry_node) == 56 && sizeof(struct ferry_block) == 40 &&
                  sizeof(struct ferry_type_map) == 40 && sizeof(struct ferry_plan) == 48,
              "the convertor framework's layout");
#endif

#ifdef __cplusplus
}
#endif

#endif
