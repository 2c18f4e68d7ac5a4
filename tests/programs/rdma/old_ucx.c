/* A library that says that it is UCX 1.9. It is linked with a real one, in which all else is found. */
void ucp_get_version(unsigned *major, unsigned *minor, unsigned *release) { *major = 1, *minor = 9, *release = 0; }
