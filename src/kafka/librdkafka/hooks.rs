//! What librdkafka calls back, and what it needs from the process.

use std::ffi::{c_char, c_int, c_void};
use std::net::IpAddr;
use std::ptr;
use std::sync::atomic::{AtomicBool, AtomicI16, AtomicU64, Ordering};

use rdkafka::ClientContext;
use rdkafka::bindings as rd;
use rdkafka::config::NativeClientConfig;

use tempfile::TempDir;

use crate::config::{Connection, Kerberos, Sasl};
use crate::kafka::{RequestEvent, RequestObserver, request_name};

/// Call before any thread is started, and keep the result: it holds our Kerberos tickets, apart from the user's own.
pub fn prepare_process(kerberos: Option<&Kerberos>) -> Result<Option<TempDir>, String> {
    // The tarball's OpenSSL looks for the system's CAs where Debian keeps them. A choice of the user's own stands.
    if [openssl_probe::ENV_CERT_FILE, openssl_probe::ENV_CERT_DIR].iter().all(|name| std::env::var_os(name).is_none()) {
        // SAFETY: no other thread exists to read the environment.
        unsafe { openssl_probe::try_init_openssl_env_vars() };
    }
    let Some(kerberos) = kerberos else { return Ok(None) };
    let tickets = kerberos.proof.as_ref().map(|_| tempfile::tempdir()).transpose();
    let tickets = tickets.map_err(|error| format!("Kerberos needs a directory to write to; set TMPDIR: {error}"))?;
    let cache = tickets.as_ref().map(|directory| directory.path().join("tickets"));
    for (name, path) in [("KRB5_CONFIG", &kerberos.config), ("KRB5CCNAME", &cache)] {
        if let Some(path) = path {
            // SAFETY: no other thread exists to read the environment, which is Kerberos's only way in.
            unsafe { std::env::set_var(name, path) }
        }
    }
    Ok(tickets)
}

/// The client's context. rdkafka makes it librdkafka's opaque pointer, and keeps it until the client is destroyed.
pub struct Hooks {
    observer: RequestObserver,
    server_name: Option<String>,
    pub fetched_bytes: AtomicU64,
    /// Of the last such request; negative before the first.
    pub offset_fetch_version: AtomicI16,
    /// The last certificate was for another name, which librdkafka would report only as a failed handshake.
    pub wrong_name: AtomicBool,
}

impl ClientContext for Hooks {}

impl Hooks {
    /// The result must become the context of the client that is made from `config`.
    pub fn install(config: &NativeClientConfig, connection: &Connection, observer: RequestObserver) -> Self {
        let server_name = connection.login.tls.as_ref().and_then(|tls| tls.name_to_verify()).map(str::to_owned);
        let bearer = matches!(connection.login.sasl, Some(Sasl::Bearer { .. }));
        let tokens = if bearer { rd::RD_KAFKA_EVENT_OAUTHBEARER_TOKEN_REFRESH } else { 0 };
        // SAFETY: the configuration is live, and the callbacks have the signatures that librdkafka declares.
        unsafe {
            rd::rd_kafka_conf_set_events(config.ptr(), rd::RD_KAFKA_EVENT_ERROR | rd::RD_KAFKA_EVENT_LOG | tokens);
            rd::rd_kafka_conf_interceptor_add_on_new(config.ptr(), c"lagscope".as_ptr(), Some(on_new), ptr::null_mut());
            rd::rd_kafka_conf_set_throttle_cb(config.ptr(), Some(on_throttle));
            if server_name.is_some() {
                rd::rd_kafka_conf_set_ssl_cert_verify_cb(config.ptr(), Some(verify_server_name));
            }
        }
        Self {
            observer,
            server_name,
            fetched_bytes: AtomicU64::new(0),
            offset_fetch_version: AtomicI16::new(-1),
            wrong_name: AtomicBool::new(false),
        }
    }
}

unsafe extern "C" fn on_new(
    client: *mut rd::rd_kafka_t,
    _: *const rd::rd_kafka_conf_t,
    _: *mut c_void,
    _: *mut c_char,
    _: usize,
) -> rd::rd_kafka_resp_err_t {
    // SAFETY: librdkafka passes the client under construction, which is when interceptors may be added.
    unsafe {
        rd::rd_kafka_interceptor_add_on_response_received(
            client,
            c"lagscope".as_ptr(),
            Some(on_response),
            ptr::null_mut(),
        );
        rd::rd_kafka_interceptor_add_on_request_sent(client, c"lagscope".as_ptr(), Some(on_request), ptr::null_mut())
    }
}

