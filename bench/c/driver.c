// Runs one piece of work from C, and prints what bench/work.py says that every driver prints.
#define _POSIX_C_SOURCE 200809L
#include <math.h>
#include <pthread.h>
#include <time.h>

#include "../../broker-ffi/tests/support.h"

static dialogbroker_broker *broker;
static size_t rounds, batch, size, lanes;
static const char *const STYLES[] = {"send", "send_many", "keyed", "publish", "whole", "reply"};
static enum { SEND, SEND_MANY, KEYED, PUBLISH, WHOLE, REPLY } style;

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec + time.tv_nsec / 1e9;
}

static void finish(dialogbroker_tx *tx) {
    OK(dialogbroker_tx_commit(tx, NULL));
    dialogbroker_tx_free(tx);
}

static dialogbroker_slice number(const size_t *value) {
    return (dialogbroker_slice){(const void *)value, sizeof *value};
}

static dialogbroker_batch *take(dialogbroker_tx *tx, const char *queue, size_t top, double timeout) {
    dialogbroker_receive_options options = {sizeof options, .top = top, .timeout = timeout};
    dialogbroker_batch *messages;
    OK(dialogbroker_tx_receive(tx, queue, &options, &messages, NULL));
    return messages;
}

static void send_batch(dialogbroker_tx *tx, dialogbroker_id dialog, const dialogbroker_slice *bodies, size_t round) {
    if (style == REPLY) dialogbroker_batch_free(take(tx, "Shop", batch, 0));
    if (style == SEND_MANY) OK(dialogbroker_tx_send_many(tx, dialog, bodies, batch, NULL, NULL));
    else for (size_t index = round * batch; index < (round + 1) * batch; index++) {
        if (style == KEYED) {
            size_t key = index % lanes;
            dialogbroker_outgoing options = {sizeof options, .key = number(&key)};
            OK(dialogbroker_tx_post(tx, "Billing", *bodies, &options, NULL, NULL));
        } else if (style == PUBLISH) {
            OK(dialogbroker_tx_publish(tx, "Sales", *bodies, NULL, NULL, NULL));
        } else {
            if (style == WHOLE) OK(dialogbroker_tx_begin_dialog(tx, "Shop", "Billing", NULL, &dialog, NULL));
            OK(dialogbroker_tx_send(tx, dialog, *bodies, NULL, NULL));
            if (style == WHOLE) OK(dialogbroker_tx_end_conversation(tx, dialog, NULL));
        }
    }
}

static void receive_batch(dialogbroker_tx *tx) {
    for (size_t left = batch; left;) {
        dialogbroker_batch *messages = take(tx, "Billing", left + (style == WHOLE), INFINITY);
        for (size_t index = 0, count = dialogbroker_batch_count(messages) - (style == WHOLE); index < count; index++, left--) {
            const dialogbroker_message *message = dialogbroker_batch_get(messages, index);
            EXPECT(message->body.size == size);
            if (style == WHOLE) OK(dialogbroker_tx_end_conversation(tx, message->dialog, NULL));
            if (style == REPLY) OK(dialogbroker_tx_put(tx, "paid", number(&left), message->body, NULL));
            if (style == REPLY) OK(dialogbroker_tx_send(tx, message->dialog, text("paid"), NULL, NULL));
        }
        dialogbroker_batch_free(messages);
    }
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
    for (size_t step = 0; step < 2 * rounds; step++) {
        double started = now();
        OK(dialogbroker_begin(broker, &tx));
        if (step % 2) receive_batch(tx);
        else send_batch(tx, dialog, bodies, step / 2);
        finish(tx);
        times[step] = now() - started;
    }
    return NULL;
}

static int ascending(const void *one, const void *other) {
    return (*(double *)one > *(double *)other) - (*(double *)one < *(double *)other);
}

int main(int count, char **arguments) {
    EXPECT(count == 10);
    size_t workers = atoi(arguments[6]);
    while (strcmp(arguments[3], STYLES[style])) EXPECT(style++ < REPLY);
    batch = atoi(arguments[5]), size = atoi(arguments[7]), lanes = atoi(arguments[8]);
    rounds = atoi(arguments[4]) / batch / workers;
    OK(dialogbroker_open(arguments[2], NULL, &broker, NULL));
    OK(dialogbroker_create_service(broker, "Shop", NULL, NULL));
    OK(dialogbroker_create_service(broker, "Billing", NULL, NULL));
    OK(dialogbroker_create_topic(broker, "Sales", NULL));
    OK(dialogbroker_subscribe(broker, "Sales", "Billing", NULL));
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
