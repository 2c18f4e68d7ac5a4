/* The interface between the Ferry MPI library and its plugins. docs/plugins.md is the guide.
 *
 * A plugin is a shared library named mca_<framework>_<name>.so that exports
 * ferry_plugin_component() and links nothing of Ferry's:
 *
 *     cc -shared -fPIC -I DIR/include mine.c -o mca_btl_mine.so
 *
 * Within one FERRY_ABI_VERSION, structs grow only at the end, so a plugin keeps working with later
 * libraries. Whoever allocates frees. Strings are UTF-8. No exception or longjmp may cross.
 */
#ifndef FERRY_PLUGIN_H
#define FERRY_PLUGIN_H

#include "component.h" /* What every component has, and what the library does for it. */

#include "attr.h"      /* Attribute backends. */
#include "btl.h"       /* Transports. */
#include "coll.h"      /* Collective operations. */
#include "convertor.h" /* Packing of datatypes. */
#include "io.h"        /* File systems. */
#include "osc.h"       /* One-sided communication. */
#include "pml.h"       /* Matching and point-to-point protocols. */

#endif
