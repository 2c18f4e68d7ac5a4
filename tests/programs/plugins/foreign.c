/* A library that is not Ferry's, and that must not even be opened. SYMBOL is what it exports. */
#include <stdlib.h>

int SYMBOL;

__attribute__((constructor)) static void opened(void) { abort(); }
