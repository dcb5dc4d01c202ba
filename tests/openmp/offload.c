// OpenMP offloading as GCC builds it. Its runtime is PTX too, which the driver links with the program's own.
#include <omp.h>
#include <stdio.h>

enum { COUNT = 256 };
static int passed, failed;

static void check(const char *name, int holds) {
    if (!holds) printf("FAIL %s\n", name);
    ++*(holds ? &passed : &failed);
}

int main(void) {
    int on_host = 1, squares[COUNT] = {0}, seen[4] = {0};
    long sum = 0;

#pragma omp target map(from : on_host)
    on_host = omp_is_initial_device();
    check("device", !on_host);

#pragma omp target teams distribute parallel for map(from : squares) reduction(+ : sum) num_teams(2)
    for (int i = 0; i < COUNT; i++) {
        squares[i] = i * i;
        sum += i;
    }
    check("loop", squares[7] == 49 && squares[COUNT - 1] == (COUNT - 1) * (COUNT - 1));
    check("reduction", sum == COUNT * (COUNT - 1) / 2);

    sum = 0;
#pragma omp target parallel num_threads(4) map(tofrom : sum, seen)
    {
#pragma omp critical
        sum += omp_get_thread_num() + 1;
#pragma omp barrier
        seen[omp_get_thread_num()] = sum;
    }
    check("barrier", seen[0] == 10 && seen[3] == 10);

    printf("%d passed, %d failed\n", passed, failed);
    return failed != 0;
}
