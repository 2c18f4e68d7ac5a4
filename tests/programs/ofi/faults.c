/* Two ranks, to whom something happens. Usage: faults NAME, with the name of one of the cases at the end. */
#include "check.h"
#include <netinet/in.h>
#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

/* HOLED is above every provider's eager limit. ABSENCE is in seconds, and well over what finding a loss takes. */
enum { LONG = 1 << 20, HOLED = 5 << 20, ABSENCE = 6 };

static int rank;

/* Resets the process's TCP connections, which drops what they hold. */
static int reset_connections(void) {
    int count = 0;
    for (int fd = 3; fd < 256; fd++) {
        struct sockaddr_storage peer;
        socklen_t len = sizeof peer;
        if (!getpeername(fd, (void *)&peer, &len) && peer.ss_family == AF_INET)
            count += !connect(fd, &(struct sockaddr){AF_UNSPEC}, sizeof(struct sockaddr));
    }
    return count;
}

static void send_word(long word) { MPI_Send(&word, 1, MPI_LONG, 1 - rank, 0, MPI_COMM_WORLD); }

static long receive_word(void) {
    long word;
    MPI_Recv(&word, 1, MPI_LONG, 1 - rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    return word;
}

static void ping_pong(void) {
    for (long round = 0; round < 20; round++) {
        if (rank == 0) send_word(round);
        CHECK_EQ(receive_word(), round);
        if (rank == 1) send_word(round);
    }
}

/* The reset comes while a ping lies unread in the socket. */
static void reset(void) {
    if (rank == 1) {
        usleep(300000);
        CHECK(reset_connections());
    }
    ping_pong();
}

/* The same, when the sender has nothing more to do than finalize. */
static void reset_at_the_end(void) {
    if (rank == 0) return send_word(1);
    usleep(300000);
    CHECK(reset_connections());
    receive_word();
}

static void *keep_resetting(void *unused) {
    for (int count = 0; count < 20; count += reset_connections()) usleep(rand() % 20000);
    return NULL;
}

/* Resets come at any point of messages of every protocol. The job may end, but not hang or get a wrong byte. */
static void resets(void) {
    static const int lengths[] = {8, 30000, LONG, 2000};
    static char bytes[LONG];
    pthread_t thread;
    if (rank == 1) CHECK(!pthread_create(&thread, NULL, keep_resetting, NULL) && !pthread_detach(thread));
    for (int round = 0; round < 2000; round++) {
        int len = lengths[round / 2 % COUNT_OF(lengths)];
        if (rank == round % 2) {
            MPI_Send(memset(bytes, round, len), len, MPI_BYTE, 1 - rank, 0, MPI_COMM_WORLD);
        } else {
            MPI_Recv(bytes, len, MPI_BYTE, 1 - rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
            CHECK(bytes[0] == (char)round && !memcmp(bytes, bytes + 1, len - 1));
        }
    }
}

/* There are enough for a second adapter to connect and then take its share. */
static void long_messages(void) {
    static int words[LONG / sizeof(int)];
    for (int round = 0; round < 30; round++) {
        int count = COUNT_OF(words) - 1001 * round;
        for (int i = 0; i < count; i++) words[i] = rank == 0 ? i + round : 0;
        if (rank == 0) MPI_Send(words, count, MPI_INT, 1, 0, MPI_COMM_WORLD);
        else MPI_Recv(words, count, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        for (int i = 0; i < count; i++) CHECK(words[i] == i + round);
        usleep(5000);
    }
}

static void computing(void) {
    if (rank == 1) sleep(ABSENCE);
    ping_pong();
}

static void stopped(void) {
    if (rank == 1) {
        send_word(getpid());
    } else {
        pid_t peer = receive_word(), waker = fork();
        if (!waker) _exit(sleep(ABSENCE) || kill(peer, SIGCONT));
        CHECK(waker > 0 && !kill(peer, SIGSTOP));
    }
    ping_pong();
    wait(NULL);
}

/* Each rank in turn is left waiting for long enough to fall asleep, and must wake at once. */
static void asleep(void) {
    double start = MPI_Wtime();
    for (int round = 0; round < 10; round++) {
        if (rank == round % 2) usleep(30000);
        ping_pong();
    }
    if (rank == 0) printf("awake after %.1f s\n", MPI_Wtime() - start);
}

/* A long message, of which one rank's buffer has a hole. The others that follow could fill a gap in the stream. */
static void holed(int who, int protect) {
    static char others[HOLED];
    char *bytes = mmap(NULL, HOLED, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    long page = sysconf(_SC_PAGESIZE);
    MPI_Request request;
    if (rank == who) {
        printf("%p\n", bytes);
        fflush(stdout);
        char *hole = bytes + HOLED - 2 * page;
        CHECK(!(protect ? mprotect(hole, page, PROT_NONE) : munmap(hole, page)));
    }
    if (rank == 0) {
        MPI_Isend(bytes, HOLED, MPI_BYTE, 1, 0, MPI_COMM_WORLD, &request);
        MPI_Send(others, HOLED, MPI_BYTE, 1, 1, MPI_COMM_WORLD);
    } else {
        MPI_Irecv(others, HOLED, MPI_BYTE, 0, 1, MPI_COMM_WORLD, &request);
        MPI_Recv(bytes, HOLED, MPI_BYTE, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        CHECK(!"a message with a hole was received");
    }
    MPI_Wait(&request, MPI_STATUS_IGNORE);
}

static void unmapped_send(void) { holed(0, 0); }
static void unmapped_receive(void) { holed(1, 0); }
static void protected_send(void) { holed(0, 1); }

/* The parent writes to pages that the adapter knows, while a child still shares them. */
static void forked(void) {
    int pipe_ends[2];
    char byte;
    CHECK(!pipe(pipe_ends));
    pid_t child = fork();
    if (!child) _exit(read(pipe_ends[0], &byte, 1) != 1);
    for (int round = 0; round < 5; round++) ping_pong();
    CHECK(write(pipe_ends[1], "", 1) == 1 && waitpid(child, NULL, 0) == child);
    CHECK(!getenv("FI_UNIVERSE_SIZE") && !getenv("RDMAV_FORK_SAFE"));
}

int main(int argc, char **argv) {
#define CASE(name) {#name, name}
    const struct { const char *name; void (*run)(void); } cases[] = {
        CASE(reset), CASE(reset_at_the_end), CASE(resets), CASE(computing), CASE(stopped), CASE(asleep),
        CASE(unmapped_send), CASE(unmapped_receive), CASE(protected_send), CASE(forked), CASE(long_messages),
    };
    MPI_Init(&argc, &argv);
    rank = world_rank();
    ping_pong();
    int index = 0;
    while (strcmp(cases[index].name, argv[1])) CHECK(++index < COUNT_OF(cases));
    cases[index].run();
    if (rank == 0) printf("%s was survived\n", argv[1]);
    return MPI_Finalize();
}
