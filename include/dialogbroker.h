// dialogbroker: Service Broker as an embedded library. Made from broker-ffi by `make generated`.
//
// Errors     A function that can fail returns a status, and writes its output only if that is DIALOGBROKER_OK.
//            dialogbroker_last_error() then names the object and the cause. An output that is not wanted may be NULL.
// Waiting    A function that can wait ends in a `call`. With NULL it blocks. See dialogbroker_call_new().
// Ownership  Whatever comes out through a `**` is yours, and has one function that frees it, which accepts NULL.
//            Inputs are copied before a function returns. Pointers into a batch, rows or a buffer live as long as it.
// Threads    Any thread may use any handle, and several at once, but none may be using it when it is freed. To end
//            the calls that are in progress, close the broker or cancel them.
// Text       UTF-8, ending in NUL. Durations are seconds, and INFINITY is for ever. Times are microseconds since 1970.
// Options    Zero the struct, set `size` to its sizeof, and set what you need; later releases add fields at the end.
//            NULL stands for all the defaults. A field left at zero is unset, so an actual zero is written
//            DIALOGBROKER_ZERO for a count and -0.0 for a duration.

#ifndef DIALOGBROKER_H
#define DIALOGBROKER_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// An actual zero, for a count in an options struct.
#define DIALOGBROKER_ZERO 18446744073709551615ull

// For a switch.
#define DIALOGBROKER_ON 1

// For a switch.
#define DIALOGBROKER_OFF -1

// The outcome of a function. The numbers never change. A transaction stays usable unless its status says otherwise.
typedef enum {
    // It worked.
    DIALOGBROKER_OK = 0,
    // It goes on, and the call's completion will be told the outcome.
    DIALOGBROKER_PENDING = 1,
    // The call was cancelled, and had no effect on its transaction.
    DIALOGBROKER_CANCELLED = 2,
    // There is no such object, dialog, group, message or store.
    DIALOGBROKER_NOT_FOUND = 10,
    // The name is taken by a different definition.
    DIALOGBROKER_ALREADY_EXISTS = 11,
    // The contract does not allow the message, or is itself unusable.
    DIALOGBROKER_CONTRACT = 12,
    // The body does not satisfy its message type.
    DIALOGBROKER_VALIDATION = 13,
    // The state of the dialog or its group forbids the call.
    DIALOGBROKER_DIALOG_STATE = 14,
    // The queue is switched off.
    DIALOGBROKER_QUEUE_DISABLED = 15,
    // Another transaction held a lock for longer than the lock time-out.
    DIALOGBROKER_LOCK_TIMEOUT = 16,
    // The transaction was rolled back, and is safe to run again.
    DIALOGBROKER_TRANSACTION_ABORTED = 17,
    // The commit may or may not have reached the disk. Either way it is whole.
    DIALOGBROKER_COMMIT_UNKNOWN = 18,
    // A stated limit, a queue's limit or the disk's capacity was reached.
    DIALOGBROKER_LIMIT = 19,
    // The store is damaged, is no store, or is from a newer release.
    DIALOGBROKER_CORRUPT_STORE = 20,
    // An argument is NULL, out of range or malformed.
    DIALOGBROKER_INVALID_ARGUMENT = 21,
    // The object cannot be dropped while another names it.
    DIALOGBROKER_IN_USE = 22,
    // The broker is closed, or the transaction has finished.
    DIALOGBROKER_CLOSED = 23,
    // The operating system refused an operation on the store.
    DIALOGBROKER_STORAGE = 24,
    // The process that owns the store does not answer. The transaction is rolled back.
    DIALOGBROKER_UNAVAILABLE = 25,
    // A handler failed under dialogbroker_run() or dialogbroker_run_until_idle().
    DIALOGBROKER_HANDLER_FAILED = 26,
    // A fault in the broker itself.
    DIALOGBROKER_INTERNAL = 27,
    // A T-SQL script has a mistake, or raised an error that it did not catch.
    DIALOGBROKER_SQL = 28,
    // The token is unknown or does not allow the call, or the server is not the one that was expected.
    DIALOGBROKER_DENIED = 29,
} dialogbroker_status;

// What a message is.
typedef enum {
    // Sent by a program.
    DIALOGBROKER_KIND_APPLICATION = 0,
    // The other side has ended the dialog.
    DIALOGBROKER_KIND_END_DIALOG = 1,
    // The dialog has failed.
    DIALOGBROKER_KIND_ERROR = 2,
    // This side's timer has run out.
    DIALOGBROKER_KIND_TIMER = 3,
} dialogbroker_kind;

// How a body was sent.
typedef enum {
    // As bytes.
    DIALOGBROKER_ENCODING_NONE = 0,
    // As UTF-8 text.
    DIALOGBROKER_ENCODING_UTF8 = 1,
    // As little-endian UTF-16 text, perhaps after a byte order mark.
    DIALOGBROKER_ENCODING_UTF16 = 2,
} dialogbroker_encoding;

// Which field of a value is set.
typedef enum {
    // None.
    DIALOGBROKER_TYPE_NULL = 0,
    // `integer`, to 0 or 1.
    DIALOGBROKER_TYPE_BOOL = 1,
    // `integer`.
    DIALOGBROKER_TYPE_INTEGER = 2,
    // `bytes`, to UTF-8. A NUL follows text that comes from the library.
    DIALOGBROKER_TYPE_TEXT = 3,
    // `bytes`.
    DIALOGBROKER_TYPE_BYTES = 4,
    // `id`.
    DIALOGBROKER_TYPE_ID = 5,
    // `integer`, to microseconds since 1970.
    DIALOGBROKER_TYPE_TIME = 6,
    // `real`.
    DIALOGBROKER_TYPE_FLOAT = 7,
    // `bytes`, to the digits of an exact number.
    DIALOGBROKER_TYPE_DECIMAL = 8,
} dialogbroker_value_type;

// A running activation.
typedef struct dialogbroker_activation dialogbroker_activation;

// Some messages.
typedef struct dialogbroker_batch dialogbroker_batch;

// One database of a store.
typedef struct dialogbroker_broker dialogbroker_broker;

// Bytes from the library. If they are text, a NUL follows them.
typedef struct dialogbroker_buffer dialogbroker_buffer;

