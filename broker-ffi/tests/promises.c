// What the C library promises. It runs under AddressSanitizer, so each test also shows that nothing leaks.
#define _POSIX_C_SOURCE 200809L
#include <math.h>
#include <pthread.h>
#include <semaphore.h>
#include <time.h>

#include "support.h"

static dialogbroker_broker *broker;
static dialogbroker_tx *tx;
static dialogbroker_batch *batch;
static dialogbroker_id dialog;
static sem_t signalled;

static void renew(void) {
    dialogbroker_tx_free(tx);
    OK(dialogbroker_begin(broker, &tx));
}

static void commit(void) {
    OK(dialogbroker_tx_commit(tx, NULL));
    renew();
}

static void order(const char *body) {
    OK(dialogbroker_tx_begin_dialog(tx, "Shop", "Billing", NULL, &dialog, NULL));
    OK(dialogbroker_tx_send(tx, dialog, text(body), NULL, NULL));
    commit();
}

static const dialogbroker_message *take(const char *queue) {
    dialogbroker_receive_options options = {sizeof options, .top = 100, .timeout = 30};
    dialogbroker_batch_free(batch);
    OK(dialogbroker_tx_receive(tx, queue, &options, &batch, NULL));
    EXPECT(dialogbroker_batch_count(batch) > 0);
    return dialogbroker_batch_get(batch, 0);
}

static dialogbroker_stats stats(void) {
    dialogbroker_stats stats;
    OK(dialogbroker_get_stats(broker, "Billing", &stats, NULL));
    return stats;
}

static void a_message_arrives_with_all_that_was_sent(void) {
    dialogbroker_header header = {text("trace"), text("é")};
    dialogbroker_outgoing post = {sizeof post, .is_text = true, .headers = &header, .header_count = 1,
                                  .key = text("ada"), .dedupe_id = text("1")};
    bool is_new;
    OK(dialogbroker_tx_post(tx, "Billing", text("größe"), &post, &is_new, NULL));
    EXPECT(is_new);
    OK(dialogbroker_tx_post(tx, "Billing", text("again"), &post, &is_new, NULL));
    EXPECT(!is_new);
    commit();
    const dialogbroker_message *message = take("Billing");
    EXPECT(is(message->body, "größe") && is(message->key, "ada") && is(message->headers[0].value, "é"));
    EXPECT(message->encoding == DIALOGBROKER_ENCODING_UTF8 && message->attempts == 1 && !message->far_service);
    EXPECT(!strcmp(message->service, "Billing") && !dialogbroker_batch_get(batch, 1));
}

static void each_post_of_a_loop_keeps_its_own_key(void) {
    const char *keys[] = {"ada", "bob", "ada"}, *bodies[] = {"one", "two", "three"};
    for (int index = 0; index < 3; index++) {
        dialogbroker_outgoing post = {sizeof post, .key = text(keys[index])};
        bool is_new = false;
        OK(dialogbroker_tx_post(tx, "Billing", text(bodies[index]), &post, &is_new, NULL));
        EXPECT(is_new);
    }
    commit();
    EXPECT(is(take("Billing")->body, "one") && is(dialogbroker_batch_get(batch, 1)->body, "three"));
    EXPECT(is(take("Billing")->key, "bob") && dialogbroker_batch_count(batch) == 1);
}

static void freeing_a_transaction_rolls_it_back_and_an_error_reads_as_text(void) {
    order("one");
    take("Billing");
    renew();
    const dialogbroker_message *message = take("Billing");
    EXPECT(message->attempts == 2);
    OK(dialogbroker_tx_end_conversation_with_error(tx, message->dialog, 17, "no stock", NULL));
    commit();
    message = take("Shop");
    EXPECT(message->kind == DIALOGBROKER_KIND_ERROR && message->error_code == 17);
    dialogbroker_buffer *xml;
    OK(dialogbroker_batch_text(batch, 0, &xml));
    EXPECT(strstr(dialogbroker_buffer_get(xml).data, "<Description>no stock</Description>"));
    dialogbroker_buffer_free(xml);
}

