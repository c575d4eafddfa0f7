use campanile::{Context, Enqueue, JobError, Misfire, Trigger};
use metrics_exporter_prometheus::PrometheusBuilder;
use opentelemetry::trace::{SpanContext, TraceContextExt, TraceState};
use tracing::Instrument;
use tracing_opentelemetry::OpenTelemetrySpanExt;
use tracing_subscriber::layer::SubscriberExt;

use crate::support::*;

#[tokio::test(start_paused = true)]
async fn metrics_count_runs_and_gauge_the_queues() {
    let recorder = PrometheusBuilder::new().build_recorder();
    let _recording = metrics::set_default_local_recorder(&recorder);
    let handler = async |Work(n), _| if n == 0 { Ok(()) } else { Err(JobError::give_up("no")) };
    let hourly = Trigger::every("hourly", HOUR, Work(0)).misfire(Misfire::Skip);
    let kit = kit(|node| node.handle(handler).declare(hourly)).await;
    kit.advance(2 * HOUR).await;
    kit.client().enqueue(Work(1)).await.unwrap();
    kit.client().enqueue_all(["x", "y"].map(|kind| Enqueue::of_kind(kind, ()))).await.unwrap();
    kit.skip(3 * HOUR + 30 * MINUTE).await;
    kit.run_until_idle().await;
    tokio::time::sleep(10 * SECOND).await;

    let text = recorder.handle().render().replace(r#"namespace="default""#, "");
    let text = text.replace("{,", "{").replace('"', "");
    for line in [
        "runs_total{kind=work,outcome=succeeded} 2",
        "runs_total{kind=work,outcome=failed} 1",
        "run_duration_seconds_count{kind=work} 3",
        "lateness_seconds_sum{kind=work,lane=scheduled} 0",
        "lateness_seconds_sum{kind=work,lane=backlog} 12600",
        "misfires_total{kind=work} 3",
        "dead_lettered_total{kind=work} 1",
        "dead_letters{} 1",
        "queue_length{kind=work,lane=backlog} 0",
        "queue_length{kind=n/a,lane=backlog} 2",
        "oldest_waiting_seconds{kind=n/a,lane=backlog} 12600",
        "last_success_timestamp_seconds{job_key=hourly} 1803866400",
        "job_runs_total{job_key=hourly} 2",
        "job_failures_total{job_key=hourly} 0",
        "job_misfires_total{job_key=hourly} 3",
        "job_last_duration_seconds{job_key=hourly} 0",
        "running{} 0",
    ] {
        assert!(text.contains(&format!("\ncampanile_{line}\n")), "no {line} in\n{text}");
    }
    assert!(text.contains("\ncampanile_check_in_age_seconds{} "));
}

#[tokio::test]
async fn a_run_continues_the_trace_that_enqueued_it() {
    let subscriber = tracing_subscriber::registry().with(tracing_opentelemetry::layer());
    tracing::subscriber::set_global_default(subscriber).unwrap();
    let log = Log::default();
    let kit = campanile_store_ram::RamStore::test_kit(START, log.clone(), |node| {
        node.handle(async |_: Work, cx: Context<Log>| {
            let trace = tracing::Span::current().context().span().span_context().trace_id();
            cx.state().add(format!("{trace} {:?}", cx.traceparent().map(|text| &text[33..35])));
            Ok(())
        })
    });
    let kit = kit.await.unwrap();
    let request = tracing::info_span!("request");
    let ids = SpanContext::new(0xaa.into(), 1.into(), Default::default(), true, TraceState::NONE);
    request.set_parent(opentelemetry::Context::new().with_remote_span_context(ids)).unwrap();

    let explicit = format!("00-{:032x}-{:016x}-01", 0xbb, 1);
    for (job, span) in [
        (Enqueue::new(Work(0)), request.clone()),
        (Enqueue::new(Work(0)).traceparent(&explicit), request),
        (Enqueue::new(Work(0)).traceparent("nonsense"), tracing::Span::none()),
    ] {
        kit.client().enqueue(job).instrument(span).await.unwrap();
        kit.run_until_idle().await;
    }
    let expected = [(0xaa, Some("aa")), (0xbb, Some("bb")), (0, None)];
    assert_eq!(log.lines(), expected.map(|(trace, stored)| format!("{trace:032x} {stored:?}")));
}