// A way to wait.
typedef struct dialogbroker_call dialogbroker_call;

// Tables that come one after another.
typedef struct dialogbroker_cursor dialogbroker_cursor;

// The activation procedures of a store, running.
typedef struct dialogbroker_procedures dialogbroker_procedures;

// A table.
typedef struct dialogbroker_rows dialogbroker_rows;

// A point in a transaction.
typedef struct dialogbroker_savepoint dialogbroker_savepoint;

// A running transport.
typedef struct dialogbroker_transport dialogbroker_transport;

// Work that reaches the disk whole or not at all.
typedef struct dialogbroker_tx dialogbroker_tx;

// One run of an asynchronous handler.
typedef struct dialogbroker_work dialogbroker_work;

// UTF-8 that ends in NUL.
typedef const char *dialogbroker_text;

// Works on some messages, on a thread of its own. It returns NULL to commit, or the reason to roll back, which must
// outlive the function. `tx` and `batch` are lent until it returns.
typedef dialogbroker_text (*dialogbroker_handler)(void *context,
                                                  const dialogbroker_tx *tx,
                                                  const dialogbroker_batch *batch);

// Starts to work on some messages, and does not block. `tx` and `batch` are lent until it finishes `work`.
typedef void (*dialogbroker_async_handler)(void *context,
                                           const dialogbroker_tx *tx,
                                           const dialogbroker_batch *batch,
                                           dialogbroker_work *work);

// Lets go of a callback's context, once the callback can no longer be called.
typedef void (*dialogbroker_release)(void *context);

// What an activation runs, and how it reads.
typedef struct {
    // sizeof the struct.
    size_t size;
    // Set this or `async_handler`.
    dialogbroker_handler handler;
    // For a host with an event loop.
    dialogbroker_async_handler async_handler;
    // Passed to the handler.
    void *context;
    // Called once for `context`, even if the activation could not start.
    dialogbroker_release release;
    // The most handlers that run at once: 1 by default.
    uint64_t max_readers;
    // The most messages that a handler is given, all of one group: 1 by default.
    uint64_t top;
    // The wait after a message's first failure, which doubles with each further one: 0.25 seconds by default.
    double backoff;
} dialogbroker_activate_options;

// The id of a dialog, group or message, with its bytes in the order that they are printed. All zeros means none.
typedef struct {
    // The bytes.
    uint8_t bytes[16];
} dialogbroker_id;

// Bytes that somebody else owns. `data` may be NULL if `size` is 0.
typedef struct {
    // The first byte.
    const void *data;
    // How many there are.
    size_t size;
} dialogbroker_slice;

// Text that travels beside a body.
typedef struct {
    // UTF-8.
    dialogbroker_slice name;
    // UTF-8.
    dialogbroker_slice value;
} dialogbroker_header;

// A message, as its receiver sees it. What it does not have is NULL or zero. Later releases add fields at the end.
typedef struct {
    // The same across redelivery and retry: the key for making an outside effect happen once.
    dialogbroker_id id;
    // The receiver's handle of the dialog. A post has none.
    dialogbroker_id dialog;
    // The receiver's conversation group.
    dialogbroker_id group;
    // Whether a program or the broker sent it.
    dialogbroker_kind kind;
    // How its body is encoded, if that was sent as text.
    dialogbroker_encoding encoding;
    // The name of its type.
    const char *message_type;
    // The body as it was sent.
    dialogbroker_slice body;
    // Why the dialog failed.
    const char *error_description;
    // Positive from an application, and negative from the broker.
    int32_t error_code;
    // 1 the first time that it is received, and one more after each strike.
    uint32_t attempts;
    // Its place in its direction of the dialog, from 0. An Error has -1, a timer -2 and a post 0.
    int64_t sequence;
    // Grows with each arrival.
    uint64_t queuing_order;
    // The service that it was sent to.
    const char *service;
    // The service on the other side of the dialog.
    const char *far_service;
    // The trusted store that it came from.
    const char *peer;
    // The contract of the dialog.
    const char *contract;
    // From 1 (lowest) to 10.
    uint32_t priority;
    // When its sender committed.
    int64_t sent_at;
    // When it reached the queue.
    int64_t enqueued_at;
    // The key of a post.
    dialogbroker_slice key;
    // Its headers.
    const dialogbroker_header *headers;
    // How many.
    size_t header_count;
    // "ready", "delayed", "quarantined", "received", "sent" or "dead".
    const char *status;
    // For a quarantined message or dead letter: the queue that it was in or meant for.
    const char *queue;
    // Why it failed.
    const char *reason;
    // When it failed.
    int64_t failed_at;
} dialogbroker_message;

// DIALOGBROKER_ON, DIALOGBROKER_OFF, or 0 for unset.
typedef int dialogbroker_switch;

// How to open a store.
typedef struct {
    // sizeof the struct.
    size_t size;
    // "main" by default.
    dialogbroker_text database;
    // "full" by default. With "delayed" a commit returns once written, and power loss may undo the last 50 ms.
    dialogbroker_text durability;
    // Whether this process never becomes the owner. Off by default.
    dialogbroker_switch attach_only;
    // Whether a missing store or database is made. On by default.
    dialogbroker_switch create;
    // How long the store's owner may stay silent before calls fail: 10 seconds by default.
    double owner_timeout;
} dialogbroker_options;

// The state of a queue. Each message in it is in exactly one of the first five counts.
typedef struct {
    // Can be received.
    uint64_t ready;
    // Received by transactions that are still open.
    uint64_t in_flight;
    // Waiting for a delay or a retry.
    uint64_t delayed;
    // In quarantine.
    uint64_t quarantined;
    // Waiting behind a quarantined message.
    uint64_t blocked;
    // In the bodies of all of them.
    uint64_t bytes;
    // Seconds that the oldest ready or in-flight message has waited, or -1 if there is none.
    double oldest_age;
    // Whether the queue is switched on.
    bool enabled;
    // For later releases.
    uint64_t reserved[4];
} dialogbroker_stats;

// What a successful check went through.
typedef struct {
    // Stored rows of every kind.
    uint64_t rows;
    // Sides of dialogs.
    uint64_t endpoints;
    // Messages, wherever they wait.
    uint64_t messages;
    // For later releases.
    uint64_t reserved[4];
} dialogbroker_check_report;

