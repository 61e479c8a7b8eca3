"""What every flow of stayrank shares: how it fails, and who is told."""

import logging
from collections.abc import Callable
from functools import wraps
from typing import Any, ParamSpec, TypeVar

from prefect import Flow, flow, get_run_logger
from prefect.runtime import flow_run
from prefect.states import Failed

from stayrank.errors import StayrankError
from stayrank.flows.alerts import alert
from stayrank.flows.heartbeats import beating
from stayrank.flows.liveness import alive
from stayrank.tasks.stage_task import Held

P = ParamSpec("P")
T = TypeVar("T")


def _without_traceback(record: logging.LogRecord) -> bool:
    """Log a failure that names its remedy as that message alone."""
    if record.exc_info and isinstance(error := record.exc_info[1], StayrankError | Held):
        record.msg, record.args, record.exc_info = str(error), (), None
    return True


for _logger in ("prefect.flow_runs", "prefect.task_runs", "prefect.engine"):
    logging.getLogger(_logger).addFilter(_without_traceback)


def stayrank_flow(
    name: str, run_name: str | Callable[[], str] | None = None
) -> Callable[[Callable[P, T]], Flow[P, T]]:
    """Make a flow whose failure opens with the remedy and sends an alert. Callers get the error."""

    def declare(function: Callable[P, T]) -> Flow[P, T]:
        @wraps(function)
        def run(*args: P.args, **kwargs: P.kwargs) -> Any:
            try:
                with alive(str(flow_run.id)), beating(str(flow_run.id)):
                    return function(*args, **kwargs)
            except StayrankError as error:  # if raised, Prefect would put its own words first
                return Failed(message=str(error), data=error)
            except Exception as error:
                get_run_logger().exception("The run raised an exception.")
                message = f"Run again, and report this if it recurs. The run raised {error!r}."
                return Failed(message=message, data=error)

        return flow(
            name=f"stayrank-{name}",
            flow_run_name=run_name or name,
            on_failure=[alert],
            on_crashed=[alert],
            on_cancellation=[alert],
        )(run)

    return declare
