//! Carrying a trace from an enqueuer to the run, as a W3C `traceparent`.

/// The ids and flags of a `traceparent`, if it is one that is to be followed.
pub(crate) fn parse(text: &str) -> Option<(u128, u64, u8)> {
    let hex = |part: &str, digits| {
        let lower = part.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'));
        u128::from_str_radix(part, 16).ok().filter(|_| lower && part.len() == digits)
    };
    let mut parts = text.split('-');
    let mut next = |digits| hex(parts.next()?, digits);
    let (version, trace, span, flags) = (next(2)?, next(32)?, next(16)?, next(2)?);
    // Later versions may add parts.
    let whole = version > 0 || parts.next().is_none();
    (whole && version != 0xff && trace != 0 && span != 0).then_some((
        trace,
        span as u64,
        flags as u8,
    ))
}

pub(crate) fn format((trace, span, flags): (u128, u64, u8)) -> String {
    format!("00-{trace:032x}-{span:016x}-{flags:02x}")
}

#[cfg(feature = "opentelemetry")]
pub(crate) use otel::{adopt, current};

#[cfg(feature = "opentelemetry")]
mod otel {
    use opentelemetry::trace::{SpanContext, TraceContextExt, TraceState};
    use opentelemetry::{Context, TraceFlags};
    use tracing::Span;
    use tracing_opentelemetry::OpenTelemetrySpanExt;

    /// The `traceparent` of the span that the caller is in.
    pub(crate) fn current() -> Option<String> {
        let context = Span::current().context();
        let span = context.span();
        let ids = Some(span.span_context()).filter(|ids| ids.is_valid())?;
        let trace = u128::from_be_bytes(ids.trace_id().to_bytes());
        let span = u64::from_be_bytes(ids.span_id().to_bytes());
        Some(super::format((trace, span, ids.trace_flags().to_u8())))
    }

    /// Makes a span that has not been entered a child of a remote one.
    pub(crate) fn adopt(span: &Span, traceparent: Option<&str>) {
        if let Some((trace, parent, flags)) = traceparent.and_then(super::parse) {
            let flags = TraceFlags::new(flags);
            let ids = SpanContext::new(trace.into(), parent.into(), flags, true, TraceState::NONE);
            // This fails only where nothing collects spans.
            let _ = span.set_parent(Context::new().with_remote_span_context(ids));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const GOOD: &str = "00-0123456789abcdef0123456789abcdef-00000000000000a1-01";

    #[test]
    fn only_a_well_formed_traceparent_is_followed() {
        assert_eq!(parse(GOOD).map(format).as_deref(), Some(GOOD));
        assert_eq!(parse(&format!("01{}-more", &GOOD[2..])), parse(GOOD));
        let (longer, no_span) = (format!("{GOOD}-more"), GOOD.replace("a1", "00"));
        for bad in ["", &GOOD[1..], &GOOD.to_uppercase(), &longer, &no_span] {
            assert_eq!(parse(bad), None, "{bad}");
        }
    }
}