// Told the outcome of a function that returned DIALOGBROKER_PENDING, perhaps before that has returned. It runs on a
// thread of the library's, where it may ask for the last error and start other calls, but should not block.
typedef void (*dialogbroker_completion)(void *context, dialogbroker_status status);

// Told of an event, on a thread of the library's. Its level is 1 for an error, 2 for a warning and 3 for information.
typedef void (*dialogbroker_logger)(void *context, int level, const char *message);

// The settings of a database.
typedef struct {
    // sizeof the struct.
    size_t size;
    // "enable_broker", "disable_broker", "new_broker" or "error_broker_conversations".
    dialogbroker_text broker;
    // Whether priorities order transmission to other stores.
    dialogbroker_switch honor_priority;
    // How long dead letters are kept: 14 days at first.
    double dead_letter_retention;
} dialogbroker_database_options;

// The settings of a message type.
typedef struct {
    // sizeof the struct.
    size_t size;
    // "none" (the default), "empty", "well_formed_xml" or "valid_xml".
    dialogbroker_text validation;
    // XSD text, for "valid_xml".
    dialogbroker_text schema;
    // A schema collection to use instead.
    dialogbroker_text schema_collection;
} dialogbroker_message_type_options;

// The settings of a queue.
typedef struct {
    // sizeof the struct.
    size_t size;
    // Whether messages enter and leave it. On at first.
    dialogbroker_switch enabled;
    // Whether it keeps a dialog's messages until the dialog ends. Off at first.
    dialogbroker_switch retention;
    // "quarantine" (at first), "disable" or "off".
    dialogbroker_text poison;
    // The strikes after which that happens: 5 at first.
    uint64_t max_attempts;
    // The most messages that it holds. DIALOGBROKER_ZERO lifts the limit.
    uint64_t max_messages;
    // The same for the bytes of their bodies.
    uint64_t max_bytes;
} dialogbroker_queue_options;

// The settings of a service.
typedef struct {
    // sizeof the struct.
    size_t size;
    // By default, a queue of the same name, which is made if need be.
    dialogbroker_text queue;
    // Those that it accepts as target: "DEFAULT" if this is NULL.
    const dialogbroker_text *contracts;
    // How many.
    size_t contract_count;
} dialogbroker_service_options;

// The settings of a priority.
typedef struct {
    // sizeof the struct.
    size_t size;
    // From 1 (lowest) to 10; 5 by default.
    uint64_t level;
    // The contract of the dialogs that it ranks, or "ANY".
    dialogbroker_text contract;
    // The service on this side, or "ANY".
    dialogbroker_text local_service;
    // The service on the other side, or "ANY".
    dialogbroker_text remote_service;
} dialogbroker_priority_options;

// The settings of a route.
typedef struct {
    // sizeof the struct.
    size_t size;
    // "LOCAL", "TRANSPORT", "tcp://host:port" or "nats://host:port/name".
    dialogbroker_text address;
    // The service that it leads to, else any.
    dialogbroker_text service;
    // The broker that it leads to, else any.
    dialogbroker_text broker_id;
    // How long from now it is used, else for ever.
    double lifetime;
    // A second address for the same broker.
    dialogbroker_text mirror_address;
} dialogbroker_route_options;

// The settings of an event notification.
typedef struct {
    // sizeof the struct.
    size_t size;
    // The service that is sent the events.
    dialogbroker_text service;
    // Events or groups, such as "QUEUE_ACTIVATION" or "DDL_EVENTS".
    const dialogbroker_text *events;
    // How many.
    size_t event_count;
    // The queue to watch, for queue events.
    dialogbroker_text queue;
    // Whether to watch DDL in every database.
    dialogbroker_switch all_databases;
    // The broker id of the service's database, else this one.
    dialogbroker_text broker_id;
} dialogbroker_notification_options;

// A message type in a contract.
typedef struct {
    // Its name.
    dialogbroker_text message_type;
    // "initiator", "target" or "any".
    dialogbroker_text sent_by;
} dialogbroker_usage;

// A cell of a table.
typedef struct {
    // Says which of the rest to read.
    dialogbroker_value_type kind;
    // A number, flag or time.
    int64_t integer;
    // Text or bytes.
    dialogbroker_slice bytes;
    // An id.
    dialogbroker_id id;
    // A floating-point number.
    double real;
} dialogbroker_value;

// A variable that a script is given. It is never read as SQL.
typedef struct {
    // With or without its @.
    dialogbroker_text name;
    // Its value.
    dialogbroker_value value;
} dialogbroker_parameter;

// Told each line that a script prints, on the script's own thread. `text` is lent until it returns.
typedef void (*dialogbroker_printer)(void *context, const char *text);

// What a script is given.
typedef struct {
    // sizeof the struct.
    size_t size;
    // Its parameters.
    const dialogbroker_parameter *parameters;
    // How many there are.
    size_t parameter_count;
    // Without it, PRINT goes to the log.
    dialogbroker_printer on_print;
    // Passed to `on_print`.
    void *context;
    // Called once for `context`, even if the script could not start.
    dialogbroker_release release;
} dialogbroker_sql_options;

// How to begin a dialog.
typedef struct {
    // sizeof the struct.
    size_t size;
    // "DEFAULT" by default.
    dialogbroker_text contract;
    // A dialog whose group it joins.
    dialogbroker_id related;
    // A group to join, which is made if need be.
    dialogbroker_id group;
    // How long until it fails on both sides.
    double lifetime;
    // The broker id of the target's database.
    dialogbroker_text broker_id;
    // Whether it must be encrypted between stores. On by default.
    dialogbroker_switch encryption;
} dialogbroker_dialog_options;

// How to send or post a body.
typedef struct {
    // sizeof the struct.
    size_t size;
    // "DEFAULT" by default.
    dialogbroker_text message_type;
    // Whether the body is UTF-8 text, which then reads as the same text in every language.
    bool is_text;
    // How long after the commit it becomes ready.
    double delay;
    // Its headers.
    const dialogbroker_header *headers;
    // How many.
    size_t header_count;
    // For a post: those that share a service and a key form one group, in commit order.
    dialogbroker_slice key;
    // For a post: it is dropped if the service has seen this id within 7 days.
    dialogbroker_slice dedupe_id;
} dialogbroker_outgoing;

