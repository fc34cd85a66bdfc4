"""JSON-RPC bodies: calls out, answers in, and every id accounted for."""

import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

import msgspec

from ..streams.computing import computing
from .troubles import Complaint, Trouble, classify

_ABSENT: Any = object()
_NULL = msgspec.Raw(b"null")
# An error page says what it has to say near its top.
MAX_PAGE_BYTES = 4096


class Outcome(NamedTuple):
    """What became of the calls of one request, by id."""

    results: dict[int, Any]
    complaints: dict[int, Complaint]
    refusal: Complaint | None = None
    """Why the request failed as a whole."""


class _Call(msgspec.Struct, gc=False):
    id: int
    method: str
    params: Any
    jsonrpc: str = "2.0"


def encode(method: str, params: Sequence[Any], ids: list[int]) -> bytes:
    """Call n has the parameters `params[n - 1]`: some servers take an id of 0 for none."""
    calls = [_Call(n, method, params[n - 1]) for n in ids]
    return msgspec.json.encode(calls if len(calls) > 1 else calls[0])


@computing()
def decode(body: bytes, status: int, ids: list[int], result_type: Any) -> Outcome:
    try:
        answers = _decoder(result_type).decode(body)
    except msgspec.ValidationError as error:
        if status == 200:
            return refused(Complaint(Trouble.MALFORMED, f"an answer of the wrong shape: {error}"))
        return refused(_page(body, status))
    except ValueError, RecursionError, msgspec.DecodeError:
        return refused(_page(body, status))
    if not isinstance(answers, list):
        answers = [answers]
    results = {a.id: a.result for a in answers if a.error is None and a.result is not _ABSENT}
    if result_type is msgspec.Raw:
        results = {n: None if raw == _NULL else raw for n, raw in results.items()}
    if len(answers) == len(ids) and results.keys() == set(ids):
        return Outcome(results, {})
    if not results and all(answer.error is None for answer in answers):
        return refused(_page(body, status))
    return _sort_out(answers, results, status, ids)


def refused(complaint: Complaint) -> Outcome:
    return Outcome({}, {}, complaint)


@functools.cache
def _decoder(result_type: Any) -> msgspec.json.Decoder[Any]:
    nullable = result_type if result_type is msgspec.Raw else result_type | None  # Raw cannot be part of a union.
    fields = [("id", int | str | None, None), ("result", nullable, _ABSENT), ("error", Any, None)]
    answer: Any = msgspec.defstruct("Answer", fields, gc=False)
    return msgspec.json.Decoder(list[answer] | answer)


def _sort_out(answers: list[Any], results: dict[int, Any], status: int, ids: list[int]) -> Outcome:
    errors = [(answer.id, classify(answer.error, status)) for answer in answers if answer.error is not None]
    # One error for many calls is about the batch, even when it bears the first call's id.
    if len(answers) == 1 and errors and (len(ids) > 1 or errors[0][0] != ids[0]):
        return refused(_about_no_call(errors[0][1]))
    answered = [answer.id for answer in answers if answer.id is not None]
    if None in results or len(set(answered)) < len(answered) or not set(answered) <= set(ids):
        return refused(Complaint(Trouble.MALFORMED, "an answer with an unknown or repeated id"))
    complaints = dict(errors)
    unexplained = Complaint(Trouble.REPLY_LIMIT, "the reply left out some calls")
    for_the_rest = _about_no_call(complaints.pop(None, unexplained))
    return Outcome(results, {n: complaints.get(n, for_the_rest) for n in ids if n not in results})


def _about_no_call(complaint: Complaint) -> Complaint:
    if complaint.trouble in (Trouble.REVERTED, Trouble.OTHER):
        return complaint._replace(trouble=Trouble.PASSING)
    return complaint


def _page(body: bytes, status: int) -> Complaint:
    """For a body with no JSON-RPC answer in it: a proxy's page, a bare {code, message}, or a cut reply."""
    top = body[:MAX_PAGE_BYTES]
    try:
        error = msgspec.json.decode(top)
    except ValueError, RecursionError, msgspec.DecodeError:
        # Cut JSON may hold a chain's data, which is no complaint.
        error = "broken JSON" if top.lstrip()[:1] in (b"[", b"{") else top.decode(errors="replace")
    complaint = _about_no_call(classify(error or "an empty reply", status))
    if complaint.trouble is Trouble.UNSUPPORTED and not complaint.code:
        return complaint._replace(trouble=Trouble.PASSING)  # "405 Method Not Allowed" is about HTTP's method.
    return complaint
