"""What examples say of each pair and predicate, and the loss of a `MultiLabelHead` on that."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from relviz.language.phrases import parse
from relviz.research.corpus import EXHAUSTIVE, Example, active
from relviz.scene import Relation

TRUE, FALSE, UNKNOWN = 1, 0, -1
# Of the sources with false examples, only this one labels enough verbs to say that a pair does not interact at all.
_ALL_VERBS = "vcoco"
# The logit of a label's propensity where the data does not settle it, and how strongly it is drawn there.
_USUAL_PROPENSITY, _PROPENSITY_DECAY = -0.5, 2e-4


class Verdicts(nn.Module):
    """Tables with a column for each predicate and a last one for whether the pair interacts at all.

    Where a source has no false examples, a true triplet is labelled only with some probability, its propensity, which
    is learned for each source and predicate (Bekker and Davis, Machine Learning 2020).
    """

    def __init__(self, examples: Sequence[Example], vocabulary: Sequence[str]) -> None:
        super().__init__()
        self.columns = {text: column for column, text in enumerate(vocabulary)}
        self.sources = sorted({example.source for example in examples})
        twins = [self.columns.get(parse(text).mirrored().text, column) for text, column in self.columns.items()]
        self.mirrored = torch.tensor([*twins, len(twins)])
        # What a labelled subject's row holds before its own labels are entered: false for all that the source uses.
        self._blank = np.full((len(self.sources), len(vocabulary) + 1), UNKNOWN, np.int8)
        for source, text in {(example.source, active(r)[1]) for example in examples for r in example.relations}:
            if text in self.columns:
                self._blank[self.sources.index(source), [self.columns[text], twins[self.columns[text]]]] = FALSE
        self._blank[[source == _ALL_VERBS or source not in EXHAUSTIVE for source in self.sources], -1] = FALSE
        self._sparse = torch.tensor([[source not in EXHAUSTIVE] for source in self.sources])
        self.propensities = nn.Parameter(torch.zeros(self._blank.size))

    def table(self, example: Example, pairs: Sequence[tuple[int, int]], relations: Sequence[Relation]) -> Tensor:
        """(pairs, predicates + 1) of TRUE, FALSE and UNKNOWN, for pairs of track ids, where `relations` hold."""
        rows = {pair: row for row, pair in enumerate(pairs)}
        table = np.full((len(pairs), self._blank.shape[1]), UNKNOWN, np.int8)
        labelled = [example.labelled is None or subject in example.labelled for subject, _ in pairs]
        table[labelled] = self._blank[self.sources.index(example.source)]
        cells = {FALSE: map(active, example.false), UNKNOWN: example.ignored, TRUE: map(active, relations)}
        for verdict, triplets in cells.items():
            for subject, text, object_ in triplets:
                if (row := rows.get((subject, object_))) is None:
                    continue
                if text in self.columns:
                    table[row, self.columns[text]] = verdict
                if verdict == TRUE and parse(text).is_action and labelled[row]:
                    table[row, -1] = TRUE
        return torch.from_numpy(table)

    def loss(self, log_p_true: Tensor, table: Tensor, sources: Tensor, columns: slice = slice(-1)) -> Tensor:
        """(Q,): each row's negative log likelihood, over `columns` of its `table`."""
        logits = _USUAL_PROPENSITY + 3 * self.propensities.view(self._blank.shape)
        log_propensities = (functional.logsigmoid(logits) * self._sparse.to(logits))[:, columns]
        table = table[:, columns]
        rows, known = (table != UNKNOWN).nonzero().T
        log_p = (log_p_true + log_propensities.index_select(0, sources))[rows, known].clamp(max=-1e-6)
        losses = -log_p.where(table[rows, known] == TRUE, (-log_p.expm1()).log())
        return losses.new_zeros(len(table)).index_add(0, rows, losses)

    def penalty(self) -> Tensor:
        return _PROPENSITY_DECAY * self.propensities.square().sum()
