//! Built-in objects and settings.

/// The message type that takes any body, and the contract that lets either side send it.
pub const DEFAULT: &str = "DEFAULT";
/// The wildcard in a priority.
pub const ANY: &str = "ANY";
/// The level of a dialog or post that no priority matches.
pub const DEFAULT_PRIORITY: u8 = 5;
/// The database that `open` uses unless told otherwise.
pub const MAIN_DATABASE: &str = "main";
/// The type of the message that reports a failed dialog.
pub const ERROR: &str = "http://schemas.microsoft.com/SQL/ServiceBroker/Error";
/// The type of the message that says the other side has ended the dialog.
pub const END_DIALOG: &str = "http://schemas.microsoft.com/SQL/ServiceBroker/EndDialog";
/// The type of the message that a dialog's timer delivers.
pub const DIALOG_TIMER: &str = "http://schemas.microsoft.com/SQL/ServiceBroker/DialogTimer";
/// The type of an event notification.
pub const EVENT_NOTIFICATION: &str = "http://schemas.microsoft.com/SQL/Notifications/EventNotification";
/// The contract that a service lists to be sent event notifications.
pub const POST_EVENT_NOTIFICATION: &str = "http://schemas.microsoft.com/SQL/Notifications/PostEventNotification";
