"""Sends a span of a model, two of tools and an event with the real Python exporters, as the environment says."""

from opentelemetry.exporter.otlp.proto.http._log_exporter import OTLPLogExporter
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk._logs import LoggerProvider
from opentelemetry.sdk._logs.export import BatchLogRecordProcessor
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor

traces = TracerProvider()
traces.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
tracer = traces.get_tracer("agent")
logs = LoggerProvider()
logs.add_log_record_processor(BatchLogRecordProcessor(OTLPLogExporter()))


def tool(name: str) -> dict[str, str]:
    return {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": name, "gen_ai.tool.call.arguments": "SECRET"}


with tracer.start_as_current_span("chat SECRET") as chat:
    chat.set_attributes({"gen_ai.operation.name": "chat", "gen_ai.usage.input_tokens": 12})
    logs.get_logger("agent").emit(event_name="gen_ai.user.message", body={"content": "SECRET"})
    with tracer.start_as_current_span("refund", attributes=tool("refund")):
        pass
    try:
        with tracer.start_as_current_span("mail", attributes=tool("mail")):
            raise ValueError("SECRET")
    except ValueError:
        pass

traces.shutdown()
logs.shutdown()
