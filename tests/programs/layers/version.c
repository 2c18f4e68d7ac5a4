/* Says whose library it has loaded. It suits any ABI. */
#include <stdio.h>

int MPI_Get_library_version(char *text, int *length);

int main(void) {
    char text[8192];
    int length;
    return MPI_Get_library_version(text, &length) || puts(text) < 0;
}
