"""Whole distributions. Kernels write each context's rows and weights; torch adds them up, and draws.

Nothing here waits for the device, or reads a result back.
"""

from collections.abc import Iterator

import torch
from torch import Tensor

from imm.dense.device_cache import DeviceCache, SharedTerms
from imm.kernels.experts.recent_text import RECENT
from imm.kernels.experts.word_cache import WINDOWS
from imm.kernels.query.batch_rows import Contexts
from imm.queries.options import SamplingOptions
from streams.kernels.arrays import Array
from streams.runtime import devices
from streams.runtime.spans import slices

_GRAINS = 2**32  # of the likeliest word, in a draw; whole numbers add up exactly, in any order
_SEGMENT = 64  # dishes that are read together
_MOST_CONTEXTS = 4096  # bounds the memory of the sparse rows
_HOST_CELLS, _DEVICE_CELLS = 1 << 19, 1 << 23  # of one operation: to stay in cache, or to fill a GPU


def distribution(cache: DeviceCache, contexts: Contexts, device: torch.device, workers: int) -> Tensor:
    if 0 < len(contexts.spans) <= _MOST_CONTEXTS:
        return _rows(cache, contexts, device, workers)
    rows = torch.empty(len(contexts.spans), len(cache.columns()[0]), dtype=torch.float32, device=device)
    for some, chunk in in_chunks(cache, contexts, device, workers):
        rows[some] = chunk
    return rows


def in_chunks(
    cache: DeviceCache, contexts: Contexts, device: torch.device, workers: int
) -> Iterator[tuple[slice, Tensor]]:
    """The contexts' distributions, so few at a time that their memory is bounded."""
    at_once = min(1 + 4 * _cells(device) // len(cache.columns()[0]), _MOST_CONTEXTS)
    for some in slices(len(contexts.spans), at_once):
        yield some, _rows(cache, contexts._replace(spans=contexts.spans[some]), device, workers)


def _cells(device: torch.device) -> int:
    return _HOST_CELLS if devices.is_host(device) else _DEVICE_CELLS


def _rows(cache: DeviceCache, contexts: Contexts, device: torch.device, workers: int) -> Tensor:
    arrays, dishes = cache.sparse_rows(contexts, workers), cache.dishes(device)
    shared = cache.shared_terms(dishes)
    # A transfer waits for the work before it, so they all come first.
    shares, cache_worths, class_worths, terms, loose = (devices.send(array, device) for array in arrays)

    # Unlike a matrix product, this keeps its precision under autocast and TF32.
    roots = torch.arange(shares.shape[1], device=device).repeat(len(shares), 1)
    rows = torch.nn.functional.embedding_bag(roots, shared.roots, mode="sum", per_sample_weights=shares)
    context, word, mass = loose.unbind(1)
    places = context.long() * rows.shape[1] + shared.column_of[word]
    rows.view(-1).index_add_(0, places, mass.view(torch.float32))
    _add_rows(rows, shared, dishes, terms, int(_segments(arrays[3]).sum()))
    if cache.memory.state.mixer:
        _add_votes(rows, shared, cache_worths)
        _add_classes(rows, shared, class_worths)
    return rows


def _segments(terms: Array | Tensor) -> Array | Tensor:
    return (terms[:, 2] + _SEGMENT - 1) // _SEGMENT


def _add_rows(rows: Tensor, shared: SharedTerms, dishes: Tensor, terms: Tensor, count: int) -> None:
    """Add weight * (c_w - d t_w) for each ROW. The rows are cut into `count` segments of equal length."""
    if not count:
        return
    segments = torch.as_tensor(_segments(terms)).long()
    owners = torch.repeat_interleave(segments, output_size=count)
    context, cell, length, weight, discount = terms[owners].unbind(1)
    skipped = _SEGMENT * (torch.arange(count, device=rows.device) - (segments.cumsum(0) - segments)[owners])
    # A segment near the end of the array starts early. Cells of other rows count for nothing.
    size = min(_SEGMENT, len(dishes))
    start = (cell + skipped).clamp(max=len(dishes) - size)
    first, stop = (cell + skipped - start).int()[:, None], (cell + length - start).int()[:, None]
    windows, offsets = dishes[:, :3].unfold(0, size, 1), torch.arange(size, device=rows.device).int()
    base = context.long()[:, None] * rows.shape[1]
    weight, discount = weight.view(torch.float32)[:, None], discount.view(torch.float32)[:, None]
    for some in slices(count, _cells(rows.device) // _SEGMENT):
        found = windows[start[some]].contiguous()
        found *= ((first[some] <= offsets) & (offsets < stop[some]))[:, None]
        words, customers, tables = found.unbind(1)
        masses = customers.float().addcmul_(tables.float(), discount[some], value=-1).mul_(weight[some])
        columns = shared.column_of.index_select(0, words.flatten()).view(words.shape)
        rows.view(-1).index_add_(0, (base[some] + columns).view(-1), masses.view(-1))


def _add_votes(rows: Tensor, shared: SharedTerms, worths: Tensor) -> None:
    """Add the word cache's votes of the history's latest tokens. See `mass_of_voter`."""
    ages = torch.arange(RECENT, 0, -1, device=rows.device).float()
    for some in slices(len(rows), _cells(rows.device) // RECENT):
        *by_window, lengths = worths[some, :, None].unbind(1)
        masses = rows.new_zeros(len(lengths), RECENT)
        for window, worth in zip(WINDOWS.tolist(), by_window, strict=True):
            masses[:, -window:].addcmul_((window + 1 - lengths - ages[-window:]).relu_(), worth)
        rows[some].scatter_add_(1, shared.voters.expand(masses.shape), masses.mul_(shared.rarities))


def _add_classes(rows: Tensor, shared: SharedTerms, worths: Tensor) -> None:
    for some in slices(len(rows), 1 + _cells(rows.device) // rows.shape[1]):
        rows[some].addcmul_(worths[some].gather(1, shared.classes.expand(rows[some].shape)), shared.counts)


def draw_columns(rows: Tensor, options: SamplingOptions, points: Tensor) -> Tensor:
    """Apply the temperature, top-k and top-p, and find the column under each random point."""
    columns = None
    if options.top_k or options.top_p < 1:
        rows, columns = rows.topk(min(options.top_k or rows.shape[1], rows.shape[1]))
    rows /= rows.amax(1, keepdim=True)
    if options.temperature != 1:
        rows.pow_(max(1 / options.temperature, 1e-30))  # 0 ** 0 would be 1
    sums = rows.mul_(_GRAINS).long().cumsum_(1)
    totals = sums[:, -1:]
    if options.top_p < 1:  # the nucleus ends with the first word that reaches it
        wanted = (totals.float() * options.top_p).long().minimum(totals)
        totals = sums.gather(1, torch.searchsorted(sums, wanted))
    places = torch.searchsorted(sums, points % totals, right=True)
    return (places if columns is None else columns.gather(1, places))[:, 0]