static void tables_savepoints_and_views_work(void) {
    dialogbroker_savepoint *point;
    dialogbroker_rows *rows;
    dialogbroker_cursor *cursor;
    dialogbroker_buffer *value;
    OK(dialogbroker_tx_put(tx, "t", text("a"), text("kept"), NULL));
    OK(dialogbroker_tx_savepoint(tx, &point, NULL));
    OK(dialogbroker_tx_put(tx, "t", text("b"), text("undone"), NULL));
    OK(dialogbroker_tx_rollback_to(tx, point, NULL));
    dialogbroker_savepoint_free(point);
    OK(dialogbroker_tx_scan(tx, "t", text(""), &rows, NULL));
    EXPECT(dialogbroker_rows_count(rows) == 1 && is(dialogbroker_rows_get(rows, 0, "value")->bytes, "kept"));
    EXPECT(!dialogbroker_rows_get(rows, 0, "nothing") && !dialogbroker_rows_at(rows, SIZE_MAX, 0));
    dialogbroker_rows_free(rows);
    order("one");
    OK(dialogbroker_get(broker, "t", text("b"), &value, NULL));
    EXPECT(!value);
    OK(dialogbroker_view(broker, "conversation_endpoints", &cursor));
    OK(dialogbroker_cursor_next(cursor, &rows, NULL));
    EXPECT(dialogbroker_rows_count(rows) == 2 && is(dialogbroker_rows_get(rows, 1, "state")->bytes, "CO"));
    dialogbroker_rows_free(rows);
    OK(dialogbroker_cursor_next(cursor, &rows, NULL));
    EXPECT(!rows);
    dialogbroker_cursor_free(cursor);
}

static void misuse_is_an_error_that_names_the_cause(void) {
    dialogbroker_queue_options queue = {0};
    dialogbroker_outgoing options = {sizeof options, .is_text = true};
    EXPECT(dialogbroker_tx_commit(NULL, NULL) == DIALOGBROKER_INVALID_ARGUMENT);
    EXPECT(dialogbroker_create_queue(broker, NULL, NULL, NULL) == DIALOGBROKER_INVALID_ARGUMENT);
    EXPECT(dialogbroker_create_queue(broker, "\xff", NULL, NULL) && strstr(dialogbroker_last_error(), "UTF-8"));
    EXPECT(dialogbroker_create_queue(broker, "q", &queue, NULL) && strstr(dialogbroker_last_error(), "size"));
    EXPECT(dialogbroker_tx_post(tx, "Billing", text("\xff"), &options, NULL, NULL) == DIALOGBROKER_INVALID_ARGUMENT);
    EXPECT(dialogbroker_tx_post(tx, "Billing", (dialogbroker_slice){NULL, 1}, NULL, NULL, NULL));
    EXPECT(dialogbroker_tx_post(tx, "Billing", (dialogbroker_slice){"", SIZE_MAX}, NULL, NULL, NULL) == DIALOGBROKER_LIMIT);
    EXPECT(dialogbroker_tx_receive(tx, "Billing", NULL, NULL, NULL) == DIALOGBROKER_INVALID_ARGUMENT);
    EXPECT(dialogbroker_tx_begin_timer(tx, dialog, NAN, NULL) == DIALOGBROKER_INVALID_ARGUMENT);
    EXPECT(dialogbroker_tx_post(tx, "Biling", text(""), NULL, NULL, NULL) == DIALOGBROKER_NOT_FOUND);
    EXPECT(dialogbroker_last_error_number() == 8423 && strstr(dialogbroker_last_error(), "Biling"));
    OK(dialogbroker_tx_commit(tx, NULL));
    EXPECT(dialogbroker_tx_post(tx, "Billing", text(""), NULL, NULL, NULL) == DIALOGBROKER_CLOSED);
}

static void options_from_an_earlier_release_are_read_no_further_than_their_size(void) {
    size_t size = offsetof(dialogbroker_queue_options, poison);
    void *options = malloc(size);
    memcpy(options, &(dialogbroker_queue_options){size, .enabled = DIALOGBROKER_OFF}, size);
    OK(dialogbroker_alter_queue(broker, "Billing", options, NULL));
    EXPECT(!stats().enabled);
    free(options);
}

static dialogbroker_status outcome;

static void *wait_for_ever(void *call) {
    dialogbroker_receive_options options = {sizeof options, .timeout = INFINITY};
    outcome = dialogbroker_tx_receive(tx, "Billing", &options, &batch, call);
    return NULL;
}

static pthread_t start_waiting(dialogbroker_call *call) {
    pthread_t thread;
    pthread_create(&thread, NULL, wait_for_ever, call);
    nanosleep(&(struct timespec){.tv_nsec = 30000000}, NULL);
    return thread;
}

static void a_wait_ends_when_it_is_cancelled_or_the_broker_closes(void) {
    dialogbroker_call *call = dialogbroker_call_new(NULL, NULL);
    pthread_t thread = start_waiting(call);
    dialogbroker_call_cancel(call);
    pthread_join(thread, NULL);
    EXPECT(outcome == DIALOGBROKER_CANCELLED);
    dialogbroker_call_free(call);
    thread = start_waiting(NULL);
    OK(dialogbroker_close(broker, NULL));
    pthread_join(thread, NULL);
    EXPECT(outcome == DIALOGBROKER_CLOSED);
}

