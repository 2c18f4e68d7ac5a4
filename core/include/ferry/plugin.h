/* The interface between the Ferry MPI library and its plugins. docs/plugins.md is the guide.
 *
 * A plugin is a shared library named mca_<framework>_<name>.so that exports
 * ferry_plugin_component() and links nothing of Ferry's:
 *
 *     cc -shared -fPIC -I DIR/include mine.c -o mca_btl_mine.so
 *
 * Whoever allocates frees. Strings are UTF-8. No exception or longjmp may cross.
 *
 * Within one FERRY_ABI_VERSION a plugin keeps working with later libraries, because structs change
 * only in these ways. A new member starts at or past the struct's old size, never in its padding.
 *
 * - A plugin's ferry_component and its framework's table grow at the end, and the plugin gives
 *   their sizes. New slots are optional, and the library reads those that a plugin lacks as NULL.
 * - The structs that the library allocates grow at the end, and FERRY_HAS says what is there:
 *   ferry_host, ferry_sleep, ferry_transports, a ferry_transport's table, ferry_members,
 *   ferry_coll_call, ferry_coll_services, ferry_window, ferry_window_services, ferry_access,
 *   ferry_type_map, ferry_plan, ferry_file_options, ferry_file and ferry_cache. Those that a plugin
 *   fills in come zeroed.
 * - ferry_operation has a mask of the later fields that are there.
 * - Every other struct is passed by value, lies inside another or in an array, or is allocated by
 *   one plugin for another, so it never changes. What it lacks comes as an optional slot that takes
 *   a new struct, whose first member is its size.
 */
#ifndef FERRY_PLUGIN_H
#define FERRY_PLUGIN_H

#include "component.h" /* What every component has, and what the library does for it. */

#include "accelerator.h" /* Device memory. */
#include "attr.h"        /* Attribute backends. */
#include "btl.h"         /* Transports. */
#include "coll.h"        /* Collective operations. */
#include "convertor.h"   /* Packing of datatypes. */
#include "io.h"          /* File systems. */
#include "osc.h"         /* One-sided communication. */
#include "pml.h"         /* Matching and point-to-point protocols. */

#endif
