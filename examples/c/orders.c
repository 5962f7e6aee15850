// A request and its reply. Build it with: cc orders.c $(pkg-config --cflags --libs dialogbroker)
#include <dialogbroker.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void check(dialogbroker_status status) {
    if (status != DIALOGBROKER_OK) {
        fprintf(stderr, "orders: %s\n", dialogbroker_last_error());
        exit(1);
    }
}

static dialogbroker_slice text(const char *string) {
    return (dialogbroker_slice){string, strlen(string)};
}

// The receive, the new state and the reply are one commit. Returning a reason rolls them all back.
static const char *bill(void *context, const dialogbroker_tx *tx, const dialogbroker_batch *batch) {
    const dialogbroker_message *message = dialogbroker_batch_get(batch, 0);
    char id[37];
    (void)context;
    if (dialogbroker_tx_put(tx, "charges", text(dialogbroker_id_format(message->id, id)), message->body, NULL) ||
        dialogbroker_tx_send(tx, message->dialog, text("paid"), NULL, NULL) ||
        dialogbroker_tx_end_conversation(tx, message->dialog, NULL)) {
        return dialogbroker_last_error();
    }
    return NULL;
}

int main(void) {
    dialogbroker_broker *broker;
    check(dialogbroker_open("shop.broker", NULL, &broker, NULL));
    check(dialogbroker_create_service(broker, "Shop", NULL, NULL));
    check(dialogbroker_create_service(broker, "Billing", NULL, NULL));
    dialogbroker_activate_options billing = {sizeof billing, .handler = bill, .max_readers = 4};
    check(dialogbroker_activate(broker, "Billing", &billing, NULL, NULL));

    dialogbroker_tx *tx;
    dialogbroker_id dialog;
    check(dialogbroker_begin(broker, &tx));
    check(dialogbroker_tx_begin_dialog(tx, "Shop", "Billing", NULL, &dialog, NULL));
    check(dialogbroker_tx_send(tx, dialog, text("charge order 17"), NULL, NULL));
    check(dialogbroker_tx_commit(tx, NULL));
    dialogbroker_tx_free(tx);

    dialogbroker_batch *replies;
    dialogbroker_receive_options wait = {sizeof wait, .timeout = 30, .dialog = dialog};
    check(dialogbroker_begin(broker, &tx));
    check(dialogbroker_tx_receive(tx, "Shop", &wait, &replies, NULL));
    const dialogbroker_message *reply = dialogbroker_batch_get(replies, 0);
    if (reply) printf("%.*s\n", (int)reply->body.size, (const char *)reply->body.data);
    check(dialogbroker_tx_end_conversation(tx, dialog, NULL));
    check(dialogbroker_tx_commit(tx, NULL));
    dialogbroker_batch_free(replies);
    dialogbroker_tx_free(tx);

    check(dialogbroker_close(broker, NULL));
    dialogbroker_free(broker);
    return 0;
}
