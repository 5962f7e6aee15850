//! The web console. The page holds no data; all of that comes from an API that needs the token.
//!
//! The token is sent in a header and never in a cookie, so another site cannot make a browser use it. A request must
//! also name this server by its address, so a site whose own name has been pointed here gets nothing.

mod api;
mod metrics;

use std::net::{IpAddr, TcpListener};
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use axum::Router;
use axum::extract::{Request, State};
use axum::http::uri::Authority;
use axum::http::{HeaderValue, StatusCode, header};
use axum::middleware::{self, Next};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use broker_core::{Async, Broker, Uuid};
use subtle::ConstantTimeEq;

const TOKEN_VARIABLE: &str = "DIALOGBROKER_CONSOLE_TOKEN";
const SHORTEST_TOKEN: usize = 16;
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src data:; frame-ancestors 'none'; form-action 'none'";
const FILES: [(&str, &str, &str); 5] = [
    ("/", "text/html; charset=utf-8", include_str!("page/index.html")),
    ("/style.css", "text/css", include_str!("page/style.css")),
    ("/console.js", "text/javascript", include_str!("page/console.js")),
    ("/elements.js", "text/javascript", include_str!("page/elements.js")),
    ("/drawings.js", "text/javascript", include_str!("page/drawings.js")),
];

struct Console {
    broker: Broker<Async>,
    authorization: String,
    /// The name that it was told to listen at.
    host: String,
    history: api::History,
}

async fn guard(State(console): State<Arc<Console>>, request: Request, next: Next) -> Response {
    let headers = request.headers();
    let sent = |name| headers.get(name).map(HeaderValue::as_bytes);
    let is_ours = |host: &str| {
        host == "localhost" || host == console.host || host.trim_matches(['[', ']']).parse::<IpAddr>().is_ok()
    };
    let host = sent(header::HOST).and_then(|host| Authority::try_from(host).ok()).filter(|host| is_ours(host.host()));
    let is_same_site = host.is_some_and(|host| {
        sent(header::ORIGIN).is_none_or(|origin| origin.ends_with(format!("://{host}").as_bytes()))
    });
    let is_public = FILES.iter().any(|file| file.0 == request.uri().path());
    let has_token =
        sent(header::AUTHORIZATION).is_some_and(|given| given.ct_eq(console.authorization.as_bytes()).into());
    let mut response = match (is_same_site, is_public || has_token) {
        (false, _) => {
            (StatusCode::FORBIDDEN, "open the console by its address, not from another site or name").into_response()
        }
        (_, false) => (StatusCode::UNAUTHORIZED, "the token is missing or wrong").into_response(),
        _ => next.run(request).await,
    };
    let protections = [
        (header::CONTENT_SECURITY_POLICY, POLICY),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::CACHE_CONTROL, "no-store"),
    ];
    response.headers_mut().extend(protections.map(|(name, value)| (name, HeaderValue::from_static(value))));
    response
}

/// Serves until the process ends. Returns the address to open, with the token in it.
pub fn start(broker: &Broker, address: &str) -> Result<String> {
    let token = std::env::var(TOKEN_VARIABLE).unwrap_or_else(|_| Uuid::new_v4().simple().to_string());
    let is_sound = token.len() >= SHORTEST_TOKEN
        && token.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte));
    ensure!(is_sound, "{TOKEN_VARIABLE} must be at least {SHORTEST_TOKEN} letters, digits, - or _");
    let listener = TcpListener::bind(address).with_context(|| format!("cannot serve the console at {address:?}"))?;
    listener.set_nonblocking(true)?;
    let url = format!("http://{}/#token={token}", listener.local_addr()?);
    let host = address.rsplit_once(':').map_or(address, |parts| parts.0).into();
    let console = Arc::new(Console {
        broker: broker.clone().into_mode(),
        authorization: format!("Bearer {token}"),
        host,
        history: Default::default(),
    });

    let router = FILES.into_iter().fold(Router::new(), |router, (path, kind, text)| {
        router.route(path, get(([(header::CONTENT_TYPE, kind)], text)))
    });
    let router = router
        .route("/api/{page}", get(api::read))
        .route("/api/{action}/{id}", post(api::resolve))
        .route("/metrics", get(metrics::serve))
        .layer(middleware::from_fn_with_state(console.clone(), guard))
        .with_state(console.clone());
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let serving = async move {
        tokio::spawn(api::keep_history(console));
        axum::serve(tokio::net::TcpListener::from_std(listener)?, router).await
    };
    std::thread::Builder::new().name("broker-console".into()).spawn(move || runtime.block_on(serving))?;
    Ok(url)
}
