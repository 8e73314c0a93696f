"""One structured line per event on standard error: JSON, unless a person is watching."""

import sys

import msgspec
import structlog


def configure_logging() -> None:
    shared: list[structlog.typing.Processor] = [
        structlog.processors.add_log_level,
        structlog.processors.TimeStamper(fmt="iso"),
        # Plain tracebacks only: a frame's locals could hold a pod spec.
        structlog.processors.format_exc_info,
    ]
    if sys.stderr.isatty():
        renderer = structlog.dev.ConsoleRenderer(
            repr_native_str=True, exception_formatter=structlog.dev.plain_traceback
        )
        structlog.configure(
            [*shared, renderer],
            logger_factory=structlog.WriteLoggerFactory(sys.stderr),
            cache_logger_on_first_use=True,
        )
    else:
        structlog.configure(
            [*shared, lambda _logger, _level, event: msgspec.json.encode(event, enc_hook=str)],
            logger_factory=structlog.BytesLoggerFactory(sys.stderr.buffer),
            cache_logger_on_first_use=True,
        )