static void complete(void *context, dialogbroker_status status) {
    *(dialogbroker_status *)context = status;
    sem_post(&signalled);
}

static void a_completion_is_told_when_a_wait_ends(void) {
    dialogbroker_status told;
    dialogbroker_tx *sender;
    dialogbroker_call *call = dialogbroker_call_new(complete, &told);
    wait_for_ever(call);
    EXPECT(outcome == DIALOGBROKER_PENDING);
    dialogbroker_call_free(call);
    OK(dialogbroker_begin(broker, &sender));
    OK(dialogbroker_tx_post(sender, "Billing", text("wake"), NULL, NULL, NULL));
    OK(dialogbroker_tx_commit(sender, NULL));
    dialogbroker_tx_free(sender);
    sem_wait(&signalled);
    EXPECT(told == DIALOGBROKER_OK && is(dialogbroker_batch_get(batch, 0)->body, "wake"));
}

static const char *refuse(void *context, const dialogbroker_tx *tx, const dialogbroker_batch *batch) {
    return context && tx && batch ? "out of stock" : NULL;
}

static void release(void *context) {
    free(context);
    sem_post(&signalled);
}

static void note_quarantine(void *context, int level, const char *message) {
    if (level == 2 && strstr(message, "quarantined: out of stock")) sem_post(context);
}

static void a_failing_handler_ends_in_quarantine_and_in_the_log(void) {
    dialogbroker_activate_options options = {sizeof options, .handler = refuse, .backoff = -0.0,
                                             .context = malloc(1), .release = release};
    dialogbroker_activation *activation;
    dialogbroker_set_logger(note_quarantine, &signalled);
    OK(dialogbroker_activate(broker, "Billing", &options, &activation, NULL));
    order("teapot");
    sem_wait(&signalled);
    dialogbroker_set_logger(NULL, NULL);
    OK(dialogbroker_activation_stop(activation, true, NULL));
    dialogbroker_activation_free(activation);
    sem_wait(&signalled);
    OK(dialogbroker_quarantined(broker, "Billing", 10, &batch, NULL));
    const dialogbroker_message *failed = dialogbroker_batch_get(batch, 0);
    EXPECT(!strcmp(failed->reason, "out of stock") && failed->attempts == 5);
    OK(dialogbroker_retry(broker, &failed->id, 1, NULL));
    EXPECT(stats().ready == 1);
}

static dialogbroker_work *started;

static void start(void *context, const dialogbroker_tx *tx, const dialogbroker_batch *batch, dialogbroker_work *work) {
    *(const dialogbroker_tx **)context = tx;
    dialog = dialogbroker_batch_get(batch, 0)->dialog;
    started = work;
    sem_post(&signalled);
}

static void an_asynchronous_handler_commits_when_its_work_is_finished(void) {
    const dialogbroker_tx *lent;
    dialogbroker_activate_options options = {sizeof options, .async_handler = start, .context = &lent};
    order("teapot");
    OK(dialogbroker_activate(broker, "Billing", &options, NULL, NULL));
    sem_wait(&signalled);
    OK(dialogbroker_tx_send(lent, dialog, text("paid"), NULL, NULL));
    dialogbroker_work_finish(started, NULL);
    EXPECT(is(take("Shop")->body, "paid"));
}

static void note(void *context, const char *line) { snprintf(context, 32, "%s", line); }