// What to receive, and how long to wait for it.
typedef struct {
    // sizeof the struct.
    size_t size;
    // The most messages to return: 1 by default.
    uint64_t top;
    // How long to wait for the first: not at all, by default.
    double timeout;
    // Only this dialog.
    dialogbroker_id dialog;
    // Only this group.
    dialogbroker_id group;
} dialogbroker_receive_options;

#ifdef __cplusplus
extern "C" {
#endif // __cplusplus

// Runs a handler for the messages of a queue, each time in a transaction. After a failure the messages are tried
// again singly.
dialogbroker_status dialogbroker_activate(const dialogbroker_broker *broker,
                                          dialogbroker_text queue,
                                          const dialogbroker_activate_options *options,
                                          dialogbroker_activation **out,
                                          const dialogbroker_call *call);

// Ends and frees one run of an asynchronous handler, from any thread: NULL commits, and a reason rolls back.
void dialogbroker_work_finish(dialogbroker_work *work, dialogbroker_text failure);

// Takes no more messages. With `waits`, it also waits for the handlers that are running, unless a blocking handler
// is the caller. An asynchronous handler must not wait, since it would wait for itself.
dialogbroker_status dialogbroker_activation_stop(const dialogbroker_activation *activation,
                                                 bool waits,
                                                 const dialogbroker_call *call);

// Frees a handle. An activation that was not stopped goes on until its broker is closed.
void dialogbroker_activation_free(dialogbroker_activation *activation);

// How many messages a batch has.
size_t dialogbroker_batch_count(const dialogbroker_batch *batch);

// One of them, or NULL past the end.
const dialogbroker_message *dialogbroker_batch_get(const dialogbroker_batch *batch, size_t index);

// The body of one of them as UTF-8, whatever encoding it was sent in.
dialogbroker_status dialogbroker_batch_text(const dialogbroker_batch *batch, size_t index, dialogbroker_buffer **out);

// Frees a batch with its messages.
void dialogbroker_batch_free(dialogbroker_batch *batch);

// Opens the store in a folder, as its owner or attached to the process that is.
dialogbroker_status dialogbroker_open(dialogbroker_text path,
                                      const dialogbroker_options *options,
                                      dialogbroker_broker **out,
                                      const dialogbroker_call *call);

// Makes a throwaway store. Its time moves only by dialogbroker_advance(), and its handlers run only in
// dialogbroker_run_until_idle().
dialogbroker_status dialogbroker_open_for_testing(dialogbroker_broker **out);

// Makes a new store at `path` from a backup. `option` is NULL, or one of a database's broker options.
dialogbroker_status dialogbroker_restore(dialogbroker_text backup,
                                         dialogbroker_text path,
                                         dialogbroker_text option,
                                         const dialogbroker_call *call);

// Stops the broker's activations and rolls back its transactions. Calls that are in progress, and all later ones,
// end with DIALOGBROKER_CLOSED. The handle still has to be freed.
dialogbroker_status dialogbroker_close(const dialogbroker_broker *broker, const dialogbroker_call *call);

// Frees a handle. A store that was not closed is closed once nothing uses it.
void dialogbroker_free(dialogbroker_broker *broker);

// A handle on another database of the same store. Closing either closes both.
dialogbroker_status dialogbroker_in_database(const dialogbroker_broker *broker,
                                             dialogbroker_text database,
                                             dialogbroker_broker **out);

// The name of the broker's database.
dialogbroker_status dialogbroker_database(const dialogbroker_broker *broker, dialogbroker_buffer **out);

// Reads a committed value of an application table, or NULL. Takes no lock.
dialogbroker_status dialogbroker_get(const dialogbroker_broker *broker,
                                     dialogbroker_text table,
                                     dialogbroker_slice key,
                                     dialogbroker_buffer **out,
                                     const dialogbroker_call *call);

// Up to `limit` messages of a queue, which stay there. Takes no lock.
dialogbroker_status dialogbroker_peek(const dialogbroker_broker *broker,
                                      dialogbroker_text queue,
                                      size_t limit,
                                      bool retained,
                                      dialogbroker_batch **out,
                                      const dialogbroker_call *call);

// Counts a queue's messages.
dialogbroker_status dialogbroker_get_stats(const dialogbroker_broker *broker,
                                           dialogbroker_text queue,
                                           dialogbroker_stats *out,
                                           const dialogbroker_call *call);

// A catalog view, such as "conversation_endpoints" or "transmission_queue", a page at a time.
dialogbroker_status dialogbroker_view(const dialogbroker_broker *broker,
                                      dialogbroker_text name,
                                      dialogbroker_cursor **out);

// Up to `limit` of a queue's quarantined messages.
dialogbroker_status dialogbroker_quarantined(const dialogbroker_broker *broker,
                                             dialogbroker_text queue,
                                             size_t limit,
                                             dialogbroker_batch **out,
                                             const dialogbroker_call *call);

// Up to `limit` dead letters, oldest first.
dialogbroker_status dialogbroker_dead_letters(const dialogbroker_broker *broker,
                                              size_t limit,
                                              dialogbroker_batch **out,
                                              const dialogbroker_call *call);

// Puts quarantined messages back in their places, and posts dead letters to their services: all of them or none.
dialogbroker_status dialogbroker_retry(const dialogbroker_broker *broker,
                                       const dialogbroker_id *messages,
                                       size_t count,
                                       const dialogbroker_call *call);

// Destroys quarantined messages or dead letters. What waited behind them goes on.
dialogbroker_status dialogbroker_discard(const dialogbroker_broker *broker,
                                         const dialogbroker_id *messages,
                                         size_t count,
                                         const dialogbroker_call *call);

// Destroys the application messages that wait in a queue, and says how many.
dialogbroker_status dialogbroker_purge(const dialogbroker_broker *broker,
                                       dialogbroker_text queue,
                                       uint64_t *out,
                                       const dialogbroker_call *call);

// Destroys the dead letters, and says how many.
dialogbroker_status dialogbroker_purge_dead_letters(const dialogbroker_broker *broker,
                                                    uint64_t *out,
                                                    const dialogbroker_call *call);

// Copies the whole store, as of one moment, to a new store while traffic goes on.
dialogbroker_status dialogbroker_backup(const dialogbroker_broker *broker,
                                        dialogbroker_text path,
                                        const dialogbroker_call *call);

// Reads the whole store, and fails at the first bad checksum or broken invariant.
dialogbroker_status dialogbroker_check(const dialogbroker_broker *broker,
                                       dialogbroker_check_report *out,
                                       const dialogbroker_call *call);

// The broker's time.
dialogbroker_status dialogbroker_now(const dialogbroker_broker *broker, int64_t *out, const dialogbroker_call *call);

// Moves the clock of a broker for testing, and does all that falls due.
dialogbroker_status dialogbroker_advance(const dialogbroker_broker *broker, double time, const dialogbroker_call *call);

// Runs the handlers of a broker for testing until nothing is ready, and says how often they ran.
dialogbroker_status dialogbroker_run_until_idle(const dialogbroker_broker *broker,
                                                size_t *out,
                                                const dialogbroker_call *call);

// What is wrong, worst first, in the columns level, code, cause and fix. Give two services, with or without a contract,
// to check the path between them; or a dialog; or neither, for the whole database.
dialogbroker_status dialogbroker_diagnose(const dialogbroker_broker *broker,
                                          dialogbroker_text from_service,
                                          dialogbroker_text to_service,
                                          dialogbroker_text contract,
                                          dialogbroker_id dialog,
                                          dialogbroker_rows **out,
                                          const dialogbroker_call *call);

// Copies what is intact in a damaged store to a new one at `path`, and lists what is not in the column lost.
dialogbroker_status dialogbroker_salvage(dialogbroker_text damaged,
                                         dialogbroker_text path,
                                         dialogbroker_rows **out,
                                         const dialogbroker_call *call);

// Makes a call, to pass to one function at a time.
//
// Without a completion the function blocks, and the call only serves to cancel it. With one it never blocks: if it
// cannot finish at once it returns DIALOGBROKER_PENDING, and its output must stay valid until the completion runs.
dialogbroker_call *dialogbroker_call_new(dialogbroker_completion completion, void *context);

// Ends the function that has this call, and any that is given it later, with DIALOGBROKER_CANCELLED. A commit, a
// rollback and a close are seen to their end instead, so that their outcome is known.
void dialogbroker_call_cancel(const dialogbroker_call *call);

// Frees a call. A function that is pending goes on.
void dialogbroker_call_free(dialogbroker_call *call);

// Writes an id as every language prints it, in the 37 bytes at `text`, and returns `text`.
char *dialogbroker_id_format(dialogbroker_id id, char *text);

// Reads an id that was printed.
dialogbroker_status dialogbroker_id_parse(dialogbroker_text text, dialogbroker_id *out);

// Sets the logger of the whole process, or with NULL removes it. The old one is not called once this returns, so a
// logger must not call this itself.
void dialogbroker_set_logger(dialogbroker_logger logger, void *context);

// Uses the store that a transport serves at host:port. `certificate` is the text of that store's identity. Of the
// options, the database, the durability and the time-out apply.
dialogbroker_status dialogbroker_connect(dialogbroker_text address,
                                         dialogbroker_text token,
                                         dialogbroker_text certificate,
                                         const dialogbroker_options *options,
                                         dialogbroker_broker **out,
                                         const dialogbroker_call *call);

// The store's public certificate, as PEM. Other stores trust it, and clients pin it.
dialogbroker_status dialogbroker_identity(const dialogbroker_broker *broker,
                                          dialogbroker_buffer **out,
                                          const dialogbroker_call *call);

// Accepts the store with this certificate, and lets it send to `services`, or with NULL to all.
dialogbroker_status dialogbroker_trust(const dialogbroker_broker *broker,
                                       dialogbroker_text name,
                                       dialogbroker_text certificate,
                                       const dialogbroker_text *services,
                                       size_t count,
                                       const dialogbroker_call *call);

// Stops accepting a store, at once. Messages for it wait.
dialogbroker_status dialogbroker_untrust(const dialogbroker_broker *broker,
                                         dialogbroker_text name,
                                         const dialogbroker_call *call);

// Makes a token for remote clients, and gives its secret. `rights` is "read_only", "full", or "limited" to the queues,
// services, topics and tables in `names`.
dialogbroker_status dialogbroker_create_token(const dialogbroker_broker *broker,
                                              dialogbroker_text name,
                                              dialogbroker_text rights,
                                              const dialogbroker_text *names,
                                              size_t count,
                                              dialogbroker_buffer **out,
                                              const dialogbroker_call *call);

// Refuses a token from its next request on.
dialogbroker_status dialogbroker_revoke_token(const dialogbroker_broker *broker,
                                              dialogbroker_text name,
                                              const dialogbroker_call *call);

// Carries messages to and from other stores. `listen` is NULL, host:port, or nats://host:port. With `forward` it passes
// on messages for services that it has only a route to.
dialogbroker_status dialogbroker_start_transport(const dialogbroker_broker *broker,
                                                 dialogbroker_text listen,
                                                 bool forward,
                                                 dialogbroker_transport **out,
                                                 const dialogbroker_call *call);

// The host and port where a transport listens for TCP, or NULL.
const char *dialogbroker_transport_address(const dialogbroker_transport *transport);

// Hangs up on every store and client. What is not acknowledged stays in the transmission queue.
dialogbroker_status dialogbroker_transport_stop(const dialogbroker_transport *transport, const dialogbroker_call *call);

// Frees a handle. A transport that was not stopped goes on until its broker is closed.
void dialogbroker_transport_free(dialogbroker_transport *transport);

// Creates a database, or applies the settings that are given to one that exists.
dialogbroker_status dialogbroker_create_database(const dialogbroker_broker *broker,
                                                 dialogbroker_text name,
                                                 const dialogbroker_database_options *options,
                                                 const dialogbroker_call *call);

// Changes the settings of a database that are given, and keeps the rest.
dialogbroker_status dialogbroker_alter_database(const dialogbroker_broker *broker,
                                                dialogbroker_text name,
                                                const dialogbroker_database_options *options,
                                                const dialogbroker_call *call);

// Creates a message type, unless the same one exists.
dialogbroker_status dialogbroker_create_message_type(const dialogbroker_broker *broker,
                                                     dialogbroker_text name,
                                                     const dialogbroker_message_type_options *options,
                                                     const dialogbroker_call *call);

// Changes the settings of a message type that are given, and keeps the rest.
dialogbroker_status dialogbroker_alter_message_type(const dialogbroker_broker *broker,
                                                    dialogbroker_text name,
                                                    const dialogbroker_message_type_options *options,
                                                    const dialogbroker_call *call);

// Creates a queue, or applies the settings that are given to one that exists.
dialogbroker_status dialogbroker_create_queue(const dialogbroker_broker *broker,
                                              dialogbroker_text name,
                                              const dialogbroker_queue_options *options,
                                              const dialogbroker_call *call);

// Changes the settings of a queue that are given, and keeps the rest.
dialogbroker_status dialogbroker_alter_queue(const dialogbroker_broker *broker,
                                             dialogbroker_text name,
                                             const dialogbroker_queue_options *options,
                                             const dialogbroker_call *call);

// Creates a service, unless the same one exists.
dialogbroker_status dialogbroker_create_service(const dialogbroker_broker *broker,
                                                dialogbroker_text name,
                                                const dialogbroker_service_options *options,
                                                const dialogbroker_call *call);

// Changes the settings of a service that are given, and keeps the rest.
dialogbroker_status dialogbroker_alter_service(const dialogbroker_broker *broker,
                                               dialogbroker_text name,
                                               const dialogbroker_service_options *options,
                                               const dialogbroker_call *call);

// Creates a priority, unless the same one exists.
dialogbroker_status dialogbroker_create_priority(const dialogbroker_broker *broker,
                                                 dialogbroker_text name,
                                                 const dialogbroker_priority_options *options,
                                                 const dialogbroker_call *call);

// Changes the settings of a priority that are given, and keeps the rest.
dialogbroker_status dialogbroker_alter_priority(const dialogbroker_broker *broker,
                                                dialogbroker_text name,
                                                const dialogbroker_priority_options *options,
                                                const dialogbroker_call *call);

// Creates a route, unless the same one exists.
dialogbroker_status dialogbroker_create_route(const dialogbroker_broker *broker,
                                              dialogbroker_text name,
                                              const dialogbroker_route_options *options,
                                              const dialogbroker_call *call);

// Changes the settings of a route that are given, and keeps the rest.
dialogbroker_status dialogbroker_alter_route(const dialogbroker_broker *broker,
                                             dialogbroker_text name,
                                             const dialogbroker_route_options *options,
                                             const dialogbroker_call *call);

// Creates an event notification, unless the same one exists.
dialogbroker_status dialogbroker_create_event_notification(const dialogbroker_broker *broker,
                                                           dialogbroker_text name,
                                                           const dialogbroker_notification_options *options,
                                                           const dialogbroker_call *call);

// Creates a contract, unless the same one exists.
dialogbroker_status dialogbroker_create_contract(const dialogbroker_broker *broker,
                                                 dialogbroker_text name,
                                                 const dialogbroker_usage *usages,
                                                 size_t count,
                                                 const dialogbroker_call *call);

// Creates a collection of XSD documents, unless the same one exists.
dialogbroker_status dialogbroker_create_schema_collection(const dialogbroker_broker *broker,
                                                          dialogbroker_text name,
                                                          dialogbroker_text schema,
                                                          const dialogbroker_call *call);

// Adds XSD documents to a collection.
dialogbroker_status dialogbroker_alter_schema_collection(const dialogbroker_broker *broker,
                                                         dialogbroker_text name,
                                                         dialogbroker_text schema,
                                                         const dialogbroker_call *call);

// Creates a topic, unless it exists.
dialogbroker_status dialogbroker_create_topic(const dialogbroker_broker *broker,
                                              dialogbroker_text name,
                                              const dialogbroker_call *call);

// Has a service get everything that is published to a topic from now on.
dialogbroker_status dialogbroker_subscribe(const dialogbroker_broker *broker,
                                           dialogbroker_text topic,
                                           dialogbroker_text service,
                                           const dialogbroker_call *call);

// Ends a subscription.
dialogbroker_status dialogbroker_unsubscribe(const dialogbroker_broker *broker,
                                             dialogbroker_text topic,
                                             dialogbroker_text service,
                                             const dialogbroker_call *call);

// Destroys a database with everything in it.
dialogbroker_status dialogbroker_drop_database(const dialogbroker_broker *broker,
                                               dialogbroker_text name,
                                               const dialogbroker_call *call);

// Drops a schema collection that no message type uses.
dialogbroker_status dialogbroker_drop_schema_collection(const dialogbroker_broker *broker,
                                                        dialogbroker_text name,
                                                        const dialogbroker_call *call);

// Drops a message type that no contract lists.
dialogbroker_status dialogbroker_drop_message_type(const dialogbroker_broker *broker,
                                                   dialogbroker_text name,
                                                   const dialogbroker_call *call);

// Drops a contract that no service or priority names, and fails the dialogs that use it.
dialogbroker_status dialogbroker_drop_contract(const dialogbroker_broker *broker,
                                               dialogbroker_text name,
                                               const dialogbroker_call *call);

// Drops a queue that no service uses.
dialogbroker_status dialogbroker_drop_queue(const dialogbroker_broker *broker,
                                            dialogbroker_text name,
                                            const dialogbroker_call *call);

// Drops a service and destroys its messages.
dialogbroker_status dialogbroker_drop_service(const dialogbroker_broker *broker,
                                              dialogbroker_text name,
                                              const dialogbroker_call *call);

// Drops a priority.
dialogbroker_status dialogbroker_drop_priority(const dialogbroker_broker *broker,
                                               dialogbroker_text name,
                                               const dialogbroker_call *call);

// Drops a route.
dialogbroker_status dialogbroker_drop_route(const dialogbroker_broker *broker,
                                            dialogbroker_text name,
                                            const dialogbroker_call *call);

// Drops a topic with its subscriptions.
dialogbroker_status dialogbroker_drop_topic(const dialogbroker_broker *broker,
                                            dialogbroker_text name,
                                            const dialogbroker_call *call);

// Drops an event notification.
dialogbroker_status dialogbroker_drop_event_notification(const dialogbroker_broker *broker,
                                                         dialogbroker_text name,
                                                         const dialogbroker_call *call);

// The bytes of a buffer.
dialogbroker_slice dialogbroker_buffer_get(const dialogbroker_buffer *buffer);

// Frees a buffer.
void dialogbroker_buffer_free(dialogbroker_buffer *buffer);

// How many rows a table has.
size_t dialogbroker_rows_count(const dialogbroker_rows *rows);

// The name of a column, or NULL past the last.
const char *dialogbroker_rows_column(const dialogbroker_rows *rows, size_t column);

// A cell, or NULL if there is no such row or column.
const dialogbroker_value *dialogbroker_rows_at(const dialogbroker_rows *rows, size_t row, size_t column);

// The same, by the name of the column.
const dialogbroker_value *dialogbroker_rows_get(const dialogbroker_rows *rows, size_t row, dialogbroker_text column);

// Frees a table with its values.
void dialogbroker_rows_free(dialogbroker_rows *rows);

// The next table, or NULL after the last.
dialogbroker_status dialogbroker_cursor_next(const dialogbroker_cursor *cursor,
                                             dialogbroker_rows **out,
                                             const dialogbroker_call *call);

// Frees a cursor. The tables that it gave stay valid.
void dialogbroker_cursor_free(dialogbroker_cursor *cursor);

// Runs T-SQL, and gives a cursor over its result sets. It fails at the script's first uncaught error, and what the
// script has committed by then stays.
dialogbroker_status dialogbroker_execute(const dialogbroker_broker *broker,
                                         dialogbroker_text sql,
                                         const dialogbroker_sql_options *options,
                                         dialogbroker_cursor **out,
                                         const dialogbroker_call *call);

// The same as part of a transaction. A script that fails leaves nothing.
dialogbroker_status dialogbroker_tx_execute(const dialogbroker_tx *tx,
                                            dialogbroker_text sql,
                                            const dialogbroker_sql_options *options,
                                            dialogbroker_cursor **out,
                                            const dialogbroker_call *call);

// Runs the procedure of each queue that has ACTIVATION (STATUS = ON), on threads of this process.
dialogbroker_status dialogbroker_activate_procedures(const dialogbroker_broker *broker,
                                                     dialogbroker_procedures **out,
                                                     const dialogbroker_call *call);

// Waits until the procedures have done the work that is ready.
dialogbroker_status dialogbroker_procedures_until_idle(const dialogbroker_procedures *procedures,
                                                       const dialogbroker_call *call);

// Interrupts the procedures. What they have not committed goes back, with no strike.
dialogbroker_status dialogbroker_procedures_stop(const dialogbroker_procedures *procedures,
                                                 const dialogbroker_call *call);

// Frees a handle. Procedures that were not stopped go on until their broker is closed.
void dialogbroker_procedures_free(dialogbroker_procedures *procedures);

// Why this thread's latest failed function failed. It is valid until the thread's next failure.
const char *dialogbroker_last_error(void);

// Service Broker's number for that failure, or 0 if it has none.
int32_t dialogbroker_last_error_number(void);

// The release of the library, such as "0.1.0".
const char *dialogbroker_version(void);

// Starts a transaction that waits up to 30 seconds for a lock.
dialogbroker_status dialogbroker_begin(const dialogbroker_broker *broker, dialogbroker_tx **out);

// The same with another lock time-out.
dialogbroker_status dialogbroker_begin_with(const dialogbroker_broker *broker,
                                            double lock_timeout,
                                            dialogbroker_tx **out);

// Runs `work` in a transaction. It returns NULL to commit, or the reason to roll back, which makes this fail with
// DIALOGBROKER_HANDLER_FAILED. If the transaction is aborted, by a deadlock or a takeover, `work` is run again.
dialogbroker_status dialogbroker_run(const dialogbroker_broker *broker,
                                     dialogbroker_text (*work)(void *context, const dialogbroker_tx *tx),
                                     void *context);

// Frees a handle. Freeing the last one of a transaction that is still open rolls it back.
void dialogbroker_tx_free(dialogbroker_tx *tx);

// Another handle on the same transaction, which works in `database`, or with NULL in the same one.
dialogbroker_status dialogbroker_tx_in_database(const dialogbroker_tx *tx,
                                                dialogbroker_text database,
                                                dialogbroker_tx **out);

// Begins a dialog and gives this side's handle. Nothing is sent, and the target is not looked for yet.
dialogbroker_status dialogbroker_tx_begin_dialog(const dialogbroker_tx *tx,
                                                 dialogbroker_text from_service,
                                                 dialogbroker_text to_service,
                                                 const dialogbroker_dialog_options *options,
                                                 dialogbroker_id *out,
                                                 const dialogbroker_call *call);

// Sends a message, which is delivered when the transaction commits.
dialogbroker_status dialogbroker_tx_send(const dialogbroker_tx *tx,
                                         dialogbroker_id dialog,
                                         dialogbroker_slice body,
                                         const dialogbroker_outgoing *options,
                                         const dialogbroker_call *call);

// Sends several messages on one dialog, or none of them.
dialogbroker_status dialogbroker_tx_send_many(const dialogbroker_tx *tx,
                                              dialogbroker_id dialog,
                                              const dialogbroker_slice *bodies,
                                              size_t count,
                                              const dialogbroker_outgoing *options,
                                              const dialogbroker_call *call);

// Sends one message on several dialogs, or on none of them.
dialogbroker_status dialogbroker_tx_multicast(const dialogbroker_tx *tx,
                                              const dialogbroker_id *dialogs,
                                              size_t count,
                                              dialogbroker_slice body,
                                              const dialogbroker_outgoing *options,
                                              const dialogbroker_call *call);

// Sends a one-way message, with nothing to begin or end. Gives false if its dedupe id has been seen.
dialogbroker_status dialogbroker_tx_post(const dialogbroker_tx *tx,
                                         dialogbroker_text service,
                                         dialogbroker_slice body,
                                         const dialogbroker_outgoing *options,
                                         bool *out,
                                         const dialogbroker_call *call);

// Posts to every subscriber of a topic, and gives the number to which it was new.
dialogbroker_status dialogbroker_tx_publish(const dialogbroker_tx *tx,
                                            dialogbroker_text topic,
                                            dialogbroker_slice body,
                                            const dialogbroker_outgoing *options,
                                            size_t *out,
                                            const dialogbroker_call *call);

// Takes messages of one group, which stays locked until the transaction ends. An empty batch is a success.
dialogbroker_status dialogbroker_tx_receive(const dialogbroker_tx *tx,
                                            dialogbroker_text queue,
                                            const dialogbroker_receive_options *options,
                                            dialogbroker_batch **out,
                                            const dialogbroker_call *call);

// Locks the group that a receive would choose, and takes nothing from it. Gives zeros if there is none.
dialogbroker_status dialogbroker_tx_get_conversation_group(const dialogbroker_tx *tx,
                                                           dialogbroker_text queue,
                                                           double timeout,
                                                           dialogbroker_id *out,
                                                           const dialogbroker_call *call);

// Moves a dialog, with its messages, into another group of the same service.
dialogbroker_status dialogbroker_tx_move_conversation(const dialogbroker_tx *tx,
                                                      dialogbroker_id dialog,
                                                      dialogbroker_id group,
                                                      const dialogbroker_call *call);

// Has a timer message put in this side's own queue, replacing any timer that is running.
dialogbroker_status dialogbroker_tx_begin_timer(const dialogbroker_tx *tx,
                                                dialogbroker_id dialog,
                                                double timeout,
                                                const dialogbroker_call *call);

// Stops the dialog's timer.
dialogbroker_status dialogbroker_tx_cancel_timer(const dialogbroker_tx *tx,
                                                 dialogbroker_id dialog,
                                                 const dialogbroker_call *call);

// Ends this side of a dialog. Application messages that it has not received become dead letters.
dialogbroker_status dialogbroker_tx_end_conversation(const dialogbroker_tx *tx,
                                                     dialogbroker_id dialog,
                                                     const dialogbroker_call *call);

// The same, and the other side gets an Error with this positive code.
dialogbroker_status dialogbroker_tx_end_conversation_with_error(const dialogbroker_tx *tx,
                                                                dialogbroker_id dialog,
                                                                int32_t code,
                                                                dialogbroker_text description,
                                                                const dialogbroker_call *call);

// Destroys this side of a dialog with its messages, and tells the other side nothing.
dialogbroker_status dialogbroker_tx_end_conversation_with_cleanup(const dialogbroker_tx *tx,
                                                                  dialogbroker_id dialog,
                                                                  const dialogbroker_call *call);

// Describes one side of a dialog, in a row of handle, conversation_id, group, state, is_initiator, service,
// far_service, contract, priority and transmission_status.
dialogbroker_status dialogbroker_tx_dialog(const dialogbroker_tx *tx,
                                           dialogbroker_id handle,
                                           dialogbroker_rows **out,
                                           const dialogbroker_call *call);

// The same for each dialog of a group.
dialogbroker_status dialogbroker_tx_dialogs(const dialogbroker_tx *tx,
                                            dialogbroker_id group,
                                            dialogbroker_rows **out,
                                            const dialogbroker_call *call);

// Reads a value of an application table, or NULL, and locks its key.
dialogbroker_status dialogbroker_tx_get(const dialogbroker_tx *tx,
                                        dialogbroker_text table,
                                        dialogbroker_slice key,
                                        dialogbroker_buffer **out,
                                        const dialogbroker_call *call);

// Writes a value, and locks its key.
dialogbroker_status dialogbroker_tx_put(const dialogbroker_tx *tx,
                                        dialogbroker_text table,
                                        dialogbroker_slice key,
                                        dialogbroker_slice value,
                                        const dialogbroker_call *call);

// Removes a value if there is one, and locks its key.
dialogbroker_status dialogbroker_tx_delete(const dialogbroker_tx *tx,
                                           dialogbroker_text table,
                                           dialogbroker_slice key,
                                           const dialogbroker_call *call);

// Each key that starts with `prefix` and its value, in order. Takes no lock.
dialogbroker_status dialogbroker_tx_scan(const dialogbroker_tx *tx,
                                         dialogbroker_text table,
                                         dialogbroker_slice prefix,
                                         dialogbroker_rows **out,
                                         const dialogbroker_call *call);

// Marks a point to roll back to.
dialogbroker_status dialogbroker_tx_savepoint(const dialogbroker_tx *tx,
                                              dialogbroker_savepoint **out,
                                              const dialogbroker_call *call);

// Undoes everything since a savepoint. Messages go back without a strike, and locks are kept.
dialogbroker_status dialogbroker_tx_rollback_to(const dialogbroker_tx *tx,
                                                const dialogbroker_savepoint *savepoint,
                                                const dialogbroker_call *call);

// Frees a savepoint, and undoes nothing.
void dialogbroker_savepoint_free(dialogbroker_savepoint *savepoint);

// Makes the work durable. After a failure nothing has happened, unless it is DIALOGBROKER_COMMIT_UNKNOWN.
dialogbroker_status dialogbroker_tx_commit(const dialogbroker_tx *tx, const dialogbroker_call *call);

// Undoes the work, which is a strike against each message that it puts back. `reason` may be NULL.
dialogbroker_status dialogbroker_tx_rollback(const dialogbroker_tx *tx,
                                             double retry_after,
                                             dialogbroker_text reason,
                                             const dialogbroker_call *call);

// Undoes the work with no strike. It never waits.
dialogbroker_status dialogbroker_tx_cancel(const dialogbroker_tx *tx);

// Ends one attempt at some work: commits it, or rolls it back if there is a `failure`, unless the work has done
// either itself. Gives false if the transaction was aborted, so that the work is to be run again.
dialogbroker_status dialogbroker_tx_conclude(const dialogbroker_tx *tx,
                                             dialogbroker_text failure,
                                             bool *out,
                                             const dialogbroker_call *call);

// Whether the transaction is known to have committed.
bool dialogbroker_tx_committed(const dialogbroker_tx *tx);

#ifdef __cplusplus
}  // extern "C"
#endif  // __cplusplus

#endif  /* DIALOGBROKER_H */
