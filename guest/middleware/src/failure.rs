//! Naming an `error-code`. Only those that prove "never left" say so.

use reprise_policy::Failure;
use wasip3::http::types::ErrorCode;

pub fn name(code: &ErrorCode) -> Failure {
    use ErrorCode::*;
    match code {
        DnsTimeout | DnsError(_) | DestinationNotFound => Failure::Dns,
        DestinationUnavailable
        | DestinationIpUnroutable
        | ConnectionRefused
        | ConnectionTimeout => Failure::Connect,
        ConnectionLimitReached => Failure::Shortage,
        TlsCertificateError => Failure::Certificate,
        DestinationIpProhibited
        | ConfigurationError
        | HttpRequestDenied
        | HttpRequestLengthRequired
        | HttpRequestMethodInvalid
        | HttpRequestUriInvalid
        | HttpRequestUriTooLong
        | HttpRequestHeaderSectionSize(_)
        | HttpRequestHeaderSize(_) => Failure::InvalidRequest,
        ConnectionReadTimeout | ConnectionWriteTimeout | HttpResponseTimeout => Failure::Timeout,
        // A request's body and trailers are found wanting only after it has begun to leave.
        HttpRequestBodySize(_)
        | HttpRequestTrailerSectionSize(_)
        | HttpRequestTrailerSize(_)
        | HttpResponseHeaderSectionSize(_)
        | HttpResponseHeaderSize(_)
        | HttpResponseBodySize(_)
        | HttpResponseTrailerSectionSize(_)
        | HttpResponseTrailerSize(_)
        | HttpResponseTransferCoding(_)
        | HttpResponseContentCoding(_)
        | HttpUpgradeFailed
        | LoopDetected => Failure::InvalidResponse,
        // A TLS error can come in the handshake, or long after it.
        TlsProtocolError
        | TlsAlertReceived(_)
        | ConnectionTerminated
        | HttpResponseIncomplete
        | HttpProtocolError
        | InternalError(_) => Failure::Reset,
    }
}
