//! Gives librdkafka the OAUTHBEARER token that it has asked for.

use std::ffi::{CString, c_char};
use std::ptr;
use std::time::UNIX_EPOCH;

use rdkafka::bindings as rd;
use rdkafka::client::NativeClient;

use super::ffi;
use crate::kafka::credentials::{Token, Tokens};

pub fn set(client: &NativeClient, token: &Token, tokens: &Tokens) -> Result<(), String> {
    let c_string = |text: &str| CString::new(text).map_err(|_| "the token holds a NUL byte".to_owned());
    let value = c_string(token.value.reveal())?;
    let extensions = tokens.extensions.0.iter().flat_map(|(key, value)| [c_string(key), c_string(value)]);
    let extensions: Vec<CString> = extensions.collect::<Result<_, _>>()?;
    let mut pointers: Vec<*const c_char> = extensions.iter().map(|text| text.as_ptr()).collect();
    let expires = token.expires.duration_since(UNIX_EPOCH).unwrap_or_default().as_millis() as i64;
    // SAFETY: the client is live, and copies the strings, which outlive the call. Its message could quote the token.
    let code = unsafe {
        rd::rd_kafka_oauthbearer_set_token(
            client.ptr(),
            value.as_ptr(),
            expires,
            c"lagscope".as_ptr(),
            pointers.as_mut_ptr(),
            pointers.len(),
            ptr::null_mut(),
            0,
        )
    };
    ffi::check(code as i32).map_err(|_| "librdkafka refuses the token: it is malformed or has expired".into())
}
