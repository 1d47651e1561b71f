"""What examples say of each pair and predicate, and the loss of a `MultiLabelHead` on that."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from relviz.language.phrases import parse
from relviz.research.corpus import EXHAUSTIVE, Example, active
from relviz.scene import Relation

TRUE, FALSE, UNLABELLED, UNKNOWN = 1, 0, 2, -1
"""`UNLABELLED` is a triplet that a source with no false examples could have named and did not."""

# Of the sources with false examples, only this one labels enough verbs to say that a pair does not interact at all.
_ALL_VERBS = "vcoco"
# The logit of a label's propensity where the data does not settle it, for a pair without other labels and with them;
# and how strongly it is drawn there.
_USUAL_PROPENSITIES, _PROPENSITY_DECAY = (-0.5, -2.5), 2e-4


class Verdicts(nn.Module):
    """Tables with a column for each predicate and a last one for whether the pair interacts at all.

    Where a source has no false examples, a true triplet is labelled only with some probability, its propensity (Bekker
    and Davis, Machine Learning 2020). That is learned for each source and predicate, and apart for pairs that have
    another label: whoever writes "riding" seldom adds "sitting on".
    """

    def __init__(self, examples: Sequence[Example], vocabulary: Sequence[str]) -> None:
        super().__init__()
        self.columns = {text: column for column, text in enumerate(vocabulary)}
        self.sources = sorted({example.source for example in examples})
        twins = [self.columns.get(parse(text).mirrored().text, column) for text, column in self.columns.items()]
        self.mirrored = torch.tensor([*twins, len(twins)])
        # A labelled subject's row before its own labels are entered.
        used = np.zeros((len(self.sources), len(vocabulary) + 1), bool)
        for source, text in {(example.source, active(r)[1]) for example in examples for r in example.relations}:
            if text in self.columns and not parse(text).is_comparison:
                used[self.sources.index(source), [self.columns[text], twins[self.columns[text]]]] = True
        sparse = np.array([[source not in EXHAUSTIVE] for source in self.sources])
        used[:, -1] = sparse[:, 0] | (np.array(self.sources) == _ALL_VERBS)
        self._blank = np.where(used, np.where(sparse, UNLABELLED, FALSE), UNKNOWN).astype(np.int8)
        self.propensities = nn.Parameter(torch.zeros(2 * used.size))

    def table(self, example: Example, pairs: Sequence[tuple[int, int]], relations: Sequence[Relation]) -> Tensor:
        """(pairs, predicates + 1) verdicts for pairs of track ids, where `relations` hold.

        A comparison that holds is false the other way round, and one that is not labelled is unknown.
        """
        rows = {pair: row for row, pair in enumerate(pairs)}
        blank = self._blank[self.sources.index(example.source)].copy()
        blank[[self.columns[text] for text in example.absent if text in self.columns]] = FALSE
        labelled = np.array([example.labelled is None or subject in example.labelled for subject, _ in pairs])
        table = np.where(labelled[:, None], blank, np.int8(UNKNOWN))
        true = [active(relation) for relation in relations]
        false = [*map(active, example.false), *((o, text, s) for s, text, o in true if parse(text).is_comparison)]
        for verdict, triplets in ((FALSE, false), (UNKNOWN, example.ignored), (TRUE, true)):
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
        usual = self.propensities.new_tensor(_USUAL_PROPENSITIES)[:, None, None]
        log_propensities = functional.logsigmoid(usual + 3 * self.propensities.view(2, *self._blank.shape))[
            ..., columns
        ]
        sparse = torch.as_tensor(self._blank[:, columns] == UNLABELLED, device=table.device)
        table = table[:, columns]
        rows, known = (table != UNKNOWN).nonzero().T
        verdicts, sources = table[rows, known], sources[rows]
        has_others = ((table == TRUE).sum(dim=1)[rows] > (verdicts == TRUE)).long()
        cells = (has_others * len(self.sources) + sources) * table.shape[1] + known
        log_propensity = log_propensities.flatten().index_select(0, cells) * (
            sparse[sources, known] & (verdicts != FALSE)
        )
        log_p = (log_p_true[rows, known] + log_propensity).clamp(max=-1e-6)
        losses = -log_p.where(verdicts == TRUE, (-log_p.expm1()).log())
        return losses.new_zeros(len(table)).index_add(0, rows, losses)

    def penalty(self) -> Tensor:
        return _PROPENSITY_DECAY * self.propensities.square().sum()
