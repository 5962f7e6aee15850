// Runs one piece of work from C, and prints what bench/work.py says that every driver prints.
#define _POSIX_C_SOURCE 200809L
#include <math.h>
#include <pthread.h>
#include <time.h>

#include "../../broker-ffi/tests/support.h"

static dialogbroker_broker *broker;
static size_t rounds, batch, size;
static bool sends_many;

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec + time.tv_nsec / 1e9;
}

static void finish(dialogbroker_tx *tx) {
    OK(dialogbroker_tx_commit(tx, NULL));
    dialogbroker_tx_free(tx);
}

static void *drive(void *output) {
    double *times = output;
    dialogbroker_tx *tx;
    dialogbroker_id dialog;
    dialogbroker_slice *bodies = calloc(batch, sizeof *bodies);
    for (size_t index = 0; index < batch; index++) bodies[index] = (dialogbroker_slice){index ? bodies->data : calloc(1, size), size};
    OK(dialogbroker_begin(broker, &tx));
    OK(dialogbroker_tx_begin_dialog(tx, "Shop", "Billing", NULL, &dialog, NULL));
    finish(tx);
    for (size_t round = 0; round < rounds; round++) {
        double started = now();
        OK(dialogbroker_begin(broker, &tx));
        if (sends_many) OK(dialogbroker_tx_send_many(tx, dialog, bodies, batch, NULL, NULL));
        else for (size_t index = 0; index < batch; index++) OK(dialogbroker_tx_send(tx, dialog, *bodies, NULL, NULL));
        finish(tx);
        double sent = now();
        dialogbroker_receive_options options = {sizeof options, .top = batch, .timeout = INFINITY};
        dialogbroker_batch *messages;
        OK(dialogbroker_begin(broker, &tx));
        OK(dialogbroker_tx_receive(tx, "Billing", &options, &messages, NULL));
        for (size_t index = 0; index < batch; index++) EXPECT(dialogbroker_batch_get(messages, index)->body.size == size);
        dialogbroker_batch_free(messages);
        finish(tx);
        *times++ = sent - started;
        *times++ = now() - sent;
    }
    return NULL;
}

static int ascending(const void *one, const void *other) {
    return (*(double *)one > *(double *)other) - (*(double *)one < *(double *)other);
}

int main(int count, char **arguments) {
    EXPECT(count == 10);
    size_t workers = atoi(arguments[6]);
    sends_many = !strcmp(arguments[3], "send_many"), batch = atoi(arguments[5]), size = atoi(arguments[7]);
    rounds = atoi(arguments[4]) / batch / workers;
    OK(dialogbroker_open(arguments[2], NULL, &broker, NULL));
    OK(dialogbroker_create_service(broker, "Shop", NULL, NULL));
    OK(dialogbroker_create_service(broker, "Billing", NULL, NULL));
    size_t total = 2 * rounds * workers;
    double *times = calloc(total, sizeof *times), started = now();
    pthread_t threads[workers];
    for (size_t index = 0; index < workers; index++) pthread_create(&threads[index], NULL, drive, times + 2 * rounds * index);
    for (size_t index = 0; index < workers; index++) pthread_join(threads[index], NULL);
    double seconds = now() - started;
    qsort(times, total, sizeof *times, ascending);
    printf("%.9f %.9f %.9f\n", seconds, times[total / 2], times[total * 99 / 100]);
    return dialogbroker_close(broker, NULL);
}