static void a_remote_client_runs_a_script_with_parameters(void) {
    dialogbroker_transport *transport;
    dialogbroker_buffer *identity, *token;
    dialogbroker_broker *remote;
    dialogbroker_cursor *sets;
    dialogbroker_rows *rows;
    char printed[32] = "";
    dialogbroker_parameter given = {"text", {.kind = DIALOGBROKER_TYPE_TEXT, .bytes = text("it's")}};
    dialogbroker_sql_options options = {sizeof options, .parameters = &given, 1, note, printed};
    OK(dialogbroker_start_transport(broker, "127.0.0.1:0", false, &transport, NULL));
    OK(dialogbroker_identity(broker, &identity, NULL));
    OK(dialogbroker_create_token(broker, "test", "full", NULL, 0, &token, NULL));
    OK(dialogbroker_connect(dialogbroker_transport_address(transport), dialogbroker_buffer_get(token).data,
                            dialogbroker_buffer_get(identity).data, NULL, &remote, NULL));
    OK(dialogbroker_execute(remote, "PRINT @text; SELECT @text AS text; ALTER QUEUE Shop WITH STATUS = OFF", &options, &sets, NULL));
    OK(dialogbroker_cursor_next(sets, &rows, NULL));
    EXPECT(is(dialogbroker_rows_get(rows, 0, "text")->bytes, "it's") && !strcmp(printed, "it's"));
    dialogbroker_rows_free(rows);
    OK(dialogbroker_diagnose(remote, NULL, NULL, NULL, (dialogbroker_id){{0}}, &rows, NULL));
    EXPECT(is(dialogbroker_rows_get(rows, 0, "code")->bytes, "disabled_queue"));
    EXPECT(dialogbroker_tx_execute(tx, "SELEC 1", NULL, NULL, NULL) == DIALOGBROKER_SQL);
    given.value.kind = (dialogbroker_value_type)99;
    EXPECT(dialogbroker_execute(remote, "", &options, NULL, NULL) == DIALOGBROKER_INVALID_ARGUMENT);
    dialogbroker_rows_free(rows);
    dialogbroker_cursor_free(sets);
    dialogbroker_free(remote);
    dialogbroker_buffer_free(token);
    dialogbroker_buffer_free(identity);
    OK(dialogbroker_transport_stop(transport, NULL));
    dialogbroker_transport_free(transport);
}

static void introduce(dialogbroker_broker *to, const char *name, dialogbroker_broker *other) {
    dialogbroker_buffer *identity;
    OK(dialogbroker_identity(other, &identity, NULL));
    OK(dialogbroker_trust(to, name, dialogbroker_buffer_get(identity).data, NULL, 0, NULL));
    dialogbroker_buffer_free(identity);
}

static void a_post_comes_from_a_store_that_is_trusted(void) {
    dialogbroker_broker *far;
    dialogbroker_transport *listening, *calling;
    dialogbroker_tx *sender;
    char address[64];
    OK(dialogbroker_open("far.broker", NULL, &far, NULL));
    introduce(broker, "far", far);
    introduce(far, "near", broker);
    OK(dialogbroker_start_transport(broker, "127.0.0.1:0", false, &listening, NULL));
    snprintf(address, sizeof address, "tcp://%s", dialogbroker_transport_address(listening));
    dialogbroker_route_options route = {sizeof route, .address = address, .service = "Billing"};
    OK(dialogbroker_create_route(far, "near", &route, NULL));
    OK(dialogbroker_start_transport(far, NULL, false, &calling, NULL));
    OK(dialogbroker_begin(far, &sender));
    OK(dialogbroker_tx_post(sender, "Billing", text("teapot"), NULL, NULL, NULL));
    OK(dialogbroker_tx_commit(sender, NULL));
    const dialogbroker_message *message = take("Billing");
    EXPECT(is(message->body, "teapot") && !strcmp(message->peer, "far"));
    OK(dialogbroker_untrust(broker, "far", NULL));
    EXPECT(dialogbroker_untrust(broker, "far", NULL) == DIALOGBROKER_NOT_FOUND);
    OK(dialogbroker_close(far, NULL));
    dialogbroker_tx_free(sender);
    dialogbroker_transport_free(calling);
    dialogbroker_transport_free(listening);
    dialogbroker_free(far);
}

static void a_message_outlasts_a_backup_a_restore_and_a_salvage(void) {
    dialogbroker_rows *losses;
    order("kept");
    OK(dialogbroker_backup(broker, "backup.broker", NULL));
    OK(dialogbroker_restore("backup.broker", "restored.broker", "enable_broker", NULL));
    OK(dialogbroker_salvage("restored.broker", "salvaged.broker", &losses, NULL));
    EXPECT(dialogbroker_rows_count(losses) == 0);
    dialogbroker_rows_free(losses);
    OK(dialogbroker_close(broker, NULL));
    dialogbroker_free(broker);
    OK(dialogbroker_open("salvaged.broker", NULL, &broker, NULL));
    renew();
    EXPECT(is(take("Billing")->body, "kept"));
}

// `call` takes a `size` that is first at the limit, and then past it.
#define LIMIT(limit, call)                                          \
    for (size_t size = limit; size <= (size_t)(limit) + 1; size++) \
    EXPECT((call) == (size == limit ? DIALOGBROKER_OK : refusal))

static const char *repeated(const char *first, const char *second, size_t count) {
    static char result[65536];
    size_t length = 0;
    for (size_t index = 0; index < 2 * count; index++) length += sprintf(result + length, "%s", index < count ? first : second);
    return result;
}

