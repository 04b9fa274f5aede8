/* Serves 50 requests on each of two threads. Requests 7, 33 and 71 are slow, in that order of
   slowness, and make that many calls of row() besides. */
#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

#include "case.h"

KEEP void row(void) { BARRIER(); }
KEEP void scan(int rows, int milliseconds) {
    while (rows--) row();
    usleep(milliseconds * 1000);
    BARRIER();
}

KEEP void handle(int id) {
    if (id == 7 || id == 33 || id == 71) scan(id, id == 7 ? 1200 : id == 33 ? 600 : 300);
    row();
    BARRIER();
}

KEEP void *serve(void *first) {
    for (int id = (long)first; id < (long)first + 50; id++) handle(id);
    return NULL;
}

int main(void) {
    pthread_t thread;
    pthread_create(&thread, NULL, serve, (void *)50);
    serve(0);
    pthread_join(thread, NULL);
    puts("served");
}
