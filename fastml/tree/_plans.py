"""How a fitted decision tree answers, as stages."""

from typing import Any

import numpy as np

from .._core.staging.plan import Ask, Plan
from .._trees.multiway import stages as multiway
from .._trees.stages import plan_answer, plan_sums
from .._trees.tree import checked_tree


def _plan(model: Any, ask: Ask) -> Plan:
    grove = checked_tree(model)._grove
    return plan_answer(model, ask, plan_sums(model, grove, np.zeros(grove.values.shape[1])))


PLANS = {"DecisionTreeClassifier": _plan, "DecisionTreeRegressor": _plan}
PLANS |= dict.fromkeys(["ID3Classifier", "C45Classifier", "C50Classifier"], multiway.plan)
