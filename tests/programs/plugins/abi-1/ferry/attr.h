/* The attribute framework: keeps the values that users cache on communicators, datatypes and
 * windows. A backend only stores; keys and callbacks are the library's. */
#ifndef FERRY_ATTR_H
#define FERRY_ATTR_H

#include <stddef.h>
#include <stdint.h>

/* How a value was stored. */
enum {
    FERRY_ATTR_POINTER,
    FERRY_ATTR_INT,
    FERRY_ATTR_INTEGER4,
    FERRY_ATTR_INTEGER8,
    FERRY_ATTR_ADDRESS
};

/* A backend copies a value whole, and need not look inside. */
struct ferry_attr_value {
    uint32_t kind;
    union {
        void *pointer;
        int c_int;
        int32_t integer4;
        int64_t integer8;
        intptr_t address;
    } as;
};

/* The table of a component whose framework is "attr". An object is any number, and starts with no
 * values. The library removes all of an object's values before it forgets the object. */
struct ferry_attr {
    /* Keeps a copy of `value` under a key that `object` does not have. */
    void (*insert)(void *state, uint64_t object, int32_t key, const struct ferry_attr_value *value);
    /* That copy, or NULL. It must stay at one address until it is removed: users hold pointers into it. */
    const struct ferry_attr_value *(*get)(void *state, uint64_t object, int32_t key);
    /* Drops what `object` has under `key`. */
    void (*remove)(void *state, uint64_t object, int32_t key);
    /* Returns how many keys `object` has, and writes up to `room` of them, oldest first. */
    size_t (*keys)(void *state, uint64_t object, int32_t *out, size_t room);
};

#endif
