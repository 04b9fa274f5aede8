/* Makes a cup of tea. The call graph shows where the time goes. */
#include <stdio.h>
#include <time.h>

static void wait_for(long microseconds) {
    nanosleep(&(struct timespec){.tv_nsec = microseconds * 1000}, NULL);
}

static void fill_kettle(void) {}
static void fetch_cup(void) {}
static void add_leaves(void) {}
static void pour(void) {}

static void boil_water(void) {
    fill_kettle();
    wait_for(2000);
}

static void prepare_cup(void) {
    fetch_cup();
    add_leaves();
}

static void steep(void) {
    pour();
    wait_for(300);
}

static void make_tea(void) {
    boil_water();
    prepare_cup();
    steep();
}

static void serve(void) { puts("Tea is ready."); }

int main(void) {
    make_tea();
    serve();
    return 0;
}