unsafe extern "C" fn on_request(
    client: *mut rd::rd_kafka_t,
    _: c_int,
    _: *const c_char,
    _: i32,
    api_key: i16,
    version: i16,
    _: i32,
    _: usize,
    _: *mut c_void,
) -> rd::rd_kafka_resp_err_t {
    // SAFETY: the client's opaque pointer is its `Hooks`.
    let hooks = unsafe { &*rd::rd_kafka_opaque(client).cast::<Hooks>() };
    let name = request_name(api_key);
    (hooks.observer)(RequestEvent::Sent(name));
    if name == "OffsetFetch" {
        hooks.offset_fetch_version.store(version, Ordering::Relaxed);
    }
    rd::rd_kafka_resp_err_t::RD_KAFKA_RESP_ERR_NO_ERROR
}

/// It is called with 0 when the throttling ends.
unsafe extern "C" fn on_throttle(_: *mut rd::rd_kafka_t, _: *const c_char, _: i32, millis: c_int, opaque: *mut c_void) {
    if millis > 0 {
        // SAFETY: `opaque` is the client's `Hooks`.
        let hooks = unsafe { &*opaque.cast::<Hooks>() };
        (hooks.observer)(RequestEvent::Throttled);
    }
}

unsafe extern "C" fn on_response(
    client: *mut rd::rd_kafka_t,
    _: c_int,
    _: *const c_char,
    _: i32,
    api_key: i16,
    _: i16,
    _: i32,
    size: usize,
    _: i64,
    _: rd::rd_kafka_resp_err_t,
    _: *mut c_void,
) -> rd::rd_kafka_resp_err_t {
    if request_name(api_key) == "Fetch" {
        // SAFETY: the client's opaque pointer is its `Hooks`.
        let hooks = unsafe { &*rd::rd_kafka_opaque(client).cast::<Hooks>() };
        hooks.fetched_bytes.fetch_add(size as u64, Ordering::Relaxed);
    }
    rd::rd_kafka_resp_err_t::RD_KAFKA_RESP_ERR_NO_ERROR
}

/// librdkafka can only verify the name it connected to, so a configured name is verified here instead.
unsafe extern "C" fn verify_server_name(
    _: *mut rd::rd_kafka_t,
    _: *const c_char,
    _: i32,
    verdict: *mut c_int,
    depth: c_int,
    der: *const c_char,
    der_length: usize,
    _: *mut c_char,
    _: usize,
    opaque: *mut c_void,
) -> c_int {
    // SAFETY: `opaque` is the client's `Hooks`; `verdict` and `der` are valid during the callback.
    let (hooks, verdict, der) =
        unsafe { (&*opaque.cast::<Hooks>(), &mut *verdict, super::ffi::array(der.cast::<u8>(), der_length)) };
    let is_for_server = || hooks.server_name.as_deref().is_some_and(|name| certifies(der, name));
    if *verdict == openssl_sys::X509_V_OK && depth == 0 && !is_for_server() {
        *verdict = openssl_sys::X509_V_ERR_HOSTNAME_MISMATCH;
    }
    hooks.wrong_name.store(*verdict == openssl_sys::X509_V_ERR_HOSTNAME_MISMATCH, Ordering::Relaxed);
    c_int::from(*verdict == openssl_sys::X509_V_OK)
}

fn certifies(der: &[u8], name: &str) -> bool {
    let address = name.parse().ok().map(|address| match address {
        IpAddr::V4(address) => address.octets().to_vec(),
        IpAddr::V6(address) => address.octets().to_vec(),
    });
    // SAFETY: each buffer is passed with its length, and the certificate is freed after its last use.
    unsafe {
        let mut cursor = der.as_ptr();
        let certificate = openssl_sys::d2i_X509(ptr::null_mut(), &raw mut cursor, der.len() as _);
        if certificate.is_null() {
            return false;
        }
        let matched = match address {
            Some(octets) => openssl_sys::X509_check_ip(certificate, octets.as_ptr(), octets.len(), 0),
            None => openssl_sys::X509_check_host(certificate, name.as_ptr().cast(), name.len(), 0, ptr::null_mut()),
        };
        openssl_sys::X509_free(certificate);
        matched == 1
    }
}