static dialogbroker_id begun(const char *contract) {
    dialogbroker_dialog_options options = {sizeof options, .contract = contract};
    OK(dialogbroker_tx_begin_dialog(tx, "Shop", "Billing", &options, &dialog, NULL));
    return dialog;
}

static void each_limit_can_be_reached_and_not_passed(void) {
    void *zeros = calloc(1, (256 << 20) + 1);
    dialogbroker_status refusal = DIALOGBROKER_LIMIT;
    dialogbroker_message_type_options type = {sizeof type, .validation = "well_formed_xml"};
    OK(dialogbroker_create_message_type(broker, "xml", &type, NULL));
    OK(dialogbroker_create_contract(broker, "xml", &(dialogbroker_usage){"xml", "any"}, 1, NULL));
#define BYTES ((dialogbroker_slice){zeros, size})
#define WITH(kind, ...) (&(kind){sizeof(kind), __VA_ARGS__})
#define POST(...) dialogbroker_tx_post(tx, "Billing", text(""), WITH(dialogbroker_outgoing, __VA_ARGS__), NULL, NULL)
    LIMIT(256 << 20, dialogbroker_tx_send(tx, begun(NULL), BYTES, NULL, NULL));
    LIMIT(256 << 20, dialogbroker_tx_put(tx, "t", text("k"), BYTES, NULL));
    LIMIT(4096, dialogbroker_tx_put(tx, "t", BYTES, text(""), NULL));
    LIMIT(4096, POST(.key = BYTES));
    LIMIT(4096, POST(.dedupe_id = BYTES));
    LIMIT(65536, POST(.headers = &(dialogbroker_header){BYTES, text("")}, 1));
    LIMIT(INT32_MAX, POST(.delay = size));
    LIMIT(128, dialogbroker_tx_put(tx, repeated("é", "", size), text("k"), text(""), NULL));
    LIMIT(256, dialogbroker_tx_begin_dialog(tx, "Shop", repeated("é", "", size), NULL, NULL, NULL));
    LIMIT(3000, dialogbroker_tx_end_conversation_with_error(tx, begun(NULL), 1, repeated("é", "", size), NULL));
    // Three of the largest bodies fit in a transaction, and a fourth does not.
    LIMIT(3, dialogbroker_tx_send(tx, begun(NULL), (dialogbroker_slice){zeros, 256 << 20}, NULL, NULL));
    refusal = DIALOGBROKER_INVALID_ARGUMENT;
    LIMIT(INT32_MAX - 1, dialogbroker_tx_begin_timer(tx, dialog, size, NULL));
    LIMIT(INT32_MAX, dialogbroker_tx_begin_dialog(tx, "Shop", "Billing", WITH(dialogbroker_dialog_options, .lifetime = size), NULL, NULL));
    refusal = DIALOGBROKER_VALIDATION;
    LIMIT(128, dialogbroker_tx_send(tx, begun("xml"), text(repeated("<a>", "</a>", size)), WITH(dialogbroker_outgoing, .message_type = "xml"), NULL));
    free(zeros);
}

int main(void) {
    void (*tests[])(void) = {
        a_message_arrives_with_all_that_was_sent,
        each_post_of_a_loop_keeps_its_own_key,
        freeing_a_transaction_rolls_it_back_and_an_error_reads_as_text,
        tables_savepoints_and_views_work,
        misuse_is_an_error_that_names_the_cause,
        options_from_an_earlier_release_are_read_no_further_than_their_size,
        a_wait_ends_when_it_is_cancelled_or_the_broker_closes,
        a_completion_is_told_when_a_wait_ends,
        a_failing_handler_ends_in_quarantine_and_in_the_log,
        an_asynchronous_handler_commits_when_its_work_is_finished,
        a_remote_client_runs_a_script_with_parameters,
        a_post_comes_from_a_store_that_is_trusted,
        a_message_outlasts_a_backup_a_restore_and_a_salvage,
        each_limit_can_be_reached_and_not_passed,
    };
    sem_init(&signalled, 0, 0);
    for (size_t index = 0; index < sizeof tests / sizeof *tests; index++) {
        char path[32];
        snprintf(path, sizeof path, "%zu.broker", index);
        OK(dialogbroker_open(path, NULL, &broker, NULL));
        OK(dialogbroker_create_service(broker, "Shop", NULL, NULL));
        OK(dialogbroker_create_service(broker, "Billing", NULL, NULL));
        renew();
        tests[index]();
        OK(dialogbroker_close(broker, NULL));
        dialogbroker_batch_free(batch);
        dialogbroker_tx_free(tx);
        dialogbroker_free(broker);
        broker = NULL, tx = NULL, batch = NULL;
    }
    return 0;
}
