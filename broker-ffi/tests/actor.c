// C's part in the tests that share a store between languages: `actor begin PATH`, or `actor bank PATH SEED`.
#include "support.h"

#define ACCOUNTS 4
#define TRY(call) if (call) return dialogbroker_last_error()

static void begin(dialogbroker_broker *broker) {
    dialogbroker_tx *tx;
    dialogbroker_id dialog;
    dialogbroker_rows *info;
    dialogbroker_outgoing options = {sizeof options, .is_text = true};
    char handle[37], conversation[37];
    OK(dialogbroker_begin(broker, &tx));
    OK(dialogbroker_tx_begin_dialog(tx, "Shop", "Billing", NULL, &dialog, NULL));
    OK(dialogbroker_tx_send(tx, dialog, text("größe 🫖"), &options, NULL));
    OK(dialogbroker_tx_dialog(tx, dialog, &info, NULL));
    OK(dialogbroker_tx_commit(tx, NULL));
    dialogbroker_id_format(dialogbroker_rows_get(info, 0, "conversation_id")->id, conversation);
    printf("%s %s\n", dialogbroker_id_format(dialog, handle), conversation);
}

static const char *read_cell(const dialogbroker_tx *tx, const char *table, int account, char cell[40]) {
    char key = '0' + account;
    dialogbroker_buffer *buffer;
    TRY(dialogbroker_tx_get(tx, table, (dialogbroker_slice){&key, 1}, &buffer, NULL));
    dialogbroker_slice value = dialogbroker_buffer_get(buffer);
    snprintf(cell, 40, "%.*s", (int)value.size, (const char *)value.data);
    dialogbroker_buffer_free(buffer);
    return NULL;
}

static const char *add(const dialogbroker_tx *tx, const char *table, int account, int amount, int *before) {
    char key = '0' + account, cell[40];
    TRY(read_cell(tx, table, account, cell));
    *before = atoi(cell);
    snprintf(cell, sizeof cell, "%d", *before + amount);
    TRY(dialogbroker_tx_put(tx, table, (dialogbroker_slice){&key, 1}, text(cell), NULL));
    return NULL;
}

static const char *pay(void *note, const dialogbroker_tx *tx) {
    int payer = rand() % ACCOUNTS, amount = rand() % 100, balance, number;
    char handle[40];
    dialogbroker_id dialog;
    TRY(add(tx, "balance", payer, -amount, &balance) || add(tx, "sent", payer, 1, &number));
    TRY(read_cell(tx, "dialog", payer, handle) || dialogbroker_id_parse(handle, &dialog));
    sprintf(note, "%d %d %d %d", payer, number, rand() % ACCOUNTS, amount);
    TRY(dialogbroker_tx_send(tx, dialog, text(note), NULL, NULL));
    return NULL;
}

static const char *collect(void *note, const dialogbroker_tx *tx) {
    int payer, number, payee, amount, balance, expected;
    dialogbroker_batch *batch;
    TRY(dialogbroker_tx_receive(tx, "Billing", NULL, &batch, NULL));
    const dialogbroker_message *message = dialogbroker_batch_get(batch, 0);
    sprintf(note, "%.*s", message ? (int)message->body.size : 0, message ? (const char *)message->body.data : "");
    dialogbroker_batch_free(batch);
    if (sscanf(note, "%d %d %d %d", &payer, &number, &payee, &amount) < 4) return NULL;
    TRY(add(tx, "balance", payee, amount, &balance) || add(tx, "seen", payer, 1, &expected));
    EXPECT(number == expected);
    return NULL;
}

int main(int count, char **arguments) {
    dialogbroker_broker *broker;
    OK(dialogbroker_open(arguments[2], NULL, &broker, NULL));
    if (count == 3) {
        begin(broker);
        return dialogbroker_close(broker, NULL);
    }
    srand(atoi(arguments[3]));
    for (char note[64];;) {
        OK(dialogbroker_run(broker, pay, note));
        puts(note);
        fflush(stdout);
        OK(dialogbroker_run(broker, collect, note));
    }
}
